"""Full games that fit an observation."""

from typing import Any

import numpy as np

from ..support.errors import KozyriError, whole
from ..support.jit import jit_allocating
from .cards import SUIT_NAMES
from .game import Game
from .observation import flat_part, layout, players_of
from .rules import Rules
from .state import Array, new_states
from .view import deal_unseen, is_consistent, read_view, seat_view


def sample_game(
    observation: Any,
    game: str,
    players: int | None = None,
    *,
    seat: int | None = None,
    seed: int | None = None,
    **rules: Any,
) -> Game:
    """A game in which `seat` has exactly this observation, with the unseen cards dealt at random.

    An observation does not name its seat. In `svoi` the observer's trump gives it away; in
    `kryt` it makes no difference to play, and is 0 unless given.
    """
    table = Rules.of(game, players_of(observation) if players is None else players, **rules)
    flat = np.ascontiguousarray(flat_part(observation), np.float32)
    trumps = [SUIT_NAMES[row.argmax()] for row in layout(table.players).decode(flat)["trumps"]]
    if seat is None:
        seat = table.trumps.index(trumps[0]) if table.trumps and trumps[0] in table.trumps else 0
    seat = whole("seat", seat, 0, table.players - 1)

    states = new_states(table, 1, seed)
    if flat.ndim == 1 and _sample(flat, states):
        seat_view(states, seat)
        sampled = Game._at(table, states)
        if sampled.over:
            raise KozyriError("the game in this observation is over, so there is nothing to sample")
        trumps_fit = table.trumps in (None, sampled.position().trumps)
        if trumps_fit and np.array_equal(sampled.observe(seat)["observation"], flat):
            return sampled
    raise KozyriError(f"this is not an observation of seat {seat} in {table}")


@jit_allocating
def _sample(observation: Array, states: Array) -> bool:
    sizes = np.zeros(states[0].players, np.int64)
    unseen = read_view(observation, states[0], sizes)
    if not is_consistent(states[0], sizes, unseen):
        return False
    deal_unseen(states[0], sizes, unseen)
    return True
