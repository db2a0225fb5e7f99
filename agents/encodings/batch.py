"""The ways in which a network can read an observation."""

import functools
from typing import Literal, NamedTuple

import numpy as np

from ...engine.cards import ACTIONS, CARDS, RANKS, SUITS, TAKE
from ...engine.observation import layout
from ...engine.rules import Rules
from ...engine.state import Array, blank_state
from ...support.jit import jit_allocating
from .cards import encode_cards
from .fields import CARD_ENCODINGS, input_size, named_parts

# cards, matchups: see their modules. rotated: the observation with the observer's trump first.
# raw: the observation as it is, which is what MaskablePPO reads.
Encoding = Literal["cards", "matchups", "rotated", "raw"]


class Encoded(NamedTuple):
    """A batch in the network's own order of actions and seats, whose places are called slots."""

    inputs: Array  # (games, input size)
    traits: Array  # (games, 37, number of traits)
    actions: Array  # (games, 37): the action in each slot
    seats: Array  # (games, players): the seat in each slot, counted from the observer
    legal: Array  # (games, 37): whether the action in each slot is legal


def sizes(encoding: Encoding, players: int) -> tuple[int, int]:
    """The number of inputs, and of traits for each action."""
    if encoding in CARD_ENCODINGS:
        return input_size(encoding, players), CARD_ENCODINGS[encoding]
    return layout(players).size, 0


def encode(
    encoding: Encoding,
    rules: Rules,
    observations: Array,
    masks: Array,
    out: tuple[Array, Array] | None = None,
) -> Encoded:
    """`out` is where the inputs and traits go. The traits of illegal actions stay as they are."""
    games = len(observations)
    size, trait_count = sizes(encoding, rules.players)
    inputs, traits = out or (
        np.empty((games, size), np.float32),
        np.zeros((games, ACTIONS, trait_count), np.int8),
    )
    seats = np.empty((games, rules.players), np.int64)
    seats[:] = np.arange(rules.players)
    if encoding in CARD_ENCODINGS:
        actions = np.empty((games, ACTIONS), np.int64)
        parts = named_parts(inputs, encoding, rules.players)
        encode_cards(blank_state(rules), observations, masks, inputs, parts, traits, actions, seats)
    elif encoding == "rotated":
        trumps = layout(rules.players).decode(observations)["trumps"][:, 0].argmax(axis=1)
        input_orders, action_orders = _rotations(rules.players)
        inputs[:], actions = _gather(observations, input_orders, trumps), action_orders[trumps]
    else:
        inputs[:], actions = observations, np.tile(np.arange(ACTIONS), (games, 1))
    return Encoded(inputs, traits, actions, seats, _gather(masks, actions, np.arange(games)) != 0)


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


@jit_allocating
def _gather(values: Array, orders: Array, choices: Array) -> Array:
    """Each row of `values` in the order that the row chooses."""
    out = np.empty_like(values)
    for row in range(len(values)):
        for slot in range(values.shape[1]):
            out[row, slot] = values[row, orders[choices[row], slot]]
    return out
