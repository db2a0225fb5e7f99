"""Computing the `cards`, `matchups` and `general` encodings, whose layout is in `fields.py`.

They restate an observation so that a small network learns it quickly. Each builds on the last:

- `cards` puts suits and seats in a standard order, so positions that differ only in their names
  look the same. It gives each legal card *traits*, such as the chance that the next player cannot
  beat it.
- `matchups` adds how the hands compare, suit by suit. That decides most games, and a network
  needs much training to read it from two planes.
- `general` adds the rules, and the seats that are far away. Rules come as amounts, which carry
  over to values that a network never met, and as steps, which tell the common values apart.

All comes from the observation, so no hidden card can enter. Checkpoints depend on every value
here, so a change needs a new encoding beside these.
"""

import numpy as np

from ...engine.bits import count, has, highest, lowest, read_plane, whole_suit, write_plane
from ...engine.cards import ACE, CARDS, RANKS, SUITS, TAKE
from ...engine.moves import beaters, next_seat, take_count, take_size
from ...engine.state import LEAD, LOAD, RESPOND, Array, State
from ...engine.view import chance_unbeaten, chance_without, deduce, next_rival, read_view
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

# The parts of a suit's sort key, the weightiest first. Each constant is the part's first bit.
_FIRST_TRUMP, _ON_TOP, _LENGTH, _HELD, _KNOWN = 40, 25, 20, 11, 2
_SIXES = sum(1 << RANKS * suit for suit in range(SUITS))
_LAST_MOVES = 64  # how long before the move limit it starts to bear on play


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
    """Fill one row of each output for each observation. The outputs are those of `Encoded`.

    Args:
        blanks: The `blank_state` of each row's table (rows,), or one for all (1,).
        observations: (rows, size) float32.
        masks: (rows, 37) int8.
        edges: The encoding's `part_edges`, which also tell which encoding it is.
    """
    numbers = np.empty((3, max(SUITS, seats.shape[1])), np.int64)
    sizes, suits, places = numbers[0], numbers[1], numbers[2]
    views, values = blanks.copy(), np.empty(2 * TRAITS, np.float32)
    clear(numbers)
    clear(values)
    piles, progress, players, matchups, far_seats, rules, end = edges
    has_matchups, has_rules = matchups < end, rules < end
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
        near = min(holding, NEAR) if has_rules else holding
        for place in range(near):
            seat = seats[row, place if place < near - 1 else holding - 1]
            _describe_seat(view, sizes, seat, places, record(flat, players, SEAT, place))
            if has_matchups:
                _describe_matchup(view, unseen, seat, suits, record(flat, matchups, MATCHUP, place))
        for place in range(holding - near):
            out_far = record(flat, far_seats, FAR_SEAT, place)
            _describe_far_seat(view, sizes, seats[row, near - 1 + place], out_far)
        if has_rules:
            _describe_rules(view, sizes, record(flat, rules, RULES, 0))

        cards = read_plane(masks[row], 0)
        while cards:
            card = lowest(cards)
            cards &= cards - 1
            _describe_card(view, sizes, unseen, card, record(values, 0, TRAIT, 0))
            if has_matchups:
                _describe_choice(view, sizes, unseen, card, record(values, TRAITS, CHOICE, 0))
            store_bytes(values, TRAIT_UNIT, traits[row, _slot(card, places)])
            legal[row, _slot(card, places)] = True


@inlined
def _order_seats(view: State, seats: Array) -> None:
    """List the seats clockwise from the observer, with those that are out or absent last."""
    place = 0
    for holding in (True, False):
        for seat in range(len(seats)):
            if has(view.holding, seat) == holding:
                seats[place] = seat
                place += 1


@inlined
def _order_suits(view: State, seats: Array, suits: Array, places: Array) -> None:
    """Sort the suits: trumps in the order of their holders, then the rest by pile and hand.

    `suits` (4,) gets the suit in each place, and `places` (4,) the place of each suit.
    """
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


@inlined
def _unmatched(hand: int, theirs: int) -> int:
    """Those of `theirs` that are left when each card of `hand` answers a lower one of its suit.

    `spare` counts the cards that are still free, for each suit in that suit's own bits.
    """
    left = spare = 0
    for rank in range(RANKS - 1, -1, -1):
        asked, can_answer = theirs >> rank & _SIXES, (spare + 15 * _SIXES) >> 4 & _SIXES
        left |= (asked & ~can_answer) << rank
        spare += (hand >> rank & _SIXES) - (asked & can_answer)
    return left


@inlined
def _masters(hand: int, theirs: int) -> int:
    """The cards of `hand` that are above all of `theirs` in their suit."""
    for suit in range(SUITS):
        cards = whole_suit(suit)
        hand &= ~cards | -(1 << highest(theirs & cards) + 1)
    return hand


@inlined
def _cheapest(hand: int, trumps: int) -> int:
    """The cards of the lowest plain rank, or else the lowest trump."""
    cards, ranks = hand & ~trumps or hand, 0
    for suit in range(SUITS):
        ranks |= cards >> RANKS * suit
    return cards & _SIXES * (ranks & -ranks)


