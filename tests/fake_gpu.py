"""CUDA's rules without a GPU: CPU memory that claims to be on `cuda:0`, and is held to it."""

import contextlib
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA, CPU = torch.device("cuda:0"), torch.device("cpu")
_CROSSING = {"copy_", "_has_compatible_shallow_copy_type", "__set__"}
_INDEXING = {"__getitem__", "__setitem__"}  # whose index may be on the CPU


def _tensors(*trees):
    return [t for t in tree_leaves(trees) if isinstance(t, torch.Tensor) and not t.is_meta]


def _on_cuda(tensor):
    return getattr(tensor.untyped_storage(), "on_cuda", False)


def _as_device(value):
    named = isinstance(value, str) and value.startswith(("cpu", "cuda"))
    return torch.device(value) if named or isinstance(value, torch.device) else None


def _off_cuda(value):
    return CPU if (device := _as_device(value)) and device.type == "cuda" else value


class _Rules(TorchFunctionMode):
    operations = 0  # on the device

    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        name = function.__self__.__name__ if name == "__get__" else name
        if name in ("is_meta", "device", "_parse_to") and not _tensors(args):
            return function(*args, **kwargs)
        given = _tensors(args, kwargs)
        cuda = any(map(_on_cuda, given))
        self.operations += cuda
        if cuda and name in ("device", "is_cuda", "is_cpu"):
            return {"device": CUDA, "is_cuda": True, "is_cpu": False}[name]
        if cuda and name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")

        asked = [d for d in map(_as_device, [*args, *kwargs.values()]) if d]
        if name in ("cpu", "cuda"):
            function, asked = torch.Tensor.clone, [torch.device(name)]
        elif name in ("to", "type_as") and len(given) == 2:
            asked = [CUDA if _on_cuda(given[1]) else CPU]
        elif cuda and name not in _CROSSING:
            together = _tensors(args[::2]) if name in _INDEXING else given
            if any(
                t.dim() and not _on_cuda(t) for t in together[: 1 if name in _INDEXING else None]
            ):
                raise RuntimeError(f"{name}: found at least two devices, cuda:0 and cpu")

        result = function(*tree_map(_off_cuda, args), **tree_map(_off_cuda, kwargs))
        ends_on_cuda = asked[0].type == "cuda" if asked else cuda and name not in _CROSSING
        if asked and isinstance(result, torch.Tensor) and _on_cuda(result) != ends_on_cuda:
            result = result.clone() if given or name == "as_tensor" else result
        for tensor in _tensors(result) if ends_on_cuda else ():
            tensor.untyped_storage().on_cuda = True
        return result


@contextlib.contextmanager
def fake_cuda():
    """A block in which torch finds one CUDA device. Yields a count of the `operations` on it."""
    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "device": contextlib.nullcontext,
        "is_bf16_supported": lambda **_: False,
        "is_current_stream_capturing": lambda: False,
        "manual_seed": lambda _: None,
        "manual_seed_all": lambda _: None,
    }
    with mock.patch.multiple(torch.cuda, **stand_ins), _Rules() as rules:
        yield rules
