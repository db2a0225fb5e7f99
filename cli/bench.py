"""`kozyri bench`."""

from typing import Annotated

from typer import Argument, Option

from ..support.outputs import Kind, check_outputs, report_files
from .options import (
    Concurrency,
    Journal,
    JsonFile,
    MaxCalls,
    OnIllegal,
    ReportFolder,
    Transcripts,
    TrustCode,
    Workers,
    count,
    transcripts_for,
)
from .results import keeping_the_part, shown_after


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
    from ..arena.bench import FILES, Card
    from ..arena.bench import bench as play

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
