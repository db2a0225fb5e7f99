"""The agent that plays from a network."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...engine.bits import count, lowest
from ...engine.cards import ACTIONS
from ...engine.planes import read_mask
from ...engine.rules import Rules
from ...engine.state import Array, Seed
from ...engine.turn import Turn, Turns
from ...support.errors import AgentError
from ...support.jit import jit, jit_allocating
from ..base import Agent
from ..encodings import Encoded, encode_batch
from .architecture import Playable
from .policy import log_policy, sample_slots

_CHUNK = 256  # rows at a time, so that they stay in the cache from the encoding to the draw
_NO_MEMORY = np.zeros((0, 0), np.float32)


class _Opinion(NamedTuple):
    """A network's outputs for a batch, in the slots of `view`."""

    view: Encoded
    log_probabilities: Array
    values: Array


class NetworkAgent(Agent):
    """Samples its moves from a network. Always playing the likeliest one would invite cycles.

    A recurrent network keeps its memory in the turn's, under the agent's `name`.
    """

    def __init__(
        self, network: Playable, rules: Rules, seed: Seed = None, name: str = "network"
    ) -> None:
        super().__init__(rules, seed)
        self.network, self.needs_turns = network.for_play(), network.memory_size > 0
        self._key = f"{name} state"

    def _choose(self, observations: Array, masks: Array) -> Array:
        return self._sample(observations, masks, None)

    def _answer(self, turns: Turns) -> Array:
        return self._sample(turns.observations, turns.masks, turns)

    def _explain(self, turns: Turns) -> tuple[Array, Array, Array]:
        logs, values = self.judge(turns.observations, turns.masks, turns=turns)
        own = values[:, 0] if self.network.architecture.critic else np.full(len(logs), np.nan)
        return self._answer(turns), np.exp(logs), own

    def assess(self, observation: dict[str, Any] | Turn) -> tuple[Array, float | None]:
        turns = self._batch_of(observation) if isinstance(observation, Turn) else None
        (logs,), (values,) = self.judge(*self._one(observation), turns=turns)
        value = float(values[0]) if self.network.architecture.critic else None
        return np.exp(logs).astype(np.float64), value

    def probabilities(self, observations: Array, masks: Array) -> Array:
        return np.exp(self.judge(*self._checked(observations, masks))[0])  # type: ignore[no-any-return]

    def judge(
        self, observations: Array, masks: Array, tempered: bool = True, turns: Turns | None = None
    ) -> tuple[Array, Array]:
        """From sound arrays, log-probabilities by action, and values clockwise from the mover."""
        logs = np.empty(masks.shape, np.float32)
        values = np.zeros((len(masks), self.rules.players), np.float32)
        for rows in _chunks(np.arange(len(masks))):
            opinion = self._think(observations, masks, rows, turns, tempered)
            _unslot(opinion.log_probabilities, opinion.view.actions, rows, logs)
            _unslot(opinion.values, opinion.view.seats, rows, values)
        return logs, values

    def _sample(self, observations: Array, masks: Array, turns: Turns | None) -> Array:
        actions, choosing = _only_moves(masks)
        for rows in _chunks(choosing):
            view, logs, _ = self._think(observations, masks, rows, turns)
            _draw(logs, view.legal, view.actions, self.random.random(len(rows)), rows, actions)
        return actions

    def _think(
        self,
        observations: Array,
        masks: Array,
        rows: Array,
        turns: Turns | None,
        tempered: bool = True,
    ) -> _Opinion:
        network, shape = self.network, self.network.architecture
        if len(rows) < len(masks):
            observations, masks = observations[rows], masks[rows]
        view = encode_batch(shape.encoding, self.rules, observations, masks)
        if self.needs_turns:
            logits, values = self._with_memory(view, rows, turns)
        else:
            logits, values, _ = network.evaluate(view.inputs, _NO_MEMORY)
        width, temperature = ACTIONS + network.weighs_traits, shape.temperature if tempered else 1
        logs = log_policy(logits, view.traits, view.legal, width, float(temperature))
        if _has_nan(logs):
            raise AgentError(f"network {shape.network} gave logits that are not finite")
        return _Opinion(view, logs, values)

    def _with_memory(self, view: Encoded, rows: Array, turns: Turns | None) -> tuple[Array, Array]:
        blank = np.zeros(self.network.memory_size, np.float32)
        if turns is None:
            warnings.warn(
                f"network {self.network.architecture.network} is recurrent, and plays a bare "
                "observation with a blank memory; give it turns, as in agent.move(game.turn())",
                stacklevel=6,
            )
            return self.network.evaluate(view.inputs, np.tile(blank, (len(rows), 1)))[:2]
        # The memory before a turn is kept too, so that to assess it and then move is one step.
        moves = [len(turns.seat_and_log(row)[1]) for row in rows]
        kept = [turns.memory(row).get(self._key, (-1, blank, blank)) for row in rows]
        before = [k[1] if k[0] == move else k[2] for k, move in zip(kept, moves, strict=True)]
        logits, values, after = self.network.evaluate(view.inputs, np.array(before, np.float32))
        for at in np.flatnonzero(view.legal.sum(axis=1) > 1):  # an only move leaves it as it was
            turns.memory(rows[at])[self._key] = moves[at], before[at], after[at].copy()
        return logits, values


def _chunks(rows: Array) -> Iterator[Array]:
    for first in range(0, len(rows), _CHUNK):
        yield rows[first : first + _CHUNK]


@jit_allocating
def _only_moves(masks: Array) -> tuple[Array, Array]:
    """The first legal action of each row, and the rows that have more."""
    actions, rows, found = np.empty(len(masks), np.int64), np.empty(len(masks), np.int64), 0
    for row in range(len(masks)):
        legal = read_mask(masks[row])
        actions[row], rows[found] = lowest(legal), row
        found += count(legal) > 1
    return actions, rows[:found]


@jit_allocating
def _draw(logs: Array, legal: Array, actions: Array, draws: Array, rows: Array, out: Array) -> None:
    for at, slot in enumerate(sample_slots(logs, legal, draws)):
        out[rows[at]] = actions[at, slot]


@jit
def _has_nan(logs: Array) -> bool:
    found = False
    for row in range(len(logs)):
        found |= np.isnan(logs[row, 0])
    return found


@jit
def _unslot(by_slot: Array, places: Array, rows: Array, out: Array) -> None:
    for at, row in enumerate(rows):
        for slot in range(by_slot.shape[1]):
            out[row, places[at, slot]] = by_slot[at, slot]
