"""Exact play for two-player `svoi` with a small deck, where each hand can be deduced.

Retrograde analysis lists every reachable position, and values them from the ends of games back.
A position is known by a key in which the mover is seat 0, the mover's trump is suit 0 and the
rival's is suit 1, so one table serves either seat and any choice of trumps.
"""

import dataclasses
import functools
import itertools
from typing import Any, NamedTuple, Self

import numpy as np

from ..engine.bits import count, has, lowest
from ..engine.cards import ACTIONS, RANKS, SUITS
from ..engine.deal import deal_exact
from ..engine.keys import find_slot
from ..engine.moves import legal_actions, play, reward
from ..engine.observation import MOVES
from ..engine.rules import MAX_MOVES, Rules
from ..engine.state import OVER, RUNNING, Array, Seed, State, blank_state, new_states
from ..engine.turn import Turn
from ..engine.view import deduce, is_consistent, read_view
from ..support.errors import KozyriError
from ..support.jit import jit
from .base import Agent

_SLOTS = {2: 2**20, 3: 2**25}  # by ranks; the table is kept at most 3/4 full
MAX_RANKS = 3  # a key has four bits for each card
_HELD, _RIVALS = 14, 15  # in place of a card's position in the pile
_PHASE_SHIFT = 4 * SUITS * MAX_RANKS

# An edge is a child's index times two, plus one if the mover changes; or else a final result.
_LOST, _DRAWN, _WON = -1, -2, -3


class Solution(NamedTuple):
    """A hash table of positions, as `find_slot` reads it, with the results of `solve`."""

    slots: Array
    keys: Array
    values: Array
    lengths: Array


