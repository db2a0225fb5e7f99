"""The spaces that the adapters share."""

import numpy as np
from gymnasium import spaces

from ..engine.observation import layout


def unit_box(size: int) -> spaces.Box:
    return spaces.Box(0.0, 1.0, (size,), np.float32)


def observation_box(players: int) -> spaces.Box:
    return unit_box(layout(players).size)
