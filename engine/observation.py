"""What a seat knows, as a flat float32 array: version 0 of the observation.

Seats are counted clockwise from the observer, who is row 0 of every per-seat field. Card planes
are indexed by card number, as the actions are.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.arguments import as_integer
from ..support.errors import KozyriError, brief
from ..support.jit import inlined, jit
from .bits import count, has, write_plane
from .cards import ACTIONS, CARDS, SUITS, TAKE
from .moves import legal_actions, top_card
from .rules import MAX_PLAYERS, Rules
from .state import OVER, Array, State

VERSION = 0

PER_SEAT = -1  # stands for the table size in a shape
FIELDS: dict[str, tuple[tuple[int, ...], str]] = {
    "hand": ((CARDS,), "1 for each card in the observer's hand"),
    "top": ((CARDS,), "1 for the top card of the pile"),
    "pile": ((CARDS,), "1 / depth for each card in the pile: 1 on top, 1/2 below it, and so on"),
    "turned": ((CARDS,), "1 for the card that was turned for trumps, drawn or not"),
    "removed": ((CARDS,), "1 for each card that has left the game"),
    "phase": ((3,), "1 for lead, respond or load; all 0 once the game is over"),
    "stock_size": ((1,), "cards in the stock, the turned one included, divided by 36"),
    "moves": ((1,), "moves made, divided by `max_moves`"),
    "known": ((PER_SEAT, CARDS), "1 for each card that everyone knows to be in the seat's hand"),
    "trumps": ((PER_SEAT, SUITS), "1 for the seat's trump suit"),
    "hand_sizes": ((PER_SEAT,), "cards in the seat's hand, divided by 36"),
    "mover": ((PER_SEAT,), "1 for the seat to move; all 0 once the game is over"),
}


@dataclass(frozen=True)
class Field:
    name: str
    start: int
    shape: tuple[int, ...]
    meaning: str

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)


class Layout:
    """Where each named field lies in the observation of a table with `players` seats."""

    def __init__(self, players: int) -> None:
        self.fields: dict[str, Field] = {}
        self.size = 0
        for name, (shape, meaning) in FIELDS.items():
            shape = tuple(players if side == PER_SEAT else side for side in shape)
            self.fields[name] = Field(name, self.size, shape, meaning)
            self.size = self.fields[name].stop

    def decode(self, observation: Any) -> dict[str, Array]:
        """Split an observation, or a batch of them, into views named after the fields."""
        flat = np.asarray(flat_part(observation))
        if flat.shape[-1:] != (self.size,):
            raise KozyriError(f"an observation at this table has {self.size} values: {flat.shape}")
        return {
            name: flat[..., field.start : field.stop].reshape(*flat.shape[:-1], *field.shape)
            for name, field in self.fields.items()
        }


@functools.cache
def layout(players: int) -> Layout:
    return Layout(players)


def flat_part(observation: Any) -> Any:
    """The array of an observation, whether it is given bare or in PettingZoo's dict."""
    return observation["observation"] if isinstance(observation, dict) else observation


def players_of(observation: Any) -> int:
    """The table size that an observation, or a batch of them, belongs to."""
    shape = np.shape(flat_part(observation))
    for players in range(2, MAX_PLAYERS + 1):
        if shape[-1:] == (layout(players).size,):
            return players
    raise KozyriError(f"no table has observations of the shape {shape}")


def decode(observation: Any) -> dict[str, Array]:
    """Split an observation, or a batch of them, into its named fields.

    Args:
        observation: An array (..., size), or PettingZoo's dict. Its size tells the table size.

    Returns:
        Views of the array, by name, with these shapes after the batch's own. Cards are indexed by
        their numbers. Seats are counted clockwise from the observer, who is row 0.

        | Field | Shape | Content |
        |---|---|---|
        | `hand` | (36,) | 1 for each card in the observer's hand |
        | `top` | (36,) | 1 for the top card of the pile |
        | `pile` | (36,) | 1 / depth for each card in the pile: 1 on top, 1/2 below it, and so on |
        | `turned` | (36,) | 1 for the card that was turned for trumps, drawn or not |
        | `removed` | (36,) | 1 for each card that has left the game |
        | `phase` | (3,) | 1 for lead, respond or load; all 0 once the game is over |
        | `stock_size` | (1,) | cards in the stock, the turned one included, divided by 36 |
        | `moves` | (1,) | moves made, divided by `max_moves` |
        | `known` | (players, 36) | 1 for each card that everyone knows to be in the seat's hand |
        | `trumps` | (players, 4) | 1 for the seat's trump suit |
        | `hand_sizes` | (players,) | cards in the seat's hand, divided by 36 |
        | `mover` | (players,) | 1 for the seat to move; all 0 once the game is over |
    """
    return layout(players_of(observation)).decode(observation)


