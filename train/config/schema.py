"""The keys of a training config, but for the algorithms' options, and the tables that it lists."""

import itertools
import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, field_validator, model_validator

from ...agents.specs import Spec
from ...engine.rules import Rules, game_name
from ...support.arguments import read_count
from ...support.errors import KozyriError
from ...support.migrations import latest
from .algorithms import (
    BUILT_IN,
    SECTIONS,
    AnyCase,
    Count,
    DmcOptions,
    PpoOptions,
    Sb3Options,
    Seconds,
    Section,
    Weight,
    algorithm_spec,
    count,
    key,
)

VERSION = latest("config")
SELF, PAST = "self", "past"  # the opponents that are not agent specs
MOST_TABLES = 4096
_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:\.\.|-|\u2013)\s*(\d{1,9})\s*")
_LISTS = "take", "trumps"  # rules whose one value is a list


class TableEntry(Section):
    """An entry of `tables`. It stands for every combination of the choices that it lists."""

    players: Any = key(None, "A table size, a list of sizes, or a range such as `3..5`.")
    rules: dict[str, Any] = key(
        {},
        "House rules, each a value, a list of choices or a range. `take` and `trumps` are lists "
        "already, so their choices are lists of lists.",
    )
    weight: Weight = key(1.0, "The entry's share of the games, which its tables divide equally.")

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, data: Any) -> Any:
        return {str(k).lower(): v for k, v in data.items()} if isinstance(data, Mapping) else data


def _as_text(agent: Any) -> Any:
    """A config is stored, so a run or a mixture in it becomes text."""
    if isinstance(agent, os.PathLike):
        return os.fspath(agent)
    if isinstance(agent, Spec) and not agent.is_portable:
        raise ValueError(
            f"has {agent.name}, with a Python object that a config cannot store; name each member "
            "by text, such as a run folder or file.py:Name"
        )
    return agent.exact if isinstance(agent, Spec) else agent


class PoolConfig(Section):
    """The section `pool`: whom the learner plays."""

    opponents: dict[str, Weight] = key(
        {SELF: 1.0},
        "Each opponent with its share of the games: `self`, `past` or any agent spec. Against "
        "`self` the learner plays every seat, and against the others one. `past` is an earlier "
        "copy of the learner, which is drawn anew for each batch, but never in a series.",
    )
    snapshot_every: Count = count(2_000_000, "The moves between the copies that `past` plays.")
    snapshots: Count = count(8, "How many of the latest copies are kept.", high=1000)

    @field_validator("opponents", mode="before")
    @classmethod
    def _keys_as_text(cls, opponents: Any) -> Any:
        if not isinstance(opponents, Mapping):
            return opponents
        return {_as_text(agent): share for agent, share in opponents.items()}

    @field_validator("opponents")
    @classmethod
    def _some_weight(cls, opponents: dict[str, float]) -> dict[str, float]:
        opponents = {n.lower() if n.lower() in (SELF, PAST) else n: w for n, w in opponents.items()}
        if not sum(opponents.values()):
            raise ValueError("needs an opponent with a weight above 0")
        return opponents


class EvaluationConfig(Section):
    """The section `evaluation`: how the run is measured."""

    points: Count = count(20, "How many times the run is measured against `greedy`.", high=10_000)
    deals: Count = count(
        250,
        "The deals of a measurement, which are the same each time. Many tables share them by "
        "weight, with at least 10 each.",
        high=10**6,
    )
    exploitability: bool = key(
        False,
        "Also log `evaluation/exploitability`: the points of blame below par that an exact best "
        "response takes. It needs one tiny table of two, and a network without memory or history.",
    )


class Goal(NamedTuple):
    """How long a run trains: for a `total` of `moves` or of `seconds`."""

    total: float
    unit: str

    def done(self, moves: int, seconds: float) -> float:
        """How much of the total a run has behind it."""
        return moves if self.unit == "moves" else seconds


