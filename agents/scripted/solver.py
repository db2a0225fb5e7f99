"""Exact play for two-player `svoi` with a small deck, where each hand can be deduced."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from ...engine.bits import lowest
from ...engine.cards import ACTIONS
from ...engine.deal import deal_exact
from ...engine.keys import find_slot
from ...engine.moves import legal_actions, play, reward
from ...engine.rules import MAX_MOVES, Rules, TakeCount
from ...engine.state import OVER, Array, Seed, blank_state, new_states
from ...engine.turn import Turn
from ...engine.view import deduce, is_consistent, read_view
from ...support.errors import KozyriError
from ...support.jit import jit_allocating
from ..base import Agent
from .retrograde import MAX_RANKS, explore, position_key, solve

_SLOTS = {2: 2**20, 3: 2**25}  # by ranks; the table is kept at most 3/4 full


class Solution(NamedTuple):
    slots: Array
    keys: Array
    values: Array
    lengths: Array


class SolverAgent(Agent):
    """Wins as fast as it can, and loses as slowly. Values ignore the move limit."""

    def __init__(self, rules: Rules, seed: Seed = None) -> None:
        if (rules.game, rules.players) != ("svoi", 2):
            raise KozyriError(
                f"solver plays only two-player svoi, where no card is hidden, and not {rules}"
            )
        if rules.ranks > MAX_RANKS:
            raise KozyriError(
                f"solver needs the house rule ranks=2 or ranks={MAX_RANKS}: with ranks="
                f"{rules.ranks} there are far too many positions"
            )
        super().__init__(rules, seed)
        self._solution = _solve(rules.ranks, rules.take)

    def value(self, observation: dict[str, Any] | Turn) -> float:
        """The mover's reward under best play: 1, -1, or 0 for a draw or endless play."""
        return float(np.nanmax(self.action_values(observation)))

    def action_values(self, observation: dict[str, Any] | Turn) -> Array:
        """The mover's reward after each action under best play; NaN for an illegal action."""
        return self._look_ahead(self._one(observation)[0])[0][0]  # type: ignore[no-any-return]

    def _choose(self, observations: Array, masks: Array) -> Array:
        values, lengths = self._look_ahead(observations)
        return np.nanargmax(values * (2**15 - lengths), axis=1)  # type: ignore[no-any-return]

    def assess(self, observation: dict[str, Any] | Turn) -> tuple[Array, float | None]:
        return super().assess(observation)[0], self.value(observation)

    def _look_ahead(self, observations: Array) -> tuple[Array, Array]:
        values = np.full((len(observations), ACTIONS), np.nan)
        lengths = np.zeros(values.shape)
        states = np.repeat(blank_state(self.rules), 2)
        if not _look_ahead(observations, states, self._solution, values, lengths):
            raise KozyriError(f"this observation cannot arise for the mover in {self.rules}")
        return values, lengths


@functools.lru_cache(maxsize=2)
def _solve(ranks: int, take: tuple[TakeCount, ...]) -> Solution:
    rules = Rules.of("svoi", 2, ranks=ranks, take=take)
    decks = [
        np.ravel([hand, sorted(set(rules.cards) - set(hand))], order="F")
        for hand in itertools.combinations(rules.cards, len(rules.cards) // 2)
    ]
    deals = new_states(rules, len(decks), 0)
    deal_exact(deals, np.array(decks, np.int8))

    room = _SLOTS[ranks] * 3 // 4
    slots, keys = np.full(_SLOTS[ranks], -1, np.int32), np.empty(room, np.int64)
    starts, edges = np.zeros(room + 1, np.int32), np.empty(3 * room, np.int32)
    size = explore(deals, slots, keys, starts, edges)
    if size < 0:
        raise KozyriError(f"solver has room for {room:,} positions, and {rules} has more")
    return Solution(slots, keys[:size], *solve(starts[: size + 1], edges))


@jit_allocating
def _look_ahead(
    observations: Array, states: Array, solution: Solution, values: Array, lengths: Array
) -> bool:
    view, child = states[0], states[1]
    sizes = np.zeros(2, np.int64)
    for row in range(len(observations)):
        unseen = read_view(observations[row], view, sizes)
        if not is_consistent(view, sizes, unseen) or view.mover or view.phase == OVER:
            return False
        deduce(view, sizes, unseen)
        legal = legal_actions(view)
        while legal:
            action = lowest(legal)
            legal &= legal - 1
            states[1] = view
            child.moves, child.max_moves = 0, MAX_MOVES
            play(child, action)
            if child.phase == OVER:
                values[row, action] = reward(child, 0)
                continue
            index = solution.slots[find_slot(solution.slots, solution.keys, position_key(child))]
            if index < 0:
                return False
            values[row, action] = solution.values[index] * (-1 if child.mover else 1)
            lengths[row, action] = solution.lengths[index]
    return True
