"""64-bit keys of positions. Equal positions get equal keys, and others almost never do."""

import numpy as np

from ..support.jit import jit
from .bits import count
from .state import Array, State


@jit
def mix(key: int, value: int) -> int:
    """Fold one more number into a key, by SplitMix64's finaliser."""
    mixed = np.uint64(key) + np.uint64(value) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(mixed ^ (mixed >> np.uint64(31))))


@jit
def view_key(state: State, observer: int) -> int:
    """The key of what a seat knows, without the move count."""
    key = mix(mix(state.hands[observer], state.removed), state.phase + 4 * state.mover)
    key = mix(key, state.stock_size + 64 * (state.turned + 1))
    for seat in range(state.players):
        key = mix(key, state.hands[seat] & state.known)
        key = mix(key, count(state.hands[seat]) + 64 * state.trumps[seat])
    for position in range(state.pile_size):
        key = mix(key, state.pile[position])
    return key


@jit
def find_slot(slots: Array, keys: Array, key: int) -> int:
    """Look a key up in a hash table with linear probing, whose size is a power of two.

    `slots` holds indices into `keys`, and -1 where it is free. Returns the key's slot, or else the
    free slot in which it belongs.
    """
    slot = (key * 0x2545F4914F6CDD1D >> 24) & len(slots) - 1
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = slot + 1 & len(slots) - 1
    return int(slot)


@jit
def view_keys(states: Array, observer: int) -> Array:
    """The `view_key` of each game, (games,)."""
    keys = np.empty(len(states), np.int64)
    for row in range(len(states)):
        keys[row] = view_key(states[row], observer)
    return keys


@jit
def state_keys(states: Array) -> Array:
    """The key of each whole position, (games,), with hidden cards and without the move count."""
    keys = view_keys(states, 0)
    for row in range(len(states)):
        state = states[row]
        for seat in range(state.players):
            keys[row] = mix(keys[row], state.hands[seat])
        for position in range(state.stock_size):
            keys[row] = mix(keys[row], state.stock[position])
    return keys
