"""A learner's attributes as JSON and tensors, and back, with no pickle.

A resume calls `setup` again, so the objects that it makes are filled in place, wherever the learner
has moved them since. A newer object must be data, a copy of the network, or stand where an object
of its own class stood.

A number or a text is written as itself. Any other value is written as a *node*, which is the list
[kind, path, home, parts...]. Its *path* says where it is now, as in `replay/0/inputs`. Its *home*
is the path at which `setup` leaves the object to fill, or None if there is no such object.
"""

import collections
import copy
import enum
import functools
import inspect
import logging
import os
import types
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from torch import Tensor, nn
from torch.optim import Optimizer

from ..agents.base import Agent
from ..agents.user import UserAgent
from ..engine.rules import Rules
from ..nn.network import Network, Outputs
from ..support.errors import KozyriError
from ..support.tensors import Tensors, within
from .config.algorithms import Section
from .rollout import Batch, Rollout

_SCALARS = type(None), bool, int, float, str
_SEQUENCES = list, tuple, set, frozenset, collections.deque, bytes, torch.Size
_MAPPINGS = dict, collections.OrderedDict, collections.Counter, collections.defaultdict
_CONSTANTS = (
    *(type, types.ModuleType, functools.partial, range, os.PathLike, logging.Logger),
    *(torch.dtype, torch.device, np.dtype, Rules, Section),
)
_ACCESSORS = ("state_dict", "load_state_dict"), ("getstate", "setstate"), ("get_state", "set_state")


class LearnerState:
    """Saves and restores the attributes of a learner. Make it right after the learner's `setup`."""

    def __init__(self, learner: Any) -> None:
        self._learner, self._first = learner, set(vars(learner))
        self._known = _Known(type(learner), learner, learner.games, learner.random)
        self._named: set[str] = set()
        self._write(_NodeWriter(self._known, noting=True))

    def holders(self) -> list[Any]:
        """The modules, parameters and optimisers, in an order that is the same on every rank."""
        found: list[Any] = []
        for value in (*self._known.objects.values(), *vars(self._learner).values()):
            if isinstance(value, nn.Module):
                found += [value, *value.parameters()]
            elif isinstance(value, Optimizer | nn.Parameter):
                found.append(value)
        return list({id(value): value for value in found}.values())

    def capture(self) -> tuple[dict[str, Any], Tensors]:
        """A layout that JSON can hold, and the tensors that it names, which are not copies."""
        nodes, faults = self._write(writer := _NodeWriter(self._known))
        for name, fault in faults.items():
            self._warn(name, fault)
        links = {"alive": writer.alive(), "bindings": writer.bindings()}
        return {"nodes": nodes, "faults": faults, **links}, writer.tensors

    def restore(self, layout: dict[str, Any], tensors: Tensors) -> None:
        """Undo `capture`. An attribute that `setup` makes and the layout lacks stays as it is."""
        own = vars(self._learner)
        reader = _NodeReader(self._known, tensors, layout["alive"], self._learner.device)
        for name, node in layout["nodes"].items():
            try:
                own[name] = reader.read(node)
            except (LookupError, TypeError, ValueError, RuntimeError) as error:
                raise KozyriError(
                    f"self.{name} does not fit what was saved, so its class or options may differ: "
                    f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
                ) from None
        reader.bind(layout["bindings"])
        for name, fault in layout["faults"].items():
            self._warn(name, fault)
        kept = {*layout["nodes"], *self._first, *self._named, *self._learner.unsaved}
        for name in own.keys() - kept:
            del own[name]

    def restore_moments(self, moments: Tensors) -> None:
        """Give the optimisers moments that are stored by name, as `ATTRIBUTE/WEIGHT/KEY`."""
        names = {
            weight: f"{attribute}/{name}"
            for attribute, module in vars(self._learner).items()
            if isinstance(module, nn.Module)
            for name, weight in module.named_parameters()
        }
        for optimizer in (each for each in self.holders() if isinstance(each, Optimizer)):
            weights = (weight for group in optimizer.param_groups for weight in group["params"])
            found = (within(names[weight], moments) for weight in weights)
            state = {at: own for at, own in enumerate(found) if own}
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})

    def _write(self, writer: "_NodeWriter") -> tuple[dict[str, Any], dict[str, str]]:
        nodes, faults = {}, {}
        for name, value in vars(self._learner).items():
            if name != "_trainer" and name not in self._learner.unsaved:
                try:
                    nodes[name] = writer.write_whole(value, name)
                except (_UnsavableError, RecursionError) as error:
                    faults[name] = str(error)
        return nodes, faults

    def _warn(self, name: str, fault: str) -> None:
        if name not in self._named and name not in self._learner.unsaved:
            self._named.add(name)
            warnings.warn(
                f"self.{name} of {type(self._learner).__name__} cannot be saved: {fault}. A resume "
                f"has it as setup leaves it. To allow that, set unsaved = [{name!r}]",
                stacklevel=2,
            )


