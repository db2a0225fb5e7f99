"""The result of `bench`: its figures, and how they are shown and saved."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..agents.calls import Usage
from ..engine.rules import Rules
from ..nn.lineage import Lineage
from ..report import plots
from ..report.result import PDF, SVG, Block, Illustration, Report
from ..report.tables import Table
from ..runner.job import Job
from ..support.outputs import Kind
from .panel import Panel, Rating, Sums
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
from .suites import Suite

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EXPLOIT_METHOD = "search-1"
_MET = "* It trained on some of the suite's opponents or held-out rules."
_UNKNOWN = "What it trained on is not known."
_PARTLY_KNOWN = "It may have trained on more than is known."


@dataclass
class TableGames:
    """What `bench` has found out at one table so far.

    Attributes:
        lineage: The agent's.
        cores: What each opponent plays by, to look for in that lineage.
        scores: The games against each opponent.
        response: The games of a searching response against the agent.
    """

    rules: Rules
    identity: str
    lineage: Lineage
    cores: dict[str, set[str]] = field(default_factory=dict)
    scores: dict[str, Scores] = field(default_factory=dict)
    response: Scores | None = None

    def in_order(self) -> dict[str, Scores]:
        """The scores in the panel's order."""
        return {name: self.scores[name] for name in self.cores if name in self.scores}

    def rating(self, panel: Panel) -> Rating:
        blames = {name: Sums(s.samples, *s.blame[:, 0]) for name, s in self.in_order().items()}
        return panel.rating(self.rules, blames)

    def trained_on(self, suite: Suite) -> tuple[str, ...]:
        met = {each.core for each in self.lineage.agents}
        opponents = [name for name, cores in self.cores.items() if cores & met]
        return *opponents, *(r for r in suite.held_out(self.rules) if r in self.lineage.rules)


