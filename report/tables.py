"""Tables of text, in each form that people want one. Cells may be users' text, and stay text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..support.errors import printable

_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {c: f"{{{c}}}" for c in "[]*"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    folded: bool = False  # If so, a page shows it only when asked.
    note: str = ""  # In Markdown and LaTeX it is the last row, so it goes wherever the table does.


def aligned(table: Table) -> list[str]:
    """Plain lines, which never wrap or cut a name."""
    rows = _cells(table)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def as_markdown(table: Table) -> str:
    if table.note:
        table = table._replace(rows=[*table.rows, [table.note, *[""] * (len(table.header) - 1)]])
    header, *rows = (
        [re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", c) for c in row] for row in _cells(table)
    )
    rule = [":--", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def as_latex(table: Table) -> str:
    """A `tabular` that needs no package."""
    escapes = str.maketrans(_LATEX)
    header, *rows = (
        " & ".join(c.translate(escapes) for c in row) + r" \\" for row in _cells(table)
    )
    if table.note:
        rows += [r"\hline", rf"\multicolumn{{{len(table.header)}}}{{l}}{{{table.note}}} \\"]
    start = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    return "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", "\\end{tabular}\n"])


def as_csv(rows: Iterable[Sequence[Any]]) -> str:
    stream = io.StringIO()
    csv.writer(stream).writerows([_inert(cell) for cell in row] for row in rows)
    return stream.getvalue()


def _cells(table: Table) -> list[list[str]]:
    return [[printable(cell) for cell in row] for row in (table.header, *table.rows)]


def _inert(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" * bool(re.match(r"\s*[=+\-@]", cell)) + printable(cell)
