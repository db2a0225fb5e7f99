"""Writing a report as JSON, CSV and HTML. Agents' names are users' text, and stay text."""

import base64
import csv
import io
import itertools
import json
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2

from ..engine.files import PathLike, write_atomically
from . import tables
from .report import Report


def save_json(report: Report, path: Path) -> None:
    write_atomically(path, json.dumps(report.to_dict(), indent=1) + "\n")


def save_report(report: Report, folder: PathLike) -> None:
    folder, frame = Path(folder), report.to_dataframe()
    columns = list(next(iter(report.cross_play.values())))
    matrix = ([label, *rates.values()] for label, rates in report.cross_play.items())
    save_json(report, folder / "ranking.json")
    write_atomically(folder / "ranking.csv", _csv([frame.columns, *frame.itertuples(index=False)]))
    write_atomically(folder / "cross_play.csv", _csv([["agent", *columns], *matrix]))
    write_atomically(folder / "index.html", _html_page(report))


def save_losses(report: Report, folder: Path) -> None:
    """Records named after the loser, under numbers that no file there has yet."""
    for label, records in report.lost_games.items():
        stem = re.sub(r"[^\w]+", "-", label).strip("-")[-60:] or "agent"
        paths = (folder / f"{stem}-{number}.json" for number in itertools.count(1))
        for record, path in zip(records, (p for p in paths if not p.exists()), strict=False):
            record.save(path)


def html_fragment(report: Report) -> str:
    return _render(report, page=False)


def command(report: Report) -> str:
    """The command line that gives this report."""

    def exact(name: str) -> str:
        return report.checkpoints.get(name, name)

    rules = report.rules
    words = ["kozyri", "rank", *(exact(row.agent) for row in report.ranking)]
    options = {"game": rules.game, "players": rules.players, "vs": report.vs and exact(report.vs)}
    options |= {"deals": report.deals, "series": report.series, "seed": report.seed}
    for name, value in options.items():
        words += [] if value is None else [f"--{name}", str(value)]
    for key, value in rules.house.items():
        words += ["--rule", f"{key}={value}".replace("'", "").replace(" ", "")]
    return shlex.join(words)


def _html_page(report: Report) -> str:
    from .plots import heat_map, ranking_plot

    return _render(
        report,
        page=True,
        ranking_plot=base64.b64encode(ranking_plot(report)).decode(),
        heat_map=base64.b64encode(heat_map(report)).decode(),
        cross_play=tables.cross_play(report),
        by_seat=tables.by_seat(report),
        command=command(report),
        versions=report.to_dict()["versions"],
    )


def _render(report: Report, **more: Any) -> str:
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    return jinja2.Template(source, autoescape=True).render(  # type: ignore[no-any-return]
        headline=tables.headline(report),
        standings=tables.standings(report),
        verdicts=tables.verdicts(report),
        warnings=report.warnings,
        **more,
    )


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    stream = io.StringIO()
    csv.writer(stream).writerows([_inert(cell) for cell in row] for row in rows)
    return stream.getvalue()


def _inert(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell
