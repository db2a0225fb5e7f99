"""A linear layer and a masked log-softmax that run in compiled code on a CPU, with autograd."""

import contextlib
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..engine.cards import ACTIONS
from ..engine.state import Array
from ..linalg.matrices import (
    BFLOAT16,
    FLOAT32,
    matmul,
    pack,
    pack_transposed,
    transposed,
    transposed_matmul,
)
from ..linalg.simd import HAS_BFLOAT16
from .compiled import ILLEGAL, log_policy, log_policy_gradient
from .encodings.fields import TRAIT_UNIT

_SAMPLE = 16  # rows by which to judge which of two matrices has more zeros
_NOTHING = np.zeros((1, 0), np.float32)


def computing_in(
    precision: torch.dtype, device: torch.device
) -> contextlib.AbstractContextManager[Any]:
    """A context in which float32 layers multiply in this precision."""
    exact = precision == torch.float32
    return contextlib.nullcontext() if exact else torch.autocast(device.type, precision)


class Linear(nn.Linear):
    """A linear layer that starts orthogonal with a zero bias, and skips zeros on one thread."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias)
        if not self.weight.is_meta:
            nn.init.orthogonal_(self.weight, gain)
        if bias:
            nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, relu: bool = False, plus: Tensor | None = None) -> Tensor:
        """Map `x` (rows, inputs) to (rows, outputs). `plus`, of that shape, replaces the bias."""
        weight, rows, halved = self.weight, x.shape[0], torch.is_autocast_enabled("cpu")
        if not (
            torch.get_num_threads() == 1
            and (HAS_BFLOAT16 or not halved)
            and _is_matrix(x, rows, self.in_features)
            and _is_matrix(weight, self.out_features, self.in_features)
            and (plus is None or _is_matrix(plus, rows, self.out_features))
        ):
            y = super().forward(x) if plus is None else nn.functional.linear(x, weight) + plus
            return y.relu_() if relu else y
        added, dtype = self.bias if plus is None else plus, BFLOAT16 if halved else FLOAT32
        return _SparseLinear.apply(x, weight, added, relu, dtype)  # type: ignore[no-any-return, no-untyped-call]


class _SparseLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, added: Any, relu: bool, dtype: Any) -> Any:
        panels, outputs = pack_transposed(_array(weight), dtype), weight.shape[0]
        plus = _NOTHING if added is None else _array(added).reshape(-1, outputs)
        y = torch.from_numpy(matmul(_array(x), panels, plus, relu)[:, :outputs])
        context.dtype = dtype
        context.save_for_backward(x, weight, y if relu else None)
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        (x, weight, y), wanted = context.saved_tensors, context.needs_input_grad
        if y is not None:
            gradient = torch.ops.aten.threshold_backward(gradient, y, 0)
        if torch.is_grad_enabled():  # for a second derivative, autograd must see these products
            of_x, of_weight = gradient @ weight, gradient.T @ x
        else:
            of_x = _product(gradient, weight, context.dtype) if wanted[0] else None
            of_weight = _outer_sum(gradient, x, context.dtype) if wanted[1] else None
        # Autograd sums the rows of this for a bias.
        return of_x, of_weight, gradient if wanted[2] else None, None, None


def _product(a: Tensor, b: Tensor, dtype: Any) -> Tensor:
    padded = matmul(_array(a), pack(_array(b), dtype), _NOTHING, False)
    return torch.from_numpy(padded[:, : b.shape[1]])


def _outer_sum(a: Tensor, b: Tensor, dtype: Any) -> Tensor:
    """`a.T @ b`, skipping the zeros of whichever side saves more."""
    left, right = _array(a), _array(b)
    terms = [np.count_nonzero(side[:_SAMPLE]) for side in (left, right)]
    if terms[0] * max(right.shape[1], 32) <= terms[1] * max(left.shape[1], 32):
        return torch.from_numpy(transposed_matmul(left, right, dtype)[:, : b.shape[1]])
    return torch.from_numpy(transposed(transposed_matmul(right, left, dtype))[: a.shape[1]])


def masked_log_softmax(logits: Tensor, traits: Tensor, legal: Tensor) -> Tensor:
    """`log_policy` for autograd, on any device. The result is (rows, 37).

    `logits` is (rows, 37 + weighed traits), `traits` is (rows, 37, traits), and `legal` (rows, 37).
    """
    rows, width = logits.shape
    if (
        _is_matrix(logits, rows, width)
        and (legal.dtype, legal.shape) == (torch.bool, (rows, ACTIONS))
        and (traits.dtype, traits.shape[:-1]) == (torch.int8, legal.shape)
        and traits.shape[2] >= width - ACTIONS
    ):
        return _LogPolicy.apply(logits, traits, legal)  # type: ignore[no-any-return, no-untyped-call]
    return dense_log_softmax(logits, traits, legal)


def dense_log_softmax(logits: Tensor, traits: Tensor, legal: Tensor) -> Tensor:
    scores, weights = logits[:, :ACTIONS], logits[:, ACTIONS:]
    if used := weights.shape[1]:
        scores = scores + (traits[:, :, :used] / TRAIT_UNIT * weights[:, None]).sum(dim=2)
    return scores.masked_fill(~legal, ILLEGAL).log_softmax(dim=1)


class _LogPolicy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, traits: Tensor, legal: Tensor) -> Tensor:
        arrays = _array(logits), _array(traits), _array(legal)
        results = torch.from_numpy(log_policy(*arrays, logits.shape[1], 1.0))
        context.save_for_backward(logits, results, traits, legal)
        return results

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        logits, results, traits, legal = context.saved_tensors
        if torch.is_grad_enabled():
            again = dense_log_softmax(logits, traits, legal)
            return torch.autograd.grad(again, logits, gradient, create_graph=True)[0], None, None
        arrays = _array(gradient), _array(results), _array(traits), _array(legal)
        return torch.from_numpy(log_policy_gradient(*arrays, logits.shape[1])), None, None


def _is_matrix(tensor: Tensor, rows: int, columns: int) -> bool:
    """Whether compiled code, which checks nothing, may read it as one of this shape."""
    return tensor.is_cpu and tensor.dtype == torch.float32 and tensor.shape == (rows, columns)


def _array(tensor: Tensor) -> Array:
    return np.ascontiguousarray((tensor.detach() if tensor.requires_grad else tensor).numpy())
