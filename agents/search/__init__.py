"""Agents that look ahead in sampled worlds: `search` with a network, and `ismcts` without."""

import numpy as np

from ...engine.batch import GameBatch
from ...engine.rules import Rules
from ...engine.state import Array
from ...support.errors import KozyriError


def roots_of(rules: Rules, observations: Array, masks: Array) -> GameBatch:
    """A world for each mover's observation. A search deals the guessed cards again and again."""
    roots = GameBatch._sampled(rules, observations, worlds=1, seed=0)
    if not np.array_equal(roots.action_mask, masks != 0) or roots.seat.any():
        raise KozyriError(f"this is not the mover's observation in {rules}")
    return roots
