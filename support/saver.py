"""Saving the state of users' objects as bytes, and putting it back, with no pickle.

A `Saver` is made around a fresh object. Each thing that it finds there gets a *home*, which is its
path, as in `self.replay[0]`. Another process makes the same fresh object, so `load` fills those
things in place, wherever they have moved since. A newer thing is built without its constructor.

The bytes are JSON, a zero, and the arrays. In the JSON a number or a text is itself, and any other
value is a *node*: a dict that says how to find or make the value, and how to fill it.
"""

import collections
import copy
import enum
import functools
import inspect
import json
import random
import re
import sys
import types
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .array_bytes import is_array, pack_arrays, unpack_arrays
from .errors import KozyriError
from .own_code import code_used_by, is_constant, is_outlet, is_own, library_part

Node = dict[str, Any]
MISSING: Any = object()  # the value of an attribute that is not set
_SCALARS = type(None), bool, int, float, str
_CONTAINERS: tuple[Any, ...] = collections.OrderedDict, dict, list, set, collections.deque
_METHODS = types.MethodType, types.BuiltinMethodType, types.MethodWrapperType
_REMEDY = (
    "Keep it in an object that is made at the start and has state_dict() and load_state_dict(state)"
    '. If it never changes, or nothing depends on it, list it in its class: unsaved = ["name"]'
)
_DEEPEST = 100  # Each level takes a few frames of the stack.


class UnsavableError(KozyriError):
    """Some state could not be put back if it were saved. The message says where it is."""


class Saver:
    """Saves an object and what it holds. Make it while the object is as a new process has it.

    Args:
        root: The object, which is called `self` in paths.
        fixed: Objects by name that are only referred to, and never saved.
    """

    def __init__(self, root: Any, fixed: Mapping[str, Any] | None = None) -> None:
        self.root, self.objects = root, dict(fixed or {})
        self.homes = {id(value): home for home, value in self.objects.items()}
        self.fixed = set(self.homes)
        self.first: dict[int, Any] = {}  # by id: an object's attributes, or an array's shape
        self.package = type(root).__module__.partition(".")[0]
        self._named: dict[str, Any] = {}
        self.note(root, "self")

    def note(self, value: Any, path: str, depth: int = 0) -> None:
        """Give a home to a value that a new process has too, and to all that it holds."""
        if type(value) in _SCALARS or id(value) in self.first or depth > _DEEPEST:
            return
        if id(value) not in self.fixed or value is self.root:
            self.objects[path], self.homes[id(value)] = value, path
            self.first[id(value)] = [*value.shape] if is_array(value) else [*attributes(value)]
            for step, part in parts_of(value):
                self.note(part, path + step, depth + 1)

    def save(self, value: Any = MISSING) -> bytes:
        """The state of `root`, or of another value. Errors call a dict's values by their keys."""
        writer = _Writer(self)
        node = writer.write(self.root, "self") if value is MISSING else writer.write(value, "")
        entries, buffers = pack_arrays(
            writer.arrays, [self.homes.get(id(a)) for a in writer.arrays]
        )
        text = json.dumps([node, entries, writer.shapes], separators=(",", ":"))
        return b"".join([text.encode(), b"\0", *buffers])

    def load(self, data: bytes | memoryview, device: Any = "cpu") -> Any:
        """Put saved state back, and return the value. New tensors from a GPU go to `device`."""
        try:
            end = next(re.finditer(b"\0|$", data)).start()
            node, entries, shapes = json.loads(bytes(data[:end]))
            olds = [self._array_at(*pair) for pair in shapes]
            arrays = unpack_arrays(entries, memoryview(data)[end + 1 :], olds, device)
            return _Reader(self, arrays).read(node)
        except KozyriError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise KozyriError(f"the saved state is damaged: {error!r}") from None

    def _array_at(self, home: str | None, shape: list[int]) -> Any:
        if not is_array(old := self.objects.get(home or "")):
            return None
        if self.first[id(old)] != shape and getattr(old, "requires_grad", False):
            raise _misfit(home, f"its shape was {shape}, and is {self.first[id(old)]}")
        return old

    def name_of(self, code: Any) -> str | None:
        """The name of a class or function, if a file may use it."""
        name = f"{getattr(code, '__module__', '')}:{code.__name__}"
        if library_part(name) is code:
            return name
        self._find_code(lambda: code in self._named.values())
        return next((name for name, each in self._named.items() if each is code), None)

    def named(self, name: str) -> Any:
        """What a name from a file stands for, or None. Nothing is imported."""
        self._find_code(lambda: ":" in name or name in self._named)
        return library_part(name) or self._named.get(name)

    def _find_code(self, is_found: Callable[[], bool]) -> None:
        """Name the classes that the fresh object has, and the user's code that those use.

        A name leaves the module out, since that changes when a file is moved or edited.
        """
        if not is_found():
            fresh = [each for each in self.objects.values() if id(each) in self.first]
            kinds = [type(each) for each in fresh if _is_plain(type(each))]
            foreign = [kind for kind in kinds if not kind.__module__.startswith("kozyri.")]
            for code in dict.fromkeys([*code_used_by([*kinds, *fresh], self.package), *foreign]):
                name = code.__qualname__
                while self._named.setdefault(name, code) is not code:
                    name += "'"


