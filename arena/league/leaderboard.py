"""A league's standings, as users get them."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ...agents.calls import Usage
from ...engine.rules import Rules
from ...engine.state import DRAW, Array
from ...report.result import Block, Report
from ...report.tables import Table
from ...runner.job import Job
from ...support.outputs import Kind
from ..results import (
    CROSS_PLAY,
    CrossPlay,
    Gap,
    cross_play_blocks,
    cross_play_of,
    cross_play_rows,
    cycle_warnings,
    illegal_warnings,
    usage_tables,
)
from ..statistics import Z
from . import pairing, ratings
from .members import Roster
from .rounds import Activity
from .store import Outcomes

if TYPE_CHECKING:
    import pandas

_WIDEST_MATRIX = 12  # The matrix of more agents than this is too wide to print.


@dataclass(frozen=True)
class LeagueRow:
    """One member's row in a league.

    Attributes:
        rating: In Elo's points. The anchor's is 0. It is None, as is its interval, while no game
            links the member to the anchor.
        low: With `high`, the 95% interval of its distance from the anchor.
        loss_rate: Against the agents that it happened to meet.
        content: A digest of its weights, code and attributes.
        identity: Who the agent is, or None if that has not been found out yet.
        illegal_moves: How many of its moves were replaced by random ones.
    """

    agent: str
    rating: float | None
    low: float | None
    high: float | None
    loss_rate: float | None
    games: int
    content: str
    identity: str | None
    illegal_moves: int


@dataclass(frozen=True, repr=False)
class Leaderboard(Report):
    """What `league` returns. `save(folder)` writes a page, `league.json` and two CSV files.

    Attributes:
        ranking: The members, best first. Any that have no rating come last.
        gaps: Between neighbours, in points.
        cross_play: As in a ranking.
        rules: The league's table.
        warnings: Sentences on what may surprise, such as a member that sat out.
        anchor: The member whose rating is 0.
        deals: How many each member hosts.
        games_played: By this call, as is `usage`.
        interrupted: Whether this call was cut short. With `out_of_calls`, `max_calls` stopped it.
        lacks_games: Whether some member has not yet hosted all its deals.
    """

    kind: ClassVar[str] = "league"
    files: ClassVar[Mapping[str, Kind]] = {
        "league.csv": Kind("league table", rb"\Aagent,rating,low,high,"),
        "cross_play.csv": CROSS_PLAY,
    }

    ranking: tuple[LeagueRow, ...]
    gaps: tuple[Gap, ...]
    cross_play: CrossPlay
    rules: Rules
    anchor: str
    deals: int
    games_played: int
    warnings: tuple[str, ...]
    interrupted: bool
    out_of_calls: bool
    usage: dict[str, Usage]
    lacks_games: bool

    @classmethod
    def of(
        cls,
        job: Job,
        roster: Roster,
        results: Outcomes,
        anchor: int,
        deals: int,
        activity: Activity,
    ) -> Self:
        names, size = [member.name for member in roster.members], len(roster.members)
        fitted, after = ratings.fit(results, size), _losses_after(results, size)
        groups = ratings.groups_of(results, size)
        if anchor not in results.lineups and len(results.lineups):  # It has sat out so far.
            anchor = int(results.lineups.min())
        values, margins = (
            (fitted.values - fitted.values[anchor]).tolist(),
            (Z * fitted.errors()).tolist(),
        )
        unrated = np.flatnonzero(groups != groups[anchor]).tolist()
        rated = sorted({*range(size)} - {*unrated}, key=lambda n: (-round(values[n], 6), n))
        order = rated + unrated
        seats, lost = after[:2].sum(axis=2)

        def rating(i: int) -> LeagueRow:
            rate, games = (
                float(lost[i] / seats[i]) if seats[i] else None,
                int(seats[i]) * roster.rules.players,
            )
            low, high = values[i] - margins[i][anchor], values[i] + margins[i][anchor]
            member = roster.members[i]
            about = member.content, member.identity, member.illegal_moves
            if i in unrated:
                return LeagueRow(names[i], None, None, None, rate, games, *about)
            return LeagueRow(names[i], values[i], low, high, rate, games, *about)

        def gap(a: int, b: int) -> Gap:
            points, margin = values[a] - values[b], margins[a][b]
            return Gap(
                names[a], names[b], points, points - margin, points + margin, points > margin
            )

        places = {names[number]: number for number in order}
        slips = {m.name: Usage(illegal_moves=m.illegal_moves) for m in roster.members}
        interrupted, stopped = job.stop is not None, [*filter(None, [job.refusal])]
        stopped += ["Interrupted: the next call plays the games that are missing."] * interrupted
        if unrated:
            apart = ", ".join(names[number] for number in unrated)
            stopped.append(f"No game links {apart} to {names[anchor]} yet, so there is no rating.")
        return cls(
            tuple(map(rating, order)),
            tuple(itertools.starmap(gap, itertools.pairwise(rated))),
            cross_play_of(after, places, places),
            roster.rules,
            names[anchor],
            deals,
            activity.games,
            (*roster.warnings, *cycle_warnings(names, after), *illegal_warnings(slips), *stopped),
            interrupted,
            job.refusal is not None,
            {name: used for name, used in activity.usage.items() if any(used)},
            size > 1 and bool(pairing.hosted(results, size).min() < deals),
        )

    @property
    def _is_part(self) -> bool:
        return self.interrupted or self.lacks_games

    def to_dataframe(self) -> "pandas.DataFrame":
        """One row for each agent, best first."""
        import pandas

        return pandas.DataFrame(map(asdict, self.ranking))

    def _sheets(self) -> Mapping[str, Iterable[Sequence[Any]]]:
        rows = [[column.name for column in fields(LeagueRow)], *map(astuple, self.ranking)]
        return {"league": rows, "cross_play": cross_play_rows(self.cross_play)}

    def _data(self) -> dict[str, Any]:
        data = {"ranking": [*map(asdict, self.ranking)], "gaps": [*map(asdict, self.gaps)]}
        keys = "cross_play", "anchor", "deals", "games_played", "interrupted", "out_of_calls"
        about = {key: getattr(self, key) for key in keys}
        about["usage"] = {name: used._asdict() for name, used in self.usage.items()}
        return {**data, **about, **self.rules.to_dict()}

    def _blocks(self) -> list[Block]:
        verdicts = ["yes" if gap.distinct else "unsure" for gap in self.gaps]
        rows = [
            [
                row.agent,
                "-" if row.rating is None else f"{row.rating:+.0f}",
                "anchor" if row.agent == self.anchor else _interval(row),
                "-" if row.loss_rate is None else f"{row.loss_rate:.1%}",
                f"{row.games:,}",
                verdict or "",
            ]
            for row, verdict in itertools.zip_longest(self.ranking, verdicts)
        ]
        header = ["agent", "rating", "95% interval", "loss rate", "games", "above the next"]
        heat_map, matrix = cross_play_blocks(self.cross_play, self.rules.players)
        return [
            [
                f"{self.rules}; each agent hosts {self.deals:,} deals; "
                f"{self.games_played:,} games were played just now"
            ],
            Table("League", header, rows),
            heat_map,
            matrix if len(rows) <= _WIDEST_MATRIX else ["The report has the cross-play matrix."],
            *usage_tables(self.usage),
        ]


def _interval(row: LeagueRow) -> str:
    return "-" if row.rating is None else f"{row.low:+.0f} to {row.high:+.0f}"


def _losses_after(results: Outcomes, members: int) -> Array:
    """(3, members, members): the number, sum and squares of a's mean losses just after b."""
    lost = (ratings.blames_by_place(results) * (results.outcomes != DRAW)[:, :, None]).mean(axis=1)
    sums, pairs = (
        np.zeros((3, members, members)),
        (results.lineups, np.roll(results.lineups, 1, axis=1)),
    )
    for power, total in enumerate(sums):
        np.add.at(total, pairs, lost**power)
    return sums
