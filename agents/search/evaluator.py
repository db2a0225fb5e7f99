"""The evaluator: what a policy makes of many positions. Search needs nothing else of a network."""

from collections.abc import Callable

import numpy as np

from ...engine.cards import ACTIONS
from ...engine.keys import find_slot, mix, view_key
from ...engine.observation import new_buffers, observe_movers
from ...engine.rules import Rules
from ...engine.state import Array
from ...support.jit import jit_allocating

# From observations and masks to log-probabilities by action, and values clockwise from the mover.
Judge = Callable[[Array, Array], tuple[Array, Array]]
_BATCH = 128  # rows at a time, so that their inputs stay in the cache
_STAGES = 32  # of the move limit: positions that differ only in a move count within one are equal


class Evaluator:
    """Serves the decisions of several games, and counts what each has `spent`.

    A mover is judged on its own observation. One that a decision meets again costs nothing.
    """

    def __init__(self, rules: Rules, judge: Judge, games: int) -> None:
        self.rules, self.judge, self.spent = rules, judge, np.zeros(games, np.int64)
        self.log_probabilities = np.empty((0, ACTIONS), np.float32)
        self.values = np.empty((0, rules.players), np.float32)
        self._keys, self._slots = np.empty(0, np.int64), np.empty(0, np.int32)
        self._buffers, self._size = new_buffers(rules, _BATCH), 0

    def __call__(self, states: Array, rows: Array, games: Array) -> Array:
        """The place of each of `rows` in `log_probabilities` and `values`.

        `games` gives the decision that each state serves.
        """
        if self._size + len(rows) > len(self._keys):
            self._grow(1 << (4 * (self._size + len(rows))).bit_length())
        table = self._slots, self._keys, self._size
        places, fresh = _look_up(*table, states, rows, games, self.spent)
        for start in range(0, len(fresh), _BATCH):
            picked = fresh[start : start + _BATCH]
            observations, masks = self._buffers[0][: len(picked)], self._buffers[1][: len(picked)]
            observe_movers(states, picked, observations, masks)
            new = slice(self._size, self._size + len(picked))
            self.log_probabilities[new], self.values[new] = self.judge(observations, masks)
            self._size = new.stop
        return places

    def _grow(self, room: int) -> None:
        for name in ("log_probabilities", "values", "_keys"):
            old = getattr(self, name)
            setattr(self, name, new := np.empty((room, *old.shape[1:]), old.dtype))
            new[: self._size] = old[: self._size]
        self._slots = _index(self._keys[: self._size], 2 * room)


@jit_allocating
def _look_up(
    slots: Array, keys: Array, size: int, states: Array, rows: Array, games: Array, spent: Array
) -> tuple[Array, Array]:
    """The place of each row's position, and the rows whose positions are new, in their order."""
    places, fresh, before = np.empty_like(rows), np.empty_like(rows), size
    for index, row in enumerate(rows):
        state = states[row]
        key = mix(
            mix(view_key(state, state.mover), state.moves * _STAGES // state.max_moves), games[row]
        )
        slot = find_slot(slots, keys, key)
        if slots[slot] < 0:
            slots[slot], keys[size], fresh[size - before] = size, key, row
            spent[games[row]] += 1
            size += 1
        places[index] = slots[slot]
    return places, fresh[: size - before]


@jit_allocating
def _index(keys: Array, room: int) -> Array:
    slots = np.full(room, -1, np.int32)
    for place, key in enumerate(keys):
        slots[find_slot(slots, keys, key)] = place
    return slots
