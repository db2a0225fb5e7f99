"""The walk over an object and all that it holds, there and back.

A `Saver` is made around a fresh object. Each thing that it finds there gets a *home*, which is its
path, as in `self.replay[0]`. Another process makes the same fresh object, so `load` fills those
things in place, wherever they have moved since. Anything newer is built again without its
constructor, and only from the user's own classes, torch's modules and optimisers, and plain data.

The bytes are JSON, a zero, and the arrays. In the JSON a number, a text or a new list is itself,
and any other value is a *node*: a dict that says how to find or make it, and how to fill it.
"""

import collections
import contextlib
import copy
import enum
import hashlib
import inspect
import json
import logging
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from types import BuiltinFunctionType, FunctionType
from typing import Any

from ..errors import KozyriError
from . import parts
from .arrays import is_array, outline, pack_arrays, unpack_arrays
from .parts import MISSING
from .scope import Scope, Variable, unused, word_of

Node = dict[str, Any]
_DEEPEST = 120  # Reading takes a few frames of the stack for each level.
_SCALARS = {type(None), bool, int, float, str}
_CODE = type, FunctionType, BuiltinFunctionType
_LOCKS = {type(make()).__name__: make for make in (threading.Lock, threading.RLock)}
_LATE = "which was not there at the start"
_FAILURES = LookupError, TypeError, ValueError, AttributeError, RuntimeError


class UnsavableError(KozyriError):
    """Some state could not be put back if it were saved. The message says where it is, and why."""


