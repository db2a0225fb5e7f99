"""Copies of a user's agent, so that what it keeps on `self` belongs to one seat of one series.

A copy has its own data, and its own objects of the user's classes. All copies share whatever is
large, what a library would not copy plainly, such as a client or a model, and the generators of
random numbers, which would otherwise give the same draws in every game.
"""

import contextlib
import copy
import enum
import functools
import gc
import inspect
import itertools
import pickle
import random
import sys
import types
import zlib
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..support.imports import is_library
from ..support.saver import MISSING, attributes, set_attribute
from .base import Agent
from .calls import Speaker

# Anything that weighs more is shared. An object weighs 1, as do so many bytes or plain items.
_HEAVY, _BYTES, _ITEMS = 5000, 200, 16
_ROOM = 4  # An object of the user's may weigh so many times more, as it may hold notes and a model.
_PLAIN = {type(None), bool, int, float, complex, str, bytes, range}
_CONSTANT = type, enum.Enum, np.generic, types.ModuleType
_FLAT = list, set, dict, deque, Counter, defaultdict, OrderedDict
_HOLDERS = *_FLAT, tuple, frozenset, types.SimpleNamespace, types.MethodType, functools.partial


class Original:
    """An agent that never plays, and of which each seat gets a copy.

    Args:
        outside: Objects that the user's code also knows by other names, and so must be shared.
        whole: Copy even what is large.

    Attributes:
        copied: By id, all that each copy has for itself.
        shared: By id, all that the copies share, in an order that is the same in every process.
        generators: Those of `shared` that give random numbers.
    """

    def __init__(self, agent: Any, outside: Iterable[Any] = (), whole: bool = False) -> None:
        self.agent, self._limit = agent, sys.maxsize if whole else _HEAVY
        self._outside = {id(each): each for each in outside if not _plays(each)}
        self._kind = type(agent)
        if hasattr(self._kind, "__del__"):  # A copy that is dropped must not close what all share.
            self._kind = type(self._kind.__name__, (self._kind,), {"__del__": lambda _: None})
        self._late: dict[str, Any] = {}
        self._watched: list[tuple[str, Any, int, int]] = []
        self._survey()

    def __reduce__(self) -> tuple[Any, ...]:
        """It knows objects by their ids, so a pickled environment must look at them again."""
        return Original, (self.agent, [*self.shared.values()])

    def copy(self, own_generators: bool = False) -> tuple[Any, dict[int, Any]]:
        """A copy, and what it has in the place of each of the original's objects, by their ids."""
        made = dict(self.shared)
        for each in self.generators if own_generators else ():
            made[id(each)] = each.twin() if _is_built_in(each) else copy.deepcopy(each)
        for key, (container, places) in self._simple.items():  # This is far faster than deepcopy.
            twin = made[key] = container.copy()
            for place, part in places:
                twin[place] = made[part]
        # These are filled here, as their own way to be pickled might drop a model or load it again.
        for key, each in self._objects.items():
            made[key] = object.__new__(self._kind if each is self.agent else type(each))
        made |= {id(each): _with_new_cells(each, self.copied) for each in self._closures}
        for each in self._methods:  # Such as `self.note = self.seen.append`.
            made[id(each)] = getattr(made[id(each.__self__)], each.__name__)
        for key, each in self._objects.items():
            for name, value in attributes(each).items():
                part = value if type(value) in _PLAIN else copy.deepcopy(value, made)
                set_attribute(made[key], name, part)
        for function in self._closures:
            for old, new in zip(
                function.__closure__ or (), made[id(function)].__closure__, strict=True
            ):
                if new is not old:
                    new.cell_contents = copy.deepcopy(old.cell_contents, made)
        return copy.deepcopy(self.agent, made), made

    def adopt(self, twin: Any) -> list[str]:
        """Take over the models and generators that a copy has made late. Returns their names.

        An agent that loads its model at its first move would otherwise do so in every game. That
        a model is not one game's own shows when a second copy has made an equal one.
        """
        known, adopted = attributes(self.agent), []
        for name, value in attributes(twin).items():
            if known.get(name) is None and (draws(value) or _is_model(value)):
                first = self._late.setdefault(name, value)
                if draws(value) or (first is not value and same(first, value)):
                    set_attribute(self.agent, name, value)
                    adopted.append(name)
        if adopted:
            self._survey()
            self.watch()
        return adopted

    def watch(self) -> None:
        """Note what its large parts hold. All copies share them, so none may hold a game."""
        lengths = (len(part) if isinstance(part, list | deque) else 0 for _, part in self._large)
        self._watched = [
            (name, part, length, _checksum(part, length))
            for (name, part), length in zip(self._large, lengths, strict=True)
        ]

    def overwritten(self) -> str | None:
        """An attribute with a large part that has changed since `watch`. It looks only once."""
        watched, self._watched = self._watched, []
        return next((name for name, part, n, first in watched if _checksum(part, n) != first), None)

    def _survey(self) -> None:
        agent = self.agent
        self.copied: dict[int, Any] = {id(agent): agent}
        self.shared: dict[int, Any] = {}
        self.generators: list[Any] = []
        self._large: list[tuple[str, Any]] = []  # Each has the attribute in which it lies.
        # These go by id, and each thing comes after its parts. A simple container holds only plain
        # data and other such containers, whose places and ids are listed with it.
        self._simple: dict[int, tuple[Any, list[tuple[Any, int]]]] = {}
        self._objects: dict[int, Any] = {}
        held = [("", each) for each in _parts(agent)] if isinstance(agent, _HOLDERS) else []
        weight = sum(self._weigh(*part) for part in (*attributes(agent).items(), *held))
        if weight > _ROOM * max(self._limit, _HEAVY) and self._limit > 1:
            self._limit //= 2  # A model may be many arrays, none of which is large.
            self._survey()
            return
        if isinstance(agent, types.ModuleType):  # It has no `self`.
            self._share(agent)
        elif not isinstance(agent, _HOLDERS):
            self._objects[id(agent)] = agent
        self._simple = {key: each for key, each in self._simple.items() if key in self.copied}
        self._objects = {key: each for key, each in self._objects.items() if key in self.copied}
        methods = (each for each in self.copied.values() if inspect.isbuiltin(each))
        self._methods = [each for each in methods if id(each.__self__) in self._simple]
        functions = (each for each in self.copied.values() if inspect.isfunction(each))
        self._closures = [f for f in functions if any(id(v) in self.copied for v in _enclosed(f))]

    def _weigh(self, name: str, value: Any) -> int:
        """Decide what is shared within a value. Returns the weight of the rest."""
        kind, key = type(value), id(value)
        if kind in _PLAIN or isinstance(value, _CONSTANT) or key in self.copied:
            return 1
        if key in self.shared:
            return 0
        if draws(value):
            self.generators.append(value)
            return self._share(value)
        is_service = hasattr(kind, "__del__") or isinstance(value, Speaker | Original)
        if key in self._outside or is_service or _is_torchs(value, "nn", "Parameter"):
            return self._share(value)
        before, limit = len(self.copied), self._limit
        self.copied[key] = value
        if inspect.isfunction(value) or inspect.isbuiltin(value):
            return 1
        if isinstance(value, _HOLDERS):
            weight = self._weigh_items(name, value)
        elif self._is_users(kind):
            weight = 1 + sum(self._weigh(name, part) for part in attributes(value).values())
            limit *= _ROOM
            if _is_only_attributes(kind):
                self._objects[key] = value
        elif (within := [*filter(draws, attributes(value).values())]) or not (size := _size(value)):
            del self.copied[key]
            for generator in within:  # A Gymnasium space has one, for example.
                self._weigh(name, generator)
            return self._share(value)
        else:
            weight = 1 + size // _BYTES
        if weight <= limit:
            return weight
        while len(self.copied) > before:
            self.copied.popitem()
        self._large.append((name, value))
        return self._share(value)

    def _weigh_items(self, name: str, value: Any) -> int:
        if isinstance(value, _FLAT) and len(value) // _ITEMS > self._limit:
            return len(value)
        parts, weight = _parts(value), 1
        if type(value) in _FLAT and _PLAIN.issuperset(map(type, parts)):
            self._simple[id(value)] = value, []
            return 1 + len(value) // _ITEMS
        for part in parts:
            if (weight := weight + self._weigh(name, part)) > self._limit:
                return weight
        has_plain_keys = isinstance(value, dict) and _PLAIN.issuperset(map(type, value))
        if type(value) is list or (type(value) in _FLAT and has_plain_keys):
            items = value.items() if has_plain_keys else enumerate(value)
            places = [(place, id(part)) for place, part in items if type(part) not in _PLAIN]
            if all(part in self._simple or part in self.shared for _, part in places):
                self._simple[id(value)] = value, places
        return weight

    def _share(self, value: Any) -> int:
        self.shared[id(value)] = value
        return 0

    def _is_users(self, kind: type) -> bool:
        """Whether a class is the user's, or ours. An installed agent has its package's classes."""
        package = kind.__module__.partition(".")[0]
        if package in sys.stdlib_module_names and package != "__main__":
            return False
        file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
        own = "kozyri", type(self.agent).__module__.partition(".")[0]
        return package in own or not is_library(file)


