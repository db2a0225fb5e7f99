"""The built-in `mlp` and its critic, forwards and backwards in compiled code, for a CPU.

It does what `ActorCritic` and autograd do, on the same weights. It is faster because it skips
zeros, and takes a chunk of rows through all the layers while they are in the cache.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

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
    """This uses one thread. With several, or with bfloat16, torch does the work."""
    module = model.network.module
    if type(module) is not Mlp or not module.relu_layers() or not model.secret_size:
        return False
    return module.head.weight.is_cpu and dtype == torch.float32 and torch.get_num_threads() == 1


class _Layer:
    """A copy of a layer's weights, its results for a chunk, and their gradients.

    A layer is `turned` if those gradients have more zeros than its inputs do.
    """

    def __init__(self, linear: nn.Linear, turned: bool = False) -> None:
        self._linear, self._turned = linear, turned
        self._weight = linear.weight.detach().numpy()
        outputs, inputs = self._weight.shape
        self._forwards, self._backwards, self._sums = (
            products.blank_blocks(*shape)
            for shape in (
                (inputs, outputs),
                (outputs, inputs),
                (outputs, inputs) if turned else (inputs, outputs),
            )
        )
        self._bias, self._bias_sums = products.aligned(2, 1, products.padded(outputs))
        self.results, self.gradients = products.aligned(2, _CHUNK, products.padded(outputs))
        self._bits = products.scratch(max(inputs, outputs))

    def refresh(self, backwards: bool) -> None:
        products.write(self._weight.T, self._forwards)
        if backwards:
            products.write(self._weight, self._backwards)
        if self._linear.bias is not None:
            self._bias[0, : len(self._weight)] = self._linear.bias.detach().numpy()

    def __call__(self, x: Array, relu: bool = False, plus: Array | None = None) -> Array:
        out: Array = self.results[: len(x)]
        products.product(
            x, self._forwards, self._bias if plus is None else plus, out, relu, self._bits
        )
        return out

    def add_gradient(self, x: Array, gradients: Array) -> None:
        left, right = (gradients, x) if self._turned else (x, gradients)
        products.add_outer_products(left, right, self._sums, self._bits)
        if self._linear.bias is not None:
            _add_rows(gradients, self._bias_sums[0])

    def pass_back(self, gradients: Array, to: "_Layer", add: bool = False) -> Array:
        """Write or add the gradients of the results of the layer before."""
        out: Array = to.gradients[: len(gradients)]
        start = out if add else np.zeros_like(to._bias)
        products.product(gradients, self._backwards, start, out, False, self._bits)
        return out

    def set_mean_gradient(self, rows: int) -> None:
        gradient = np.empty_like(self._weight)
        products.take(self._sums, gradient if self._turned else gradient.T, 1 / rows)
        self._linear.weight.grad = torch.from_numpy(gradient)
        if self._linear.bias is not None:
            self._linear.bias.grad = torch.from_numpy(self._bias_sums[0, : len(gradient)] / rows)
            self._bias_sums[:] = 0


class CompiledModel:
    def __init__(self, model: ActorCritic) -> None:
        module = model.network.module
        assert isinstance(module, Mlp)
        *self._hidden, self._head = (
            _Layer(m) for m in module.modules() if isinstance(m, nn.Linear)
        )
        self._from_features = _Layer(model.from_features, turned=True)
        self._from_secrets = _Layer(model.from_secrets, turned=True)
        self._correction = _Layer(model.correction)
        self._layers = (
            *self._hidden,
            self._head,
            self._from_features,
            self._from_secrets,
            self._correction,
        )
        self._logits, self._players = module.outputs
        self._inputs = products.aligned(_CHUNK, model.network.input_size)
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

        `done` has each decision's slot, log-probability, advantage and returns.
        """
        (inputs, traits, legal, secrets), (*moves, returns) = seen, done
        columns, sums, logs = (traits, legal, *moves), np.zeros(5), np.empty(ACTIONS, np.float32)
        of_head, of_correction = self._head.gradients, self._correction.gradients
        self.refresh(backwards=True)
        for picked in (rows[first : first + _CHUNK] for first in range(0, len(rows), _CHUNK)):
            _pick(inputs, picked, self._inputs)
            _pick(secrets, picked, self._secrets)
            head, correction = self._forward(
                self._inputs[: len(picked)], self._secrets[: len(picked)]
            )
            of_head[:] = of_correction[len(picked) :] = 0
            policy, *rest = heads.policy_gradient(
                head, self._logits, picked, columns, terms.clip, terms.entropy_weight, logs, of_head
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
            self._backward(len(picked) + -len(picked) % products.GROUP)
        for layer in self._layers:
            layer.set_mean_gradient(len(rows))
        return sums / len(rows)

    def _forward(self, x: Array, secrets: Array) -> tuple[Array, Array]:
        for layer in self._hidden:
            x = layer(x, relu=True)
        mixed = self._from_secrets(secrets, relu=True, plus=self._from_features(x))
        return self._head(x), self._correction(mixed)

    def _backward(self, rows: int) -> None:
        """From the gradients of the two last layers. Rows past the chunk's own have none."""
        last, mixing = self._hidden[-1], self._from_secrets
        features, mixed = last.results[:rows], mixing.results[:rows]
        of_head, of_correction = self._head.gradients[:rows], self._correction.gradients[:rows]

        self._correction.add_gradient(mixed, of_correction)
        _through_relu(of_mixed := self._correction.pass_back(of_correction, mixing), mixed)
        mixing.add_gradient(self._secrets[:rows], of_mixed)
        self._from_features.add_gradient(features, of_mixed)
        self._head.add_gradient(features, of_head)
        self._head.pass_back(of_head, last)
        gradients = self._from_features.pass_back(of_mixed, last, add=True)
        for before, layer in reversed(list(zip([None, *self._hidden], self._hidden, strict=False))):
            _through_relu(gradients, layer.results)
            layer.add_gradient((before.results if before else self._inputs)[:rows], gradients)
            if before:
                gradients = layer.pass_back(gradients, before)


@jit
def _pick(source: Array, rows: Array, target: Array) -> None:
    for at, row in enumerate(rows):
        values, copy = source[row], target[at]
        for column in range(len(values)):
            copy[column] = values[column]


@jit
def _add_rows(gradients: Array, total: Array) -> None:
    for row in range(len(gradients)):
        for column in range(len(total)):
            total[column] += gradients[row, column]


@jit
def _through_relu(gradients: Array, results: Array) -> None:
    for row in range(len(gradients)):
        values, kept = gradients[row], results[row]
        for column in range(len(values)):
            values[column] = values[column] if kept[column] > 0 else np.float32(0)
