"""The one kind of result, and its one writer.

A result says what it shows, as blocks, and what it saves, as plain data. From those come its text
for the terminal, its HTML for a notebook or a page, its JSON, and the files of its report.
"""

import base64
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jinja2

from ..support.errors import printable
from ..support.files import PathLike
from ..support.outputs import Kind, check_outputs, check_writable, write_output
from .plots import pdf, svg
from .tables import Table, aligned, as_csv, as_latex, as_markdown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SVG = Kind("plot", rb"<dc:title>kozyri</dc:title>")
PDF = Kind("plot", rb"/Creator \(kozyri\)", at_end=True)


class Illustration(NamedTuple):
    """A plot, or a picture as PNG. The terminal leaves it out, so it is drawn only when needed."""

    caption: str
    draw: "Callable[[], Figure | bytes]"

    def url(self) -> str:
        drawn = self.draw()
        form, content = ("png", drawn) if isinstance(drawn, bytes) else ("svg+xml", svg(drawn))
        return f"data:image/{form};base64,{base64.b64encode(content).decode()}"


Block = list[str] | Table | Illustration


class Result(ABC):
    """What every command returns. It prints as tables, and shows itself in a notebook."""

    # A subclass is a dataclass with `repr=False`. If it has `warnings`, they are shown with it. If
    # it is `interrupted`, and not `out_of_calls`, its command exits as after Ctrl-C.
    kind: ClassVar[str]  # This names its JSON format and its page.

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """What is shown, apart from its `warnings`. A list of text is a paragraph."""

    @abstractmethod
    def _data(self) -> dict[str, Any]:
        """What is saved."""

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data."""
        return {"format": f"kozyri-{self.kind}", "version": 1, **self._data()}

    def save_json(self, path: PathLike) -> None:
        """Write `to_dict()` to a file. It replaces only an earlier result of its kind."""
        write_output(Path(path), Kind.json(self.kind), self._json())

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        warned = [f"Warning: {warning}" for warning in getattr(self, "warnings", ())]
        paragraphs = filter(None, map(_lines, [*self._blocks(), warned]))
        return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs)

    def _repr_html_(self) -> str:
        return self._html(self._blocks(), page=False)

    def _json(self) -> str:
        return json.dumps(self.to_dict(), indent=1) + "\n"

    def _html(self, blocks: list[Block], page: bool) -> str:
        source = Path(__file__).with_name("page.html").read_text("utf-8")
        template = jinja2.Environment(autoescape=True).from_string(source)
        return template.render(
            kind=self.kind, page=page, blocks=blocks, warnings=getattr(self, "warnings", ())
        )


class Report(Result):
    """A result that can also be saved as a folder: a page, with its data beside it."""

    # These are written beside the page, each by its suffix. The JSON is `KIND.json` by default.
    files: ClassVar[Mapping[str, Kind]] = {}

    def save(self, folder: PathLike) -> None:
        """Write one self-contained `index.html` into a folder, with the JSON, tables and plots."""
        check_outputs(outputs := self._outputs(Path(folder)))
        contents = [self._content(path) for path, _ in outputs]
        for (path, kind), content in zip(outputs, contents, strict=True):
            write_output(path, kind, content)

    def to_markdown(self) -> str:
        """Its tables in Markdown."""
        return "\n".join(map(as_markdown, self._tables()))

    def to_latex(self) -> str:
        """Its tables in LaTeX, which need no package."""
        return "\n".join(map(as_latex, self._tables()))

    @classmethod
    def _outputs(cls, folder: Path) -> list[tuple[Path, Kind]]:
        check_writable(folder, folder=True)
        files = {"index.html": Kind.page(cls.kind), **cls.files}
        if not any(name.endswith(".json") for name in files):
            files[f"{cls.kind}.json"] = Kind.json(cls.kind)
        return [(folder / name, kind) for name, kind in files.items()]

    def _content(self, path: Path) -> str | bytes:
        writers: dict[str, Callable[[], str | bytes]] = {
            ".html": lambda: self._html([*self._blocks(), self._footnotes()], page=True),
            ".json": self._json,
            ".md": self.to_markdown,
            ".tex": self.to_latex,
            ".csv": lambda: as_csv(self._sheets()[path.stem]),
            ".svg": lambda: svg(self._figures()[path.stem]()),
            ".pdf": lambda: pdf(self._figures()[path.stem]()),
        }
        return writers[path.suffix]()

    def _tables(self) -> list[Table]:
        return [block for block in self._blocks() if isinstance(block, Table)]

    def _footnotes(self) -> list[str]:
        """Lines that only its page has."""
        return []

    def _sheets(self) -> Mapping[str, Iterable[Sequence[Any]]]:
        """The rows of each CSV file, by its name without the suffix."""
        return {}

    def _figures(self) -> "Mapping[str, Callable[[], Figure]]":
        """What draws each plot that is saved by itself, by its name without the suffix."""
        return {}


def _lines(block: Block) -> list[str]:
    if isinstance(block, Table):
        return [*filter(None, [block.title]), *aligned(block)]
    return [] if isinstance(block, Illustration) else block
