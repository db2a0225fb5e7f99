"""The agent that plays from a network."""

import copy
import warnings
from typing import Any, Self

import numpy as np

from ..engine.bits import count, lowest, read_mask
from ..engine.cards import ACTIONS
from ..engine.rules import Rules
from ..engine.state import Array, Seed, blank_state
from ..engine.turn import Turn, Turns
from ..linalg.matrices import matmul
from ..nn.architecture import Playable
from ..nn.compiled import CompiledNetwork, log_policy, sample_slots, thaw
from ..nn.encodings import Encoded, encode_batch
from ..nn.encodings.cards import encode_cards
from ..support.errors import AgentError
from ..support.jit import jit
from .base import Agent

_CHUNK = 256  # rows at a time, so that they stay in the cache from the encoding to the draw
_NO_MEMORY = np.zeros((0, 0), np.float32)


class NetworkAgent(Agent):
    """Samples its moves from a network. Always playing the likeliest one would invite cycles.

    A recurrent network keeps its memory in the turn's, under the agent's `name`.
    """

    def __init__(
        self, network: Playable, rules: Rules, seed: Seed = None, name: str = "network"
    ) -> None:
        super().__init__(rules, seed)
        self.network, self.needs_turns = network.for_play(), network.memory_size > 0
        self._key, self._blank = f"{name} state", blank_state(rules)

    def plays(self, rules: Rules) -> bool:
        """Whether it is as much at home at that table as at its own."""
        general = self.network.architecture.encoding == "general"
        return rules == self.rules or (general and rules.game == self.rules.game)

    def at(self, rules: Rules) -> Self:
        """The same network and random stream, at another table."""
        twin = copy.copy(self)
        twin.rules, twin._blank = rules, blank_state(rules)
        return twin

    def move(self, turn: Turn) -> int:
        agent = self._at_table_of(turn)
        turns = agent._batch_of(turn)
        return agent._sample_one(turns.observations, turns.masks, turns)

    def act(self, observation: dict[str, Any]) -> int:
        return self._sample_one(*self._one(observation), None)

    def _at_table_of(self, turn: object) -> Self:
        moved = isinstance(turn, Turn) and turn.rules is not self.rules and turn.rules != self.rules
        return self.at(turn.rules) if moved and self.plays(turn.rules) else self  # type: ignore[attr-defined]

    def _choose(self, observations: Array, masks: Array) -> Array:
        return self._sample(observations, masks, None)

    def _answer(self, turns: Turns) -> Array:
        return self._sample(turns.observations, turns.masks, turns)

    def _explain(self, turns: Turns) -> tuple[Array, Array, Array]:
        logs, values = self.judge(turns.observations, turns.masks, turns=turns)
        own = values[:, 0] if self.network.architecture.critic else np.full(len(logs), np.nan)
        return self._answer(turns), np.exp(logs), own

    def assess(self, observation: dict[str, Any] | Turn) -> tuple[Array, float | None]:
        agent = self._at_table_of(observation)
        turns = agent._batch_of(observation) if isinstance(observation, Turn) else None
        (logs,), (values,) = agent.judge(*agent._one(observation), turns=turns)
        value = float(values[0]) if self.network.architecture.critic else None
        return np.exp(logs).astype(np.float64), value

    def probabilities(self, observations: Array, masks: Array) -> Array:
        return np.exp(self.judge(*self._checked(observations, masks))[0])

    def judge(
        self, observations: Array, masks: Array, tempered: bool = True, turns: Turns | None = None
    ) -> tuple[Array, Array]:
        """From sound arrays, log-probabilities by action, and values clockwise from the mover."""
        logs = np.empty(masks.shape, np.float32)
        values = np.zeros((len(masks), self.network.players), np.float32)
        for rows in _chunks(np.arange(len(masks))):
            view, found, estimates = self._think(observations, masks, rows, turns, tempered)
            _unslot(found, view.actions, rows, logs)
            _unslot(estimates, view.seats, rows, values)
        return logs, values[:, : self.rules.players]

    def _sample(self, observations: Array, masks: Array, turns: Turns | None) -> Array:
        actions, choosing = _only_moves(masks)
        draws = self.random.random(len(choosing))
        for part in _chunks(np.arange(len(choosing))):
            view, logs, _ = self._think(observations, masks, choosing[part], turns)
            slots = sample_slots(logs, view.legal, draws[part])
            actions[choosing[part]] = view.actions[np.arange(len(part)), slots]
        return actions

    def _sample_one(self, observations: Array, masks: Array, turns: Turns | None) -> int:
        network = self.network
        if not (isinstance(network, CompiledNetwork) and network.fused):
            return int(self._sample(observations, masks, turns)[0])
        actions, choosing = _only_moves(masks)
        if not len(choosing):
            return int(actions[0])
        draws = self.random.random(1)
        action = _choose_at_once(self._blank, observations, masks, draws, *network.fused)
        self._check(action >= 0)
        return action

    def _check(self, finite: bool) -> None:
        if not finite:
            raise AgentError(
                f"network {self.network.architecture.network} gave logits that are not finite"
            )

    def _think(
        self,
        observations: Array,
        masks: Array,
        rows: Array,
        turns: Turns | None,
        tempered: bool = True,
    ) -> tuple[Encoded, Array, Array]:
        """For these rows: the encoding, and log-probabilities and values in its slots."""
        network, shape = self.network, self.network.architecture
        if len(rows) < len(masks):
            observations, masks = observations[rows], masks[rows]
        view = encode_batch(shape.encoding, self.rules, observations, masks)
        if self.needs_turns:
            logits, values = self._with_memory(view, rows, turns)
        else:
            logits, values, *_ = network.evaluate(view.inputs, _NO_MEMORY)
        width, temperature = ACTIONS + network.weighs_traits, shape.temperature if tempered else 1
        if tempered and shape.thaws:
            thaw(logits := logits.copy(), width, observations, self.rules.max_moves, temperature)
        logs = log_policy(logits, view.traits, view.legal, width, float(temperature))
        self._check(not np.isnan(logs[:, 0]).any())
        return view, logs, values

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
        memory = np.array(before, np.float32).reshape(len(rows), len(blank))  # or it is another's
        logits, values, after, _ = self.network.evaluate(view.inputs, memory)
        for at in np.flatnonzero(view.legal.sum(axis=1) > 1):  # an only move leaves it as it was
            turns.memory(rows[at])[self._key] = moves[at], before[at], after[at].copy()
        return logits, values


