"""`level:1` to `level:8`: the third champion, made weaker by slips. None may ever change.

A slip is a legal move at random. The longer a game lasts, the more it favours cheap cards, since
games between players who load any card do not end.
"""

from typing import NamedTuple

import numpy as np

from ..engine.cards import ACTIONS, RANKS, SUITS, TAKE
from ..engine.observation import layout
from ..engine.state import Array, Seed
from ..nn.compiled import sample_slots
from .base import Agent
from .neural import NetworkAgent

GENERATION = "3"


class _Ladder(NamedTuple):
    """How the levels of one game slip.

    Attributes:
        slips: The chance of a slip, at each level.
        take_weight: The weight of a take in an early slip, beside 1 for each card.
        patience: After so many moves, each rank makes a card e times less likely in a slip.
    """

    slips: tuple[float, ...]
    take_weight: float
    patience: int


_LADDERS = {
    "kryt": _Ladder((1.0, 0.72, 0.52, 0.36, 0.23, 0.13, 0.058, 0.0), 0.5, 400),
    "svoi": _Ladder((1.0, 0.7, 0.51, 0.37, 0.265, 0.165, 0.072, 0.0), 0.25, 150),
}
# For each trump, what each action costs: its rank, with trumps above the rest and a take on top.
_COSTS = np.arange(ACTIONS) % RANKS + RANKS * (np.arange(ACTIONS) // RANKS == np.c_[:SUITS])
_COSTS[:, TAKE] = 2 * RANKS


class LevelAgent(Agent):
    def __init__(self, level: int, champion: NetworkAgent, seed: Seed = None) -> None:
        super().__init__(champion.rules, seed)
        self.name = self.identity = f"level:{level}"
        self._champion, self._ladder = champion, _LADDERS[champion.rules.game]
        self._slips = self._ladder.slips[level - 1]

    def probabilities(self, observations: Array, masks: Array) -> Array:
        observations, masks = self._checked(observations, masks)
        best = self._champion.probabilities(observations, masks)
        return self._slips * np.exp(self._slip(observations, masks)) + (1 - self._slips) * best

    def _choose(self, observations: Array, masks: Array) -> Array:
        careful, draws = (
            self.random.random(len(masks)) >= self._slips,
            self.random.random(len(masks)),
        )
        logs = self._slip(observations, masks)
        if len(rows := np.flatnonzero(careful & (masks.sum(axis=1) > 1))):
            logs[rows] = self._champion.judge(observations[rows], masks[rows])[0]
        return sample_slots(logs, masks != 0, draws)

    def _slip(self, observations: Array, masks: Array) -> Array:
        """The log-probability of each action in a slip, as (games, 37)."""
        seen = layout(self.rules.players).decode(observations)
        thrift = (seen["moves"] * self.rules.max_moves / self._ladder.patience) ** 2
        scores = np.where(masks, -thrift * _COSTS[seen["trumps"][:, 0].argmax(axis=1)], -np.inf)
        scores[:, TAKE] += np.log(self._ladder.take_weight)
        scores -= scores.max(axis=1, keepdims=True)
        logs: Array = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
        return logs.astype(np.float32)
