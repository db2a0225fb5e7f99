"""The user's source behind a class or an object, and the values that it reads.

Source is compared as syntax trees, so comments, layout, the folder and the version of Python make
no difference. Of the class's own file, what it needs counts. The user's modules that it imports
count whole. Values show what source cannot: arguments, weights, or a dict that was read from a
file. What the code itself changes as it runs, such as a count of calls, is state and no value.
"""

import ast
import contextlib
import dataclasses
import enum
import functools
import hashlib
import importlib.util
import inspect
import itertools
import linecache
import logging
import marshal
import numbers
import os
import sys
import weakref
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..support import syntax
from ..support.imports import IN_SCRIPT, file_of, is_library, package_root
from .base import Agent
from .content import content_of
from .user import UserAgent

NOTEBOOK = "notebook.py"  # the name in a copy for a notebook's cells
SEEDS = "seed", "SEED"  # Code that differs only in a variable of such a name is the same code.
_DEPTH, _LONG = 40, 1000
_CONSTANT = numbers.Number | str | bytes | range | slice | enum.Enum | None
_PLAYING = "act", "act_batch", "move", "game_over", "reseed", "probabilities"
_WRITTEN = "__call__", "__getattr__", "__post_init__"
_CALLED = "forward", "__init__", *_WRITTEN
_NO_SETTINGS = {".concurrency", ".slow", ".training"}
_scripts: weakref.WeakKeyDictionary[Any, bytes] = weakref.WeakKeyDictionary()


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="backslashreplace")).hexdigest()[:24]


class SourceFile(NamedTuple):
    """A file, and the classes and functions in it that are used. If none is named, all counts."""

    path: Path
    text: bytes
    used: frozenset[str] = frozenset()
    is_script: bool = False

    @property
    def name(self) -> str:
        """Its path from the folder that it is imported from."""
        return self.path.relative_to(package_root(self.path)).as_posix()

    @property
    def digest(self) -> str:
        kept = [s for s in self.statements() if not _sets_seed(s)]
        return digest(syntax.plain_form(kept))

    def statements(self) -> list[ast.stmt]:
        def has_effect(statement: ast.stmt) -> bool:
            is_import = isinstance(statement, ast.Import | ast.ImportFrom)
            loads_own = is_import and any(_imported_files([statement], self.path, ""))
            return not self.is_script and (loads_own or not syntax.only_binds(statement))

        if not self.used:
            return syntax.needed(syntax.parsed(self.text), (), lambda _: True)
        return syntax.needed(syntax.parsed(self.text), self.used, has_effect)

    def is_edited(self) -> bool:
        """Whether a new import would find other code. A script is never imported again."""
        if self.is_script or not self.path.is_file():
            return False
        return self._replace(text=self.path.read_bytes()).digest != self.digest


class Source(NamedTuple):
    """What `source_of` finds.

    Attributes:
        code: A digest of the source. In a notebook, values are part of it.
        values: A digest of the values.
        files: The user's files.
        cells: The notebook's cells that define what it uses.
    """

    code: str
    values: str
    files: list[SourceFile]
    cells: list[str]

    @property
    def digest(self) -> str:
        return digest(self.code, self.values)


def source_of(
    root: Any,
    *,
    spec: str = "",
    known: Callable[[type], bool] = lambda _: False,
    ignored: Collection[str] = (),
) -> Source:
    """The source of a class, function or object.

    Args:
        spec: The spec that it came from, whose file counts too.
        known: Tells the classes that count by their names alone.
        ignored: The variables, and as `.name` the attributes, whose values do not count.
    """
    reader = _Reader(root, _state_of(root) | {*ignored}, known)
    values = digest(*reader.read(root))
    if spec:
        reader.add(spec)
    files = reader.files()
    parts = [*sorted(file.digest for file in files), *sorted(reader.functions)]
    return Source(digest(*parts, values if reader.cells else ""), values, files, [*reader.cells])


