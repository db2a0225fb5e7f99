"""95% intervals for groups of runs, where the seed is the sample."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..arena.statistics import Z, rate_interval
from ..engine.state import Array


class Mean(NamedTuple):
    value: float
    variance: float  # of the value
    seeds: int

    @classmethod
    def of(cls, rates: Sequence[float] | Array, noise: float = 0.0) -> "Mean":
        """`noise` is the variance that the deals give a rate: seeds agree more only by luck."""
        spread = max(float(np.var(rates, ddof=1)), noise, 1e-12) if len(rates) > 1 else math.inf
        return cls(float(np.mean(rates)), spread / len(rates), len(rates))

    def interval(self) -> tuple[float, float]:
        margin = float(stdtrit(max(self.seeds - 1, 1), 0.975)) * math.sqrt(self.variance)
        return max(self.value - margin, 0.0), min(self.value + margin, 1.0)


def deal_noise(deals: int, total: Array, squares: Array) -> Array:
    """The variance that the deals give each rate. It is above 0 even if they all end alike."""
    low, high = rate_interval(np.array(deals), total, squares)
    return ((high - low) / (2 * Z)) ** 2  # type: ignore[no-any-return]


def gap_interval(a: Mean, b: Mean, pairs: int) -> tuple[float, float]:
    """Welch's interval for `a - b`, widened so that those of so many pairs hold together."""
    if min(a.seeds, b.seeds) < 2:
        return -1.0, 1.0
    variance = a.variance + b.variance
    freedom = variance**2 / sum(mean.variance**2 / (mean.seeds - 1) for mean in (a, b))
    if a.seeds != b.seeds:  # Welch's estimate is too bold for a few seeds beside many
        freedom = min(a.seeds, b.seeds) - 1
    margin = float(stdtrit(freedom, 1 - 0.025 / pairs)) * math.sqrt(variance)
    return max(a.value - b.value - margin, -1.0), min(a.value - b.value + margin, 1.0)
