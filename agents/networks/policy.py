"""From a module's logits to log-probabilities: the part of the cards' traits, and the mask."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...engine.bits import lowest
from ...engine.cards import ACTIONS
from ...engine.planes import read_mask
from ...engine.state import Array
from ...support.jit import inlined, jit, jit_allocating
from ...support.small_vectors import add_scaled, dot
from ..encodings import TRAIT_UNIT

ILLEGAL = -1e9  # finite, so that probability times log-probability is 0 and not NaN


def scores_of(logits: Tensor, traits: Tensor) -> Tensor:
    """Each action's logit, plus its traits times the weights that follow the logits."""
    own, weights = logits[:, :ACTIONS], logits[:, ACTIONS:]
    if not weights.shape[1]:
        return own
    return own + torch.einsum("gat,gt->ga", traits[:, :, : weights.shape[1]] / TRAIT_UNIT, weights)


def log_policy(logits: Tensor, traits: Tensor, legal: Tensor) -> Tensor:
    """Few actions are legal, so on a CPU a compiled loop over them beats the dense operations."""
    if logits.is_cpu:
        return _LogPolicy.apply(logits, traits, legal)  # type: ignore[no-any-return, no-untyped-call]
    return scores_of(logits, traits).masked_fill(~legal, ILLEGAL).log_softmax(dim=1)


class _LogPolicy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, traits: Tensor, legal: Tensor) -> Tensor:
        arrays = traits.contiguous().numpy(), legal.numpy(), logits.shape[1]
        out = legal_log_softmax(logits.contiguous().numpy(), *arrays)
        context.arrays = out, *arrays
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return torch.from_numpy(_back(gradient.contiguous().numpy(), *context.arrays)), None, None


@jit_allocating
def legal_log_softmax(logits: Array, traits: Array, legal: Array, width: int) -> Array:
    """`log_policy` of the first `width` columns. A logit that is not finite makes its row NaN."""
    out = np.empty(legal.shape, np.float32)
    _write_all(logits, traits, legal, width, out)
    return out


@jit
def _write_all(logits: Array, traits: Array, legal: Array, width: int, out: Array) -> None:
    for row in range(len(legal)):
        write_log_policy(logits[row], traits[row], read_mask(legal[row]), width, out[row])


@jit_allocating
def _back(gradient: Array, results: Array, traits: Array, legal: Array, width: int) -> Array:
    out = np.zeros((len(legal), width), np.float32)
    _write_back(gradient, results, traits, legal, out)
    return out


@jit
def _write_back(gradient: Array, results: Array, traits: Array, legal: Array, out: Array) -> None:
    for row in range(len(legal)):
        total, left = np.float32(0), read_mask(legal[row])
        for slot in range(ACTIONS):
            total += gradient[row, slot] * legal[row, slot]
        while left:
            slot = lowest(left)
            left &= left - 1
            share = gradient[row, slot] - total * np.exp(results[row, slot])
            add_to_logits(share, slot, traits[row], out.shape[1], out[row])


@inlined
def write_log_policy(logits: Array, traits: Array, legal: int, width: int, out: Array) -> None:
    """For one position, and the set of its legal slots."""
    for slot in range(ACTIONS):
        out[slot] = ILLEGAL
    top, left = np.float32(-np.inf), legal
    while left:
        slot = lowest(left)
        left &= left - 1
        out[slot] = logits[slot] + dot(logits[ACTIONS:width], traits[slot]) / np.float32(TRAIT_UNIT)
        top = max(top, out[slot])
    total, left = np.float32(0), legal
    while left:
        total += np.exp(out[lowest(left)] - top)
        left &= left - 1
    shift = top + np.log(total)
    for slot in range(ACTIONS):
        out[slot] -= shift


@inlined
def add_to_logits(gradient: float, slot: int, traits: Array, width: int, out: Array) -> None:
    """Pass the gradient of one slot's score back to the logits of its position."""
    out[slot] = gradient
    add_scaled(out[ACTIONS:width], traits[slot], gradient / TRAIT_UNIT)
