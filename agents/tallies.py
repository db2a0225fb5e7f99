"""What the copies of a user's instance count and list is added to that instance.

Its own play must not depend on those sums, since some are sums of one game's notes. So copies are
made of the instance as it would be without them.
"""

import collections
import copy
import numbers
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..support.saver.parts import MISSING, attributes, set_attribute
from .copies import Original, differences, same

Route = tuple[str, ...]  # These names lead from an agent to one of its attributes.
_GROWING = list, dict, set, collections.deque
_COMPARED = 100  # A longer container is taken to be unchanged if its length is.

# For each instance, by its id, and each attribute that was added to: its value before the first
# addition, and a mark of its value after the last. An instance may enter one job after another.
_added: dict[int, dict[Route, tuple[Any, Any]]] = {}
_held: list[Any] = []  # Those that have no weak references stay alive, so that their ids do.


class Instance:
    """An agent that the user has built, and may read or change at any time."""

    def __init__(self, agent: Any) -> None:
        self.agent, self._added = agent, _added.get(id(agent), {})
        if id(agent) not in _added:
            _added[id(agent)] = self._added
            try:
                weakref.finalize(agent, _added.pop, id(agent))
            except TypeError:
                _held.append(agent)
        self._original: Original | None = None

    def original(self) -> Original:
        """The instance as the user has left it."""
        ours = dict(self._untouched())
        if self._original is None or any(
            route not in ours for route, _, _ in _changes(self._original.agent, self.agent)
        ):
            twin, _ = Original(self.agent).copy()
            for route, first in ours.items():
                set_attribute(_at(twin, route[:-1]), route[-1], first)
            self._original = Original(twin)
        return self._original

    def add(self, first: Any, before: Any, after: Any) -> None:
        """Add what a copy of `first` has gained since it was as `before`."""
        firsts = dict(self._untouched())
        for route, old, new in list(_changes(before, after)):
            if (holder := _at(self.agent, route[:-1])) is not MISSING and new is not MISSING:
                value = _at(holder, route[-1:])
                set_attribute(
                    holder, route[-1], value := new if old is MISSING else _sum(value, old, new)
                )
                self._added[route] = firsts.get(route, _at(first, route)), _mark(value)

    def _untouched(self) -> Iterator[tuple[Route, Any]]:
        """The attributes that are still as we left them, with their first values."""
        for route, (first, mark) in self._added.items():
            if same(mark, _mark(_at(self.agent, route))):
                yield route, first


def _changes(old: Any, new: Any) -> Iterator[tuple[Route, Any, Any]]:
    """The attributes that differ, with both values, down through the objects that both have."""
    pairs: list[tuple[Route, Any, Any]] = [((), old, new)]
    met = {id(new)}  # What has two names must not be added twice.
    for route, first, second in pairs:
        for name, now in differences(first, second).items():
            change = (*route, name), (before := attributes(first).get(name, MISSING)), now
            is_object = type(before) is type(now) and not hasattr(now, "__len__")
            if id(now) in met:
                continue
            if is_object and attributes(now):
                met.add(id(now))
                pairs.append(change)
            else:
                met.update([id(now)] if isinstance(now, _GROWING) else ())
                yield change


def _sum(total: Any, old: Any, new: Any) -> Any:
    """`total`, with the step from `old` to `new`. What cannot be added up is left as `new`."""
    if all(isinstance(n, numbers.Real) and not isinstance(n, bool) for n in (total, old, new)):
        return new if total == old else total + (new - old)
    if not type(total) is type(old) is type(new):
        return new
    if isinstance(new, np.ndarray) and new.dtype.kind in "iuf" and total.shape == new.shape:
        return total + (new - old) if old.shape == new.shape else new
    if isinstance(new, dict):
        for key, now in new.items():
            if not same(before := old.get(key, MISSING), now):
                blank = type(now)() if type(now) in (int, float, list, set, dict) else MISSING
                before = blank if before is MISSING else before
                total[key] = _sum(total[key], before, now) if key in total else now
    elif isinstance(new, set):
        total |= new
    elif isinstance(new, list | collections.deque) and same([*old], [*new][: len(old)]):
        total += [*new][len(old) :]
    else:
        return new
    return total


def _at(value: Any, route: Route) -> Any:
    for name in route:
        value = attributes(value).get(name, MISSING)
    return value


def _mark(value: Any) -> Any:
    if isinstance(value, _GROWING):
        return copy.copy(value) if len(value) < _COMPARED else (id(value), len(value))
    return value.copy() if isinstance(value, np.ndarray) else value
