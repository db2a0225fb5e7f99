"""The tables and warnings that rankings, scorecards, leagues and comparisons have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from ..agents.calls import Usage
from ..agents.chat import PROMPT_VERSION
from ..engine import observation
from ..engine.state import Array
from ..report import plots
from ..report.result import Illustration
from ..report.tables import Table
from ..support import __version__
from ..support.outputs import Kind
from .statistics import cycles, rate_interval

MANY_UNFINISHED = 0.05
CROSS_PLAY = Kind("cross-play table", rb"(?s)\Aagent,.*\r\n.*,([01]\.\d+|True)?\r\n")

CrossPlay = dict[str, dict[str, float | None]]


@dataclass(frozen=True)
class Gap:
    """How far an agent is behind its neighbour: in loss rate in a ranking, or in a league's points.

    Attributes:
        better: The label of the one that is ahead.
        worse: The label of the next.
        difference: The gap. `low` and `high` are its 95% interval.
        distinct: Whether the interval leaves out 0.
    """

    better: str
    worse: str
    difference: float
    low: float
    high: float
    distinct: bool


def cross_play_of(after: Array, rows: Mapping[str, int], columns: Mapping[str, int]) -> CrossPlay:
    """From `after`, (3, agents, agents): the number, sum and squares of a's losses just after b."""
    count, total, _ = after
    return {
        row: {
            column: float(total[a, b] / count[a, b]) if count[a, b] else None
            for column, b in columns.items()
        }
        for row, a in rows.items()
    }


def cross_play_blocks(cells: CrossPlay, players: int) -> tuple[Illustration, Table]:
    meaning = "against the column" if players == 2 else "when the column sits before it"
    title = f"Loss rate of the row {meaning}"
    numbers = [f"({place})" for place in range(1, len(cells) + 1)]
    rows = [
        [f"{number} {label}", *("-" if rate is None else f"{rate:.1%}" for rate in rates.values())]
        for number, (label, rates) in zip(numbers, cells.items(), strict=True)
    ]
    return (
        Illustration(f"{title}; blue is below par", lambda: plots.heat_map(cells, 1 / players)),
        Table(title, ["agent", *numbers], rows, folded=True),
    )


def cross_play_rows(cells: CrossPlay) -> list[list[Any]]:
    rows = ([label, *rates.values()] for label, rates in cells.items())
    return [["agent", *next(iter(cells.values()))], *rows]


def usage_tables(usage: Mapping[str, Usage]) -> list[Table]:
    """One table of the language models among the agents, or none."""
    models = {
        label: used
        for label, used in usage.items()
        if used.prompt_tokens or label.lower().startswith("llm:")  # Some servers count no tokens.
    }
    header = ["agent", "calls", "retries", "prompt tokens", "completion tokens", "random moves"]
    rows = [[label, *(f"{count:,}" for count in used)] for label, used in models.items()]
    return [Table("Calls", header, rows)] if rows else []


def illegal_warnings(usage: Mapping[str, Usage]) -> list[str]:
    return [
        f"{label} chose {used.illegal_moves:,} illegal moves, and random legal ones were played in "
        "their place."
        for label, used in usage.items()
        if used.illegal_moves
    ]


def cycle_warnings(labels: Sequence[str], after: Array) -> list[str]:
    """A warning for each group that beats itself in a circle. `after` is as for `cross_play_of`."""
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


def versions() -> dict[str, Any]:
    """The versions of all that a result may depend on."""
    libraries = {name: metadata.version(name) for name in ("numpy", "numba", "torch")}
    own = {"kozyri": __version__, "environment": observation.VERSION, "llm_prompt": PROMPT_VERSION}
    return own | libraries


def versions_line() -> str:
    return "Versions: " + ", ".join(f"{name} {version}" for name, version in versions().items())
