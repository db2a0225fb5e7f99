"""The commands that study agents and games: `compare`, `exploit` and `review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.outputs import CHECKPOINT
from .output import Output
from .parameters import (
    GameOption,
    HouseRules,
    JsonFile,
    Players,
    ReportFolder,
    SeedOption,
    TrustCode,
    Workers,
    count,
    house,
)


def compare(
    folders: Annotated[list[Path], Argument(help="A sweep, runs, or folders of runs.")],
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    deals: Annotated[int, count("How many deals all the runs meet on.")] = 500,
    series: Annotated[
        int | None, count("Meet in series of this many deals. Default: as all were trained, or 1.")
    ] = None,
    seed: SeedOption = 0,
    workers: Workers = 1,
    json: JsonFile = None,
    report: ReportFolder = None,
    trust_code: TrustCode = False,
) -> None:
    """Compare groups of runs over their seeds."""
    from ..study.compare import compare
    from ..study.comparison import Comparison

    Output(Comparison, json, report).finish(
        lambda: compare(
            folders,
            game=game,
            players=players,
            rules=house(rule) or None,
            deals=deals,
            series=series,
            seed=seed,
            workers=workers,
            progress=True,
            trust_code=trust_code,
        )
    )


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
    deals: Annotated[
        int | None, count("Deals to measure on. Default: 2000, or 200 for search.")
    ] = None,
    seed: SeedOption = 0,
    out: Annotated[Path | None, Option(help="Save a trained response as this checkpoint.")] = None,
    json: JsonFile = None,
    trust_code: TrustCode = False,
) -> None:
    """Find a best response to an agent, and see how little of the blame it takes."""
    from ..agents.loading import rules_for
    from ..study.exploit import Exploitation, exploit

    output = Output(Exploitation, json, None, (out, CHECKPOINT))
    table = rules_for([agent], game, players, house(rule))
    output.finish(
        lambda: exploit(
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
    )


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
    from ..study.review import Review, review

    Output(Review, json, report).finish(
        lambda: review(
            record, seat=seat, agent=agent, seed=seed, progress=True, trust_code=trust_code
        )
    )