def made_with(kind: type) -> dict[str, Any]:
    """What sets a class apart from others that the same function has made."""
    function, is_local, _ = kind.__qualname__.partition(".<locals>")
    if not is_local:
        return {}
    methods = [value for value in vars(kind).values() if isinstance(value, FunctionType)]
    text = "".join(linecache.getlines(methods[0].__code__.co_filename)) if methods else ""
    alike, state = syntax.literals(syntax.parsed(text), function), _state_of(kind)
    found = {f".{name}": value for name, value in vars(kind).items() if name[0] != "_"}
    for method in methods:
        found |= _closure(method)
    return {
        name: value
        for name, value in found.items()
        if name not in state and name.lstrip(".") not in alike and not callable(value)
    }


def objects_used_by(root: Any) -> list[tuple[str, Any]]:
    """All that it refers to, however deeply. Each comes with its name, if it has one."""
    return [*_explored(root).seen.values()]


def _explored(root: Any) -> "_Reader":
    reader = _Reader(root, (), lambda _: False)
    deque(reader.read(root), maxlen=0)
    return reader


def _state_of(root: Any) -> set[str]:
    """The names that are changed by the methods that Kozyri calls, and by all that those call."""
    reader = _explored(root)
    is_agent = any(callable(getattr(root, name, None)) for name in _PLAYING)
    called = {*_CALLED, *_PLAYING, *(() if is_agent else dir(root))}
    state = set(_NO_SETTINGS)
    while more := called & reader.changes.keys():
        for name in more:
            changed, calls = reader.changes.pop(name)
            state |= changed
            called |= set() if name in syntax.CONSTRUCTORS else calls
    return state


