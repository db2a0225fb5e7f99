"""Agents' memories, as resume states up to version 3 and journals of version 1 have them."""

import base64
import collections
import json
import warnings
from typing import Any

import numpy as np

Json = dict[str, Any]


_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_FACTORIES: dict[str, Any] = {**_CONTAINERS, "int": int, "float": float, "dict": dict}
_MAPPINGS: dict[str, Any] = {"dict": dict, "Counter": collections.Counter}


def _old_plain(data: Any) -> Any:
    """A memory from its JSON. Lists, sets, dicts and arrays are numbered, to be met again."""
    numbered: list[Any] = []

    def read(data: Any) -> Any:
        if not isinstance(data, list):
            return data
        kind, *parts = data
        if kind == "same":
            return numbered[parts[0]]
        if kind in ("tuple", "frozenset"):
            return _CONTAINERS[kind](map(read, parts))
        if kind == "array":
            flat = np.frombuffer(base64.b64decode(parts[2]), parts[0])
            if parts[1] is None:
                return flat[0]
            numbered.append(flat.reshape(parts[1]).copy())
            return numbered[-1]
        value: Any
        if kind == "defaultdict":
            value, parts = collections.defaultdict(_FACTORIES[parts[0]]), parts[1][1:]
        else:
            value = {**_CONTAINERS, **_MAPPINGS}[kind]()
        numbered.append(value)  # before its items, which may hold it
        items = [*map(read, parts)]
        if isinstance(value, dict):
            value.update(dict(items))
        else:
            (value.extend if kind == "list" else value.update)(items)
        return value

    return read(data)


def old_opponents(saved: Json) -> tuple[dict[tuple[int, int], Any], list[int]]:
    """Both memories by game and seat, and the games whose memories were not kept."""
    held = {}
    for row, data in saved.items():
        memories = _old_plain(data) or {}  # A seat's memory of the series is under ~seat.
        for seat in {max(key, ~key) for key in memories}:
            held[int(row), seat] = memories.get(seat, {}), memories.get(~seat, {})
    if lost := [int(row) for row, data in saved.items() if data is None]:
        warnings.warn(
            f"an earlier release could not save an opponent's turn.memory, so {len(lost)} games "
            "that were under way are dealt again",
            stacklevel=2,
        )
    return held, lost


# Journals. The data is the open database.


class OldMemories:
    """A seat's memories of the game and of the series, as the answers of format 1 tell them.

    Each is JSON, empty text if it is blank, or None if it has not changed.
    """

    def __init__(self) -> None:
        self._texts = ["", ""]

    @staticmethod
    def are_lost(texts: tuple[str | None, ...]) -> bool:
        """Whether they were more than plain data, so that only the calls can build them again."""
        return "null" in texts

    def update(self, texts: tuple[str | None, ...]) -> None:
        pairs = zip(self._texts, texts, strict=True)
        self._texts = [old if new is None else new for old, new in pairs]

    def next_game(self) -> None:
        self._texts[0] = ""

    def values(self) -> tuple[Any, Any]:
        memory, series = (dict(_old_plain(json.loads(t))) if t else {} for t in self._texts)
        return memory, series
