"""The commands for a person at the table: `play`, `replay` and `web`."""

import contextlib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.errors import KozyriError, printable
from .parameters import HouseRules, Plain, Players, TrustCode, count, house


def play(
    game: Annotated[
        str | None, Argument(help="kryt or svoi. Default: a checkpoint's, or kryt.")
    ] = None,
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
    from ..play.terminal import Screen, Session

    table = rules_for(vs or [], game, players, house(rule))
    Session(table, vs or [], seed, record, Screen(plain), trust_code).run()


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
    from ..play.terminal import Screen, step_through

    record = Record.load(file)
    if gif is None:
        step_through(record, agent, seat, Screen(plain), trust_code)
        return

    if agent is not None:
        raise KozyriError("--agent is for the terminal, and cannot be drawn in a --gif")

    from ..report.animation import save_gif

    save_gif(record, gif, seat)
    print(f"Wrote {printable(str(gif))}")


def web(
    agents: Annotated[list[str] | None, Argument(help="More agents to offer.")] = None,
    port: Annotated[int, Option(help="On 127.0.0.1; 0 takes a free one.")] = 8636,
    no_browser: Annotated[bool, Option("--no-browser", help="Do not open the page.")] = False,
    games: Annotated[Path | None, Option(help="The folder in which games are kept.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Play and study in the browser."""
    from ..play.web.server import serve

    with contextlib.suppress(KeyboardInterrupt):
        serve(agents or [], port, not no_browser, games, trust_code)
