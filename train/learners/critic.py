"""A critic that also sees the hidden cards. It serves training alone, and is in no checkpoint."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from ...agents.networks import Network, Outputs, linear, precision_of
from ...engine.cards import CARDS
from ...engine.state import Array
from ...support.jit import jit_allocating

_WIDTH = 128
_NEXT_DRAWS = 6


class ActorCritic(nn.Module):
    """The network, and a correction to its values. Secrets reach the correction alone."""

    def __init__(self, network: Network, players: int, peeks: bool) -> None:
        super().__init__()
        self.network = network
        self.secret_size = players * CARDS if peeks else 0
        if peeks:
            self.from_features = linear(network.feature_size, _WIDTH)
            self.from_secrets = linear(self.secret_size, _WIDTH, bias=False)
            self.correction = linear(_WIDTH, players, gain=0.01)

    def forward(
        self,
        inputs: Tensor,
        traits: Tensor,
        legal: Tensor,
        secrets: Tensor,
        memory: Tensor,
        widths: Sequence[int] | None = None,
    ) -> tuple[Outputs, Tensor]:
        """The network's outputs, and the critic's values."""
        outputs: Outputs = self.network(inputs, traits, legal, memory, widths)
        if not self.secret_size:
            return outputs, outputs.values
        with precision_of(inputs):
            mixed = self.from_features(outputs.features) + self.from_secrets(secrets)
            return outputs, outputs.values + self.correction(mixed.relu_())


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
