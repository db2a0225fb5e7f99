"""Writing a report as JSON, CSV and HTML. Agents' names are users' text, and stay text."""

import csv
import io
import itertools
import json
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..render.pages import data_url, render_page
from ..support.files import PathLike
from ..support.outputs import Kind, check_outputs, check_writable, write_output
from . import text
from .results import Results

RANKING = Kind.json("ranking")
_FILES = {
    "ranking.json": RANKING,
    "ranking.csv": Kind("ranking table", rb"\Aagent,loss_rate,low,high,draw_rate,"),
    "cross_play.csv": Kind("cross-play table", rb"(?s)\Aagent,.*\r\n.*,([01]\.\d+)?\r\n"),
    "index.html": Kind.page("ranking"),
}


def report_files(folder: Path | None) -> list[tuple[Path, Kind]]:
    if folder is None:
        return []
    check_writable(folder, folder=True)
    return [(folder / name, kind) for name, kind in _FILES.items()]


def save_json(report: Results, path: Path) -> None:
    write_output(path, RANKING, _json(report))


def save_report(report: Results, folder: PathLike) -> None:
    check_outputs(files := report_files(Path(folder)))
    frame, columns = report.to_dataframe(), list(next(iter(report.cross_play.values())))
    matrix = ([label, *rates.values()] for label, rates in report.cross_play.items())
    contents = (
        _json(report),
        _csv([frame.columns, *frame.itertuples(index=False)]),
        _csv([["agent", *columns], *matrix]),
        _html_page(report),
    )
    for (path, kind), content in zip(files, contents, strict=True):
        write_output(path, kind, content)


def _json(report: Results) -> str:
    return json.dumps(report.to_dict(), indent=1) + "\n"


def save_losses(report: Results, folder: Path) -> None:
    """Records named after the loser, under numbers that no file there has yet."""
    for label, records in report.lost_games.items():
        stem = re.sub(r"[^\w]+", "-", label).strip("-")[-60:] or "agent"
        paths = (folder / f"{stem}-{number}.json" for number in itertools.count(1))
        for record, path in zip(records, (p for p in paths if not p.exists()), strict=False):
            record.save(path)


def html_fragment(report: Results) -> str:
    return _render(report, page=False)


def command(report: Results) -> str:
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
    words += ["--on-illegal", "random"] * (report.on_illegal == "random")
    words += ["--trust-code"] * report.trust_code
    return shlex.join(words)


def _html_page(report: Results) -> str:
    from .plots import heat_map, ranking_plot

    return _render(
        report,
        page=True,
        ranking_plot=data_url("svg+xml", ranking_plot(report)),
        heat_map=data_url("svg+xml", heat_map(report)),
        cross_play=text.cross_play(report),
        by_seat=text.by_seat(report),
        command=command(report),
        versions=report.to_dict()["versions"],
    )


def _render(report: Results, **more: Any) -> str:
    return render_page(
        Path(__file__).with_name("report.html"),
        headline=text.headline(report),
        standings=text.standings(report),
        verdicts=text.verdicts(report),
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
