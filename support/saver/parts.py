"""What each kind of value consists of, and how one is made. Torch is used only if it is loaded."""

import array
import collections
import contextlib
import copyreg
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import io
import itertools
import pathlib
import random
import re
import sys
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

MISSING: Any = object()  # the value of an attribute that has not been set
CONTAINERS: tuple[Any, ...] = collections.OrderedDict, dict, list, set, collections.deque
METHODS = types.MethodType, types.BuiltinMethodType, types.MethodWrapperType
# The objects of these packages lead out of the run, or only make it faster. They hold no state.
_OUTLETS = re.compile(
    r"(logging|_?thread(ing)?|concurrent|tqdm|rich|loguru|wandb|mlflow|tensorboardX|matplotlib"
    r"|multiprocessing|unittest|_csv|numba|torch\.utils\.tensorboard|torch\._dynamo)\b"
)
_PLAIN = (
    *(*CONTAINERS, collections.Counter, collections.defaultdict, types.CellType, bool, int, float),
    *(
        str,
        complex,
        tuple,
        frozenset,
        np.float32,
        np.float64,
        np.int64,
        np.random.PCG64,
        np.random.MT19937,
    ),
    *(np.random.Philox, np.random.SFC64, np.random.PCG64DXSM, types.SimpleNamespace),
)
# What a file may call to make a value. None of these runs anything that it is given.
MAKERS: dict[str, Any] = {
    maker.__qualname__: maker
    for maker in (
        *(frozenset, range, slice, enumerate, zip, bytearray, functools.partial),
        *(fractions.Fraction, decimal.Decimal, datetime.datetime, datetime.timedelta),
        *(itertools.count, itertools.cycle, itertools.repeat, itertools.islice, itertools.chain),
        *(random.Random, np.random.RandomState, pathlib.Path, array.array),
    )
} | {
    "bytes": bytes.fromhex,
    "iter": lambda items: iter(items),
    "weakref": lambda target: weakref.ref(set() if target is None else target),
    "dtype": np.dtype,
    "scalar": lambda dtype, digits: np.frombuffer(bytes.fromhex(digits), dtype)[0],
    "objects": lambda items, shape: np.fromiter(items, object, len(items)).reshape(shape),
    "Generator": lambda bits, seeds: np.random.Generator(bits(np.random.SeedSequence(**seeds))),
    "torch.Generator": lambda device: _torch().Generator(device),
    "torch.device": lambda name: _torch().device(name),
    "torch.Size": lambda sizes: _torch().Size(sizes),
    "torch.dtype": lambda name: _torch().empty(0, dtype=vars(_torch())[name[6:]]).dtype,
}


class Recipe(NamedTuple):
    """How a value is made, and then filled."""

    maker: str  # a key of `MAKERS`, or "new", "member", "function" or "method"
    arguments: Any = ()
    fields: dict[str, Any] | None = None  # attributes
    state: Any = None  # for its `__setstate__`


def recipe_of(value: Any) -> Recipe | None:
    """None for something with hidden state, such as a generator."""
    kind, torch = type(value), sys.modules.get("torch")
    if hasattr(kind, "_changing"):  # Our agents say which of their attributes are state.
        return Recipe("new", (), value._changing())
    whole = *CONTAINERS, types.CellType, types.SimpleNamespace
    if isinstance(value, whole) or is_torchs(kind) or has_state_dict(value):
        return Recipe("new", (), attributes(value))
    if kind is types.FunctionType:
        return Recipe("function", (value.__defaults__, value.__kwdefaults__), vars(value))
    if isinstance(value, METHODS) and getattr(value.__self__, value.__name__, None) == value:
        return Recipe("method", (value.__self__, value.__name__))
    if isinstance(value, enum.Enum):
        return Recipe("member", (value.value,))
    if isinstance(value, np.generic):
        return Recipe("scalar", (value.dtype.str, value.tobytes().hex()))
    if isinstance(value, np.dtype):
        return Recipe("dtype", (value.descr if value.fields else value.str,))
    if isinstance(value, pathlib.Path):
        return Recipe("Path", (str(value),))
    if kind is np.ndarray:
        return Recipe("objects", (value.ravel().tolist(), value.shape))
    if kind is np.random.Generator:
        bits = value.bit_generator
        return Recipe("Generator", (type(bits), getattr(bits.seed_seq, "state", {})))
    if kind in (random.Random, np.random.RandomState):
        return Recipe(kind.__qualname__)
    if kind is bytes:
        return Recipe("bytes", (value.hex(),))
    if kind is array.array:
        return Recipe("array", (value.typecode, value.tolist()))
    if kind is weakref.ref:
        return Recipe("weakref", (value(),))
    if torch and kind in (torch.dtype, torch.device, torch.Size, torch.Generator):
        word = [*value] if kind is torch.Size else str(getattr(value, "device", value))
        return Recipe(f"torch.{kind.__name__}", (word,))
    return _as_python_copies(value)


def _as_python_copies(value: Any) -> Recipe | None:
    """The protocol of `copy.deepcopy`, which knows slots, `__getstate__` and hidden state."""
    try:
        reduced: list[Any] = [*value.__reduce_ex__(4), None, None]
    except Exception:
        return None
    maker, arguments, state, *rest = reduced
    if maker is vars(copyreg)["__newobj__"] and not any(rest):
        if hasattr(type(value), "__setstate__"):
            return Recipe("new", arguments[1:], None, state)
        parts = state if isinstance(state, tuple) else (state,)
        fields = {name: field for part in parts for name, field in (part or {}).items()}
        return Recipe("new", arguments[1:], fields)
    name = getattr(maker, "__qualname__", "")
    return Recipe(name, arguments, None, state) if maker in (iter, MAKERS.get(name)) else None


