"""What a user's code can reach: its classes and functions by name, and its shared variables.

Nothing is imported here, so a name that comes from a file finds only code that is already in use.
"""

import collections
import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ..imports import is_library
from .parts import MISSING, attributes, set_attribute

_ADDS = "append", "extend", "add", "update"


class Variable(NamedTuple):
    """An attribute of `owner`, which is an object, a class, a closure's cell or some globals."""

    owner: Any
    name: str

    def get(self) -> Any:
        found = self.owner if type(self.owner) is dict else attributes(self.owner)
        return found.get(self.name, MISSING)

    def set(self, value: Any) -> None:
        set_attribute(self.owner, self.name, value)


class Scope:
    """The user's code that some classes use, directly or through each other.

    A name leaves the module out, since that changes when a file is moved, edited or run as a
    script. The second thing of one name gets a prime.
    """

    def __init__(self, first: type) -> None:
        self.named: dict[str, Any] = {}
        self.names: dict[int, str] = {}  # by id
        self.words: set[str] = set()  # every name that the code mentions
        self._package = first.__module__.partition(".")[0]  # It may be installed, as libraries are.
        self._read: set[str] = set()
        self._variables: dict[tuple[int, str], tuple[str, Variable]] = {}
        self._owners: dict[int, Any] = {}  # classes, functions and modules

    def is_own(self, thing: Any) -> bool:
        """Whether a class, function or module is the user's."""
        module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
        names = thing.__globals__ if isinstance(thing, FunctionType) else attributes(module)
        package = str(names.get("__name__")).partition(".")[0]
        if package in ("kozyri", "torch") or package in sys.stdlib_module_names:
            return False
        return package == self._package or not is_library(names.get("__file__") or "")

    def name(self, thing: Any, name: str, value: Any = None) -> bool:
        """Let a name stand for something, or for `value`. Returns whether it had none."""
        if new := id(thing) not in self.names:
            self.names[id(thing)] = name = unused(name, self.named)
            self.named[name] = value or thing
        return new

    def add(self, thing: Any) -> None:
        """Take in a class, function or module if it is the user's, and all that it uses."""
        if isinstance(thing, property | staticmethod | classmethod):
            thing = thing.fget if isinstance(thing, property) else thing.__func__
        if not isinstance(thing, type | FunctionType | ModuleType) or id(thing) in self._owners:
            return
        if not self.is_own(thing):
            self.add(vars(thing).get("__wrapped__"))  # as under `torch.no_grad()`
            return
        self._owners[id(thing)] = thing
        self.name(thing, getattr(thing, "__qualname__", f"module {thing.__name__}"))
        if isinstance(thing, type):
            for member in (*thing.__bases__, *vars(thing).values()):
                self.add(member)
        elif isinstance(thing, FunctionType):
            self.add_code(thing)
            for name, cell in zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True):
                self._watch(name, Variable(cell, "cell_contents"))
            if defaults := (*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()):
                name = f"the defaults of {thing.__qualname__}"  # They can only change in place.
                self._watch(name, Variable({name: defaults}, name))

    def add_code(self, function: FunctionType) -> None:
        """Take in the globals that a function uses, and the functions that it can make."""
        for code in _nested(function.__code__):
            if self.name(code, f"{code.co_qualname}()", (code, function.__globals__)):
                words, read, used = _names_in(code)
                self.words |= words
                self._read |= read
                for name in used:
                    self._watch(name, Variable(function.__globals__, name))

    def look_again(self) -> None:
        """Take in what has been set since, or imported inside a function."""
        size = None
        while size != (size := len(self._owners)):
            for word in sorted(self.words):
                self.add(sys.modules.get(word))
            for owner in [*self._owners.values()]:
                for name in sorted(self.words & vars(owner).keys()):
                    self._watch(f"{self.names[id(owner)]}.{name}", Variable(owner, name))
            for _, variable in [*self._variables.values()]:
                self.add(variable.get())

    def variables(self) -> dict[str, Variable]:
        """The shared variables. A list that the code only adds to is a log, and is left out."""
        self.look_again()
        return {
            name: variable
            for name, variable in self._variables.values()
            if type(variable.get()) not in (list, dict, set, collections.deque)
            or word_of(name) in self._read
        }

    def _watch(self, name: str, variable: Variable) -> None:
        owner = vars(variable.owner) if isinstance(variable.owner, ModuleType) else variable.owner
        if (key := (id(owner), variable.name)) not in self._variables and key[1][:2] != "__":
            taken = {each for each, _ in self._variables.values()}
            self._variables[key] = unused(name, taken), Variable(owner, variable.name)
            self.add(variable.get())


def unused(name: str, taken: Any) -> str:
    while name in taken:
        name += "'"
    return name


def word_of(name: str) -> str:
    """A variable's name as the code writes it."""
    return name.rpartition(".")[2].rstrip("'")


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.lru_cache(4096)
def _names_in(code: CodeType) -> tuple[set[str], set[str], list[str]]:
    """All the names in some code, those that it does more with than add to, and its globals."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    words, read, used = set(), set(), []
    for step, after, last in itertools.zip_longest(steps, steps[1:], steps[2:]):
        if isinstance(step.argval, str):
            words.add(step.argval)
            used += [step.argval] * step.opname.endswith("_GLOBAL")
            adds = after and after.argval in _ADDS
            stores = last and last.opname == "STORE_SUBSCR" and after.opname.startswith("LOAD")
            if step.opname.startswith("LOAD") and step.opname != "LOAD_CLOSURE":
                read |= set() if adds or stores else {step.argval}
    return words, read, used
