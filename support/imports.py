"""Users' own code: importing it, naming it, and reporting its errors with their lines."""

import contextlib
import contextvars
import functools
import hashlib
import importlib
import inspect
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import KozyriError, suggest

CODE_SPEC = re.compile(r"(.+\.py|[\w.]+):[^\W\d][\w.<>]*")
_FILE_MODULE = "_kozyri_file_"
_STANDARD = re.escape(sysconfig.get_path("stdlib"))
_LIBRARY = re.compile(rf"^<frozen|^{_STANDARD}|[/\\](site|dist)-packages[/\\]")

# The classes that this process was handed, by spec. A notebook's cannot be imported by name.
handed_in: dict[str, Any] = {}
_sources: dict[str, bytes] = {}  # of users' modules, as they were when they last ran
_own: contextvars.ContextVar[dict[str, Any]] = contextvars.ContextVar("handed_in")


@contextlib.contextmanager
def keeping_classes() -> Iterator[None]:
    """In this block, a spec keeps its class even if another thread hands in one of that name."""
    token = _own.set({})
    try:
        yield
    finally:
        _own.reset(token)


def spec_of(cls: type) -> str:
    """The spec under which `import_object` finds this class again."""
    where = cls.__module__
    if where.startswith(_FILE_MODULE):
        return f"{sys.modules[where].__file__}:{cls.__qualname__}"
    spec = f"{where}:{cls.__qualname__}"
    handed_in[spec] = _own.get({})[spec] = cls
    return spec


def is_library(file: str) -> bool:
    return bool(_LIBRARY.search(file))


def import_object(spec: str, what: str, error: type[KozyriError] = KozyriError) -> Any:
    """The object that `package.module:Name` or `file.py:Name` stands for. This runs its code."""
    if spec in handed_in:
        return _own.get({}).get(spec, handed_in[spec])
    where, _, name = spec.rpartition(":")
    if where.endswith(".py") and not Path(where).expanduser().is_file():
        place = "" if Path(where).expanduser().is_absolute() else f" in {Path.cwd()}"
        raise KozyriError(f"{what} {spec}: there is no file {where}{place}")
    with naming_errors(f"{what} {spec} could not be imported", error):
        if where.endswith(".py"):
            path = Path(where).expanduser().resolve()
            module = _import_file(path, path.read_bytes())
        else:
            _search_in(Path.cwd())
            module = _import_module(where)
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key, v in vars(module).items() if callable(v) and key[0] != "_"]
        hint = f"; {suggest(name, public)}" if public else ""
        if where == "__main__" or "<locals>" in name:
            hint = "; it was defined in a notebook, script or function, and is known only there"
        raise KozyriError(f"{what} {spec}: {where} has no {name!r}{hint}") from None


def forget_files() -> None:
    """The next import of a file runs it again, so that it loads its weights anew."""
    _import_file.cache_clear()


def _import_module(name: str) -> ModuleType:
    """A user's module runs again once it is edited, since new workers would see the edit too."""
    module = importlib.import_module(name)
    file = getattr(module, "__file__", None) or ""
    ours = name == "__main__" or name.partition(".")[0] == "kozyri"
    if file.endswith(".py") and not ours and not _LIBRARY.search(file) and Path(file).is_file():
        source = Path(file).read_bytes()
        if _sources.setdefault(file, source) != source:
            # `importlib.reload` trusts bytecode whose source has the same size and second.
            exec(compile(source, file, "exec"), vars(module))
            _sources[file] = source
    return module


@functools.cache
def _import_file(path: Path, source: bytes) -> ModuleType:
    """Run a file once for each content that it has, so that a notebook sees an edit."""
    name = _FILE_MODULE + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    _search_in(path.parent)
    exec(compile(source, path, "exec"), vars(module))
    return module


def _search_in(folder: Path) -> None:
    """Add a folder to the import path.

    It stays there, since the code may import its neighbours late, and comes last, to hide nothing.
    """
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


@contextlib.contextmanager
def naming_errors(
    culprit: str,
    error: type[KozyriError] = KozyriError,
    suspects: Iterable[Any] = (),
    passing: type[Exception] | tuple[()] = (),
) -> Iterator[None]:
    """Turn any failure into `error`, with the last line of the user's code that it came through.

    If it came through none, the line is where the user wrote the first of the functions `suspects`.
    """
    try:
        yield
    except passing:
        raise
    except (Exception, SystemExit) as cause:
        frames = [*traceback.walk_tb(cause.__traceback__)][::-1]
        places = [(frame.f_globals, frame.f_code, line) for frame, line in frames]
        written = (f for f in suspects if inspect.isfunction(f))
        places += [(f.__globals__, f.__code__, f.__code__.co_firstlineno) for f in written]
        own = (
            f" ({code.co_filename}, line {line})"
            for names, code, line in places
            if not names.get("__name__", "").startswith(("kozyri.", "importlib"))
            and not _LIBRARY.search(code.co_filename)
        )
        kind = "" if type(cause) is KozyriError else f"{type(cause).__name__}: "
        raise error(f"{culprit}: {kind}{cause}{next(own, '')}") from cause
