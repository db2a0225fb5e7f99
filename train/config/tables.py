"""A config's `tables`: entries that each stand for one table or for a range of them."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import model_validator

from ...engine.rules import Rules
from ...support.counts import read_count
from ...support.errors import KozyriError
from .values import Section, Weight

MOST_TABLES = 4096
_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:\.\.|-|\u2013)\s*(\d{1,9})\s*")
_LISTS = "take", "trumps"  # rules whose one value is a list


class TableEntry(Section):
    """`players` and each rule may be a list of choices, or a range such as `2..6`."""

    players: Any = None
    rules: dict[str, Any] = {}  # noqa: RUF012
    weight: Weight = 1.0  # of all its tables together

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, data: Any) -> Any:
        return {str(k).lower(): v for k, v in data.items()} if isinstance(data, Mapping) else data


def mixture(game: str, entries: Sequence[TableEntry]) -> dict[Rules, float]:
    """Each table, in the order of the list, with its share of the games."""
    weights: dict[Rules, float] = {}
    room = MOST_TABLES
    for place, entry in enumerate(entries, 1):
        try:
            tables = _tables_of(game, entry, room)
        except KozyriError as error:
            raise KozyriError(f"tables: entry {place} of {len(entries)}: {error}") from None
        room -= len(tables)
        for table in tables if entry.weight else ():
            weights[table] = weights.get(table, 0) + entry.weight / len(tables)
    if not (total := sum(weights.values())):
        raise KozyriError("tables: needs an entry with a weight above 0")
    return {table: weight / total for table, weight in weights.items()}


def _tables_of(game: str, entry: TableEntry, room: int) -> list[Rules]:
    house = {key: _choices(key, value) for key, value in entry.rules.items() if value is not None}
    sizes: list[Any] = [*map(read_count, _choices("players", entry.players))]
    choices = [sizes, *house.values()]
    if math.prod(map(len, choices)) > room:
        raise KozyriError(f"a run has at most {MOST_TABLES:,} tables")
    return [
        Rules.of(game, players, **dict(zip(house, values, strict=True)))
        for players, *values in itertools.product(*choices)
    ]


def _choices(key: str, value: Any) -> list[Any]:
    many = _is_list(value) and (key.lower() not in _LISTS or all(map(_is_list, value)))
    choices: list[Any] = []
    for item in value if many else [value]:
        ends = _RANGE.fullmatch(item) if isinstance(item, str) else None
        found = range(int(ends[1]), int(ends[2]) + 1) if ends else [item]
        if not found:
            raise KozyriError(f"{key}: {item} has no value in it")
        choices += found[: max(MOST_TABLES + 1 - len(choices), 0)]  # one too many is refused
    if not choices:
        raise KozyriError(f"{key}: {value} has no value in it")
    return choices


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range)
