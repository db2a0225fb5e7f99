"""A person's level, from their games against the levels, and the level that they should play next.

The *belief* has a chance for each level that the person may have, in tenths. Each game reweighs it
by Bayes' rule. A little of it spreads between games, since people learn, and also get rusty.
"""

import functools

import numpy as np

from ...agents.specs import LEVELS
from ...arena.panel import Rating, load_panel
from ...engine.rules import Rules
from ...engine.state import Array

_LADDER = 1  # The version of the panel whose opponents are the levels.
_TOP = len(LEVELS)
_GRID = np.arange(0.55, _TOP + 1, 0.1)  # A person may be stronger than the top level.
_NEWCOMER = np.exp(-_GRID / 3)  # One who has played no game here is likelier to be a beginner.
# So often for each loss at par, the person turns out to have moved, by about so many levels.
_CHANGE, _STRIDE = 0.04, 1.5
_SURE = 0.7  # The advice moves when it is wrong by this chance.
_RECENT = 10


class Progress:
    """One person at one table.

    Attributes:
        level: The level of the latest game.
        recent: The blame in the latest games in a row against that level.
    """

    def __init__(self, rules: Rules) -> None:
        self.games, self.level, self.recent = 0, 1, list[float]()
        self._rules, self._par = rules, 1 / rules.players
        self._belief = _NEWCOMER / _NEWCOMER.sum()
        self._mean, self._fitting = self._belief @ _GRID, 1

    def add(self, level: int, blame: float) -> None:
        """Count the next game."""
        self.recent = [*(self.recent if level == self.level else []), blame][-_RECENT:]
        self.games, self.level = self.games + 1, level
        # A game at a large table says less, so more of them have to be remembered.
        change, chance = _CHANGE * self._par, _expected_blames(self._rules)[level - 1]
        belief = (1 - change) * self._belief + change * self._belief @ _strides()
        belief *= chance**blame * (1 - chance) ** (1 - blame)
        self._belief = belief = belief / belief.sum()

        # After a game that says little, the spreading alone could move the mean the wrong way.
        mean = belief @ _GRID
        if not ((blame == 0 and mean < self._mean) or (blame == 1 and mean > self._mean)):
            self._mean = mean

        middle = min(round(_GRID[belief.cumsum().searchsorted(0.5)]), _TOP)
        above, below = belief[self._fitting + 0.5 < _GRID], belief[self._fitting - 0.5 > _GRID]
        if blame < self._par and above.sum() > _SURE and self.games > self._rules.players:
            self._fitting = max(self._fitting, min(middle, level + 1))  # One climbs step by step.
        elif blame > self._par and below.sum() > _SURE:
            self._fitting = middle
        if len(self.recent) == _RECENT and self.advised == level:  # The person has settled there.
            self._fitting = level

    @property
    def rating(self) -> Rating:
        low, high = np.interp([0.025, 0.975], self._belief.cumsum(), _GRID)
        ends = min(low, self._mean), max(high, self._mean)
        return Rating(*np.clip([self._mean, *ends], 1, _TOP).tolist())

    @property
    def advised(self) -> int:
        """The level that fits, unless it points against the recent games, which are shown too."""
        advised, excess = self._fitting, round(sum(self.recent) - self._par * len(self.recent), 6)
        # At a large table even a weak player often escapes, so it takes more games to say so.
        if excess <= 0 and len(self.recent) >= self._rules.players - 1:
            advised = max(advised, self.level)
        if excess >= 0 or self.recent[-1] == 1:
            advised = min(advised, self.level)
        return advised


@functools.cache
def _strides() -> Array:
    """The chance that a change leads from each level to each other, (grid, grid)."""
    away = np.exp(-((np.subtract.outer(_GRID, _GRID) / _STRIDE) ** 2) / 2)
    strides: Array = away / away.sum(axis=1, keepdims=True)
    return strides


@functools.cache
def _expected_blames(rules: Rules) -> Array:
    """The blame that a person of each level expects against each level, (levels, grid).

    Its log-odds are those of par, plus the steps between the two levels. The benchmark has
    measured the steps, at this table or at the nearest smaller one.
    """
    scale = load_panel(_LADDER).scale
    tables = (str(Rules.of(rules.game, players)) for players in range(rules.players, 1, -1))
    measured = np.array(next(scale[table] for table in tables if table in scale))
    weaker, stronger = (np.log(side / (1 - side)) for side in map(measured.diagonal, (1, -1)))
    steps = (weaker - stronger) / 2
    # The first and the last step go on beyond the ladder.
    ladder = np.cumsum([0, steps[0], *steps, steps[-1]])
    gaps = np.interp(_GRID, np.arange(_TOP + 2), ladder) - ladder[1:-1, None]
    blames: Array = 1 / (1 + (rules.players - 1) * np.exp(gaps))
    return blames
