"""The compiled passes, joined to a torch model: its weights go in, and their gradients come out."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from ...agents.networks import Mlp, products
from ...engine.cards import ACTIONS
from ...engine.state import Array
from . import passes
from .critic import ActorCritic
from .losses import METRICS, Terms


def can_compile(model: ActorCritic, dtype: torch.dtype) -> bool:
    """The passes use one thread. With several, or with bfloat16, torch does the work."""
    module = model.network.module
    if type(module) is not Mlp or not module.relu_layers() or not model.secret_size:
        return False
    return module.head.weight.is_cpu and dtype == torch.float32 and torch.get_num_threads() == 1


class CompiledModel:
    """Works with the weights that the model had at the last `refresh`."""

    def __init__(self, model: ActorCritic) -> None:
        self._linears = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
        self._logits, self._players = model.network.module.outputs
        self._weights = [layer.weight.detach().numpy() for layer in self._linears]
        self._biases = [
            b if (b := layer.bias) is None else b.detach().numpy() for layer in self._linears
        ]
        self._layers = tuple(products.Blocks.blank(*w.T.shape) for w in self._weights)
        self._transposes = tuple(products.Blocks.blank(*w.shape) for w in self._weights)
        self._turned = [
            depth - len(self._linears) in passes.TURNED for depth in range(len(self._linears))
        ]
        self._room = self._new_room()

    def refresh(self) -> None:
        for blocks, weight, bias in zip(self._layers, self._weights, self._biases, strict=True):
            blocks.fill(weight.T, bias)

    def play(self, seen: Sequence[Array]) -> tuple[Array, Array]:
        """Log-probabilities and the critic's values, from inputs, traits, masks and secrets."""
        log_probabilities = np.empty((len(seen[0]), ACTIONS), np.float32)
        values = np.empty((len(seen[0]), self._players), np.float32)
        passes.play(self._layers, self._room, self._logits, tuple(seen), log_probabilities, values)
        return log_probabilities, values

    def learn(
        self, seen: Sequence[Array], done: Sequence[Array], rows: Array, terms: Terms
    ) -> Array:
        """Set the model's gradients to those of the loss of these rows, and give their metrics.

        `done` has each decision's slot, log-probability, advantage and returns.
        """
        self.refresh()
        for blocks, weight in zip(self._transposes[1:], self._weights[1:], strict=True):
            blocks.fill(weight)
        room, layers = self._room, (self._layers, self._transposes)
        room.metrics[:] = 0
        passes.learn(*layers, room, self._logits, tuple(seen), tuple(done), rows, terms)
        for layer, sums, turned in zip(self._linears, room.sums, self._turned, strict=True):
            gradient = np.empty((layer.out_features, layer.in_features), np.float32)
            products.read(sums.weights, gradient if turned else gradient.T)
            layer.weight.grad = torch.from_numpy(gradient)
            if layer.bias is not None:
                layer.bias.grad = torch.from_numpy(sums.bias[0, : layer.out_features].copy())
            sums.bias[:] = 0
        return room.metrics / len(rows)

    def _new_room(self) -> passes.Room:
        def rows_of(width: int) -> Array:
            return products.aligned(passes.CHUNK, products.padded(width))

        sums = (
            products.Blocks(
                products.Blocks.blank(*(w.shape if turned else w.T.shape)).weights,
                products.Blocks.blank(*w.T.shape).bias,
            )
            for w, turned in zip(self._weights, self._turned, strict=True)
        )
        return passes.Room(
            rows_of(self._weights[0].shape[1]),
            rows_of(self._weights[passes.FROM_SECRETS].shape[1]),
            tuple(rows_of(len(weight)) for weight in self._weights),
            tuple(rows_of(len(weight)) for weight in self._weights),
            tuple(sums),
            np.empty(ACTIONS, np.float32),
            np.zeros(len(METRICS)),
            products.scratch(max(max(weight.shape) for weight in self._weights)),
        )