def accessors(value: Any) -> tuple[Callable[[], Any], Callable[[Any], Any]] | None:
    """The getter and setter of an object that knows its own state."""
    kind = type(value)
    if has_state_dict(value):
        return value.state_dict, value.load_state_dict
    if kind is random.Random:
        return value.getstate, value.setstate
    if kind in (np.random.RandomState, getattr(sys.modules.get("torch"), "Generator", None)):
        return value.get_state, value.set_state
    if kind is not np.random.Generator:
        return None
    bits = value.bit_generator
    spawned = getattr(bits.seed_seq, "n_children_spawned", 0)

    def put(state: Any) -> None:
        bits.state = state[0]
        if state[1] > spawned:
            bits.seed_seq.spawn(state[1] - spawned)

    return lambda: (bits.state, spawned), put


def has_state_dict(value: Any) -> bool:
    """Whether it has a state dict of its own. Those of torch leave plain attributes out."""
    kind = type(value)
    if not all(callable(getattr(kind, name, None)) for name in ("state_dict", "load_state_dict")):
        return False
    stock = "torch.nn.", "torch.optim.", "kozyri."
    own = (vars(base) for base in kind.__mro__ if not base.__module__.startswith(stock))
    hooks = {"state_dict", "get_extra_state"}
    return kind.__module__.startswith("torch.jit.") or any(hooks & names.keys() for names in own)


def is_torchs(kind: type) -> bool:
    """Whether it is a module, an optimiser or a scheduler."""
    if (torch := sys.modules.get("torch")) is None:
        return False
    optim = torch.optim
    return issubclass(kind, (torch.nn.Module, optim.Optimizer, optim.lr_scheduler.LRScheduler))


def wake(value: Any) -> None:
    """Torch makes the class of an optimiser call its hooks when one is built or unpickled."""
    if is_torchs(type(value)) and isinstance(value, _torch().optim.Optimizer):
        _torch().optim.Optimizer.__setstate__(value, {})


def is_constant(value: Any) -> bool:
    """Whether it is code, or an outlet."""
    kind = type(value)
    if isinstance(value, type | types.ModuleType | re.Pattern | np.ufunc | property):
        return True
    if isinstance(value, METHODS):
        return isinstance(value.__self__, types.ModuleType | None)
    compiled = kind not in (types.FunctionType, functools.partial) and inspect.isroutine(value)
    return compiled or kind is object or is_outlet(value)


def is_outlet(value: Any) -> bool:
    """Whether it only leads out of the run, as a logger, a lock or a file to write does."""
    if isinstance(value, io.IOBase):
        return bool(value.closed or not value.readable() or value in (sys.stdout, sys.stderr))
    return bool(_OUTLETS.match(type(value).__module__)) and not is_torchs(type(value))


def trusted(name: str) -> Any:
    """The part of a library that a file names as `module:Name`, if it can do no harm."""
    if plain := [kind for kind in _PLAIN if name == f"{kind.__module__}:{kind.__name__}"]:
        return plain[0]
    module, _, last = name.partition(":")
    thing = getattr(sys.modules.get(module), "__dict__", {}).get(last)
    if module in ("torch", "torch._C._nn", "torch.nn.functional") and inspect.isroutine(thing):
        return thing if last[0] != "_" and last in vars(_torch().nn.functional) else None
    if not isinstance(thing, type) or thing.__module__ != module:
        return None
    if module.startswith("kozyri."):
        data = issubclass(thing, tuple | float) or dataclasses.is_dataclass(thing)
        handed_out = module in ("kozyri.train.rollout", "kozyri.engine.turn", "kozyri.engine.game")
        return thing if data or is_torchs(thing) or handed_out else None
    learns = module.startswith(("torch.nn.", "torch.optim.")) and is_torchs(thing)
    draws = any(base.__module__.startswith("torch.distributions.") for base in thing.__mro__)
    return thing if learns or draws else None


def container_of(value: Any) -> Any:
    """The built-in container that it is, if any."""
    return next((base for base in CONTAINERS if isinstance(value, base)), None)


def unsaved(value: Any) -> Iterable[str]:
    """The attributes that an object lists as not to be saved."""
    names = attributes(value).get("unsaved", getattr(type(value), "unsaved", ()))
    return (names,) if isinstance(names, str) else names if isinstance(names, Iterable) else ()


def attributes(value: Any) -> dict[str, Any]:
    """What is in its `__dict__` and its slots."""
    kind: Any = type(value)
    found = dict(vars(value)) if kind.__dictoffset__ else {}
    for name in _slots(kind):
        with contextlib.suppress(AttributeError, ValueError):
            found[name] = object.__getattribute__(value, name)
    if "param_groups" in found and inspect.isfunction(found.get("step")):
        del found["step"]  # A scheduler wraps that of an optimiser, only to give advice.
    return found


def set_attribute(owner: Any, name: str, value: Any) -> None:
    """Set an attribute or a global, or delete it for MISSING, without running its class's code."""
    kind: Any = type(owner)
    if isinstance(owner, type) or name in _slots(kind):
        base: Any = type if isinstance(owner, type) else object
        if value is not MISSING:
            base.__setattr__(owner, name, value)
        elif name in attributes(owner):
            base.__delattr__(owner, name)
    elif value is MISSING:
        (owner if kind is dict else vars(owner)).pop(name, None)
    else:
        (owner if kind is dict else vars(owner))[name] = value


@functools.lru_cache(1024)
def _slots(kind: Any) -> list[str]:
    if kind is types.CellType:
        return ["cell_contents"]
    bases = (b for b in kind.__mro__ if "__slots__" in vars(b) or b is collections.defaultdict)
    members = (item for base in bases for item in vars(base).items())
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType)]


def _torch() -> Any:
    import torch

    return torch
