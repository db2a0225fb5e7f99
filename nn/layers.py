"""A linear layer and a masked log-softmax that run in compiled code on a CPU, with autograd.

Whatever cannot hand its tensors to NumPy gets the same result from plain torch: a tracer, the
transforms of `torch.func`, and forward-mode or batched gradients. Torch has no public way to ask
for most of those, but they all raise `RuntimeError`. A real mistake is raised again by plain torch.
"""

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
        if (
            not _is_traced()
            and torch.get_num_threads() == 1
            and (HAS_BFLOAT16 or not halved)
            and _is_matrix(x, rows, self.in_features)
            and _is_matrix(weight, self.out_features, self.in_features)
            and (plus is None or _is_matrix(plus, rows, self.out_features))
        ):
            added, dtype = self.bias if plus is None else plus, BFLOAT16 if halved else FLOAT32
            with contextlib.suppress(RuntimeError):
                return _SparseLinear.apply(x, weight, added, relu, dtype)  # type: ignore[no-any-return, no-untyped-call]
        y = super().forward(x) if plus is None else nn.functional.linear(x, weight) + plus
        return y.relu_() if relu else y


def is_hooked(module: nn.Module) -> bool:
    """Whether a hook watches its calls, so that they may be neither fused nor skipped."""
    return bool(module._forward_hooks or module._forward_pre_hooks)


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
        of_added = gradient if wanted[2] else None  # Autograd sums its rows for a bias.
        if not torch.is_grad_enabled():  # For a second derivative, autograd must see the products.
            with contextlib.suppress(RuntimeError):
                of_x = _product(gradient, weight, context.dtype) if wanted[0] else None
                of_weight = _outer_sum(gradient, x, context.dtype) if wanted[1] else None
                return of_x, of_weight, of_added, None, None
        return gradient @ weight, gradient.T @ x, of_added, None, None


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
        not _is_traced()
        and _is_matrix(logits, rows, width)
        and (legal.dtype, legal.shape) == (torch.bool, (rows, ACTIONS))
        and (traits.dtype, traits.shape[:-1]) == (torch.int8, legal.shape)
        and traits.shape[2] >= width - ACTIONS
    ):
        with contextlib.suppress(RuntimeError):
            return _LogPolicy.apply(logits, traits, legal)  # type: ignore[no-any-return, no-untyped-call]
    return dense_log_softmax(logits, traits, legal)


def dense_log_softmax(logits: Tensor, traits: Tensor, legal: Tensor) -> Tensor:
    return slot_scores(logits, traits).masked_fill(~legal, ILLEGAL).log_softmax(dim=1)


def slot_scores(logits: Tensor, traits: Tensor) -> Tensor:
    """(rows, 37): each slot's logit, plus its traits times the logits that follow the slots'."""
    scores, weights = logits[:, :ACTIONS], logits[:, ACTIONS:]
    if used := weights.shape[1]:
        scores = scores + (traits[:, :, :used] / TRAIT_UNIT * weights[:, None]).sum(dim=2)
    return scores


class _LogPolicy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, traits: Tensor, legal: Tensor) -> Tensor:
        arrays = _array(logits), _array(traits), _array(legal)
        results = torch.from_numpy(log_policy(*arrays, logits.shape[1], 1.0))
        context.width = logits.shape[1]
        context.save_for_backward(results, traits, legal)
        return results

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        results, traits, legal = context.saved_tensors
        if not torch.is_grad_enabled():
            with contextlib.suppress(RuntimeError):
                arrays = _array(gradient), _array(results), _array(traits), _array(legal)
                return torch.from_numpy(log_policy_gradient(*arrays, context.width)), None, None
        gradient = gradient * legal
        of_scores = gradient - results.exp() * gradient.sum(dim=1, keepdim=True)
        used = traits[:, :, : context.width - ACTIONS] / TRAIT_UNIT
        return torch.cat([of_scores, (of_scores[:, :, None] * used).sum(dim=1)], dim=1), None, None


def _is_traced() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]


def _is_matrix(tensor: Tensor, rows: int, columns: int) -> bool:
    """Whether compiled code, which checks nothing, may read it as one of this shape."""
    return tensor.is_cpu and tensor.dtype == torch.float32 and tensor.shape == (rows, columns)


def _array(tensor: Tensor) -> Array:
    return np.ascontiguousarray((tensor.detach() if tensor.requires_grad else tensor).numpy())
