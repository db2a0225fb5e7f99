"""The `cards` encoding: an observation restated so that a small network learns it quickly.

Suits and seats are put in a standard order, so positions that differ in their names alone look
the same. Each legal card also gets *traits*, such as the chance that the next player cannot beat
it. Everything comes from the observation, so nothing hidden can enter. Checkpoints depend on
every value here: a change needs a new encoding beside this one.
"""

import numpy as np

from ...engine.bits import count, has, highest, lowest, read_plane, whole_suit, write_plane
from ...engine.cards import ACE, RANKS, SUITS, TAKE
from ...engine.moves import beaters, next_seat, take_count, take_size
from ...engine.state import LEAD, LOAD, RESPOND, Array, State
from ...engine.view import chance_unbeaten, deduce, next_rival, read_view
from ...linalg.rows import clear, record, store_bytes
from ...support.jit import inlined, jit
from .fields import (
    CHOICE,
    DEPTH,
    FAR_SEAT,
    MATCHUP,
    NEAR,
    PILE_CARD,
    PROGRESS,
    RULES,
    SEAT,
    STEPS,
    TABLE,
    TRAIT,
    TRAIT_UNIT,
    TRAITS,
)
from .matchups import describe_choice, describe_far_seat, describe_matchup, describe_rules

# The parts of a suit's sort key, the weightiest first. Each constant is the part's first bit.
_FIRST_TRUMP, _ON_TOP, _LENGTH, _HELD, _KNOWN = 40, 25, 20, 11, 2


@jit
def encode_cards(
    blanks: Array,
    observations: Array,
    masks: Array,
    edges: tuple[int, ...],
    inputs: Array,
    traits: Array,
    actions: Array,
    seats: Array,
    legal: Array,
) -> None:
    """Fill one row of each output for each observation.

    blanks: a `blank_state` for each row, or one for all. edges: the `part_edges`.
    """
    numbers = np.empty((3, max(SUITS, seats.shape[1])), np.int64)
    sizes, suits, places = numbers[0], numbers[1], numbers[2]
    views, values = blanks.copy(), np.empty(2 * TRAITS, np.float32)
    clear(numbers)
    clear(values)
    piles, progress, players, matchups, far_seats, rules, end = edges
    for row in range(len(observations)):
        view, flat = views[min(row, len(views) - 1)], inputs[row]
        clear(flat)
        clear(traits[row])
        clear(legal[row])
        unseen = deduce(view, sizes, read_view(observations[row], view, sizes))
        _order_seats(view, seats[row])
        _order_suits(view, seats[row], suits, places)
        for place in range(SUITS):
            for rank in range(RANKS):
                actions[row, RANKS * place + rank] = RANKS * suits[place] + rank
        actions[row, TAKE], legal[row, TAKE] = TAKE, masks[row, TAKE] != 0

        _describe_table(view, unseen, places, record(flat, 0, TABLE, 0))
        for index in range(DEPTH + 1):
            depth = index if index < DEPTH else take_size(view)  # last, what a take uncovers
            if depth < view.pile_size:
                out = record(flat, piles, PILE_CARD, index)
                _describe_pile_card(view, sizes, unseen, depth, places, out)
        _describe_progress(view, record(flat, progress, PROGRESS, 0))
        holding = count(view.holding)
        near = min(holding, NEAR) if rules < end else holding
        for place in range(near):
            seat = seats[row, place if place < near - 1 else holding - 1]
            _describe_seat(view, sizes, seat, places, record(flat, players, SEAT, place))
            if matchups < end:
                describe_matchup(view, unseen, seat, suits, record(flat, matchups, MATCHUP, place))
        for place in range(holding - near):
            out_far = record(flat, far_seats, FAR_SEAT, place)
            describe_far_seat(view, sizes, seats[row, near - 1 + place], out_far)
        if rules < end:
            describe_rules(view, sizes, record(flat, rules, RULES, 0))

        cards = read_plane(masks[row], 0)
        while cards:
            card = lowest(cards)
            cards &= cards - 1
            _describe_card(view, sizes, unseen, card, record(values, 0, TRAIT, 0))
            if matchups < end:
                describe_choice(view, sizes, unseen, card, record(values, TRAITS, CHOICE, 0))
            store_bytes(values, TRAIT_UNIT, traits[row, _slot(card, places)])
            legal[row, _slot(card, places)] = True


@inlined
def _order_seats(view: State, seats: Array) -> None:
    """Clockwise from the observer, with the seats that are out, or not there, at the end."""
    place = 0
    for holding in (True, False):
        for seat in range(len(seats)):
            if has(view.holding, seat) == holding:
                seats[place] = seat
                place += 1


