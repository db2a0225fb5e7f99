"""A critic that also sees the hidden cards. It serves training alone, and is in no checkpoint."""

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.network import Network, precision_of
from ..engine.cards import CARDS
from ..engine.jit import jit_allocating
from ..engine.state import Array

_WIDTH = 128
_NEXT_DRAWS = 6


class ActorCritic(nn.Module):
    """The network, and a correction to its values. Secrets reach the correction alone."""

    def __init__(self, network: Network, players: int, peeks: bool) -> None:
        super().__init__()
        self.network = network
        self.secret_size = players * CARDS if peeks else 0
        if peeks:
            self.from_features = nn.Linear(network.head.in_features, _WIDTH)
            self.from_secrets = nn.Linear(self.secret_size, _WIDTH, bias=False)
            self.correction = nn.Linear(_WIDTH, players)

    def initialise(self, seed: int) -> None:
        """Orthogonal weights, with outputs so small that the first policy is nearly uniform."""
        generator = torch.Generator().manual_seed(seed)
        for name, layer in self.named_modules():
            if isinstance(layer, nn.Linear):
                gain = {"network.head": 0.01, "correction": 0.01}.get(name, 1.0)
                gain *= 2**0.5 if name.startswith("network.layers") else 1
                nn.init.orthogonal_(layer.weight, gain, generator)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def forward(
        self, inputs: Tensor, traits: Tensor, legal: Tensor, secrets: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Log-probabilities, the critic's values, and the values from the observation alone."""
        log_probabilities, blind, features = self.network(inputs, traits, legal)
        if not self.secret_size:
            return log_probabilities, blind, blind
        with precision_of(inputs):
            mixed = self.from_features(features) + self.from_secrets(secrets)
            return log_probabilities, blind + self.correction(mixed.relu_()), blind


@jit_allocating
def secrets_of(states: Array, actions: Array, seats: Array, size: int) -> Array:
    """The next cards of the stock, then each rival's hand, in the network's slots."""
    secrets = np.zeros((len(states), size), np.float32)
    nearness = np.zeros(CARDS, np.float32)
    for row in range(len(states) if size else 0):
        state = states[row]
        nearness[:] = 0
        for depth in range(min(state.stock_size, _NEXT_DRAWS)):
            nearness[state.stock[state.stock_size - 1 - depth]] = 1 / (depth + 1)
        for slot in range(CARDS):
            secrets[row, slot] = nearness[actions[row, slot]]
        for place in range(1, state.players):
            hand = state.hands[seats[row, place]]
            for slot in range(CARDS):
                secrets[row, place * CARDS + slot] = (hand >> actions[row, slot]) & 1
    return secrets
