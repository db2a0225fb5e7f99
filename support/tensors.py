"""Files of named tensors: safetensors, with JSON in the header."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from .errors import KozyriError
from .files import check_format
from .version import __version__

Tensors = dict[str, Tensor]


def pack_tensors(kind: str, version: int, tensors: Mapping[str, Tensor], **about: Any) -> bytes:
    header = {"format": kind, "version": version, "kozyri_version": __version__, **about}
    # Copies, because safetensors refuses tied weights.
    on_cpu = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(on_cpu, {"kozyri": json.dumps(header)})


def read_tensors(path: Path, kind: str, version: int) -> tuple[Tensors, dict[str, Any]]:
    """The tensors and the header of a file from `pack_tensors`, of any version up to this one."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("kozyri", "{}"))
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, ValueError, RecursionError) as error:
        raise KozyriError(f"{path} is truncated, damaged or not a {kind}: {error}") from None
    except OSError as error:
        raise KozyriError(f"cannot read {path}: {error}") from None
    if not isinstance(header, dict) or header.get("format") != kind:
        raise KozyriError(f"{path} is a safetensors file, but not a kozyri {kind}")
    check_format(path, kind, header.get("version"), version)
    return tensors, header


def under(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def within(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
