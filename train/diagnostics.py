"""Metrics that do not come from the learning algorithm."""

import time

import numpy as np
import psutil

from ..agents.networks import NetworkAgent
from ..arena.ranking import rank
from ..engine.state import DRAW, UNFINISHED, derive_seed
from ..support.compiling import working_seconds
from .learners import EVALUATION_STREAM, Trainer
from .run import CPU_SECONDS, LOSS_RATE

_FEWEST_DEALS = 10  # at one of many tables
_TICK = time.get_clock_info("monotonic").resolution  # 16 ms on Windows


class Meter:
    """Reports on this process and on the games that it has ended since the last reading."""

    def __init__(self, trainer: Trainer, cpu_seconds: float) -> None:
        """`cpu_seconds` is what the run had used when it was saved."""
        self._trainer, self._cpu = trainer, cpu_seconds - time.process_time() * trainer.team.size
        self._last = self._counters()

    def _counters(self) -> dict[str, float]:
        seating = self._trainer.practice.seating
        outcomes = np.sum(seating["outcomes"], axis=0)
        return {
            "time": working_seconds(),
            "moves": self._trainer.moves,
            "games": int(outcomes.sum()),
            "games/draw_rate": int(outcomes[DRAW]),
            "games/unfinished_rate": int(outcomes[UNFINISHED]),
            "games/length": int(seating["lengths"].sum()),
        }

    def read(self) -> dict[str, float]:
        now = self._counters()
        new = {name: count - self._last[name] for name, count in now.items()}
        self._last = now
        return {
            **{key: new[key] / new["games"] for key in new if "/" in key and new["games"]},
            "process/moves_per_second": new["moves"] / max(new["time"], _TICK),
            CPU_SECONDS: self._cpu + time.process_time() * self._trainer.team.size,
            "process/memory_mb": psutil.Process().memory_info().rss / 1e6,
        }


def evaluate(trainer: Trainer) -> dict[str, float]:
    """Self-play's mean reward is always 0, so progress shows only against a fixed agent.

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
