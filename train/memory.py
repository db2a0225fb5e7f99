"""Refusing a config that cannot fit, before the machine starts to swap."""

import itertools
from pathlib import Path

import psutil

from ..agents.encoding import sizes
from ..engine.cards import ACTIONS
from ..engine.errors import KozyriError
from .config import PAST, Config

_LIBRARIES = 600 * 2**20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def estimate_bytes(config: Config) -> int:
    learner, players = config.learner, config.table.players
    inputs, traits = sizes(config.ppo.encoding if config.algorithm == "ppo" else "raw", players)
    decision = 4 * (inputs + players * ACTIONS) + ACTIONS * (traits + 4) + 32 * (players + 1)
    widths = (inputs, *learner.hidden, ACTIONS + traits + players)
    weights = 4 * sum(a * b for a, b in itertools.pairwise(widths))
    snapshots = config.pool.snapshots if config.pool.opponents.get(PAST) else 0
    batch = learner.games * learner.steps
    in_flight = max(learner.games, min(learner.minibatch, batch))
    networks = 1 if config.algorithm == "ppo" else 2  # SB3 has a separate critic, and copies more
    return _LIBRARIES + networks * (
        batch * decision + in_flight * (2 * decision + 12 * sum(widths)) + weights * (8 + snapshots)
    )


def check_memory(config: Config) -> None:
    needed, present = estimate_bytes(config), psutil.virtual_memory().total
    if _CONTAINER_LIMIT.is_file() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        present = min(present, int(limit))
    if needed > present:
        section = config.algorithm
        raise KozyriError(
            f"training would need about {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{present / 1e9:,.1f} GB; lower {section}.games, {section}.steps or {section}.hidden"
        )