def check_version(version: object) -> None:
    if as_integer(version) != VERSION:
        raise KozyriError(f"unknown version {brief(version)}; this release has version {VERSION}")


def checked_batch(rules: Rules, observations: Any, masks: Any) -> tuple[Array, Array]:
    """A user's observations (games, size) and masks (games, 37), fit for compiled code."""
    try:
        observations = np.ascontiguousarray(observations, np.float32)
        masks = np.ascontiguousarray(masks, np.int8)
    except (TypeError, ValueError) as error:
        raise KozyriError(f"observations and masks are arrays of numbers: {error}") from None
    games, size = len(masks), layout(rules.players).size
    if observations.shape != (games, size) or masks.shape != (games, ACTIONS):
        raise KozyriError(
            f"{rules} has observations of {size} values and masks of {ACTIONS}, but these have "
            f"the shapes {observations.shape} and {masks.shape}"
        )
    return observations, masks


def new_buffers(rules: Rules, size: int) -> tuple[Array, Array]:
    """Blank observations (size, observation size) float32, and masks (size, 37) int8."""
    observations = np.zeros((size, layout(rules.players).size), np.float32)
    return observations, np.zeros((size, ACTIONS), np.int8)


# Compiled code needs the starts as constants. Each is linear in the table size.
HAND, TOP, PILE, TURNED, REMOVED, PHASE, STOCK_SIZE, MOVES, KNOWN = (
    field.start for field in list(layout(0).fields.values())[:9]
)
_TRUMPS, _HAND_SIZES, _MOVER = (field.start - KNOWN for field in [*layout(1).fields.values()][9:])
_RUN = 8  # cards of the pile that are written at a time
_DEPTHS = (1 / np.arange(1, CARDS + 1)).astype(np.float32)


@jit
def seat_field_starts(players: int) -> tuple[int, int, int]:
    """The starts of `trumps`, `hand_sizes` and `mover`."""
    return KNOWN + players * _TRUMPS, KNOWN + players * _HAND_SIZES, KNOWN + players * _MOVER


@inlined
def observe(state: State, observer: int, out: Array) -> None:
    """Write what `observer` knows into `out` (size,)."""
    for index in range(len(out)):
        out[index] = 0
    write_plane(out, HAND, state.hands[observer])
    write_plane(out, REMOVED, state.removed)
    top = state.pile_size - 1
    # Whole runs make the loop's end easy to predict, and unsigned indices need no check of sign.
    for first in range(0, top + 1, _RUN):
        for step in range(_RUN):
            depth = min(first + step, top)
            out[PILE + np.uint8(state.pile[np.uint8(top - depth)])] = _DEPTHS[np.uint8(depth)]
    if state.pile_size:
        out[TOP + top_card(state)] = 1
    if state.hand_size:
        out[TURNED + state.turned] = 1
    if state.phase != OVER:
        out[PHASE + state.phase] = 1
    out[STOCK_SIZE] = state.stock_size / CARDS
    out[MOVES] = state.moves / state.max_moves

    trumps, hand_sizes, mover = seat_field_starts(state.players)
    seat = observer
    for offset in range(state.players):
        write_plane(out, KNOWN + offset * CARDS, state.hands[seat] & state.known)
        out[trumps + offset * SUITS + state.trumps[seat]] = 1
        out[hand_sizes + offset] = count(state.hands[seat]) / CARDS
        out[mover + offset] = seat == state.mover and state.phase != OVER
        seat = seat + 1 if seat + 1 < state.players else 0


@inlined
def write_mask(state: State, observer: int, out: Array) -> None:
    """Write the observer's legal actions into `out` (37,). Only the mover has any."""
    legal = legal_actions(state) if observer == state.mover else 0
    write_plane(out, 0, legal)
    out[TAKE] = has(legal, TAKE)


@jit
def observe_movers(states: Array, rows: Array, observations: Array, masks: Array) -> None:
    """Write the mover's observation and mask for the games in `rows`, packed in that order.

    `observations` is (at least len(rows), size), and `masks` is (at least len(rows), 37).
    """
    for index, row in enumerate(rows):
        state = states[row]
        observe(state, state.mover, observations[index])
        write_mask(state, state.mover, masks[index])
