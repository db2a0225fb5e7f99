"""95% intervals for means of bounded samples, where a sample is a deal or a series.

Each interval is the normal one after a few imagined samples at the extremes are added. That keeps
it honest with few samples and when all are equal, and it fades as samples grow.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..engine.state import Array

Z = 1.959964


def rate_interval(count: Array, total: Array, squares: Array) -> tuple[Array, Array]:
    """For samples in [0, 1], from their number, sum and sum of squares.

    Two samples of 0 and two of 1 are added. For samples that are all 0 or 1, this is the
    Agresti-Coull interval.
    """
    low, high = _normal(count + 4, total + 2, squares + 2)
    return low.clip(0, 1), high.clip(0, 1)


def difference_interval(count: Array, total: Array, squares: Array) -> tuple[Array, Array]:
    """For paired differences in [-1, 1]. One of -1 and one of 1 are added."""
    low, high = _normal(count + 2, total, squares + 2)
    return low.clip(-1, 1), high.clip(-1, 1)


def _normal(count: Array, total: Array, squares: Array) -> tuple[Array, Array]:
    mean = total / count
    margin = Z * np.sqrt((squares / count - mean**2).clip(0) / count)
    return mean - margin, mean + margin


def cycles(beats: Array) -> list[list[int]]:
    """The groups in which `beats[a, b]` leads from each member round to every other."""
    _, groups = connected_components(beats, connection="strong")
    members = (np.flatnonzero(groups == group).tolist() for group in np.unique(groups))
    return [group for group in members if len(group) > 1]
