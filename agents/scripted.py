"""The scripted agents: `random`, `greedy` and `counter`."""

import numpy as np

from ..engine.bits import count, lowest, nth, pack, read_mask, whole_suit
from ..engine.cards import RANKS, SUITS, TAKE
from ..engine.moves import take_size
from ..engine.observation import seat_field_starts
from ..engine.state import RESPOND, Array, State, blank_state
from ..engine.view import chance_unbeaten, deduce, next_rival, read_view
from ..support.jit import jit
from .base import Agent

_SIXES = sum(1 << RANKS * suit for suit in range(SUITS))

# The weights of `counter`.
TRUMP_WORTH = 16  # on top of its rank, so that trumps are spent last
SPARE_BONUS = 3  # for playing a card while a higher one still guards its suit
STOPPER_BONUS = 6  # for loading a card that the next player cannot beat
LOAD_SHARE = 0.6  # of the worth of the load that beating will force from a small hand
TAKE_COST = 25
COST_PER_CARD = 4
STOCK_RELIEF = 1.3  # for each card in the stock: early on, there is time to shed again
TRUMP_GAIN = 12  # for each trump picked up while the stock lasts
UNCOVER_BONUS = 25  # for uncovering a card that the next player cannot beat
PATIENCE = 200  # moves, after which it takes only when it must, so that games end


class RandomAgent(Agent):
    """Plays each legal action with the same probability."""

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
    """The cheapest of a set of actions: plain before trump, then by rank, and `take` last."""
    plain = legal & ~whole_suit(trump) & ~(1 << TAKE)
    if not plain:
        return lowest(legal)
    rank = lowest(plain | plain >> RANKS | plain >> 2 * RANKS | plain >> 3 * RANKS)
    return lowest(plain & _SIXES << rank)


@jit
def _uniform(masks: Array, draws: Array) -> Array:
    actions = np.empty(len(masks), np.int64)
    for row in range(len(masks)):
        legal = read_mask(masks[row])
        actions[row] = nth(legal, int(draws[row] * count(legal)))
    return actions


@jit
def _greedy(observations: Array, masks: Array, players: int) -> Array:
    start = seat_field_starts(players)[0]
    actions = np.empty(len(masks), np.int64)
    for row in range(len(masks)):
        trump = lowest(pack(observations[row, start : start + SUITS])) % SUITS
        actions[row] = cheapest(read_mask(masks[row]), trump)
    return actions


class CounterAgent(Agent):
    """Scores each legal action by what is publicly known, and plays the best.

    Scores are in ranks, and giving up a card costs its worth. The weights were fitted against
    `greedy` on both games, and rounded.
    """

    def _choose(self, observations: Array, masks: Array) -> Array:
        return _choose(blank_state(self.rules), observations, masks)


@jit
def _worth(card: int, trump: int) -> int:
    return card % RANKS + (TRUMP_WORTH if card // RANKS == trump else 0)


@jit
def _score_card(view: State, sizes: Array, unseen: int, card: int) -> float:
    rest, trump = view.hands[0] & ~(1 << card), view.trumps[0]
    score = float(-_worth(card, trump))
    if (rest & whole_suit(card // RANKS)) >> card:
        score += SPARE_BONUS
    if view.phase != RESPOND:
        score += STOPPER_BONUS * chance_unbeaten(view, sizes, unseen, next_rival(view), card)
    elif view.stock_size:
        score -= LOAD_SHARE * _worth(cheapest(rest, trump), trump)
    return score


@jit
def _score_take(view: State, sizes: Array, unseen: int) -> float:
    if sizes[0] <= 2 and not view.stock_size:
        return -np.inf  # to beat and load is to go out
    if view.moves >= PATIENCE:
        return -np.inf
    taken = take_size(view)
    left = view.pile_size - taken
    score = STOCK_RELIEF * view.stock_size - TAKE_COST - COST_PER_CARD * taken
    if view.stock_size:
        for position in range(left, view.pile_size):
            score += TRUMP_GAIN * (view.pile[position] // RANKS == view.trumps[0])
    if left:
        uncovered = view.pile[left - 1]
        score += UNCOVER_BONUS * chance_unbeaten(view, sizes, unseen, next_rival(view), uncovered)
    return float(score)


@jit
def _choose(blank: Array, observations: Array, masks: Array) -> Array:
    views, sizes = blank.copy(), np.zeros(blank[0].players, np.int64)
    actions = np.empty(len(masks), np.int64)
    for row in range(len(masks)):
        legal = read_mask(masks[row])
        actions[row] = lowest(legal)
        if count(legal) == 1:
            continue
        view = views[0]
        unseen = deduce(view, sizes, read_view(observations[row], view, sizes))
        best = -np.inf
        while legal:
            action = lowest(legal)
            legal &= legal - 1
            if action == TAKE:
                score = _score_take(view, sizes, unseen)
            else:
                score = _score_card(view, sizes, unseen, action)
            if score > best:
                best, actions[row] = score, action
    return actions
