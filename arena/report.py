"""The result of a ranking, as users get it."""

from typing import ClassVar

from ..report.result import Block, Result
from ..support.files import PathLike
from .export import html_fragment, save_report
from .results import Figures
from .text import blocks


class Report(Figures, Result):
    """Agents by loss rate, best first. It shows as a table in a notebook and in print."""

    kind: ClassVar[str] = "ranking"

    def save(self, folder: PathLike) -> None:
        """Write CSV files, JSON and one self-contained HTML page into a folder."""
        save_report(self, self._json(), folder)

    def _blocks(self) -> list[Block]:
        return blocks(self)

    def _repr_html_(self) -> str:
        return html_fragment(self)
