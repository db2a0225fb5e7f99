"""`kozyri train` and `kozyri sweep`."""

import itertools
import statistics
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from ..support.arguments import as_count
from ..support.errors import KozyriError, printable
from ..support.signals import Stopped
from .output import Output
from .parameters import ConfigSource, JsonFile, Overrides, TrustCode, Workers, count

if TYPE_CHECKING:
    from ..train.config.schema import Config
    from ..train.run import Run

_DEALS = 2000  # A training of several seeds ends with a ranking on so many.
_MOST_SEEDS = 1000

DryRun = Annotated[
    bool, Option("--dry-run", help="Check and print the config. This runs no code that it names.")
]


def train(
    config: ConfigSource,
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: a new one in runs/.")] = None,
    resume: Annotated[
        bool,
        Option(
            "--resume", help="Go on with the run in --out, or start it. CONFIG may be that folder."
        ),
    ] = False,
    accept_edits: Annotated[
        bool,
        Option(
            "--accept-edits", help="Resume under edited code. The run becomes a setting of its own."
        ),
    ] = False,
    dry_run: DryRun = False,
    seeds: Annotated[int, count("Train up to 1,000 seeds into seed-N; report their spread.")] = 1,
    seed: Annotated[int | None, count("The same as the override seed=N.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Train an agent by self-play."""
    from ..support.yaml_text import parse_assignments
    from ..train.config.resolve import load_for_training

    changes = parse_assignments(overrides or [])
    if seed is not None and changes.setdefault("seed", seed) != seed:
        raise KozyriError(f"--seed {seed} and seed={changes['seed']} disagree; give one of them")
    if dry_run:
        as_count("--seeds", seeds, 1, _MOST_SEEDS)
        _print_configs(config, [changes], out if resume else None)
        return
    resolved = load_for_training(config, changes, out if resume else None)

    from ..train import fit
    from ..train.distributed import join_ranks

    with fit.run_path(config, resolved, out, resume) as path:
        leads = join_ranks().leads
        try:
            if as_count("--seeds", seeds, 1) > 1:
                runs = _train_seeds(resolved, path, seeds, resume, trust_code, accept_edits)
            else:
                runs = [fit.train(resolved, path, resume, True, None, trust_code, accept_edits)]
        except Stopped as stop:
            raise Stopped(f"{stop}; go on with --resume --out {path}" if leads else "") from None
    if leads:
        _report(resolved, runs)
        print(f"Saved in {printable(str(path))}")


def _print_configs(source: str, settings: list[dict[str, Any]], resumed: Path | None) -> None:
    """A YAML document for each set of overrides. What was not checked goes to stderr."""
    from ..train.config.preview import preview

    texts, notes = zip(*(preview(source, each, resumed) for each in settings), strict=True)
    print("---\n".join(texts), end="")
    if unchecked := dict.fromkeys(itertools.chain(*notes)):
        lines = (f"  {printable(note)}" for note in unchecked)
        print("This dry run has not checked:", *lines, sep="\n", file=sys.stderr)


def _train_seeds(
    config: "Config", out: Path, seeds: int, resume: bool, trust_code: bool, accept_edits: bool
) -> list["Run"]:
    """Train a sweep with nothing varied. It stops at a failure, since ranks must stay in step."""
    from ..study.sweep import MAX_RUNS, train_runs, with_seeds
    from ..train.distributed import join_ranks
    from ..train.run import RUN_FILE, Run

    ranks, seeds = join_ranks(), as_count("--seeds", seeds, 1, MAX_RUNS)
    runs = with_seeds(out, config, {}, seeds)
    with ranks.together():
        if ranks.leads and (out / RUN_FILE).exists():
            raise KozyriError(f"{out} is a single run; choose another --out for several seeds")
        if ranks.leads and not resume and (used := [r.path for r in runs if r.path.exists()]):
            raise KozyriError(
                f"{used[0]} already exists; continue with --resume or choose another --out"
            )
    _, interrupted = train_runs(runs, out, 1, ranks.leads, trust_code, False, accept_edits)
    if interrupted:
        raise Stopped(f"stopped, and saved in {out}")
    return [Run(run.path) for run in runs]


def _report(config: "Config", runs: list["Run"]) -> None:
    from ..arena.rank import rank
    from ..train.setting import Setting

    if len(runs) > 1:
        table = config.table.to_dict()
        print(report := rank(runs, **table, vs="greedy", deals=_DEALS, trust_code=True))
        rates = [row.loss_rate for row in report.ranking]
        first, *others = map(Setting.of_run, runs)
        if cause := next(filter(None, map(first.why_not, others)), None):
            print(f"\nThese runs are not pooled as seeds, because {printable(cause)}.")
        else:
            print(
                f"\nOver {len(runs)} seeds: mean loss rate {statistics.mean(rates):.1%}, "
                f"standard deviation {statistics.stdev(rates):.1%}"
            )
    elif (rate := runs[0].loss_rate) is not None:
        many = f"{config.game} at {number} tables" if (number := len(config.mixture)) > 1 else None
        print(
            f"Trained {many or config.table} for {runs[0].moves:,} moves. "
            f"Latest loss rate against greedy: {rate:.1%}"
        )


def sweep(
    config: ConfigSource,
    out: Annotated[Path, Option(help="The folder for the runs.")],
    overrides: Overrides = None,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=[A, B]", help="A key and its values, in YAML.")
    ] = None,
    seeds: Annotated[int, count("How many seeds for each combination.")] = 3,
    workers: Workers = 1,
    json: JsonFile = None,
    dry_run: DryRun = False,
    trust_code: TrustCode = False,
) -> None:
    """Train every combination of some settings, on several seeds."""
    from ..study.sweep import Sweep, run_sweep, settings_of
    from ..support.yaml_text import parse_assignments

    varied = parse_assignments(vary or [])
    if len(varied) < len(vary or []):
        raise KozyriError("a key is varied twice; give all its values in one list")
    fixed = parse_assignments(overrides or [])
    if dry_run:
        settings = settings_of(varied, fixed, as_count("--seeds", seeds, 1))
        _print_configs(config, [fixed | each for each in settings], None)
        return
    output = Output(Sweep, json)
    result = output.finish(
        lambda: run_sweep(config, out, varied, fixed, seeds, workers, True, trust_code)
    )
    if result.failed:
        raise typer.Exit(1)
