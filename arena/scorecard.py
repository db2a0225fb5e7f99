"""The result of `bench`: its figures, and how they are shown and saved."""

import functools
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..agents.calls import Usage
from ..engine.rules import Rules
from ..report import plots
from ..report.result import PDF, SVG, Block, Illustration, Report
from ..report.tables import Table
from ..runner.job import Job
from ..support.outputs import Kind
from .results import (
    MANY_UNFINISHED,
    illegal_warnings,
    unfinished_warning,
    usage_tables,
    versions,
    versions_line,
)
from .scores import Scores
from .statistics import rate_interval
from .suites import Rating, Sums, rating_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REFERENCE_FILE = Path(__file__).with_name("reference.json")


@dataclass(frozen=True)
class Opponent:
    """The benchmarked agent's results against one level.

    Attributes:
        agent: The level, as in `level:3`.
        loss_rate: That of the benchmarked agent. `low` and `high` are its 95% interval.
        blame: Its mean blame, in which a draw is shared. The rating comes from this.
    """

    agent: str
    loss_rate: float
    low: float
    high: float
    games: int
    blame: float
    draw_rate: float
    unfinished_rate: float

    @classmethod
    def of(cls, level: int, scores: Scores, players: int) -> Self:
        deals, games = scores.samples, scores.samples * players
        ends = rate_interval(deals, scores.total[0], scores.products[0, 0])  # type: ignore[arg-type]
        rates = scores.blame[0, 0] / deals, scores.draws[0] / games, scores.unfinished[0] / games
        low, high = map(float, ends)
        return cls(
            f"level:{level}", float(scores.total[0] / deals), low, high, games, *map(float, rates)
        )


@dataclass(frozen=True)
class TableScore:
    """An agent's score at one table.

    Attributes:
        rules: The house rules, beside `game` and `players`.
        rating: In levels. `low` and `high` are its 95% interval.
        opponents: Its results against each level.
        identity: Who the agent was found to be at this table.
    """

    game: str
    players: int
    rules: dict[str, Any]
    rating: float
    low: float
    high: float
    opponents: tuple[Opponent, ...]
    identity: str

    @classmethod
    def of(cls, rules: Rules, scores: Mapping[int, Scores], identity: str) -> Self:
        opponents = tuple(Opponent.of(n, scores[n], rules.players) for n in sorted(scores))
        rating = rating_of(rules, sums_of(scores))
        return cls(rules.game, rules.players, rules.house, *rating, opponents, identity)

    @property
    def name(self) -> str:
        return str(Rules.of(self.game, self.players, **self.rules))

    @property
    def reference(self) -> dict[str, Rating]:
        """The ratings of the bundled agents at this table."""
        return {agent: Rating(*found) for agent, found in _references().get(self.name, {}).items()}


