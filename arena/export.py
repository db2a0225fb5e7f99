"""Writing a report as JSON, CSV and HTML. Agents' names are users' text, and stay text."""

import itertools
import re
from pathlib import Path
from typing import Any

from ..report.pages import data_url, render_page
from ..report.tables import as_csv
from ..support.files import PathLike
from ..support.machine import command_line
from ..support.outputs import Kind, check_outputs, report_files, write_output
from . import text
from .results import CrossPlay, Figures
from .usage import usage_tables

RANKING = Kind.json("ranking")
CROSS_PLAY = Kind("cross-play table", rb"(?s)\Aagent,.*\r\n.*,([01]\.\d+)?\r\n")
FILES = {
    "ranking.json": RANKING,
    "ranking.csv": Kind("ranking table", rb"\Aagent,loss_rate,low,high,draw_rate,"),
    "cross_play.csv": CROSS_PLAY,
    "index.html": Kind.page("ranking"),
}


def save_report(report: Figures, as_json: str, folder: PathLike) -> None:
    check_outputs(files := report_files(Path(folder), FILES))
    frame = report.to_dataframe()
    contents = (
        as_json,
        as_csv([frame.columns, *frame.itertuples(index=False)]),
        cross_play_csv(report.cross_play),
        _html_page(report),
    )
    for (path, kind), content in zip(files, contents, strict=True):
        write_output(path, kind, content)


def cross_play_csv(cells: CrossPlay) -> str:
    rows = ([label, *rates.values()] for label, rates in cells.items())
    return as_csv([["agent", *next(iter(cells.values()))], *rows])


def save_losses(report: Figures, folder: Path) -> None:
    """Records named after the loser, under numbers that no file there has yet."""
    for label, records in report.lost_games.items():
        stem = re.sub(r"[^\w]+", "-", label).strip("-")[-60:] or "agent"
        paths = (folder / f"{stem}-{number}.json" for number in itertools.count(1))
        for record, path in zip(records, (p for p in paths if not p.exists()), strict=False):
            record.save(path)


def html_fragment(report: Figures) -> str:
    return _render(report, page=False)


def command(report: Figures) -> str:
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
    words += ["--until-distinct"] * report.until_distinct
    words += ["--trust-code"] * report.trust_code
    return command_line(words)


def _html_page(report: Figures) -> str:
    from .plots import heat_map, ranking_plot

    return _render(
        report,
        page=True,
        ranking_plot=data_url("svg+xml", ranking_plot(report)),
        heat_map=data_url("svg+xml", heat_map(report.cross_play, report.par)),
        cross_play=text.cross_play(report),
        by_seat=text.by_seat(report),
        command=command(report),
        versions=report._data()["versions"],
    )


def _render(report: Figures, **more: Any) -> str:
    return render_page(
        Path(__file__).with_name("report.html"),
        headline=text.headline(report),
        standings=text.standings(report),
        verdicts=text.verdicts(report),
        usage=usage_tables(report.usage),
        warnings=report.warnings,
        **more,
    )
