"""A report as tables of text, which the terminal and the HTML page both show."""

from ..report.result import Block
from ..report.tables import Table
from .results import CrossPlay, Figures
from .usage import usage_tables


def headline(report: Figures) -> str:
    series = f" in series of {report.series}" if report.series > 1 else ""
    opponent = f", each against {report.vs}" if report.vs is not None else ""
    return (
        f"{report.rules}; {report.deals:,} deals{series}, seed {report.seed}{opponent}; "
        f"par is {report.par:.1%}"
    )


def standings(report: Figures) -> Table:
    rows = [
        [
            row.label,
            f"{row.loss_rate:.1%}",
            f"{row.low:.1%} to {row.high:.1%}",
            f"{row.draw_rate:.1%}",
            f"{row.unfinished_rate:.1%}",
            f"{row.games:,}",
        ]
        for row in report.ranking
    ]
    header = ["agent", "loss rate", "95% interval", "draws", "unfinished", "games"]
    if report.on_illegal == "random":
        header.append("illegal moves")
        rows = [[*c, f"{row.illegal_moves:,}"] for c, row in zip(rows, report.ranking, strict=True)]
    return Table("Ranking", header, rows)


def verdicts(report: Figures) -> list[str]:
    """A sentence for each pair of neighbours in the ranking."""
    return [
        (
            f"{gap.better} loses less than {gap.worse}"
            if gap.distinct
            else f"{gap.better} and {gap.worse} cannot be told apart"
        )
        + f": the gap is {100 * gap.difference:.1f} points "
        + f"({100 * gap.low:.1f} to {100 * gap.high:.1f})."
        for gap in report.gaps
    ]


def cross_play(report: Figures) -> Table:
    return matrix(report.cross_play, report.rules.players, numbered=report.vs is None)


def matrix(cells: CrossPlay, players: int, numbered: bool = True) -> Table:
    meaning = "against the column" if players == 2 else "when the column sits before it"
    numbers = {label: f"({place})" for place, label in enumerate(cells, 1)}
    rows = [
        [f"{numbers[label]} {label}", *("-" if r is None else f"{r:.1%}" for r in rates.values())]
        for label, rates in cells.items()
    ]
    header = [numbers[label] if numbered else label for label in next(iter(cells.values()))]
    return Table(f"Loss rate of the row {meaning}", ["agent", *header], rows)


def by_seat(report: Figures) -> Table:
    rows = [[row.label, *(f"{rate:.1%}" for rate in row.by_seat)] for row in report.ranking]
    seats = [f"seat {seat}" for seat in range(report.rules.players)]
    return Table("Loss rate by seat", ["agent", *seats], rows)


def blocks(report: Figures) -> list[Block]:
    details = [by_seat(report)]
    if report.vs is None and len(report.ranking) > 1:
        details.insert(0, cross_play(report))
    return [
        [headline(report)],
        standings(report)._replace(title=""),
        verdicts(report),
        *details,
        *usage_tables(report.usage),
        [f"Warning: {warning}" for warning in report.warnings],
    ]
