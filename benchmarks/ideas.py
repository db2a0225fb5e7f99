"""Which ideas pay, at equal CPU time: python benchmarks/ideas.py [kryt] [svoi] [--seconds S]

Each variant changes one thing in a bundled config, and its schedules follow the clock.
"""

import argparse
import time
from typing import Any

import numpy as np
import torch
from scipy import stats
from strength import BASELINES, SEED

import kozyri
from kozyri.agents.neural import NetworkAgent
from kozyri.train.config.resolve import load_config
from kozyri.train.trainer import Trainer

VARIANTS: list[dict[str, Any]] = [
    {},
    {"encoding": "cards"},
    {"encoding": "rotated"},
    {"learn_from": 1},
    {"critic_sees_cards": False},
    {"move_cost": 0},
    {"hidden": [128] * 4},
]


def loss_rate(game: str, changes: dict[str, Any], seed: int, seconds: float) -> float:
    """Against the five-minute agent, in percent."""
    config = load_config(game, {"ppo": changes, "seed": seed, "device": "cpu"})
    trainer = Trainer(config)
    trainer.deal()
    trainer.train_batch(0)  # loads compiled code
    start = time.process_time()
    while (progress := (time.process_time() - start) / seconds) < 1:
        trainer.train_batch(progress)
    agent, rival = NetworkAgent(trainer.policy(), config.table), f"{game}-five-minute.safetensors"
    report = kozyri.rank([agent], vs=BASELINES / rival, deals=3000 // config.players, seed=SEED)
    return 100 * report.ranking[0].loss_rate


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=["kryt", "svoi"])
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    for game in options.games:
        # Seed by seed, so that a slow spell of the machine is shared out.
        rates = np.array(
            [
                [loss_rate(game, changes, seed, options.seconds) for changes in VARIANTS]
                for seed in range(options.seeds)
            ]
        )
        for changes, own in zip(VARIANTS, rates.T, strict=True):
            low, high = stats.t.interval(0.95, len(own) - 1, own.mean(), stats.sem(own))
            print(f"{game} {changes}: {own.mean():.1f} ({low:.1f} to {high:.1f})", own.round(1))
