"""95% intervals for groups of runs, where the seed is the sample.

Learning curves: the loss rate against `greedy`, as a mean over seeds with its band.

The result of comparing groups of runs.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..arena.results import versions
from ..arena.statistics import Z, rate_interval
from ..engine.rules import Rules
from ..engine.state import Array
from ..report.pages import pdf, plot_label, svg
from ..report.result import Block, Result
from ..report.tables import Table, as_csv, as_latex, as_markdown
from ..support.arguments import one_of
from ..support.files import PathLike
from ..support.outputs import Kind, check_outputs, report_files, write_output
from ..train.metrics import read_metrics
from ..train.run import CPU_SECONDS, LOSS_RATE, Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AXES = {"moves": "moves of training", "cpu": "seconds of CPU time"}
_POINTS = 50

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

FILES = {
    "compare.json": Kind.json("comparison"),
    "index.html": Kind.page("comparison"),
    "groups.csv": Kind("table of groups", rb"\Aname,seeds,loss_rate,low,high"),
    "gaps.csv": Kind("table of gaps", rb"\Aa,b,difference,low,high,distinct"),
    "tables.md": Kind("comparison in Markdown", rb"\A\| group \| seeds \| loss rate \|"),
    "tables.tex": Kind("comparison in LaTeX", rb"\A.*\n.*\ngroup & seeds & loss rate &"),
    **{f"curves-{axis}.svg": Kind("plot", rb"<dc:title>kozyri</dc:title>") for axis in AXES},
    **{f"curves-{axis}.pdf": Kind("plot", rb"/Creator \(kozyri\)", at_end=True) for axis in AXES},
}


class Mean(NamedTuple):
    value: float
    variance: float  # of the value
    seeds: int

    @classmethod
    def of(cls, rates: Sequence[float] | Array, noise: float = 0.0) -> "Mean":
        """`noise` is the variance that the deals give a rate: seeds agree more only by luck."""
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


def curve_of(run: Run) -> dict[str, Array]:
    """The moves, the CPU time and the loss rate at each evaluation."""
    rows = read_metrics(run.path)
    moves, clock, rates = (
        np.array([row.get(key, np.nan) for row in rows], float)
        for key in ("moves", CPU_SECONDS, LOSS_RATE)
    )
    # The first release logged the process's clock, which starts again when a run is resumed.
    steps = np.diff(clock, prepend=0)
    cpu, measured = np.where(steps < 0, clock, steps).cumsum(), ~np.isnan(rates)
    return {"moves": moves[measured], "cpu": cpu[measured], "rate": rates[measured]}


def plot_curves(groups: Mapping[str, Sequence[dict[str, Array]]], axis: str) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, PercentFormatter

    figure = Figure((8, 4.5), layout="constrained")
    axes, lines = figure.subplots(), {}
    for number, (name, curves) in enumerate(groups.items()):
        if not (curves := [curve for curve in curves if len(curve["rate"])]):
            continue
        # Seeds take different times, so each is followed over its own, at the mean pace.
        shares = np.linspace(0, 1, _POINTS)
        x, y = (
            np.array([np.interp(shares, np.linspace(0, 1, len(c[key])), c[key]) for c in curves])
            for key in (axis, "rate")
        )
        style: dict[str, Any] = {
            "color": f"C{number % 10}",
            "linestyle": ("-", "--", ":")[number // 10 % 3],
        }
        (lines[name],) = axes.plot(
            x.mean(axis=0), y.mean(axis=0), marker="o", markevery=[-1], **style
        )
        if len(curves) > 1:
            low, high = np.array([Mean.of(rates).interval() for rates in y.T]).T
            axes.fill_between(x.mean(axis=0), low, high, color=style["color"], alpha=0.15, lw=0)
    axes.set(
        xlabel=AXES[axis],
        ylabel="loss rate against greedy, with 95% band",
        xlim=(0, None),
        ylim=(0, None),
    )
    if axis == "moves":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    legend = figure.legend(
        lines.values(), map(plot_label, lines), loc="outside right upper", frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


@dataclass(frozen=True)
class Group:
    """`low` and `high` bound a 95% interval for the mean loss rate of its setting, over seeds."""

    name: str
    seeds: int
    loss_rate: float
    low: float
    high: float
    runs: dict[str, float]  # the loss rate of each run or agent
    keys: dict[str, Any]  # in which the groups differ
    identities: dict[str, str] = field(default_factory=dict)  # of each run or agent
    checkpoints: dict[str, str] = field(default_factory=dict)  # that played, for each run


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
class Comparison(Result):
    """Groups by loss rate, best first."""

    kind: ClassVar[str] = "comparison"
    groups: tuple[Group, ...]
    gaps: tuple[GroupGap, ...]
    rules: Rules
    deals: int
    seed: int
    warnings: tuple[str, ...]
    interrupted: bool
    curves: dict[str, list[dict[str, Array]]] = field(compare=False)

    def plot(self, against: str = "moves") -> "Figure":
        """The learning curves, against `moves` or `cpu`."""
        return plot_curves(self.curves, one_of("axis", against, AXES))

    def to_dataframe(self) -> "pandas.DataFrame":
        """One row for each group."""
        import pandas

        header, *rows = self._rows()
        return pandas.DataFrame(rows, columns=header)

    def to_markdown(self) -> str:
        return "\n".join(map(as_markdown, self._tables()))

    def to_latex(self) -> str:
        return "\n".join(map(as_latex, self._tables()))

    def save(self, folder: PathLike) -> None:
        """Write JSON, one self-contained page, the tables and the plots into a folder."""
        check_outputs(files := report_files(Path(folder), FILES))
        gaps = [[column.name for column in fields(GroupGap)], *map(astuple, self.gaps)]
        figures, plots = [self.plot(axis) for axis in AXES], self._plots()
        texts = self._json(), self._html(plots, page=True), as_csv(self._rows()), as_csv(gaps)
        contents: tuple[str | bytes, ...] = (
            *texts,
            self.to_markdown(),
            self.to_latex(),
            *plots.values(),
            *map(pdf, figures),
        )
        for (path, kind), content in zip(files, contents, strict=True):
            write_output(path, kind, content)

    def _repr_html_(self) -> str:
        return self._html(self._plots(), page=False)

    def _plots(self) -> dict[str, bytes]:
        return {f"By {words}": svg(self.plot(axis)) for axis, words in AXES.items()}

    def _rows(self) -> list[list[Any]]:
        header = ["name", "seeds", "loss_rate", "low", "high", *self.groups[0].keys]
        return [header, *([*astuple(group)[:5], *group.keys.values()] for group in self.groups)]

    def _data(self) -> dict[str, Any]:
        data = {"groups": [*map(asdict, self.groups)], "gaps": [*map(asdict, self.gaps)]}
        about = {"deals": self.deals, "seed": self.seed, "interrupted": self.interrupted}
        return {
            **data,
            "warnings": list(self.warnings),
            **self.rules.to_dict(),
            **about,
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
        varied = list(self.groups[0].keys)
        tables = [
            Table("Groups", ["group", "seeds", "loss rate", "95% interval"], rows),
            Table("Gaps in loss rate", ["pair", "points", "95% for all pairs", "verdict"], gaps),
            Table("Keys that differ", ["group", *varied], keys if varied else []),
        ]
        return [table for table in tables if table.rows]

    def _blocks(self) -> list[Block]:
        runs = sum(len(group.runs) for group in self.groups)
        headline = f"{self.rules}; {runs} runs meet on {self.deals:,} deals, seed {self.seed}"
        same = len(self.curves) == len(self.groups) > 1 and not self.groups[0].keys
        return [
            [f"{headline}; par is {1 / self.rules.players:.1%}"],
            *self._tables(),
            ["The groups differ in no key of their configs."] * same,
            [f"Warning: {warning}" for warning in self.warnings],
        ]


def _verdict(gap: GroupGap, too_few: bool) -> list[str]:
    if too_few:
        return ["-", "too few seeds"]
    verdict = "the first loses less" if gap.distinct else "cannot be told apart"
    return [f"{100 * gap.low:+.1f} to {100 * gap.high:+.1f}", verdict]
