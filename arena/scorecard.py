"""The scorecard: its figures, and the forms in which it is shown and saved.

The plot of a scorecard.
"""

import functools
import hashlib
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..agents.calls import Usage
from ..agents.identity import caveat
from ..engine.rules import Rules
from ..report.pages import pdf, plot_label, svg
from ..report.result import Block, Result
from ..report.tables import Table, as_latex, as_markdown
from ..support.files import PathLike
from ..support.outputs import Kind, check_outputs, report_files, write_output
from .meetings import Sitting
from .results import MANY_UNFINISHED, unfinished_warning, versions
from .scores import Scores
from .statistics import rate_interval
from .suites import Rating, rating_of
from .usage import illegal_warnings, usage_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REFERENCE_FILE = Path(__file__).with_name("reference.json")
FILES = {
    "card.json": Kind.json("scorecard"),
    "index.html": Kind.page("scorecard"),
    "tables.md": Kind("scorecard in Markdown", rb"\A\| table \| "),
    "tables.tex": Kind("scorecard in LaTeX", rb"\A.*\n.*\ntable & "),
    "ratings.svg": Kind("plot", rb"<dc:title>kozyri</dc:title>"),
    "ratings.pdf": Kind("plot", rb"/Creator \(kozyri\)", at_end=True),
}


@dataclass(frozen=True)
class Opponent:
    """The benchmarked agent's results against one level. The interval is of `loss_rate`."""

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
    game: str
    players: int
    rules: dict[str, Any]
    rating: float
    low: float
    high: float
    opponents: tuple[Opponent, ...]
    identity: str

    @classmethod
    def of(cls, sitting: Sitting) -> Self:
        rules, met = sitting.rules, sorted(sitting.scores.items())
        opponents = tuple(Opponent.of(level, scores, rules.players) for level, scores in met)
        rating = rating_of(rules, sitting.sums)
        return cls(rules.game, rules.players, rules.house, *rating, opponents, sitting.identity)

    @property
    def name(self) -> str:
        return str(Rules.of(self.game, self.players, **self.rules))

    @property
    def reference(self) -> dict[str, Rating]:
        """The ratings of the bundled agents at this table."""
        return {agent: Rating(*found) for agent, found in _references().get(self.name, {}).items()}


@dataclass(frozen=True, repr=False)
class Card(Result):
    """An agent's rating at each table of a suite, in levels, with all that repeats it."""

    kind: ClassVar[str] = "scorecard"

    suite: str
    agent: str
    identity: str
    tables: tuple[TableScore, ...]
    left_out: dict[str, str]  # the tables that it cannot play, and why
    usage: Usage
    command: str
    warnings: tuple[str, ...]
    interrupted: bool
    out_of_calls: bool

    @classmethod
    def of(
        cls,
        name: str,
        command: str,
        sittings: Sequence[Sitting],
        left_out: Mapping[Rules, str],
        whole: bool,
        refusal: str | None,
    ) -> Self:
        played = [sitting for sitting in sittings if sitting.scores]
        tables = tuple(map(TableScore.of, played))
        usage = functools.reduce(Usage.plus, (sitting.usage for sitting in played))
        identity = _one_identity([sitting.identity for sitting in sittings])
        notes = [None if whole else "This card is incomplete, so do not cite it.", refusal]
        notes += [caveat(name, identity), *illegal_warnings({name: usage})]
        notes += [unfinished_warning([f"{name} at {t.name}"]) for t in tables if _stalls(t)]
        reasons = {str(rules): why for rules, why in left_out.items()}
        about = reasons, usage, command, tuple(filter(None, notes))
        return cls(played[0].suite.name, name, identity, tables, *about, not whole, bool(refusal))

    def to_markdown(self) -> str:
        return "\n".join(map(as_markdown, self._tables()))

    def to_latex(self) -> str:
        return "\n".join(map(as_latex, self._tables()))

    def plot(self) -> "Figure":
        """The rating at each table, among those of the bundled agents."""

        rows = [(t.name, Rating(t.rating, t.low, t.high), t.reference) for t in self.tables]
        return ratings_plot(self.agent, rows)

    def save(self, folder: PathLike) -> None:
        """Write JSON, one self-contained page, the tables and the plot into a folder."""
        check_outputs(files := report_files(Path(folder), FILES))
        drawn = svg(figure := self.plot())
        page = self._html({"Ratings": drawn}, page=True)
        texts = self._json(), page, self.to_markdown(), self.to_latex()
        for (path, kind), content in zip(files, [*texts, drawn, pdf(figure)], strict=True):
            write_output(path, kind, content)  # type: ignore[arg-type]

    def _tables(self) -> list[Table]:
        others = list(dict.fromkeys(agent for table in self.tables for agent in table.reference))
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
        used = ", ".join(f"{name} {version}" for name, version in versions().items())
        missing = [f"It cannot play: {'; '.join(self.left_out)}."] if self.left_out else []
        return [
            [f"{self.agent} on suite {self.suite}"],
            *self._tables(),
            *usage_tables({self.agent: self.usage}),
            [*missing, *(f"Warning: {warning}" for warning in self.warnings)],
            [f"Identity: {self.identity}", f"Versions: {used}", f"To repeat it: {self.command}"],
        ]

    def _data(self) -> dict[str, Any]:
        tables = [
            vars(table)
            | {"opponents": [vars(each).copy() for each in table.opponents]}
            | {"reference": {agent: r._asdict() for agent, r in table.reference.items()}}
            for table in self.tables
        ]
        plain = {"tables": tables, "usage": self.usage._asdict(), "warnings": list(self.warnings)}
        return vars(self) | plain | {"versions": versions()}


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


def ratings_plot(name: str, rows: Sequence[tuple[str, Rating, Mapping[str, Rating]]]) -> Figure:
    """A row has a table's name, the agent's rating there, and those of the bundled agents."""
    figure = Figure((8, 1.6 + 0.5 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(rows))
    ratings, lows, highs = np.array([own for _, own, _ in rows]).T
    errors = ratings - lows, highs - ratings
    handles: list[Any] = [axes.errorbar(ratings, places, xerr=errors, fmt="ko", capsize=4)]
    others = dict.fromkeys(agent for _, _, reference in rows for agent in reference)
    for agent, marker in zip(others, itertools.cycle("xv^sD*")):
        found = [theirs[agent].rating if agent in theirs else np.nan for _, _, theirs in rows]
        handles += axes.plot(found, places + 0.25, marker, ms=5)
    axes.set_yticks(places, [table for table, _, _ in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.5), xlabel="rating in levels, with 95% interval")
    axes.xaxis.set_major_locator(MaxNLocator(20, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", alpha=0.25)
    labels = [plot_label(name), *others]
    legend = figure.legend(handles, labels, loc="outside upper center", ncols=4, frameon=False)
    legend.get_texts()[0].set_parse_math(False)
    return figure
