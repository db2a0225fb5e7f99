"""What a run measures of its policy at each evaluation point."""

import numpy as np

from ..agents.neural import NetworkAgent
from ..arena.rank import rank
from ..engine.state import derive_seed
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
        by_table[f"loss_rate_vs_greedy/{rules}"] = result.loss_rate
    return dict(zip(keys, means.tolist(), strict=True)) | (
        by_table if trainer.config.tables else {}
    )
