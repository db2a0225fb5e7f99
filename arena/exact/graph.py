"""A small table of two as a graph, with a layer for the different states after each move."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...engine.bits import count, lowest
from ...engine.deal import deal_exact
from ...engine.keys import find_slot, state_keys, view_keys
from ...engine.moves import legal_actions, play
from ...engine.rules import Rules
from ...engine.state import OVER, Array, new_states
from ...support.errors import KozyriError
from ...support.jit import jit

MAX_DEALS = 50_000
MAX_WIDTH = 1_500_000  # This limits the positions after the same number of moves.
MAX_POSITIONS = 20_000_000  # This limits them all, for one seat.
_SETTLED = 24  # After so many moves, the number of positions is taken to stay as it is.
_BATCH = 4096
_BLAMES = np.array([0, 1, 0, 0.5], np.float32)  # seat 0's, for each set of seats that are blamed


class Layer(NamedTuple):
    """The states after so many moves, and their *edges*: the legal moves, in order of state.

    The states themselves would take too much memory, so `following` makes them again.

    Attributes:
        movers: (states,) the seat to move.
        hidden: (states,) whether a seat may be unsure of the cards.
        blames: (states,) the blame of seat 0, where the game is over.
        views: (2, states) for each seat, a number that is equal in states that look alike to it.
        parents: (edges,) the state of each.
        actions: (edges,) its action.
        targets: (edges,) the state of the next layer that it leads to.
        arrivals: (states of the next layer,) one edge that leads to each.
    """

    movers: Array
    hidden: Array
    blames: Array
    views: Array
    parents: Array
    actions: Array
    targets: Array = np.zeros(0, np.int32)
    arrivals: Array = np.zeros(0, np.int32)

    @property
    def degrees(self) -> Array:
        """(states,) the number of edges of each."""
        return np.bincount(self.parents, minlength=len(self.movers))


class Graph(NamedTuple):
    """A table's layers, or else none, and the reason. A refusal takes long enough to keep too."""

    layers: tuple[Layer, ...] = ()
    refusal: str | None = None


@functools.lru_cache(maxsize=2)
def whole_graph(rules: Rules) -> Graph:
    """All that can happen at a table, whoever plays."""
    states, layers, widths = all_deals(rules), [], []
    while len(states):
        going = states["phase"] != OVER
        widths.append(int(going.sum()))
        if refusal := too_many(rules, widths):
            return Graph(refusal=refusal)
        layer = lay_out(states, going)
        layers.append(linked(states, layer, np.ones(len(layer.parents), np.bool_)))
        states = following(states, layers[-1])
    return Graph(tuple(layers))


def too_many(rules: Rules, widths: list[int]) -> str | None:
    """The refusal of a table, if these positions after 0, 1, 2... moves are too many."""
    moves, width = len(widths) - 1, widths[-1]
    left = rules.max_moves - moves - 1 if moves >= _SETTLED else 0
    if width <= MAX_WIDTH and sum(widths) + width * left <= MAX_POSITIONS:
        return None
    limits = f"the limits are {MAX_WIDTH:,} at a time and {MAX_POSITIONS:,} in all"
    return _too_large(rules, f"it has {width:,} positions after {moves} moves, and {limits}")


def _too_large(rules: Rules, why: str) -> str:
    return (
        f"{rules} is too large for an exact best response: {why}; try kryt with the rules ranks=2, "
        "hand_size=2 and max_moves=16, or kozyri exploit --method search"
    )


def check_deals(rules: Rules) -> None:
    """Refuse a table that cannot have a graph, as far as that shows without making one."""
    if rules.players != 2:
        raise KozyriError(f"an exact best response needs two players, not {rules.players}")
    number = math.factorial(len(rules.cards)) // math.factorial(_hand_size(rules)) ** 2
    if number > MAX_DEALS:
        why = f"it has {number:.2g} deals, and the limit is {MAX_DEALS:,}"
        raise KozyriError(_too_large(rules, why))


def _hand_size(rules: Rules) -> int:
    return rules.hand_size or len(rules.cards) // 2


