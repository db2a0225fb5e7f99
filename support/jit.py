"""Compiling with Numba, with a disk cache that never gives code of another source or CPU.

Numba checks its cache against the function's own file alone, and it reuses file names, so a full
disk or a second process can leave its index pointing at other code. Here each compiled version of
a function has a folder of its own, which is named after everything that the code depends on:

    <cache>/<module>/<hash of the sources>/<hash of the function, signature, CPU and libraries>

Whatever is found in such a folder is right, and a fault of the cache costs only time.
"""

import contextlib
import functools
import gc
import hashlib
import os
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import numba
import numpy as np
import platformdirs
from llvmlite import binding as llvm

from . import IMPORTED_AT

Function = TypeVar("Function", bound=Callable[..., Any])
NOTICE = "Compiling for this machine. This can take a minute, and later starts skip it."

_UNNOTICED = 0.5  # seconds of compiling that need no explanation
_PACKAGE = Path(__file__).parent.parent
_OWN_CACHE = _PACKAGE / "__pycache__" / "compiled"
_IMPORT = re.compile(rb"^ *from (\.+|kozyri\.?)([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_config: Any = numba.config
_lock = threading.RLock()


def jit(function: Function) -> Function:
    """Compile a function at its first call. It releases the GIL, and checks no bounds."""
    return _dispatcher(function)


def inlined(function: Function) -> Function:
    """`jit` for a part of a hot loop, where a call's arguments would cost as much as its work."""
    return _dispatcher(function, forceinline=True)


def holding_gil(function: Function) -> Function:
    """`jit` for the work of a single move, which takes less time than releasing the GIL would."""
    return _dispatcher(function, nogil=False)


def _dispatcher(function: Function, nogil: bool = True, **options: Any) -> Function:
    dispatcher: Any = numba.njit(nogil=nogil, error_model="numpy", **options)(function)
    if dispatcher is not function:  # Under NUMBA_DISABLE_JIT, Numba returns the function itself.
        dispatcher.compile = _Compiler(dispatcher)
    return cast(Function, dispatcher)


class _Compiler:
    """Wraps a dispatcher's `compile`, which loads or compiles the code for one signature."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher, self._compile = dispatcher, dispatcher.compile
        self._module: str = dispatcher.py_func.__module__
        self._stamp = _stamp(Path(dispatcher.py_func.__code__.co_filename))

    def __call__(self, signature: tuple[Any, ...]) -> Any:
        with _lock:
            if clock.since is not None:  # The caller is a function that is being compiled.
                signature = tuple(map(_widened, signature))
            if signature not in self._dispatcher.overloads:
                name = _digest(self._dispatcher.py_func.__qualname__, signature, _target())
                if not self._load_or_compile(signature, folder := self._folder(name)):
                    shutil.rmtree(folder, ignore_errors=True)
                    spare = self._folder(f"{name}-spare") if folder.exists() else folder
                    if not self._load_or_compile(signature, spare):
                        raise OSError(f"the compiled code in {spare} is damaged; delete it")
            return self._compile(signature)

    def _load_or_compile(self, signature: tuple[Any, ...], folder: Path) -> bool:
        """Returns False if the folder's files are damaged."""
        _Locator.attach(self._dispatcher, folder)
        misses = self._dispatcher.stats.cache_misses[signature]
        try:
            with contextlib.nullcontext() if any(folder.glob("*.nbc")) else compiling():
                self._compile(signature)
        except Exception:
            if signature in self._dispatcher.overloads:  # Only the saving has failed.
                return True
            if self._dispatcher.stats.cache_misses[signature] > misses:  # The compiling has failed.
                raise
        return signature in self._dispatcher.overloads

    def _folder(self, name: str) -> Path:
        """The first place that has this code or can take it, so a read-only cache is used too."""
        for cache in _caches():
            folder = cache / self._module / self._stamp / name
            if os.access(folder, os.R_OK):
                break
            if _is_writable(folder.parent):
                if cache == _OWN_CACHE:  # Any other cache may serve several installations.
                    for outdated in set(folder.parent.parent.iterdir()) - {folder.parent}:
                        shutil.rmtree(outdated, ignore_errors=True)
                break
        return folder


@dataclass
class _Locator:
    """A cache locator, as Numba's setting `CACHE_LOCATOR_CLASSES` takes one, for a given folder."""

    folder: Path
    _chosen: ClassVar[Path]

    @classmethod
    def attach(cls, dispatcher: Any, folder: Path) -> None:
        cls._chosen, usual = folder, _config.CACHE_LOCATOR_CLASSES
        _config.CACHE_LOCATOR_CLASSES = f"{__name__}.{cls.__name__}"
        try:
            dispatcher.enable_caching()
        finally:
            _config.CACHE_LOCATOR_CLASSES = usual

    @classmethod
    def from_function(cls, function: object, file: str) -> "_Locator":
        return cls(cls._chosen)

    def get_cache_path(self) -> str:
        return str(self.folder)

    def ensure_cache_path(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return self.folder.parent.name

    def get_disambiguator(self) -> str:
        return "0"


def _widened(kind: Any) -> Any:
    """Numba would compile a version for each constant argument and each width of integer."""
    kind = numba.types.unliteral(kind)
    return numba.int64 if kind in numba.types.signed_domain else kind


def _caches() -> list[Path]:
    if _config.CACHE_DIR:
        return [Path(_config.CACHE_DIR, "kozyri")]
    return [_OWN_CACHE, platformdirs.user_cache_path("kozyri", appauthor=False) / "compiled"]


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def cpu_features() -> str:
    """The features of the CPU that Numba compiles for, as in "+avx2,+fma,-avx512f"."""
    if _config.CPU_FEATURES is not None:
        return str(_config.CPU_FEATURES)
    try:
        features: str = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system.
        return ""
    return features if _config.ENABLE_AVX else features.replace("+avx", "-avx")


def _target() -> tuple[object, ...]:
    cpu = llvm.get_process_triple(), _config.CPU_NAME or llvm.get_host_cpu_name(), cpu_features()
    return *cpu, sys.version, numba.__version__, llvm.llvm_version_info, np.__version__


@functools.cache
def _stamp(module: Path) -> str:
    return _digest(*map(_fingerprint, sorted(_sources(module))))


def _sources(module: Path) -> set[Path]:
    """A module's file, and those of ours that it imports, directly or not."""
    found, unread = {module}, [module]
    while unread:
        new = _imported_by(unread.pop()) - found
        found |= new
        unread += new
    return found


@functools.cache
def _imported_by(module: Path) -> set[Path]:
    targets = []
    for start, path, names in _IMPORT.findall(module.read_bytes()):
        package = module.parents[len(start) - 1] if start.startswith(b".") else _PACKAGE
        targets.append(target := package.joinpath(*path.decode().split(".")))
        if target.is_dir():
            targets += [target / name for name in re.findall(r"\w+", names.decode())]
    files = (file for t in targets for file in (t.with_name(f"{t.name}.py"), t / "__init__.py"))
    return {file for file in files if file.is_file()}


@functools.cache
def _fingerprint(file: Path) -> str:
    """A file that was edited while this process ran may not be what the process has imported."""
    content = hashlib.sha256(file.read_bytes()).hexdigest()
    edited = IMPORTED_AT < file.stat().st_mtime <= time.time()
    return f"{content} {IMPORTED_AT}" if edited else content


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


class _Clock:
    """The time that this process has spent compiling."""

    def __init__(self) -> None:
        self.spent = 0.0
        self.since: float | None = None  # when the compiling that is going on began
        self.explained = os.environ.get("RANK", "0") != "0"  # Under torchrun, one rank speaks.


clock = _Clock()


def working_seconds() -> float:
    """`time.monotonic()`, except that it stands still while this process compiles."""
    return (clock.since or time.monotonic()) - clock.spent


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Count a block as compiling, and say so once on stderr. Blocks may be nested."""
    now = time.monotonic()
    if clock.spent + now - (clock.since or now) >= _UNNOTICED and not clock.explained:
        clock.explained = True
        with contextlib.suppress(OSError):
            print(NOTICE, file=sys.stderr, flush=True)
    if clock.since is not None:
        yield
        return
    collecting, clock.since = gc.isenabled(), now
    gc.disable()  # The collector would keep walking the compiler's millions of objects.
    try:
        yield
    finally:
        clock.spent, clock.since = clock.spent + time.monotonic() - now, None
        if collecting:
            gc.enable()
