"""The ways in which a network can read an observation."""

import functools
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np

from ...engine.cards import ACTIONS, CARDS, RANKS, SUITS, TAKE
from ...engine.observation import checked_batch, layout
from ...engine.rules import Rules
from ...engine.state import Array, blank_state
from ...support.arguments import one_of
from ...support.jit import jit
from .cards import encode_cards
from .fields import CARD_ENCODINGS, input_size, part_edges, seat_slots

# cards, matchups, general: see their modules. rotated: the observation with the observer's trump
# first. raw: the observation as it is, which is what MaskablePPO reads.
Encoding = Literal["cards", "matchups", "general", "rotated", "raw"]


class Encoded(NamedTuple):
    """A batch in the network's own order of actions and seats, whose places are called slots."""

    inputs: Array  # (rows, input size)
    traits: Array  # (rows, 37, number of traits), in 32nds; 0 for `take` and illegal cards
    actions: Array  # (rows, 37): the action in each slot
    seats: Array  # (rows, players): the seat in each slot, counted from the observer
    legal: Array  # (rows, 37): whether the action in each slot is legal


@functools.cache
def sizes(encoding: Encoding, players: int) -> tuple[int, int]:
    """The number of inputs, and of traits for each action."""
    if encoding in CARD_ENCODINGS:
        return input_size(encoding, players), CARD_ENCODINGS[encoding]
    return layout(players).size, 0


def blank_encoded(encoding: Encoding, players: int, rows: int) -> Encoded:
    size, trait_count = sizes(encoding, players)
    return Encoded(
        np.empty((rows, size), np.float32),
        np.empty((rows, ACTIONS, trait_count), np.int8),
        np.empty((rows, ACTIONS), np.int64),
        np.empty((rows, seat_slots(encoding, players)), np.int64),
        np.empty((rows, ACTIONS), np.bool_),
    )


def encode_batch(
    encoding: Encoding,
    rules: Rules,
    observations: Array,
    masks: Array,
    out: Encoded | None = None,
    blanks: Array | None = None,
) -> Encoded:
    """For contiguous float32 and int8 arrays of the right shapes.

    blanks: the `blank_state` of each row, read-only, where their tables differ.
    """
    out = out or blank_encoded(encoding, rules.players, len(masks))
    if encoding in CARD_ENCODINGS:
        edges = part_edges(encoding, rules.players)
        blanks = blank_state(rules) if blanks is None else blanks
        encode_cards(blanks, observations, masks, edges, *out)
        return out
    if encoding == "rotated":
        trumps = layout(rules.players).decode(observations)["trumps"][:, 0].argmax(axis=1)
        input_orders, action_orders = _rotations(rules.players)
        out.inputs[:] = _gather(observations, input_orders, trumps)
        out.actions[:] = action_orders[trumps]
    else:
        out.inputs[:], out.actions[:] = observations, np.arange(ACTIONS)
    out.seats[:] = np.arange(rules.players)
    out.legal[:] = _gather(masks, out.actions, np.arange(len(masks)))
    return out


def encode(
    observations: Any,
    masks: Any,
    game: str,
    players: int | None = None,
    *,
    encoding: str = "cards",
    **rules: Any,
) -> Encoded:
    """Observations (rows, size) and masks (rows, 37) as a network reads them.

    One observation gives one row. House rules are keywords.
    """
    table = Rules.of(game, players, **rules)
    seen = checked_batch(table, np.atleast_2d(observations), np.atleast_2d(masks))
    return encode_batch(as_encoding(encoding), table, *seen)


def as_encoding(name: object) -> Encoding:
    return cast(Encoding, one_of("encoding", name, get_args(Encoding)))


@functools.cache
def _rotations(players: int) -> tuple[Array, Array]:
    """For each trump, the order of the inputs and of the actions that puts it first."""
    fields = layout(players)
    inputs = np.tile(np.arange(fields.size), (SUITS, 1))
    actions = np.tile(np.arange(ACTIONS), (SUITS, 1))
    for trump in range(SUITS):
        actions[trump, :TAKE] = np.roll(np.arange(CARDS), -RANKS * trump)
        for name, field in fields.decode(inputs[trump]).items():
            if name == "trumps" or field.shape[-1] == CARDS:
                field[:] = np.roll(field, -trump * field.shape[-1] // SUITS, axis=-1)
    return inputs, actions


@jit
def _gather(values: Array, orders: Array, choices: Array) -> Array:
    """Each row of `values` in the order that the row chooses."""
    out = np.empty_like(values)
    for row in range(len(values)):
        for slot in range(values.shape[1]):
            out[row, slot] = values[row, orders[choices[row], slot]]
    return out
