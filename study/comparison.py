"""The result of `compare`: intervals in which the seed is the sample, tables and curves."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..arena.results import versions
from ..arena.statistics import Z, rate_interval
from ..engine.rules import Rules
from ..engine.state import Array
from ..report import plots
from ..report.result import PDF, SVG, Block, Illustration, Report
from ..report.tables import Table
from ..support.arguments import one_of
from ..support.outputs import Kind
from ..train.run import CPU_SECONDS, EXPLOITABILITY, LOSS_RATE, Run, read_metrics

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

AXES = {"moves": "moves of training", "cpu": "seconds of CPU time"}
Curve = dict[str, Array]  # A run's columns, each with a value for each evaluation.
_POINTS = 50
_SCALES = {"rate": 1, "exploitability": 100}  # One is a share, and the other is in points.


class Mean(NamedTuple):
    """A mean over seeds, and the variance of that mean."""

    value: float
    variance: float
    seeds: int

    @classmethod
    def of(cls, rates: Sequence[float] | Array, noise: float = 0.0) -> "Mean":
        """`noise` is the variance that the deals give a rate. The seeds' spread is never less."""
        spread = max(float(np.var(rates, ddof=1)), noise, 1e-12) if len(rates) > 1 else math.inf
        return cls(float(np.mean(rates)), spread / len(rates), len(rates))

    def interval(self) -> tuple[float, float]:
        margin = float(stdtrit(max(self.seeds - 1, 1), 0.975)) * math.sqrt(self.variance)
        return max(self.value - margin, 0.0), min(self.value + margin, 1.0)


def deal_noise(deals: int, total: Array, squares: Array) -> Array:
    """The variance that the deals give each rate. It is above 0 even if they all end alike."""
    low, high = rate_interval(np.array(deals), total, squares)
    return ((high - low) / (2 * Z)) ** 2  # type: ignore[no-any-return]


def gap_interval(a: Mean, b: Mean, pairs: int) -> tuple[float, float]:
    """Welch's interval for `a - b`, widened so that those of so many pairs hold together."""
    if min(a.seeds, b.seeds) < 2:
        return -1.0, 1.0
    variance = a.variance + b.variance
    freedom = variance**2 / sum(mean.variance**2 / (mean.seeds - 1) for mean in (a, b))
    if a.seeds != b.seeds:  # Welch's estimate is too bold for a few seeds beside many
        freedom = min(a.seeds, b.seeds) - 1
    margin = float(stdtrit(freedom, 1 - 0.025 / pairs)) * math.sqrt(variance)
    return max(a.value - b.value - margin, -1.0), min(a.value - b.value + margin, 1.0)


def curve_of(run: Run) -> Curve:
    """The moves, the CPU time, the loss rate and the exploitability or NaN, at each evaluation."""
    rows = [row for row in read_metrics(run.path) if LOSS_RATE in row]
    keys = {
        "moves": "moves",
        "cpu": CPU_SECONDS,
        "rate": LOSS_RATE,
        "exploitability": EXPLOITABILITY,
    }
    return {name: np.array([r.get(key, np.nan) for r in rows], float) for name, key in keys.items()}


def _mean_curve(curves: Sequence[Curve], axis: str, measure: str, points: int) -> plots.Line:
    """Seeds take different times, so each is followed over its own, at the mean pace."""
    shares = np.linspace(0, 1, points)
    x, y = (
        np.array([np.interp(shares, np.linspace(0, 1, len(c[key])), c[key]) for c in curves])
        for key in (axis, measure)
    )
    scale, band = _SCALES[measure], None
    if len(curves) > 1:
        band = scale * np.array([Mean.of(values / scale).interval() for values in y.T]).T
    return plots.Line(x.mean(axis=0), y.mean(axis=0), band, marks=[-1])


