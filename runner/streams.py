"""Random numbers that belong to a game, so that it goes the same way in any batch, or alone."""

from collections.abc import Callable

import numpy as np

from ..engine.state import Array

_STEP = np.uint64(0x9E3779B97F4A7C15)
_DRAWS = 20  # bits, to number the draws of one move


class GameStreams:
    """Stands in for an agent's generator during one batch of moves.

    A number depends on the agent's seed, the deal and the move. Agents draw one for each game of
    the batch, or one for each game in which they have a choice.
    """

    def __init__(self, seed: int, states: Array, rows: Array, masks: Callable[[], Array]) -> None:
        self._seed, self._states, self._rows, self._masks = seed, states, rows, masks
        self._drawn, self._single = 0, list[int]()

    def random(self, size: int) -> Array:
        rows = self._rows if size == len(self._rows) else self._choosing()
        assert len(rows) == size, "an agent must draw for every game, or for each with a choice"
        return (self._next(rows) >> np.uint64(11)) * 2.0**-53

    def integers(self, high: int) -> int:
        """For the next game in which there is a choice."""
        self._single = self._single or self._next(self._choosing())[::-1].tolist()
        return self._single.pop() % high

    def seed(self) -> int:
        """For generators other than this one, in a batch of one game."""
        return int(self._next(self._rows)[0] >> np.uint64(1))

    def _choosing(self) -> Array:
        return self._rows[np.count_nonzero(self._masks(), axis=1) > 1]  # type: ignore[no-any-return]

    def _next(self, rows: Array) -> Array:
        self._drawn += 1
        place = self._states["moves"][rows].astype(np.uint64) << _DRAWS | np.uint64(self._drawn)
        return _mixed(_mixed(self._states["random"][rows] ^ np.uint64(self._seed)) + place * _STEP)


def _mixed(values: Array) -> Array:
    """The output function of SplitMix64."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    mixed: Array = values ^ values >> np.uint64(31)
    return mixed
