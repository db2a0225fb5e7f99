"""The commands of a study: `sweep`, `compare`, `league` and `collect`.

The commands that judge agents and games: `rank`, `exploit` and `review`.
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.outputs import CHECKPOINT, Kind, check_outputs, report_files
from .options import (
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
from .output import _save, finish, keeping_the_part


def compare(
    folders: Annotated[list[Path], Argument(help="A sweep, runs, or folders of runs.")],
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    deals: Annotated[int, count("On which all the runs meet.")] = 500,
    seed: SeedOption = 0,
    workers: Workers = 1,
    json: JsonFile = None,
    report: ReportFolder = None,
    trust_code: TrustCode = False,
) -> None:
    """Compare groups of runs over their seeds."""
    from ..study import compare as comparing
    from ..study import comparison

    check_outputs([(json, Kind.json("comparison")), *report_files(report, comparison.FILES)])
    with keeping_the_part(lambda part: _save(part, json, report)):
        result = comparing.compare(
            folders,
            game=game,
            players=players,
            rules=house(rule) or None,
            deals=deals,
            seed=seed,
            workers=workers,
            progress=True,
            trust_code=trust_code,
        )
    finish(result, json, report)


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
    from ..study import exploit as module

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
    from ..study import review as module

    check_outputs([(json, module.REVIEW), *report_files(report, module.FILES)])
    result = module.review(
        record, seat=seat, agent=agent, seed=seed, progress=True, trust_code=trust_code
    )
    finish(result, json, report)
