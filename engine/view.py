"""From an observation back to cards: what the observer knows, and full states that fit it.

A *view* is a state in which the observer is seat 0, the other hands hold their known cards
alone, and the stock has a size but no cards. `sizes` gives the true size of each hand.
"""

import numpy as np

from ..support.jit import inlined, jit
from .bits import count, lowest, pack, read_plane
from .cards import CARDS, NO_CARD, SUITS, members
from .deal import draw, shuffle
from .moves import beaters, next_seat
from .observation import (
    HAND,
    KNOWN,
    MOVES,
    PHASE,
    PILE,
    REMOVED,
    STOCK_SIZE,
    TURNED,
    seat_field_starts,
)
from .state import OVER, RESPOND, Array, State


@jit
def _flags(observation: Array, start: int, size: int) -> int:
    return pack(observation[start : start + size])


@jit
def _clamp(value: float, low: int, high: int) -> int:
    """Round into a range, so that no array, however wrong, can send an index out of bounds."""
    return min(max(round(value), low), high)


@inlined
def read_view(observation: Array, view: State, sizes: Array) -> int:
    """Fill in `view`, which has its rules, and `sizes` (players,) from an observation (size,).

    Returns the set of cards that the observer has not seen.
    """
    trumps, hand_sizes, mover = seat_field_starts(view.players)
    view.known = view.holding = 0
    for seat in range(view.players):
        view.hands[seat] = read_plane(observation, KNOWN + seat * CARDS)
        view.known |= view.hands[seat]
        view.trumps[seat] = lowest(_flags(observation, trumps + seat * SUITS, SUITS)) % SUITS
        sizes[seat] = _clamp(observation[hand_sizes + seat] * CARDS, 0, CARDS)
        view.holding |= int(sizes[seat] > 0) << seat
    view.hands[0] = read_plane(observation, HAND)
    view.removed = read_plane(observation, REMOVED)
    view.phase = min(lowest(_flags(observation, PHASE, OVER)), OVER)
    view.mover = lowest(_flags(observation, mover, view.players) or 1)
    view.moves = _clamp(float(observation[MOVES]) * view.max_moves, 0, view.max_moves)
    view.stock_size = _clamp(observation[STOCK_SIZE] * CARDS, 0, CARDS)
    turned = read_plane(observation, TURNED)
    view.turned = lowest(turned) if turned else NO_CARD

    pile = read_plane(observation, PILE)
    seen = view.hands[0] | view.known | view.removed | pile | turned
    view.pile_size = count(pile)
    while pile:
        depth = _clamp(1 / observation[PILE + lowest(pile)], 1, view.pile_size)
        view.pile[view.pile_size - depth] = lowest(pile)
        pile &= pile - 1
    return int(view.deck & ~seen)


@jit
def next_rival(view: State) -> int:
    """The seat that moves after the observer."""
    return next_seat(view, 0) if view.holding else 0


@inlined
def deduce(view: State, sizes: Array, unseen: int) -> int:
    """Give the unseen cards to a rival if no other place is left. Returns those still unseen."""
    holders = 0
    for seat in range(1, view.players):
        holders |= int(sizes[seat] > count(view.hands[seat])) << seat
    if count(holders) != 1 or view.stock_size > 1:
        return unseen
    view.hands[lowest(holders)] |= unseen
    return 0


@inlined
def chance_unbeaten(view: State, sizes: Array, unseen: int, seat: int, card: int) -> float:
    """The chance that `seat` cannot beat `card`, if its unknown cards are a random draw."""
    return chance_without(view, sizes, unseen, seat, beaters(card, view.trumps[seat]))


@inlined
def chance_without(view: State, sizes: Array, unseen: int, seat: int, cards: int) -> float:
    """The chance that `seat` holds none of these cards."""
    if view.hands[seat] & cards:
        return 0.0
    total, harmless = count(unseen), count(unseen & ~cards)
    chance = 1.0
    for drawn in range(min(sizes[seat] - count(view.hands[seat]), total)):
        chance *= max(harmless - drawn, 0) / (total - drawn)
    return chance


@jit
def hide(state: State, sizes: Array) -> int:
    """Turn a full state back into seat 0's view, as `read_view` gives it."""
    unseen = 0
    for position in range(1, state.stock_size):
        unseen |= 1 << state.stock[position]
    sizes[0] = count(state.hands[0])
    for seat in range(1, state.players):
        sizes[seat] = count(state.hands[seat])
        unseen |= state.hands[seat] & ~state.known
        state.hands[seat] &= state.known
    return unseen


@jit
def deal_unseen(state: State, sizes: Array, unseen: int) -> None:
    """Turn a view into a full state, by dealing the unseen cards at random from its stream."""
    has_stock = state.stock_size > 0
    shuffle(state, unseen)
    for seat in range(1, state.players):
        for _ in range(min(sizes[seat] - count(state.hands[seat]), state.stock_size)):
            state.hands[seat] |= 1 << draw(state)
    if has_stock:
        state.stock[state.stock_size] = state.stock[0]
        state.stock[0] = state.turned
        state.stock_size += 1


@jit
def is_consistent(view: State, sizes: Array, unseen: int) -> bool:
    """Whether each card of the deck has exactly one place, as in any real observation."""
    seen = view.removed | (1 << view.turned if view.stock_size and view.turned >= 0 else 0)
    for position in range(view.pile_size):
        seen |= 1 << view.pile[position]
    hidden = max(view.stock_size - 1, 0)
    places = view.pile_size + view.stock_size + count(view.removed)
    for seat in range(view.players):
        missing = sizes[seat] - count(view.hands[seat])
        if missing < 0 or (missing and seat == 0):
            return False
        seen |= view.hands[seat]
        hidden += missing
        places += sizes[seat]
    if view.phase == RESPOND and not view.pile_size:
        return False
    if view.phase != OVER and (count(view.holding) < 2 or sizes[view.mover] == 0):
        return False
    return bool(
        seen | unseen == view.deck and count(unseen) == hidden and places == count(view.deck)
    )


def seat_view(states: Array, seat: int) -> None:
    """Rotate the seats of one game, so that the observer moves from seat 0 to `seat`."""
    players = states["players"][0]
    for field in ("hands", "trumps"):
        states[field][0, :players] = np.roll(states[field][0, :players], seat)
    states["mover"] = (states["mover"] + seat) % players
    states["holding"] = sum(1 << (s + seat) % int(players) for s in members(states["holding"][0]))
