"""The learner's defaults against variants, at equal CPU time: python benchmarks/defaults.py

Each variant changes one thing in two-player `kryt`, and its schedules follow the clock.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import torch
from strength import PLAIN
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

import kozyri
from kozyri.agents.networks import NetworkAgent
from kozyri.train.config.resolve import load_config
from kozyri.train.learners.ppo import PpoLearner
from kozyri.train.learners.team import Team

YARDSTICK = Path(__file__).parent / "baselines" / "kryt-five-minute.safetensors"
VARIANTS: dict[str, dict[str, Any]] = {
    "the defaults": {},
    "no card traits or shared weights": {"ppo": {"encoding": "rotated"}},
    "nor suit symmetry": {"ppo": {"encoding": "raw"}},
    "a blind critic": {"ppo": {"critic_sees_cards": False}},
    "forced moves are learned from": {"ppo": {"skip_forced": False}},
    "Adam alone": {"ppo": {"optimizer": "adam", "learning_rate": [3e-3, 0]}},
    "no move cost": {"ppo": {"move_cost": 0}},
    "entropy from 0.1 to 0.02": {"ppo": {"entropy": [0.1, 0.02]}},
    "entropy fixed at 0.01": {"ppo": {"entropy": 0.01}},
    "a pool": {
        "pool": {"opponents": {"self": 0.75, "past": 0.15, "greedy": 0.1}, "snapshot_every": 3e5}
    },
}


def train(changes: dict[str, Any], seed: int, seconds: float) -> tuple[int, Any, Any]:
    """The moves made, the final policy, and one that averages the last 20 or so batches."""
    config = load_config(PLAIN["kryt"], {**changes, "seed": seed, "device": "cpu"})
    learner = PpoLearner(config, Team(), {})
    learner.deal()
    learner.train_batch(0)  # loads compiled code
    average = AveragedModel(learner.network, multi_avg_fn=get_ema_multi_avg_fn(0.95))
    start = time.process_time()
    while (progress := (time.process_time() - start) / seconds) < 1:
        learner.train_batch(progress)
        average.update_parameters(learner.network)
    return learner.moves, *(
        NetworkAgent(n, config.table) for n in (learner.network, average.module)
    )


def show(name: str, moves: list[int], agents: list[Any]) -> None:
    cells = [", ".join(f"{count / 1e6:.1f}" for count in moves)]
    for opponent in (YARDSTICK, "greedy"):
        reports = (kozyri.rank([agent], vs=opponent, deals=2000, seed=1) for agent in agents)
        cells.append(", ".join(f"{100 * r.ranking[0].loss_rate:.1f}" for r in reports))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("| Variant | Million moves | Against the five-minute agent | Against `greedy` |")
    for name, changes in VARIANTS.items():
        runs = [train(changes, seed, options.seconds) for seed in range(options.seeds)]
        moves, final, averaged = map(list, zip(*runs, strict=True))
        show(name, moves, final)
        if not changes:
            show("averaged weights", moves, averaged)
