"""The one kind of result, and its one writer.

A result says what it shows, as blocks, and what it saves, as plain data. From those come its text
for the terminal, its HTML for a notebook or a page, its JSON, and the files of its report.

Three things hold for every kind. It keeps the warnings that were heard while it was made. If it is
only a part, each of its files says so. And a part never replaces a whole result.
"""

import base64
import itertools
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jinja2

from ..support.errors import KozyriError, printable
from ..support.files import PathLike
from ..support.outputs import Kind, check_outputs, check_writable, places_beside, write_output
from ..support.warning import heard, warn
from .plots import pdf, svg, titled
from .tables import Table, aligned, as_csv, as_latex, as_markdown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SVG = Kind("plot", rb"<dc:title>kozyri</dc:title>")
PDF = Kind("plot", rb"/Creator \(kozyri\)", at_end=True)
_PART = re.compile(rb'\W*"format":[^,]*,\s*"version":[^,]*,\s*"incomplete":\s*true')


class Illustration(NamedTuple):
    """A plot, or a picture as PNG. The terminal leaves it out, so it is drawn only when needed."""

    caption: str
    draw: "Callable[[], Figure | bytes]"

    def url(self, title: str) -> str:
        if isinstance(drawn := self.draw(), bytes):
            form, content = "png", drawn
        else:
            form, content = "svg+xml", svg(titled(drawn, title))
        return f"data:image/{form};base64,{base64.b64encode(content).decode()}"


Block = list[str] | Table | Illustration


