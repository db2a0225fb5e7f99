"""`kozyri train`: what it prints."""

import sys
from pathlib import Path

import typer

from ..engine.errors import printable
from ..train.config import Config
from ..train.fit import run_path, train
from ..train.seeds import compare, train_seeds
from ..train.stopping import Stopped
from ..train.team import join_team


def train_and_report(
    source: str, config: Config, out: Path | None, resume: bool, seeds: int
) -> None:
    path, leads = run_path(source, config, out, resume), join_team().leads
    try:
        if seeds > 1:
            runs = train_seeds(config, path, seeds, resume)
        else:
            runs = [train(config, path, resume, progress=True)]
    except Stopped as stop:
        if leads:
            print(printable(f"{stop}; go on with --resume --out {path}"), file=sys.stderr)
        raise typer.Exit(128 + stop.signal_number) from None
    if not leads:
        return
    if seeds > 1:
        report, mean, deviation = compare(runs)
        print(report)
        print(
            f"\nOver {seeds} seeds: mean loss rate {mean:.1%}, standard deviation {deviation:.1%}"
        )
    elif (rate := runs[0].loss_rate) is not None:
        print(f"Trained {config.table}. Latest loss rate against greedy: {rate:.1%}")
    print(f"Saved in {printable(str(path))}")
