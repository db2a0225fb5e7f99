"""One config under several seeds."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from ..arena.ranking import rank
from ..arena.report import Report
from ..support.errors import KozyriError
from .config import Config
from .fit import train
from .learners import join_team
from .run import RUN_FILE, Run

_DEALS = 2000
MAX_SEEDS = 1000


def train_seeds(
    config: Config, path: Path, count: int, resume: bool, trust_code: bool
) -> list[Run]:
    """Train `count` consecutive seeds, one after another, into `path/seed-N`."""
    if (path / RUN_FILE).exists():
        raise KozyriError(f"{path} is a single run; choose another --out for several seeds")
    folders = {seed: path / f"seed-{seed}" for seed in range(config.seed, config.seed + count)}
    if not resume and join_team().leads and (used := [f for f in folders.values() if f.exists()]):
        raise KozyriError(
            f"{used[0]} already exists; continue with --resume or choose another --out"
        )
    return [
        train(config.model_copy(update={"seed": seed}), folder, resume, True, trust_code=trust_code)
        for seed, folder in folders.items()
    ]


def compare(runs: Sequence[Run]) -> tuple[Report, float, float]:
    """The runs against `greedy` on the same deals, and the mean and deviation of their rates."""
    report = rank(runs, vs="greedy", deals=_DEALS, rules=runs[0].config.rules, trust_code=True)
    rates = [row.loss_rate for row in report.ranking]
    return report, statistics.mean(rates), statistics.stdev(rates)
