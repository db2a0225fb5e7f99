"""95% intervals for means of bounded samples, where a sample is a deal or a series.

The manual's page on rankings has the reasons for each.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import betaincinv, stdtrit

from ..engine.state import Array

Z = 1.959964
_IMAGINED = 0.25
_MIXTURE = 10.0  # the bound is tightest when the squared deviations sum to about ten times this


def rate_interval(count: Array, total: Array, squares: Array) -> tuple[Array, Array]:
    """For samples in [0, 1], from their number, sum and sum of squares.

    They count as so many samples of 0 or 1 as would be as precise, and those get beta quantiles.
    """
    count = np.maximum(count, 1e-9)
    mean = np.clip(total / count, 0, 1)
    spread, most = np.maximum(squares - total * mean, 0), total * (1 - mean)
    # A few samples hide some of their spread, so part of a sample at an extreme is imagined.
    inflation = (stdtrit(np.maximum(count - 1, 1), 0.975) / Z) ** 2
    trials = count / np.minimum((inflation * spread + _IMAGINED) / (most + _IMAGINED), 1)
    lost, rest = mean * trials, (1 - mean) * trials
    low = betaincinv(lost + 1 / 3, rest + 2 / 3, 0.025)
    high = betaincinv(lost + 2 / 3, rest + 1 / 3, 0.975)
    return np.where(lost > 0, np.minimum(low, mean), 0), np.where(
        rest > 0, np.maximum(high, mean), 1
    )


def anytime_interval(
    count: Array, total: Array, squares: Array, risk: float = 0.05
) -> tuple[Array, Array]:
    """For samples in [-1, 1]: wider, but it holds at all counts at once, so one may stop on it.

    This is Robbins' normal mixture, on the samples' own spread with one of -1 and one of 1 added.
    """
    mean = total / count
    spread = np.maximum(squares - total * mean, 0) + 2 + _MIXTURE
    margin = np.sqrt(spread * np.log(spread / (_MIXTURE * risk**2))) / count
    return np.maximum(mean - margin, -1), np.minimum(mean + margin, 1)


def difference_interval(count: Array, total: Array, squares: Array) -> tuple[Array, Array]:
    """For paired differences in [-1, 1]. One of -1 and one of 1 are added."""
    mean = total / (count + 2)
    margin = Z * np.sqrt(((squares + 2) / (count + 2) - mean**2).clip(0) / (count + 2))
    return (mean - margin).clip(-1, 1), (mean + margin).clip(-1, 1)


def cycles(beats: Array) -> list[list[int]]:
    """The groups in which `beats[a, b]` leads from each member round to every other."""
    _, groups = connected_components(beats, connection="strong")
    members = (np.flatnonzero(groups == group).tolist() for group in np.unique(groups))
    return [group for group in members if len(group) > 1]
