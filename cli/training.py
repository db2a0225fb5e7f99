"""`kozyri train`: what it prints."""

import statistics
from pathlib import Path

from ..arena.rank import rank
from ..study.grid import MAX_RUNS, with_seed
from ..support.arguments import as_count
from ..support.errors import KozyriError, printable
from ..support.signals import Stopped
from ..train.config.schema import Config
from ..train.distributed import join_team
from ..train.fit import run_path, train
from ..train.run import RUN_FILE, Run

_DEALS = 2000


def train_and_report(
    source: str, config: Config, out: Path | None, resume: bool, seeds: int, trust_code: bool
) -> None:
    seeds = as_count("--seeds", seeds, 1, MAX_RUNS)
    with run_path(source, config, out, resume) as path:
        leads = join_team().leads
        try:
            if seeds > 1:
                runs = _train_seeds(config, path, seeds, resume, leads, trust_code)
            else:
                runs = [train(config, path, resume, progress=True, trust_code=trust_code)]
        except Stopped as stop:
            raise Stopped(f"{stop}; go on with --resume --out {path}" if leads else "") from None
    if not leads:
        return
    if seeds > 1:
        table = config.table.to_dict()
        print(report := rank(runs, **table, vs="greedy", deals=_DEALS, trust_code=True))
        rates = [row.loss_rate for row in report.ranking]
        print(
            f"\nOver {seeds} seeds: mean loss rate {statistics.mean(rates):.1%}, "
            f"standard deviation {statistics.stdev(rates):.1%}"
        )
    elif (rate := runs[0].loss_rate) is not None:
        many = f"{config.game} at {count} tables" if (count := len(config.mixture)) > 1 else None
        print(
            f"Trained {many or config.table} for {runs[0].moves:,} moves. "
            f"Latest loss rate against greedy: {rate:.1%}"
        )
    print(f"Saved in {printable(str(path))}")


def _train_seeds(
    config: Config, path: Path, seeds: int, resume: bool, leads: bool, trust_code: bool
) -> list[Run]:
    """A sweep's runs with nothing varied. Unlike a sweep, it stops at a failure, as ranks must."""
    if (path / RUN_FILE).exists():
        raise KozyriError(f"{path} is a single run; choose another --out for several seeds")
    runs = [with_seed(path, config, {}, offset) for offset in range(seeds)]
    if not resume and leads and (used := [run.path for run in runs if run.path.exists()]):
        raise KozyriError(
            f"{used[0]} already exists; continue with --resume or choose another --out"
        )
    return [train(run.config, run.path, resume, True, trust_code=trust_code) for run in runs]