def _chunks(rows: Array) -> list[Array]:
    return [rows[first : first + _CHUNK] for first in range(0, len(rows), _CHUNK)]


@jit
def _only_moves(masks: Array) -> tuple[Array, Array]:
    """The first legal action of each row, and the rows that have more."""
    actions, rows, found = np.empty(len(masks), np.int64), np.empty(len(masks), np.int64), 0
    for row in range(len(masks)):
        legal = read_mask(masks[row])
        actions[row], rows[found] = lowest(legal), row
        found += count(legal) > 1
    return actions, rows[:found]


@jit
def _choose_at_once(
    blank: Array,
    observations: Array,
    masks: Array,
    draws: Array,
    sizes: tuple[int, ...],
    layers: tuple[tuple[Array, Array], ...],
    temperature: float,
    thaws: bool,
) -> int:
    """The action for a batch of one, or -1 if the logits are not finite.

    These are the steps of `_think` and the draw, since on a single move each call costs as much as
    its work. A larger batch does without, which saves it the time to compile this.
    """
    size, trait_count, players, width = sizes[:4]
    inputs, traits = np.empty((1, size), np.float32), np.empty((1, ACTIONS, trait_count), np.int8)
    actions, legal = np.empty((1, ACTIONS), np.int64), np.empty((1, ACTIONS), np.bool_)
    seats = np.empty((1, players), np.int64)
    encode_cards(blank, observations, masks, sizes[4:], inputs, traits, actions, seats, legal)
    logits = inputs
    for depth, (panels, bias) in enumerate(layers, 1):
        logits = matmul(logits, panels, bias, depth < len(layers))
    if thaws:
        thaw(logits, width, observations, blank[0].max_moves, temperature)
    logs = log_policy(logits, traits, legal, width, temperature)
    return -1 if np.isnan(logs[0, 0]) else int(actions[0, sample_slots(logs, legal, draws)[0]])


@jit
def _unslot(by_slot: Array, places: Array, rows: Array, out: Array) -> None:
    for at, row in enumerate(rows):
        for slot in range(by_slot.shape[1]):
            out[row, places[at, slot]] = by_slot[at, slot]