class Saver:
    """Saves an object and what it holds. Make it while the object is as a new process has it.

    Args:
        root: The object, which is called `self` in paths.
        fixed: Objects by name that are referred to, and neither saved nor looked into.
        shared: Also save the globals, class attributes and closures of the user's code, once they
            have changed.
        changes_only: Save an attribute of `root` only once it has changed, so that a large table,
            a client or a password stays out of the file.
    """

    def __init__(
        self,
        root: Any,
        fixed: Mapping[str, Any] | None = None,
        shared: bool = False,
        changes_only: bool = False,
    ) -> None:
        self.root, self.scope, self._shared = root, Scope(type(root)), shared
        self._watched = changes_only and not parts.has_state_dict(root)
        self.objects = {**(fixed or {}), **({"self": root} if self._watched else {})}
        self.homes = {id(value): home for home, value in self.objects.items()}
        self.fixed = set(self.homes)
        # By id: the names of an object's attributes, or the outline of an array.
        self.first: dict[int, Any] = {id(root): [*parts.attributes(root)]}
        self._complete: set[Any] = set()
        self.scope.add(type(root))

        noter, noted = _Writer(self, lenient=True, noting=True), set[str]()
        noter.write(root, "self")
        while new := {name: v for name, v in self._variables().items() if name not in noted}:
            for name, variable in new.items():
                noter.write(variable.get(), name)
            noted |= new.keys()
        self._before = {name: self._digest(v.get()) for name, v in self._variables().items()}

    def save(self, value: Any = MISSING, undo: bool = False) -> bytes:
        """The state of `root`, or of any other value. Raises `UnsavableError`.

        With `undo`, the variables that have not changed are saved too, if they can be. Loading
        that takes back whatever has happened to them since.
        """
        writer, variables, unset = _Writer(self), {}, self._digest(MISSING)
        node = writer.write(self.root, "self") if value is MISSING else writer.write(value, "value")
        for name, variable in self._variables().items() if value is MISSING else ():
            changed = self._digest(now := variable.get()) != self._before.get(name, unset)
            if changed and not parts.is_outlet(now):
                variables[name] = writer.write(now, name)
            elif undo and (kept := writer.attempt(now, name)) is not MISSING:
                variables[name] = kept
        return writer.packed(value=node, variables=variables, undo=undo)

    def load(self, data: bytes | memoryview, device: Any = "cpu") -> Any:
        """Put saved state back, and return the value. New tensors from a GPU go to `device`."""
        variables = self._variables()
        try:
            reader = _Reader(self, memoryview(data), device)
            value, undo = reader.read(reader.header["value"]), reader.header["undo"]
            for name, node in reader.header["variables"].items():
                (variables.pop(name, None) or self._new_variable(name)).set(reader.read(node))
                if not undo:
                    self._before[name] = b""  # This process may have begun with it changed.
        except KozyriError:
            raise
        except _FAILURES as error:
            raise KozyriError(f"the saved state is damaged: {error!r}") from None
        for name in variables.keys() - self._before.keys() if undo else ():
            variables[name].set(MISSING)
        return value

    @contextlib.contextmanager
    def ignoring(self, function: Any) -> Iterator[None]:
        """A block in which what this function does to variables does not count as a change."""
        code = getattr(function, "__code__", None)
        words = {*code.co_names, *code.co_freevars} if code else ()
        named = {name: v for name, v in self._variables().items() if word_of(name) in words}
        still = [
            name for name, v in named.items() if self._digest(v.get()) == self._before.get(name)
        ]
        try:
            yield
        finally:
            self._before |= {name: self._digest(named[name].get()) for name in still}

    def name_of(self, thing: Any) -> str | None:
        """The name of a class or function, if a file may use it."""
        if id(thing) not in self.scope.names and self.scope.is_own(thing):
            self.scope.look_again()
        name = self.scope.names.get(id(thing)) or f"{thing.__module__}:{thing.__name__}"
        return name if self.named(name) is thing else None

    def named(self, name: str) -> Any:
        if ":" not in name and name not in self.scope.named:
            self.scope.look_again()
        return parts.trusted(name) if ":" in name else self.scope.named.get(name)

    def may_bind(self, owner: Any, name: str) -> bool:
        """Whether a file may name this method of an object."""
        return name in self.scope.words or (owner is self.root and name[:2] != "__")

    def can_complete(self, value: Any, names: list[str]) -> bool:
        """Whether a new object gets these attributes from its constructor or `load_state_dict`."""
        kind: Any = type(value)
        if (key := (kind, *names)) in self._complete:
            return True
        if not _needs_no_arguments(kind, self.scope):
            try:
                twin = kind.__new__(kind)
                for name, part in parts.attributes(value).items():
                    if name not in names:
                        own = part if parts.is_outlet(part) else copy.deepcopy(part)
                        parts.set_attribute(twin, name, own)
                twin.load_state_dict(copy.deepcopy(value.state_dict()))
            except Exception:
                return False
            if not parts.attributes(twin).keys() >= {*names}:
                return False
        self._complete.add(key)
        return True

    def _variables(self) -> dict[str, Variable]:
        found = self.scope.variables() if self._shared else {}
        if self._watched:
            names = [*self.first[id(self.root)], *parts.attributes(self.root)]
            found |= {f"self.{name}": Variable(self.root, name) for name in names}
        unsaved = parts.unsaved(self.root)
        return {name: variable for name, variable in found.items() if word_of(name) not in unsaved}

    def _new_variable(self, name: str) -> Variable:
        """An attribute that this process has not made yet. If the code has lost it, a stand-in."""
        holder, _, word = name.rpartition(".")
        if holder == "self" and self._watched:
            return Variable(self.root, word)
        owner = self.scope.named.get(holder)
        usable = isinstance(owner, type | FunctionType) and self.scope.is_own(owner)
        return Variable(owner if usable and word in self.scope.words else {}, word)

    def _digest(self, value: Any) -> bytes:
        writer = _Writer(self, lenient=True)
        return hashlib.sha1(writer.packed(value=writer.write(value, ""))).digest()


