"""Playouts: a network plays sampled worlds on, and its values say how they went for seat 0.

The `Evaluator` asks the network about positions, and is all that search needs of a network.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...engine.batch import GameBatch
from ...engine.bits import has, lowest
from ...engine.cards import ACTIONS
from ...engine.keys import find_slot, mix, view_key
from ...engine.moves import blame, blame_for, legal_actions, play_to_choice, reward_for
from ...engine.observation import new_buffers, observe_movers
from ...engine.rules import Rules
from ...engine.state import OVER, Array, State
from ...support.jit import jit
from ..base import Agent
from ..mixture import MixtureAgent

# From observations and masks to log-probabilities by action, and values clockwise from the mover.
Judge = Callable[[Array, Array], tuple[Array, Array]]
_BATCH = 128  # rows at a time, so that their inputs stay in the cache
_STAGES = 32  # Move counts in the same 32nd of the move limit count as equal.

# The searcher will play better than its network: more sharply, and with its odds of losing cut.
_OWN_TEMPERATURE = 0.3
_EDGE = 4.0
_HOPELESS = -12.0  # a log-probability, below which no noise is drawn

_SUMS = np.dtype([("value", np.float64), ("utility", np.float64), ("steps", np.int64)])


class Evaluator:
    """Evaluates positions for several decisions at once, and counts what each has `spent`.

    A mover is judged on its own observation. A position that a decision meets again costs nothing.
    """

    def __init__(self, rules: Rules, judge: Judge, games: int) -> None:
        self.rules, self.judge, self.spent = rules, judge, np.zeros(games, np.int64)
        self.log_probabilities = np.empty((0, ACTIONS), np.float32)
        self.values = np.empty((0, rules.players), np.float32)
        self._keys, self._slots = np.empty(0, np.int64), np.empty(0, np.int32)
        self._buffers, self._size = new_buffers(rules, _BATCH), 0

    def __call__(self, states: Array, rows: Array, games: Array) -> Array:
        """Evaluate `states[rows]`. Returns each one's index in `log_probabilities` and `values`.

        `games` (states,) gives the decision that each state serves.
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


@jit
def _look_up(
    slots: Array, keys: Array, size: int, states: Array, rows: Array, games: Array, spent: Array
) -> tuple[Array, Array]:
    """The index of each row's position, and the rows whose positions are new, in order."""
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


@jit
def _index(keys: Array, room: int) -> Array:
    """A hash table of these keys with `room` slots, as `find_slot` reads it."""
    slots = np.full(room, -1, np.int32)
    for place, key in enumerate(keys):
        slots[find_slot(slots, keys, key)] = place
    return slots


class Returns(NamedTuple):
    """The means along each playout, (playouts,). A mean is steadier than the last value alone."""

    values: Array  # seat 0's reward, if it played on as the network does
    utilities: Array  # what that is worth to the better player, who would rather not gamble


class Playouts(NamedTuple):
    evaluator: Evaluator
    depth: int  # decisions
    has_values: bool  # without them, only a playout that reaches the end says anything
    rivals: Agent | None = None  # plays the other seats, in place of the evaluator's policy

    def returns(self, worlds: GameBatch, first: Array, games: Array) -> Returns:
        """Play the action `first` in each of `worlds`, and then `depth` more decisions.

        `games` gives the decision that each world serves. All three are (playouts,). The worlds
        are used up.
        """
        evaluator, states = self.evaluator, worlds._states
        sums, rows = np.zeros(len(states), _SUMS), np.arange(len(states))
        streams = states["random"].copy()  # as they are before the playouts draw from them
        rows = rows[: _play(states, rows, first)]
        for _ in range(self.depth):
            rows = self._after_rivals(states, rows, streams)
            if not len(rows):
                break
            places = evaluator(states, rows, games)
            if self.has_values:
                _note_values(states, rows, evaluator.values, places, sums)
            rows = rows[: _play_sampled(states, rows, evaluator.log_probabilities, places)]
        _note_endings(states, sums, self.depth)
        return Returns(sums["value"] / self.depth, sums["utility"] / self.depth)

    def _after_rivals(self, states: Array, rows: Array, streams: Array) -> Array:
        """Play the rivals' moves. Of a mixture, each seat of a world keeps one member."""
        while self.rivals is not None and (theirs := states["mover"][rows] != 0).any():
            waiting = rows[theirs]
            observations, masks = new_buffers(self.evaluator.rules, len(waiting))
            observe_movers(states, waiting, observations, masks)
            if isinstance(self.rivals, MixtureAgent):
                members = self.rivals.drawn(_seat_draws(states, waiting, streams))
                actions = self.rivals.choose_as(members, observations, masks)
            else:
                actions = self.rivals._choose(observations, masks)
            going = _play(states, waiting, actions)
            rows = np.concatenate([rows[~theirs], waiting[:going]])
        return rows


