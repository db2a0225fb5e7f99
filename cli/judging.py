"""The commands that judge agents and games: `rank`, `exploit` and `review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.outputs import CHECKPOINT, check_outputs, check_writable, report_files
from .options import (
    Agents,
    Concurrency,
    GameOption,
    HouseRules,
    Journal,
    JsonFile,
    MaxCalls,
    OnIllegal,
    Players,
    ReportFolder,
    SeedOption,
    Transcripts,
    TrustCode,
    Workers,
    count,
    house,
    transcripts_for,
)
from .results import finish, keeping_the_part, shown_after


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
    on_illegal: OnIllegal = "stop",
    journal: Journal = None,
    concurrency: Concurrency = None,
    max_calls: MaxCalls = None,
    transcripts: Transcripts = None,
    trust_code: TrustCode = False,
) -> None:
    """Rank agents by how often they lose."""
    from ..agents.specs import with_every_checkpoint
    from ..arena import export, ranking
    from ..arena.report import Report
    from ..runner import JOURNAL
    from ..support.counts import as_count

    def save(result: Report, final: bool = False) -> None:
        if json and (final or json.is_file() or not json.exists()):  # a pipe gets one result
            result.save_json(json)
        if report:
            result.save(report)
        if final and save_losses:
            export.save_losses(result, save_losses)

    max_losses = as_count("--max-losses", max_losses, 1)
    check_outputs([(json, export.RANKING), (journal, JOURNAL), *report_files(report, export.FILES)])
    if save_losses:
        check_writable(save_losses, folder=True)
    with keeping_the_part(lambda part: save(part, final=True)):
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
            journal=journal,
            concurrency=concurrency,
            max_calls=max_calls,
            transcripts=transcripts_for(transcripts, report, [*agents, vs or ""]),
        )
    with shown_after(result):
        save(result, final=True)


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
