"""A dataset's Parquet file. It has one writer at a time, and a part never replaces a whole."""

import contextlib
import itertools
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import pyarrow
from pyarrow import parquet

from ..engine import observation
from ..support.errors import KozyriError
from ..support.files import written_atomically
from ..support.outputs import Kind
from ..support.version import __version__

DATASET = Kind("dataset", rb'"format": "kozyri-dataset"', at_end=True)
FORMAT_VERSION = 1


class DatasetFile:
    """`path` is where the games are, once it is closed."""

    def __init__(self, path: Path, about: Mapping[str, Any]) -> None:
        self.path, self._about = path, about
        self._writer: Any = None
        self.games = self.moves = 0

    def write(self, columns: Any) -> None:
        if self._writer is None:
            header = {"format": "kozyri-dataset", "version": FORMAT_VERSION}
            header |= {"kozyri_version": __version__, **self._about}
            header["observation_version"] = observation.VERSION
            schema = columns.schema.with_metadata({"kozyri": json.dumps(header)})
            options = {"compression": "zstd", "write_statistics": ["game"]}
            self._writer = self._opened.enter_context(
                parquet.ParquetWriter(self._file, schema, **options)
            )
        self._writer.write_table(columns)
        self.games, self.moves = columns["game"][-1].as_py() + 1, self.moves + len(columns)

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """An error in the block leaves every file as it was."""
        asked = self.path
        with _claimed(asked):
            self.path = _beside(asked) if asked.is_file() else asked
            with (
                written_atomically(self.path) as self._file,
                contextlib.ExitStack() as self._opened,
            ):
                yield
            if self.path != asked and self.games >= min(self._about["games"], _worth(asked)):
                with contextlib.suppress(OSError):  # on Windows, a reader may have it open
                    self.path.replace(asked.resolve())
                    self.path = asked


@contextlib.contextmanager
def _claimed(path: Path) -> Iterator[None]:
    """The lock dies with this process, however it ends."""
    if path.exists() and not path.is_file():  # a pipe or a device
        yield
        return
    target = path.resolve()
    lock = filelock.FileLock(mark := target.with_name(f".{target.name}.lock"))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise KozyriError(f"{path} is in use: another collect is writing it") from None
    except OSError as error:
        raise KozyriError(f"cannot write {path}: {error.strerror}") from error
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # Windows removes it on release, and not before
            mark.unlink()
        lock.release()


def _beside(path: Path) -> Path:
    """`NAME.part.parquet`, or the first of `NAME.part-2.parquet`, ... that does not exist."""
    target = path.resolve() if path.is_symlink() else path
    marks = itertools.chain(["part"], (f"part-{number}" for number in itertools.count(2)))
    places = (target.with_name(f"{target.stem}.{mark}{target.suffix}") for mark in marks)
    return next(place for place in places if not place.exists())


def _worth(path: Path) -> float:
    """The games that a part must have to replace this file. None suffice if it is whole."""
    try:
        about = parquet.read_metadata(path)
        last = about.row_group(about.num_row_groups - 1).column(0).statistics.max
        whole = last + 1 >= json.loads(about.metadata[b"kozyri"]).get("games", 0)
    except (pyarrow.ArrowException, LookupError, AttributeError, TypeError, ValueError):
        whole, last = bool(path.stat().st_size), -1
    return float("inf") if whole else int(last) + 1