class SolverAgent(Agent):
    """Plays perfectly: it gets out as fast as it can, and loses as slowly.

    A game that the loser can drag out past the move limit is worth 0. Up to symmetry, `ranks=2`
    has 5,749 positions. `ranks=3` has 15,914,720, which take about 650 MB in each process.
    """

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
        # One solution serves any trumps and move limit, and the old pile needs a third player.
        usual = Rules.of("svoi", 2)
        same = {key: getattr(usual, key) for key in ("trumps", "max_moves", "old_pile")}
        self._solution = _solve(dataclasses.replace(rules, **same))

    def at(self, rules: Rules) -> Self:
        if (twin := super().at(rules)) is not self:
            twin._solution = SolverAgent(rules)._solution
        return twin

    def value(self, observation: dict[str, Any] | Turn) -> float:
        """The mover's reward under best play: 1, -1, or 0 for a draw or an unfinished game."""
        return float(np.nanmax(self.action_values(observation)))

    def action_values(self, observation: dict[str, Any] | Turn) -> Array:
        """The mover's reward after each action under best play, (37,), or NaN if illegal."""
        agent = self._for(observation)
        return agent._within_limit(agent._one(observation)[0])[0]  # type: ignore[no-any-return]

    def _within_limit(self, observations: Array) -> Array:
        """`action_values` for each game, (games, 37)."""
        (values, lengths), limit = self._look_ahead(observations), self.rules.max_moves
        left = limit - (observations[:, MOVES, None].astype(np.float64) * limit).round()
        return np.where(lengths < left, values, 0)

    def _choose(self, observations: Array, masks: Array) -> Array:
        values, lengths = self._look_ahead(observations)
        return np.nanargmax(values * (2**15 - lengths), axis=1)  # type: ignore[no-any-return]

    def _assess_batch(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        values = np.nanmax(self._within_limit(observations), axis=1)
        return super()._assess_batch(observations, masks)[0], np.outer(values, [1, -1])

    def _look_ahead(self, observations: Array) -> tuple[Array, Array]:
        values = np.full((len(observations), ACTIONS), np.nan)
        lengths = np.zeros(values.shape)
        states = np.repeat(blank_state(self.rules), 2)
        if not _look_ahead(observations, states, self._solution, values, lengths):
            raise KozyriError(f"this observation cannot arise for the mover in {self.rules}")
        return values, lengths


@functools.lru_cache(maxsize=2)
def _solve(rules: Rules) -> Solution:
    decks = [
        np.ravel([hand, sorted(set(rules.cards) - set(hand))], order="F")
        for hand in itertools.combinations(rules.cards, len(rules.cards) // 2)
    ]
    deals = new_states(rules, len(decks), 0)
    deal_exact(deals, np.array(decks, np.int8))

    room = _SLOTS[rules.ranks] * 3 // 4
    slots, keys = np.full(_SLOTS[rules.ranks], -1, np.int32), np.empty(room, np.int64)
    starts, edges = np.zeros(room + 1, np.int32), np.empty(3 * room, np.int32)
    size = explore(deals, slots, keys, starts, edges)
    if size < 0:
        raise KozyriError(f"solver has room for {room:,} positions, and {rules} has more")
    return Solution(slots, keys[:size], *solve(starts[: size + 1], edges))


@jit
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


@jit
def position_key(state: State) -> int:
    ranks, six = count(state.deck) // SUITS, lowest(state.deck)
    own, rivals = state.trumps[state.mover], state.trumps[1 - state.mover]
    places = 0
    for suit in range(SUITS):
        for rank in range(ranks):
            held = has(state.hands[state.mover], RANKS * suit + six + rank)
            places |= (_HELD if held else _RIVALS) << 4 * (MAX_RANKS * suit + rank)
    for position in range(state.pile_size):
        suit, rank = divmod(state.pile[position], RANKS)
        places ^= (_RIVALS ^ position) << 4 * (MAX_RANKS * suit + rank - six)

    width = 4 * MAX_RANKS
    plain = ((1 << SUITS) - 1) & ~(1 << own | 1 << rivals)
    one = places >> width * lowest(plain) & (1 << width) - 1
    other = places >> width * lowest(plain & plain - 1) & (1 << width) - 1
    key = max(one, other) << width | min(one, other)  # the two plain suits are interchangeable
    key = key << width | places >> width * rivals & (1 << width) - 1
    key = key << width | places >> width * own & (1 << width) - 1
    return int(key | state.phase << _PHASE_SHIFT)


@jit
def _restore(state: State, key: int) -> None:
    """Put a state into the position that a key stands for."""
    state.hands[0] = state.hands[1] = state.pile_size = state.moves = state.mover = 0
    state.trumps[0], state.trumps[1] = 0, 1
    state.holding, state.outcome, state.phase = 3, RUNNING, key >> _PHASE_SHIFT
    for suit in range(SUITS):
        for rank in range(count(state.deck) // SUITS):
            card = RANKS * suit + lowest(state.deck) + rank
            place = key >> 4 * (MAX_RANKS * suit + rank) & 15
            if place >= _HELD:
                state.hands[place - _HELD] |= 1 << card
            else:
                state.pile[place] = card
                state.pile_size += 1


@jit
def explore(deals: Array, slots: Array, keys: Array, starts: Array, edges: Array) -> int:
    """List the positions that follow from `deals`. Returns their number, or -1 if room runs out.

    The edges of position i, one for each legal action, are `edges[starts[i] : starts[i + 1]]`.
    """
    size = 0
    for row in range(len(deals)):
        size = _note(slots, keys, position_key(deals[row]), size)[1]
    pair = deals[:2].copy()
    parent, child = pair[0], pair[1]
    index = edge = 0
    while index < size:
        _restore(parent, keys[index])
        legal = legal_actions(parent)
        if size + count(legal) > len(keys) or edge + count(legal) > len(edges):
            return -1
        while legal:
            pair[1] = parent
            play(child, lowest(legal))
            legal &= legal - 1
            if child.phase == OVER:
                edges[edge] = _DRAWN - round(reward(child, 0))
            else:
                target, size = _note(slots, keys, position_key(child), size)
                edges[edge] = 2 * target + child.mover
            edge += 1
        index += 1
        starts[index] = edge
    return size


@jit
def _note(slots: Array, keys: Array, key: int, size: int) -> tuple[int, int]:
    """Add a key to the table if it is new. Returns its index, and the table's size."""
    slot = find_slot(slots, keys, key)
    if slots[slot] < 0:
        slots[slot], keys[size] = size, key
        size += 1
    return int(slots[slot]), size


@jit
def solve(starts: Array, edges: Array) -> tuple[Array, Array]:
    """Each position's value for its mover, and the moves to the end where that is not 0.

    Round k settles the positions that end in k moves. What no round settles is a draw or
    endless play, since neither seat can force more, and is worth 0.
    """
    size = len(starts) - 1
    values, lengths = np.zeros(size, np.int8), np.zeros(size, np.int16)
    length = 0
    while True:
        length += 1
        settled = 0
        for index in range(size):
            if values[index]:
                continue
            best = -1
            for edge in edges[starts[index] : starts[index + 1]]:
                if edge < 0:
                    best = max(best, _DRAWN - edge)
                elif lengths[edge >> 1] == length:
                    best = max(best, 0)
                else:
                    best = max(best, -values[edge >> 1] if edge & 1 else values[edge >> 1])
            if best:
                values[index], lengths[index] = best, length
                settled += 1
        if not settled:
            return values, lengths
