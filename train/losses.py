"""Losses, as pure functions that give one term for each decision: (rows,)."""

import torch
from torch import Tensor


def clipped_surrogate(log_ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's policy loss.

    log_ratio: (rows,), of the action's probability now to when it was taken. advantages: (rows,).
    """
    _check_alike(log_ratio, advantages)
    ratio = log_ratio.exp()
    return -torch.min(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


def squared_error(values: Tensor, returns: Tensor, players: Tensor | None = None) -> Tensor:
    """The mean over seats. Both are (rows, seats), of which `players` (rows,) are at the table."""
    _check_alike(values, returns)
    return (values - returns).square().sum(dim=1) / (
        values.shape[1] if players is None else players
    )


def entropy(log_probabilities: Tensor) -> Tensor:
    """Of (rows, 37). `softmax` is the same as `exp` here, and quicker on the illegal slots."""
    return -(log_probabilities.softmax(dim=1) * log_probabilities).sum(dim=1)


def _check_alike(a: Tensor, b: Tensor) -> None:
    """Broadcasting would turn (rows,) and (rows, 1) into a loss that is wrong in silence."""
    if a.shape != b.shape:
        raise ValueError(f"the shapes {tuple(a.shape)} and {tuple(b.shape)} must be the same")
