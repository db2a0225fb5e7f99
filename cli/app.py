"""The `kozyri` command. Each command imports what it needs late, so that `--help` is instant."""

import contextlib
import signal
import sys
import warnings
from collections.abc import Iterator
from typing import Annotated

import typer
from typer import Option

from ..agents.specs import BUILT_IN
from ..configs import bundled
from ..engine.rules import GAMES
from ..support import __version__
from ..support.errors import KozyriError, printable
from ..support.signals import Stopped, interrupting_signals, stop_status
from ..support.streams import dispensable_streams
from .arena import bench, collect, league, rank
from .output import complain
from .play import play, replay, web
from .study import compare, exploit, review
from .train import sweep, train

_INTERRUPTED = 128 + signal.SIGINT  # Typer exits with this after KeyboardInterrupt.

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_OTHER_SPECS = {
    "level:N": "a ladder that never changes, from a beginner's level:1 to level:8",
    "panel:NAME": "the benchmark's own networks: novice, hunter, dmc and ppo",
    "llm:MODEL": "a language model at OPENAI_BASE_URL, with OPENAI_API_KEY; needs the extra llm",
    "mix:W=A,W=B": "a mixture, which draws one of these agents by weight for each game",
    "PATH": "a run folder, a checkpoint or a MaskablePPO .zip",
    "file.py:Name": "your own class or factory; also package.module:Name",
}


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


def list_everything() -> None:
    """Show the games, agents and bundled configs."""
    sections = {
        "Games": {
            name: f"{game.title}: 2 to {game.max_players} players, usually {game.default_players}"
            for name, game in GAMES.items()
        },
        "Agents": {**BUILT_IN, **_OTHER_SPECS},
        "Configs": {
            name: path.read_text("utf-8").splitlines()[0].removeprefix("# ")
            for name, path in bundled().items()
        },
    }
    width = max(len(name) for entries in sections.values() for name in entries)
    print(
        "\n\n".join(
            "\n".join([title, *(f"  {name:{width}}  {text}" for name, text in entries.items())])
            for title, entries in sections.items()
        )
    )


_COMMANDS = train, rank, bench, sweep, compare, league, collect, exploit, review, play, replay, web
for _command in _COMMANDS:
    app.command()(_command)
app.command("list")(list_everything)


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