@dataclass(frozen=True)
class Opponent:
    """The benchmarked agent's results against one opponent.

    Attributes:
        agent: The opponent's spec, as in `level:3`.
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
    def of(cls, name: str, scores: Scores, players: int) -> Self:
        deals, games = scores.samples, scores.samples * players
        ends = rate_interval(deals, scores.total[0], scores.products[0, 0])  # type: ignore[arg-type]
        rates = scores.blame[0, 0] / deals, scores.draws[0] / games, scores.unfinished[0] / games
        low, high = map(float, ends)
        return cls(name, float(scores.total[0] / deals), low, high, games, *map(float, rates))


@dataclass(frozen=True)
class Exploit:
    """What a searching response takes against the agent. It is no part of the rating.

    Attributes:
        blame: The response's. The further below a half, the weaker the agent. `low` and `high` are
            its 95% interval.
        method: The response's version. Only figures of one version can be compared.
    """

    blame: float
    low: float
    high: float
    games: int
    method: str

    @classmethod
    def of(cls, scores: Scores) -> Self:
        deals, (total, squares) = scores.samples, scores.blame[:, 0]
        low, high = map(float, rate_interval(deals, total, squares))  # type: ignore[arg-type]
        return cls(float(total / deals), low, high, 2 * deals, EXPLOIT_METHOD)

    def __str__(self) -> str:
        return f"{self.blame:.0%} ({self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True)
class TableScore:
    """An agent's score at one table.

    Attributes:
        rules: The house rules, beside `game` and `players`.
        rating: In levels. `low` and `high` are its 95% interval.
        opponents: Its results against each.
        identity: Who the agent was found to be at this table.
        loss_rate: Over all its opponents.
        worst: The entry of `opponents` with the highest loss rate.
        exploit: None unless the suite is `standard`, the table has two players, and the agent
            answers quickly in batches, with no memory.
        trained_on: The suite's opponents and held-out rules that its training is known to have
            used. To have met a network is to have met every opponent that is built on it.
        training_known: Whether it is also known to have used no others.
        reference: The ratings of the bundled agents at this table.
    """

    game: str
    players: int
    rules: dict[str, Any]
    rating: float
    low: float
    high: float
    opponents: tuple[Opponent, ...]
    identity: str
    loss_rate: float
    worst: Opponent
    exploit: Exploit | None
    trained_on: tuple[str, ...]
    training_known: bool
    reference: dict[str, Rating]

    @classmethod
    def of(cls, suite: Suite, table: TableGames) -> Self:
        rules, panel = table.rules, suite.panel
        opponents = tuple(Opponent.of(*each, rules.players) for each in table.in_order().items())
        games = [each.games for each in opponents]
        return cls(
            rules.game,
            rules.players,
            rules.house,
            *table.rating(panel),
            opponents,
            table.identity,
            loss_rate=float(np.average([each.loss_rate for each in opponents], weights=games)),
            worst=max(opponents, key=lambda each: (each.loss_rate, each.blame)),
            exploit=Exploit.of(table.response) if table.response else None,
            trained_on=table.trained_on(suite),
            training_known=table.lineage.complete,
            reference={a: Rating(*r) for a, r in panel.reference.get(str(rules), {}).items()},
        )

    @property
    def name(self) -> str:
        return str(Rules.of(self.game, self.players, **self.rules))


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
        suite: Suite,
        name: str,
        command: str,
        played: Sequence[TableGames],
        left_out: dict[str, str],
    ) -> Self:
        tables = tuple(TableScore.of(suite, table) for table in played if table.scores)
        usage = Usage.of(np.sum([s.usage[0] for t in played for s in t.scores.values()], 0))
        identity, is_cut = _one_identity([t.identity for t in played]), job.stop is not None
        notes = [job.refusal, *illegal_warnings({name: usage})]
        notes += [unfinished_warning([f"{name} at {t.name}"]) for t in tables if _stalls(t)]
        about = left_out, usage, command, tuple(filter(None, notes))
        return cls(suite.name, name, identity, tables, *about, is_cut, job.refusal is not None)

    def plot(self) -> "Figure":
        """The rating at each table, among those of the bundled agents."""
        own = {_starred(t.name, t.trained_on): (t.rating, t.low, t.high) for t in self.tables}
        others = {
            agent: [table.reference.get(agent, [np.nan])[0] for table in self.tables]
            for agent in self._others()
        }
        label = "\n".join(
            [f"rating in levels on {self.suite}, with 95% interval", *self._caveats()]
        )
        return plots.titled(plots.intervals(own, label, self.agent, others=others), self._mark)

    def _others(self) -> list[str]:
        return list(dict.fromkeys(agent for table in self.tables for agent in table.reference))

    def _figures(self) -> "Mapping[str, Callable[[], Figure]]":
        return {"ratings": self.plot}

    def _caveats(self) -> list[str]:
        """What to know of its training."""
        has_met = any(table.trained_on for table in self.tables)
        caveats = [_MET] if has_met else []
        if not all(table.training_known for table in self.tables):
            caveats.append(_PARTLY_KNOWN if has_met else _UNKNOWN)
        return caveats

    def _tables(self) -> list[Table]:
        note = " ".join(self._caveats())
        tables = self._scores(), self._references(), self._losses()
        return [table._replace(note=note) for table in tables]

    def _scores(self) -> Table:
        columns = {
            "table": [table.name for table in self.tables],
            f"rating on {self.suite}": [
                _starred(Rating(t.rating, t.low, t.high), t.trained_on) for t in self.tables
            ],
            "loss rate": [f"{table.loss_rate:.1%}" for table in self.tables],
            "worst opponent": [f"{t.worst.agent}, {t.worst.loss_rate:.0%}" for t in self.tables],
        }
        if any(table.exploit for table in self.tables):
            columns[f"blame of {EXPLOIT_METHOD}"] = [str(t.exploit or "") for t in self.tables]
        columns["trained on"] = [_training_of(table) for table in self.tables]
        rows = [[*row] for row in zip(*columns.values(), strict=True)]
        return Table("Ratings are in levels, and intervals are 95% ones", [*columns], rows)

    def _references(self) -> Table:
        others, rows = self._others(), []
        for table in self.tables:
            theirs = {agent: f"{found.rating:.1f}" for agent, found in table.reference.items()}
            own = _starred(f"{table.rating:.1f}", table.trained_on)
            rows.append([table.name, own, *(theirs.get(agent, "") for agent in others)])
        return Table("Its rating, beside the bundled agents'", ["table", self.agent, *others], rows)

    def _losses(self) -> Table:
        names = [*dict.fromkeys(each.agent for table in self.tables for each in table.opponents)]
        rows = []
        for table in self.tables:
            rates = {
                each.agent: _starred(f"{each.loss_rate:.1%}", each.agent in table.trained_on)
                for each in table.opponents
            }
            games = f"{sum(each.games for each in table.opponents):,}"
            rows.append([table.name, *(rates.get(name, "") for name in names), games])
        return Table("Loss rate, alone against each opponent", ["table", *names, "games"], rows)

    def _blocks(self) -> list[Block]:
        scores, *details = self._tables()
        return [
            [f"{self.agent} on suite {self.suite}"],
            scores,
            self._caveats(),
            *details,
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
            asdict(table)
            | {"opponents": [*map(asdict, table.opponents)], "trained_on": [*table.trained_on]}
            | {"reference": {agent: r._asdict() for agent, r in table.reference.items()}}
            for table in self.tables
        ]
        plain = {"tables": tables, "usage": self.usage._asdict(), "versions": versions()}
        return vars(self) | plain


def _starred(text: object, has_met: object) -> str:
    return f"{text}*" if has_met else str(text)


def _training_of(table: TableScore) -> str:
    return ", ".join(table.trained_on) or ("none of it" if table.training_known else "not known")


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
