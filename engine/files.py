"""Reading the text files that people write, and writing files that are never left half done."""

import codecs
import os
from pathlib import Path
from typing import TypeAlias

from .errors import KozyriError

PathLike: TypeAlias = str | os.PathLike[str]
PARTIAL = ".partial"

_MARKS = {  # UTF-32's marks begin like UTF-16's, so they are tried first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, in any encoding that an editor may choose."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise KozyriError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > limit:
        raise KozyriError(f"{path} is larger than the limit of {limit:,} bytes")

    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    if encoding is None and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    for attempt in [encoding] if encoding else ["utf-8-sig", "cp1252"]:
        try:
            return data.decode(attempt).lstrip("\ufeff").rstrip("\x1a")
        except UnicodeDecodeError:
            continue
    raise KozyriError(f"{path} is not text that can be read; save it as UTF-8")


def write_atomically(path: Path, content: bytes | str) -> None:
    """After a crash or a full disk, `path` holds either its old content or all of the new."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(data)
            return
        target = path.resolve()
        partial = target.with_name(f".{target.name}{PARTIAL}")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise KozyriError(f"cannot write {path}: {error.strerror}") from error


def check_writable(path: Path, folder: bool = False) -> None:
    """Refuse a place for a result before the work is done, not after."""
    if path.exists() and path.is_dir() != folder:
        raise KozyriError(f"cannot write {path}: it is {'not ' if folder else ''}a folder")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if (nearest != path and not nearest.is_dir()) or not os.access(nearest, os.W_OK):
        raise KozyriError(f"cannot write {path}: {nearest} is not a folder that can be written to")


def check_format(path: Path, kind: str, version: object, known: int) -> None:
    if version != known:
        raise KozyriError(
            f"{path} is a {kind} of format version {version!r}, and this release reads version "
            f"{known}; a later release of kozyri may read it"
        )
