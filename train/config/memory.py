"""How much memory a config needs."""

import itertools

from ...agents.encodings import seat_slots, sizes
from ...engine.cards import ACTIONS
from ...support.machine import check_fits
from .parents import built_in_shape
from .schema import PAST, Config

_LIBRARIES = 600 * 2**20


def estimate_bytes(config: Config) -> int:
    learner, encoding = config.learner, getattr(config.learner, "encoding", "raw")
    players = seat_slots(encoding, config.table.players)
    inputs, traits = sizes(encoding, players)
    decision = 4 * (inputs + players * ACTIONS) + ACTIONS * (traits + 13) + 32 * (players + 1)
    args = shape.args if (shape := built_in_shape(config)) else {"hidden": learner.hidden}
    widths = (inputs, *args["hidden"], ACTIONS + traits + players)
    weights = 4 * sum(a * b for a, b in itertools.pairwise(widths))
    weights += 12 * (memory := args.get("memory_size", 0)) * (memory + widths[-2])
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
    sizing = "network_args" if getattr(config.learner, "network_args", None) else "hidden"
    keys = ", ".join(f"{config.section}.{key}" for key in ("games", "steps", sizing))
    check_fits("training", estimate_bytes(config), f"lower one of {keys}")
