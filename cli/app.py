"""The `kozyri` command. Each command imports what it needs late, so that `--help` is instant."""

import contextlib
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..support.errors import KozyriError, printable
from ..support.outputs import CHECKPOINT, check_outputs, check_writable, report_files
from ..support.signals import Stopped, interrupting_signals, stop_status
from ..support.streams import dispensable_streams
from ..support.version import __version__
from . import studies
from .options import (
    Agents,
    ConfigSource,
    GameOption,
    HouseRules,
    JsonFile,
    Overrides,
    Plain,
    Players,
    ReportFolder,
    SeedOption,
    TrustCode,
    Workers,
    count,
    house,
)
from .results import finish, shown_after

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
    from ..train.config import as_begun, dump_config, load_for_training

    changes = parse_assignments(overrides or [])
    if seed is not None and changes.setdefault("seed", seed) != seed:
        raise KozyriError(f"--seed {seed} and seed={changes['seed']} disagree; give one of them")
    resolved = load_for_training(as_begun(config, out if resume else None), changes)
    if dry_run:
        print(dump_config(resolved), end="")
        return

    from .training import train_and_report

    train_and_report(config, resolved, out, resume, seeds, trust_code)


@app.command()
def rank(
    agents: Agents,
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    vs: Annotated[str | None, Option(help="Seat each agent alone against this one.")] = None,
    deals: Annotated[int, count("Each is played in every seating.")] = 1000,
    seed: SeedOption = 0,
    until_distinct: Annotated[
        bool, Option("--until-distinct", help="Stop before --deals once the order is clear.")
    ] = False,
    series: Annotated[int, count("Play series of this many deals; the loser deals.")] = 1,
    checkpoints: Annotated[
        bool, Option("--checkpoints", help="Enter every checkpoint of each run folder.")
    ] = False,
    workers: Workers = 1,
    json: JsonFile = None,
    report: ReportFolder = None,
    save_losses: Annotated[
        Path | None, Option(help="Write records of each agent's first losses to this folder.")
    ] = None,
    max_losses: Annotated[int, count("How many, for each agent.")] = 20,
    on_illegal: Annotated[
        str, Option(help="stop, or random: play a random move instead, and count it.")
    ] = "stop",
    trust_code: TrustCode = False,
) -> None:
    """Rank agents by how often they lose."""
    from ..agents.specs import with_every_checkpoint
    from ..arena import export, ranking
    from ..arena.report import Report
    from ..support.counts import as_count

    def save(result: Report, final: bool = False) -> None:
        if json and (final or json.is_file() or not json.exists()):  # a pipe gets one result
            result.save_json(json)
        if report:
            result.save(report)

    max_losses = as_count("--max-losses", max_losses, 1)
    check_outputs([(json, export.RANKING), *report_files(report, export.FILES)])
    if save_losses:
        check_writable(save_losses, folder=True)
    result = ranking.rank(
        with_every_checkpoint(agents) if checkpoints else agents,
        game,
        players,
        vs=vs,
        deals=deals,
        seed=seed,
        rules=house(rule),
        series=series,
        workers=workers,
        keep_losses=max_losses if save_losses else 0,
        progress=True,
        on_illegal=on_illegal,
        trust_code=trust_code,
        interim=save,
        until_distinct=until_distinct,
    )
    with shown_after(result):
        save(result, final=True)
        if save_losses:
            export.save_losses(result, save_losses)


for _command in (studies.sweep, studies.compare, studies.league, studies.collect):
    app.command()(_command)