class _Reader:
    """Follows all that an object refers to, and notes the user's code on the way."""

    def __init__(self, root: Any, state: Collection[str], known: Callable[[type], bool]) -> None:
        self._state, self._known = state, known
        # The package of the class itself is the user's, even if it is installed.
        home = str(getattr(root, "__module__", "")).partition(".")[0]
        self._home = "" if home == "torch" or home in sys.stdlib_module_names else home
        self.seen: dict[int, tuple[str, Any]] = {}
        self._used: dict[Path, SourceFile] = {}
        self._imported: list[Path] = []  # by functions, which a notebook's have no file to show
        self._folder = ""  # of the function whose values are being read
        self.functions: set[str] = set()
        self.cells: dict[str, None] = {}
        self.changes: dict[str, tuple[set[str], set[str]]] = {}  # what each changes, and mentions

    def add(self, spec: str) -> None:
        """Note the file that a spec names. It may have imported the class, or made it by a call."""
        where, _, name = spec.rpartition(":")
        module = sys.modules.get(where)
        file = Path(where).expanduser().resolve() if where.endswith(".py") else None
        if module and where != "__main__":
            file = file_of(module)
        if file and file.is_file() and "<locals>" not in name and not name.startswith(IN_SCRIPT):
            known = self._used.get(file) or SourceFile(file, file.read_bytes())
            self._used[file] = known._replace(used=known.used | {name})

    def files(self) -> list[SourceFile]:
        """The files of what has been read, and the user's modules that those import."""
        files, waiting = dict(self._used), [*self._imported]
        for file in self._used.values():
            found = _imported_files(file.statements(), file.path, self._home)
            waiting += [path for path in found if path != file.path]
        for path in waiting:
            if (known := files.get(path)) is None or (known.used and not known.is_script):
                files[path] = SourceFile(path, path.read_bytes())
                waiting += _imported_files(files[path].statements(), path, self._home)
        return [*files.values()]

    def read(self, value: Any, depth: int = _DEPTH, name: str = "") -> Iterator[str]:
        if isinstance(value, FunctionType) and self._owns(value.__globals__):
            self._note_changes(value, name or value.__name__)
        if isinstance(value, str | PurePath):  # A path beside the code may move with it.
            yield repr(str(value).replace(self._folder, "") if self._folder else str(value))
        elif isinstance(value, _CONSTANT):
            yield str(value)
        elif not depth or (id(value) in self.seen and not isinstance(value, tuple | frozenset)):
            yield "again"
        else:
            self.seen[id(value)] = name, value
            yield from self._object(value, depth - 1, name)

    def _object(self, value: Any, depth: int, name: str) -> Iterator[str]:
        kind = type(value)
        if isinstance(value, type):
            yield from self._class(value, depth)
        elif isinstance(value, FunctionType) and self._owns(value.__globals__):
            yield from self._function(value, depth)
        elif isinstance(value, UserAgent):
            yield from self.read(value.inner, depth)
        elif isinstance(value, ModuleType):
            playing = {name: vars(value)[name] for name in vars(value).keys() & _PLAYING}
            yield from self._named(playing, "", depth) if playing else [value.__name__]
        elif isinstance(value, MethodType):
            yield from self.read(value.__func__, depth, name)
            yield from self.read(value.__self__, depth)
        elif isinstance(value, functools.partial):
            yield from self.read(value.func, depth, name)
            yield from self.read((value.args, value.keywords), depth)
        elif inner := _wrapped(value):
            yield from self.read(inner, depth, name)
        else:
            yield from self.read(kind, depth) if self._is_own(kind) else [kind.__name__]
            with contextlib.suppress(Exception):  # It may stand for a file that has been closed.
                yield from self._contents(value, depth)
            with contextlib.suppress(Exception):
                yield from self._named(self._attributes(value), ".", depth)

    def _contents(self, value: Any, depth: int) -> Iterator[str]:
        """The items of a container, or the numbers in an array or a model."""
        kind = type(value)
        if isinstance(value, list | tuple | dict) and len(value) > _LONG and (bulk := _bulk(value)):
            yield bulk
        elif isinstance(value, set | frozenset):
            yield from sorted(digest(*self.read(item, depth)) for item in value)
        elif isinstance(value, list | tuple | deque) or (
            isinstance(value, Mapping) and value is not os.environ
        ):
            yield str(len(value))
            for item in value.items() if isinstance(value, Mapping) else value:
                yield from self.read(item, depth)
        elif isinstance(value, Agent):
            yield "" if self._is_own(kind) else getattr(value, "identity", content_of(value))
        elif hasattr(kind, "named_children"):
            yield from self.read([*value.named_parameters(recurse=False)], depth)
            yield from self.read([*value.named_buffers(recurse=False)], depth)
            yield from self.read([*value.named_children()], depth)
        elif not self._is_own(kind) and (hasattr(kind, "__array__") or hasattr(kind, "predict")):
            yield _numbers_in(value)
        elif kind.__module__.startswith("kozyri.") and hasattr(kind, "identity"):
            yield value.identity
        elif inspect.isroutine(value) or isinstance(value, np.ufunc):
            yield str(getattr(value, "__name__", ""))

    def _attributes(self, value: Any) -> dict[str, Any]:
        """Of a library's object, most are its own bookkeeping."""
        kind = type(value)
        slots = [n for base in kind.__mro__ for n in vars(base).get("__slots__", ())]
        own = vars(value) if inspect.getattr_static(value, "__dict__", None) is not None else {}
        is_plain = isinstance(value, SimpleNamespace | Namespace) or dataclasses.is_dataclass(kind)
        if hasattr(kind, "named_children"):
            return {name: item for name, item in own.items() if name[0] != "_"}
        if is_plain or self._is_own(kind):
            return {**own, **{name: getattr(value, name, None) for name in slots}}
        # An agent's client may name its model. A global one is more often a writer of logs.
        if self._folder or isinstance(value, Agent | logging.Logger):
            return {}
        return {n: item for n, item in own.items() if isinstance(item, str) and n[0] != "_"}

    def _named(self, values: Mapping[str, Any], dot: str, depth: int) -> Iterator[str]:
        for name, value in sorted(values.items()):
            is_written = isinstance(value, FunctionType) and self._owns(value.__globals__)
            is_special = name[:2] == "__" and (not is_written or name.startswith("__annotate"))
            if dot + name not in self._state and not is_special:
                yield name
                yield from self.read(value, depth, dot + name)

    def _class(self, kind: type, depth: int) -> Iterator[str]:
        yield kind.__name__
        if not self._is_own(kind) or self._known(kind):
            return
        if file := file_of(kind):
            self._use(file, kind, kind.__module__)
        members = dict(vars(kind))
        if dataclasses.is_dataclass(kind) or issubclass(kind, tuple | enum.Enum):
            # Each Python writes their special methods in its own way.
            members = {n: v for n, v in members.items() if n[-1] != "_" or n in _WRITTEN}
        elif hasattr(kind, "model_config"):  # So does each release of pydantic with its data.
            members = {n: v for n, v in members.items() if isinstance(v, FunctionType)}
        yield from self.read(kind.__bases__, depth)
        yield from self._named(members, ".", depth)

    def _function(self, function: FunctionType, depth: int) -> Iterator[str]:
        code, outer = function.__code__, function.__globals__
        tree, file = self._definition(function), Path(code.co_filename)
        self.functions.add(form := digest(syntax.plain_form(tree)) if tree else _compiled(code))
        yield form
        names = _names(code)
        reads = names & syntax.names_in(tree) if tree else names  # not its attributes
        used = {name: outer[name] for name in reads & outer.keys()} | _closure(function)
        if isinstance(tree, ast.stmt) and "__file__" not in outer:
            self._imported += _imported_files([tree], Path.cwd() / NOTEBOOK, self._home)
            self.cells = dict.fromkeys(_cells_that_set(used, outer)) | self.cells
        before, self._folder = self._folder, str(file.absolute().parent)
        yield from self.read((function.__defaults__, function.__kwdefaults__), depth)
        for name, value in sorted(used.items()):
            yield from self._global(name, value, names, depth)
        self._folder = before

    def _global(self, name: str, value: Any, names: set[str], depth: int) -> Iterator[str]:
        """Of a module or a script's arguments, only what the function mentions is read."""
        is_own_module = isinstance(value, ModuleType) and self._owns(vars(value))
        if is_own_module and (file := file_of(value)) and value.__name__ != "__main__":
            self._imported.append(file)
        if not (is_own_module or isinstance(value, Namespace)):
            yield from self._named({name: value}, "", depth)
            return
        for key in sorted(names & vars(value).keys()):
            if f".{key}" not in self._state:
                yield from self._global(key, vars(value)[key], names - {key}, depth)

    def _definition(self, function: FunctionType) -> ast.AST | None:
        """A function's tree. None if it has no source, or was edited after it was imported."""
        code, module = function.__code__, str(function.__globals__.get("__name__"))
        if "__file__" in function.__globals__ and os.path.isfile(code.co_filename):  # noqa: PTH113
            text: bytes | str = self._use(Path(code.co_filename), function, module)
            line = _first_lines(text).get((code.co_qualname, _compiled(code)), 0)
        else:
            text, line = "".join(linecache.getlines(code.co_filename)), code.co_firstlineno
            self.cells |= {text: None} if text else {}
        found = syntax.functions_at(syntax.parsed(text), line)
        return found[0] if len(found) == 1 else None

    def _use(self, path: Path, user: type | FunctionType, module: str) -> bytes:
        """Note that a class or function is in this file, and return the file's text."""
        if path.suffix != ".py" or not path.is_file():
            return b""
        path, is_main = path.resolve(), module in ("__main__", "__mp_main__")
        qualname = user.__qualname__ if isinstance(user, type) else user.__code__.co_qualname
        file = self._used.get(path) or SourceFile(path, path.read_bytes(), is_script=True)
        # A script may be edited for the next experiment while it runs.
        text = _scripts.setdefault(user, file.text) if is_main else file.text
        is_script = file.is_script and (is_main or "<locals>" in qualname)
        self._used[path] = SourceFile(path, text, file.used | {qualname}, is_script)
        return text

    def _note_changes(self, function: FunctionType, name: str) -> None:
        changed, calls = self.changes.setdefault(name.lstrip("."), (set(), set()))
        if tree := self._definition(function):
            changed |= syntax.changed_by(tree)
        calls |= _names(function.__code__) | {*function.__code__.co_freevars}

    def _is_own(self, kind: type) -> bool:
        module = sys.modules.get(kind.__module__)
        return self._owns(vars(module) if module else {"__name__": kind.__module__})

    def _owns(self, module: Mapping[str, Any]) -> bool:
        package = str(module.get("__name__")).partition(".")[0]
        if package == "kozyri" or not (file := module.get("__file__")):
            is_extension = "." in str(module.get("__name__"))
            return package not in {"kozyri", *sys.stdlib_module_names} and not is_extension
        return package in (self._home, "__main__") or not is_library(file)