def named_by(factory: Any, agent: Any) -> Iterator[Any]:
    """What the code that built an agent knows by name: globals, closures, defaults and so on."""
    while isinstance(factory, functools.partial):
        yield from (*factory.args, *factory.keywords.values())
        factory = factory.func
    members = [value for kind in type(agent).__mro__ for value in vars(kind).values()]
    yield from members
    for function in (factory, inspect.getattr_static(agent, "__init__")):
        if inspect.isfunction(function):
            yield from (*function.__globals__.values(), *_enclosed(function))
            yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())


def locals_of(factory: Any, agent: Any) -> types.SimpleNamespace:
    """The variables of a factory that the agent which it built still uses. No copy has its own."""
    inside = f"{getattr(getattr(factory, 'func', factory), '__qualname__', '')}.<locals>."
    found: dict[str, Any] = {}
    for each in (*vars(type(agent)).values(), *attributes(agent).values()):
        if inspect.isfunction(each) and each.__qualname__.startswith(inside):
            cells = zip(each.__code__.co_freevars, each.__closure__ or (), strict=True)
            found |= {name: value for name, cell in cells for value in gc.get_referents(cell)}
    outer = getattr(getattr(factory, "__code__", None), "co_freevars", ())
    return types.SimpleNamespace(**{k: v for k, v in found.items() if k not in outer})