@dataclass(frozen=True)
class Group:
    """The runs of one setting.

    Attributes:
        loss_rate: The mean over its `seeds`. `low` and `high` are its 95% interval.
        runs: The loss rate of each run or agent.
        keys: Its values of the keys in which the groups differ.
        identities: Who each run or agent is.
        checkpoints: The file that played for each run.
    """

    name: str
    seeds: int
    loss_rate: float
    low: float
    high: float
    runs: dict[str, float]
    keys: dict[str, Any]
    identities: dict[str, str]
    checkpoints: dict[str, str]


@dataclass(frozen=True)
class GroupGap:
    """The loss rate of `a` less that of `b`. The intervals of all pairs hold together at 95%."""

    a: str
    b: str
    difference: float
    low: float
    high: float
    distinct: bool


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """What `compare` returns.

    `save(folder)` writes a page, `compare.json`, the tables as CSV, Markdown and LaTeX, and the
    curves as SVG and PDF.

    Attributes:
        groups: Best first.
        gaps: One for every pair of groups.
        rules: The table at which they met.
        deals: How many were played.
        series: The length of the series that they were played in.
        warnings: Sentences on what may surprise, such as too few seeds.
        interrupted: Whether it stopped before it was done.
    """

    kind: ClassVar[str] = "comparison"
    files: ClassVar[Mapping[str, Kind]] = {
        "compare.json": Kind.json(kind),
        "groups.csv": Kind("table of groups", rb"\Aname,seeds,loss_rate,low,high"),
        "gaps.csv": Kind("table of gaps", rb"\Aa,b,difference,low,high,distinct"),
        "tables.md": Kind("comparison in Markdown", rb"\A\| group \| seeds \| loss rate \|"),
        "tables.tex": Kind("comparison in LaTeX", rb"\A.*\n.*\ngroup & seeds & loss rate &"),
        **{f"curves-{axis}.svg": SVG for axis in AXES},
        **{f"curves-{axis}.pdf": PDF for axis in AXES},
    }

    groups: tuple[Group, ...]
    gaps: tuple[GroupGap, ...]
    rules: Rules
    deals: int
    series: int
    seed: int
    warnings: tuple[str, ...]
    interrupted: bool
    curves: dict[str, list[Curve]] = field(compare=False)

    def plot(self, against: str = "moves") -> "Figure":
        """The learning curves, against `moves` or `cpu`, with exploitability if it was logged."""
        axis = one_of("axis", against, AXES)
        rates = self._logged("rate")
        lines = {name: _mean_curve(own, axis, "rate", _POINTS) for name, own in rates.items()}
        exact = self._exploitability(axis)
        beside = (exact, "exploitability, in points of blame") if exact else None
        label = "loss rate against greedy, with 95% band"
        return plots.titled(plots.curves(lines, AXES[axis], label, beside=beside), self._mark)

    def _logged(self, measure: str) -> dict[str, list[Curve]]:
        """Each group's curves, cut to the points that have this measure. None is empty."""
        found: dict[str, list[Curve]] = {}
        for name, own in self.curves.items():
            for curve in own:
                if (known := ~np.isnan(curve[measure])).any():
                    found.setdefault(name, []).append({k: v[known] for k, v in curve.items()})
        return found

    def _exploitability(self, axis: str) -> dict[str, plots.Line]:
        return {
            name: _mean_curve(own, axis, "exploitability", max(len(c[axis]) for c in own))
            for name, own in self._logged("exploitability").items()
        }

    def _exploitability_data(self) -> dict[str, Any]:
        data, logged = {}, self._logged("exploitability")
        for name, line in self._exploitability("moves").items():
            low, high = (None, None) if line.band is None else line.band.tolist()
            runs = [{k: c[k].tolist() for k in ("moves", "exploitability")} for c in logged[name]]
            mean = {"moves": line.x.tolist(), "mean": line.y.tolist(), "low": low, "high": high}
            data[name] = {**mean, "runs": runs}
        return data

    def to_dataframe(self) -> "pandas.DataFrame":
        """One row for each group."""
        import pandas

        header, *rows = self._rows()
        return pandas.DataFrame(rows, columns=header)

    def _sheets(self) -> Mapping[str, Iterable[Sequence[Any]]]:
        gaps = [[column.name for column in fields(GroupGap)], *map(astuple, self.gaps)]
        return {"groups": self._rows(), "gaps": gaps}

    def _figures(self) -> "Mapping[str, Callable[[], Figure]]":
        return {f"curves-{axis}": partial(self.plot, axis) for axis in AXES}

    def _rows(self) -> list[list[Any]]:
        header = ["name", "seeds", "loss_rate", "low", "high", *self.groups[0].keys]
        return [header, *([*astuple(group)[:5], *group.keys.values()] for group in self.groups)]

    def _data(self) -> dict[str, Any]:
        data = {"groups": [*map(asdict, self.groups)], "gaps": [*map(asdict, self.gaps)]}
        about = {key: getattr(self, key) for key in ("deals", "series", "seed", "interrupted")}
        return {
            **data,
            **self.rules.to_dict(),
            **about,
            "exploitability": self._exploitability_data(),
            "versions": versions(),
        }

    def _tables(self) -> list[Table]:
        few = {group.name for group in self.groups if group.seeds < 2}
        rows = [
            [
                g.name,
                str(g.seeds),
                f"{g.loss_rate:.1%}",
                "-" if g.name in few else f"{g.low:.1%} to {g.high:.1%}",
            ]
            for g in self.groups
        ]
        gaps = [
            [
                f"{gap.a} vs {gap.b}",
                f"{100 * gap.difference:+.1f}",
                *_verdict(gap, bool({gap.a, gap.b} & few)),
            ]
            for gap in self.gaps
        ]
        keys = [
            [
                g.name,
                *(
                    "-" if v is None else json.dumps(v, ensure_ascii=False).strip('"')
                    for v in g.keys.values()
                ),
            ]
            for g in self.groups
        ]
        exploited = [
            [name, f"{line.x[-1]:,.0f}", f"{line.y[-1]:.2f}", _last_interval(line)]
            for name, line in self._exploitability("moves").items()
        ]
        varied = list(self.groups[0].keys)
        tables = [
            Table("Groups", ["group", "seeds", "loss rate", "95% interval"], rows),
            Table("Gaps in loss rate", ["pair", "points", "95% for all pairs", "verdict"], gaps),
            Table(
                "Exploitability as last logged, at each run's own table",
                ["group", "after moves", "points", "95% interval"],
                exploited,
            ),
            Table("Keys that differ", ["group", *varied], keys if varied else []),
        ]
        return [table for table in tables if table.rows]

    def _blocks(self) -> list[Block]:
        runs = sum(len(group.runs) for group in self.groups)
        deals = f"{self.deals:,} deals" + (
            f" in series of {self.series:,}" if self.series > 1 else ""
        )
        headline = f"{self.rules}; {runs} runs meet on {deals}, seed {self.seed}"
        same = len(self.curves) == len(self.groups) > 1 and not self.groups[0].keys
        return [
            [f"{headline}; par is {1 / self.rules.players:.1%}"],
            *self._tables(),
            ["The groups differ in no key of their configs."] * same,
            *(Illustration(f"By {text}", partial(self.plot, axis)) for axis, text in AXES.items()),
        ]


def _last_interval(line: plots.Line) -> str:
    return "-" if line.band is None else f"{line.band[0, -1]:.2f} to {line.band[1, -1]:.2f}"


def _verdict(gap: GroupGap, too_few: bool) -> list[str]:
    if too_few:
        return ["-", "too few seeds"]
    verdict = "the first loses less" if gap.distinct else "cannot be told apart"
    return [f"{100 * gap.low:+.1f} to {100 * gap.high:+.1f}", verdict]