def _sets_seed(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and syntax.bound(statement) <= {*SEEDS}


def _imported_files(statements: Iterable[ast.stmt], file: Path, home: str) -> Iterator[Path]:
    """The user's files that these statements import. None of them is run to find out."""
    for dots, name in syntax.imported(statements):
        first, *rest = name.split(".")
        if dots:
            places, rest = [*file.parents][dots - 1 : dots], [first, *rest]
        else:
            places = _places_of(first, package_root(file), home)
        for place in places:
            for end in range(len(rest) + 1):
                module = place.joinpath(*rest[:end])
                found = module / "__init__.py", Path(f"{module}.py")
                yield from [path.resolve() for path in found if path.is_file()][:1]


def _places_of(name: str, beside: Path, home: str) -> list[Path]:
    """Where a top-level module or package is, without a suffix, if it is the user's."""
    if name in ("kozyri", "__main__", "") or name in sys.stdlib_module_names:
        return []
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        spec = None
    places = [] if spec is None else [*(spec.submodule_search_locations or [spec.origin or ""])]
    if name != home and any(map(is_library, places)):
        return []
    if (beside / f"{name}.py").is_file() or (beside / name / "__init__.py").is_file() or not places:
        return [beside / name]
    return [Path(place.removesuffix(".py")) for place in places]


def _cells_that_set(names: Iterable[str], notebook: Mapping[str, Any]) -> Iterator[str]:
    """For each name, the last cell that binds it, from the history that IPython keeps in `In`."""
    history = notebook["In"] if isinstance(notebook.get("In"), list) else []
    for name in names:
        cells = (cell for cell in reversed(history) if isinstance(cell, str) and name in cell)
        setting = (cell for cell in cells if name in syntax.bound(syntax.parsed(cell)))
        yield from itertools.islice(setting, 1)


def _wrapped(value: Any) -> Any:
    """The function under a property or a library's decorator, if there is one."""
    if isinstance(value, property):
        return value.fget
    if isinstance(value, functools.cached_property):
        return value.func
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
    return inspect.getattr_static(value, "__wrapped__", None)


def _closure(function: FunctionType) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != type(cell)()}


