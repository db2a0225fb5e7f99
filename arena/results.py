"""The figures of a ranking."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..agents.calls import Usage
from ..agents.chat import PROMPT_VERSION
from ..agents.specs import search_parts
from ..engine import observation
from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.state import Array
from ..support import __version__
from .plan import Plan
from .scores import Scores
from .statistics import anytime_interval, cycles, difference_interval, rate_interval
from .usage import illegal_warnings

if TYPE_CHECKING:
    import pandas

MANY_UNFINISHED = 0.05
CrossPlay = dict[str, dict[str, float | None]]


@dataclass(frozen=True)
class Standing:
    """One agent's result. `low` and `high` bound a 95% interval for its loss rate."""

    agent: str
    loss_rate: float
    low: float
    high: float
    draw_rate: float
    unfinished_rate: float
    games: int
    label: str  # `agent`, made distinct if it was entered twice
    by_seat: tuple[float, ...]
    illegal_moves: int = 0  # that were replaced by random ones


@dataclass(frozen=True)
class Gap:
    """How much more often `worse` loses than `better`, its neighbour, on the same deals."""

    better: str
    worse: str
    difference: float
    low: float
    high: float
    distinct: bool


@dataclass(frozen=True, repr=False)
class Figures:
    """Agents by loss rate, best first.

    `cross_play[a][b]` is a's loss rate when b sits just before it: with two players, against b.
    """

    ranking: tuple[Standing, ...]
    gaps: tuple[Gap, ...]
    cross_play: CrossPlay
    warnings: tuple[str, ...]
    rules: Rules
    vs: str | None
    opponent: Standing | None  # of `vs`, over all its seats
    deals: int
    series: int
    seed: int
    interrupted: bool
    checkpoints: dict[str, str]  # the file that played, for each agent that names a run folder
    lost_games: dict[str, list[Record]] = field(compare=False)
    on_illegal: str = "stop"
    trust_code: bool = False
    blame: dict[str, tuple[float, float, float]] = field(default_factory=dict)  # mean, low, high
    until_distinct: bool = False
    usage: dict[str, Usage] = field(default_factory=dict)  # of each agent that makes calls
    out_of_calls: bool = False

    @classmethod
    def of(
        cls, plan: Plan, names: Sequence[str], scores: Scores, refusal: str | None = None
    ) -> Self:
        """`refusal` says that the calls ran out, if they did."""
        usage = dict(zip(plan.labels, map(Usage.of, scores.usage), strict=True))
        refusal = None if is_done(plan, scores) else refusal
        order = _order(plan, scores)
        ranking = tuple(_standing(plan, scores, i, names[i], plan.labels[i]) for i in order)
        columns = {names[-1]: plan.entrants} if plan.versus else {plan.labels[i]: i for i in order}
        count, total, _ = scores.after
        return cls(
            ranking=ranking,
            gaps=_gaps(plan, scores),
            cross_play={
                plan.labels[a]: {
                    label: float(total[a, b] / count[a, b]) if count[a, b] else None
                    for label, b in columns.items()
                }
                for a in order
            },
            warnings=(*_warnings(plan, scores, ranking, refusal), *illegal_warnings(usage)),
            rules=plan.rules,
            vs=names[-1] if plan.versus else None,
            opponent=_standing(plan, scores, -1, names[-1], names[-1]) if plan.versus else None,
            deals=scores.samples * plan.series,
            series=plan.series,
            seed=plan.seed,
            interrupted=not is_done(plan, scores),
            checkpoints={
                name: str(spec)
                for name, spec in zip(names, plan.specs, strict=True)
                if (isinstance(spec, Path) or search_parts(spec)) and Path(spec) != Path(name)
            },
            lost_games={plan.labels[i]: scores.lost_games[i] for i in order},
            on_illegal=plan.on_illegal,
            trust_code=plan.trust_code,
            blame={plan.labels[i]: _mean(plan, scores.samples, *scores.blame[:, i]) for i in order},
            until_distinct=plan.until_distinct,
            usage={label: used for label, used in usage.items() if used.calls},
            out_of_calls=refusal is not None,
        )

    @property
    def par(self) -> float:
        """The blame of an average player."""
        return 1 / self.rules.players

    def _data(self) -> dict[str, Any]:
        """With all that is needed to reproduce it."""
        return {
            "ranking": [{**vars(row), "by_seat": list(row.by_seat)} for row in self.ranking],
            "gaps": [dataclasses.asdict(gap) for gap in self.gaps],
            "cross_play": self.cross_play,
            "warnings": list(self.warnings),
            **self.rules.to_dict(),
            **{key: getattr(self, key) for key in ("par", "vs", "deals", "series", "seed")},
            "on_illegal": self.on_illegal,
            "until_distinct": self.until_distinct,
            "interrupted": self.interrupted,
            "checkpoints": self.checkpoints,
            "out_of_calls": self.out_of_calls,
            "usage": {label: used._asdict() for label, used in self.usage.items()},
            "versions": versions(),
        }

    def to_dataframe(self) -> "pandas.DataFrame":
        """One row for each agent, best first, with the loss rate in each seat."""
        import pandas

        rows = [
            {**vars(row), **{f"seat_{seat}": rate for seat, rate in enumerate(row.by_seat)}}
            for row in self.ranking
        ]
        return pandas.DataFrame(rows).drop(columns="by_seat")


