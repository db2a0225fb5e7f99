"""The user's source behind a class or an object, and the values that it reads."""

import dataclasses
import functools
import hashlib
import inspect
import linecache
import os
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Collection, Mapping
from enum import Enum
from numbers import Number
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..support import syntax
from ..support.imports import file_of, is_library, package_root
from .base import Agent
from .calls import Speaker
from .content import weights_among
from .user import UserAgent

NOTEBOOK = Path("notebook.py")  # It stands for the cells of a notebook.
_WRAPPERS = functools.partial, functools.cached_property, property, np.ufunc
_WRAPPED = "__name__", "__wrapped__", "__func__", "__self__", "fget", "func", "args", "keywords"


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="backslashreplace")).hexdigest()[:24]


class Source:
    """What a class or an object of the user's consists of.

    Args:
        only_values: Classes count by their names, and a library's objects also by their text.

    Attributes:
        digest: Of its code and its values.
        code: A digest of its code alone. A notebook keeps no source of its values, so they count.
        files: The path and text of each file of that code, with the parts of it that count.
    """

    def __init__(self, root: Any, only_values: bool = False) -> None:
        self._root, self._home = root, str(getattr(root, "__module__", "")).partition(".")[0]
        self._named, self._changed = set[str](), {".concurrency", ".slow", ".training"}
        self._walk(only_values=False)  # This only learns which names the code uses and changes.
        values = self._walk(only_values)
        code = {form for forms in self.files.values() for form in forms if not only_values}
        self.digest = digest(values, *sorted(code))
        in_notebook = any(file == NOTEBOOK for file, _ in self.files)
        self.code = self.digest if in_notebook else digest(*sorted(code | self._functions))

    def _walk(self, only_values: bool) -> str:
        self.files: dict[tuple[Path, bytes], set[str]] = {}
        self._functions: set[str] = set()
        waiting, places, words = [self._root], dict[int, int](), list[str]()
        for place, value in enumerate(waiting):
            if isinstance(value, Number | str | bytes | range | Path | Enum | None):
                words.append(ascii(value))
            elif not isinstance(value, tuple) and places.setdefault(id(value), place) < place:
                words.append(f"as at {places[id(value)]}")
            else:
                waiting += self._parts(value, only_values)
                words.append(f"parts until {len(waiting)}")
        return digest(*words)

    def _parts(self, value: Any, only_values: bool) -> list[Any]:
        kind: Any = type(value)
        if isinstance(value, type | ModuleType) and not self._is_users(value):
            return [value.__name__]
        if isinstance(value, type):
            return [value.__name__] if only_values else self._class(value)
        if isinstance(value, FunctionType) and self._is_users(value):
            return self._function(value)
        held = {name: getattr(value, name, None) for name in _slots(kind)}
        held.update(getattr(value, "__dict__", {}))
        is_record = kind is SimpleNamespace or dataclasses.is_dataclass(kind)
        parts = [kind, *_contents(value)]
        if value is self._root:  # A list that an agent was handed counts, even if it adds to it.
            parts += [item for item in held.values() if isinstance(item, Collection)]
        elif isinstance(value, ModuleType | Namespace):  # A script's arguments include its seed.
            held = {name: held[name] for name in self._named & held.keys()}
        elif not (self._is_users(kind) or is_record or hasattr(kind, "forward")):
            parts.append(weights_among([*held.values()]))
            held = {name: v for name, v in held.items() if only_values and isinstance(v, str)}
        return parts + self._items(held, ".")

    def _class(self, kind: type) -> list[Any]:
        if file := file_of(kind):
            self._note(file, file.read_bytes(), kind.__qualname__)
        # After `self.rate *= 0.99`, the class still has the number that it began with.
        numbers = [(name, v) for name, v in vars(kind).items() if isinstance(v, Number)]
        first = [(name, v) for name, v in numbers if f"self.{name}" in self._changed]
        return [kind.__name__, kind.__bases__, *self._items(vars(kind), "."), *first]

    def _function(self, function: FunctionType) -> list[Any]:
        code, outer = function.__code__, function.__globals__
        if "__file__" in outer and (file := Path(code.co_filename).resolve()).is_file():
            text = file.read_bytes()
        else:
            file, text = NOTEBOOK, "".join(linecache.getlines(code.co_filename)).encode()
        used = syntax.globals_of(code)
        self._note(file, text, None if "globals" in used else code.co_qualname)
        self._named.update(*(each.co_names for each in syntax.nested(code)))
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        values = {name: cell.cell_contents for name, cell in cells if cell != CellType()}
        values |= {name: outer[name] for name in used & outer.keys()}
        # The text cannot stand for a lambda, nor for code that was loaded before an edit.
        is_in_text = _compiled_in(text, code.co_qualname) == [_compiled(code)]
        form = code.co_name if is_in_text and code.co_name != "<lambda>" else _compiled(code)
        self._functions.add(form)
        return [form, function.__defaults__, function.__kwdefaults__, *self._items(values, "")]

    def _items(self, held: Mapping[str, Any], dot: str) -> list[Any]:
        names = (name for name in held if name[:2] != "__" or inspect.isfunction(held[name]))
        return [(name, held[name]) for name in sorted(names) if dot + name not in self._changed]

    def _note(self, file: Path, text: bytes, qualname: str | None = None) -> None:
        """Note what a class or function needs of a file, or else all of it, with its imports."""
        tree = syntax.parsed(text)
        if qualname:
            tree = syntax.needed(tree, qualname)
            self._changed.update(syntax.changed(tree))
        if (form := syntax.plain_form(tree)) not in self.files.setdefault((file, text), set()):
            self.files[file, text].add(form)
            for dots, name in syntax.imported(tree):
                for path in self._imported(dots, name.split("."), file.absolute()):
                    self._note(path, path.read_bytes())

    def _imported(self, dots: int, names: list[str], importer: Path) -> list[Path]:
        """The user's files that an import would run. None of them is run to find out."""
        roots = [package_root(importer), *map(Path, sys.path)]
        for root in importer.parents[dots - 1 : dots] if dots else roots:
            paths = (root.joinpath(*names[:end]) for end in range(0 if dots else 1, len(names) + 1))
            files = (file for path in paths for file in (path / "__init__.py", f"{path}.py"))
            if found := [Path(file).resolve() for file in filter(os.path.isfile, files)]:
                return found if dots or self._owns(names[0], str(found[0])) else []
        return []

    def _is_users(self, value: Any) -> bool:
        name = value.__name__ if isinstance(value, ModuleType) else value.__module__
        loaded = getattr(sys.modules.get(name), "__dict__", {"__name__": name})
        module = value.__globals__ if isinstance(value, FunctionType) else loaded
        return self._owns(str(module.get("__name__")), module.get("__file__"))

    def _owns(self, module: str, file: str | None) -> bool:
        """The package of the class itself is the user's, even if it is installed."""
        package = module.partition(".")[0]
        is_own = package == self._home or (not is_library(file) if file else module == package)
        return is_own and package != "kozyri" and package not in sys.stdlib_module_names


