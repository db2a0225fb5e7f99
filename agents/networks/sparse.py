"""The built-in `mlp` without torch, for search, which asks about a few positions at a time."""

from typing import Any

from ...engine.state import Array
from ..encodings import Encoded
from .policy import legal_log_softmax
from .products import Blocks, aligned, product, scratch


class SparseMlp:
    """`layers` are the weights and biases of linear layers that have a ReLU between them.

    A position costs the same, and gets the same result, in any batch.
    """

    def __init__(self, layers: list[tuple[Any, Any]], players: int) -> None:
        arrays = ((weight.detach().numpy().T, bias.detach().numpy()) for weight, bias in layers)
        self._layers = [Blocks.blank(*matrix.shape).fill(matrix, bias) for matrix, bias in arrays]
        self._outputs, self._players = len(layers[-1][1]), players

    def __call__(self, view: Encoded) -> tuple[Array, Array]:
        """Log-probabilities and values, in the slots of `view`."""
        x, width = view.inputs, self._outputs - self._players
        for layer in self._layers:
            before, x = x, aligned(len(x), layer.bias.shape[1])
            product(
                before, layer, x, layer is not self._layers[-1], False, scratch(before.shape[1])
            )
        values = x[:, width : self._outputs].copy()
        return legal_log_softmax(x, view.traits, view.legal, width), values
