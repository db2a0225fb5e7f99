"""What the games of a run looked like."""

import numpy as np

from ..engine.state import DRAW, OUTCOMES, UNFINISHED, Array


class Tally:
    """Counts the training games that have ended since it was last read."""

    def __init__(self) -> None:
        self.outcomes = np.zeros(len(OUTCOMES), np.int64)
        self.moves = 0

    def add(self, finished: Array) -> None:
        self.outcomes += np.bincount(finished["outcome"], minlength=len(OUTCOMES))
        self.moves += int(finished["moves"].sum())

    def metrics(self) -> dict[str, float]:
        games = int(self.outcomes.sum())
        if not games:
            return {}
        return {
            "games/draw_rate": float(self.outcomes[DRAW] / games),
            "games/unfinished_rate": float(self.outcomes[UNFINISHED] / games),
            "games/length": self.moves / games,
        }
