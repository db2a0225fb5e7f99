"""Reading the text files that people write, and writing files that are never left half done."""

import contextlib
import math
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

import charset_normalizer

from .errors import KozyriError

PathLike: TypeAlias = str | os.PathLike[str]
PARTIAL = ".partial"
_OPEN_SECONDS = 5.0
_CLUTTER = {".ds_store", "thumbs.db", "desktop.ini", ".directory"}
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1251", "cp1252"]


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, in any encoding that an editor may choose."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise KozyriError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > limit:
        raise KozyriError(f"{path} is larger than the limit of {limit:,} bytes")
    return as_text(data, path)


def as_text(data: bytes, source: object) -> str:
    """Decode by the byte order mark, or else as UTF-8, or else as Windows-1251.

    The library is shown a sample of one byte, so that it takes the first encoding that fits. On a
    longer sample it often finds sound UTF-8, such as `10♥`, to look better in a code page.
    """
    best = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if best is None or "\0" in str(best):
        raise KozyriError(f"{source} is not text that can be read; save it as UTF-8")
    return str(best).strip("\ufeff\x1a")


def write_atomically(path: Path, content: bytes | str, private: bool = False) -> None:
    """Write a whole file or nothing. Of several writers at once, the last one wins."""
    with written_atomically(path, secrets.token_hex(4), private) as file:
        file.write(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


@contextlib.contextmanager
def written_atomically(path: Path, draft: str = "", private: bool = False) -> Iterator[BinaryIO]:
    """A file to write, which replaces `path` at the end of the block, and only if all went well.

    Writers at the same time each need a `draft` name for their temporary file. Without one, the
    name is fixed, so that what a killed writer has left is reused. Only its owner can read a
    `private` file.
    """
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        partial = target.with_name(f".{draft or target.name}{PARTIAL}")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.touch(0o600 if private else 0o666)
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _once_closed(lambda: partial.replace(target))
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise KozyriError(f"cannot write {path}: {error.strerror or error}") from error


def remove(path: Path) -> None:
    """Delete a file, if it is there. On Windows, one that somebody keeps open stays."""
    with contextlib.suppress(*[PermissionError] if sys.platform == "win32" else []):
        _once_closed(lambda: path.unlink(missing_ok=True))


def _once_closed(change: Callable[[], object]) -> None:
    """Retry a change on Windows, which refuses it while a virus scanner has the file open."""
    deadline = time.monotonic() + _OPEN_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            change()
            return
        time.sleep(0.02)
    change()


def is_clutter(name: str) -> bool:
    """Whether this is a file that a desktop, or a killed writer, leaves in a folder."""
    return name.lower() in _CLUTTER or name.startswith("._") or name.endswith(PARTIAL)
