"""The `kozyri` command. Each command imports what it needs late, so that `--help` is instant."""

import contextlib
import signal
import sys
import warnings
from collections.abc import Iterator
from typing import Annotated

import typer
from typer import Option

from ..support import __version__
from ..support.errors import KozyriError, printable
from ..support.signals import Stopped, interrupting_signals, stop_status
from ..support.streams import dispensable_streams
from .arena import bench, collect, league, rank
from .play import play, replay, web
from .study import compare, exploit, review
from .train import sweep, train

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


for _command in (
    train,
    rank,
    bench,
    sweep,
    compare,
    league,
    collect,
    exploit,
    review,
    play,
    replay,
    web,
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