class _UnsavableError(Exception):
    """A value of a kind that has no node."""


class _Known:
    """What a resumed process will have too: the objects from `setup`, and classes by name."""

    def __init__(self, algorithm: type, *fixed: Any) -> None:
        """The `fixed` objects are saved elsewhere."""
        self.objects = {f"fixed {number}": value for number, value in enumerate(fixed)}
        self.homes = {id(value): home for home, value in self.objects.items()}
        self.fixed = set(self.homes)
        ours = *_SEQUENCES, *_MAPPINGS, int, float, types.SimpleNamespace, Batch, Rollout, Outputs
        self.classes: dict[str, Any] = {}
        self.names: dict[Any, str] = {}
        for kind in (*ours, *_classes_near(algorithm)):
            self.add_class(kind)

    def add_class(self, kind: type) -> None:
        """Name a class without its module, whose name changes with each edit of a user's file."""
        if kind not in self.names:
            name = kind.__qualname__
            while name in self.classes:
                name += "'"
            self.classes[name], self.names[kind] = kind, name


class _NodeWriter:
    """Turns values into nodes. With `noting`, each object that it meets becomes known."""

    def __init__(self, known: _Known, noting: bool = False) -> None:
        self.tensors: Tensors = {}
        self._known, self._noting = known, noting
        self._seen: dict[int, tuple[str, Any]] = {}  # Holding the values keeps ids distinct.

    def write_whole(self, value: Any, path: str) -> Any:
        """As `write`, but a value that cannot be saved leaves none of its parts behind."""
        before: list[tuple[dict[Any, Any], int]] = [(d, len(d)) for d in (self._seen, self.tensors)]
        try:
            return self.write(value, path)
        except (_UnsavableError, RecursionError):
            for written, size in before:
                while len(written) > size:
                    written.popitem()
            raise

    def alive(self) -> list[str]:
        """The homes whose objects the learner still holds."""
        return [home for number, home in self._known.homes.items() if number in self._seen]

    def bindings(self) -> dict[str, list[Any]]:
        """For each weight of each optimiser: its module's path and its place there, or None."""
        seen = self._seen.values()
        modules = ((path, value) for path, value in seen if isinstance(value, nn.Module))
        places = {
            w: (path, at) for path, module in modules for at, w in enumerate(module.parameters())
        }
        return {
            path: [places.get(weight) for group in value.param_groups for weight in group["params"]]
            for path, value in seen
            if isinstance(value, Optimizer)
        }

    def write(self, value: Any, path: str) -> Any:
        known = self._known
        if type(value) in _SCALARS:
            return value
        if id(value) in self._seen:
            return ["same", self._seen[id(value)][0], None]
        if self._noting and id(value) not in known.homes:
            known.objects[path], known.homes[id(value)] = value, path
            known.add_class(type(value))
        if not isinstance(value, tuple | frozenset):
            self._seen[id(value)] = path, value
        kind, *parts = self._node(value, path, known.homes.get(id(value)))
        return [kind, path, *parts]

    def _node(self, value: Any, path: str, home: str | None) -> list[Any]:
        kind, names = type(value), self._known.names
        name = names.get(kind)
        if (
            id(value) in self._known.fixed
            or isinstance(value, _CONSTANTS)
            or inspect.isroutine(value)
        ):
            if home:
                return ["constant", home]
        elif isinstance(value, enum.Enum):
            if name and value.name in type(value).__members__:
                return ["member", None, name, value.name]
        elif isinstance(value, Tensor):
            if value.layout == torch.strided and (home or kind is Tensor):
                self.tensors[path] = value
                return ["tensor", home, value.is_cpu, value.is_leaf and value.requires_grad]
        elif kind is np.ndarray or isinstance(value, np.generic):
            if not value.dtype.hasobject:
                self.tensors[path] = torch.from_numpy(np.ravel(value).view(np.uint8).copy())
                shape = value.shape if kind is np.ndarray else None
                return ["array", home, dtype_to_descr(value.dtype), shape]
        elif accessors := _accessors(value):
            if place := home or self._stand_in(value, path):
                state = self.write(accessors[0](), f"{path}/state")
                return ["state", place, bool(home), state, _switches(value)]
        elif name and (kind in _SEQUENCES or (isinstance(value, tuple) and hasattr(kind, "_make"))):
            items = [self.write(item, f"{path}/{at}") for at, item in enumerate(value)]
            return ["sequence", home, name, items, getattr(value, "maxlen", None)]
        elif kind in _MAPPINGS:
            factory = None if home else getattr(value, "default_factory", None)
            if factory is None or factory in names:
                pairs = self._pairs(value.items(), path)
                return ["mapping", home, name, pairs, names.get(factory)]
        elif name and _is_plain(value):
            return ["object", home, name, self._pairs(vars(value).items(), path)]
        late = " that setup did not make" * (not home and (not name or bool(_accessors(value))))
        raise _UnsavableError(f"it holds a {kind.__qualname__}{late}")

    def _pairs(self, items: Iterable[tuple[Any, Any]], path: str) -> list[Any]:
        pairs = []
        for at, (key, value) in enumerate(items):
            step = key if type(key) is str and key.isidentifier() else at
            pairs.append([self.write(key, f"{path}/key {at}"), self.write(value, f"{path}/{step}")])
        return pairs

    def _stand_in(self, value: Any, path: str) -> str | None:
        """The home of an object that can take this newer one's state."""
        for home in (path, "network"):
            if _outline(self._known.objects.get(home)) == _outline(value):
                return home
        return None


