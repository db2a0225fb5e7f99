"""Where a run learns, and in which type of number."""

import os

import torch

from ..nn.architecture import BUILT_IN_NETWORKS
from ..support.errors import KozyriError
from .config.algorithms import BatchOptions, LearnerOptions


def choose_device(name: str, options: BatchOptions) -> torch.device:
    """The device that a config's `device` means.

    The games are on the CPU, so a GPU costs a round trip for each step of play. `auto` risks that
    only for a user's module, which may be large. The built-in ones have compiled code on the CPU.
    """
    if name == "auto":
        name = "cpu" if _is_built_in(options) or not torch.cuda.is_available() else "cuda"
    if name == "mps" and not torch.backends.mps.is_available():
        raise KozyriError("device is mps, but torch finds no Apple GPU; use cpu")
    if name in ("cpu", "mps"):
        return torch.device(name)
    present = torch.cuda.device_count()
    index = int(name.partition(":")[2] or int(os.environ.get("LOCAL_RANK", "0")) % max(present, 1))
    if index >= present:
        raise KozyriError(f"device is {name}, but torch finds {present} CUDA devices; use cpu")
    return torch.device("cuda", index)


def describe_device(device: torch.device, asked: str) -> str:
    if device.type == "cpu" and asked == "auto" and torch.cuda.is_available():
        return "Training on cpu, as a built-in network does unless you set device=cuda."
    return f"Training on {device}."


def precision_of(options: LearnerOptions, device: torch.device) -> torch.dtype:
    """The type in which a network multiplies.

    bfloat16 is several times faster where the hardware has it, and slower elsewhere. A user's
    module may not be written for it, so `auto` never chooses it there.
    """
    if options.precision != "auto" or not _is_built_in(options):
        native = options.precision == "bfloat16"
    elif device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def _is_built_in(options: BatchOptions) -> bool:
    """`sb3` has no choice of network."""
    return getattr(options, "network", "mlp") in BUILT_IN_NETWORKS
