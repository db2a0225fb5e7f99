"""Sampling *worlds*: whole games that fit an observation, in which the observer is seat 0.

Under a belief, a world's chance is in proportion to the product of the weights of the places where
its unseen cards lie. A table counts the weight of all the ways to deal the first so many cards, and
a world is drawn by walking back through it. So the draw is exact, and nothing is tried twice.
"""

import numpy as np

from ..support.errors import KozyriError
from ..support.jit import jit
from .bits import count, has, lowest
from .cards import CARDS, RANKS
from .keys import mix
from .observation import MOVES, observe
from .rules import Rules
from .state import LOAD, OVER, Array, State, blank_state, random_share
from .view import deal_unseen, is_consistent, read_view

_SLIGHTEST = 1e-250  # Below this total weight, the table may have lost terms to rounding.


def deal_worlds(rules: Rules, states: Array, observations: Array, weights: Array | None) -> None:
    """Make each of `states` a world, with a stream of its own. Any observation is safe to give.

    Args:
        states: (rows, worlds) copies of one game that has its rules and a stream.
        observations: (rows, size) float32.
        weights: (rows, players, 36) float64, finite and not negative.
    """
    sizes, unseen = (
        np.empty((len(states), rules.players), np.int64),
        np.empty(len(states), np.int64),
    )
    if (row := _read_views(states, observations, sizes, unseen)) >= 0:
        raise foreign(row, rules)
    for row in np.flatnonzero(states["phase"][:, 0] == OVER)[:1]:
        raise KozyriError(f"the game in row {row} is over, so there is nothing to sample")
    if weights is not None and (row := _give_all_by_weight(states, sizes, unseen, weights)) >= 0:
        raise KozyriError(f"the weights of row {row} rule out every way to deal its unseen cards")
    _deal_the_rest(states, sizes, unseen)


def check_table(rules: Rules, observations: Array) -> None:
    """Refuse any of `observations` (rows, size) that cannot arise at this table.

    The move count is a share of any limit, and is not checked. Nor is a game that is over.
    """
    if (row := _first_foreign(observations, blank_state(rules))) >= 0:
        raise foreign(row, rules)


def foreign(row: int, rules: Rules) -> KozyriError:
    advice = "check the game, the players and the house rules"
    return KozyriError(f"row {row} is not an observation of {rules}; {advice}")


@jit
def _read_views(states: Array, observations: Array, sizes: Array, unseen: Array) -> int:
    """Make each state a view. Returns the first row that is not consistent, or -1."""
    for row in range(len(states)):
        unseen[row] = read_view(observations[row], states[row, 0], sizes[row])
        if not is_consistent(states[row, 0], sizes[row], unseen[row]):
            return row
        stream = states[row, 0].random
        for world in range(states.shape[1]):
            states[row, world] = states[row, 0]
            if row or world:  # NumPy's seeding of each would take as long as its deal.
                states[row, world].random = mix(stream, row * states.shape[1] + world)
    return -1


@jit
def _deal_the_rest(states: Array, sizes: Array, unseen: Array) -> None:
    for row in range(len(states)):
        for world in range(states.shape[1]):
            state, cards = states[row, world], unseen[row]
            for seat in range(1, state.players):
                cards &= ~state.hands[seat]
            deal_unseen(state, sizes[row], cards)


@jit
def _give_all_by_weight(states: Array, sizes: Array, unseen: Array, weights: Array) -> int:
    """Returns the first row whose weights allow no world, or -1."""
    for row in range(len(states)):
        if not _give_by_weight(states[row], sizes[row], unseen[row], weights[row]):
            return row
    return -1


