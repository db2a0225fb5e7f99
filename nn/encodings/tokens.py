"""What a network may read beside its inputs: a token for each card, and the latest moves.

The tokens only rearrange an encoding, and the moves are known to every seat, so no hidden card can
enter. Checkpoints depend on every value here. `Encoded.cards` lists a token's columns.
"""

import functools
from typing import Any

import numpy as np

from ...engine.cards import ACTIONS, CARDS, RANKS, SUITS, TAKE
from ...engine.observation import layout
from ...engine.state import Array
from ...engine.turn import ACTION, FACED, SEAT
from ...support.jit import jit
from .fields import CARD_ENCODINGS, TRAIT_UNIT, input_numbers

LEAD, BEAT, LOAD, TAKING = range(4)  # the kinds of move in a history
NO_MOVE = -1

_SLOTS = np.arange(CARDS)
# (5, 36): the rank and the suit of each slot
_FACES = np.vstack([_SLOTS % RANKS / (RANKS - 1), np.eye(SUITS)[_SLOTS // RANKS].T])


def card_tokens(library: Any, encoding: str, players: int, inputs: Any, traits: Any) -> Any:
    """(rows, 36, card features), from `inputs` (rows, inputs) and `traits` (rows, 37, traits).

    `library` is `numpy` or `torch`, whichever those belong to.
    """

    def constant(values: Array) -> Any:
        """The same values for every row, on the device of the inputs."""
        array = library.asarray(values, dtype=inputs.dtype, device=inputs.device)
        return library.broadcast_to(array, (len(inputs), *values.shape))

    # Each of these is a plane, (rows, 36).
    if encoding in CARD_ENCODINGS:
        table, progress, seats = input_numbers(encoding, players)
        hands = [inputs[:, hand] for hand in seats["hand"]]
        unseen, exposed, pile, top, would_take = (
            inputs[:, table[name][0]] for name in ("unseen", "exposed", "pile", "top", "would_take")
        )
        trump = constant(_SLOTS < RANKS)
        # The turned card is a trump, so its rank, which the input counts from 1, gives its slot.
        turned = (inputs[:, progress["turned_rank"]] * RANKS).round() == constant(_SLOTS + 1)
        gone = sum(hands) + pile + turned + unseen == 0
    else:
        field = _observed(players)
        hands = [inputs[:, hand] for hand in (field["hand"], *field["known"][1:])]
        pile, top, gone = (inputs[:, field[name]] for name in ("pile", "top", "removed"))
        exposed, would_take = inputs[:, field["known"][0]], library.zeros_like(pile)
        trump = inputs[:, field["trumps"][0, _SLOTS // RANKS]]
        turned = inputs[:, field["turned"]] * (inputs[:, field["stock_size"]] > 0)
        unseen = sum(hands) + pile + turned + gone == 0

    planes = [trump, turned, unseen, gone, pile, top, would_take, exposed, *hands]
    by_plane = library.concat([constant(_FACES), library.stack(planes, axis=1)], axis=1)
    of_traits = library.asarray(traits[:, :CARDS], dtype=inputs.dtype) / TRAIT_UNIT
    return library.concat([by_plane.swapaxes(1, 2), of_traits], axis=2)


@functools.cache
def _observed(players: int) -> dict[str, Array]:
    """The numbers of the inputs in each field of an observation."""
    return layout(players).decode(np.arange(layout(players).size))


def seat_numbers(seats: Array, movers: Array, players: int) -> Array:
    """(rows, players): the number of the seat in each slot, from an encoding's `seats`."""
    numbers: Array = (seats[:, :players] + movers[:, None]) % players
    return numbers


@jit
def recent_moves(
    log: Array, games: Array, moves: Array, actions: Array, seats: Array, size: int
) -> Array:
    """Each row's `history`, (rows, size, 3): the seat's slot, the move's slot, and its kind.

    Args:
        log: (games, moves, `LOG_WIDTH`) int8.
        games: (rows,): the game of each row in the log.
        moves: (rows,): how many of that game's moves had been made.
        actions: (rows, 37): the action in each slot.
        seats: (rows, players): the number of the seat in each slot.
        size: How many moves to keep. The latest is last, and `NO_MOVE` fills the start.
    """
    history = np.full((len(games), size, 3), NO_MOVE)
    # No byte of a log is as large as `ACTIONS`.
    action_slots, seat_slots = np.zeros(ACTIONS, np.int64), np.zeros(ACTIONS, np.int64)
    for row, game in enumerate(games):
        for slot in range(ACTIONS):
            action_slots[actions[row, slot]] = slot
        for slot in range(seats.shape[1]):
            seat_slots[seats[row, slot]] = slot
        for move in range(max(moves[row] - size, 0), moves[row]):
            seat, action = log[game, move, SEAT], log[game, move, ACTION]
            if log[game, move, FACED]:
                kind = TAKING if action == TAKE else BEAT
            else:  # A seat moves twice running only to load.
                kind = LOAD if move and log[game, move - 1, SEAT] == seat else LEAD
            out = history[row, size - moves[row] + move]
            out[0], out[1], out[2] = seat_slots[seat], action_slots[action], kind
    return history


def trial_history(rows: int, size: int) -> Array:
    """(rows, size, 3): made-up moves for trying a module. The first row has none, the next one."""
    history = np.full((rows, size, 3), NO_MOVE)
    for row in range(1, rows):
        for age in range(min(size, 1) if row == 1 else size):
            kind = (row - age) % 4
            slot = TAKE if kind == TAKING else (5 * row + 7 * age) % CARDS
            history[row, -1 - age] = kind in (BEAT, LOAD), slot, kind
    return history
