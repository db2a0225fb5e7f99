"""The commands of a study: `sweep`, `compare`, `league` and `collect`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..support.errors import KozyriError
from ..support.outputs import Kind, check_outputs, report_files
from .options import (
    Agents,
    Concurrency,
    ConfigSource,
    GameOption,
    HouseRules,
    Journal,
    JsonFile,
    MaxCalls,
    OnIllegal,
    Overrides,
    Players,
    ReportFolder,
    SeedOption,
    Transcripts,
    TrustCode,
    Workers,
    count,
    house,
)
from .results import finish, keeping_the_part


def sweep(
    config: ConfigSource,
    out: Annotated[Path, Option(help="The folder for the runs.")],
    overrides: Overrides = None,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=[A, B]", help="A key and its values, in YAML.")
    ] = None,
    seeds: Annotated[int, count("For each combination.")] = 3,
    workers: Workers = 1,
    json: JsonFile = None,
    trust_code: TrustCode = False,
) -> None:
    """Train every combination of some settings, on several seeds."""
    from ..study.sweeps import run_sweep
    from ..support.yaml_text import parse_assignments

    varied = parse_assignments(vary or [])
    if len(varied) < len(vary or []):
        raise KozyriError("a key is varied twice; give all its values in one list")
    check_outputs([(json, Kind.json("sweep"))])
    fixed = parse_assignments(overrides or [])
    result = run_sweep(config, out, varied, fixed, seeds, workers, True, trust_code)
    finish(result, json)
    if result.failed:
        raise typer.Exit(1)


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
    from ..study import comparing, comparison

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
    from ..arena import league as module
    from ..runner import JOURNAL

    outputs = (json, Kind.json("league")), (journal, JOURNAL)
    check_outputs([*outputs, *report_files(report, module.FILES)])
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
    from ..arena import dataset, dataset_file
    from ..runner import JOURNAL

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


def _save(result: Any, json: Path | None, report: Path | None) -> None:
    if json:
        result.save_json(json)
    if report:
        result.save(report)
