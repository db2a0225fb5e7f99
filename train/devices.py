"""Where a run computes, and how precisely."""

import contextlib
import os
import sys
from collections.abc import Iterator

import numpy as np
import torch

from ..nn.architecture import BUILT_IN_NETWORKS
from ..support.errors import KozyriError
from .config.options import LearnerOptions


def choose_device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    present = torch.cuda.device_count()
    index = int(name.partition(":")[2] or int(os.environ.get("LOCAL_RANK", "0")) % max(present, 1))
    if index >= present:
        raise KozyriError(f"device is {name}, but torch finds {present} CUDA devices; use cpu")
    return torch.device("cuda", index)


def precision_of(options: LearnerOptions, device: torch.device) -> torch.dtype:
    """bfloat16 multiplies several times faster where the hardware has it, and slower elsewhere.

    A user's module may not be written for it, so it has to be asked for there.
    """
    if options.precision != "auto" or options.network not in BUILT_IN_NETWORKS:
        native = options.precision == "bfloat16"
    elif device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones, and a minibatch's tensors
    no longer start with a page fault for every 4 KB.
    """
    np.empty(30 * 2**20, np.uint8)


@contextlib.contextmanager
def without_subnormals() -> Iterator[None]:
    """The moments of idle units decay to subnormal numbers, which can halve a CPU's speed."""
    before = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)
