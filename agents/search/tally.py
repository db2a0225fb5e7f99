"""Means and standard errors of moves that were tried in the same worlds."""

import numpy as np

from ...engine.state import Array

_IMAGINED = 0.1  # a squared difference that is added, so that a few equal ones prove nothing


class Tally:
    """Sums of the returns of each game's moves. Moves that are still racing share all worlds."""

    def __init__(self, games: int, moves: int) -> None:
        self.worlds = np.zeros((games, moves), np.int64)
        self._totals, self._products = np.zeros((games, moves)), np.zeros((games, moves, moves))

    def add(self, games: Array, tried: Array, returns: Array) -> None:
        """One row for each world."""
        np.add.at(self.worlds, games, tried)
        np.add.at(self._totals, games, returns)
        np.add.at(self._products, games, returns[:, :, None] * returns[:, None])

    @property
    def means(self) -> Array:
        return self._totals / self.worlds.clip(1)  # type: ignore[no-any-return]

    @property
    def errors(self) -> Array:
        return self._error(np.einsum("gaa->ga", self._products), self.means)

    def gap_errors(self, others: Array) -> Array:
        """The standard error of each move's difference from one other move of its game."""
        games, squares = np.arange(len(others)), np.einsum("gaa->ga", self._products)
        squares = squares - 2 * self._products[games, others] + squares[games, others, None]
        return self._error(squares, self.means - self.means[games, others, None])

    def _error(self, squares: Array, means: Array) -> Array:
        spread = (squares - self.worlds * means**2).clip(0) + _IMAGINED
        return np.sqrt(spread) / self.worlds.clip(1)  # type: ignore[no-any-return]