class _NodeReader:
    """Turns nodes back into values."""

    def __init__(self, known: _Known, tensors: Tensors, alive: list[str], device: Any) -> None:
        self._known, self._tensors, self._device = known, tensors, device
        self._taken, self._read = set(alive), dict[str, Any]()

    def read(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        kind, path, home, *parts = node
        if kind == "same":
            return self._read[path]
        old = None if home is None else self._known.objects[home]
        if kind == "state":
            old = self._target(old, home, parts.pop(0))
        method = {
            "constant": lambda *_: old,
            "member": lambda _, __, name, member: self._known.classes[name][member],
            "tensor": self._tensor,
            "array": self._array,
            "state": self._state,
            "sequence": self._sequence,
            "mapping": self._mapping,
            "object": self._object,
        }[kind]
        self._read[path] = value = method(path, old, *parts)  # type: ignore[operator]
        return value

    def bind(self, bindings: dict[str, list[Any]]) -> None:
        """Point each optimiser at its weights, whose modules may now be other objects."""
        weights_of = functools.cache(lambda path: list(self._read[path].parameters()))
        for path, places in bindings.items():
            optimizer, left = self._read[path], iter(places)
            state = dict(optimizer.state)
            optimizer.state.clear()
            for weights in (group["params"] for group in optimizer.param_groups):
                for at, (old, place) in enumerate(zip(weights, left, strict=False)):
                    weights[at] = old if place is None else weights_of(place[0])[place[1]]
                    optimizer.state.update({weights[at]: state[old]} if old in state else {})

    def _tensor(self, path: str, old: Any, on_cpu: bool, trains: bool) -> Any:
        saved = self._tensors[path].to("cpu" if on_cpu else self._device, copy=True)
        if old is None:
            return saved.requires_grad_(trains)
        if old.shape != saved.shape:
            raise ValueError(f"its shape was {tuple(saved.shape)}, and is {tuple(old.shape)}")
        if not old.equal(saved):  # An expanded tensor cannot be written, nor have changed.
            old.detach().copy_(saved)
        return old

    def _array(self, path: str, old: Any, dtype: Any, shape: list[int] | None) -> Any:
        saved = self._tensors[path].numpy().copy().view(descr_to_dtype(dtype))
        if shape is None:
            return saved[0]
        if old is None:
            return saved.reshape(shape)
        if old.flags.writeable:
            np.copyto(old, saved.reshape(old.shape))
        return old

    def _target(self, old: Any, home: str, own: bool) -> Any:
        """The object from `setup`, or a copy of it if another value has a better claim."""
        if own or home not in self._taken:
            self._taken.add(home)
            return old
        return copy.deepcopy(old)

    def _state(self, _: str, target: Any, state: Any, switches: Any) -> Any:
        if (accessors := _accessors(target)) is None:
            raise TypeError(f"a {type(target).__qualname__} cannot take a state")
        accessors[1](self.read(state))
        if switches:
            plain, trains, of_network = switches
            for module, numbers in zip(target.modules(), plain, strict=True):
                vars(module).update(numbers)
            for weight, flag in zip(target.parameters(), trains, strict=True):
                weight.requires_grad_(flag)
            if of_network:
                target.temperature, halved = of_network
                if not halved:  # Otherwise `setup` decides, since this machine may lack bfloat16.
                    target.precision = torch.float32
        return target

    def _sequence(self, path: str, old: Any, name: str, items: list[Any], maxlen: Any) -> Any:
        kind = self._known.classes[name]
        if not hasattr(kind, "clear"):
            return getattr(kind, "_make", kind)(map(self.read, items))
        target = self._emptied(path, old, kind() if maxlen is None else kind(maxlen=maxlen))
        (target.update if kind is set else target.extend)([*map(self.read, items)])
        return target

    def _mapping(self, path: str, old: Any, name: str, pairs: list[Any], factory: Any) -> Any:
        classes = self._known.classes
        target = self._emptied(path, old, classes[name](*[classes[factory]] if factory else []))
        for key, value in pairs:
            target[self.read(key)] = self.read(value)
        return target

    def _object(self, path: str, old: Any, name: str, pairs: list[Any]) -> Any:
        kind = self._known.classes[name]
        self._read[path] = target = kind.__new__(kind) if old is None else old
        fields = {self.read(key): self.read(value) for key, value in pairs}
        vars(target).clear()
        vars(target).update(fields)
        return target

    def _emptied(self, path: str, old: Any, new: Any) -> Any:
        self._read[path] = target = new if old is None else old
        target.clear()
        return target


def _accessors(value: Any) -> tuple[Callable[[], Any], Callable[[Any], Any]] | None:
    """The getter and setter of the state of a module, optimiser, scheduler or generator."""
    if isinstance(value, Agent) and not isinstance(value, UserAgent):  # Ours have no other state.
        return _accessors(value.random)
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return lambda: bits.state, functools.partial(setattr, bits, "state")
    for get, put in _ACCESSORS:
        if all(callable(getattr(type(value), name, None)) for name in (get, put)):
            return getattr(value, get), getattr(value, put)
    return None


def _switches(value: Any) -> list[Any] | None:
    """What a module's state dict omits: plain numbers, frozen weights and its precision."""
    if not isinstance(value, nn.Module):
        return None
    plain = [
        {
            name: number
            for name, number in vars(module).items()
            if type(number) in (bool, int, float)
        }
        for module in value.modules()
    ]
    ours = isinstance(value, Network) and (value.temperature, value.precision == torch.bfloat16)
    return [plain, [weight.requires_grad for weight in value.parameters()], ours]


def _outline(value: Any) -> tuple[Any, ...]:
    """What two objects must share for one to take the other's state."""
    shapes: Any = [p.shape for p in value.parameters()] if isinstance(value, nn.Module) else None
    if isinstance(value, Optimizer):
        shapes = [len(group["params"]) for group in value.param_groups]
    return type(value), shapes, value.architecture if isinstance(value, Network) else None


def _is_plain(value: Any) -> bool:
    """Whether all its state is in its `__dict__`."""
    kind: Any = type(value)
    simple = kind.__new__ is object.__new__ or kind is types.SimpleNamespace
    slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    return simple and hasattr(value, "__dict__") and not slots


def _classes_near(algorithm: type) -> list[type]:
    """The classes that are defined in an algorithm or beside it, such as a named tuple."""
    found = []
    for base in (base for base in algorithm.__mro__ if not base.__module__.startswith("kozyri.")):
        scopes = [
            vars(base),
            *(f.__globals__ for f in vars(base).values() if inspect.isfunction(f)),
        ]
        values = (value for scope in scopes for value in scope.values())
        found += [v for v in values if isinstance(v, type) and v.__module__ == base.__module__]
    return found