def seed_generator(generator: Any, seed: int) -> None:
    if isinstance(generator, random.Random | np.random.RandomState):
        generator.seed(seed % 2**32)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    elif isinstance(generator, Agent):
        generator.reseed(seed)
    else:
        generator.manual_seed(seed % 2**63)


def differences(old: Any, new: Any, shared: Mapping[int, Any]) -> dict[str, Any]:
    """The attributes of `new` that are not as in `old`, with MISSING for one that it lacks.

    `shared` has what `new` must hold in the place of some objects of `old`, by their ids.
    """
    before, now, roots = attributes(old), attributes(new), (id(old), id(new))
    found = {k: v for k, v in now.items() if not _same(before.get(k, MISSING), v, shared, {roots})}
    return found | dict.fromkeys(before.keys() - now.keys(), MISSING)


def same(old: Any, new: Any) -> bool:
    """Whether two values hold the same."""
    return _same(old, new, {}, set())


def _same(old: Any, new: Any, shared: Mapping[int, Any], compared: set[tuple[int, int]]) -> bool:
    if old is new or (id(old), id(new)) in compared:
        return True
    if id(old) in shared:
        return shared[id(old)] is new
    if type(old) is not type(new):
        return False
    with contextlib.suppress(Exception):  # Arrays have no one answer.
        if type(old) in _PLAIN or isinstance(old, set | frozenset):
            return bool(old == new) or (old != old and new != new)
        if type(old) in (list, tuple, dict, OrderedDict) and old == new:
            return True
    compared.add((id(old), id(new)))
    if inspect.isfunction(old) or inspect.isbuiltin(old):
        return bool(
            getattr(old, "__code__", old.__name__) == getattr(new, "__code__", new.__name__)
        )
    if isinstance(old, _HOLDERS):
        ours, theirs = _parts(old), _parts(new)
    elif attributes(old) and not hasattr(old, "__array__"):
        ours, theirs = _parts(attributes(old)), _parts(attributes(new))
    elif isinstance(old, np.ndarray) and old.dtype != object:
        return bool(np.array_equal(old, new, equal_nan=old.dtype.kind == new.dtype.kind == "f"))
    elif _is_torchs(old, "Tensor"):
        return bool(old.equal(new))
    else:
        with contextlib.suppress(Exception):
            return pickle.dumps(old) == pickle.dumps(new)
        return not attributes(new) and hasattr(new, "__dict__")
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(_same(*pair, shared, compared) for pair in pairs)


