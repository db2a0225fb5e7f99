"""The built-in networks. They keep the contract that users' modules do: see `network.py`."""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from ..engine.cards import ACTIONS
from .architecture import weighed
from .layers import Linear, is_hooked

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "elu": nn.functional.elu,
    "gelu": nn.functional.gelu,
    "leakyrelu": nn.functional.leaky_relu,
    "silu": nn.functional.silu,
}


class _Layered(nn.Module):
    """Hidden layers, and one head that may read `extra` values beside the last of them."""

    def __init__(
        self,
        inputs: int,
        players: int,
        hidden: Sequence[int],
        activation: str,
        traits: int,
        extra: int = 0,
    ) -> None:
        super().__init__()
        if activation not in ACTIVATIONS:
            raise ValueError(f"unknown activation {activation!r}")
        widths = (inputs, *hidden)
        self.weighs_traits, self.critic_features = traits, widths[-1] + extra
        self.layers = nn.ModuleList(Linear(*pair, 2**0.5) for pair in itertools.pairwise(widths))
        self.activation = activation
        self.outputs = [ACTIONS + weighed(traits), players]
        self.head = Linear(self.critic_features, sum(self.outputs), 0.01)  # nearly uniform at first

    def hidden_matrices(self) -> list[Tensor]:
        return [p for p in self.parameters() if p.dim() == 2 and p is not self.head.weight]

    def _hidden(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            fused = self.activation == "relu" and isinstance(layer, Linear) and not is_hooked(layer)
            x = layer(x, relu=True) if fused else ACTIVATIONS[self.activation](layer(x))
        return x


class Mlp(_Layered):
    def __init__(
        self,
        inputs: int,
        players: int,
        hidden: Sequence[int] = (128, 128),
        activation: str = "relu",
        traits: int = False,
    ) -> None:
        super().__init__(inputs, players, hidden, activation, traits)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        features = self._hidden(x)
        return *self.head(features).split(self.outputs, dim=1), features


class Gru(_Layered):
    """The head reads the memory beside the last layer, so the present never has to pass a gate."""

    def __init__(
        self,
        inputs: int,
        players: int,
        hidden: Sequence[int] = (128, 128),
        activation: str = "relu",
        traits: int = False,
        memory_size: int = 64,
    ) -> None:
        super().__init__(inputs, players, hidden, activation, traits, memory_size)
        self.memory_size = memory_size
        self.cell = nn.GRUCell(hidden[-1], memory_size)

    def forward(self, x: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        now = self._hidden(x)
        memory = self.cell(now, memory.to(now.dtype))
        features = torch.cat([now, memory], dim=1)
        return *self.head(features).split(self.outputs, dim=1), memory, features


BUILT_IN: dict[str, type[nn.Module]] = {"mlp": Mlp, "gru": Gru}