@app.command()
def exploit(
    agent: Annotated[str, Argument(help="The agent to find the weakness of.")],
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    method: Annotated[str, Option(help="train, search, or exact for a tiny table.")] = "train",
    moves: Annotated[int, count("Moves to train for.")] = 5_000_000,
    minutes: Annotated[float | None, Option(help="Train for this long instead.")] = None,
    budget: Annotated[int, count("Evaluations for a decision of the search.")] = 1500,
    network: Annotated[
        str | None, Option(help="The network to search on. Default: the agent's, or champion.")
    ] = None,
    deals: Annotated[int | None, count("To measure on. Default: 2000, or 200 for search.")] = None,
    seed: SeedOption = 0,
    out: Annotated[Path | None, Option(help="Save a trained response as this checkpoint.")] = None,
    json: JsonFile = None,
    trust_code: TrustCode = False,
) -> None:
    """Find a best response to an agent, and see how little of the blame it takes."""
    from ..agents.loading import rules_for
    from ..analysis import exploit as module

    check_outputs([(json, module.EXPLOIT), (out, CHECKPOINT)])
    table = rules_for([agent], game, players, house(rule))
    result = module.exploit(
        agent,
        table.game,
        table.players,
        method=method,
        moves=moves,
        minutes=minutes,
        budget=budget,
        network=network,
        deals=deals,
        seed=seed,
        out=out,
        progress=True,
        trust_code=trust_code,
        **table.house,
    )
    finish(result, json)


@app.command()
def review(
    record: Annotated[Path, Argument(help="A game record, or a folder of them.")],
    seat: Annotated[int | None, Option(help="Review the moves of this seat alone.")] = None,
    agent: Annotated[str, Option(help="search:N, a network to search on, or solver.")] = "search",
    seed: Annotated[int, count("Seeds the search.")] = 0,
    json: JsonFile = None,
    report: ReportFolder = None,
    trust_code: TrustCode = False,
) -> None:
    """Find where a game was lost."""
    from ..analysis import review as module

    check_outputs([(json, module.REVIEW), *report_files(report, module.FILES)])
    result = module.review(
        record, seat=seat, agent=agent, seed=seed, progress=True, trust_code=trust_code
    )
    finish(result, json, report)


@app.command()
def play(
    game: Annotated[str, Argument(help="kryt or svoi.")],
    players: Players = None,
    rule: HouseRules = None,
    vs: Annotated[
        list[str] | None,
        Option(help="The opponents, or one for each seat. Default: champion."),
    ] = None,
    seed: Annotated[int | None, count("Seeds the deals and the agents.")] = None,
    record: Annotated[
        Path | None, Option(help="Save the game here, and later ones as NAME-2.json and so on.")
    ] = None,
    plain: Plain = False,
    trust_code: TrustCode = False,
) -> None:
    """Play a series of games in the terminal."""
    from ..agents.loading import rules_for
    from .play import Session
    from .screen import Screen

    table = rules_for(vs or [], game, players, house(rule))
    Session(table, vs or [], seed, record, Screen(plain), trust_code).run()


@app.command()
def replay(
    file: Annotated[Path, Argument(help="A game record.")],
    agent: Annotated[str | None, Option(help="Show this agent's probabilities and value.")] = None,
    seat: Annotated[int | None, count("Show only what this seat knows.")] = None,
    gif: Annotated[Path | None, Option(help="Write an animation instead.")] = None,
    plain: Plain = False,
    trust_code: TrustCode = False,
) -> None:
    """Step through a game record."""
    from ..engine.record import Record
    from .replay import step_through
    from .screen import Screen

    record = Record.load(file)
    if gif is None:
        step_through(record, agent, seat, Screen(plain), trust_code)
        return

    if agent is not None:
        raise KozyriError("--agent is for the terminal, and cannot be drawn in a --gif")

    from ..render.animation import save_gif

    save_gif(record, gif, seat)
    print(f"Wrote {printable(str(gif))}")


@app.command()
def web(
    agents: Annotated[list[str] | None, Argument(help="More agents to offer.")] = None,
    port: Annotated[int, Option(help="On 127.0.0.1; 0 takes a free one.")] = 8636,
    no_browser: Annotated[bool, Option("--no-browser", help="Do not open the page.")] = False,
    games: Annotated[Path | None, Option(help="The folder in which games are kept.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Play and study in the browser."""
    from ..web.server import serve

    with contextlib.suppress(KeyboardInterrupt):
        serve(agents or [], port, not no_browser, games, trust_code)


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
