"""The two yardsticks: `random` and `greedy`."""

import numpy as np

from ...engine.bits import count, lowest, nth, pack, whole_suit
from ...engine.cards import RANKS, SUITS, TAKE
from ...engine.observation import seat_field_starts
from ...engine.planes import read_mask
from ...engine.state import Array
from ...support.jit import jit, jit_allocating
from ..base import Agent

_SIXES = sum(1 << RANKS * suit for suit in range(SUITS))


class RandomAgent(Agent):
    """Uniform over the legal actions."""

    def _choose(self, observations: Array, masks: Array) -> Array:
        return _uniform(masks, self.random.random(len(masks)))

    def probabilities(self, observations: Array, masks: Array) -> Array:
        return (masks != 0) / np.count_nonzero(masks, axis=1, keepdims=True)  # type: ignore[no-any-return]


class GreedyAgent(Agent):
    """Plays its cheapest legal card, and takes only when it cannot beat. It never changes."""

    def _choose(self, observations: Array, masks: Array) -> Array:
        return _greedy(observations, masks, self.rules.players)


@jit
def cheapest(legal: int, trump: int) -> int:
    """Non-trumps before trumps, then the lowest rank, then the lowest card; `take` comes last."""
    plain = legal & ~whole_suit(trump) & ~(1 << TAKE)
    if not plain:
        return lowest(legal)
    rank = lowest(plain | plain >> RANKS | plain >> 2 * RANKS | plain >> 3 * RANKS)
    return lowest(plain & _SIXES << rank)


@jit_allocating
def _uniform(masks: Array, draws: Array) -> Array:
    actions = np.empty(len(masks), np.int64)
    for row in range(len(masks)):
        legal = read_mask(masks[row])
        actions[row] = nth(legal, int(draws[row] * count(legal)))
    return actions


@jit_allocating
def _greedy(observations: Array, masks: Array, players: int) -> Array:
    start = seat_field_starts(players)[0]
    actions = np.empty(len(masks), np.int64)
    for row in range(len(masks)):
        trump = lowest(pack(observations[row, start : start + SUITS])) % SUITS
        actions[row] = cheapest(read_mask(masks[row]), trump)
    return actions