class _Writer:
    """Turns values into nodes.

    A `lenient` one refuses nothing, so its result only tells whether something has changed.
    With `noting`, each thing that it meets gets a home.
    """

    def __init__(self, saver: Saver, lenient: bool = False, noting: bool = False) -> None:
        self._saver, self._lenient, self._noting = saver, lenient, noting
        self._numbers: dict[int, int] = {}  # by id
        self._met: list[Any] = []  # Holding the values keeps their ids distinct.
        self._arrays: list[tuple[Any, Node]] = []
        self._depth, self._copying = 0, False

    def packed(self, **header: Any) -> bytes:
        entries = [entry for _, entry in self._arrays]
        buffers = pack_arrays([value for value, _ in self._arrays], entries)
        text = json.dumps({**header, "arrays": entries}, separators=(",", ":"))
        return b"".join([text.encode(), b"\0", *buffers])

    def attempt(self, value: Any, path: str) -> Any:
        """As `write`, but a value that cannot be saved gives MISSING, and leaves nothing behind."""
        met, arrays = len(self._met), len(self._arrays)
        try:
            return self.write(value, path)
        except UnsavableError:
            for part in self._met[met:]:
                self._numbers.pop(id(part), None)
            del self._met[met:], self._arrays[arrays:]
            return MISSING

    def write(self, value: Any, path: str) -> Any:
        if type(value) in _SCALARS or value is MISSING:
            return {} if value is MISSING else value
        saver, kind = self._saver, type(value)
        if id(value) in self._numbers:
            return {"same": self._numbers[id(value)]}
        if self._noting and id(value) not in saver.homes:
            self._note(value, unused(path, saver.objects))
        home = saver.homes.get(id(value))
        if id(value) in saver.fixed:
            return {"home": home}
        if self._depth > _DEEPEST:
            return self._refuse(value, path[:60], f"nested more than {_DEEPEST} deep")
        self._depth += 1
        try:
            if kind is tuple:
                return {"tuple": self._items(value, path)}
            if kind is list and (home is None or self._copying):
                self._meet(value)
                return self._items(value, path)
            if is_array(value):
                return self._array(value, path, None if self._copying else home)
            closure = kind is FunctionType and id(value) not in saver.scope.names
            if parts.is_constant(value) or (
                kind is FunctionType and not (closure and saver.scope.is_own(value))
            ):
                return self._constant(value, path, home)
            return self._object(value, path, home)
        finally:
            self._depth -= 1

    def _note(self, value: Any, home: str) -> None:
        saver, scope, kind = self._saver, self._saver.scope, type(value)
        saver.objects[home], saver.homes[id(value)] = value, home
        saver.first[id(value)] = outline(value) if is_array(value) else [*parts.attributes(value)]
        scope.add(value if isinstance(value, type) else kind)
        if kind is FunctionType and scope.is_own(value):
            scope.add_code(value)
        elif isinstance(value, parts.METHODS):
            scope.words.add(value.__name__)
        elif not (saver.name_of(kind) or parts.is_constant(value) or _is_ours(kind)):
            scope.name(kind, kind.__qualname__)

    def _refuse(self, value: Any, path: str, why: str = "") -> Any:
        if self._lenient:
            frame = value.gi_frame if inspect.isgenerator(value) else None
            place = frame and repr((frame.f_lasti, frame.f_locals))
            return [self._saver.homes.get(id(value)), type(value).__name__, place]
        code = isinstance(value, type) or inspect.isroutine(value)
        what = f"{value.__name__}" if code else f"of the class {type(value).__qualname__}"
        raise UnsavableError(f"{_plainly(path)} cannot be saved: it is {what}, {why}")

    def _meet(self, value: Any) -> None:
        self._numbers[id(value)] = len(self._met)
        self._met.append(value)

    def _constant(self, value: Any, path: str, home: str | None) -> Any:
        if isinstance(value, _CODE) and (name := self._saver.name_of(value)):
            return {"name": name}
        if isinstance(value, logging.Logger):
            return {"logger": value.name}
        if home is None:
            is_lock = type(value).__name__ in _LOCKS
            return {"lock": type(value).__name__} if is_lock else self._refuse(value, path, _LATE)
        wrapped = vars(value).get("__wrapped__") if isinstance(value, FunctionType) else None
        return {"home": home, "wraps": self.write(wrapped, path)}

    def _array(self, value: Any, path: str, home: str | None) -> Node:
        node: Node = {"array": len(self._arrays)}
        self._meet(value)
        entry = {"home": home, "first": self._saver.first[id(value)]} if home else {}
        self._arrays.append((value, entry))
        if getattr(value, "is_leaf", False) and value.grad is not None and not self._noting:
            node["grad"] = self.write(value.grad, f"{path}.grad")  # It may be accumulating.
        return node

    def _object(self, value: Any, path: str, home: str | None) -> Any:
        saver, kind, accessors = self._saver, type(value), parts.accessors(value)
        if (recipe := parts.recipe_of(value)) is None:
            return self._refuse(value, path, "whose state is hidden")
        maker, arguments, fields, state = recipe
        # What is made from arguments is made again, unless it is code or knows its own state.
        stays = maker in ("function", "member") or accessors or (maker == "new" and not arguments)
        copied = self._copying and maker == "new" and not accessors
        node: Node = {"make": maker, **({"home": home} if home and stays and not copied else {})}
        if maker == "function":
            name = saver.scope.names.get(id(value.__code__))
            cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
            node["cells"] = [self.write(cell, f"{path}.<{word}>") for word, cell in cells]
        elif maker == "method":
            name = value.__name__ if saver.may_bind(*arguments) else None
        elif maker in ("new", "member"):
            name = None if hasattr(kind, "__del__") else saver.name_of(kind)
        else:
            name = maker
        if name is None and not (home and stays):
            return self._refuse(value, path, _LATE)
        node |= {"class": name} if name else {"home": home}
        node |= {"args": self._items(arguments, path)} if arguments else {}
        self._meet(value)

        base = parts.container_of(value)
        if isinstance(value, dict):
            node["pairs"] = [
                [self.write(k, path), self.write(v, f"{path}[{repr(k) if type(k) is str else at}]")]
                for at, (k, v) in enumerate(base.items(value))
            ]
        elif base:
            node["items"] = self._items(base.__iter__(value), path)
            node |= {"maxlen": value.maxlen} if base is collections.deque else {}
        if fields is not None and kind not in (dict, list):
            node |= self._fields(value, fields, path, "home" in node)
        if state is not None:
            node["state"] = self.write(state, path)
        if accessors and not self._noting:
            node["state_dict"] = self._copy(accessors[0](), f"{path}.state_dict()")
        return node

    def _fields(self, value: Any, fields: dict[str, Any], path: str, at_home: bool) -> Any:
        """An object's own `state_dict` answers for all its attributes, if it need not be made.

        Otherwise, and for what it inherits from torch or from us, it answers for those that cannot
        be saved.
        """
        kind, knows, unsaved = type(value), parts.has_state_dict(value), parts.unsaved(value)
        inherits = parts.is_torchs(kind) or any(map(_is_ours, kind.__mro__))
        if knows and at_home and not (inherits or self._noting):
            return {}
        fields = {n: v for n, v in fields.items() if n not in unsaved}
        nodes = {
            name: (self.attempt if knows or parts.is_outlet(v) else self.write)(v, f"{path}.{name}")
            for name, v in fields.items()
        }
        nodes = {name: node for name, node in nodes.items() if node is not MISSING}
        first, now = self._saver.first.get(id(value), ()), parts.attributes(value)
        nodes |= {name: {} for name in first if name not in now and name not in unsaved}
        if not (left := [name for name in now if name not in nodes]):
            return {"fields": nodes}
        if not (at_home or self._lenient or self._saver.can_complete(value, left)):
            why = f"{_LATE}, and whose {left[0]} nothing would make again"
            return self._refuse(value, path, why)
        return {"fields": nodes, "left": left}

    def _copy(self, state: Any, path: str) -> Any:
        """A state dict is written as a copy, since loading it may first clear the original."""
        before = self._numbers, self._copying
        self._numbers, self._copying = {}, True
        try:
            return self.write(state, path)
        finally:
            self._numbers, self._copying = before

    def _items(self, items: Iterable[Any], path: str) -> list[Any]:
        return [
            item if type(item) in _SCALARS else self.write(item, f"{path}[{at}]")
            for at, item in enumerate(items)
        ]


