"""What the copies of a user's instance count and list is added to that instance.

Its own play must not depend on those sums, since some are sums of one game's notes. So copies are
made of the instance as it would be without them.
"""

import collections
import copy
import numbers
import weakref
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from ..support.saver import MISSING, attributes, set_attribute
from .copies import Original, differences, same

Route = tuple[str, ...]  # These names lead from an agent to one of its attributes.
Twins = dict[int, Any]  # A copy has these in the place of the objects with these ids.
_GROWING = list, dict, set, collections.deque, np.ndarray
_MET = object()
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

    @property
    def has_sums(self) -> bool:
        return bool(self._added)

    def original(self) -> Original:
        """The instance as the user has left it."""
        ours = dict(self._untouched())
        last = self._original
        if last is None or not _differs_only_in(ours, last.agent, self.agent, last.shared):
            twin, _ = Original(self.agent).copy()
            for route, first in ours.items():
                if (holder := _at(twin, route[:-1])) is not _at(self.agent, route[:-1]):
                    set_attribute(holder, route[-1], first)
            self._original = last = Original(twin)
        return last

    def add(self, first: Any, before: Any, after: Any, twins: Twins, shared: Twins) -> None:
        """Add what a copy of `first` has gained since it was as `before`."""
        firsts, twins = dict(self._untouched()), dict(twins)
        _is_twin(before, after, twins)
        pairs: list[tuple[Route, Any, Any]] = [((), before, after)]
        for path, old_holder, new_holder in pairs:
            for name, new in differences(old_holder, new_holder, shared).items():
                route, old = (*path, name), attributes(old_holder).get(name, MISSING)
                if new is MISSING or (holder := _at(self.agent, path)) is MISSING:
                    continue
                if not isinstance(new, _GROWING) and _is_twin(old, new, twins):
                    pairs.append((route, old, new))
                else:
                    total = _sum(_at(holder, (name,)), old, new, twins)
                    set_attribute(holder, name, total)
                    self._added[route] = firsts.get(route, _at(first, route)), _mark(total)

    def _untouched(self) -> Iterator[tuple[Route, Any]]:
        """The attributes that are still as we left them, with their first values."""
        for route, (first, mark) in self._added.items():
            if same(mark, _mark(_at(self.agent, route))):
                yield route, first


def _differs_only_in(routes: Collection[Route], old: Any, new: Any, shared: Twins) -> bool:
    for name, now in differences(old, new, shared).items():
        within = [route[1:] for route in routes if route[0] == name]
        if () not in within and not (
            within and _differs_only_in(within, _at(old, (name,)), now, shared)
        ):
            return False
    return True


def _is_twin(old: Any, new: Any, twins: Twins) -> bool:
    """Whether `new` is the copy of `old`, and is met for the first time: it may have two names."""
    if found := twins.get(id(old), MISSING) is new:
        twins[id(old)] = _MET
    return found


def _sum(total: Any, old: Any, new: Any, twins: Twins) -> Any:
    """`total`, with the step from `old` to `new`. What has replaced `old` replaces it too."""
    if all(isinstance(n, numbers.Real) and not isinstance(n, bool) for n in (total, old, new)):
        return new if total == old else total + (new - old)
    if twins.get(id(old), MISSING) is _MET:
        return total
    if type(total) is not type(new) or not _is_twin(old, new, twins):
        return new
    if isinstance(new, np.ndarray) and new.dtype.kind in "iuf" and total.shape == new.shape:
        return total + (new - old)
    if isinstance(new, dict):
        for key, now in [*new.items()]:
            if key not in total:
                total[key] = copy.copy(now) if isinstance(now, _GROWING) else now
            elif key not in old and type(now) in (int, float, list, set, dict):
                blank = type(now)()
                total[key] = _sum(total[key], blank, now, {id(blank): now})
            elif not same(before := old.get(key, MISSING), now):
                total[key] = _sum(total[key], before, now, twins)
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
    if not isinstance(value, _GROWING):
        return value
    is_long = not isinstance(value, np.ndarray) and len(value) > _COMPARED
    return (id(value), len(value)) if is_long else copy.copy(value)
