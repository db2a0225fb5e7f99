"""Losses, as pure functions of tensors with one row for each decision."""

from typing import NamedTuple

import torch
from torch import Tensor

OWN_VALUES = 0.25  # the weight of the network's own values, which users see, beside the critic's
METRICS = "policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction"


class Terms(NamedTuple):
    clip: float
    value_weight: float
    entropy_weight: float


class Clipped(NamedTuple):
    loss: Tensor
    approx_kl: Tensor
    clip_fraction: Tensor


def clipped_surrogate(log_ratio: Tensor, advantages: Tensor, clip: float) -> Clipped:
    """PPO's policy loss. `log_ratio` is of the action's probability now to when it was taken."""
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - clip, 1 + clip)
    loss = -torch.min(ratio * advantages, clipped * advantages).mean()
    with torch.no_grad():
        return Clipped(loss, (ratio - 1 - log_ratio).mean(), (ratio != clipped).float().mean())


def stressed(outputs: Tensor, weights: Tensor) -> Tensor:
    """The same outputs, with the gradient of each row multiplied by its weight."""
    return outputs.detach() + weights[:, None] * (outputs - outputs.detach())


def squared_error(values: Tensor, returns: Tensor) -> Tensor:
    return (values - returns).square().mean()


def entropy(log_probabilities: Tensor) -> Tensor:
    return -(log_probabilities.softmax(dim=1) * log_probabilities).sum(dim=1).mean()
