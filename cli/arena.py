"""`kozyri bench`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.outputs import Kind, check_outputs, check_writable, report_files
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
from .output import _save, finish, keeping_the_part, shown_after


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
    from ..arena import export
    from ..arena import rank as ranking
    from ..arena.report import Report
    from ..runner.journal import JOURNAL
    from ..support.arguments import as_count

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


def bench(
    agent: Annotated[str, Argument(help="An agent spec: see `kozyri list`.")],
    suite: Annotated[str, Option(help="standard, quick, rules or llm.")] = "standard",
    game: Annotated[str | None, Option(help="Only the suite's tables of this game.")] = None,
    players: Annotated[int | None, count("Only its tables of this size.")] = None,
    workers: Workers = 1,
    json: JsonFile = None,
    report: ReportFolder = None,
    on_illegal: OnIllegal = "stop",
    trust_code: TrustCode = False,
    journal: Journal = None,
    concurrency: Concurrency = None,
    max_calls: MaxCalls = None,
    transcripts: Transcripts = None,
) -> None:
    """Give an agent a scorecard that can be cited."""
    from ..arena.bench import bench as play
    from ..arena.scorecard import FILES, Card

    def save(card: Card) -> None:
        if json:
            card.save_json(json)
        if report:
            card.save(report)

    check_outputs([(json, Kind.json(Card.kind)), *report_files(report, FILES)])
    with keeping_the_part(save):
        card = play(
            agent,
            suite,
            game,
            players,
            workers=workers,
            progress=True,
            on_illegal=on_illegal,
            trust_code=trust_code,
            journal=journal,
            concurrency=concurrency,
            max_calls=max_calls,
            transcripts=transcripts_for(transcripts, report, [agent]),
        )
    with shown_after(card):
        save(card)


def league(
    folder: Annotated[Path, Argument(help="The league's folder.")],
    agents: Annotated[list[str] | None, Argument(help="Agents to enter.")] = None,
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    deals: Annotated[
        int | None, count("That each agent hosts. Default: as before, or 500.")
    ] = None,
    workers: Workers = 1,
    json: JsonFile = None,
    report: ReportFolder = None,
    trust_code: TrustCode = False,
    remove: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take out a member and its games.")
    ] = None,
    on_illegal: OnIllegal = "stop",
    journal: Journal = None,
    concurrency: Concurrency = None,
    max_calls: MaxCalls = None,
    transcripts: Transcripts = None,
) -> None:
    """Enter agents in a leaderboard that lasts."""
    from ..arena.league import season as module
    from ..arena.league.leaderboard import FILES
    from ..runner.journal import JOURNAL

    outputs = (json, Kind.json("league")), (journal, JOURNAL)
    check_outputs([*outputs, *report_files(report, FILES)])
    with keeping_the_part(lambda part: _save(part, json, report)):
        result = module.league(
            folder,
            agents or [],
            game,
            players,
            deals=deals,
            rules=house(rule),
            workers=workers,
            progress=True,
            trust_code=trust_code,
            remove=remove,
            on_illegal=on_illegal,
            journal=journal,
            concurrency=concurrency,
            max_calls=max_calls,
            transcripts=transcripts,
        )
    finish(result, json, report)


def collect(
    agents: Agents,
    games: Annotated[int, count("To play.")],
    out: Annotated[Path, Option(help="The Parquet file.")],
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    seed: SeedOption = 0,
    encoding: Annotated[
        str | None, Option(help="Also write a network's inputs, as in cards or matchups.")
    ] = None,
    policy: Annotated[
        bool, Option("--policy", help="Also write the mover's probabilities and value.")
    ] = False,
    json: JsonFile = None,
    trust_code: TrustCode = False,
    workers: Workers = 1,
    on_illegal: OnIllegal = "stop",
    journal: Journal = None,
    concurrency: Concurrency = None,
    max_calls: MaxCalls = None,
    transcripts: Transcripts = None,
) -> None:
    """Write games between agents as a dataset."""
    from ..arena import collect as dataset
    from ..arena import dataset as dataset_file
    from ..runner.journal import JOURNAL

    check_outputs(
        [(out, dataset_file.DATASET), (json, Kind.json("collection")), (journal, JOURNAL)]
    )
    result = dataset.collect(
        agents,
        game,
        players,
        games=games,
        out=out,
        seed=seed,
        rules=house(rule),
        encoding=encoding,
        policy=policy,
        progress=True,
        trust_code=trust_code,
        workers=workers,
        on_illegal=on_illegal,
        journal=journal,
        concurrency=concurrency,
        max_calls=max_calls,
        transcripts=transcripts,
    )
    finish(result, json)