class _Writer:
    """Turns values into nodes."""

    def __init__(self, saver: Saver) -> None:
        self.arrays: list[Any] = []
        self.shapes: list[Any] = []  # the home of each array, and its shape at the start
        self._saver = saver
        self._name_of: Callable[[Any], str | None] = functools.cache(saver.name_of)
        self._met: dict[int, tuple[int, Any]] = {}  # Holding the values keeps their ids distinct.

    def write(self, value: Any, path: str, depth: int = 0) -> Any:
        if type(value) in _SCALARS:
            return value
        if id(value) in self._met:
            return {"same": self._met[id(value)][0]}
        home = self._saver.homes.get(id(value))
        if id(value) in self._saver.fixed:
            return {"home": home}
        node = self._node(value, home, functools.partial(self._part, path, depth + 1))
        if node is None:
            code = inspect.isroutine(value) or isinstance(value, type)
            what = value.__name__ if code else f"of the class {type(value).__qualname__}"
            late = " and was made after the start" * (not home and (code or _is_plain(type(value))))
            raise UnsavableError(f"{_plainly(path)} cannot be saved: it is {what}{late}. {_REMEDY}")
        return node

    def _part(self, path: str, depth: int, step: str, part: Any) -> Any:
        if depth > _DEEPEST:
            raise UnsavableError(f"{path[:60]}... cannot be saved: it is nested too deep")
        return self.write(part, path + step if path else step.strip("[']"), depth)

    def _node(self, value: Any, home: str | None, write: Callable[[str, Any], Any]) -> Node | None:
        kind = type(value)
        if is_array(value):
            self._met[id(value)] = len(self._met), value
            self.arrays.append(value)
            self.shapes.append((home, self._saver.first.get(id(value))))
            number, grad = (
                len(self.arrays) - 1,
                value.grad if getattr(value, "is_leaf", 0) else None,
            )
            return {"array": number} | ({} if grad is None else {"grad": write(".grad", grad)})
        if isinstance(value, np.generic):
            return {"number": write("", np.array(value))}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind is bytearray:
            self._met[id(value)] = len(self._met), value
            return {"bytearray": value.hex()}
        if kind is weakref.ref:  # Torch's recurrent layers have them.
            return {"weak": write("()", value())}
        if isinstance(value, tuple | frozenset) and (name := self._name_of(kind)):
            return {"class": name, "of": [write(*item) for item in _items(value)]}
        if isinstance(value, enum.Enum | float) and (name := self._name_of(kind)):
            return {
                "class": name,
                "is": write("", float(value) if isinstance(value, float) else value.value),
            }
        if is_constant(value) or isinstance(
            value, (*_METHODS, functools.partial, enum.Enum, tuple)
        ):
            return self._code(value, home, write)
        if _is_plain(kind) or _accessors(value):
            return self._object(value, home, write)
        return None

    def _code(self, value: Any, home: str | None, write: Callable[[str, Any], Any]) -> Node | None:
        """Something that stays as it is, although a closure or a method may hold state."""
        if home:
            self._met[id(value)] = len(self._met), value
            return {"home": home, "holds": [write(*part) for part in parts_of(value)]}
        if isinstance(value, _METHODS) and value.__self__ is self._saver.root:
            return {"method": value.__name__}
        if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
            return {"name": str(value).replace(".", ":")}
        is_code = isinstance(value, type) or inspect.isroutine(value)
        return {"name": name} if is_code and (name := self._name_of(value)) else None

    def _object(
        self, value: Any, home: str | None, write: Callable[[str, Any], Any]
    ) -> Node | None:
        kind, accessors = type(value), _accessors(value)
        name = None if hasattr(kind, "__del__") else self._name_of(kind)
        if not (home or name) or (not home and _has_other_bits(value)):
            return None
        self._met[id(value)] = len(self._met), value
        node: Node = {"fill": home, "class": name}
        if accessors:  # It is a copy, since loading it may first clear the original.
            node["state"] = write(".state_dict()", copy.deepcopy(accessors[0]()))
            if not _inherits(kind) and (home or not _is_plain(kind) or _needs_nothing(kind)):
                return node
        if isinstance(value, dict):
            steps = zip(value, _items(value), strict=True)
            node["pairs"] = [[write(step, key), write(step, item)] for key, (step, item) in steps]
        elif isinstance(value, _CONTAINERS):
            node["items"] = [write(*item) for item in _items(value)]
            node |= {"maxlen": value.maxlen} if isinstance(value, collections.deque) else {}
        fields, now = _fields(value), attributes(value)
        if home:  # An outlet that is opened later, such as a log file, is opened again.
            homes = self._saver.homes
            fields = {n: v for n, v in fields.items() if id(v) in homes or not is_outlet(v)}
        elif now.keys() - {*fields, "step"}:
            return None  # Nothing would make the attributes that it leaves out.
        if kind not in (dict, list):
            node["fields"] = {name: write(f".{name}", field) for name, field in fields.items()}
            if gone := [name for name in self._saver.first.get(id(value), ()) if name not in now]:
                node["gone"] = gone
        return node


