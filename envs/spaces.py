"""The spaces and sizes that the adapters share."""

import numpy as np
from gymnasium import spaces

from ..engine.observation import layout
from ..engine.state import STATE
from ..support.arguments import as_count
from ..support.machine import check_fits

MAX_ENVS = 10**8


def unit_box(size: int) -> spaces.Box:
    return spaces.Box(0.0, 1.0, (size,), np.float32)


def observation_box(players: int) -> spaces.Box:
    return unit_box(layout(players).size)


def checked_size(num_envs: object, players: int, copies: int = 1) -> int:
    """Check `num_envs`, and that so many `copies` of each observation fit in memory."""
    games = as_count("num_envs", num_envs, 1, MAX_ENVS)
    needed = games * copies * (4 * layout(players).size + 2 * STATE.itemsize)
    check_fits(f"num_envs={games:,}", needed, "use fewer games")
    return games
