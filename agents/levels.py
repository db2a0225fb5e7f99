"""`level:1` to `level:8`: the third champion, made weaker by slips. None may ever change.

A slip is a legal card at random. It is seldom a take, or the weak levels' games would not end.
"""

import numpy as np

from ..engine.cards import TAKE
from ..engine.state import Array, Seed
from .base import Agent
from .networks import NetworkAgent, sample_slots

GENERATION = "3"
# The chance of a slip at each level, in each game.
_SLIPS = {
    "kryt": (1.0, 0.8, 0.6, 0.43, 0.29, 0.17, 0.08, 0.0),
    "svoi": (1.0, 0.8, 0.6, 0.43, 0.29, 0.17, 0.08, 0.0),
}
_TAKE_WEIGHT = 0.1  # in a slip, beside 1 for each card


class LevelAgent(Agent):
    def __init__(self, level: int, champion: NetworkAgent, seed: Seed = None) -> None:
        super().__init__(champion.rules, seed)
        self.name = self.identity = f"level:{level}"
        self._champion, self._slips = champion, _SLIPS[champion.rules.game][level - 1]

    def probabilities(self, observations: Array, masks: Array) -> Array:
        observations, masks = self._checked(observations, masks)
        best = self._champion.probabilities(observations, masks)
        return self._slips * _slip(masks) + (1 - self._slips) * best

    def _choose(self, observations: Array, masks: Array) -> Array:
        careful, draws = (
            self.random.random(len(masks)) >= self._slips,
            self.random.random(len(masks)),
        )
        with np.errstate(divide="ignore"):
            logs = np.log(_slip(masks))
        if len(rows := np.flatnonzero(careful & (masks.sum(axis=1) > 1))):
            logs[rows] = self._champion.judge(observations[rows], masks[rows])[0]
        return sample_slots(logs, masks != 0, draws)


def _slip(masks: Array) -> Array:
    weights: Array = (masks != 0).astype(np.float32)
    weights[:, TAKE] *= _TAKE_WEIGHT
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
