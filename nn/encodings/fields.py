"""Where each value of the `cards`, `matchups` and `general` encodings lies.

The inputs are one `TABLE`, `DEPTH + 1` of `PILE_CARD`, one `PROGRESS`, and a `SEAT` for each seat.
`matchups` goes on with a `MATCHUP` for each seat, and has a `CHOICE` after each `TRAIT`.
`general` is `matchups` for `NEAR` seats, then a `FAR_SEAT` for each other one, and the `RULES`.
A *plane* has a value for each card, with the suits in the standard order.
"""

import functools
import itertools

import numpy as np

from ...engine.cards import CARDS, SUITS
from ...engine.rules import MAX_PLAYERS
from ...engine.state import Array

DEPTH = 6  # pile cards that are described one by one
STEPS = 6  # hand and stock sizes that are told apart exactly
NEAR = 4  # the observer, the next two seats that hold cards, and the one that plays to it
LARGEST_INPUT = CARDS / 4
TRAIT_UNIT = 32  # traits are stored as int8 multiples of 1/32, to save memory traffic


def _floats(**sizes: int) -> np.dtype[np.void]:
    return np.dtype([(name, np.float32, (n,) if n > 1 else ()) for name, n in sizes.items()])


TABLE = _floats(unseen=CARDS, exposed=CARDS, pile=CARDS, top=CARDS, would_take=CARDS)
PILE_CARD = _floats(suit=SUITS, rank=1, beyond_me=1, beyond_rival=1)
PROGRESS = _floats(
    stock_above=STEPS,
    lead=1,
    respond=1,
    load=1,
    stock_size=1,
    turned_rank=1,
    pile_size=1,
    pile_parity=1,
    take_size=1,
    moves=1,
)
SEAT = _floats(
    hand=CARDS,
    size_above=STEPS,
    length_and_best=2 * SUITS,
    size=1,
    parity=1,
    unknown=1,
    plain=1,
    trumps_of_next=1,
    stoppers=1,
)
TRAIT = _floats(
    rank=1,
    my_trump=1,
    rivals_trump=1,
    feeders_trump=1,  # of the seat that plays to the observer
    unbeaten=1,
    forces_take=1,
    rival_has_higher=1,
    rivals_cheapest=1,
    rivals_higher=1,
    higher_abroad=1,
    lower_abroad=1,
    suit_length=1,
    my_highest=1,
    my_lowest=1,
    exposed=1,
    best_trump=1,
)
MATCHUP = _floats(
    unmatched=SUITS,  # the feeder's cards that are left if each card answers one of its suit
    unanswered=SUITS,  # those that no card of their suit answers
    plain_matched=1,
    plain_unanswered=1,
    plain_masters=1,
    answers_all=1,
    matches_all=1,
    trumps_matched=1,
    trump_masters=1,
    trumps_spare=1,  # once they have answered the feeder's trumps and unmatched cards
    trumps_short=1,
    trumps_over_plain=1,
    holds_trump=STEPS,  # of those that the two seats have between them, from the top
    unseen_unanswered=1,
    unseen_unmatched=1,
    unseen_threats=1,
)
CHOICE = _floats(
    gives_up=1,  # the rival's cards that only this one of its suit beats
    gives_up_any=1,
    guards=1,
    last_of_suit=1,
    cheaper_cards=1,
    cheapest=1,
    load_rank=1,  # of the cheapest card that is left
    load_trump=1,
    masters_left=1,
    needs_trump=1,
    rivals_length=1,
    rivals_lower=1,
    rivals_only_answer=1,
    tops_the_answer=1,
    trump_after_rival=1,
    trump_rank=1,
)
FAR_SEAT = _floats(size=1, nearness_to_out=1, unknown=1, best_trump=1)
RULES = _floats(
    reward_for_out=1,
    players_above=3,
    holding=1,
    holding_above=3,
    takes=3,  # from a plain card, a trump and the trump ace
    takes_all=3,
    take_inverse=3,
    plain_takes_more=1,
    ranks_missing=1,
    short_deck=1,
    old_pile_removed=1,
    near_limit=1,
    hand_size=1,
    small_hand=1,
    large_hand=1,
    my_surplus=1,
    rivals_surplus=1,
    draws_after=2,  # one card, and two
)
TRAITS = TRAIT.itemsize // 4  # and as many again in a `CHOICE`
# The encodings that `features.py` computes, each with its number of traits.
CARD_ENCODINGS = {"cards": TRAITS, "matchups": 2 * TRAITS, "general": 2 * TRAITS}


def seat_slots(encoding: str, players: int) -> int:
    """How many seats a network has a value for. Those that the table lacks come last."""
    return MAX_PLAYERS if encoding == "general" else players


@functools.cache
def _parts(encoding: str, players: int) -> list[tuple[np.dtype[np.void], int]]:
    """Each kind of record, and how many inputs its records fill together."""
    general = encoding == "general"
    near = NEAR if general else players
    runs = [(TABLE, 1), (PILE_CARD, DEPTH + 1), (PROGRESS, 1), (SEAT, near)]
    runs += [(MATCHUP, 0 if encoding == "cards" else near)]
    runs += [(FAR_SEAT, (MAX_PLAYERS - NEAR) * general), (RULES, int(general))]
    return [(kind, number * kind.itemsize // 4) for kind, number in runs]


@functools.cache
def input_size(encoding: str, players: int) -> int:
    """The number of inputs, rounded up to a size that suits vector instructions."""
    return -(-part_edges(encoding, players)[-1] // 16) * 16


@functools.cache
def part_edges(encoding: str, players: int) -> tuple[int, ...]:
    """The index of the input at which each kind of record ends."""
    return tuple(itertools.accumulate(size for _, size in _parts(encoding, players)))


@functools.cache
def input_numbers(encoding: str, players: int) -> list[dict[str, Array]]:
    """For `TABLE`, `PROGRESS` and `SEAT`, the numbers of each field's inputs, as (records, ...)."""
    edges = part_edges(encoding, players)
    runs = np.split(np.arange(edges[-1], dtype=np.float32), edges[:-1])
    records = runs[0].view(TABLE), runs[2].view(PROGRESS), runs[3].view(SEAT)
    return [
        {name: run[name].astype(np.int64) for name in run.dtype.fields or ()} for run in records
    ]


def input_names(encoding: str, players: int) -> list[tuple[int, int]]:
    """For each input, a name that means the same at any table and in every encoding."""
    parts = enumerate(_parts(encoding, players))
    return [(part, place) for part, (_, size) in parts for place in range(size)]
