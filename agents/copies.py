"""Copies of a user's agent, so that what it keeps on `self` belongs to one seat."""

import copy
import functools
import gc
import inspect
from collections import deque
from collections.abc import Iterable, Iterator, Sized
from types import MethodType, ModuleType, SimpleNamespace
from typing import Any

from ..support.fingerprint import fingerprint, first_items, objects_in
from ..support.own_code import is_constant, is_own, steps_of
from ..support.randomness import is_generator
from ..support.saver import attributes, set_attribute
from .base import Agent
from .calls import Speaker

_LARGE = 2**20  # Data of more bytes is shared.
_FEW = 100  # A longer container that is large is shared whole, and not item by item.
_CONTAINERS = list, tuple, dict, set, deque
_MOVES = "move", "act"  # An object that has one is an agent too, and may keep a game.
_TORCHS = "torch.nn.", "torch.optim."


class Copier:
    """Makes deep copies of an agent, which share what must not or cannot be copied.

    Args:
        factory: The class or function that built it, if the user gave that.
        shared: Further objects to share.

    Attributes:
        shared: By id, all that the copies share, in an order that is the same in every process.
        is_separable: If not, a copy would fail, or would still reach the agent's own state.
        cells: The variables of its factory or constructor that its functions still use.
    """

    def __init__(self, agent: Any, factory: Any = None, shared: Iterable[Any] = ()) -> None:
        self.original, self._factory = agent, factory
        self._package = type(agent).__module__.partition(".")[0]
        named = [] if factory is None else _named_by(factory, agent)
        others = [each for each in named if not any(hasattr(type(each), m) for m in _MOVES)]
        self._outside = {id(each): each for each in (*others, *shared)}
        self.shared: dict[int, Any] = {id(agent): agent} if inspect.ismodule(agent) else {}
        self._own: dict[int, Any] = {id(agent): agent}
        self._large: list[tuple[str, Any, int]] = []  # Each has its attribute and its length.
        for name, value in () if self.shared else attributes(agent).items():
            self._sort(name, value)
        self._first = self._large_prints()
        self._objects = [each for each in self._own.values() if self._is_plain(type(each))]
        self.cells: list[Any] = []
        members = [*self._own.values(), *vars(type(agent)).values()]
        self.is_separable = not [*filter(self._ties_copies, members)]
        try:
            self.copy()
        except Exception:
            self.is_separable = False

    def __reduce__(self) -> tuple[Any, ...]:
        """It knows objects by their ids, so a pickled environment must look at them again."""
        return Copier, (self.original, self._factory, [*self.shared.values()])

    def copy(self, memo: dict[int, Any] | None = None) -> Any:
        """`memo` has other objects to stand for some of those that are shared."""
        memo = self.shared | (memo or {})
        # A wrapper's `__getattr__` would confuse `deepcopy`, and `__getstate__` may drop a client.
        memo |= {id(each): object.__new__(_harmless(type(each))) for each in self._objects}
        for each in self._objects:
            for name, value in attributes(each).items():
                set_attribute(memo[id(each)], name, copy.deepcopy(value, memo))
        return copy.deepcopy(self.original, memo)

    def overwritten(self) -> str | None:
        """An attribute whose large part has changed, other than by growing. It looks only once."""
        prints = zip(self._large, self._first, self._large_prints(), strict=True)
        self._large, self._first = [], []
        return next((name for (name, _, _), first, now in prints if now != first), None)

    def _large_prints(self) -> list[int | None]:
        return [fingerprint(first_items(part, length)) for _, part, length in self._large]

    def _sort(self, name: str, value: Any) -> None:
        """Put a value from this attribute, and all that it holds, among the own or the shared."""
        if id(value) in self._own:
            return
        if not self._is_shared(value) and (parts := self._parts(value)) is not None:
            self._own[id(value)] = value
            for part in parts:
                self._sort(name, part)
        elif (found := objects_in(value, self._is_settled, _LARGE)) is not None:
            for each in found:
                (self.shared if self._is_shared(each) else self._own)[id(each)] = each
        else:
            self.shared[id(value)] = value
            if isinstance(value, Sized) and not isinstance(value, str | bytes):
                self._large.append((name, value, len(value)))

    def _parts(self, value: Any) -> list[Any] | None:
        """What a short container or a user's object holds. Anything else is taken as a whole."""
        if isinstance(value, _CONTAINERS):
            return gc.get_referents(value) if len(value) <= _FEW else None
        if isinstance(value, MethodType | SimpleNamespace | functools.partial):
            return gc.get_referents(value)
        is_open = is_own(type(value), self._package) or type(value).__module__.startswith("kozyri.")
        return [*attributes(value).values()] if is_open else None

    def _is_plain(self, kind: Any) -> bool:
        """Whether it is the user's class, extends no built-in one, and leaves its copying to us."""
        is_users = is_own(kind, self._package)
        return is_users and kind.__new__ is object.__new__ and not hasattr(kind, "__deepcopy__")

    def _is_settled(self, value: Any) -> bool:
        return id(value) in self._own or self._is_shared(value)

    def _is_shared(self, value: Any) -> bool:
        if value is self.original:
            return False
        if id(value) in self.shared or id(value) in self._outside:
            return True
        # An object of the user's may keep a game, even if it is a torch module.
        return draws(value) or (not self._is_plain(type(value)) and _is_a_service(type(value)))

    def _ties_copies(self, code: Any) -> bool:
        """Whether a function, which `deepcopy` leaves as it is, holds some of the agent's state."""
        if not inspect.isroutine(code) or inspect.ismethod(code):
            return False
        held = [*_enclosed(code), getattr(inspect.unwrap(code), "__self__", None)]
        name = getattr(code, "__qualname__", "")
        builder = getattr(getattr(self._factory, "func", self._factory), "__qualname__", "")
        is_built = name.startswith(f"{builder}.<locals>") or "__init__.<locals>" in name
        if is_built and inspect.isfunction(code):
            self.cells += code.__closure__ or ()
            for each in held:
                self._sort("", each)
            if code.__closure__ and any(step.opname == "STORE_DEREF" for step in steps_of(code)):
                return True
        return any(id(each) in self._own and not is_constant(each) for each in held)