class _Reader:
    """Turns nodes back into values. It trusts nothing that they name."""

    def __init__(self, saver: Saver, arrays: list[Any]) -> None:
        self._saver, self._arrays, self._met = saver, arrays, list[Any]()

    def read(self, node: Any) -> Any:
        match node:
            case {"same": number}:
                return self._met[number]
            case {"array": number}:
                self._met.append(value := self._arrays[number])
                if getattr(value, "is_leaf", False):
                    value.grad = (
                        self.read(node["grad"]).to(value.device) if "grad" in node else None
                    )
                return value
            case {"number": array}:
                return self.read(array)[()]
            case {"bytes": digits}:
                return bytes.fromhex(digits)
            case {"bytearray": digits}:
                self._met.append(bytearray.fromhex(digits))
                return self._met[-1]
            case {"weak": target}:
                return weakref.ref(set() if target is None else self.read(target))
            case {"method": name} if inspect.isfunction(getattr(type(self._saver.root), name)):
                return getattr(self._saver.root, name)
            case {"name": name}:
                return self._named(name)
            case {"class": name, "of": items} if issubclass(
                kind := self._named(name), tuple | frozenset
            ):
                return getattr(kind, "_make", kind)([*map(self.read, items)])
            case {"class": name, "is": part} if issubclass(
                kind := self._named(name), enum.Enum | float
            ):
                return kind(self.read(part))
            case {"home": home}:
                if home not in self._saver.objects:
                    raise _misfit(home, "a new one does not have it")
                if "holds" in node:
                    self._met.append(self._saver.objects[home])
                    for part in node["holds"]:
                        self.read(part)
                return self._saver.objects[home]
            case {"fill": home, "class": name}:
                self._met.append(value := self._target(home, name, node))
                return self._filled(value, node)
            case dict() | list():
                raise ValueError("it has a node of an unknown kind")
        return node

    def _named(self, name: str) -> Any:
        if (found := self._saver.named(name)) is None:
            raise _misfit("the code", f"it does not use {name}; import that at the top of its file")
        return found

    def _target(self, home: str | None, name: str | None, node: Node) -> Any:
        """The object at its home, or else a new one."""
        saver = self._saver
        old, kind = saver.objects.get(home or ""), name and saver.named(name)
        is_fresh = id(old) in saver.first and id(old) not in saver.fixed and not is_constant(old)
        if is_fresh and (not isinstance(kind, type) or isinstance(old, kind)):
            return old
        if name is None:
            raise _misfit(home, "a new one does not have it")
        if (kind := self._named(name)) is np.random.Generator:
            return np.random.default_rng()
        if not isinstance(kind, type) or hasattr(kind, "__del__"):
            raise TypeError(f"{name} cannot be made")
        by_state = "state" in node and "fields" not in node
        return kind() if by_state else kind.__new__(kind)  # type: ignore[call-overload]

    def _filled(self, value: Any, node: Node) -> Any:
        state = self.read(node.get("state"))
        pairs = [(self.read(key), self.read(item)) for key, item in node.get("pairs", ())]
        items = [*map(self.read, node.get("items", ()))]
        if "pairs" in node:
            _base(value).clear(value)
            for pair in pairs:
                _base(value).__setitem__(value, *pair)
        elif "items" in node:
            _base(value).__init__(value, items, *([node["maxlen"]] if "maxlen" in node else []))
        if "fields" in node:
            fields = {name: self.read(field) for name, field in node["fields"].items()}
            newer = _fields(value).keys() - {*self._saver.first.get(id(value), ())}
            for name, field in (
                dict.fromkeys([*newer, *node.get("gone", ())], MISSING) | fields
            ).items():
                set_attribute(value, name, field)
            if "param_groups" in fields and _is_torchs(type(value)):
                value.__setstate__({})  # This makes an optimiser call its hooks.
        if "state" in node:
            try:
                (_accessors(value) or (None, value.load_state_dict))[1](state)
            except Exception as error:
                cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
                raise _misfit(node["fill"] or node["class"], cause) from error
        return value


