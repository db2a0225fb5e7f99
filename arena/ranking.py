"""The result of a ranking: its figures, and how they are shown and saved."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..agents.calls import Usage
from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.state import Array
from ..report import plots
from ..report.result import Block, Illustration, Report
from ..report.tables import Table
from ..runner.job import Job
from ..support.machine import command_line
from ..support.outputs import Kind
from .plan import Plan
from .results import (
    CROSS_PLAY,
    MANY_UNFINISHED,
    CrossPlay,
    Gap,
    cross_play_blocks,
    cross_play_of,
    cross_play_rows,
    cycle_warnings,
    illegal_warnings,
    unfinished_warning,
    usage_tables,
    versions,
    versions_line,
)
from .scores import Scores
from .statistics import anytime_interval, difference_interval, rate_interval

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Standing:
    """One agent's row in a ranking.

    Attributes:
        agent: Its spec as typed, or the name that it was given.
        loss_rate: A loss counts 1, an unfinished game its share of the blame, and a draw 0.
        low: The lower end of the loss rate's 95% interval.
        high: Its upper end.
        draw_rate: The share of its games that ended in a draw.
        unfinished_rate: The share of its games that reached the move limit.
        games: The seats that it held. An agent that sits twice in a game counts twice.
        label: `agent`, with a number if it was entered more than once.
        by_seat: Its loss rate in each seat.
        illegal_moves: How many of its moves were replaced by random ones.
    """

    agent: str
    loss_rate: float
    low: float
    high: float
    draw_rate: float
    unfinished_rate: float
    games: int
    label: str
    by_seat: tuple[float, ...]
    illegal_moves: int = 0


@dataclass(frozen=True, repr=False)
class Ranking(Report):
    """What `rank` returns. `save(folder)` writes a page, `ranking.json` and two CSV files.

    Attributes:
        ranking: The agents, best first.
        gaps: How much more often each agent loses than the one before it.
        cross_play: `cross_play[a][b]` is a's loss rate when b sits just before it. With two
            players, that is against b.
        warnings: Sentences on what may surprise, such as a cycle or many unfinished games.
        rules: The table.
        vs: The name of the common opponent, if there was one.
        opponent: The row of `vs`, over all its seats.
        deals: How many were played.
        series: The length of each series.
        seed: The seed of the deals and the agents.
        interrupted: Whether it stopped before it was done.
        out_of_calls: Whether `max_calls` stopped it.
        checkpoints: The file that played, for each agent that names a run folder.
        lost_games: The records that `keep_losses` asked for, by label.
        blame: Each agent's mean blame, in which a draw is shared, with its interval.
        usage: The calls, retries, tokens and illegal moves of agents that are asked move by move.
    """

    kind: ClassVar[str] = "ranking"
    files: ClassVar[Mapping[str, Kind]] = {
        "ranking.csv": Kind("ranking table", rb"\Aagent,loss_rate,low,high,draw_rate,"),
        "cross_play.csv": CROSS_PLAY,
    }

    ranking: tuple[Standing, ...]
    gaps: tuple[Gap, ...]
    cross_play: CrossPlay
    warnings: tuple[str, ...]
    rules: Rules
    vs: str | None
    opponent: Standing | None
    deals: int
    series: int
    seed: int
    until_distinct: bool
    on_illegal: str
    trust_code: bool
    interrupted: bool
    out_of_calls: bool
    checkpoints: dict[str, str]
    lost_games: dict[str, list[Record]] = field(compare=False)
    blame: dict[str, tuple[float, float, float]]
    usage: dict[str, Usage]

    @classmethod
    def of(cls, job: Job, plan: Plan, names: Sequence[str], scores: Scores) -> Self:
        labels, order, is_whole = plan.labels, _order(plan, scores), is_done(plan, scores)
        usage = dict(zip(labels, map(Usage.of, scores.usage), strict=True))
        ranking = tuple(_standing(plan, scores, i, names[i], labels[i]) for i in order)
        columns = {names[-1]: plan.ranked} if plan.versus else {labels[i]: i for i in order}
        refusal = None if is_whole else job.refusal
        warnings = [] if is_whole else [plan.interruption(scores), *filter(None, [refusal])]
        warnings += [] if plan.versus else cycle_warnings(labels, scores.after)
        if stalled := [row.label for row in ranking if row.unfinished_rate > MANY_UNFINISHED]:
            warnings.append(unfinished_warning(stalled))
        specs = zip(names, (entrant.spec for entrant in plan.entrants), strict=True)
        return cls(
            ranking=ranking,
            gaps=_gaps(plan, scores),
            cross_play=cross_play_of(scores.after, {labels[i]: i for i in order}, columns),
            warnings=(*warnings, *illegal_warnings(usage)),
            rules=plan.rules,
            vs=names[-1] if plan.versus else None,
            opponent=_standing(plan, scores, -1, names[-1], names[-1]) if plan.versus else None,
            deals=scores.samples * plan.series,
            series=plan.series,
            seed=plan.seed,
            until_distinct=plan.until_distinct,
            on_illegal=job.on_illegal,
            trust_code=job.trust_code,
            interrupted=not is_whole,
            out_of_calls=refusal is not None,
            checkpoints={name: s.exact for name, s in specs if s.has_file and s.exact != name},
            lost_games={labels[i]: scores.lost_games[i] for i in order},
            blame={labels[i]: _mean(plan, scores.samples, *scores.blame[:, i]) for i in order},
            usage={label: used for label, used in usage.items() if used.calls},
        )

    @property
    def par(self) -> float:
        """The blame of an average player: one over the number of players."""
        return 1 / self.rules.players

    def to_dataframe(self) -> "pandas.DataFrame":
        """One row for each agent, best first, with the loss rate in each seat."""
        import pandas

        rows = [
            {**vars(row), **{f"seat_{seat}": rate for seat, rate in enumerate(row.by_seat)}}
            for row in self.ranking
        ]
        return pandas.DataFrame(rows).drop(columns="by_seat")

    def _data(self) -> dict[str, Any]:
        keys = "par", "vs", "deals", "series", "seed", "on_illegal", "until_distinct", "interrupted"
        return {
            "ranking": [{**vars(row), "by_seat": list(row.by_seat)} for row in self.ranking],
            "gaps": [*map(asdict, self.gaps)],
            "cross_play": self.cross_play,
            **self.rules.to_dict(),
            **{key: getattr(self, key) for key in (*keys, "checkpoints", "out_of_calls")},
            "usage": {label: used._asdict() for label, used in self.usage.items()},
            "versions": versions(),
        }

    def _sheets(self) -> Mapping[str, Iterable[Sequence[Any]]]:
        frame = self.to_dataframe()
        rows = [frame.columns, *frame.itertuples(index=False)]
        return {"ranking": rows, "cross_play": cross_play_rows(self.cross_play)}

    def _blocks(self) -> list[Block]:
        series = f" in series of {self.series}" if self.series > 1 else ""
        opponent = f", each against {self.vs}" if self.vs is not None else ""
        played = f"{self.deals:,} deals{series}, seed {self.seed}{opponent}"
        rates = {row.label: (row.loss_rate, row.low, row.high) for row in self.ranking}
        seats = [f"seat {seat}" for seat in range(self.rules.players)]
        by_seat = [[row.label, *(f"{rate:.1%}" for rate in row.by_seat)] for row in self.ranking]
        have_met = self.vs is None and len(self.ranking) > 1
        return [
            [f"{self.rules}; {played}; par is {self.par:.1%}"],
            self._standings(),
            [*map(_verdict, self.gaps)],
            Illustration(
                "Each agent's loss rate, with its 95% interval",
                lambda: plots.intervals(rates, "loss rate", par=self.par),
            ),
            *(cross_play_blocks(self.cross_play, self.rules.players) if have_met else []),
            Table("Loss rate by seat", ["agent", *seats], by_seat),
            *usage_tables(self.usage),
        ]

    def _standings(self) -> Table:
        header = ["agent", "loss rate", "95% interval", "draws", "unfinished", "games"]
        header += ["illegal moves"] * (self.on_illegal == "random")
        rows = [
            [
                row.label,
                f"{row.loss_rate:.1%}",
                f"{row.low:.1%} to {row.high:.1%}",
                f"{row.draw_rate:.1%}",
                f"{row.unfinished_rate:.1%}",
                f"{row.games:,}",
                f"{row.illegal_moves:,}",
            ][: len(header)]
            for row in self.ranking
        ]
        return Table("", header, rows)

    def _footnotes(self) -> list[str]:
        return [f"To repeat it: {self._command()}", versions_line()]

    def _command(self) -> str:
        def exact(name: str) -> str:
            return self.checkpoints.get(name, name)

        rules = self.rules
        words = ["kozyri", "rank", *(exact(row.agent) for row in self.ranking)]
        options = {"game": rules.game, "players": rules.players, "vs": self.vs and exact(self.vs)}
        options |= {"deals": self.deals, "series": self.series, "seed": self.seed}
        for name, value in options.items():
            words += [] if value is None else [f"--{name}", str(value)]
        for key, value in rules.house.items():
            words += ["--rule", f"{key}={value}".replace("'", "").replace(" ", "")]
        words += ["--on-illegal", "random"] * (self.on_illegal == "random")
        words += ["--until-distinct"] * self.until_distinct
        words += ["--trust-code"] * self.trust_code
        return command_line(words)


def save_losses(result: Ranking, folder: Path) -> None:
    """Write the lost games as records, named after the loser, under numbers that are still free."""
    for label, records in result.lost_games.items():
        stem = re.sub(r"[^\w]+", "-", label).strip("-")[-60:] or "agent"
        paths = (folder / f"{stem}-{number}.json" for number in itertools.count(1))
        for record, path in zip(records, (p for p in paths if not p.exists()), strict=False):
            record.save(path)


def is_done(plan: Plan, scores: Scores) -> bool:
    return scores.samples >= plan.samples or (
        plan.until_distinct and all(gap.distinct for gap in _gaps(plan, scores))
    )


def _order(plan: Plan, scores: Scores) -> list[int]:
    # Sums that differ by rounding alone must not decide the order of equals.
    return sorted(range(plan.ranked), key=lambda index: scores.total[index].round(9))


def _mean(plan: Plan, samples: int, total: Array, squares: Array) -> tuple[float, float, float]:
    """The mean of some samples, and the two ends of its interval."""
    interval = anytime_interval if plan.until_distinct else rate_interval
    mean, (low, high) = float(total / samples), interval(np.array(samples), total, squares)
    return mean, min(max(float(low), 0), mean), max(float(high), mean)


def _standing(plan: Plan, scores: Scores, index: int, name: str, label: str) -> Standing:
    games = scores.seat_games[index].sum()
    rate, low, high = _mean(
        plan, scores.samples, scores.total[index], scores.products[index, index]
    )
    return Standing(
        agent=name,
        loss_rate=rate,
        low=low,
        high=high,
        draw_rate=float(scores.draws[index] / games),
        unfinished_rate=float(scores.unfinished[index] / games),
        games=int(games),
        label=label,
        by_seat=tuple((scores.seat_losses[index] / scores.seat_games[index]).tolist()),
        illegal_moves=Usage.of(scores.usage[index]).illegal_moves,
    )


def _gaps(plan: Plan, scores: Scores) -> tuple[Gap, ...]:
    gaps, products = [], scores.products
    for a, b in itertools.pairwise(_order(plan, scores)):
        total, squares = (
            scores.total[b] - scores.total[a],
            products[a, a] - 2 * products[a, b] + products[b, b],
        )
        sums = np.array(scores.samples), total, squares
        if plan.until_distinct:  # The games choose who are neighbours, so every pair counts.
            low, high = anytime_interval(*sums, 0.05 / math.comb(plan.ranked, 2))
        else:
            low, high = difference_interval(*sums)
        ends = float(low), float(high), bool(low > 0)
        gaps.append(Gap(plan.labels[a], plan.labels[b], float(total / scores.samples), *ends))
    return tuple(gaps)


def _verdict(gap: Gap) -> str:
    a, b = gap.better, gap.worse
    claim = f"{a} loses less than {b}" if gap.distinct else f"{a} and {b} cannot be told apart"
    interval = f"{100 * gap.low:.1f} to {100 * gap.high:.1f}"
    return f"{claim}: the gap is {100 * gap.difference:.1f} points ({interval})."
