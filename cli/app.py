"""The `kozyri` command. Each command imports what it needs late, so that `--help` is instant."""

import io
import signal
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .. import __version__
from ..engine.errors import KozyriError, printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

GameOption = Annotated[str | None, Option(help="kryt or svoi. Default: a checkpoint's, or kryt.")]
Players = Annotated[int | None, Option(help="Table size. Default: a checkpoint's, or the game's.")]
HouseRules = Annotated[
    list[str] | None, Option("--rule", metavar="KEY=VALUE", help="A house rule; the value is YAML.")
]
SeedOption = Annotated[int, Option(help="Seeds the deals and the agents.")]
Plain = Annotated[bool, Option("--plain", help="No colour and no Unicode.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"kozyri {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train, rank and play agents for Kryt'-navalivat' and Svoi Kozyri."""


@app.command()
def train(
    config: Annotated[str, Argument(help="A YAML file, a bundled name or a run folder.")],
    overrides: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="As in rules.max_moves=500.")
    ] = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: a new one in runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the resolved config.")] = False,
    seeds: Annotated[int, Option(min=1, help="Train this many seeds; report their spread.")] = 1,
) -> None:
    """Train an agent by self-play."""
    from ..train.resolve import dump_config, load_for_training
    from ..train.yaml_text import parse_assignments

    resolved = load_for_training(config, parse_assignments(overrides or []))
    if dry_run:
        print(dump_config(resolved), end="")
        return

    from .training import train_and_report

    train_and_report(config, resolved, out, resume, seeds)


@app.command()
def rank(
    agents: Annotated[list[str], Argument(help="Agent specs: see `kozyri list`.")],
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    vs: Annotated[str | None, Option(help="Seat each agent alone against this one.")] = None,
    deals: Annotated[int, Option(help="Each is played in every seating.")] = 1000,
    seed: SeedOption = 0,
    series: Annotated[int, Option(help="Play series of this many deals; the loser deals.")] = 1,
    checkpoints: Annotated[
        bool, Option("--checkpoints", help="Enter every checkpoint of each run folder.")
    ] = False,
    workers: Annotated[int, Option(help="Processes to use. The result is the same.")] = 1,
    json: Annotated[Path | None, Option(help="Write the result to this file.")] = None,
    report: Annotated[Path | None, Option(help="Write CSV, JSON and HTML to this folder.")] = None,
    save_losses: Annotated[
        Path | None, Option(help="Write records of each agent's first losses to this folder.")
    ] = None,
    max_losses: Annotated[int, Option(min=1, help="How many, for each agent.")] = 20,
) -> None:
    """Rank agents by how often they lose."""
    from ..agents.specs import with_every_checkpoint
    from ..arena import export, ranking
    from ..engine.files import check_writable

    for path, is_folder in ((json, False), (report, True), (save_losses, True)):
        if path is not None:
            check_writable(path, is_folder)
    result = ranking.rank(
        with_every_checkpoint(agents) if checkpoints else agents,
        game,
        players,
        vs=vs,
        deals=deals,
        seed=seed,
        rules=_house(rule),
        series=series,
        workers=workers,
        keep_losses=max_losses if save_losses else 0,
        progress=True,
    )
    print(result)
    if json:
        export.save_json(result, json)
    if report:
        result.save(report)
    if save_losses:
        export.save_losses(result, save_losses)
    if result.interrupted:
        raise typer.Exit(128 + signal.SIGINT)


@app.command()
def exploit(
    agent: Annotated[str, Argument(help="The agent to find the weakness of.")],
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    moves: Annotated[int, Option(help="Moves to train for.")] = 5_000_000,
    minutes: Annotated[float | None, Option(help="Train for this long instead.")] = None,
    deals: Annotated[int, Option(help="Fresh deals to measure on.")] = 2000,
    seed: SeedOption = 0,
    out: Annotated[Path | None, Option(help="Save the response as this checkpoint.")] = None,
) -> None:
    """Train a best response to an agent, and see how often the agent loses to it."""
    from ..agents.specs import rules_for
    from ..train import exploit as module

    table = rules_for([agent], game, players, _house(rule))
    effort: dict[str, Any] = {"moves": moves, "minutes": minutes, "deals": deals, "seed": seed}
    result = module.exploit(
        agent, table.game, table.players, out=out, progress=True, **effort, **table.house
    )
    print(printable(str(result), keep="\n"))


@app.command()
def play(
    game: Annotated[str, Argument(help="kryt or svoi.")],
    players: Players = None,
    rule: HouseRules = None,
    vs: Annotated[
        list[str] | None,
        Option(help="The opponents, or one for each seat. Default: champion, or else counter."),
    ] = None,
    seed: Annotated[int | None, Option(help="Seeds the deals and the agents.")] = None,
    record: Annotated[
        Path | None, Option(help="Save the game here, and later ones as NAME-2.json and so on.")
    ] = None,
    plain: Plain = False,
) -> None:
    """Play a series of games in the terminal."""
    from ..agents.specs import rules_for
    from .play import Session
    from .screen import Screen

    table = rules_for(vs or [], game, players, _house(rule))
    Session(table, vs or [], seed, record, Screen(plain)).run()


@app.command()
def replay(
    file: Annotated[Path, Argument(help="A game record.")],
    agent: Annotated[str | None, Option(help="Show this agent's probabilities and value.")] = None,
    seat: Annotated[int | None, Option(help="Show only what this seat knows.")] = None,
    gif: Annotated[Path | None, Option(help="Write an animation instead.")] = None,
    plain: Plain = False,
) -> None:
    """Step through a game record."""
    from ..engine.record import Record
    from .replay import step_through
    from .screen import Screen

    record = Record.load(file)
    if gif is None:
        step_through(record, agent, seat, Screen(plain))
        return

    if agent is not None:
        raise KozyriError("--agent is for the terminal, and cannot be drawn in a --gif")

    from ..render.animation import save_gif

    save_gif(record, gif, seat)
    print(f"Wrote {printable(str(gif))}")


@app.command("list")
def list_everything() -> None:
    """Show the games, agents and bundled configs."""
    from .listing import listing

    print(listing())


def _house(assignments: list[str] | None) -> dict[str, Any]:
    from ..train.yaml_text import parse_assignments

    return parse_assignments(assignments or [])


def complain(label: str, message: object) -> None:
    print(f"{label}: {printable(str(message), keep=chr(10))}", file=sys.stderr)


def main() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: complain("warning", message)
    try:
        app(prog_name="kozyri")
    except (KozyriError, OSError) as error:
        complain("error", error)
        sys.exit(2)
