"""The commands that play games between agents: `rank`, `bench`, `league` and `collect`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..support.arguments import as_count
from ..support.outputs import check_writable
from .output import Output
from .parameters import (
    Agents,
    GameOption,
    HouseRules,
    JsonFile,
    Players,
    ReportFolder,
    SeedOption,
    count,
    house,
    with_job_options,
)


@with_job_options
def rank(
    agents: Agents,
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    vs: Annotated[str | None, Option(help="Seat each agent alone against this one.")] = None,
    deals: Annotated[int, count("How many deals. Each is played in every seating.")] = 1000,
    seed: SeedOption = 0,
    until_distinct: Annotated[
        bool, Option("--until-distinct", help="Stop before --deals once the order is clear.")
    ] = False,
    series: Annotated[int, count("Play series of this many deals; the loser deals.")] = 1,
    checkpoints: Annotated[
        bool, Option("--checkpoints", help="Enter every checkpoint of each run folder.")
    ] = False,
    json: JsonFile = None,
    report: ReportFolder = None,
    save_losses: Annotated[
        Path | None, Option(help="Write records of each agent's first losses to this folder.")
    ] = None,
    max_losses: Annotated[int, count("How many losses to write for each agent.")] = 20,
    **job: Any,
) -> None:
    """Rank agents by how often they lose."""
    from ..agents.specs import with_every_checkpoint
    from ..arena import ranking
    from ..arena.rank import rank

    output = _output(ranking.Ranking, json, report, job, [*agents, vs or ""])
    max_losses = as_count("--max-losses", max_losses, 1)
    if save_losses:
        check_writable(save_losses, folder=True)
    output.finish(
        lambda: rank(
            with_every_checkpoint(agents) if checkpoints else agents,
            game,
            players,
            vs=vs,
            deals=deals,
            seed=seed,
            rules=house(rule),
            series=series,
            keep_losses=max_losses if save_losses else 0,
            until_distinct=until_distinct,
            interim=output.renew,
            progress=True,
            **job,
        ),
        then=lambda result: ranking.save_losses(result, save_losses) if save_losses else None,
    )


@with_job_options
def bench(
    agent: Annotated[str, Argument(help="An agent spec: see `kozyri list`.")],
    suite: Annotated[
        str | None,
        Option(
            help="standard, quick, rules or llm, or a version such as quick-1. "
            "Default: standard; for a model, llm."
        ),
    ] = None,
    game: Annotated[str | None, Option(help="Only the suite's tables of this game.")] = None,
    players: Annotated[int | None, count("Only its tables of this size.")] = None,
    json: JsonFile = None,
    report: ReportFolder = None,
    **job: Any,
) -> None:
    """Give an agent a scorecard that can be cited."""
    from ..arena.bench import bench
    from ..arena.scorecard import Card

    output = _output(Card, json, report, job, [agent])
    output.finish(lambda: bench(agent, suite, game, players, progress=True, **job))


@with_job_options
def league(
    folder: Annotated[Path, Argument(help="The league's folder.")],
    agents: Annotated[list[str] | None, Argument(help="Agents to enter.")] = None,
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    deals: Annotated[
        int | None, count("How many each agent hosts. Default: as before, or 500.")
    ] = None,
    json: JsonFile = None,
    report: ReportFolder = None,
    remove: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take out a member and its games.")
    ] = None,
    **job: Any,
) -> None:
    """Enter agents in a leaderboard that lasts."""
    from ..arena.league import league
    from ..arena.league.leaderboard import Leaderboard

    output, given = _output(Leaderboard, json, report, job, agents or []), agents or []
    options: dict[str, Any] = {"deals": deals, "rules": house(rule), "remove": remove}
    output.finish(lambda: league(folder, given, game, players, progress=True, **options, **job))


@with_job_options
def collect(
    agents: Agents,
    games: Annotated[int, count("How many games to play.")],
    out: Annotated[Path, Option(help="The Parquet file.")],
    game: GameOption = None,
    players: Players = None,
    rule: HouseRules = None,
    seed: SeedOption = 0,
    series: Annotated[int, count("Play series of this many games; the loser deals.")] = 1,
    encoding: Annotated[
        str | None, Option(help="Also write a network's inputs, as in cards or matchups.")
    ] = None,
    history: Annotated[int, count("With --encoding, also write this many latest moves.")] = 0,
    policy: Annotated[
        bool, Option("--policy", help="Also write the mover's probabilities and value.")
    ] = False,
    json: JsonFile = None,
    **job: Any,
) -> None:
    """Write games between agents as a dataset."""
    from ..arena.collect import Dataset, collect
    from ..arena.dataset import DATASET
    from ..runner.journal import JOURNAL

    Output(Dataset, json, None, (out, DATASET), (job["journal"], JOURNAL)).finish(
        lambda: collect(
            agents,
            game,
            players,
            games=games,
            out=out,
            seed=seed,
            rules=house(rule),
            series=series,
            encoding=encoding,
            history=history,
            policy=policy,
            progress=True,
            **job,
        )
    )


def _output(
    kind: Any, json: Path | None, report: Path | None, job: dict[str, Any], specs: list[str]
) -> Output:
    """A report on a language model also gets its transcripts, unless they are to go elsewhere."""
    from ..runner.journal import JOURNAL

    if report and not job["transcripts"] and any(s.lower().startswith("llm:") for s in specs):
        job["transcripts"] = report / "transcripts"
    return Output(kind, json, report, (job["journal"], JOURNAL))
