"""An object's state, with the globals, class attributes and closures that its code has changed."""

import collections
import itertools
from collections.abc import Iterator
from typing import Any

from ..support.fingerprint import fingerprint
from ..support.own_code import code_used_by, globals_of, is_constant, is_own, steps_of
from ..support.saver import MISSING, Saver, UnsavableError, attributes, set_attribute, unsaved

Place = tuple[Any, str]  # an owner, which may be a dict of globals, and a name in it
_LOGS = list, dict, set, collections.deque
_UNSAVABLE = b"?"  # It counts as changed, so that `save` refuses it.


class WholeState:
    """Saves what a `Saver` does, and each shared variable once it has changed.

    A list or dict that the code only adds to is a log, and is left out. With `watch`, the root's
    attributes count as variables too, so that a model or a password stays out of the file.
    """

    def __init__(self, saver: Saver, watch: bool = False) -> None:
        self.saver, self._places = saver, _variables(saver, watch)
        self._fingerprints: dict[str, int | None] = {}  # of the containers, as they began
        for name, place in self._places.items():
            saver.note(_get(place), name)
        self._first = {name: self._look(name) for name in self._places}
        for name, place in self._places.items():
            if type(value := _get(place)) in (*_LOGS, tuple):
                self._fingerprints[name] = fingerprint(value)
        self._changed: set[str] = set()

    def leave_to(self, function: Any) -> None:
        """What a callback writes and does not read is the caller's own, and is not saved."""
        read, written = _names_in([function] if hasattr(function, "__code__") else [])
        self._places = {n: p for n, p in self._places.items() if _word(n) not in written - read}

    def save(self) -> bytes:
        self._changed |= {name for name in self._places if self._has_changed(name)}
        now = {name: _get(place) for name, place in self._places.items() if name in self._changed}
        return self.saver.save(
            {"self": self.saver.root} | {n: v for n, v in now.items() if v is not MISSING}
        )

    def load(self, data: memoryview, device: Any) -> None:
        """A variable that the data lacks goes back to how it began, as after the trial batch."""
        self.put_back(device)
        values = self.saver.load(data, device)
        self._changed = values.keys() & self._places.keys()
        for name in self._changed:
            _set(self._places[name], values[name])

    def put_back(self, device: Any) -> None:
        """Give each shared variable the value that it began with."""
        for name, place in self._places.items():
            if (first := self._first[name]) is not None and self._look(name) not in (None, first):
                _set(place, self.saver.load(first, device)[name] if first else MISSING)

    def _has_changed(self, name: str) -> bool:
        if name in self._changed or (now := self._look(name)) is _UNSAVABLE:
            return True
        return now not in (None, self._first[name])

    def _look(self, name: str) -> bytes | None:
        """A variable's bytes. A library's object that has none is taken not to change."""
        value, then = _get(self._places[name]), self._fingerprints.get(name)
        if then is not None and fingerprint(value) == then:  # This is quicker, for a large table.
            return self._first[name]
        try:
            return b"" if value is MISSING else self.saver.save({name: value})
        except UnsavableError:
            ours = is_own(kind := type(value)) or kind.__module__.startswith("kozyri.")
            is_state = ours or isinstance(value, (*_LOGS, tuple, Iterator))
            return _UNSAVABLE if is_state and not is_constant(value) else None


def _variables(saver: Saver, watch: bool) -> dict[str, Place]:
    """The places that the user's code names, each by a name that is the same in any process."""
    code = code_used_by(map(type, saver.objects.values()), saver.package)
    functions = [each for each in code if not isinstance(each, type)]
    read, written = _names_in(functions)
    found: list[tuple[str, Place]] = []
    for each in functions:
        cells = zip(each.__code__.co_freevars, each.__closure__ or (), strict=True)
        found += [(word, (cell, "cell_contents")) for word, cell in cells]
        found += [(place[1], place) for place in globals_of(each)]
        if each.__defaults__:  # They can only change in place, so any dict can stand as the owner.
            found.append((f"{each.__name__}.defaults", ({"": each.__defaults__}, "")))
    for each in (*code, *[saver.root] * watch):
        holder = "self" if each is saver.root else each.__name__
        words = sorted(written | (read & attributes(each).keys()))
        found += [(f"{holder}.{word}", (each, word)) for word in words]

    named, skipped = dict[str, Place](), {*unsaved(saver.root), "self"}
    for name, place in {(id(place[0]), place[1]): (name, place) for name, place in found}.values():
        value, word = _get(place), _word(name)
        is_log = type(value) in _LOGS and word not in read
        if not (is_log or word in skipped or word[:2] == "__" or any(value is c for c in code)):
            while name in named:
                name += "'"
            named[name] = place
    return named


def _names_in(functions: list[Any]) -> tuple[set[str], set[str]]:
    """The names that some functions read, and those that they set or only add to."""
    read, written = set[str](), set[str]()
    for steps in map(steps_of, functions):
        for step, after, last in itertools.zip_longest(steps, steps[1:], steps[2:]):
            adds = after and after.argval in ("append", "extend", "add", "update")
            stores = last and last.opname == "STORE_SUBSCR" and after.opname.startswith("LOAD")
            if isinstance(step.argval, str) and not step.opname.endswith(("CLOSURE", "FAST")):
                (written if adds or stores or "STORE" in step.opname else read).add(step.argval)
    return read, written


def _word(name: str) -> str:
    return name.rpartition(".")[2].rstrip("'")


def _get(place: Place) -> Any:
    owner, word = place
    return (owner if type(owner) is dict else attributes(owner)).get(word, MISSING)


def _set(place: Place, value: Any) -> None:
    owner, word = place
    if type(owner) is not dict:
        set_attribute(owner, word, value)
    elif value is MISSING:
        del owner[word]
    else:
        owner[word] = value