def parts_of(value: Any) -> list[tuple[str, Any]]:
    """What a value holds, each with its step in a path."""
    if isinstance(value, types.FunctionType):
        if "__wrapped__" in vars(value) and not is_own(value):
            return [(".__wrapped__", vars(value)["__wrapped__"])]
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        return [*((f".<{name}>", cell) for name, cell in cells), (".defaults", value.__defaults__)]
    if isinstance(value, _METHODS):
        return [(".__self__", value.__self__)]
    if isinstance(value, functools.partial):
        return [(f".{name}", getattr(value, name)) for name in ("func", "args", "keywords")]
    if isinstance(value, tuple | frozenset):
        return _items(value)
    if is_constant(value) or isinstance(value, enum.Enum) or not _is_plain(type(value)):
        return []
    items = _items(value) if isinstance(value, _CONTAINERS) else []
    return items + [(f".{name}", field) for name, field in _fields(value).items()]


def attributes(value: Any) -> dict[str, Any]:
    """What is in its `__dict__` and its slots."""
    kind: Any = type(value)
    found = dict(vars(value)) if kind.__dictoffset__ else {}
    for name in _slots(kind):
        try:
            found[name] = object.__getattribute__(value, name)
        except (AttributeError, ValueError):
            continue
    return found


def set_attribute(owner: Any, name: str, value: Any) -> None:
    """Set an attribute, or delete it for MISSING, without running the code of its class."""
    kind: Any = type(owner)
    if not (isinstance(owner, type) or name in _slots(kind)):
        vars(owner)[name] = value
        if value is MISSING:
            del vars(owner)[name]
    elif value is not MISSING:
        (type if isinstance(owner, type) else object).__setattr__(owner, name, value)
    elif name in attributes(owner):
        (type if isinstance(owner, type) else object).__delattr__(owner, name)


def unsaved(value: Any) -> Iterable[str]:
    """The attributes that an object lists as not to be saved."""
    names = attributes(value).get("unsaved", getattr(type(value), "unsaved", ()))
    return (names,) if isinstance(names, str) else names if isinstance(names, Iterable) else ()


