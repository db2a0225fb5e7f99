"""Learning curves: the loss rate against `greedy`, as a mean over seeds with its band."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.state import Array
from ..render.pages import plot_label
from ..train.logs import read_metrics
from ..train.run import CPU_SECONDS, LOSS_RATE, Run
from .statistics import Mean

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AXES = {"moves": "moves of training", "cpu": "seconds of CPU time"}
_POINTS = 50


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