@dataclass(frozen=True, repr=False)
class Card(Report):
    """What `bench` returns.

    `save(folder)` writes a page, `card.json`, the tables in Markdown and LaTeX, and the plot.

    Attributes:
        suite: Its name, with its version.
        agent: Its name.
        identity: Who the agent is, whatever it is called.
        tables: The score at each table.
        left_out: The tables that the agent cannot play, and why.
        usage: Its calls, retries, tokens and illegal moves.
        command: What gives the same card again.
        warnings: Sentences on what may surprise.
        interrupted: Whether the card is incomplete. With `out_of_calls`, `max_calls` stopped it.
    """

    kind: ClassVar[str] = "scorecard"
    files: ClassVar[Mapping[str, Kind]] = {
        "card.json": Kind.json(kind),
        "tables.md": Kind("scorecard in Markdown", rb"\A\| table \| "),
        "tables.tex": Kind("scorecard in LaTeX", rb"\A.*\n.*\ntable & "),
        "ratings.svg": SVG,
        "ratings.pdf": PDF,
    }

    suite: str
    agent: str
    identity: str
    tables: tuple[TableScore, ...]
    left_out: dict[str, str]
    usage: Usage
    command: str
    warnings: tuple[str, ...]
    interrupted: bool
    out_of_calls: bool

    @classmethod
    def of(
        cls,
        job: Job,
        suite: str,
        name: str,
        command: str,
        identities: Mapping[Rules, str],
        scores: Mapping[Rules, Mapping[int, Scores]],
        left_out: dict[str, str],
    ) -> Self:
        tables = tuple(TableScore.of(t, met, identities[t]) for t, met in scores.items() if met)
        usage = Usage.of(np.sum([s.usage[0] for met in scores.values() for s in met.values()], 0))
        identity, is_cut = _one_identity([*identities.values()]), job.stop is not None
        notes = [job.refusal, *illegal_warnings({name: usage})]
        notes += [unfinished_warning([f"{name} at {t.name}"]) for t in tables if _stalls(t)]
        about = left_out, usage, command, tuple(filter(None, notes))
        return cls(suite, name, identity, tables, *about, is_cut, job.refusal is not None)

    def plot(self) -> "Figure":
        """The rating at each table, among those of the bundled agents."""
        own = {table.name: (table.rating, table.low, table.high) for table in self.tables}
        others = {
            agent: [table.reference.get(agent, [np.nan])[0] for table in self.tables]
            for agent in self._others()
        }
        label = "rating in levels, with 95% interval"
        return plots.titled(plots.intervals(own, label, self.agent, others=others), self._mark)

    def _others(self) -> list[str]:
        return list(dict.fromkeys(agent for table in self.tables for agent in table.reference))

    def _figures(self) -> "Mapping[str, Callable[[], Figure]]":
        return {"ratings": self.plot}

    def _tables(self) -> list[Table]:
        others = self._others()
        levels = sorted({each.agent for table in self.tables for each in table.opponents})
        ratings, losses = [], []
        for table in self.tables:
            theirs = {agent: f"{found.rating:.1f}" for agent, found in table.reference.items()}
            own = str(Rating(table.rating, table.low, table.high))
            ratings.append([table.name, own, *(theirs.get(agent, "") for agent in others)])
            rates = {each.agent: f"{each.loss_rate:.1%}" for each in table.opponents}
            games = f"{sum(each.games for each in table.opponents):,}"
            losses.append([table.name, *(rates.get(level, "") for level in levels), games])
        return [
            Table(
                "Rating in levels, with its 95% interval", ["table", self.agent, *others], ratings
            ),
            Table("Loss rate, alone against each level", ["table", *levels, "games"], losses),
        ]

    def _blocks(self) -> list[Block]:
        return [
            [f"{self.agent} on suite {self.suite}"],
            *self._tables(),
            Illustration("Its ratings, among those of the bundled agents", self.plot),
            *usage_tables({self.agent: self.usage}),
            self._tables_left_out(),
            [f"Identity: {self.identity}", versions_line(), f"To repeat it: {self.command}"],
        ]

    def _tables_left_out(self) -> list[str]:
        """A reason that names the table itself, as a network's does, would say nothing new."""
        tables = [t if t in why or not why else f"{t} ({why})" for t, why in self.left_out.items()]
        return [f"It cannot play: {'; '.join(tables)}."] if tables else []

    def _data(self) -> dict[str, Any]:
        tables = [
            vars(table)
            | {"opponents": [vars(each).copy() for each in table.opponents]}
            | {"reference": {agent: r._asdict() for agent, r in table.reference.items()}}
            for table in self.tables
        ]
        plain = {"tables": tables, "usage": self.usage._asdict(), "versions": versions()}
        return vars(self) | plain


def sums_of(scores: Mapping[int, Scores]) -> dict[int, Sums]:
    """The benchmarked agent's blame against each level."""
    return {level: Sums(s.samples, *s.blame[:, 0]) for level, s in sorted(scores.items())}


def _one_identity(identities: list[str]) -> str:
    """An agent that is known by its moves has an identity for each table."""
    if len(set(identities)) == 1:
        return identities[0]
    digest = hashlib.sha256("\n".join(identities).encode(errors="backslashreplace")).hexdigest()
    kinds = sorted({identity.partition(":")[0] for identity in identities})
    return f"{'+'.join(kinds)}:{digest[:24]}"


def _stalls(table: TableScore) -> bool:
    games = sum(each.games for each in table.opponents)
    share = sum(each.unfinished_rate * each.games for each in table.opponents) / games
    return share > MANY_UNFINISHED


@functools.cache
def _references() -> dict[str, dict[str, list[float]]]:
    return json.loads(REFERENCE_FILE.read_bytes())  # type: ignore[no-any-return]
