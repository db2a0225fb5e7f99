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
_GRID = np.arange(0.55, _TOP + 0.5, 0.1)
_NEWCOMER = np.exp(-_GRID / 1.5)  # Most who have played no game here are beginners.
_CHANGE, _STRIDE = 0.02, 1.5  # So often, a game finds the person about so many levels away.
_SURE = 0.7  # The advice moves when it is wrong by this chance.
_RECENT = 10


class Progress:
    """One person at one table.

    Attributes:
        advised: The level to play next.
        level: The level of the latest game.
        recent: The blame in the latest games in a row against that level.
    """

    def __init__(self, rules: Rules) -> None:
        self.advised, self.level, self.recent = 1, 1, list[float]()
        self._rules, self._belief = rules, _NEWCOMER / _NEWCOMER.sum()
        self._mean = self._belief @ _GRID

    def add(self, level: int, blame: float) -> None:
        """Count the next game."""
        chance = _expected_blames(self._rules)[level - 1]
        belief = (self._belief @ _spread()) * chance**blame * (1 - chance) ** (1 - blame)
        self._belief = belief / belief.sum()
        # After a game that says little, the spreading alone could move the mean the wrong way.
        least, most = self._mean if blame == 0 else 0, self._mean if blame == 1 else np.inf
        self._mean = min(max(self._belief @ _GRID, least), most)
        self.recent = [*(self.recent if level == self.level else []), blame][-_RECENT:]
        self.level = level
        self.advised = self._advice(blame)

    @property
    def rating(self) -> Rating:
        low, high = np.interp([0.025, 0.975], self._belief.cumsum(), _GRID)
        ends = min(low, self._mean), max(high, self._mean)
        return Rating(*np.clip([self._mean, *ends], 1, _TOP).tolist())

    def _advice(self, blame: float) -> int:
        belief, advised, par = self._belief, self.advised, 1 / self._rules.players
        middle = round(_GRID[belief.cumsum().searchsorted(0.5)])
        if blame < par and belief[advised + 0.5 < _GRID].sum() > _SURE:
            advised = max(advised, min(middle, self.level + 1))  # One climbs a step at a time.
        elif blame > par and belief[advised - 0.5 > _GRID].sum() > _SURE:
            advised = middle
        # Whatever older games say, the advice never points against those that are shown beside it.
        excess = round(sum(self.recent) - par * len(self.recent), 6)
        if excess < 0:
            advised = max(advised, self.level)
        return min(advised, self.level) if excess > 0 or blame == 1 else advised


@functools.cache
def _spread() -> Array:
    """The chance to go from each level to each other between two games, (grid, grid)."""
    away = np.exp(-((np.subtract.outer(_GRID, _GRID) / _STRIDE) ** 2) / 2)
    spread: Array = _CHANGE * away / away.sum(axis=1, keepdims=True)
    return spread + (1 - _CHANGE) * np.eye(len(_GRID))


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
