"""The built-in `mlp` without torch, for search, which asks about a few positions at a time."""

from typing import Any

from ...engine.state import Array
from ...support import products
from ..encodings import Encoded
from .policy import legal_log_softmax


class SparseMlp:
    """`layers` are the weights and biases of linear layers that have a ReLU between them.

    A position costs the same, and gets the same result, in any batch.
    """

    def __init__(self, layers: list[tuple[Any, Any]], players: int) -> None:
        self._layers = [_laid_out(w.detach().numpy().T, b.detach().numpy()) for w, b in layers]
        self._outputs, self._players = len(layers[-1][1]), players

    def __call__(self, view: Encoded) -> tuple[Array, Array]:
        """Log-probabilities and values, in the slots of `view`."""
        x, width = view.inputs, self._outputs - self._players
        for number, (blocks, bias, bits) in enumerate(self._layers, 1):
            before, x = x, products.aligned(len(x), bias.shape[1])
            products.product(before, blocks, bias, x, number < len(self._layers), bits)
        values = x[:, width : self._outputs].copy()
        return legal_log_softmax(x, view.traits, view.legal, width), values


def _laid_out(matrix: Array, bias: Array) -> tuple[Array, Array, Array]:
    products.write(matrix, blocks := products.blank_blocks(*matrix.shape))
    row = products.aligned(1, products.padded(len(bias)))
    row[0, : len(bias)] = bias
    return blocks, row, products.scratch(len(matrix))
