"""The scale of ratings: an agent rates as the level that would take as much blame in its games.

`scale.json` has the blame of each level against each, at every table of a suite. It never changes.
"""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...engine.rules import Rules
from ...engine.state import Array
from ..statistics import rate_interval

SCALE_FILE = Path(__file__).with_name("scale.json")
LOWEST, HIGHEST = -10.0, 20.0  # the ratings of an agent that loses every game, and none
_RAREST = 0.001


class Rating(NamedTuple):
    """In levels, with a 95% interval."""

    rating: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.rating:.1f} ({self.low:.1f} to {self.high:.1f})"


class Sums(NamedTuple):
    """Of independent samples of blame against one level."""

    samples: int
    total: float
    squares: float


def rate(rules: Rules, blames: Mapping[int, Sequence[float]]) -> Rating | None:
    """From the blame in each game against each level. None with no games, or no scale there."""
    sums = {n: Sums(len(b), sum(b), sum(x * x for x in b)) for n, b in blames.items() if len(b)}
    return rating_of(rules, sums) if sums and str(rules) in _scales() else None


def rating_of(rules: Rules, sums: Mapping[int, Sums]) -> Rating:
    counts, totals, squares = np.array([*sums.values()], float).T
    count, total = counts.sum(), totals.sum()
    # The levels that were met are given, so only the spread against each is chance.
    within = (squares - totals**2 / counts).sum()
    low, high = rate_interval(count, total, within + total**2 / count)
    expected = _scales()[str(rules)][:, [level - 1 for level in sums]] @ counts / count
    return Rating(*(_level_with(float(blame), expected) for blame in (total / count, high, low)))


def _level_with(blame: float, expected: Array) -> float:
    """By log-odds: between the two nearest levels, or beyond the ladder at its mean step."""
    if not 0 < blame < 1:
        return LOWEST if blame else HIGHEST
    strength = np.log(1 / blame - 1)
    # Against a far rival, chance may swap two levels.
    ladder = np.maximum.accumulate(np.log(1 / expected.clip(_RAREST, 1 - _RAREST) - 1))
    step = (ladder[-1] - ladder[0]) / (len(ladder) - 1)
    beyond = (strength - strength.clip(ladder[0], ladder[-1])) / step
    level = np.interp(strength, ladder, np.arange(1, len(ladder) + 1)) + beyond
    return float(level.clip(LOWEST, HIGHEST))


@functools.cache
def _scales() -> dict[str, Array]:
    """For each table: (level that sits alone, level of its rivals)."""
    return {name: np.array(rows) for name, rows in json.loads(SCALE_FILE.read_bytes()).items()}
