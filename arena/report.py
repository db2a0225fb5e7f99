"""The result of a ranking, as users get it."""

from ..support.files import PathLike
from .export import html_fragment, save_report
from .results import Results
from .text import as_text


class Report(Results):
    """Agents by loss rate, best first. It shows as a table in a notebook and in print."""

    def save(self, folder: PathLike) -> None:
        """Write CSV files, JSON and one self-contained HTML page into a folder."""
        save_report(self, folder)

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return html_fragment(self)