@jit
def _seat_draws(states: Array, rows: Array, streams: Array) -> Array:
    """For each row, a uniform number that depends only on its stream and the seat to move."""
    draws = np.empty(len(rows))
    for index, row in enumerate(rows):
        draws[index] = (mix(streams[row], states[row].mover) & 0xFFFFFFFF) / 0x100000000
    return draws


@jit
def _settled(state: State) -> bool:
    """Whether seat 0's reward is known: the game is over, or that seat is out."""
    return bool(state.phase == OVER or not has(state.holding, 0))


@jit
def _play(states: Array, rows: Array, actions: Array) -> int:
    """Play on, move the rows that are not settled for seat 0 to the front, and count them."""
    going = 0
    for index, row in enumerate(rows):
        play_to_choice(states[row], actions[index])
        rows[going] = row
        going += not _settled(states[row])
    return going


@jit
def _play_sampled(states: Array, rows: Array, log_probabilities: Array, places: Array) -> int:
    """`_play` a sampled move in each row. The moves overwrite `places`."""
    for index, row in enumerate(rows):
        places[index] = _sample(states[row], log_probabilities[places[index]])
    return _play(states, rows, places)


@jit
def _sample(state: State, log_probabilities: Array) -> int:
    """Draw a move by Gumbel noise from the world's stream, so that all tries share their luck."""
    state.random = mix(state.random, 0)
    legal, temperature = legal_actions(state), 1.0 if state.mover else _OWN_TEMPERATURE
    best, best_score = lowest(legal), -math.inf
    while legal:
        action = lowest(legal)
        legal &= legal - 1
        if log_probabilities[action] > _HOPELESS * temperature:
            uniform = ((mix(state.random, action) & 0xFFFFFF) + 0.5) / 0x1000000
            score = log_probabilities[action] - temperature * math.log(-math.log(uniform))
            if score > best_score:
                best, best_score = action, score
    return best


@jit
def _note_values(states: Array, rows: Array, values: Array, places: Array, sums: Array) -> None:
    """Add the network's value for seat 0 to each playout's sums.

    True rewards sum to 0, so the mean over the seats is only move cost and error, and is removed.
    """
    for index, row in enumerate(rows):
        players, clockwise = states[row].players, values[places[index]]
        value = clockwise[-states[row].mover] - clockwise.sum() / players
        expected = blame_for(value, players)
        _note(sums[row], players, expected, expected / (_EDGE - (_EDGE - 1) * expected), 1)


@jit
def _note_endings(states: Array, sums: Array, depth: int) -> None:
    """Fill a playout's missing steps with its result, or with par if it has not ended."""
    for row in range(len(states)):
        state = states[row]
        share = blame(state, 0) if _settled(state) else 1 / state.players
        _note(sums[row], state.players, share, share, depth - sums[row].steps)


@jit
def _note(sums: State, players: int, expected: float, with_edge: float, steps: int) -> None:
    """Add so many steps to the sums. Utility is scaled to change as the reward does at par."""
    slope = _EDGE / (_EDGE - (_EDGE - 1) / players) ** 2
    sums.value += steps * reward_for(expected, players)
    sums.utility += steps * reward_for(with_edge, players) / slope
    sums.steps += steps