class Result(ABC):
    """What every command returns. It prints as tables, and shows itself in a notebook."""

    # A subclass is a dataclass with `repr=False` that has the two fields below, and is made by a
    # function that is `listening`.
    kind: ClassVar[str]  # This names its JSON format and its page.
    warnings: tuple[str, ...]
    interrupted: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "warnings", tuple(dict.fromkeys([*self.warnings, *heard()])))

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """What is shown, apart from its `warnings`. A list of text is a paragraph."""

    @abstractmethod
    def _data(self) -> dict[str, Any]:
        """What is saved."""

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data."""
        head = {"format": f"kozyri-{self.kind}", "version": 1}
        head |= {"incomplete": True} if self._is_part else {}
        return {**head, **self._data(), "warnings": list(self.warnings)}

    def save_json(self, path: PathLike) -> Path:
        """Write `to_dict()` to a file, and return its path.

        It replaces only an earlier result of its kind. If that is whole and this is incomplete,
        this goes beside it, to `NAME.part.json`.
        """
        place = self._json_place(asked := Path(path))
        write_output(place, Kind.json(self.kind), self._json())
        return _told(asked, place)

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return self._text()

    @property
    def _is_part(self) -> bool:
        return self.interrupted

    @property
    def _mark(self) -> str:
        """What a part shows wherever it shows a number."""
        return "This result is incomplete." if self._is_part else ""

    def _json_place(self, path: Path) -> Path:
        kind = Kind.json(self.kind)
        return _first_free(path, lambda place: [(place, kind)], False) if self._is_part else path

    def _text(self, shown: Collection[str] = ()) -> str:
        """It leaves out the warnings that have been `shown` already."""
        closing = [f"Warning: {warning}" for warning in self.warnings if warning not in shown]
        closing += filter(None, [self._mark])
        paragraphs = filter(None, map(_lines, [*self._blocks(), closing]))
        return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs)

    def _repr_html_(self) -> str:
        return self._html(self._blocks(), page=False)

    def _json(self) -> str:
        return json.dumps(self.to_dict(), indent=1) + "\n"

    def _html(self, blocks: list[Block], page: bool) -> str:
        source = Path(__file__).with_name("page.html").read_text("utf-8")
        template = jinja2.Environment(autoescape=True, finalize=_inert).from_string(source)
        return template.render(
            kind=self.kind, page=page, blocks=blocks, warnings=self.warnings, mark=self._mark
        )


class Report(Result):
    """A result that can also be saved as a folder: a page, with its data beside it."""

    # These are written beside the page, each by its suffix. The JSON is `KIND.json` by default.
    files: ClassVar[Mapping[str, Kind]] = {}

    def save(self, folder: PathLike) -> Path:
        """Write one self-contained `index.html` into a folder, with the JSON, tables and plots.

        Returns the folder. If it holds a whole report and this is incomplete, that is `NAME.part`.
        """
        place = self._folder_place(asked := Path(folder))
        check_outputs(outputs := self._outputs(place))
        contents = [self._content(path) for path, _ in outputs]
        for (path, kind), content in zip(outputs, contents, strict=True):
            write_output(path, kind, content)
        return _told(asked, place)

    def to_markdown(self) -> str:
        """Its tables in Markdown."""
        return "\n".join(map(as_markdown, self._marked_tables()))

    def to_latex(self) -> str:
        """Its tables in LaTeX, which need no package. Cyrillic is written in Latin letters."""
        return "\n".join(map(as_latex, self._marked_tables()))

    @classmethod
    def _outputs(cls, folder: Path) -> list[tuple[Path, Kind]]:
        check_writable(folder, folder=True)
        files = {"index.html": Kind.page(cls.kind), **cls.files}
        if not any(name.endswith(".json") for name in files):
            files[f"{cls.kind}.json"] = Kind.json(cls.kind)
        return [(folder / name, kind) for name, kind in files.items()]

    def _folder_place(self, folder: Path) -> Path:
        return _first_free(folder, self._outputs, True) if self._is_part else folder

    def _content(self, path: Path) -> str | bytes:
        writers: dict[str, Callable[[], str | bytes]] = {
            ".html": lambda: self._html([*self._blocks(), self._footnotes()], page=True),
            ".json": self._json,
            ".md": self.to_markdown,
            ".tex": self.to_latex,
            ".csv": lambda: as_csv(self._marked_rows(path.stem)),
            ".svg": lambda: svg(titled(self._figures()[path.stem](), self._mark)),
            ".pdf": lambda: pdf(titled(self._figures()[path.stem](), self._mark)),
        }
        return writers[path.suffix]()

    def _marked_tables(self) -> list[Table]:
        return [t._replace(note=f"{t.note} {self._mark}".strip()) for t in self._tables()]

    def _marked_rows(self, sheet: str) -> Iterable[Sequence[Any]]:
        """A part has one more column. A line of comment would break those who read the file."""
        header, *rows = self._sheets()[sheet]
        if self._is_part:
            return [[*header, "incomplete"], *([*row, True] for row in rows)]
        return [header, *rows]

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


def _first_free(
    asked: Path, outputs: Callable[[Path], Sequence[tuple[Path, Kind]]], folder: bool
) -> Path:
    """The first place for a part that holds nothing, or only an earlier part of its kind."""

    def is_free(place: Path) -> bool:
        try:
            check_outputs(files := outputs(place))
        except KozyriError:
            if place == asked or not place.exists():
                raise
            return False
        there = [path for path, _ in files if path.is_file() and path.stat().st_size]
        return not there or any(map(_says_it_is_a_part, there))

    return next(filter(is_free, itertools.chain([asked], places_beside(asked, folder))))


def _says_it_is_a_part(path: Path) -> bool:
    with path.open("rb") as file:
        return _PART.match(file.read(200)) is not None


def _told(asked: Path, place: Path) -> Path:
    if place != asked:
        warn(f"{asked} holds a whole result, so this incomplete one is in {place}")
    return place


def _inert(value: Any) -> Any:
    """Text for the page. The template's own markup is left as it is."""
    return value if hasattr(value, "__html__") else printable(str(value))


def _lines(block: Block) -> list[str]:
    if isinstance(block, Table):
        return [*filter(None, [block.title]), *aligned(block)]
    return [] if isinstance(block, Illustration) else block
