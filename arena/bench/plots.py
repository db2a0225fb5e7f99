"""The plot of a scorecard."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...render.pages import plot_label
from .scale import Rating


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