def _contents(value: Any) -> list[Any]:
    """The items of a container, what a wrapper calls, or the numbers in an array or an agent."""
    if isinstance(value, list | tuple | deque | set | frozenset):
        return sorted(value, key=repr) if isinstance(value, set | frozenset) else [*value]
    if isinstance(value, Mapping) and value is not os.environ:
        return [*value, *value.values()]
    if isinstance(value, _WRAPPERS) or inspect.isroutine(value):
        return [getattr(value, name, None) for name in _WRAPPED]
    identity = getattr(value, "identity", None) if isinstance(value, Agent | Speaker) else None
    return [value.inner] if isinstance(value, UserAgent) else [identity, weights_among([value])]


@functools.lru_cache(256)
def _slots(kind: Any) -> list[str]:
    return [name for name, _ in inspect.getmembers_static(kind, inspect.ismemberdescriptor)]


def _compiled(code: CodeType) -> str:
    """A digest of a function as it runs. It differs between versions of Python."""
    parts = (p for c in syntax.nested(code) for p in (c.co_code, c.co_names, *c.co_consts))
    ordered = (sorted(map(repr, part)) if isinstance(part, frozenset) else part for part in parts)
    return digest(*(repr(part) for part in ordered if not isinstance(part, CodeType)))


@functools.lru_cache(256)
def _compiled_in(text: bytes, qualname: str) -> list[str]:
    try:
        module = compile(text, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return []
    return [_compiled(code) for code in syntax.nested(module) if code.co_qualname == qualname]
