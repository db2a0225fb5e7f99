"""Rollouts: the network plays a sampled world on, and its values say how that went for seat 0."""

import math
from typing import NamedTuple

import numpy as np

from ...engine.bits import has, lowest
from ...engine.keys import mix
from ...engine.moves import blame, blame_for, legal_actions, play_to_choice, reward_for
from ...engine.observation import new_buffers, observe_movers
from ...engine.state import OVER, Array, State
from ...support.jit import jit
from ..base import Agent
from .evaluator import Evaluator

# The searcher will play better than its network: more sharply, and with its odds of losing cut.
_OWN_TEMPERATURE = 0.3
_EDGE = 4.0
_HOPELESS = -12.0  # a log-probability, below which no noise is drawn

_SUMS = np.dtype([("value", np.float64), ("utility", np.float64), ("steps", np.int64)])


class Returns(NamedTuple):
    """The means along each rollout. Each value has an error of its own, so a mean is steadier."""

    values: Array  # seat 0's reward, if it played on as the network does
    utilities: Array  # what that is worth to the better player, who would rather not gamble


class Rollouts(NamedTuple):
    evaluator: Evaluator
    depth: int  # decisions
    has_values: bool  # without them, only a rollout that reaches the end says anything
    rivals: Agent | None = None  # plays the other seats, in place of the evaluator's policy

    def returns(self, states: Array, first: Array, games: Array) -> Returns:
        """Play `first` in each state, which serves a decision in `games`, and roll it out."""
        evaluator, sums, rows = self.evaluator, np.zeros(len(states), _SUMS), np.arange(len(states))
        rows = rows[: _play(states, rows, first)]
        for _ in range(self.depth):
            rows = self._after_rivals(states, rows)
            if not len(rows):
                break
            places = evaluator(states, rows, games)
            if self.has_values:
                _note_values(states, rows, evaluator.values, places, sums)
            rows = rows[: _play_sampled(states, rows, evaluator.log_probabilities, places)]
        _note_endings(states, sums, self.depth)
        return Returns(sums["value"] / self.depth, sums["utility"] / self.depth)

    def _after_rivals(self, states: Array, rows: Array) -> Array:
        while self.rivals is not None and (theirs := states["mover"][rows] != 0).any():
            waiting = rows[theirs]
            observations, masks = new_buffers(self.evaluator.rules, len(waiting))
            observe_movers(states, waiting, observations, masks)
            going = _play(states, waiting, self.rivals._choose(observations, masks))
            rows = np.concatenate([rows[~theirs], waiting[:going]])
        return rows


@jit
def _settled(state: State) -> bool:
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
    """Gumbel noise from the world's stream and the card, so that luck is the same for each move."""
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
    """Rewards sum to 0, so the mean of a network's values is its move cost and its error."""
    for index, row in enumerate(rows):
        players, clockwise = states[row].players, values[places[index]]
        value = clockwise[-states[row].mover] - clockwise.sum() / players
        expected = blame_for(value, players)
        _note(sums[row], players, expected, expected / (_EDGE - (_EDGE - 1) * expected), 1)


@jit
def _note_endings(states: Array, sums: Array, depth: int) -> None:
    """A result stands for each step that is left. A game with neither counts as par."""
    for row in range(len(states)):
        state = states[row]
        share = blame(state, 0) if _settled(state) else 1 / state.players
        _note(sums[row], state.players, share, share, depth - sums[row].steps)


@jit
def _note(sums: State, players: int, expected: float, with_edge: float, steps: int) -> None:
    """Utility is scaled to change as the reward does, in a position that is at par."""
    slope = _EDGE / (_EDGE - (_EDGE - 1) / players) ** 2
    sums.value += steps * reward_for(expected, players)
    sums.utility += steps * reward_for(with_edge, players) / slope
    sums.steps += steps
