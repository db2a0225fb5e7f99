"""A GPU's rules without one: CPU memory that claims to be on `cuda:0` or `mps:0`."""

import contextlib
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CPU = torch.device("cpu")
_CROSSING = {"copy_", "_has_compatible_shallow_copy_type", "__set__"}
_INDEXING = {"__getitem__", "__setitem__"}  # whose index may be on the CPU


def _tensors(*trees):
    return [t for t in tree_leaves(trees) if isinstance(t, torch.Tensor) and not t.is_meta]


def _on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _as_device(value):
    named = isinstance(value, str) and value.startswith(("cpu", "cuda", "mps"))
    return torch.device(value) if named or isinstance(value, torch.device) else None


def _off_gpu(value):
    return CPU if (device := _as_device(value)) and device.type != "meta" else value


class _Rules(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device, self.operations = torch.device(kind, 0), 0

    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        name = function.__self__.__name__ if name == "__get__" else name
        if name in ("is_meta", "device", "_parse_to") and not _tensors(args):
            return function(*args, **kwargs)
        given = _tensors(args, kwargs)
        gpu = any(map(_on_gpu, given))
        self.operations += gpu
        if gpu and name in ("device", "is_cuda", "is_mps", "is_cpu"):
            return self.device if name == "device" else name == f"is_{self.device.type}"
        if gpu and name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")

        asked = [d for d in map(_as_device, [*args, *kwargs.values()]) if d]
        if name in ("cpu", "cuda"):
            function, asked = torch.Tensor.clone, [torch.device(name)]
        elif name in ("to", "type_as") and len(given) == 2:
            asked = [self.device if _on_gpu(given[1]) else CPU]
        elif gpu and name not in _CROSSING:
            together = _tensors(args[::2]) if name in _INDEXING else given
            if any(
                t.dim() and not _on_gpu(t) for t in together[: 1 if name in _INDEXING else None]
            ):
                raise RuntimeError(f"{name}: found at least two devices, {self.device} and cpu")

        result = function(*tree_map(_off_gpu, args), **tree_map(_off_gpu, kwargs))
        ends_on_gpu = asked[0].type == self.device.type if asked else gpu and name not in _CROSSING
        if asked and isinstance(result, torch.Tensor) and _on_gpu(result) != ends_on_gpu:
            result = result.clone() if given or name == "as_tensor" else result
        for tensor in _tensors(result) if ends_on_gpu else ():
            if self.device.type == "mps" and tensor.dtype == torch.float64:
                raise TypeError(f"{name}: {self.device} has no float64")
            tensor.untyped_storage().on_gpu = True
        return result


@contextlib.contextmanager
def fake_gpu(kind):
    """A block in which torch finds one such device. Yields its `operations` and `seeds`."""
    rules, seeds = _Rules(kind), []
    stand_ins = {"is_available": lambda: True, "device_count": lambda: 1}
    stand_ins |= {"manual_seed": seeds.append, "set_rng_state": lambda _: None}
    stand_ins |= {"get_rng_state": lambda: None}
    if kind == "cuda":
        stand_ins |= {
            "device": contextlib.nullcontext,
            "is_bf16_supported": lambda **_: False,
            "is_current_stream_capturing": lambda: False,
            "manual_seed_all": lambda _: None,
        }
    rules.seeds = seeds
    with (
        mock.patch.multiple(getattr(torch, kind), **stand_ins),
        mock.patch.object(torch.backends.mps, "is_available", lambda: kind == "mps"),
        rules,
    ):
        yield rules
