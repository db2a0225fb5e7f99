"""Muon, which is momentum with each update made nearly orthogonal, and Adam beside it.

`torch.optim.Muon` always computes in bfloat16. On a CPU that has to emulate it, one step then
takes as long as the rest of a minibatch, so this one computes in the precision of the run.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

SCHEDULED = "scheduled"  # marks a group that follows the learning rate of the options
MOMENTUM = 0.9
_QUINTIC = 3.4445, -4.7750, 2.0315  # Keller Jordan's coefficients for the Newton-Schulz iteration
_ITERATIONS = 5


def muon_and_adam(
    parameters: Iterable[Tensor],
    matrices: Iterable[Tensor],
    weight_decay: float,
    dtype: torch.dtype,
) -> list[Optimizer]:
    """Adam for the parameters that are not among `matrices`, and then Muon for those that are."""
    hidden = dict.fromkeys(matrices)
    rest = [weight for weight in parameters if weight not in hidden]
    adam: list[Optimizer] = [torch.optim.Adam(rest, eps=1e-5, fused=True)] if rest else []
    optimizers = [*adam, Muon(list(hidden), weight_decay, dtype)] if hidden else adam
    for optimizer in optimizers:
        optimizer.param_groups[0][SCHEDULED] = True
    return optimizers


class Muon(Optimizer):
    """Steps are scaled to the size of Adam's, so that the two can share a learning rate."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 1e-3})
        self.weight_decay, self.dtype = weight_decay, dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in (matrix for matrix in group["params"] if matrix.grad is not None):
            velocity = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            velocity.lerp_(matrix.grad, 1 - MOMENTUM)
            direction = _orthogonalised(matrix.grad.lerp(velocity, MOMENTUM).to(self.dtype))
            matrix.mul_(1 - group["lr"] * self.weight_decay)
            matrix.add_(direction, alpha=-group["lr"] * (0.2 * math.sqrt(max(matrix.shape))))


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        square = matrix @ matrix.T
        factor = square.addmm(square, square, beta=cubic, alpha=quintic)
        matrix = matrix.addmm(factor, matrix, beta=linear)
    return matrix
