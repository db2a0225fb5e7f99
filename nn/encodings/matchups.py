"""What the `matchups` encoding adds to `cards`: how hands compare, suit by suit.

Whether one hand can answer another decides most games, and takes a network many moves to read
from two planes. As in `cards`, only known cards count, and checkpoints depend on every value.

What the `general` encoding adds to `matchups`: the rules, and the seats that are far away.

Rules come as amounts, which carry over to values that a network never met, and as steps, which let
it tell the common ones apart. Checkpoints depend on every value.
"""

from ...engine.bits import count, has, highest, lowest, whole_suit
from ...engine.cards import CARDS, RANKS, SUITS
from ...engine.moves import next_seat
from ...engine.state import Array, State
from ...engine.view import chance_without, next_rival
from ...support.jit import inlined
from .fields import STEPS

_SIXES = sum(1 << RANKS * suit for suit in range(SUITS))

_LAST_MOVES = 64  # before the move limit, in which it bears on play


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
def describe_matchup(view: State, unseen: int, seat: int, suits: Array, out: State) -> None:
    """A seat's hand against that of its *feeder*, the seat that plays to it."""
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
def describe_choice(view: State, sizes: Array, unseen: int, card: int, out: State) -> None:
    """More traits of a legal card, most of them about the hand that it leaves. All stay below 4."""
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
def describe_far_seat(view: State, sizes: Array, seat: int, out: State) -> None:
    hand, size = view.hands[seat], sizes[seat]
    trumps = hand & whole_suit(view.trumps[seat])
    out.size = size / 9
    out.nearness_to_out = 1 / size
    out.unknown = (size - count(hand)) / 4
    out.best_trump = (highest(trumps) % RANKS + 1) / RANKS if trumps else 0


@inlined
def describe_rules(view: State, sizes: Array, out: State) -> None:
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
