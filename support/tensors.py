"""Files of named tensors: safetensors, with JSON in the header. Arrays need no torch."""

import contextlib
import importlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import safetensors

from . import __version__
from .errors import KozyriError

if TYPE_CHECKING:
    from torch import Tensor

Tensors: TypeAlias = dict[str, "Tensor"]


def pack_tensors(kind: str, version: int, tensors: Mapping[str, Any], **about: Any) -> bytes:
    """The bytes of a file of torch's tensors or NumPy's arrays, with `about` in its header."""
    header = {"format": kind, "version": version, "kozyri_version": __version__, **about}
    library = "numpy" if all(isinstance(t, np.ndarray) for t in tensors.values()) else "torch"
    if library == "torch":  # copies, because safetensors refuses tied weights
        tensors = {name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()}
    save = importlib.import_module(f"safetensors.{library}").save
    return bytes(save(dict(tensors), {"kozyri": json.dumps(header)}))


@contextlib.contextmanager
def open_tensors(path: Path, kind: str, library: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """A file from `pack_tensors` and its header, which the caller must migrate."""
    try:
        with safetensors.safe_open(path, library) as file:
            header = json.loads((file.metadata() or {}).get("kozyri", "{}"))
            if not isinstance(header, dict) or header.get("format") != kind:
                raise KozyriError(f"{path} is a safetensors file, but not a kozyri {kind}")
            yield file, header
    except KozyriError:
        raise
    except (safetensors.SafetensorError, ValueError, RecursionError) as error:
        raise KozyriError(f"{path} is truncated, damaged or not a {kind}: {error}") from None
    except OSError as error:
        raise KozyriError(f"cannot read {path}: {error}") from None


def read_tensors(path: Path, kind: str) -> tuple[Tensors, dict[str, Any]]:
    with open_tensors(path, kind, "pt") as (file, header):
        return {name: file.get_tensor(name).clone() for name in file.keys()}, header  # noqa: SIM118


def under(prefix: str, tensors: Mapping[str, "Tensor"]) -> Tensors:
    """The tensors with `prefix/` before each name."""
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def within(prefix: str, tensors: Mapping[str, "Tensor"]) -> Tensors:
    """The tensors whose names start with `prefix/`, without that start."""
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
