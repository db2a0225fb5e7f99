"""Arrays and tensors as raw bytes, and back. Torch is imported only to rebuild a tensor."""

import importlib
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.format import descr_to_dtype, dtype_to_descr

Entry = dict[str, Any]  # all that is known of an array but its bytes
_INTEGERS = {1: "uint8", 2: "int16", 4: "int32", 8: "int64", 16: "complex128"}


def is_array(value: Any) -> bool:
    """Whether this is an array or a tensor of which the bytes say all."""
    if isinstance(value, np.ndarray):
        return not value.dtype.hasobject and type(value) in (np.ndarray, np.memmap)
    if (torch := sys.modules.get("torch")) is None or not isinstance(value, torch.Tensor):
        return False
    return bool(value.layout == torch.strided and not torch.nn.parameter.is_lazy(value))


def pack_arrays(values: Sequence[Any], homes: Sequence[Any]) -> tuple[list[Entry], list[Any]]:
    """An entry for each array, and the buffers to store, which may not be copies.

    An array that has no home, and lies inside another, is stored as a view of that one.
    """
    raws, entries = [*map(_raw, values)], [*map(_entry, values)]
    spans = [(*byte_bounds(raw), at) for at, raw in enumerate(raws) if raw.size]
    owner = 0, 0, 0
    for start, end, at in sorted(spans, key=lambda s: (s[0], -s[1], not homes[s[2]])):
        if end <= owner[1] and not homes[at] and min(raws[at].strides, default=0) >= 0:
            entries[at]["view"] = [owner[2], start - owner[0], raws[at].strides]
        elif end > owner[1] and raws[at].flags.c_contiguous:
            owner = start, end, at
    stored = (raw for raw, entry in zip(raws, entries, strict=True) if "view" not in entry)
    return entries, [raw.ravel().view(np.uint8) for raw in stored]


def unpack_arrays(
    entries: Sequence[Entry], data: memoryview, olds: Sequence[Any], device: Any
) -> list[Any]:
    """Undo `pack_arrays`. Each of `olds` is an array to fill in place, or None."""
    values = [*olds]
    for at, entry in sorted(enumerate(entries), key=lambda pair: "view" in pair[1]):
        if is_tensor := "strides" in entry:
            torch = importlib.import_module("torch")
        kind = vars(torch)[entry["dtype"]] if is_tensor else None
        dtype = np.dtype(_INTEGERS[kind.itemsize]) if kind else descr_to_dtype(entry["dtype"])
        if "view" in entry:
            owner, offset, strides = entry["view"]
            if dtype.hasobject or min(offset, *strides, 0) < 0:
                raise ValueError("a view lies outside its array")
            memory = _raw(values[owner], writable=True).ravel().view(np.uint8)
            value: Any = np.ndarray(entry["shape"], dtype, memory, offset, strides)
        else:
            flat = np.frombuffer(data, dtype, math.prod(entry["shape"]))
            value, data = flat.reshape(entry["shape"]).copy(), data[flat.nbytes :]
        if is_tensor:
            value = torch.from_numpy(value).view(kind)
            if "view" not in entry:  # The order in memory can change how sums round.
                place = {"dtype": kind, "device": "cpu" if entry["on_cpu"] else device}
                value = torch.empty_strided(value.shape, entry["strides"], **place).copy_(value)
            value = torch.nn.Parameter(value, False) if entry["parameter"] else value
        values[at] = value if olds[at] is None else _filled(olds[at], value)
        if is_tensor and values[at].is_leaf:
            values[at].requires_grad_(entry["trains"])
    return values


def _entry(value: Any) -> Entry:
    if isinstance(value, np.ndarray):
        return {"dtype": dtype_to_descr(value.dtype), "shape": value.shape}
    torch = sys.modules["torch"]
    return {
        "dtype": str(value.dtype).removeprefix("torch."),
        "shape": value.shape,
        "strides": (value if value.is_contiguous() else torch.empty_like(value)).stride(),
        "on_cpu": value.is_cpu,
        "trains": value.is_leaf and value.requires_grad,
        "parameter": isinstance(value, torch.nn.Parameter),
    }


def _raw(value: Any, writable: bool = False) -> Any:
    """The same memory as an array, if it is on the CPU. NumPy lacks some of torch's types."""
    if isinstance(value, np.ndarray):
        return value
    tensor = value.detach().cpu().view(getattr(sys.modules["torch"], _INTEGERS[value.itemsize]))
    # `numpy` forbids the tensor to be resized from then on.
    return tensor.numpy() if writable else np.from_dlpack(tensor)


def _filled(old: Any, saved: Any) -> Any:
    """Something that cannot be written to, such as an expanded tensor, cannot have changed."""
    fits = (old.dtype, old.shape) == (saved.dtype, saved.shape)
    if isinstance(old, np.ndarray):
        if fits and old.flags.writeable:
            np.copyto(old, saved)
        return old if fits else saved
    if not fits:
        old.grad, old.data = None, saved.detach().to(old.device)
    elif not old.equal(saved := saved.to(old.device)):
        old.detach().copy_(saved)
    return old
