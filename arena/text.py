"""A report as tables of text, which the terminal and the HTML page both show."""

from ..render.tables import Table, aligned
from ..support.errors import printable
from .results import CrossPlay, Results


def headline(report: Results) -> str:
    series = f" in series of {report.series}" if report.series > 1 else ""
    opponent = f", each against {report.vs}" if report.vs is not None else ""
    return (
        f"{report.rules}; {report.deals:,} deals{series}, seed {report.seed}{opponent}; "
        f"par is {report.par:.1%}"
    )


def standings(report: Results) -> Table:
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


def verdicts(report: Results) -> list[str]:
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


def cross_play(report: Results) -> Table:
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


def by_seat(report: Results) -> Table:
    rows = [[row.label, *(f"{rate:.1%}" for rate in row.by_seat)] for row in report.ranking]
    seats = [f"seat {seat}" for seat in range(report.rules.players)]
    return Table("Loss rate by seat", ["agent", *seats], rows)


def as_text(report: Results) -> str:
    """Plain aligned text, which never wraps or cuts an agent's name."""
    details = [by_seat(report)]
    if report.vs is None and len(report.ranking) > 1:
        details.insert(0, cross_play(report))
    blocks = [
        [headline(report)],
        aligned(standings(report)),
        verdicts(report),
        *([table.title, *aligned(table)] for table in details),
        [f"Warning: {warning}" for warning in report.warnings],
    ]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)
