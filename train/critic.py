"""A critic that also sees the hidden cards. It serves training alone, and is in no checkpoint."""

import torch
from torch import Tensor, nn

from ..engine.cards import CARDS
from ..nn.layers import Linear, computing_in
from ..nn.network import Network, Outputs
from .rollout import Batch

_WIDTH = 128


class Critic(nn.Module):
    """The network's values, plus a correction. Secrets reach the correction alone."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.precision: torch.dtype = network.precision
        self.from_features = Linear(network.feature_size, _WIDTH)
        self.from_secrets = Linear(network.players * CARDS, _WIDTH, bias=False)
        self.correction = Linear(_WIDTH, network.players, gain=0.01)

    def hidden_matrices(self) -> list[Tensor]:
        return [self.from_features.weight, self.from_secrets.weight]

    def forward(self, batch: Batch, outputs: Outputs) -> Tensor:
        with computing_in(self.precision, outputs.values.device):
            seen = self.from_features(outputs.features)
            mixed = self.from_secrets(batch.secrets, relu=True, plus=seen)
            return outputs.values + self.correction(mixed)  # type: ignore[no-any-return]
