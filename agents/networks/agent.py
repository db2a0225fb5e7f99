"""The agent that plays from a network."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from ...engine.bits import lowest
from ...engine.cards import ACTIONS
from ...engine.planes import read_mask
from ...engine.rules import Rules
from ...engine.state import Array, Seed
from ...engine.turn import Turn, Turns
from ...support.errors import AgentError
from ...support.jit import jit_allocating
from ..base import Agent
from ..encodings import Encoded, encode
from .modules import Mlp
from .network import Network
from .sparse import SparseMlp


class Opinion(NamedTuple):
    """A network's outputs for a batch, in the slots of `view`."""

    view: Encoded
    log_probabilities: Array
    values: Array
    memory: Array


class NetworkAgent(Agent):
    """Samples its moves from a network. Always playing the likeliest one would invite cycles.

    A recurrent network keeps its memory in the turn's, under the agent's `name`.
    """

    def __init__(
        self, network: Network, rules: Rules, seed: Seed = None, name: str = "network"
    ) -> None:
        super().__init__(rules, seed)
        self.network, self.needs_turns, self._key = (
            network,
            network.memory_size > 0,
            f"{name} state",
        )

    def _choose(self, observations: Array, masks: Array) -> Array:
        self._warn_of_forgetting()
        return self._sample(observations, masks, None)

    def _answer(self, turns: Turns) -> Array:
        return self._sample(turns.observations, turns.masks, turns)

    def assess(self, observation: dict[str, Any] | Turn) -> tuple[Array, float | None]:
        turns = self._batch_of(observation) if isinstance(observation, Turn) else None
        if turns is None:
            self._warn_of_forgetting()
        view, log_probabilities, values, _ = self._think(*self._one(observation), turns, [0])
        probabilities = np.zeros(ACTIONS)
        probabilities[view.actions[0]] = np.exp(log_probabilities[0])
        return probabilities, float(values[0, 0]) if values.size else None

    def probabilities(self, observations: Array, masks: Array) -> Array:
        self._warn_of_forgetting()
        opinion = consult(self.network, self.rules, *self._checked(observations, masks))
        return np.exp(_unslot(opinion.log_probabilities, opinion.view.actions))

    def judge(self, tempered: bool = True) -> Callable[[Array, Array], tuple[Array, Array]]:
        """A function from sound observations and masks to log-probabilities by action, and to
        values clockwise from the mover. It is for a network that does not change meanwhile.
        """
        network, rules, shape = self.network, self.rules, self.network.architecture
        layers = network.module.relu_layers() if isinstance(network.module, Mlp) else None
        sparse = layers and SparseMlp(layers, rules.players * shape.critic)
        temperature = shape.temperature if tempered else 1

        def judge(observations: Array, masks: Array) -> tuple[Array, Array]:
            if sparse:
                view = encode(shape.encoding, rules, observations, masks)
                log_probabilities, values = sparse(view)
            else:
                view, log_probabilities, values, _ = _opinion(network, rules, observations, masks)
            values = _unslot(values, view.seats) if shape.critic else np.zeros(view.seats.shape)
            return _unslot(_at(temperature, log_probabilities), view.actions), values

        return judge

    def _sample(self, observations: Array, masks: Array, turns: Turns | None) -> Array:
        actions: Array = masks.argmax(axis=1)
        rows = np.flatnonzero(np.count_nonzero(masks, axis=1) > 1)
        if len(rows):
            view, log_probabilities, *_ = self._think(observations[rows], masks[rows], turns, rows)
            slots = sample_slots(log_probabilities, view.legal, self.random.random(len(rows)))
            actions[rows] = view.actions[np.arange(len(rows)), slots]
        return actions

    def _think(self, observations: Array, masks: Array, turns: Turns | None, rows: Any) -> Opinion:
        if turns is None or not self.needs_turns:
            return consult(self.network, self.rules, observations, masks)
        # The memory before a turn is kept too, so that to assess it and then move is one step.
        blank = np.zeros(self.network.memory_size, np.float32)
        moves = [len(turns.seat_and_log(row)[1]) for row in rows]
        kept = [turns.memory(row).get(self._key, (-1, blank, blank)) for row in rows]
        before = [k[1] if k[0] == move else k[2] for k, move in zip(kept, moves, strict=True)]
        opinion = consult(self.network, self.rules, observations, masks, np.array(before))
        for row, move, old, new in zip(rows, moves, before, opinion.memory, strict=True):
            turns.memory(row)[self._key] = move, old, new.copy()
        return opinion

    def _warn_of_forgetting(self) -> None:
        if self.needs_turns:
            warnings.warn(
                f"network {self.network.name} is recurrent, and plays a bare observation with a "
                "blank memory; give it turns, as in agent.move(game.turn())",
                stacklevel=4,
            )


def consult(
    network: Network, rules: Rules, observations: Array, masks: Array, memory: Array | None = None
) -> Opinion:
    """With the probabilities that the network plays by."""
    view, logs, *rest = _opinion(network, rules, observations, masks, memory)
    return Opinion(view, _at(network.architecture.temperature, logs), *rest)


def _at(temperature: float, log_probabilities: Array) -> Array:
    if temperature == 1:
        return log_probabilities
    return torch.from_numpy(log_probabilities / np.float32(temperature)).log_softmax(dim=1).numpy()


def _opinion(
    network: Network, rules: Rules, observations: Array, masks: Array, memory: Array | None = None
) -> Opinion:
    view = encode(network.architecture.encoding, rules, observations, masks)
    arrays = [view.inputs, view.traits, view.legal, *([] if memory is None else [memory])]
    with torch.no_grad():
        log_probabilities, values, after = (
            tensor.numpy() for tensor in network(*map(torch.from_numpy, arrays))[:3]
        )
    if np.isnan(log_probabilities[:, 0]).any():
        raise AgentError(f"network {network.name} gave logits that are not finite")
    return Opinion(view, log_probabilities, values, after)


@jit_allocating
def _unslot(by_slot: Array, places: Array) -> Array:
    out = np.empty_like(by_slot)
    for row in range(len(out)):
        for slot in range(by_slot.shape[1]):
            out[row, places[row, slot]] = by_slot[row, slot]
    return out


@jit_allocating
def sample_slots(log_probabilities: Array, legal: Array, draws: Array) -> Array:
    """A legal slot for each row, by its probability. `draws` are uniform on [0, 1)."""
    chosen = np.zeros(len(legal), np.int64)
    for row in range(len(legal)):
        slots, left = read_mask(legal[row]), draws[row]
        while slots and left >= 0:
            chosen[row] = lowest(slots)
            left -= np.exp(log_probabilities[row, lowest(slots)])
            slots &= slots - 1
    return chosen
