"""The policy and value network, and the agent that plays from it."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..engine.bits import lowest
from ..engine.cards import ACTIONS
from ..engine.jit import jit_allocating
from ..engine.planes import read_mask
from ..engine.rules import Rules
from ..engine.state import Array, Seed
from .base import Agent
from .encoding import Encoded, Encoding, encode, sizes
from .traits import weigh_traits

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "elu": nn.functional.elu,
    "gelu": nn.functional.gelu,
    "leakyrelu": nn.functional.leaky_relu,
    "silu": nn.functional.silu,
}
_ILLEGAL = -1e9  # finite, so that probability times log-probability is 0 and not NaN


@dataclass(frozen=True)
class Architecture:
    encoding: Encoding
    hidden: tuple[int, ...]
    activation: str = "relu"
    critic: bool = True  # False for a policy that was lifted out of MaskablePPO


class Network(nn.Module):
    """An MLP whose head gives a logit for each action and a value for each seat.

    If the encoding has traits, the head also says how much each trait counts in this position.
    That weighting is added to every card's logit, so what is learned of one card serves all.
    """

    def __init__(self, architecture: Architecture, players: int) -> None:
        super().__init__()
        self.architecture = architecture
        inputs, traits = sizes(architecture.encoding, players)
        widths = (inputs, *architecture.hidden)
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in itertools.pairwise(widths))
        self.activation = ACTIVATIONS[architecture.activation]
        self.outputs = [ACTIONS, traits, players if architecture.critic else 0]
        self.head = nn.Linear(widths[-1], sum(self.outputs))

    def forward(self, inputs: Tensor, traits: Tensor, legal: Tensor) -> tuple[Tensor, ...]:
        """Log-probabilities (games, 37) and values (games, players) by slot, and the last layer."""
        hidden = inputs
        with precision_of(inputs):
            for layer in self.layers:
                hidden = self.activation(layer(hidden))
            outputs = self.head(hidden)
        logits, weights, values = outputs.float().split(self.outputs, dim=1)
        if traits.shape[2]:
            logits = logits + weigh_traits(traits, weights, legal)
        return logits.masked_fill(~legal, _ILLEGAL).log_softmax(dim=1), values, hidden


def precision_of(inputs: Tensor) -> torch.autocast:
    """A context in which float32 layers compute in the precision of `inputs`."""
    return torch.autocast(inputs.device.type, torch.bfloat16, inputs.dtype == torch.bfloat16)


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


class NetworkAgent(Agent):
    """Samples its moves from a network. Always playing the likeliest one would invite cycles."""

    def __init__(self, network: Network, rules: Rules, seed: Seed = None) -> None:
        super().__init__(rules, seed)
        self.network = network

    def choose(self, observations: Array, masks: Array) -> Array:
        actions: Array = masks.argmax(axis=1)
        rows = np.flatnonzero(np.count_nonzero(masks, axis=1) > 1)
        if len(rows):
            batch, log_probabilities, _ = self._evaluate(observations[rows], masks[rows])
            slots = sample_slots(log_probabilities, batch.legal, self.random.random(len(rows)))
            actions[rows] = batch.actions[np.arange(len(rows)), slots]
        return actions

    def assess(self, observation: dict[str, Any]) -> tuple[Array, float | None]:
        batch, log_probabilities, values = self._evaluate(*self._one(observation))
        probabilities = np.zeros(ACTIONS)
        probabilities[batch.actions[0]] = np.exp(log_probabilities[0])
        return probabilities, float(values[0, 0]) if values.size else None

    def _evaluate(self, observations: Array, masks: Array) -> tuple[Encoded, Array, Array]:
        batch = encode(self.network.architecture.encoding, self.rules, observations, masks)
        tensors = map(torch.from_numpy, (batch.inputs, batch.traits, batch.legal))
        with torch.inference_mode():
            log_probabilities, values, _ = self.network(*tensors)
        return batch, log_probabilities.numpy(), values.numpy()
