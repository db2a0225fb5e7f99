"""The `kozyri` command. Each command imports what it needs late, so that `--help` is instant."""

import contextlib
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..support.errors import KozyriError, printable
from ..support.signals import Stopped, interrupting_signals, stop_status
from ..support.streams import dispensable_streams
from ..support.version import __version__
from . import bench, judging, playing, studies
from .options import (
    ConfigSource,
    Overrides,
    TrustCode,
    count,
)

_INTERRUPTED = 128 + signal.SIGINT  # the status with which Typer ends after KeyboardInterrupt

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"kozyri {__version__}")
        raise typer.Exit


@contextlib.contextmanager
def _telling_what_was_saved() -> Iterator[None]:
    try:
        yield
    except Stopped as stop:
        if str(stop):
            print(printable(str(stop)), file=sys.stderr)
        raise


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train, rank and play agents for Kryt'-navalivat' and Svoi Kozyri."""
    context.with_resource(_telling_what_was_saved())


@app.command()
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
    from ..train.config import dump_config, load_for_training

    changes = parse_assignments(overrides or [])
    if seed is not None and changes.setdefault("seed", seed) != seed:
        raise KozyriError(f"--seed {seed} and seed={changes['seed']} disagree; give one of them")
    resolved = load_for_training(config, changes, out if resume else None)
    if dry_run:
        print(dump_config(resolved), end="")
        return

    from .training import train_and_report

    train_and_report(config, resolved, out, resume, seeds, trust_code)


for _command in (
    *(judging.rank, bench.bench, studies.sweep, studies.compare, studies.league, studies.collect),
    *(judging.exploit, judging.review, playing.play, playing.replay, playing.web),
):
    app.command()(_command)


@app.command("list")
def list_everything() -> None:
    """Show the games, agents and bundled configs."""
    from .listing import listing

    print(listing())


def complain(label: str, message: object) -> None:
    print(f"{label}: {printable(str(message), keep=chr(10))}", file=sys.stderr)


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: complain("warning", message)
    try:
        with dispensable_streams(), interrupting_signals():
            app(prog_name="kozyri")
    except (KozyriError, OSError) as error:
        with contextlib.suppress(OSError):
            complain("error", error)
        sys.exit(2)
    except (SystemExit, KeyboardInterrupt) as stop:
        if getattr(stop, "code", _INTERRUPTED) != _INTERRUPTED:
            raise
        sys.exit(stop_status())