class Config(Section):
    """Everything that decides a run."""

    version: Count = count(VERSION, "The version of the config format.", VERSION, VERSION)
    game: Annotated[str, BeforeValidator(game_name)] = key(
        ..., "`kryt` or `svoi`, in any case or in full."
    )
    players: Count | None = key(None, "The size of the table, by default the game's usual one.")
    rules: dict[str, Any] = key({}, "House rules, such as `{max_moves: 500}`.")
    tables: list[TableEntry] = key(
        [],
        f"Up to {MOST_TABLES:,} tables to train at, in place of `players` and `rules`. Each needs "
        "one of the `games`, and tables of different sizes need the encoding `general`.",
    )
    series: Count = count(
        1,
        "The games for which the learner keeps its seat, its rivals and its memory. The loser "
        "deals, and a move is credited with the rewards of all the rest of its series.",
        high=1000,
    )
    algorithm: Annotated[str, BeforeValidator(algorithm_spec)] = key(
        "ppo", "`ppo`, `dmc`, `sb3`, or your own class, as `file.py:Name` or `module:Name`."
    )
    seed: Count = count(
        0, "On one machine and one thread, a seed gives exactly the same weights.", 0, 2**63 - 1
    )
    total_moves: Count = count(
        10_000_000, "The moves of all seats, forced ones included. The last batch may go past it."
    )
    total_seconds: Seconds | None = key(
        None,
        "Stop by the clock, in place of `total_moves`. Start-up and compiling do not count, and "
        "evaluations do. Such a run does not repeat exactly.",
    )
    checkpoint_every: Count = count(5_000_000, "The moves between saves. The end is always saved.")
    keep_checkpoints: Count = count(
        10, "How many to keep, at least 2: the newest, and others spread over the run.", low=2
    )
    start_from: str | None = key(
        None, "A run folder, a checkpoint or `champion`, whose network the run begins with."
    )
    start_players: Count | None = key(None, "The table size of that network, if it is another.")
    threads: Count = count(
        1, "Torch's threads. For a small network, several processes are faster.", high=1024
    )
    device: Annotated[str, AnyCase] = key(
        "auto",
        "`cpu`, `cuda`, `cuda:N`, or `mps` for Apple's GPU. `auto` keeps a built-in network on "
        "the CPU, and gives a module of your own to CUDA if there is one.",
        pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$",
    )
    ppo: PpoOptions = key(PpoOptions(), "The options of `ppo`, or of your subclass of `Ppo`.")
    sb3: Sb3Options = key(Sb3Options(), "The options of `sb3`.")
    dmc: DmcOptions = key(DmcOptions(), "The options of `dmc`.")
    # In a loaded config, this holds the algorithm's options, whichever section they came from.
    learner: Any = key(None, "The options of your subclass of `Learner`.")
    pool: PoolConfig = key(PoolConfig(), "Whom the learner plays.")
    evaluation: EvaluationConfig = key(EvaluationConfig(), "How the run is measured.")

    @property
    def section(self) -> str:
        """The name of the section that holds the algorithm's options."""
        return next(name for name in SECTIONS if getattr(self, name) is self.learner)

    @property
    def goal(self) -> Goal:
        """What ends the run, and what its schedules and evaluations follow."""
        if self.total_seconds is None:
            return Goal(self.total_moves, "moves")
        return Goal(self.total_seconds, "seconds")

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
        return {name: data[name] for name in type(self).model_fields if name in data}

    def flat(self) -> dict[str, Any]:
        """`as_data` under dotted keys, without the version."""
        return _flatten({name: v for name, v in self.as_data().items() if name != "version"})


def _flatten(data: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for part, value in data.items():
        name = prefix + part
        flat |= _flatten(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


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
    house = {
        rule: _choices(rule, value) for rule, value in entry.rules.items() if value is not None
    }
    sizes: list[Any] = [*map(read_count, _choices("players", entry.players))]
    choices = [sizes, *house.values()]
    if math.prod(map(len, choices)) > room:
        raise KozyriError(f"a run has at most {MOST_TABLES:,} tables")
    return [
        Rules.of(game, players, **dict(zip(house, values, strict=True)))
        for players, *values in itertools.product(*choices)
    ]


def _choices(rule: str, value: Any) -> list[Any]:
    many = _is_list(value) and (rule.lower() not in _LISTS or all(map(_is_list, value)))
    choices: list[Any] = []
    for item in value if many else [value]:
        ends = _RANGE.fullmatch(item) if isinstance(item, str) else None
        found = range(int(ends[1]), int(ends[2]) + 1) if ends else [item]
        if not found:
            raise KozyriError(f"{rule}: {item} has no value in it")
        choices += found[: max(MOST_TABLES + 1 - len(choices), 0)]  # The caller refuses the excess.
    if not choices:
        raise KozyriError(f"{rule}: {value} has no value in it")
    return choices


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range)