class _Reader:
    """Turns nodes back into values. It trusts nothing that they name."""

    def __init__(self, saver: Saver, data: memoryview, device: Any) -> None:
        self._saver, self._met = saver, list[Any]()
        end = next(re.finditer(b"\0|$", data)).start()
        self.header = json.loads(bytes(data[:end]))
        entries = self.header["arrays"]
        self._arrays = unpack_arrays(entries, data[end + 1 :], [*map(self._old, entries)], device)

    def _old(self, entry: Node) -> Any:
        if not is_array(old := self._saver.objects.get(entry.get("home", ""))):
            return None
        if json.dumps(first := self._saver.first[id(old)]) == json.dumps(entry["first"]):
            return old
        if getattr(old, "requires_grad", False):
            raise _misfit(entry, "it was {} {}, and is {} {}".format(*entry["first"], *first))
        return None

    def read(self, node: Any) -> Any:
        if isinstance(node, list):
            self._met.append(items := list[Any]())
            items.extend(map(self.read, node))
            return items
        match node:
            case {"same": number}:
                return self._met[number]
            case {"tuple": members}:
                return tuple(map(self.read, members))
            case {"name": name}:
                return self._named(node, name)
            case {"logger": name}:
                return logging.getLogger(name)
            case {"lock": name}:
                return _LOCKS[name]()
            case {"array": number}:
                self._met.append(value := self._arrays[number])
                if getattr(value, "is_leaf", False):
                    grad = self.read(node.get("grad"))
                    value.grad = None if grad is None else grad.to(value.device)
                return value
            case {"make": _}:
                self._met.append(value := self._target(node))
                if id(value) not in self._saver.fixed and not parts.is_constant(value):
                    self._fill(value, node)
                return value
            case {"home": home}:
                self.read(node.get("wraps"))
                if home not in self._saver.objects:
                    raise _misfit(node, "a new one does not have it")
                return self._saver.objects[home]
        return MISSING if node == {} else node

    def _named(self, node: Node, name: str) -> Any:
        if (found := self._saver.named(name)) is None:
            raise _misfit(node, f"the code does not use {name}; import it at the top of its file")
        return found

    def _target(self, node: Node) -> Any:
        """The object at its home, or else a new one."""
        saver, maker, name = self._saver, node["make"], node.get("class")
        cells, arguments = ([*map(self.read, node.get(key, ()))] for key in ("cells", "args"))
        old = saver.objects.get(node.get("home", ""))
        recipe = None if old is None else parts.recipe_of(old)
        if recipe and recipe.maker == maker and _is_same_class(saver, old, node):
            return old
        if name is None:
            raise _misfit(node, "a new one does not have it")
        if maker == "method":
            method = getattr(arguments[0], name) if saver.may_bind(arguments[0], name) else None
            if not isinstance(method, parts.METHODS) or parts.is_constant(method):
                raise _misfit(node, f"the code does not use the method {name}")
            return method
        if maker == "function":
            (code, names), (defaults, keywords) = self._named(node, name), arguments
            function = FunctionType(code, names, None, defaults, tuple(cells))
            function.__kwdefaults__ = keywords
            return function
        if maker not in ("new", "member"):
            return parts.MAKERS[maker](*arguments)
        kind: Any = self._named(node, name)
        if not isinstance(kind, type) or hasattr(kind, "__del__"):
            raise TypeError(f"{name} cannot be made")
        if issubclass(kind, enum.Enum):
            return kind(*arguments)
        if "left" in node and _needs_no_arguments(kind, saver.scope):
            return kind()
        return kind.__new__(kind, *arguments)

    def _fill(self, value: Any, node: Node) -> None:
        if "pairs" in node or "items" in node:
            base = parts.container_of(value)
            pairs = [(self.read(key), self.read(item)) for key, item in node.get("pairs", ())]
            items = [*map(self.read, node.get("items", ()))]
            base.clear(value)
            for key, item in pairs:
                base.__setitem__(value, key, item)
            if "items" in node:
                base.__init__(value, items, *([node["maxlen"]] if "maxlen" in node else []))
        if "fields" in node:
            fields = {name: self.read(field) for name, field in node["fields"].items()}
            kept = *self._saver.first.get(id(value), ()), *node.get("left", ())
            newer = parts.attributes(value).keys() - {*kept, *fields, *parts.unsaved(value)}
            for name, field in (dict.fromkeys(newer, MISSING) | fields).items():
                parts.set_attribute(value, name, field)
            parts.wake(value)
        state, state_dict = self.read(node.get("state")), self.read(node.get("state_dict"))
        try:
            if "state" in node:
                value.__setstate__(state)
            if "state_dict" in node:
                (parts.accessors(value) or (None, value.load_state_dict))[1](state_dict)
        except _FAILURES as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
            raise _misfit(node, cause) from error


def _plainly(path: str) -> str:
    """A path as the user's code would write it."""
    path = re.sub(r"\._(?:modules|parameters|buffers)\['(\w+)'\]", r".\1", path)
    return path.replace(".cell_contents", "")


def _misfit(node: Node, cause: str) -> KozyriError:
    place = _plainly(node.get("home") or node.get("class") or "the code")
    return KozyriError(f"{place} does not fit what was saved: {cause}")


def _is_same_class(saver: Saver, old: Any, node: Node) -> bool:
    """A class that has been renamed since counts as the same."""
    kind = saver.named(node["class"]) if node["make"] == "new" and "class" in node else None
    return not isinstance(kind, type) or isinstance(old, kind)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("kozyri.")


def _needs_no_arguments(kind: type, scope: Scope) -> bool:
    try:
        return scope.is_own(kind) and bool(inspect.signature(kind).bind())
    except (TypeError, ValueError):
        return False
