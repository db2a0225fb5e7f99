"""Rollouts: the network plays a sampled world on, and its values say how that went for seat 0."""

import math
from typing import NamedTuple

import numpy as np

from ...engine.bits import has, lowest
from ...engine.keys import mix
from ...engine.moves import legal_actions, play_to_choice, reward
from ...engine.observation import new_buffers, observe_movers
from ...engine.state import OVER, Array, State
from ...support.jit import jit
from ..base import Agent
from .evaluator import Evaluator

OWN_TEMPERATURE = 0.3  # the searcher will play better than its network, and so more sharply
RAMP = 0.0
CENTRE, POWER = 1.0, 1.0
_SUMS = np.dtype([("total", np.float64), ("weight", np.float64)])


class Rollouts(NamedTuple):
    evaluator: Evaluator
    depth: int  # decisions
    has_values: bool  # without them, only a rollout that reaches the end says anything
    rivals: Agent | None = None  # plays the other seats, in place of the evaluator's policy

    def returns(self, states: Array, first: Array, games: Array) -> Array:
        """Play `first` in each state, which serves a decision in `games`, and roll it out.

        A return is the mean of seat 0's value along the way, and of its reward from the end on.
        Each value has an error of its own, so their mean is steadier than the last one.
        """
        evaluator, sums, rows = self.evaluator, np.zeros(len(states), _SUMS), np.arange(len(states))
        rows = rows[: _play(states, rows, first)]
        weights = np.arange(1, self.depth + 1) ** RAMP * self.has_values
        for step in range(self.depth):
            rows = self._after_rivals(states, rows)
            if not len(rows):
                break
            places = evaluator(states, rows, games)
            judged = evaluator.log_probabilities, evaluator.values, places
            rows = rows[
                : _step(states, rows, *judged, sums, weights[step], OWN_TEMPERATURE, CENTRE, POWER)
            ]
        whole = weights.sum() or 1.0
        _close(states, sums, whole)
        return sums["total"] / whole  # type: ignore[no-any-return]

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
def _step(
    states: Array,
    rows: Array,
    log_probabilities: Array,
    values: Array,
    places: Array,
    sums: Array,
    weight: float,
    own_temperature: float,
    centre: float,
    power: float,
) -> int:
    """Note seat 0's value in each row, and `_play` a sampled move. This uses up `places`."""
    for index, row in enumerate(rows):
        state, place = states[row], places[index]
        value = values[place, -state.mover] - centre * values[place].mean()
        if power != 1:
            n = state.players
            value = (1 - n * min(max((1 - (n - 1) * value) / n, 0.0), 1.0) ** power) / (n - 1)
        sums[row].total += weight * value
        sums[row].weight += weight
        places[index] = _sample(
            state, log_probabilities[place], 1.0 if state.mover else own_temperature
        )
    return _play(states, rows, places)


@jit
def _sample(state: State, log_probabilities: Array, temperature: float) -> int:
    """Gumbel noise from the world's stream and the card, so that luck is the same for each move."""
    state.random = mix(state.random, 0)
    legal, best, best_score = legal_actions(state), lowest(legal_actions(state)), -math.inf
    while legal:
        action = lowest(legal)
        legal &= legal - 1
        uniform = ((mix(state.random, action) & 0xFFFFFF) + 0.5) / 0x1000000
        score = log_probabilities[action] - temperature * math.log(-math.log(uniform))
        if score > best_score:
            best, best_score = action, score
    return best


@jit
def _close(states: Array, sums: Array, whole: float) -> None:
    for row in range(len(states)):
        if _settled(states[row]):
            sums[row].total += (whole - sums[row].weight) * reward(states[row], 0)
