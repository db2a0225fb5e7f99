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
    if type(value) is np.ndarray or isinstance(value, np.memmap):
        return not value.dtype.hasobject
    if (torch := sys.modules.get("torch")) is None or not isinstance(value, torch.Tensor):
        return False
    odd = (
        value.is_meta or value.is_quantized or value.is_nested or torch.nn.parameter.is_lazy(value)
    )
    return value.layout == torch.strided and not odd


def outline(value: Any) -> list[Any]:
    """The type of its elements, and its shape."""
    kind = dtype_to_descr(value.dtype) if isinstance(value, np.ndarray) else str(value.dtype)
    return [kind, [*value.shape]]


def pack_arrays(values: Sequence[Any], entries: Sequence[Entry]) -> list[Any]:
    """Complete each array's entry, and return the buffers to store, which may not be copies.

    An array that has no `home`, and lies inside another, is stored as a view of that one.
    """
    raws = [_raw(value) for value in values]
    bounds = [byte_bounds(raw) for raw in raws]
    dense, owner = [raw.flags.forc for raw in raws], None
    for *_, at in sorted(
        (start, -end, not dense[at], "home" not in entries[at], at)
        for at, (start, end) in enumerate(bounds)
    ):
        (start, end), raw = bounds[at], raws[at]
        if owner is not None and end <= bounds[owner][1]:
            if "home" not in entries[at] and raw.size and min(raw.strides, default=0) >= 0:
                entries[at]["view"] = [owner, start - bounds[owner][0], raw.strides]
        elif dense[at]:
            owner = at

    buffers = []
    for value, raw, entry in zip(values, raws, entries, strict=True):
        entry["outline"] = outline(value)
        if not isinstance(value, np.ndarray):
            parameter = isinstance(value, sys.modules["torch"].nn.Parameter)
            entry["tensor"] = [value.is_cpu, value.is_leaf and value.requires_grad, parameter]
        if "view" not in entry:
            if not raw.flags.c_contiguous:  # The order in memory can change how sums round.
                entry["order"] = sorted(range(raw.ndim), key=lambda axis: -abs(raw.strides[axis]))
                raw = raw.transpose(entry["order"])
            buffers.append(raw.ravel().view(np.uint8))
    return buffers


def unpack_arrays(
    entries: Sequence[Entry], data: memoryview, olds: Sequence[Any], device: Any
) -> list[Any]:
    """Undo `pack_arrays`. Each of `olds` is an array to fill in place, or None."""
    values = [*olds]
    for at, (entry, old) in enumerate(zip(entries, olds, strict=True)):
        if "view" not in entry:
            dtype, shape = _dtype(entry), entry["outline"][1]
            order = entry.get("order", range(len(shape)))
            flat = np.frombuffer(data, dtype, math.prod(shape))
            raw = flat.reshape([shape[axis] for axis in order]).copy().transpose(np.argsort(order))
            value, data = _wrapped(raw, entry), data[flat.nbytes :]
            if "tensor" in entry and old is None:  # Torch's own memory is aligned, and can grow.
                value = _finished(
                    value.to("cpu" if entry["tensor"][0] else device, copy=True), entry
                )
            values[at] = value if old is None else _filled(old, value, entry)
    for at, entry in enumerate(entries):
        if "view" in entry:
            owner, offset, strides = entry["view"]
            memory = _raw(values[owner], writable=True).ravel("K").view(np.uint8)
            if min(offset, *strides, 0) < 0:
                raise ValueError("a view lies outside its array")
            raw = np.ndarray(entry["outline"][1], _dtype(entry), memory, offset, strides)
            values[at] = _finished(_wrapped(raw, entry), entry) if "tensor" in entry else raw
    return values


def _raw(value: Any, writable: bool = False) -> np.ndarray[Any, Any]:
    """The same memory as an array, if it is on the CPU. NumPy lacks some of torch's types."""
    if isinstance(value, np.ndarray):
        return value
    tensor = value.detach().cpu().resolve_conj().resolve_neg()
    tensor = tensor.view(getattr(sys.modules["torch"], _INTEGERS[tensor.itemsize]))
    raw: np.ndarray[Any, Any] = tensor.numpy() if writable else np.from_dlpack(tensor)
    return raw  # `numpy` forbids the tensor to be resized from then on.


def _dtype(entry: Entry) -> np.dtype[Any]:
    if "tensor" in entry:
        return np.dtype(_INTEGERS[_torch_dtype(entry).itemsize])
    if (dtype := descr_to_dtype(entry["outline"][0])).hasobject:
        raise ValueError("an array of objects has no bytes")
    return dtype


def _torch_dtype(entry: Entry) -> Any:
    return vars(importlib.import_module("torch"))[entry["outline"][0].removeprefix("torch.")]


def _wrapped(raw: np.ndarray[Any, Any], entry: Entry) -> Any:
    if "tensor" not in entry:
        return raw
    return sys.modules["torch"].from_numpy(raw).view(_torch_dtype(entry))


def _finished(tensor: Any, entry: Entry) -> Any:
    _, trains, parameter = entry["tensor"]
    if parameter:
        return sys.modules["torch"].nn.Parameter(tensor, trains)
    return tensor.requires_grad_(trains)


def _filled(old: Any, saved: Any, entry: Entry) -> Any:
    """Something that cannot be written to, such as an expanded tensor, cannot have changed."""
    if isinstance(old, np.ndarray):
        if outline(old) != outline(saved):
            return saved
        if old.flags.writeable:
            np.copyto(old, saved)
        return old
    if outline(old) != outline(saved):
        old.grad, old.data = None, saved.to(old.device, copy=True)
    elif not old.equal(saved := saved.to(old.device)):
        old.detach().copy_(saved)
    return old.requires_grad_(entry["tensor"][1]) if old.is_leaf else old