@inlined
def _order_suits(view: State, seats: Array, suits: Array, places: Array) -> None:
    """Trumps in the order of their holders, then the rest by the pile and by the hand."""
    for suit in range(SUITS):  # `suits` holds the sort keys at first
        held, known = _ranks_in(view.hands[0], suit), _ranks_in(view.known, suit)
        suits[suit] = count(held) << _LENGTH | held << _HELD | known << _KNOWN | suit
    for depth in range(min(view.pile_size, 2)):
        suits[_pile_card(view, depth) // RANKS] |= 1 << (_ON_TOP - depth)
    for place in range(view.players):
        if has(view.holding, seats[place]):
            suits[view.trumps[seats[place]]] |= 1 << (_FIRST_TRUMP - place)
    for suit in range(SUITS):
        places[suit] = 0
        for other in range(SUITS):
            places[suit] += suits[other] > suits[suit]
    for suit in range(SUITS):
        suits[places[suit]] = suit


@inlined
def _slot(card: int, places: Array) -> int:
    return int(RANKS * places[card // RANKS] + card % RANKS)


@inlined
def _reorder(cards: int, places: Array) -> int:
    moved = 0
    for suit in range(SUITS):
        moved |= _ranks_in(cards, suit) << (RANKS * places[suit])
    return moved


@inlined
def _ranks_in(cards: int, suit: int) -> int:
    return (cards & whole_suit(suit)) >> (RANKS * suit)


@inlined
def _pile_card(view: State, depth: int) -> int:
    return int(view.pile[view.pile_size - 1 - depth])


@inlined
def _can_beat(view: State, seat: int, card: int) -> bool:
    return bool(view.hands[seat] & beaters(card, view.trumps[seat]))


@inlined
def _describe_table(view: State, unseen: int, places: Array, table: State) -> None:
    taken = take_size(view)
    write_plane(table.unseen, 0, _reorder(unseen, places))
    write_plane(table.exposed, 0, _reorder(view.known & view.hands[0], places))
    for depth in range(view.pile_size):
        slot = _slot(_pile_card(view, depth), places)
        table.pile[slot] = 2 / (depth + 2)
        table.top[slot] = depth == 0
        table.would_take[slot] = depth < taken


@inlined
def _describe_pile_card(
    view: State, sizes: Array, unseen: int, depth: int, places: Array, out: State
) -> None:
    card = _pile_card(view, depth)
    out.suit[places[card // RANKS]] = 1
    out.rank = card % RANKS / ACE
    out.beyond_me = not _can_beat(view, 0, card)
    out.beyond_rival = chance_unbeaten(view, sizes, unseen, next_rival(view), card)


@inlined
def _describe_progress(view: State, out: State) -> None:
    for step in range(STEPS):
        out.stock_above[step] = view.stock_size > step
    out.lead, out.respond, out.load = view.phase == LEAD, view.phase == RESPOND, view.phase == LOAD
    out.stock_size = view.stock_size / 18
    out.turned_rank = (view.turned % RANKS + 1) / RANKS if view.stock_size else 0
    out.pile_size = view.pile_size / 18
    out.pile_parity = view.pile_size % 2 if view.pile_size < 2 * DEPTH else 0.5
    out.take_size = min(take_size(view), 12) / 6
    out.moves = view.moves / view.max_moves


@inlined
def _describe_seat(view: State, sizes: Array, seat: int, places: Array, out: State) -> None:
    hand, size, after = view.hands[seat], sizes[seat], next_seat(view, seat)
    ordered = _reorder(hand, places)
    write_plane(out.hand, 0, ordered)
    for step in range(STEPS):
        out.size_above[step] = size > step
    for place in range(SUITS):
        ranks = _ranks_in(ordered, place)
        out.length_and_best[2 * place] = count(ranks) / 4
        out.length_and_best[2 * place + 1] = (highest(ranks) + 1) / RANKS
    out.size = size / 9
    out.parity = size % 2
    out.unknown = (size - count(hand)) / 4
    out.plain = count(hand & ~whole_suit(view.trumps[seat])) / 6
    out.trumps_of_next = count(hand & whole_suit(view.trumps[after])) / 4

    stoppers, cards = 0, hand
    while cards:
        stoppers += not _can_beat(view, after, lowest(cards))
        cards &= cards - 1
    out.stoppers = stoppers / 4


@inlined
def _describe_card(view: State, sizes: Array, unseen: int, card: int, out: State) -> None:
    rival, feeder, suit = next_rival(view), highest(view.holding) % view.players, card // RANKS
    same_suit = whole_suit(suit)
    above, below = same_suit & -(2 << card), same_suit & ((1 << card) - 1)
    hand, theirs = view.hands[0], view.hands[rival]
    abroad = (unseen | view.known | theirs) & ~hand
    unbeaten = chance_unbeaten(view, sizes, unseen, rival, card)
    taken = min(take_count(view, card, view.trumps[rival]), view.pile_size + 1, 12)

    out.rank = card % RANKS / 4 - 1
    out.my_trump = suit == view.trumps[0]
    out.rivals_trump = suit == view.trumps[rival]
    out.feeders_trump = suit == view.trumps[feeder]
    out.unbeaten = unbeaten
    out.forces_take = unbeaten * taken / 4
    out.rival_has_higher = theirs & above != 0
    out.rivals_cheapest = (lowest(theirs & above) % RANKS) / ACE if theirs & above else 0
    out.rivals_higher = count(theirs & above) / 4
    out.higher_abroad = count(abroad & above) / 4
    out.lower_abroad = count(abroad & below) / 4
    out.suit_length = count(hand & same_suit) / 4
    out.my_highest = hand & above == 0
    out.my_lowest = hand & below == 0
    out.exposed = has(view.known, card)
    out.best_trump = suit == view.trumps[0] and (hand | abroad) & above == 0
