"""The built-in `mlp` and its critic, forwards and backwards in compiled code, for a CPU.

It does what `ActorCritic` and autograd do, on the same weights. It is faster because it skips
zeros, and takes a chunk of rows through all the layers while they are in the cache.
"""

import functools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ...agents.networks import Mlp, legal_log_softmax
from ...engine.cards import ACTIONS
from ...engine.state import Array
from ...support import products
from ...support.jit import jit
from . import heads
from .critic import ActorCritic
from .losses import Terms

_CHUNK = 256  # rows


def can_compile(model: ActorCritic, dtype: torch.dtype) -> bool:
    """This uses one thread. With several, or with a bfloat16 that is emulated, torch does it."""
    module = model.network.module
    if type(module) is not Mlp or not module.relu_layers() or not model.secret_size:
        return False
    native = dtype == torch.float32 or products.HAS_BFLOAT16
    return module.head.weight.is_cpu and native and torch.get_num_threads() == 1


def cells_of(tensor: Tensor) -> Array:
    """A CPU tensor as `products` reads it."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


class _Room:
    """Scratch memory that all layers share, so that it stays in the cache."""

    def __init__(self, widest: int, cell: type) -> None:
        self.cell, self.bits = cell, products.scratch(max(widest, _CHUNK))
        self.zeros = products.aligned(1, widest)
        self.columns = products.aligned(
            widest, _CHUNK + 16
        )  # a power of two would share cache sets
        self.blocks = functools.cache(lambda width: products.blank_blocks(_CHUNK, width, cell))


class _Layer:
    """A copy of a layer's weights, its results for a chunk, and their gradients.

    A layer is `turned` if those gradients have more zeros than its inputs do.
    """

    def __init__(self, linear: nn.Linear, room: _Room, turned: bool = False) -> None:
        self._linear, self._room, self._turned = linear, room, turned
        self._weight = linear.weight.detach().numpy()
        outputs, inputs = self._weight.shape
        self._transposed = products.aligned(inputs, outputs)
        self._forwards = products.blank_blocks(inputs, outputs, room.cell)
        self._backwards = products.blank_blocks(outputs, inputs, room.cell)
        left, right = (outputs, inputs) if turned else (inputs, outputs)
        self._sums = products.aligned(left, products.padded(right))
        self._blocks = room.blocks(products.padded(right))
        self._bias, self._bias_sums = products.aligned(2, 1, products.padded(outputs))
        self.results, self.gradients = products.aligned(2, _CHUNK, products.padded(outputs))

    def refresh(self, backwards: bool) -> None:
        products.transpose(self._weight, self._transposed)
        products.write(self._transposed, self._forwards)
        if backwards:
            products.write(self._weight, self._backwards)
        if self._linear.bias is not None:
            self._bias[0, : len(self._weight)] = self._linear.bias.detach().numpy()

    def __call__(self, x: Array, relu: bool = False, plus: Array | None = None) -> Array:
        out: Array = self.results[: len(x)]
        start = self._bias if plus is None else plus
        products.product(x, self._forwards, start, out, relu, self._room.bits)
        return out

    def add_gradient(self, x: Array, gradients: Array) -> None:
        """From a whole chunk."""
        room, sums = self._room, self._sums
        left, right = (gradients, x) if self._turned else (x, gradients)
        products.add_outer_products(left, right, sums, room.columns, self._blocks, room.bits)
        _add_rows(gradients, self._bias_sums)

    def pass_back(self, gradients: Array, to: "_Layer", add: bool = False) -> Array:
        """Write or add the gradients of the results of the layer before."""
        out: Array = to.gradients
        start = out if add else self._room.zeros
        products.product(gradients, self._backwards, start, out, False, self._room.bits)
        return out

    def set_mean_gradient(self, rows: int) -> None:
        gradient = np.empty_like(self._weight)
        if self._turned:
            gradient[:] = self._sums[:, : gradient.shape[1]]
        else:
            products.transpose(self._sums, gradient)
        gradient /= rows
        self._linear.weight.grad = torch.from_numpy(gradient)
        if self._linear.bias is not None:
            self._linear.bias.grad = torch.from_numpy(self._bias_sums[0, : len(gradient)] / rows)
        self._sums[:] = self._bias_sums[:] = 0


class CompiledModel:
    def __init__(self, model: ActorCritic, dtype: torch.dtype) -> None:
        module = model.network.module
        assert isinstance(module, Mlp)
        widest = products.padded(max(max(weight.shape) for weight in model.parameters()))
        room = _Room(widest, np.float32 if dtype == torch.float32 else products.BFLOAT16)
        *hidden, head = (m for m in module.modules() if isinstance(m, nn.Linear))
        self._hidden = [_Layer(layer, room, turned=layer is not hidden[0]) for layer in hidden]
        self._head, self._from_secrets = _Layer(head, room), _Layer(model.from_secrets, room)
        self._from_features = _Layer(model.from_features, room, turned=True)
        self._correction = _Layer(model.correction, room, turned=True)
        self._layers = (
            *self._hidden,
            self._head,
            self._from_features,
            self._from_secrets,
            self._correction,
        )
        self._logits, self._players = module.outputs
        self._inputs = products.aligned(_CHUNK, products.padded(model.network.input_size))
        self._secrets = products.aligned(_CHUNK, products.padded(model.secret_size))

    def refresh(self, backwards: bool = False) -> None:
        """Take over the weights that the model has now."""
        for layer in self._layers:
            layer.refresh(backwards and layer not in (self._hidden[0], self._from_secrets))

    def play(self, seen: Sequence[Array]) -> tuple[Array, Array]:
        """Log-probabilities and the critic's values, from inputs, traits, masks and secrets."""
        inputs, traits, legal, secrets = seen
        logs, values = (np.empty((len(inputs), n), np.float32) for n in (ACTIONS, self._players))
        for rows in (slice(first, first + _CHUNK) for first in range(0, len(inputs), _CHUNK)):
            head, correction = self._forward(inputs[rows], secrets[rows])
            logs[rows] = legal_log_softmax(head, traits[rows], legal[rows], self._logits)
            heads.write_values(head, correction, self._logits, values[rows])
        return logs, values

    def learn(
        self, seen: Sequence[Array], done: Sequence[Array], rows: Array, terms: Terms
    ) -> Array:
        """Set the model's gradients to those of the loss of these rows, and give `METRICS`.

        `done` has each decision's slot, log-probability, advantage, returns and weight.
        """
        (inputs, traits, legal, secrets), (*moves, returns, weights) = seen, done
        columns, sums, room = (
            (traits, legal, *moves),
            np.zeros(5),
            np.empty((2, ACTIONS), np.float32),
        )
        of_head, of_correction = self._head.gradients, self._correction.gradients
        self.refresh(backwards=True)
        for picked in (rows[first : first + _CHUNK] for first in range(0, len(rows), _CHUNK)):
            products.pick(inputs, picked, self._inputs)
            products.pick(secrets, picked, self._secrets)
            head, correction = self._forward(
                self._inputs[: len(picked)], self._secrets[: len(picked)]
            )
            of_head.fill(0)
            of_correction[len(picked) :] = 0
            policy, *rest = heads.policy_gradient(
                head, self._logits, picked, columns, terms.clip, terms.entropy_weight, room, of_head
            )
            value = heads.value_gradient(
                head,
                correction,
                self._logits,
                returns[picked],
                terms.value_weight,
                of_head,
                of_correction,
            )
            sums += policy, value, *rest
            heads.stress(weights, picked, of_head, of_correction)
            self._backward()
        for layer in self._layers:
            layer.set_mean_gradient(len(rows))
        return sums / len(rows)

    def _forward(self, x: Array, secrets: Array) -> tuple[Array, Array]:
        for layer in self._hidden:
            x = layer(x, relu=True)
        mixed = self._from_secrets(secrets, relu=True, plus=self._from_features(x))
        return self._head(x), self._correction(mixed)

    def _backward(self) -> None:
        """From the gradients of the two last layers. Rows past the chunk's own have none."""
        last, mixing = self._hidden[-1], self._from_secrets
        features, mixed = last.results, mixing.results
        of_head, of_correction = self._head.gradients, self._correction.gradients

        self._correction.add_gradient(mixed, of_correction)
        _through_relu(of_mixed := self._correction.pass_back(of_correction, mixing), mixed)
        mixing.add_gradient(self._secrets, of_mixed)
        self._from_features.add_gradient(features, of_mixed)
        self._head.add_gradient(features, of_head)
        self._head.pass_back(of_head, last)
        gradients = self._from_features.pass_back(of_mixed, last, add=True)
        for before, layer in reversed(list(zip([None, *self._hidden], self._hidden, strict=False))):
            _through_relu(gradients, layer.results)
            layer.add_gradient(before.results if before else self._inputs, gradients)
            if before:
                gradients = layer.pass_back(gradients, before)


@jit
def _add_rows(gradients: Array, total: Array) -> None:
    for row in range(len(gradients)):
        for column in range(total.shape[1]):
            total[0, column] += gradients[row, column]


@jit
def _through_relu(gradients: Array, results: Array) -> None:
    for row in range(len(gradients)):
        values, kept = gradients[row], results[row]
        for column in range(len(values)):
            values[column] = values[column] if kept[column] > 0 else np.float32(0)
