"""The part of a logit that comes from a card's traits."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...engine.bits import lowest
from ...engine.planes import read_mask
from ...engine.state import Array
from ...support.jit import jit_allocating
from ..encodings import TRAIT_UNIT, TRAITS


def weigh_traits(traits: Tensor, weights: Tensor, legal: Tensor) -> Tensor:
    """Each legal action's traits (games, 37, traits) times its game's weights (games, traits).

    Few actions are legal, so on a CPU a compiled loop over them beats the dense product.
    """
    if traits.is_cpu:
        return _WeighTraits.apply(traits, weights, legal)  # type: ignore[no-any-return, no-untyped-call]
    return torch.einsum("gat,gt->ga", traits / TRAIT_UNIT, weights)


class _WeighTraits(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, traits: Tensor, weights: Tensor, legal: Tensor) -> Tensor:
        context.arrays = traits.numpy(), legal.numpy()
        return torch.from_numpy(weigh(traits.numpy(), legal.numpy(), weights.contiguous().numpy()))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        traits, legal = context.arrays
        return None, torch.from_numpy(_unweigh(traits, legal, gradient.contiguous().numpy())), None


@jit_allocating
def weigh(traits: Array, legal: Array, weights: Array) -> Array:
    out = np.zeros(legal.shape, np.float32)
    for row in range(len(legal)):
        slots = read_mask(legal[row])
        while slots:
            slot, total = lowest(slots), np.float32(0)
            for trait in range(TRAITS):
                total += np.float32(traits[row, slot, trait]) * weights[row, trait]
            out[row, slot] = total / TRAIT_UNIT
            slots &= slots - 1
    return out


@jit_allocating
def _unweigh(traits: Array, legal: Array, gradient: Array) -> Array:
    out = np.zeros((len(legal), TRAITS), np.float32)
    for row in range(len(legal)):
        slots = read_mask(legal[row])
        while slots:
            slot = lowest(slots)
            share = gradient[row, slot] / np.float32(TRAIT_UNIT)
            for trait in range(TRAITS):
                out[row, trait] += np.float32(traits[row, slot, trait]) * share
            slots &= slots - 1
    return out
