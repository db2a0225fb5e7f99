"""What a run measures of its policy at each evaluation point."""

import re

import numpy as np

from ..agents.neural import NetworkAgent
from ..arena.exact.policies import is_steady
from ..arena.exact.response import best_response
from ..arena.rank import rank
from ..engine.state import derive_seed
from ..support.errors import KozyriError
from .run import LOSS_RATE
from .trainer import EVALUATION_STREAM, Trainer

_FEWEST_DEALS = 10  # at one of many tables


def evaluate(trainer: Trainer) -> dict[str, float]:
    """Play against `greedy`. Self-play's mean reward is always 0, and shows no progress.

    Many tables share the deals, and count in the means, by their weights.
    """
    network, deals = trainer.policy().frozen().for_play(), trainer.config.evaluation.deals
    keys = LOSS_RATE, "evaluation/draw_rate", "evaluation/unfinished_rate"
    means, by_table = np.zeros(len(keys)), {}
    for rules, share in trainer.tables.items():
        report = rank(
            [NetworkAgent(network, rules)],
            rules.game,
            rules.players,
            rules=rules.house,
            vs="greedy",
            series=trainer.config.series,
            deals=max(round(deals * share), min(deals, _FEWEST_DEALS)),
            seed=derive_seed(trainer.config.seed, EVALUATION_STREAM),
        )
        if report.interrupted:
            raise KeyboardInterrupt
        (result,) = report.ranking
        means += share * np.array([result.loss_rate, result.draw_rate, result.unfinished_rate])
        name = " ".join(re.findall(r"\w+", str(rules)))  # MLflow refuses most other signs.
        by_table[f"loss_rate_vs_greedy/{name}"] = result.loss_rate
    return dict(zip(keys, means.tolist(), strict=True)) | (
        by_table if trainer.config.tables else {}
    )


def exploitability(trainer: Trainer) -> float:
    """The points of blame below par that the best response to its checkpoint would take."""
    with trainer.seeded(EVALUATION_STREAM):
        blame, _ = best_response(_agent_of(trainer), f"network {trainer.policy().name}")
    return 100 * (0.5 - blame)


def check_measurable(trainer: Trainer) -> None:
    """Refuse a network that `exploitability` would. The table was checked with the config."""
    name = f"network {trainer.policy().name}"
    with trainer.seeded(EVALUATION_STREAM):
        agent = _agent_of(trainer)
        if agent.needs_turns:
            fault = "has a memory or reads the history"
        elif not is_steady(agent):
            fault = "gives other probabilities each time, even in eval mode"
        else:
            return
    raise KozyriError(
        f"evaluation.exploitability cannot be measured, since {name} {fault}; turn it off, and "
        "use kozyri exploit --method train on the run"
    )


def _agent_of(trainer: Trainer) -> NetworkAgent:
    return NetworkAgent(trainer.policy().frozen(), trainer.rules)