def versions() -> dict[str, Any]:
    """Of all that a result may depend on."""
    libraries = {name: metadata.version(name) for name in ("numpy", "numba", "torch")}
    own = {"kozyri": __version__, "environment": observation.VERSION, "llm_prompt": PROMPT_VERSION}
    return own | libraries


def is_done(plan: Plan, scores: Scores) -> bool:
    return scores.samples >= plan.samples or (
        plan.until_distinct and all(gap.distinct for gap in _gaps(plan, scores))
    )


def _order(plan: Plan, scores: Scores) -> list[int]:
    # Sums that differ by rounding alone must not decide the order of equals.
    return sorted(range(plan.entrants), key=lambda index: scores.total[index].round(9))


def _mean(plan: Plan, samples: int, total: Array, squares: Array) -> tuple[float, float, float]:
    """With the ends of its interval."""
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
        if plan.until_distinct:  # the games choose who are neighbours, so every pair counts
            low, high = anytime_interval(*sums, 0.05 / math.comb(plan.entrants, 2))
        else:
            low, high = difference_interval(*sums)
        ends = float(low), float(high), bool(low > 0)
        gaps.append(Gap(plan.labels[a], plan.labels[b], float(total / scores.samples), *ends))
    return tuple(gaps)


def cycle_warnings(labels: Sequence[str], after: Array) -> list[str]:
    """`after` is the number, sum and squares of each agent's losses just after each other."""
    low, high = rate_interval(*after)
    groups = (", ".join(labels[index] for index in group) for group in cycles(high < low.T))
    return [
        f"Results form a cycle among {group}: their order depends on the field." for group in groups
    ]


def unfinished_warning(labels: Sequence[str]) -> str:
    return (
        f"Over {MANY_UNFINISHED:.0%} of the games of {', '.join(labels)} were unfinished, "
        "so the move limit affects these loss rates."
    )


def _warnings(
    plan: Plan, scores: Scores, ranking: Sequence[Standing], refusal: str | None
) -> list[str]:
    found = []
    if not is_done(plan, scores):
        done, planned = scores.samples * plan.series, plan.samples * plan.series
        found.append(f"Interrupted: these results cover {done:,} of {planned:,} deals.")
    found += [refusal] if refusal else []
    found += [] if plan.versus else cycle_warnings(plan.labels, scores.after)
    if stalled := [row.label for row in ranking if row.unfinished_rate > MANY_UNFINISHED]:
        found.append(unfinished_warning(stalled))
    return found
