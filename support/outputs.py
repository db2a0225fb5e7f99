"""The one rule for results: a file may replace an earlier one of its own kind, and nothing else."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .errors import KozyriError
from .files import write_atomically


class Kind(NamedTuple):
    """A kind of file, known by a pattern in its first bytes, or with `at_end` in its last.

    A kind with no `signature` cannot be made again, so it is never replaced.
    """

    name: str
    signature: bytes | None
    at_end: bool = False

    @classmethod
    def json(cls, name: str) -> "Kind":
        """JSON whose first key is `"format": "kozyri-NAME"`."""
        return cls(name, rb'\A\W*"format":\s*"kozyri-%b"' % name.encode())

    @classmethod
    def page(cls, name: str) -> "Kind":
        return cls(f"{name} page", b"<title>Kozyri %b</title>" % name.encode())


CHECKPOINT = Kind("checkpoint", None)


def check_outputs(outputs: Iterable[tuple[Path | None, Kind]]) -> None:
    """Refuse the places for a job's results before the work is done, not after."""
    taken: dict[Path, Kind] = {}
    for path, kind in outputs:
        if path is not None:
            _check(path, kind)
            place = path.resolve()
            if any(other in place.parents or place in other.parents for other in taken) or (
                taken.get(place, kind) != kind
            ):
                raise KozyriError(f"cannot write {path}: another result of this job goes there")
            taken[place] = kind


def write_output(path: Path, kind: Kind, content: bytes | str) -> None:
    _check(path, kind)
    write_atomically(path, content)


def places_beside(path: Path, folder: bool = False) -> Iterator[Path]:
    """Where a part may go if `path` holds a whole: `NAME.part.json`, `NAME.part-2.json`, ..."""
    target = path.resolve() if path.is_symlink() else path
    stem, suffix = (target.name, "") if folder else (target.stem, target.suffix)
    is_inside = folder and (stem in ("", "..") or not os.access(target.parent, os.W_OK))
    for mark in itertools.chain(["part"], (f"part-{number}" for number in itertools.count(2))):
        yield target / mark if is_inside else target.with_name(f"{stem}.{mark}{suffix}")


def check_writable(path: Path, folder: bool = False) -> None:
    if path.exists() and path.is_dir() != folder:
        raise KozyriError(f"cannot write {path}: it is {'not ' if folder else ''}a folder")
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if (nearest != path and not nearest.is_dir()) or not os.access(nearest, os.W_OK):
        raise KozyriError(f"cannot write {path}: {nearest} is not a folder that can be written to")


def _check(path: Path, kind: Kind) -> None:
    check_writable(path)
    if not path.is_file() or not path.stat().st_size:
        return
    if kind.signature is None:
        raise KozyriError(f"{path} already exists, and a {kind.name} is never overwritten")
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2**16, 0) if kind.at_end else 0)
        if not re.search(kind.signature, file.read(2**16)):
            raise KozyriError(
                f"{path} already exists and is not an earlier {kind.name} from kozyri, so it is "
                "not replaced; choose another name"
            )
