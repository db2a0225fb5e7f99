"""Which code is the user's, and which parts of libraries a saved state may name."""

import dataclasses
import dis
import functools
import gc
import inspect
import io
import numbers
import os
import re
import sys
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .imports import is_library
from .syntax import nested

# The objects of these packages lead out of the run, or only make it faster. They hold no state.
_OUTLETS = re.compile(
    r"(logging|_?thread(ing)?|concurrent|multiprocessing|_csv|tqdm|rich|wandb|mlflow|numba"
    r"|unittest|tensorboardX|torch\.utils\.tensorboard|torch\._dynamo(?!.*OptimizedModule))\."
)
_VALUES = (
    type,
    ModuleType,
    numbers.Number,
    os.PathLike,
    re.Pattern,
    range,
    slice,
    np.dtype,
    np.ufunc,
    BaseException,
)
_LEARNING = {"Module", "Optimizer", "LRScheduler"}
_DATA = {
    "builtins": "bool int float str tuple list dict set frozenset",
    "collections": "Counter OrderedDict defaultdict deque",
    "types": "SimpleNamespace",
    "random": "Random",
    "numpy.random._generator": "Generator",
    "numpy.random.mtrand": "RandomState",
    "torch": "Size float16 bfloat16 float32 float64",
    "torch._C": "Generator",
    "kozyri.engine.batch": "GameBatch",
    "kozyri.engine.game": "Game",
    "kozyri.engine.turn": "Turn Ending",
    "kozyri.train.rollout": "Batch Rollout",
}


def is_own(code: Any, installed: str = "") -> bool:
    """Whether a class, function or module is the user's, who may have `installed` one package."""
    module = code if isinstance(code, ModuleType) else sys.modules.get(code.__module__)
    names = code.__globals__ if isinstance(code, FunctionType) else getattr(module, "__dict__", {})
    package = str(names.get("__name__")).partition(".")[0]
    if package in ("kozyri", "torch") or package in sys.stdlib_module_names:
        return False
    return package == installed or not is_library(names.get("__file__") or "")


def is_constant(value: Any) -> bool:
    """Whether it is code, a value that cannot change, or an outlet."""
    kind = type(value)
    fixed = kind is object or (kind.__module__ == "torch" and kind.__name__ in ("dtype", "device"))
    return fixed or isinstance(value, _VALUES) or inspect.isroutine(value) or is_outlet(value)


def is_outlet(value: Any) -> bool:
    """Whether it only leads out of the run, as a logger, a lock or a file to write does."""
    if isinstance(value, io.IOBase):
        return bool(value.closed or not value.readable() or value in (sys.stdout, sys.stderr))
    return bool(_OUTLETS.match(f"{type(value).__module__}.{type(value).__name__}"))


def library_part(name: str) -> Any:
    """What a file names as `module:Name`, if that is data, or a module or optimiser. Else None."""
    module, _, last = name.partition(":")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(last)
    if last in _DATA.get(module, "").split():
        return found
    if not isinstance(found, type) or found.__module__ != module:
        return found if module == "torch.nn.functional" and inspect.isfunction(found) else None
    bases = {base.__name__ for base in found.__mro__ if base.__module__.startswith("torch.")}
    if module.startswith("kozyri."):
        is_data = issubclass(found, tuple | float) or dataclasses.is_dataclass(found)
        return found if is_data or bases else None
    learns = module.startswith(("torch.nn.", "torch.optim.")) and bases & _LEARNING
    return found if learns or "Distribution" in bases else None


def code_used_by(things: Iterable[Any], installed: str = "") -> list[Any]:
    """The user's classes and functions among these things, and all that those use by name."""
    found, waiting = dict[int, Any](), [*things]
    for thing in waiting:
        thing = thing.fget if isinstance(thing, property) else thing
        thing = thing.__func__ if isinstance(thing, staticmethod | classmethod) else thing
        if not isinstance(thing, type | FunctionType) or id(thing) in found:
            continue
        if not is_own(thing, installed):
            waiting.append(vars(thing).get("__wrapped__"))  # as under `torch.no_grad()`
            continue
        found[id(thing)] = thing
        if isinstance(thing, type):
            waiting += *thing.__bases__, *vars(thing).values()
        else:
            waiting += (place.get(name) for place, name in globals_of(thing))
            waiting += (each for cell in thing.__closure__ or () for each in gc.get_referents(cell))
    return [*found.values()]


def globals_of(function: Any) -> list[tuple[dict[str, Any], str]]:
    """The globals that a function uses, in its own module and in the user's others, with names."""
    steps, own = steps_of(function), function.__globals__
    found = [(own, step.argval) for step in steps if step.opname.endswith("_GLOBAL")]
    words = [step.argval for step in steps if isinstance(step.argval, str)]
    for module in (own.get(word, sys.modules.get(word)) for word in dict.fromkeys(words)):
        if isinstance(module, ModuleType) and is_own(module):
            found += [(vars(module), word) for word in words if word in vars(module)]
    return found


def steps_of(function: Any) -> list[dis.Instruction]:
    """The instructions of a function, and of the functions inside it."""
    return _steps(function.__code__)


@functools.lru_cache(4096)
def _steps(code: CodeType) -> list[dis.Instruction]:
    steps = (step for each in nested(code) for step in dis.get_instructions(each))
    return [step for step in steps if step.opname != "EXTENDED_ARG"]