@functools.lru_cache(maxsize=2)
def all_deals(rules: Rules) -> Array:
    """Each deal once, without regard to the order within a hand. The array is shared."""
    check_deals(rules)
    cards, size = set(rules.cards), _hand_size(rules)
    decks = [
        [*itertools.chain(*zip(first, second, strict=True)), *rest]
        for first in itertools.combinations(sorted(cards), size)
        for second in itertools.combinations(sorted(cards - {*first}), size)
        for rest in itertools.permutations(sorted(cards - {*first, *second}))
    ]
    states = new_states(rules, len(decks), 0)
    deal_exact(states, np.array(decks, np.int8))
    return states


def lay_out(states: Array, wanted: Array) -> Layer:
    """The layer of these states, yet to be `linked`. Only the `wanted` (states,) get edges."""
    views = np.array([group(view_keys(states, seat))[1] for seat in range(2)])
    about = states["mover"].copy(), states["stock_size"] > 1, _BLAMES[states["blamed"]], views
    return Layer(*about, *_legal_pairs(states, wanted))


def linked(states: Array, layer: Layer, needed: Array) -> Layer:
    """The layer with its targets. The edges that are not `needed` (edges,) all get the same."""
    keys, edges = np.zeros(len(needed), np.int64), np.flatnonzero(needed)
    for part in (edges[each] for each in batches(len(edges))):
        children = _played(states, layer.parents[part], layer.actions[part])
        # Of a game that is over, only the blame matters.
        keys[part] = np.where(children["phase"] == OVER, children["blamed"], state_keys(children))
    arrivals, targets = group(keys)
    return layer._replace(targets=targets, arrivals=arrivals)


def following(states: Array, layer: Layer) -> Array:
    """The states of the next layer, from those of this one."""
    return _played(states, layer.parents[layer.arrivals], layer.actions[layer.arrivals])


def undecided(layers: Sequence[Layer], seat: int) -> list[Array]:
    """For each layer, the states (states,) in which a responder's blame may depend on its rival.

    With no card hidden it does not, if the responder can force all that the rival could give it.
    """
    given = forced = np.zeros(0, np.float32)
    found: list[Array] = []
    for layer in reversed(layers):
        over, ends = layer.degrees == 0, 1 - layer.blames if seat else layer.blames
        gifts, least, most = (np.where(over, ends, start) for start in (1, 1, 0))
        np.minimum.at(gifts, layer.parents, given[layer.targets])
        np.minimum.at(least, layer.parents, forced[layer.targets])
        np.maximum.at(most, layer.parents, forced[layer.targets])
        given, forced = gifts, np.where(layer.movers == seat, least, most)
        found.insert(0, layer.hidden | (given < forced))
    # Nor does a state count that only decided ones lead to.
    for layer, before, after in zip(layers, found, found[1:], strict=False):
        after &= np.bincount(layer.targets, before[layer.parents]) > 0
    return found


def batches(rows: int) -> Iterator[slice]:
    """Parts that are small enough to stay in the processor's cache."""
    return (slice(start, start + _BATCH) for start in range(0, rows, _BATCH))


@jit
def group(keys: Array) -> tuple[Array, Array]:
    """The first row with each different key, and the group of each row, both as int32."""
    slots = np.full(2 << int(np.log2(2 * len(keys) + 1)), -1, np.int32)
    firsts, groups, found = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32), 0
    for row, key in enumerate(keys):
        slot = find_slot(slots, keys, key)
        if slots[slot] < 0:
            slots[slot], firsts[found], groups[row] = row, row, found
            found += 1
        groups[row] = groups[slots[slot]]
    return firsts[:found].copy(), groups


@jit
def _legal_pairs(states: Array, wanted: Array) -> tuple[Array, Array]:
    rows, actions = [], []
    for row in range(len(states)):
        legal = legal_actions(states[row]) if wanted[row] else 0
        while legal:
            rows.append(row)
            actions.append(lowest(legal))
            legal &= legal - 1
    return np.array(rows, np.int32), np.array(actions, np.int8)


@jit
def _played(states: Array, rows: Array, actions: Array) -> Array:
    """Copies of these rows after these actions. A game that nobody can still win is over."""
    children = np.empty(len(rows), states.dtype)
    for at, row in enumerate(rows):
        children[at] = states[row]
        state = children[at]
        play(state, actions[at])
        # To go out takes a move for each card of one hand, and of the stock.
        fewest = min(count(state.hands[0]), count(state.hands[1])) + state.stock_size
        if state.phase != OVER and state.moves + fewest > state.max_moves:
            state.phase, state.blamed = OVER, state.holding
    return children
