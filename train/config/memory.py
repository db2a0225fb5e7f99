"""How much memory a config needs."""

import itertools

from ...agents.encodings import seat_slots, sizes
from ...engine.cards import ACTIONS
from ...support.machine import check_fits
from .schema import PAST, Config

_LIBRARIES = 600 * 2**20


def estimate_bytes(config: Config) -> int:
    learner, encoding = config.learner, getattr(config.learner, "encoding", "raw")
    players = seat_slots(encoding, config.table.players)
    inputs, traits = sizes(encoding, players)
    decision = 4 * (inputs + players * ACTIONS) + ACTIONS * (traits + 13) + 32 * (players + 1)
    widths = (inputs, *learner.hidden, ACTIONS + traits + players)
    weights = 4 * sum(a * b for a, b in itertools.pairwise(widths))
    snapshots = config.pool.snapshots if config.pool.opponents.get(PAST) else 0
    batch = learner.games * learner.steps
    in_flight = max(learner.games, min(learner.minibatch, batch))
    copies = 2 if getattr(learner, "overlap", 0) else 1
    networks = 2 if config.algorithm == "sb3" else 1  # it has a separate critic, and copies more
    needed: int = networks * (
        copies * batch * decision
        + in_flight * (2 * decision + 12 * sum(widths))
        + weights * (8 + snapshots)
    )
    return _LIBRARIES + needed


def check_memory(config: Config) -> None:
    keys = ", ".join(f"{config.section}.{key}" for key in ("games", "steps", "hidden"))
    check_fits("training", estimate_bytes(config), f"lower one of {keys}")
