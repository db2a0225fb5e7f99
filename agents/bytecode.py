"""A digest of a user's class, read from its bytecode. It tells whether a run's code has changed.

It covers the user's own functions, classes and constants that the class refers to. Comments,
layout, the names of local variables and the rest of its file make no difference.
"""

import contextlib
import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_CONSTANT = bool | int | float | complex | str | bytes | None
_LIBRARY_FOLDERS = "site-packages", "dist-packages"


def code_of(root: Any) -> str:
    """The digest of a class or function. It also differs between versions of Python."""
    parts = "\n".join(_Reader(root).read(root))
    return hashlib.sha256(parts.encode(errors="backslashreplace")).hexdigest()[:12]


def objects_used_by(root: Any) -> list[Any]:
    """What a class refers to beside code and constants, such as weights at the top of its file."""
    reader = _Reader(root)
    list(reader.read(root))
    return reader.objects


class _Reader:
    def __init__(self, root: Any) -> None:
        self._home = getattr(root, "__module__", "").partition(".")[0]
        self.objects: list[Any] = []
        self._seen: set[Any] = set()
        self._assigned: set[str] = set()  # These names hold state, and so are no constants.

    def read(self, value: Any) -> Iterator[str]:
        if isinstance(value, _CONSTANT | np.generic):
            yield repr(value)
        elif isinstance(value, tuple | frozenset):
            parts = ["".join(self.read(item)) for item in value]
            yield repr(parts if isinstance(value, tuple) else sorted(parts))
        elif isinstance(value, CodeType):
            yield from self._instructions(value)
        elif isinstance(value, property):
            yield from self.read(value.fget)
        elif not isinstance(value, type) and inspect.getattr_static(value, "__wrapped__", None):
            yield from self.read(value.__wrapped__)  # as under torch.no_grad or staticmethod
        elif isinstance(value, type | FunctionType) and value not in self._seen:
            self._seen.add(value)
            if self._is_own(value.__module__):
                yield from self._class(value) if isinstance(value, type) else self._function(value)
        else:
            self.objects.append(value)

    def _class(self, kind: type) -> Iterator[str]:
        # The values of an algorithm's Options are in its config.
        members = {name: v for name, v in sorted(vars(kind).items()) if name != "Options"}
        for base in kind.__bases__:
            yield from self.read(base) if self._is_own(base.__module__) else [base.__name__]
        yield from self._named(members)

    def _function(self, function: FunctionType) -> Iterator[str]:
        code, defaults = function.__code__, function.__kwdefaults__ or {}
        yield from self.read((code, function.__defaults__, *defaults.items()))
        names = sorted(_names(code))
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for name, module in list(used.items()):
            if isinstance(module, ModuleType) and self._is_own(module.__name__):
                used |= {f"{name}.{n}": vars(module)[n] for n in names if n in vars(module)}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # it is still empty
                used[name] = cell.cell_contents
        yield from self._named(used)

    def _named(self, values: dict[str, Any]) -> Iterator[str]:
        """Functions come first, since they show which names are assigned to."""
        for name, value in sorted(values.items(), key=lambda item: not callable(item[1])):
            if callable(value) or (name not in self._assigned and name[:2] != "__"):
                yield from [name, *parts] if (parts := list(self.read(value))) else []

    def _instructions(self, code: CodeType) -> Iterator[str]:
        for step in dis.get_instructions(code):
            if step.opname in ("STORE_GLOBAL", "STORE_ATTR", "STORE_DEREF"):
                self._assigned.add(step.argval)
            if step.opcode in dis.hasconst:
                yield from self.read(code.co_consts[step.arg or 0])
            elif step.opname != "NOP":
                yield f"{step.opname} {step.argval if step.opcode in dis.hasname else step.arg}"

    def _is_own(self, module: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if package == "kozyri" or package in sys.stdlib_module_names - {"__main__"}:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package == self._home or not any(folder in file for folder in _LIBRARY_FOLDERS)


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