@inlined
def _describe_matchup(view: State, unseen: int, seat: int, suits: Array, out: State) -> None:
    """Compare a seat's hand with that of its *feeder*, the seat that plays to it."""
    feeder = highest(view.holding & (1 << seat) - 1 or view.holding)
    hand, theirs, trumps = view.hands[seat], view.hands[feeder], whole_suit(view.trumps[seat])
    unmatched, unanswered = _unmatched(hand, theirs), _masters(theirs, hand)
    masters = _masters(hand, theirs)
    for place in range(SUITS):
        out.unmatched[place] = count(unmatched & whole_suit(suits[place])) / 2
        out.unanswered[place] = count(unanswered & whole_suit(suits[place])) / 2
    out.plain_matched = count(theirs & ~unmatched & ~trumps) / 4
    out.plain_unanswered = count(unanswered & ~trumps) / 4
    out.plain_masters = count(masters & ~trumps) / 4
    out.answers_all = unanswered & ~trumps == 0
    out.matches_all = unmatched & ~trumps == 0

    matched = count(theirs & ~unmatched & trumps)
    balance = count(hand & trumps) - matched - count(unmatched & ~trumps)
    out.trumps_matched, out.trump_masters = matched / 2, count(masters & trumps) / 2
    out.trumps_spare, out.trumps_short = max(balance, 0) / 2, max(-balance, 0) / 4
    out.trumps_over_plain = max(count(hand & trumps) - count(hand & ~trumps), 0) / 2
    held = (hand | theirs) & trumps
    for step in range(min(count(held), STEPS)):
        out.holds_trump[step] = has(hand, highest(held))
        held ^= 1 << highest(held)

    if unseen:
        out.unseen_unanswered = count(_masters(unseen, hand) & ~trumps) / 4
        out.unseen_unmatched = count(_unmatched(hand, theirs | unseen) & unseen & ~trumps) / 6
        out.unseen_threats = count(masters & ~_masters(hand, unseen) & trumps) / 2


@inlined
def _describe_choice(view: State, sizes: Array, unseen: int, card: int, out: State) -> None:
    """Write more traits of a card, most about the hand that it leaves. All stay below 4."""
    rival, suit, trumps = next_rival(view), card // RANKS, whole_suit(view.trumps[0])
    hand, theirs, same_suit = view.hands[0], view.hands[rival], whole_suit(suit)
    above, below = same_suit & -(2 << card), same_suit & (1 << card) - 1
    rest, guarded = hand & ~(1 << card), below & -(1 << highest(hand & below) + 1)
    load = _cheapest(rest, trumps)

    out.gives_up = min(count(guarded & theirs), 7) / 2 if hand & above == 0 else 0
    out.gives_up_any = count(guarded) / 4 if hand & above == 0 else 0
    out.guards = min(count(guarded & (unseen | view.known | theirs)), 7) / 2
    out.last_of_suit = rest & same_suit == 0
    out.cheaper_cards = min(count(hand & ~trumps & _SIXES * ((1 << card % RANKS) - 1)), 15) / 4
    out.cheapest = has(_cheapest(hand, trumps), card)
    out.load_rank = lowest(load) % RANKS / 4 if load else 0
    out.load_trump = load & trumps != 0
    out.masters_left = min(count(_masters(rest, theirs) & ~trumps), 12) / 4
    out.needs_trump = chance_without(view, sizes, unseen, rival, above)
    out.rivals_length = count(theirs & same_suit) / 4
    out.rivals_lower = count(theirs & below) / 4
    out.rivals_only_answer = count(theirs & above) == 1
    out.tops_the_answer = highest(rest & same_suit) > lowest(theirs & above)
    out.trump_after_rival = suit == view.trumps[next_seat(view, rival) % view.players]
    out.trump_rank = card % RANKS / 4 - 1 if has(trumps, card) else 0


@inlined
def _describe_far_seat(view: State, sizes: Array, seat: int, out: State) -> None:
    hand, size = view.hands[seat], sizes[seat]
    trumps = hand & whole_suit(view.trumps[seat])
    out.size = size / 9
    out.nearness_to_out = 1 / size
    out.unknown = (size - count(hand)) / 4
    out.best_trump = (highest(trumps) % RANKS + 1) / RANKS if trumps else 0


@inlined
def _describe_rules(view: State, sizes: Array, out: State) -> None:
    holding, ranks = count(view.holding), count(view.deck) // 4
    out.reward_for_out = 1 / (view.players - 1)
    out.holding = max(holding - 2, 0) / 4
    for step in range(3):
        out.players_above[step] = view.players > 2 + step
        out.holding_above[step] = holding > 2 + step
        out.takes[step] = min(view.take[step], 12) / 4 if view.take[step] < CARDS else 0
        out.takes_all[step] = view.take[step] == CARDS
        out.take_inverse[step] = 1 / view.take[step]
    out.plain_takes_more = view.take[0] > 1
    out.ranks_missing = (RANKS - ranks) / 3
    out.short_deck = ranks < RANKS
    out.old_pile_removed = view.remove_old_pile
    out.near_limit = max(1 - (view.max_moves - view.moves) / _LAST_MOVES, 0)
    if view.hand_size:
        out.hand_size = min(view.hand_size, 12) / 4
        out.small_hand, out.large_hand = view.hand_size < 3, view.hand_size > 3
    if view.hand_size and view.stock_size:  # cards above the hand's size put off the next draw
        out.my_surplus = max(sizes[0] - view.hand_size, 0) / 6
        out.rivals_surplus = max(sizes[next_rival(view)] - view.hand_size, 0) / 6
        for step in range(2):
            out.draws_after[step] = sizes[0] - step <= view.hand_size
