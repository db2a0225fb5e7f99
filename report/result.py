"""A result that is made of sentences and tables, for the terminal, a notebook, JSON and a page."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from ..support.errors import printable
from ..support.files import PathLike
from ..support.outputs import Kind, write_output
from .pages import data_url, render_page
from .tables import Table, aligned

Block = Table | list[str]


def _lines(table: Table) -> list[str]:
    return [*filter(None, [table.title]), *aligned(table)]


class Result(ABC):
    """Each has `to_dict` and `save_json(file)`. One that has a page also has `save(folder)`."""

    kind: ClassVar[str]  # of its format

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """What is shown."""

    @abstractmethod
    def _data(self) -> dict[str, Any]:
        """What is saved."""

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data."""
        return {"format": f"kozyri-{self.kind}", "version": 1, **self._data()}

    def save_json(self, path: PathLike) -> None:
        write_output(Path(path), Kind.json(self.kind), self._json())

    def _json(self) -> str:
        return json.dumps(self.to_dict(), indent=1) + "\n"

    def __repr__(self) -> str:
        blocks = (_lines(b) if isinstance(b, Table) else b for b in self._blocks())
        return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)

    def _repr_html_(self) -> str:
        return self._html({}, page=False)

    def _html(self, plots: Mapping[str, bytes], page: bool) -> str:
        """`plots` has SVG under each title."""
        images = {title: data_url("svg+xml", plot) for title, plot in plots.items()}
        template = Path(__file__).with_name("result.html")
        return render_page(
            template, name=self.kind, blocks=self._blocks(), images=images, page=page
        )
