"""Where each value of the `cards` encoding lies.

The inputs are one `TABLE`, `DEPTH + 1` of `PILE_CARD`, one `PROGRESS`, and a `SEAT` for each seat.
A *plane* has a value for each card, with the suits in the standard order.
"""

import functools

import numpy as np

from ...engine.cards import CARDS, SUITS
from ...engine.state import Array

DEPTH = 6  # pile cards that are described one by one
STEPS = 6  # hand and stock sizes that are told apart exactly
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
TRAITS = TRAIT.itemsize // 4


@functools.cache
def _parts(players: int) -> list[tuple[np.dtype[np.void], int]]:
    """Each kind of record, and the inputs that its run fills."""
    runs = (TABLE, 1), (PILE_CARD, DEPTH + 1), (PROGRESS, 1), (SEAT, players)
    return [(kind, number * kind.itemsize // 4) for kind, number in runs]


@functools.cache
def input_size(players: int) -> int:
    """Rounded up to a size that suits vector instructions."""
    return -(-sum(size for _, size in _parts(players)) // 16) * 16


def named_parts(inputs: Array, players: int) -> tuple[Array, Array, Array, Array]:
    """Views of a batch of inputs as (games, records) of each kind."""
    views, start = [], 0
    for kind, size in _parts(players):
        views.append(inputs[:, start : start + size].view(kind))
        start += size
    tables, piles, progress, seats = views
    return tables, piles, progress, seats
