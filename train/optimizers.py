"""Muon, which is momentum with each update made nearly orthogonal, and Adam beside it.

Both follow the config's `learning_rate`, group by group, until anything else sets a group's rate.

`torch.optim.Muon` always computes in bfloat16. On a CPU that has to emulate it, one step then
takes as long as the rest of a minibatch, so this one computes in the precision of the run.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

_SCHEDULED = "scheduled"  # In a state dict, it says whether a group follows the config.
_QUINTIC = 3.4445, -4.7750, 2.0315  # Keller Jordan's coefficients for the Newton-Schulz iteration
_ITERATIONS = 5


def groups_of(optimizers: Optimizer | Iterable[Optimizer]) -> list[dict[str, Any]]:
    return [group for optimizer in listed(optimizers) for group in optimizer.param_groups]


def weights_of(optimizers: Optimizer | Iterable[Optimizer]) -> list[Tensor]:
    return [weight for group in groups_of(optimizers) for weight in group["params"]]


def listed(optimizers: Optimizer | Iterable[Optimizer]) -> list[Optimizer]:
    return [optimizers] if isinstance(optimizers, Optimizer) else [*optimizers]


def trainable_in(value: object) -> list[Tensor]:
    """The parameters of a module, or a parameter itself, unless they are frozen."""
    weights = value.parameters() if isinstance(value, nn.Module) else [value]
    return [each for each in weights if isinstance(each, nn.Parameter) and each.requires_grad]


def merge_into(optimizers: list[Optimizer], more: Iterable[Optimizer]) -> None:
    """Add weights to the first group of their kind of optimiser, whose rate they then share."""
    by_kind = {type(optimizer): optimizer for optimizer in reversed(optimizers)}
    for optimizer in more:
        if type(optimizer) in by_kind:
            by_kind[type(optimizer)].param_groups[0]["params"] += weights_of(optimizer)
        else:
            optimizers.append(optimizer)


def follow_schedule(optimizers: Optimizer | Iterable[Optimizer], rate: float) -> None:
    """Give this rate to each group of ours whose rate nothing else has set."""
    for group in filter(_is_scheduled, groups_of(optimizers)):
        group["lr"] = _Rate(rate)


def yield_to_schedulers(attributes: Iterable[Any]) -> None:
    """`ReduceLROnPlateau` alone leaves no mark on a group, so it is sought among attributes."""
    for value in attributes:
        items = [*value.values()] if isinstance(value, dict) else value
        for item in items if isinstance(items, list | tuple) else [value]:
            if isinstance(item, ReduceLROnPlateau):
                for group in filter(_is_scheduled, item.optimizer.param_groups):
                    group["lr"] = float(group["lr"])


class _Rate(float):
    """A rate from the config. Any number that is assigned in its place shows, even an equal one."""


def _is_scheduled(group: dict[str, Any]) -> bool:
    """Torch's schedulers leave `initial_lr` in a group, even while they keep its rate."""
    return isinstance(group["lr"], _Rate) and "initial_lr" not in group


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, _Rate) else value


class _Scheduled(Optimizer):
    """Keeps through a state dict whether each group still follows the config."""

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        given = param_group.get("lr")
        param_group["lr"] = _Rate(self.defaults["lr"]) if given is None else _plain(given)
        super().add_param_group(param_group)

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        for group in state["param_groups"]:
            group |= {k: _plain(v) for k, v in group.items()} | {_SCHEDULED: _is_scheduled(group)}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            group.update(self.defaults | group)
            if group.pop(_SCHEDULED, False):
                group["lr"] = _Rate(group["lr"])


class Adam(_Scheduled, torch.optim.Adam):
    def __init__(self, parameters: Iterable[Any], lr: float) -> None:
        super().__init__(parameters, lr, eps=1e-5, fused=True)


class Muon(_Scheduled):
    """Steps are scaled to the size of Adam's, so that the two can share a learning rate."""

    def __init__(
        self, matrices: Iterable[Any], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.9})
        self.dtype = dtype

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"dtype": self.dtype}

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)
        if shapes := [tuple(p.shape) for p in self.param_groups[-1]["params"] if p.dim() != 2]:
            self.param_groups.pop()
            raise ValueError(f"Muon trains only matrices; give the shape {shapes[0]} to Adam")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                for matrix in (matrix for matrix in group["params"] if matrix.grad is not None):
                    self._step(matrix, float(group["lr"]), group["weight_decay"], group["momentum"])
        return loss

    def _step(self, matrix: Any, rate: float, weight_decay: float, momentum: float) -> None:
        velocity = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
        velocity.lerp_(matrix.grad, 1 - momentum)
        direction = _orthogonalised(matrix.grad.lerp(velocity, momentum).to(self.dtype))
        matrix.mul_(1 - rate * weight_decay)
        matrix.add_(direction, alpha=-rate * (0.2 * math.sqrt(max(matrix.shape))))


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
