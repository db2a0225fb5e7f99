"""Tables of text, in each form that people want one. Cells may be users' text, and stay text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from anyascii import anyascii

from ..support.errors import printable

_LATEX = {c: f"\\{c}" for c in "&%$#_{}"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {'"': r'\texttt{"}', "`": r"\`{}"}
_ESCAPES = str.maketrans(_LATEX)
# LaTeX has these signs, and the Greek letters that are unlike Latin ones, in its mathematics.
_SIGNS = {"±": "pm", "≤": "leq", "≥": "geq", "→": "rightarrow"}
_SIGNS |= {"♣": "clubsuit", "♦": "diamondsuit", "♥": "heartsuit", "♠": "spadesuit"}
_GREEK = re.compile(
    "GREEK (?:SMALL LETTER (?!OMICRON)([A-Z]+)"
    "|CAPITAL LETTER (GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|UPSILON|PHI|PSI|OMEGA))"
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0306\u0308\u030a\u030c\u0327", "`'^~u\"rvc", strict=True)
)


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
    """A `tabular` that needs no package. It is ASCII, so any engine and any font can set it."""
    lines = (" & ".join(map(_in_latex, row)) + r" \\" for row in _cells(table))
    # The line break before a row would take a first [ or * for an argument of its own.
    header, *rows = (re.sub(r"^ *([\[*])", r"{\1}", line) for line in lines)
    if note := _in_latex(printable(table.note)):
        rows += [r"\hline", rf"\multicolumn{{{len(table.header)}}}{{l}}{{{note}}} \\"]
    start = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    return "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", "\\end{tabular}\n"])


def as_csv(rows: Iterable[Sequence[Any]]) -> str:
    stream = io.StringIO()
    csv.writer(stream).writerows([_inert(cell) for cell in row] for row in rows)
    return stream.getvalue()


def _cells(table: Table) -> list[list[str]]:
    return [[printable(cell) for cell in row] for row in (table.header, *table.rows)]


def _in_latex(text: str) -> str:
    signs = "".join(map(_latex_sign, unicodedata.normalize("NFKC", text)))
    return re.sub("-(?=-)", "-{}", signs)  # Two would be set as a dash.


def _latex_sign(sign: str) -> str:
    """A script that LaTeX has only with a package, such as Cyrillic, is put in Latin letters."""
    parts = unicodedata.normalize("NFD", sign)
    if (base := parts[0]).isascii() and base.isalpha() and parts[1:] in _ACCENTS:
        return rf"\{_ACCENTS[parts[1:]]}{{{base}}}"
    if "\u0391" <= base <= "\u03c9" and (greek := _GREEK.fullmatch(unicodedata.name(base, ""))):
        name = greek[1].lower() if greek[1] else greek[2].title()
        return rf"$\{name.replace('amda', 'ambda')}$"
    if sign in _SIGNS:
        return rf"$\{_SIGNS[sign]}$"
    return anyascii(sign).translate(_ESCAPES)


def _inert(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" * bool(re.match(r"\s*[=+\-@]", cell)) + printable(cell)