def _parts(holder: Any) -> list[Any]:
    if isinstance(holder, dict):
        return [*holder, *holder.values(), *attributes(holder).values()]
    if isinstance(holder, Iterable):
        return [*holder, *attributes(holder).values()]
    return gc.get_referents(holder)


def _is_built_in(value: Any) -> bool:
    """Whether it is a built-in agent, which has no state but its generator."""
    return isinstance(value, Agent) and not hasattr(value, "inner")


def draws(value: Any) -> bool:
    """Whether it is a generator of random numbers, or counts as one."""
    kinds = random.Random, np.random.RandomState, np.random.Generator
    return isinstance(value, kinds) or _is_built_in(value) or _is_torchs(value, "Generator")


def _plays(value: Any) -> bool:
    return any(callable(getattr(type(value), method, None)) for method in ("act", "move"))


def _is_only_attributes(kind: type) -> bool:
    """Whether an object is whole once it has its attributes, and leaves its copying to us."""
    try:
        object.__new__(kind)
    except TypeError:
        return False
    return not hasattr(kind, "__deepcopy__")


def _is_torchs(value: Any, *route: str) -> bool:
    torch: Any = sys.modules.get("torch")
    return torch is not None and isinstance(value, functools.reduce(getattr, route, torch))


def _is_model(value: Any) -> bool:
    """Whether it is a torch module, or would be shared whole for its size or for holding one."""
    if type(value) in _PLAIN or _is_torchs(value, "nn", "Module"):
        return type(value) not in _PLAIN
    found = Original(types.SimpleNamespace(value=value))
    has_module = any(_is_torchs(each, "nn", "Module") for each in attributes(value).values())
    return id(value) in found.shared and (has_module or bool(found._large))


def _size(value: Any) -> int | None:
    """The bytes of a library's object, or None unless it is plain enough to be copied."""
    if isinstance(value, np.ndarray) or _is_torchs(value, "Tensor"):
        return None if getattr(value, "grad_fn", None) else int(value.nbytes) + 1
    is_data = hasattr(value, "__array__") or isinstance(value, Iterator)
    if hasattr(value, "__setstate__") and not is_data:  # That may load a model, or connect.
        return None
    if type(value) is object or type(value).__module__.startswith("asyncio"):
        return None
    size = 0

    def write(data: bytes) -> None:
        nonlocal size
        if (size := size + memoryview(data).nbytes) > _HEAVY * _BYTES:
            raise OverflowError

    try:
        pickle.dump(value, types.SimpleNamespace(write=write), 5)
    except Exception:
        return size if size > _HEAVY * _BYTES else None
    return size


def _checksum(large: Any, length: int) -> int:
    """Of an array, or of a list's first items. A list may grow as a log, and a dict as a cache."""
    if isinstance(large, list | deque):
        first = repr([*itertools.islice(large, min(length, _HEAVY))])
        return zlib.crc32(first.encode(errors="replace"), len(large) < length)
    with contextlib.suppress(Exception):  # Some tensors have no array.
        array = large.numpy() if _is_torchs(large, "Tensor") else large
        if isinstance(array, np.ndarray) and array.flags.writeable:
            return zlib.crc32(array.ravel("K").view(np.uint8).data)
    return 0


def _enclosed(function: Any) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # The cell is empty.
            yield cell.cell_contents


def _with_new_cells(function: Any, copied: dict[int, Any]) -> Any:
    """A function such as `lambda card: card in self.seen`, with empty cells for what is copied."""
    cells = tuple(
        types.CellType() if any(id(v) in copied for v in gc.get_referents(cell)) else cell
        for cell in function.__closure__
    )
    twin = types.FunctionType(function.__code__, function.__globals__, None, None, cells)
    twin.__defaults__, twin.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return twin
