"""The tensors in a file from `torch.save`, found without unpickling.

The file is a zip of raw values, with a pickle for an index. `pickletools` lists the pickle's
strings and numbers without running it, and each tensor shows as a run of them in a fixed order.
"""

import contextlib
import io
import itertools
import pickletools
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...support.errors import KozyriError

_MAX_BYTES = 2**29
_TENSOR, _DICT = "torch._utils _rebuild_tensor_v2", "collections OrderedDict"
_DTYPES = {
    "torch FloatStorage": torch.float32,
    "torch DoubleStorage": torch.float64,
    "torch HalfStorage": torch.float16,
    "torch BFloat16Storage": torch.bfloat16,
}


@contextlib.contextmanager
def open_zip(file: Path | io.BytesIO) -> Iterator[zipfile.ZipFile]:
    with zipfile.ZipFile(file) as archive:
        _check_size(sum(entry.file_size for entry in archive.infolist()))
        yield archive


def read_state_dict(data: bytes) -> dict[str, Tensor]:
    """The floating-point tensors of a saved state dict, by name."""
    with open_zip(io.BytesIO(data)) as archive:
        files = {
            entry.filename.partition("/")[2]: archive.read(entry) for entry in archive.filelist
        }
    if files.get("byteorder", b"little").decode() != sys.byteorder:
        raise KozyriError("it was saved on a machine with another byte order")
    tensors, unpacked = {}, 0
    literals = _literals(files["data.pkl"])
    for name, marker in itertools.pairwise(literals):
        if marker == _TENSOR:  # its fields follow, up to an empty dict of hooks
            fields = itertools.takewhile(lambda literal: literal != _DICT, literals)
            _tag, kind, key, _device, _length, offset, *sizes = fields
            shape, strides = sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :]
            values = torch.frombuffer(bytearray(files[f"data/{key}"]), dtype=_DTYPES[kind])
            tensors[name] = values.as_strided(shape, strides, offset)
            # Tensors may share or repeat values, and so be far larger than the file.
            unpacked += max(values.nbytes, tensors[name].nbytes)
            _check_size(unpacked)
    return tensors


def _literals(pickled: bytes) -> Iterator[Any]:
    """Each string, number and class name in order, with references to earlier ones filled in."""
    remembered: dict[Any, Any] = {}
    latest = None
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name == "GLOBAL" and argument not in (_TENSOR, _DICT, *_DTYPES):
            raise KozyriError(f"it holds more than tensors of floats: {argument!r:.80}")
        if opcode.name.endswith("PUT"):
            remembered[argument] = latest
        elif (latest := remembered[argument] if "GET" in opcode.name else argument) is not None:
            yield latest


def _check_size(size: int) -> None:
    if size > _MAX_BYTES:
        raise KozyriError(f"it unpacks to more than {_MAX_BYTES:,} bytes")
