"""The two plots of a report, as SVG."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..report.pages import plot_label, svg
from .results import CrossPlay, Figures

_NUMBERED = 24  # columns, beyond which a figure would not fit in its cell


def ranking_plot(report: Figures) -> bytes:
    rows = report.ranking
    figure = Figure((8, 1.1 + 0.4 * len(rows)), layout="constrained")
    axes = figure.subplots()
    rates, lows, highs = np.array([(row.loss_rate, row.low, row.high) for row in rows]).T
    places = range(len(rows))
    axes.errorbar(rates, places, xerr=(rates - lows, highs - rates), fmt="o", capsize=4, ms=4)
    axes.axvline(report.par, color="gray", linestyle="--", label=f"par, {report.par:.1%}")
    axes.set_yticks(places, [plot_label(row.label) for row in rows], parse_math=False)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlim=(0, None), xlabel="loss rate, with 95% interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", alpha=0.25)
    axes.legend(loc="upper right", frameon=False)
    return svg(figure)


def heat_map(cells: CrossPlay, par: float) -> bytes:
    rows, columns = list(cells), list(next(iter(cells.values())))
    rates = np.array([list(row.values()) for row in cells.values()], float)
    size = min(3.5 + 0.8 * len(columns), 20), min(1.6 + 0.5 * len(rows), 16)
    figure = Figure(size, layout="constrained")
    axes = figure.subplots()
    reach = np.nanmax(np.abs(rates - par), initial=0.1)
    axes.pcolormesh(rates, cmap="RdBu_r", vmin=par - reach, vmax=par + reach)
    for (row, column), rate in np.ndenumerate(rates):
        if not np.isnan(rate) and len(columns) <= _NUMBERED:
            ink = "white" if abs(rate - par) > 0.6 * reach else "black"
            axes.text(column + 0.5, row + 0.5, f"{rate:.1%}", ha="center", va="center", color=ink)
    tilted: dict[str, Any] = {
        "rotation": 30,
        "ha": "right",
        "rotation_mode": "anchor",
        "parse_math": False,
    }
    axes.set_xticks(np.arange(len(columns)) + 0.5, list(map(plot_label, columns)), **tilted)
    axes.set_yticks(np.arange(len(rows)) + 0.5, list(map(plot_label, rows)), parse_math=False)
    axes.invert_yaxis()
    return svg(figure)
