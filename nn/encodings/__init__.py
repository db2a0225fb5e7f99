"""The encodings: ways to turn observations into a network's inputs. They need no torch."""

import functools
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np

from ...engine.cards import ACTIONS, CARDS, RANKS, SUITS, TAKE
from ...engine.observation import checked_batch, layout
from ...engine.rules import Rules
from ...engine.state import Array, blank_state
from ...support.arguments import one_of
from ...support.jit import jit
from .features import encode_cards
from .fields import CARD_ENCODINGS, input_size, part_edges, seat_slots
from .tokens import card_tokens

Encoding = Literal["cards", "matchups", "general", "rotated", "raw"]


class Encoded(NamedTuple):
    """A batch as a network reads it. Its places for actions and for seats are called *slots*.

    Attributes:
        inputs: (rows, inputs) float32.
        traits: (rows, 37, traits) int8: facts about playing each card, in units of 1/32. They are
            0 for `take` and for illegal cards.
        actions: (rows, 37) int64: the action in each slot.
        seats: (rows, players) int64: the seat in each slot, counted clockwise from the observer.
            Under `general` it has 11 slots at any table.
        legal: (rows, 37) bool: whether the action in each slot is legal.
    """

    inputs: Array
    traits: Array
    actions: Array
    seats: Array
    legal: Array

    @property
    def cards(self) -> Array:
        """(rows, 36, card features) float32: a token for each card, by slot.

        A module that reads `cards` gets these, and their last size is its `card_features`.

        | Column | Content |
        |---|---|
        | 0 | the rank, from 0 for a six to 1 for an ace |
        | 1 to 4 | 1 for the suit's place among the slots |
        | 5 | 1 if it is the mover's trump |
        | 6 | 1 if it is the turned card, and still lies under the stock |
        | 7 | 1 if it is unseen: in the stock, or hidden in a hand |
        | 8 | 1 if it is gone: in no other place of this table |
        | 9 | in the pile: 1 on top, and less with depth |
        | 10 | 1 if it is the top of the pile |
        | 11 | 1 if a take would pick it up |
        | 12 | 1 if it is the mover's, and everyone knows that |
        | from 13, one for each seat | 1 if the mover knows that seat to hold it; 13 is its own |
        | the rest | its traits, divided by 32 |

        `general` has columns for the four seats that it shows in full, and the known cards of the
        others count as gone. `raw` and `rotated` know no rules, so column 11 is 0, and the cards
        that a short deck lacks count as unseen.
        """
        players, found = self.seats.shape[1], (self.inputs.shape[1], self.traits.shape[2])
        # The sizes tell all the encodings apart but `raw` and `rotated`, which have one layout.
        encoding = next(name for name in get_args(Encoding) if sizes(name, players) == found)
        return cast(Array, card_tokens(np, encoding, players, self.inputs, self.traits))


@functools.cache
def sizes(encoding: Encoding, players: int) -> tuple[int, int]:
    """The number of inputs, and of traits for each action."""
    if encoding in CARD_ENCODINGS:
        return input_size(encoding, players), CARD_ENCODINGS[encoding]
    return layout(players).size, 0


@functools.cache
def card_features(encoding: Encoding, players: int) -> int:
    """The size of a card's token."""
    return int(blank_encoded(encoding, players, 0).cards.shape[2])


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
    """Encode checked observations (rows, size) and masks (rows, 37), into `out` if it is given.

    Where the rows' tables differ, `blanks` (rows,) has the `blank_state` of each, read-only.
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
    """Turn observations into what a network reads.

    | Encoding | What the network reads | Traits | Inputs for two players |
    |---|---|---|---|
    | `cards` | the position, with counts worked out | 16 | 368 |
    | `matchups` | the same, and how well each hand answers its neighbour's | 32 | 416 |
    | `general` | like `matchups`, with the rules, in one size for every table | 32 | 640 |
    | `rotated` | the observation, with the mover's trump first | 0 | 269 |
    | `raw` | the observation as it is | 0 | 269 |

    All but `raw` reorder the suits, so that the mover's trump comes first: if hearts are trump,
    slot 0 is the six of hearts and slot 8 is its ace. Slot 36 is always `take`. In the first three
    encodings, the order of the other suits changes from one position to the next.

    Seat slot 0 is the mover, and the others follow clockwise. The first three encodings move the
    seats that are out to the end. `general` shows four seats in full: the mover, the next two, and
    the one that plays to the mover. Each other seat gets four numbers.

    Args:
        observations: (rows, size), or one observation (size,), which gives one row.
        masks: (rows, 37), or one mask (37,).
        game: `kryt` or `svoi`.
        players: By default, 2 in `kryt` and 4 in `svoi`.
        encoding: A name from the table.
        **rules: House rules.
    """
    table = Rules.of(game, players, **rules)
    seen = checked_batch(table, np.atleast_2d(observations), np.atleast_2d(masks))
    return encode_batch(as_encoding(encoding), table, *seen)


def as_encoding(name: object) -> Encoding:
    return cast(Encoding, one_of("encoding", name, get_args(Encoding)))


@functools.cache
def _rotations(players: int) -> tuple[Array, Array]:
    """For each trump, the order of inputs (4, size) and of actions (4, 37) that puts it first."""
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
    """Reorder each row of `values` (rows, n) by the row of `orders` that `choices` names."""
    out = np.empty_like(values)
    for row in range(len(values)):
        for slot in range(values.shape[1]):
            out[row, slot] = values[row, orders[choices[row], slot]]
    return out
