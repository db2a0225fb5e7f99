"""Users' own code: importing it, naming it, and reporting its errors with their lines."""

import ast
import contextlib
import contextvars
import functools
import hashlib
import importlib
import inspect
import re
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from . import syntax
from .errors import KozyriError, suggest

CODE_SPEC = re.compile(r"(.+\.py|[\w.]+):[^\W\d][\w.<>]*")
IN_SCRIPT = "__main__."  # `file.py:__main__.Name` runs only what the class needs of a script.
_FILE_MODULE = "_kozyri_file_"
_STANDARD = re.escape(sysconfig.get_path("stdlib"))
_LIBRARY = re.compile(rf"^<frozen|^{_STANDARD}|[/\\](site|dist)-packages[/\\]")

# The classes that this process was handed, by spec. A notebook's cannot be imported by name.
handed_in: dict[str, Any] = {}
_sources: dict[str, bytes] = {}  # of users' modules, as they were when they last ran
_importing = threading.RLock()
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


def take_latest(spec: str) -> None:
    """Let a spec mean the class that has its name now, unless this call was handed another."""
    where, _, name = spec.rpartition(":")
    if spec not in _own.get({}) and hasattr(sys.modules.get(where), name):
        handed_in.pop(spec, None)


def file_of(value: Any) -> Path | None:
    """The user's file of a module, class or function. None for a library's, or a notebook's."""
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__
    # A worker's `__main__` is not the script, but the functions that it was sent know their file.
    functions = filter(inspect.isfunction, [value, *vars(value).values()])
    modules = [*(f.__globals__ for f in functions), getattr(sys.modules.get(name), "__dict__", {})]
    file = next((each.get("__file__") for each in modules if each.get("__name__") == name), None)
    is_own = file and file.endswith(".py") and not is_library(file)
    return Path(str(file)).resolve() if is_own else None


def is_library(file: str) -> bool:
    return bool(_LIBRARY.search(file))


def package_root(file: Path) -> Path:
    """The folder from which a file is imported: its own, or the one that holds its package."""
    folders = (folder for folder in file.parents if not (folder / "__init__.py").is_file())
    return next(folders, file.parent)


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
            only = name.removeprefix(IN_SCRIPT) if name.startswith(IN_SCRIPT) else ""
            module = _import_file(path, path.read_bytes(), only)
            name = only.rpartition("<locals>.")[2] or name
        else:
            search_in(Path.cwd())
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
def _import_file(path: Path, source: bytes, only: str) -> ModuleType:
    """Run a file, or `only` what one class needs of it.

    It runs once for each content that it has, so that a notebook sees an edit.
    """
    name = _FILE_MODULE + hashlib.sha256(bytes(path) + source + only.encode()).hexdigest()[:16]
    module = sys.modules[name] = ModuleType(name)
    module.__file__, tree = str(path), ast.parse(source, path)
    if only:
        tree = syntax.needed(tree, only)
    dots = max((dots for dots, _ in syntax.imported(tree)), default=0)
    root = min(package_root(path), path.parents[min(dots, len(path.parents) - 1)])
    if dots:
        module.__package__ = ".".join(path.parent.relative_to(root).parts)
    with _neighbours_first([path.parent, root]):
        exec(compile(tree, path, "exec"), vars(module))
    return module


@contextlib.contextmanager
def _neighbours_first(folders: list[Path]) -> Iterator[None]:
    """In this block, a module in these folders wins over the user's others of that name.

    Two agents or networks from two folders may each have a `helpers.py`.
    """

    def is_namesake(name: str, module: ModuleType) -> bool:
        file = inspect.getattr_static(module, "__file__", None)
        if name in ("__main__", "kozyri") or not isinstance(file, str) or is_library(file):
            return False
        own = [each / end for each in folders for end in (f"{name}.py", f"{name}/__init__.py")]
        return any(map(Path.is_file, own)) and Path(file).resolve() not in map(Path.resolve, own)

    with _importing:
        for folder in folders:
            search_in(folder)
        before, loaded = sys.path.copy(), sys.modules.copy()
        names = {name for name, module in loaded.items() if is_namesake(name, module)}
        hidden = {name: sys.modules.pop(name) for name in loaded if name.split(".")[0] in names}
        first = [*(entry for entry in before if is_library(f"{entry}/")), *map(str, folders)]
        sys.path[:0] = first
        try:
            yield
        finally:
            for entry in first:
                with contextlib.suppress(ValueError):
                    sys.path.remove(entry)
            for name in [name for name in sys.modules if name.split(".")[0] in names]:
                del sys.modules[name]
            sys.modules.update(hidden)


def search_in(folder: Path) -> None:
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