@jit
def _give_by_weight(views: Array, sizes: Array, unseen: int, weights: Array) -> bool:
    """Fill the hands about which `weights` (players, 36) has an opinion. False if none can be.

    The *places* are those hands, and then all the rest together, which is dealt uniformly later.
    """
    cards = np.empty(count(unseen), np.int64)
    for index in range(len(cards)):
        cards[index] = lowest(unseen)
        unseen &= unseen - 1
    seats, room = np.empty_like(sizes), np.empty_like(sizes)
    odds, rest = np.ones((len(cards), len(sizes))), 0
    for seat in range(1, len(sizes)):
        missing, has_opinion = sizes[seat] - count(views[0].hands[seat]), False
        for card in cards:
            has_opinion |= weights[seat, card] != 1
        if missing and has_opinion:
            # A hand has a fixed size, so its weights may be scaled to keep their products near 1.
            unit = _nth_largest(weights[seat], cards, missing)
            if not unit:
                return False
            for index, card in enumerate(cards):
                odds[index, rest] = min(weights[seat, card] / unit, 1 / _SLIGHTEST)
            seats[rest], room[rest] = seat, missing
            rest += 1
    room[rest] = len(cards)
    for place in range(rest):
        room[rest] -= room[place]

    strides, totals = _totals(odds, room[: rest + 1])
    if not totals[-1] > _SLIGHTEST:
        return False
    left = np.empty_like(strides)
    for view in views:
        entry, wanted = len(totals) - 1, len(cards) - room[rest]
        for place in range(rest + 1):
            left[place] = room[place]
        for index in range(len(cards) - 1, -1, -1):
            if not wanted:
                break
            share, chosen = random_share(view) * totals[entry], rest
            for place in range(rest, -1, -1):
                part = odds[index, place] * totals[entry - strides[place]] if left[place] else 0.0
                if part:  # If rounding leaves some of the share over, the last such place has it.
                    chosen, share = place, share - part
                    if share < 0:
                        break
            entry -= strides[chosen]
            left[chosen] -= 1
            if chosen < rest:
                view.hands[seats[chosen]] |= 1 << cards[index]
                wanted -= 1
    return True


@jit
def _nth_largest(weights: Array, cards: Array, place: int) -> float:
    """Among the weights of these cards, the one in this place, counted from 1."""
    found = np.inf
    while place > 0:
        above, found = found, 0.0
        for card in cards:
            found = max(found, weights[card] if weights[card] < above else 0.0)
        for card in cards:
            place -= weights[card] == found
    return found


@jit
def _totals(odds: Array, room: Array) -> tuple[Array, Array]:
    """For each count of cards in each place, the weight of all the ways to deal the first cards so.

    `odds` is (cards, at least places), and each card's are scaled here so that the largest is 1.
    The counts are the digits of an index into the totals, and the strides are their place values.
    """
    for card in range(len(odds)):
        largest = _SLIGHTEST
        for place in range(len(room)):
            largest = max(largest, odds[card, place] if room[place] else 0)
        for place in range(len(room)):
            odds[card, place] /= largest
    strides, counts, size = np.empty_like(room), np.zeros_like(room), 1
    for place in range(len(room)):
        strides[place] = size
        size *= room[place] + 1

    totals, dealt = np.zeros(size), 0
    totals[0] = 1
    for entry in range(1, size):
        digit = 0
        while counts[digit] == room[digit]:
            dealt -= counts[digit]
            counts[digit] = 0
            digit += 1
        counts[digit] += 1
        dealt += 1
        for place in range(len(room)):
            if counts[place]:
                totals[entry] += odds[dealt - 1, place] * totals[entry - strides[place]]
    return strides, totals


@jit
def _first_foreign(observations: Array, table: Array) -> int:
    """The first row that a world of this table, a `blank_state`, does not show again, or -1."""
    world, sizes = table.copy(), np.empty(table[0].players, np.int64)
    again = np.empty(observations.shape[1], np.float32)
    for row in range(len(observations)):
        unseen = read_view(observations[row], world[0], sizes)
        if world[0].phase == OVER:
            continue
        if not is_consistent(world[0], sizes, unseen):
            return row
        for seat in range(len(sizes)):  # Any of the unseen cards will do, since they do not show.
            for _ in range(sizes[seat] - count(world[0].hands[seat])):
                world[0].hands[seat] |= unseen & -unseen
                unseen &= unseen - 1
        observe(world[0], 0, again)
        again[MOVES], differs = observations[row, MOVES], False
        for index in range(len(again)):
            differs |= again[index] != observations[row, index]
        if differs or not _keeps_the_rules(world[0], table[0]):
            return row
    return -1


@jit
def _keeps_the_rules(state: State, table: State) -> bool:
    if state.removed and not state.remove_old_pile:
        return False
    if not state.hand_size:
        observer = 0
        for seat in range(state.players):
            observer = seat if table.trumps[seat] == state.trumps[0] else observer
        for seat in range(state.players):
            if state.trumps[seat] != table.trumps[(observer + seat) % state.players]:
                return False
        return True
    for seat in range(state.players):
        hand, is_loading = state.hands[seat], state.phase == LOAD and seat == state.mover
        # Hidden cards come only from the stock, which fills each hand to its size and no further.
        if count(hand & ~state.known) > state.hand_size:
            return False
        if state.stock_size and count(hand) + is_loading < state.hand_size:
            return False
        if state.trumps[seat] != state.turned // RANKS:
            return False
    return has(state.deck, state.turned % CARDS)
