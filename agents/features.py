"""The `cards` encoding: an observation restated so that a small network learns it quickly.

Suits and seats are put in a standard order, so positions that differ in their names alone look
the same. Each legal card also gets *traits*, such as the chance that the next player cannot beat
it. Everything comes from the observation, so nothing hidden can enter. Checkpoints depend on
every value here: a change needs a new encoding beside this one.
"""

import numpy as np

from ..engine.bits import count, has, highest, lowest, whole_suit
from ..engine.cards import ACE, CARDS, RANKS, SUITS, TAKE
from ..engine.jit import jit, jit_allocating
from ..engine.moves import beaters, next_seat, take_count, take_size
from ..engine.planes import read_plane, write_plane
from ..engine.state import OVER, Array, State
from ..engine.view import deduce, next_rival, read_view

TRAITS = 16
TRAIT_UNIT = 32  # traits are stored as int8 multiples of 1/32, to save memory traffic
_DEPTH = 6  # pile cards that are described one by one
_STEPS = 6  # hand and stock sizes that are told apart exactly
_PER_PILE_CARD = SUITS + 3
_PER_SEAT = CARDS + _STEPS + 2 * SUITS + 6
_SHARED = 5 * CARDS + (_DEPTH + 1) * _PER_PILE_CARD + _STEPS + 9


