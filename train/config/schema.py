"""A config's `tables`: entries that each stand for one table or for a range of them.

The schema of a training config.
"""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ...engine.rules import Rules, game_name
from ...support.arguments import read_count
from ...support.errors import KozyriError
from .options import (
    BUILT_IN,
    SECTIONS,
    AnyCase,
    Count,
    DmcOptions,
    PpoOptions,
    Sb3Options,
    Section,
    Weight,
    algorithm_spec,
    count,
)

MOST_TABLES = 4096
_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:\.\.|-|\u2013)\s*(\d{1,9})\s*")
_LISTS = "take", "trumps"  # rules whose one value is a list

VERSION = 3
SELF, PAST = "self", "past"  # the opponents that are not agent specs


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


class PoolConfig(Section):
    opponents: dict[str, Weight] = {SELF: 1.0}  # noqa: RUF012
    snapshot_every: Count = count(2_000_000)
    snapshots: Count = count(8, high=1000)

    @field_validator("opponents")
    @classmethod
    def _some_weight(cls, opponents: dict[str, float]) -> dict[str, float]:
        opponents = {n.lower() if n.lower() in (SELF, PAST) else n: w for n, w in opponents.items()}
        if not sum(opponents.values()):
            raise ValueError("needs an opponent with a weight above 0")
        return opponents


class EvaluationConfig(Section):
    points: Count = count(20, high=10_000)
    deals: Count = count(250, high=10**6)


class Config(Section):
    """Everything that decides a run. `docs/training.md` explains each key."""

    version: Count = count(VERSION, high=VERSION)
    game: Annotated[str, BeforeValidator(game_name)]
    players: Count | None = None
    rules: dict[str, Any] = {}  # noqa: RUF012
    tables: list[TableEntry] = []  # noqa: RUF012
    algorithm: Annotated[str, BeforeValidator(algorithm_spec)] = "ppo"
    seed: Count = count(0, low=0, high=2**63 - 1)
    total_moves: Count = count(10_000_000)
    checkpoint_every: Count = count(5_000_000)
    keep_checkpoints: Count = count(10, low=2)
    start_from: str | None = None
    start_players: Count | None = None
    threads: Count = count(1, high=1024)
    device: Annotated[str, AnyCase] = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    ppo: PpoOptions = PpoOptions()
    sb3: Sb3Options = Sb3Options()
    dmc: DmcOptions = DmcOptions()
    learner: Any = None  # once it is resolved: the options of the algorithm, whatever their section
    pool: PoolConfig = PoolConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    @property
    def section(self) -> str:
        """The one that holds the algorithm's options."""
        return next(name for name in SECTIONS if getattr(self, name) is self.learner)

    @property
    def table(self) -> Rules:
        """Its table, or the first of them."""
        return next(iter(self.mixture))

    @property
    def mixture(self) -> dict[Rules, float]:
        """Each table, with its share of the games."""
        if self.tables:
            return mixture(self.game, self.tables)
        return {Rules.of(self.game, self.players, **self.rules): 1.0}

    def as_data(self, others: bool = False) -> dict[str, Any]:
        """Plain data, without the sections of the other algorithms unless `others` asks."""
        unused = {"players", "rules"} if self.tables else {"tables"}
        data = self.model_dump(mode="json", exclude={*SECTIONS, *unused})
        for name in BUILT_IN if others and self.algorithm in BUILT_IN else [self.section]:
            data[name] = getattr(self, name).model_dump(mode="json")
        return {key: data[key] for key in type(self).model_fields if key in data}

    def flat(self) -> dict[str, Any]:
        """`as_data` under dotted keys, without the version."""
        return _flatten({key: v for key, v in self.as_data().items() if key != "version"})


def _flatten(data: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in data.items():
        name = prefix + key
        flat |= _flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
