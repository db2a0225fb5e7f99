"""A league's standings, as users get them."""

import itertools
from dataclasses import asdict, astuple, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ...agents.calls import Usage
from ...engine.rules import Rules
from ...engine.state import DRAW, Array
from ...report.result import Block, Result
from ...report.tables import Table, as_csv
from ...runner.budget import OutOfCalls
from ...support.files import PathLike
from ...support.outputs import Kind, check_outputs, report_files, write_output
from ..export import CROSS_PLAY, cross_play_csv
from ..results import CrossPlay, Gap, cycle_warnings
from ..statistics import Z
from ..text import matrix
from ..usage import illegal_warnings, usage_tables
from . import ratings
from .members import Roster
from .rounds import Tally
from .store import Outcomes

if TYPE_CHECKING:
    import pandas

FILES = {
    "league.json": Kind.json("league"),
    "league.csv": Kind("league table", rb"\Aagent,rating,low,high,"),
    "cross_play.csv": CROSS_PLAY,
    "index.html": Kind.page("league"),
}
_WIDEST_MATRIX = 12  # agents, in print


@dataclass(frozen=True)
class Rating:
    """`low` and `high` bound a 95% interval for its difference from the anchor."""

    agent: str
    rating: float
    low: float
    high: float
    loss_rate: float | None  # against the agents that it has met
    games: int
    content: str
    identity: str | None = None  # None if it has not played since an earlier release entered it
    illegal_moves: int = 0  # that were replaced by random ones


@dataclass(frozen=True, repr=False)
class Leaderboard(Result):
    """Agents by rating, best first. `gaps` are between neighbours, in points of rating."""

    kind: ClassVar[str] = "league"
    ranking: tuple[Rating, ...]
    gaps: tuple[Gap, ...]
    cross_play: CrossPlay
    rules: Rules
    anchor: str
    deals: int
    games_played: int  # by this call
    warnings: tuple[str, ...]
    interrupted: bool
    out_of_calls: bool = False
    usage: dict[str, Usage] = field(default_factory=dict)  # in this call

    @classmethod
    def of(
        cls,
        roster: Roster,
        results: Outcomes,
        anchor: int,
        deals: int,
        tally: Tally,
    ) -> Self:
        names, size = [member.name for member in roster.members], len(roster.members)
        fitted, after = ratings.fit(results, size), _losses_after(results, size)
        values, margins = (
            (fitted.values - fitted.values[anchor]).tolist(),
            (Z * fitted.errors()).tolist(),
        )
        order = sorted(range(size), key=lambda number: -round(values[number], 6))
        seats, lost = after[:2].sum(axis=2)

        def rating(i: int) -> Rating:
            rate, games = (
                float(lost[i] / seats[i]) if seats[i] else None,
                int(seats[i]) * roster.rules.players,
            )
            low, high = values[i] - margins[i][anchor], values[i] + margins[i][anchor]
            member = roster.members[i]
            about = member.content, member.identity, member.illegal_moves
            return Rating(names[i], values[i], low, high, rate, games, *about)

        def gap(a: int, b: int) -> Gap:
            points, margin = values[a] - values[b], margins[a][b]
            return Gap(
                names[a], names[b], points, points - margin, points + margin, points > margin
            )

        def cell(a: int, b: int) -> float | None:
            return float(after[1, a, b] / after[0, a, b]) if after[0, a, b] else None

        slips = {m.name: Usage(illegal_moves=m.illegal_moves) for m in roster.members}
        interrupted, spent = tally.stop is not None, isinstance(tally.stop, OutOfCalls)
        stopped = [str(tally.stop)] * spent
        stopped += ["Interrupted: the next call plays the games that are missing."] * interrupted
        return cls(
            tuple(map(rating, order)),
            tuple(itertools.starmap(gap, itertools.pairwise(order))),
            {names[a]: {names[b]: cell(a, b) for b in order} for a in order},
            roster.rules,
            names[anchor],
            deals,
            tally.games,
            (*roster.warnings, *cycle_warnings(names, after), *illegal_warnings(slips), *stopped),
            interrupted,
            spent,
            {name: used for name, used in tally.usage.items() if any(used)},
        )

    def to_dataframe(self) -> "pandas.DataFrame":
        """One row for each agent, best first."""
        import pandas

        return pandas.DataFrame(map(asdict, self.ranking))

    def save(self, folder: PathLike) -> None:
        """Write JSON, CSV files and one self-contained page into a folder."""
        from ..plots import heat_map

        check_outputs(files := report_files(Path(folder), FILES))
        rows = [[column.name for column in fields(Rating)], *map(astuple, self.ranking)]
        plots = {"Cross-play; blue is below par": heat_map(self.cross_play, 1 / self.rules.players)}
        contents = (
            self._json(),
            as_csv(rows),
            cross_play_csv(self.cross_play),
            self._html(plots, page=True),
        )
        for (path, kind), content in zip(files, contents, strict=True):
            write_output(path, kind, content)

    def _data(self) -> dict[str, Any]:
        data = {"ranking": [*map(asdict, self.ranking)], "gaps": [*map(asdict, self.gaps)]}
        keys = "cross_play", "anchor", "deals", "games_played", "interrupted", "out_of_calls"
        about = {key: getattr(self, key) for key in keys}
        about["usage"] = {name: used._asdict() for name, used in self.usage.items()}
        return {**data, **about, "warnings": list(self.warnings), **self.rules.to_dict()}

    def _blocks(self) -> list[Block]:
        verdicts = [*("yes" if gap.distinct else "unsure" for gap in self.gaps), ""]
        rows = [
            [
                row.agent,
                f"{row.rating:+.0f}",
                "anchor" if row.agent == self.anchor else f"{row.low:+.0f} to {row.high:+.0f}",
                "-" if row.loss_rate is None else f"{row.loss_rate:.1%}",
                f"{row.games:,}",
                verdict,
            ]
            for row, verdict in zip(self.ranking, verdicts, strict=True)
        ]
        header = ["agent", "rating", "95% interval", "loss rate", "games", "above the next"]
        narrow = len(rows) <= _WIDEST_MATRIX
        return [
            [
                f"{self.rules}; each agent hosts {self.deals:,} deals; "
                f"{self.games_played:,} games were played just now"
            ],
            Table("League", header, rows),
            matrix(self.cross_play, self.rules.players)
            if narrow
            else ["The report has the cross-play matrix."],
            *usage_tables(self.usage),
            [f"Warning: {warning}" for warning in self.warnings],
        ]


def _losses_after(results: Outcomes, members: int) -> Array:
    """The number, sum and squares of each member's mean losses on a deal, just after each other."""
    lost = (ratings.blames_by_place(results) * (results.outcomes != DRAW)[:, :, None]).mean(axis=1)
    sums, pairs = (
        np.zeros((3, members, members)),
        (results.lineups, np.roll(results.lineups, 1, axis=1)),
    )
    for power, total in enumerate(sums):
        np.add.at(total, pairs, lost**power)
    return sums
