"""`kozyri train`: what it prints."""

from pathlib import Path

from ..support.counts import as_count
from ..support.errors import printable
from ..support.signals import Stopped
from ..train.config import Config
from ..train.fit import run_path, train
from ..train.learners import join_team
from ..train.seeds import MAX_SEEDS, compare, train_seeds


def train_and_report(
    source: str, config: Config, out: Path | None, resume: bool, seeds: int, trust_code: bool
) -> None:
    seeds = as_count("--seeds", seeds, 1, MAX_SEEDS)
    path, leads = run_path(source, config, out, resume), join_team().leads
    try:
        if seeds > 1:
            runs = train_seeds(config, path, seeds, resume, trust_code)
        else:
            runs = [train(config, path, resume, progress=True, trust_code=trust_code)]
    except Stopped as stop:
        raise Stopped(f"{stop}; go on with --resume --out {path}" if leads else "") from None
    if not leads:
        return
    if seeds > 1:
        report, mean, deviation = compare(runs)
        print(report)
        print(
            f"\nOver {seeds} seeds: mean loss rate {mean:.1%}, standard deviation {deviation:.1%}"
        )
    elif (rate := runs[0].loss_rate) is not None:
        print(
            f"Trained {config.table} for {runs[0].moves:,} moves. "
            f"Latest loss rate against greedy: {rate:.1%}"
        )
    print(f"Saved in {printable(str(path))}")
