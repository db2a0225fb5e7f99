"""Finding the class of a user's network, from a checkpoint that may have been moved or shared."""

import ast
import importlib.util
import itertools
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath, PureWindowsPath

from ..support import syntax
from ..support.errors import KozyriError
from ..support.imports import IN_SCRIPT, file_of, handed_in, search_in
from .architecture import Architecture

_DEEPEST_PACKAGE = 4


def find_class(shape: Architecture, checkpoint: Path, trust_code: bool) -> str:
    """The spec under which the class can be imported here. Without `trust_code` it is refused."""
    where, _, name = shape.network.rpartition(":")
    file = next(_files(shape, checkpoint.absolute().parent), None)
    spec = shape.network
    if file and not _is_at_hand(shape, file):
        spec = f"{file}:{IN_SCRIPT * (where == '__main__')}{name}"
    if not trust_code:
        raise KozyriError(
            f"{checkpoint} needs the class {spec}, and loading it would run that code. If you "
            "trust it, pass --trust-code (in Python, trust_code=True)"
        )
    if file and where != "__main__" and not where.endswith(".py"):
        search_in(Path.cwd())  # as when it is imported by name
        # A package needs no `__init__.py`.
        for package in file.parents[: where.count(".") + 1]:
            if package.name == where.partition(".")[0]:
                search_in(package.parent)
    if not file and (was := _old_file(shape)) and spec not in handed_in and not _is_here(shape):
        raise KozyriError(
            f"{checkpoint} needs the class {name} from {shape.file or where}, which is not there. "
            f"Put {was.name} beside the checkpoint; a run keeps a copy of it in its folder source"
        )
    return spec


def _files(shape: Architecture, folder: Path) -> Iterator[Path]:
    """The files that may hold the class, the likeliest first. A run's copy is never among them."""
    where, _, name = shape.network.rpartition(":")
    was, tails = _old_file(shape), list[PurePath]()
    if was:
        depths = range(min(len(was.parts) - 1, _DEEPEST_PACKAGE) or 1, 0, -1)
        tails = [PurePath(*was.parts[-depth:]) for depth in depths]
    elif where != "__main__":
        module = PurePath(*where.split("."))
        tails = [module / "__init__.py", PurePath(f"{module}.py"), PurePath(f"{module.name}.py")]
    # A project may have moved as a whole. Anyone could have put a file in a folder such as /tmp.
    above = [each for each in folder.parents if not each.stat().st_mode & stat.S_ISVTX]
    original = [Path(shape.file or where)] if was else []
    places = [folder / tail for tail in tails] + original
    places += [each / tail for each in (*above, Path.cwd()) for tail in tails]
    # A notebook's class, or a renamed file's, is in whichever file beside the checkpoint has it.
    others = () if _is_here(shape) else folder.glob("*.py")
    for place in itertools.chain(places, _only_one_with(name, others)):
        # `Path.is_file` raises for another user's home, and for a name that is too long.
        if os.path.isfile(place) and _may_have(place, name):  # noqa: PTH113
            yield place.resolve()


def _old_file(shape: Architecture) -> PurePath | None:
    file = shape.file or shape.network.rpartition(":")[0]
    return PureWindowsPath(file) if file.endswith(".py") else None  # It knows both kinds of slash.


def _is_here(shape: Architecture) -> bool:
    """Whether this process has the class under its old name, or can import it by that."""
    where, _, name = shape.network.rpartition(":")
    if shape.network in handed_in or where == "__main__":
        return shape.network in handed_in or hasattr(sys.modules[where], name)
    top = where.partition(".")[0]
    return not where.endswith(".py") and (
        top in sys.modules or importlib.util.find_spec(top) is not None
    )


def _is_at_hand(shape: Architecture, file: Path) -> bool:
    """Whether the class that was handed in under this name is the one in that file."""
    kind = handed_in.get(shape.network)
    return kind is not None and (file_of(kind) == file or not (shape.file or file_of(kind)))


def _only_one_with(name: str, files: Iterable[Path]) -> Iterator[Path]:
    first = _short(name)
    found = [
        file
        for file in files
        if any(
            isinstance(node, ast.ClassDef) and node.name == first
            for node in ast.walk(syntax.parsed(file.read_bytes()))
        )
    ]
    yield from found if len(found) == 1 else ()


def _may_have(file: Path, name: str) -> bool:
    text = file.read_bytes()
    return _short(name).encode() in text or b"import *" in text


def _short(name: str) -> str:
    return name.removeprefix(IN_SCRIPT).rpartition("<locals>.")[2].partition(".")[0]
