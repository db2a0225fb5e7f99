"""Training at many tables beside training at one: python benchmarks/tables.py

The trainers take batches in turn, so that a change in the machine's speed reaches all alike.
"""

import statistics
import time

import torch

from kozyri.train.config.resolve import load_for_training
from kozyri.train.distributed import Distributed
from kozyri.train.fit import prepare

GENERAL = {"ppo.encoding": "general"}
POOL = {"pool.opponents": {"self": 2, "past": 1, "greedy": 1}}
FEW = {"tables": [{"players": 2, "weight": 3}, {"players": 5, "rules": {"hand_size": 4}}]}
MANY = {"tables": [{"players": "2..8", "rules": {"hand_size": "2..4", "ranks": 9}}]}
PAIRS = {
    "2 tables": (GENERAL | FEW, GENERAL),
    "21 tables": (GENERAL | MANY, GENERAL),
    "21 tables, beside the bundled encoding": (GENERAL | MANY, {}),
    "2 tables and a pool": (GENERAL | FEW | POOL, GENERAL | POOL),
    "21 tables and a pool": (GENERAL | MANY | POOL, GENERAL | POOL),
}


def speed(trainer) -> float:
    moves, began = trainer.moves, time.process_time()
    trainer.train_batch(0.5)
    return (trainer.moves - moves) / (time.process_time() - began)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name, pair in PAIRS.items():
        many, one = (
            prepare(load_for_training("kryt", o), Distributed(), None, False) for o in pair
        )
        ratios = [speed(many) / speed(one) for _ in range(9)][1:]
        print(f"{name}: {statistics.median(ratios):.2f} of one table's moves a second; target 0.7")