def _bulk(table: Any) -> str:
    """A quick digest of a long list or dict. It is empty unless that holds only plain data."""
    try:
        data = marshal.dumps(dict(table) if isinstance(table, dict) else table, 2)
    except ValueError:
        return ""
    return hashlib.sha256(data).hexdigest()


def _numbers_in(value: Any) -> str:
    import joblib

    try:
        if hasattr(value, "detach"):
            value = value.detach().cpu().double().numpy()
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            return f"{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
        return str(joblib.hash(value))
    except Exception:  # It cannot be pickled.
        return ""


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _names(code: CodeType) -> set[str]:
    return {name for each in _nested(code) for name in each.co_names}


def _compiled(code: CodeType) -> str:
    """A digest of a function as it runs. It differs between versions of Python."""
    parts = (
        sorted(map(repr, part)) if isinstance(part, frozenset) else part
        for each in _nested(code)
        for part in (each.co_code, each.co_names, *each.co_consts)
        if not isinstance(part, CodeType)
    )
    return digest(*map(repr, parts))


@functools.lru_cache(256)
def _first_lines(text: bytes) -> dict[tuple[str, str], int]:
    """Where each function of a file begins, by its name and its compiled form."""
    try:
        module = compile(text, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return {}
    return {(code.co_qualname, _compiled(code)): code.co_firstlineno for code in _nested(module)}