def draws(value: Any) -> bool:
    """Whether it gives random numbers. A built-in agent has no state but its generator."""
    return is_generator(value) or (isinstance(value, Agent) and not hasattr(value, "inner"))


def _named_by(factory: Any, agent: Any) -> Iterator[Any]:
    """What the code that built an agent knows by name: globals, closures, defaults and so on."""
    while isinstance(factory, functools.partial):
        yield from (*factory.args, *factory.keywords.values())
        factory = factory.func
    yield from (value for kind in type(agent).__mro__ for value in vars(kind).values())
    for function in filter(inspect.isfunction, (factory, type(agent).__init__)):
        yield from (*function.__globals__.values(), *_enclosed(function))


def _enclosed(code: Any) -> list[Any]:
    cells = getattr(code, "__closure__", None) or ()
    return [*gc.get_referents(*cells), *(getattr(code, "__defaults__", None) or ())]


def _harmless(kind: type) -> type:
    """The class of a copy. When it is dropped, it must not close what all the copies share."""
    members = {"__del__": lambda _: None, "__module__": kind.__module__}
    return type(kind.__name__, (kind,), members) if hasattr(kind, "__del__") else kind


def _is_a_service(kind: Any) -> bool:
    """Whether it is a model, or a thing whose copy would close, load or connect something."""
    is_torchs = any(base.__module__.startswith(_TORCHS) for base in kind.__mro__)
    if is_torchs or hasattr(kind, "__del__") or issubclass(kind, Speaker | Copier | ModuleType):
        return True
    is_data = is_own(kind) or kind.__module__.startswith("kozyri.") or hasattr(kind, "__array__")
    rebuilds = inspect.isfunction(getattr(kind, "__setstate__", None))
    return kind.__module__.startswith("asyncio.") or (rebuilds and not is_data)
