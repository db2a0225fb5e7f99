"""The three kinds of plot, in one style. Labels may be users' text, and stay text.

Matplotlib is slow to import, so it is loaded only when something is drawn.
"""

import io
import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..support.errors import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NUMBERED = 24  # With more columns than this, a number would not fit in its cell.


class Line(NamedTuple):
    """One curve. Its `band` is (2, points) of lows and highs, and `marks` are places of points."""

    x: Any
    y: Any
    band: Any = None
    marks: Sequence[int] = ()


def intervals(
    rows: Mapping[str, Sequence[float]],
    label: str,
    name: str = "",
    par: float | None = None,
    others: Mapping[str, Sequence[float]] | None = None,
) -> "Figure":
    """A row for each `(value, low, high)`. With a `par`, the values are shares.

    `others` are marked beside them, with one value for each row. `name` is that of the rows' own.
    """
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    figure, axes = _figure(8, 1.5 + 0.45 * len(rows))
    (values, lows, highs), places = np.array([*rows.values()]).T, np.arange(len(rows))
    errors = values - lows, highs - values
    own = axes.errorbar(values, places, xerr=errors, fmt="o", capsize=4, ms=4)
    legend: list[tuple[str, Any]] = [(name, own)] if name else []
    for (other, found), marker in zip((others or {}).items(), itertools.cycle("xv^sD*+P")):
        legend.append((other, axes.plot(found, places + 0.25, marker, ms=5)[0]))
    if par is None:
        axes.xaxis.set_major_locator(MaxNLocator(20, integer=True))
    else:
        legend.append((f"par, {par:.1%}", axes.axvline(par, color="gray", linestyle="--", lw=1)))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlim(0, None)
    axes.set_yticks(places, [_short(row, 48) for row in rows], parse_math=False)
    axes.set(ylim=(len(rows) - 0.4, -0.5), xlabel=label)
    axes.grid(axis="x", alpha=0.25)
    _legend(figure, legend, loc="outside upper center", ncols=4)
    return figure


def curves(
    lines: Mapping[str, Line],
    xlabel: str,
    ylabel: str,
    par: float | None = None,
    beside: tuple[Mapping[str, Line], str] | None = None,
) -> "Figure":
    """Shares over time, with a line for each name.

    `beside` has lines of plain numbers for some of these names, and their label, for a second plot.
    """
    from matplotlib.ticker import EngFormatter, PercentFormatter

    panels = [(lines, ylabel), beside] if beside else [(lines, ylabel)]
    figure, shares = _figure(4 + 4 * len(panels), 4, len(panels))
    legend: dict[str, Any] = {}
    for axes, (own, label) in zip(figure.axes, panels, strict=True):
        for name, line in own.items():
            number = [*lines].index(name)
            colour, dashes = f"C{number % 10}", ("-", "--", ":")[number // 10 % 3]
            style: dict[str, Any] = {"color": colour, "markevery": [*line.marks]}
            (legend[name],) = axes.plot(line.x, line.y, "o" + dashes, **style)
            if line.band is not None:
                axes.fill_between(line.x, *line.band, color=colour, alpha=0.15, lw=0)
        axes.set(xlabel=xlabel, ylabel=label)
        axes.grid(alpha=0.25)
    entries = [*legend.items()]
    if par is not None:
        entries.append(("par", shares.axhline(par, color="gray", linestyle="--", lw=1)))
    for axes in figure.axes:
        axes.set(xlim=(0, None), ylim=(0, None))
        if axes.get_xlim()[1] >= 10_000:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    shares.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _legend(figure, entries, loc="outside right upper")
    return figure


def heat_map(cells: Mapping[str, Mapping[str, float | None]], par: float) -> "Figure":
    """Shares by row and column: blue below par, and red above."""
    rows, columns = list(cells), list(next(iter(cells.values())))
    rates = np.array([list(row.values()) for row in cells.values()], float)
    figure, axes = _figure(min(3.5 + 0.8 * len(columns), 20), min(1.6 + 0.5 * len(rows), 16))
    reach, is_large = np.nanmax(np.abs(rates - par), initial=0.1), len(columns) > _NUMBERED
    axes.pcolormesh(rates, cmap="RdBu_r", vmin=par - reach, vmax=par + reach, rasterized=is_large)
    for (row, column), rate in () if is_large else np.ndenumerate(rates):
        if not np.isnan(rate):
            ink = "white" if abs(rate - par) > 0.6 * reach else "black"
            axes.text(column + 0.5, row + 0.5, f"{rate:.1%}", ha="center", va="center", color=ink)
    tilted: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    names = [*map(_short, columns)]
    axes.set_xticks(np.arange(len(columns)) + 0.5, names, parse_math=False, **tilted)
    axes.set_yticks(np.arange(len(rows)) + 0.5, [*map(_short, rows)], parse_math=False)
    axes.invert_yaxis()
    return figure


def titled(figure: "Figure", title: str) -> "Figure":
    if title:
        figure.suptitle(title, color="firebrick")
    return figure


def svg(figure: "Figure") -> bytes:
    return _saved(figure, "svg", {"Date": None, "Creator": "kozyri"})


def pdf(figure: "Figure") -> bytes:
    return _saved(figure, "pdf", {"CreationDate": None, "Creator": "kozyri"})


def _figure(width: float, height: float, columns: int = 1) -> tuple["Figure", "Axes"]:
    """A figure with so many plots side by side, and the first of them."""
    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="constrained")
    for axes in figure.subplots(1, columns, squeeze=False)[0]:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes[0]


def _legend(figure: "Figure", entries: Sequence[tuple[str, Any]], **place: Any) -> None:
    handles, names = [handle for _, handle in entries], [_short(name) for name, _ in entries]
    for text in figure.legend(handles, names, frameon=False, **place).get_texts():
        text.set_parse_math(False)


def _short(name: str, most: int = 32) -> str:
    """A long name keeps its end, which is where the paths of runs differ."""
    name = printable(name)
    return name if len(name) <= most else "…" + name[1 - most :]


def _saved(figure: "Figure", form: str, metadata: dict[str, Any]) -> bytes:
    import matplotlib

    stream, title = io.BytesIO(), figure.get_suptitle()
    metadata |= {"Title": title} if title else {}  # A search does not find a PDF's drawn text.
    # Text stays text, so the browser supplies any glyph that Matplotlib's font lacks.
    settings: Any = {"svg.hashsalt": "kozyri", "svg.fonttype": "none", "pdf.fonttype": 42}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(stream, format=form, metadata=metadata)
    return stream.getvalue()
