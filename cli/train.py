from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..support.errors import KozyriError
from ..support.outputs import Kind, check_outputs
from .output import finish
from .parameters import ConfigSource, JsonFile, Overrides, TrustCode, Workers, count


def train(
    config: ConfigSource,
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: a new one in runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the resolved config.")] = False,
    seeds: Annotated[int, count("Train this many seeds; report their spread.")] = 1,
    seed: Annotated[int | None, count("The same as the override seed=N.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Train an agent by self-play."""
    from ..support.yaml_text import parse_assignments
    from ..train.config.resolve import dump_config, load_for_training

    changes = parse_assignments(overrides or [])
    if seed is not None and changes.setdefault("seed", seed) != seed:
        raise KozyriError(f"--seed {seed} and seed={changes['seed']} disagree; give one of them")
    resolved = load_for_training(config, changes, out if resume else None)
    if dry_run:
        print(dump_config(resolved), end="")
        return

    from .training import train_and_report

    train_and_report(config, resolved, out, resume, seeds, trust_code)


def sweep(
    config: ConfigSource,
    out: Annotated[Path, Option(help="The folder for the runs.")],
    overrides: Overrides = None,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=[A, B]", help="A key and its values, in YAML.")
    ] = None,
    seeds: Annotated[int, count("For each combination.")] = 3,
    workers: Workers = 1,
    json: JsonFile = None,
    trust_code: TrustCode = False,
) -> None:
    """Train every combination of some settings, on several seeds."""
    from ..study.sweep import run_sweep
    from ..support.yaml_text import parse_assignments

    varied = parse_assignments(vary or [])
    if len(varied) < len(vary or []):
        raise KozyriError("a key is varied twice; give all its values in one list")
    check_outputs([(json, Kind.json("sweep"))])
    fixed = parse_assignments(overrides or [])
    result = run_sweep(config, out, varied, fixed, seeds, workers, True, trust_code)
    finish(result, json)
    if result.failed:
        raise typer.Exit(1)
