"""A *panel*: a suite's frozen opponents, and the scale that turns their games into levels.

An agent rates as the level that would take as much blame in its games. Each file in `panels` is one
version, and never changes. Version 1 is the eight levels themselves.
"""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..engine.rules import Rules
from ..engine.state import Array
from .statistics import rate_interval

FOLDER = Path(__file__).with_name("panels")
LOWEST, HIGHEST = -10.0, 20.0  # the ratings of an agent that loses every game, and none
_RAREST = 0.001


class Rating(NamedTuple):
    """A rating in levels, with its 95% interval."""

    rating: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.rating:.1f} ({self.low:.1f} to {self.high:.1f})"


class Sums(NamedTuple):
    """The number, sum and squares of independent samples against one opponent."""

    samples: int
    total: float
    squares: float


class Panel(NamedTuple):
    """One version.

    Attributes:
        opponents: Their specs.
        scale: By table, (8, opponents): each level's blame, alone against copies of each.
        reference: By table, the ratings of the bundled agents.
    """

    opponents: list[str]
    scale: dict[str, list[list[float]]]
    reference: dict[str, dict[str, list[float]]]

    def rating(self, rules: Rules, blames: Mapping[str, Sums]) -> Rating:
        """From the blame against some or all of the opponents."""
        counts, totals, squares = np.array([*blames.values()], float).T
        count, total = counts.sum(), totals.sum()
        # The opponents are given, so only the spread against each is chance.
        within = (squares - totals**2 / counts).sum()
        low, high = rate_interval(count, total, within + total**2 / count)
        met = [self.opponents.index(name) for name in blames]
        expected = np.array(self.scale[str(rules)])[:, met] @ counts / count
        return Rating(*(_level_with(float(each), expected) for each in (total / count, high, low)))


@functools.cache
def load_panel(version: int) -> Panel:
    return Panel(**json.loads((FOLDER / f"{version}.json").read_bytes()))


def _level_with(blame: float, expected: Array) -> float:
    """The level that takes this blame, given what each level is `expected` to take, as (8,).

    It is interpolated by log-odds, and goes on beyond the ladder at the ladder's mean step.
    """
    if not 0 < blame < 1:
        return LOWEST if blame else HIGHEST
    strength = np.log(1 / blame - 1)
    # Against a far rival, chance may swap two levels.
    ladder = np.maximum.accumulate(np.log(1 / expected.clip(_RAREST, 1 - _RAREST) - 1))
    step = (ladder[-1] - ladder[0]) / (len(ladder) - 1)
    beyond = (strength - strength.clip(ladder[0], ladder[-1])) / step
    level = np.interp(strength, ladder, np.arange(1, len(ladder) + 1)) + beyond
    return float(level.clip(LOWEST, HIGHEST))