def input_size(players: int) -> int:
    """Rounded up to a size that suits vector instructions."""
    return -(-(_SHARED + players * _PER_SEAT) // 16) * 16


@jit_allocating
def encode_cards(
    blank: Array,
    observations: Array,
    masks: Array,
    inputs: Array,
    traits: Array,
    actions: Array,
    seats: Array,
) -> None:
    """Fill one row of each output, which must start as zeros, for each observation."""
    views = blank.copy()
    sizes = np.zeros(seats.shape[1], np.int64)
    suits, places = np.zeros(SUITS, np.int64), np.zeros(SUITS, np.int64)
    card_traits = np.zeros(TRAITS, np.float32)
    for row in range(len(observations)):
        view = views[0]
        unseen = deduce(view, sizes, read_view(observations[row], view, sizes))
        _order_seats(view, seats[row])
        _order_suits(view, seats[row], suits, places)
        for place in range(SUITS):
            for rank in range(RANKS):
                actions[row, RANKS * place + rank] = RANKS * suits[place] + rank
        actions[row, TAKE] = TAKE

        start = _describe_table(view, sizes, unseen, places, inputs[row])
        for seat in seats[row]:
            _describe_seat(view, sizes, seat, places, inputs[row, start:])
            start += _PER_SEAT
        cards = read_plane(masks[row], 0)
        while cards:
            card = lowest(cards)
            cards &= cards - 1
            _describe_card(view, sizes, unseen, card, card_traits)
            slot = _slot(card, places)
            for trait in range(TRAITS):
                traits[row, slot, trait] = np.int32(card_traits[trait] * np.float32(TRAIT_UNIT))


@jit
def chance_unbeaten(view: State, sizes: Array, unseen: int, seat: int, card: int) -> float:
    """The chance that `seat` cannot beat `card`, if its unknown cards are a random draw."""
    answers = beaters(card, view.trumps[seat])
    if view.hands[seat] & answers:
        return 0.0
    total, harmless = count(unseen), count(unseen & ~answers)
    chance = 1.0
    for drawn in range(min(sizes[seat] - count(view.hands[seat]), total)):
        chance *= max(harmless - drawn, 0) / (total - drawn)
    return chance


@jit
def _order_seats(view: State, seats: Array) -> None:
    """Clockwise from the observer, with the seats that are out at the end."""
    place = 0
    for holding in (True, False):
        for seat in range(view.players):
            if has(view.holding, seat) == holding:
                seats[place] = seat
                place += 1


@jit
def _order_suits(view: State, seats: Array, suits: Array, places: Array) -> None:
    """Trumps in the order of their holders, then the rest by the pile and by the hand."""
    for suit in range(SUITS):  # `suits` holds the sort keys at first
        hand = view.hands[0] >> RANKS * suit & whole_suit(0)
        known = view.known >> RANKS * suit & whole_suit(0)
        suits[suit] = count(hand) << 20 | hand << 11 | known << 2 | suit
    for depth in range(min(view.pile_size, 2)):
        suits[view.pile[view.pile_size - 1 - depth] // RANKS] |= 1 << 25 - depth
    for place in range(view.players):
        if has(view.holding, seats[place]):
            suits[view.trumps[seats[place]]] |= 1 << 40 - place
    for suit in range(SUITS):
        places[suit] = 0
        for other in range(SUITS):
            places[suit] += suits[other] > suits[suit]
    for suit in range(SUITS):
        suits[places[suit]] = suit


@jit
def _slot(card: int, places: Array) -> int:
    return int(RANKS * places[card // RANKS] + card % RANKS)


@jit
def _reorder(cards: int, places: Array) -> int:
    moved = 0
    for suit in range(SUITS):
        moved |= (cards >> RANKS * suit & whole_suit(0)) << RANKS * places[suit]
    return moved


@jit
def _describe_table(view: State, sizes: Array, unseen: int, places: Array, out: Array) -> int:
    taken = take_size(view)
    write_plane(out, 0, _reorder(unseen, places))
    write_plane(out, CARDS, _reorder(view.known & view.hands[0], places))
    for depth in range(view.pile_size):
        slot = _slot(view.pile[view.pile_size - 1 - depth], places)
        out[2 * CARDS + slot] = 2 / (depth + 2)
        out[3 * CARDS + slot] = depth == 0
        out[4 * CARDS + slot] = depth < taken

    at = 5 * CARDS
    for index in range(_DEPTH + 1):
        depth = index if index < _DEPTH else taken  # last comes the card that a take uncovers
        if depth < view.pile_size:
            card = view.pile[view.pile_size - 1 - depth]
            out[at + places[card // RANKS]] = 1
            out[at + SUITS] = card % RANKS / ACE
            out[at + SUITS + 1] = view.hands[0] & beaters(card, view.trumps[0]) == 0
            out[at + SUITS + 2] = chance_unbeaten(view, sizes, unseen, next_rival(view), card)
        at += _PER_PILE_CARD

    for step in range(_STEPS):
        out[at + step] = view.stock_size > step
    at += _STEPS
    out[at + view.phase] = view.phase != OVER
    out[at + 3] = view.stock_size / 18
    out[at + 4] = (view.turned % RANKS + 1) / RANKS if view.stock_size else 0
    out[at + 5] = view.pile_size / 18
    out[at + 6] = view.pile_size % 2 if view.pile_size < 2 * _DEPTH else 0.5
    out[at + 7] = min(taken, 12) / 6
    out[at + 8] = view.moves / view.max_moves
    return _SHARED


@jit
def _describe_seat(view: State, sizes: Array, seat: int, places: Array, out: Array) -> None:
    if not sizes[seat]:
        return
    hand, trump = view.hands[seat], view.trumps[seat]
    ordered = _reorder(hand, places)
    write_plane(out, 0, ordered)
    for step in range(_STEPS):
        out[CARDS + step] = sizes[seat] > step
    at = CARDS + _STEPS
    for place in range(SUITS):
        suit = ordered >> RANKS * place & whole_suit(0)
        out[at + 2 * place] = count(suit) / 4
        out[at + 2 * place + 1] = (highest(suit) + 1) / RANKS

    after, stoppers = next_seat(view, seat), 0
    cards = hand
    while cards:
        stoppers += view.hands[after] & beaters(lowest(cards), view.trumps[after]) == 0
        cards &= cards - 1
    at += 2 * SUITS
    out[at] = sizes[seat] / 9
    out[at + 1] = sizes[seat] % 2
    out[at + 2] = (sizes[seat] - count(hand)) / 4
    out[at + 3] = count(hand & ~whole_suit(trump)) / 6
    out[at + 4] = count(hand & whole_suit(view.trumps[after])) / 4
    out[at + 5] = stoppers / 4


@jit
def _describe_card(view: State, sizes: Array, unseen: int, card: int, out: Array) -> None:
    rival, suit = next_rival(view), card // RANKS
    same_suit = whole_suit(suit)
    above, below = same_suit & -(2 << card), same_suit & (1 << card) - 1
    hand, theirs = view.hands[0], view.hands[rival]
    abroad = (unseen | view.known | theirs) & ~hand
    unbeaten = chance_unbeaten(view, sizes, unseen, rival, card)

    out[0] = card % RANKS / 4 - 1
    out[1] = suit == view.trumps[0]
    out[2] = suit == view.trumps[rival]
    out[3] = suit == view.trumps[highest(view.holding) % view.players]
    out[4] = unbeaten
    out[5] = unbeaten * min(take_count(view, card, view.trumps[rival]), view.pile_size + 1, 12) / 4
    out[6] = theirs & above != 0
    out[7] = (lowest(theirs & above) % RANKS) / ACE if theirs & above else 0
    out[8] = count(theirs & above) / 4
    out[9] = count(abroad & above) / 4
    out[10] = count(abroad & below) / 4
    out[11] = count(hand & same_suit) / 4
    out[12] = hand & above == 0
    out[13] = hand & below == 0
    out[14] = has(view.known, card)
    out[15] = suit == view.trumps[0] and hand & above == 0 and abroad & above == 0