def has_state_dict(value: Any) -> bool:
    """Whether it has a state dict of its own. Those of torch leave plain attributes out."""
    stock = "torch.nn.", "torch.optim.", "kozyri."
    own = (vars(base) for base in type(value).__mro__ if not base.__module__.startswith(stock))
    found = any("state_dict" in names or "get_extra_state" in names for names in own)
    return (found and hasattr(value, "load_state_dict")) or _is_scripted(type(value))


def _accessors(value: Any) -> tuple[Callable[[], Any], Callable[[Any], Any]] | None:
    """The getter and setter of an object that knows its own state."""
    if has_state_dict(value):
        return value.state_dict, value.load_state_dict
    if type(value) is random.Random:
        return value.getstate, value.setstate
    if type(value) in (np.random.RandomState, getattr(sys.modules.get("torch"), "Generator", 0)):
        return value.get_state, value.set_state
    if type(value) is not np.random.Generator:
        return None
    seeds: Any = value.bit_generator.seed_seq
    spawned = getattr(seeds, "n_children_spawned", 0)

    def put(state: Any) -> None:
        value.bit_generator.state = state[0]
        if state[1] > spawned:
            seeds.spawn(state[1] - spawned)

    return lambda: (value.bit_generator.state, spawned), put


def _fields(value: Any) -> dict[str, Any]:
    """The attributes to save. Our agents say which of theirs are state."""
    found = value._changing() if hasattr(type(value), "_changing") else attributes(value)
    if "param_groups" in found and inspect.isfunction(found.get("step")):
        del found["step"]  # A scheduler wraps that of an optimiser, only to give advice.
    left_out = unsaved(value)
    return {name: field for name, field in found.items() if name not in left_out}


def _items(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        pairs = enumerate(_base(value).items(value))
        return [(f"[{key!r}]" if type(key) is str else f"[{at}]", v) for at, (key, v) in pairs]
    return [(f"[{at}]", item) for at, item in enumerate(value)]


def _base(container: Any) -> Any:
    return next(base for base in _CONTAINERS if isinstance(container, base))


def _is_plain(kind: Any) -> bool:
    """Whether all its state is in its attributes, and in a container that it extends."""
    known = object, types.SimpleNamespace, types.CellType, collections.defaultdict, *_CONTAINERS
    makers = (vars(base).get("__new__") for base in kind.__mro__ if base not in known)
    is_compiled = any(isinstance(maker, types.BuiltinFunctionType) for maker in makers)
    return not is_compiled and (kind in known or bool(kind.__dictoffset__ or _slots(kind)))


@functools.lru_cache(1024)
def _slots(kind: Any) -> list[str]:
    if kind is types.CellType:
        return ["cell_contents"]
    bases = (b for b in kind.__mro__ if "__slots__" in vars(b) or b is collections.defaultdict)
    members = (item for base in bases for item in vars(base).items())
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType)]


def _inherits(kind: type) -> bool:
    """Whether it has attributes from torch or from us, which its `state_dict` may not know."""
    ours = any(base.__module__.startswith("kozyri.") for base in kind.__mro__)
    return ours or (_is_torchs(kind) and not _is_scripted(kind))


def _is_torchs(kind: type) -> bool:
    return any(base.__module__.startswith(("torch.nn.", "torch.optim.")) for base in kind.__mro__)


def _is_scripted(kind: type) -> bool:
    return kind.__module__.startswith("torch.jit.")


def _has_other_bits(value: Any) -> bool:
    """Whether it is a generator of NumPy's that `default_rng` could not make again."""
    return type(value) is np.random.Generator and type(value.bit_generator) is not np.random.PCG64


def _needs_nothing(kind: type) -> bool:
    """Whether it is the user's class, and can be built with no arguments."""
    given = inspect.signature(kind).parameters.values() if is_own(kind) else None
    return given is not None and all(each.default is not each.empty for each in given)


def _plainly(path: str) -> str:
    """A path as the user's code would write it."""
    path = re.sub(r"\._(?:modules|parameters|buffers)\['(\w+)'\]", r".\1", path)
    return path.replace(".cell_contents", "") or "it"


def _misfit(place: str | None, cause: str) -> KozyriError:
    return KozyriError(f"{_plainly(place or '')} does not fit what was saved: {cause}")
