"""What the `general` encoding adds to `matchups`: the rules, and the seats that are far away.

Rules come as amounts, which carry over to values that a network never met, and as steps, which let
it tell the common ones apart. Checkpoints depend on every value.
"""

from ...engine.bits import count, highest, whole_suit
from ...engine.cards import CARDS, RANKS
from ...engine.state import Array, State
from ...engine.view import next_rival
from ...support.jit import inlined

_LAST_MOVES = 64  # before the move limit, in which it bears on play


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
