"""Numba compilation, with a disk cache that cannot go stale and whose faults cost only time."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching

from .compiling import compiling

Function = TypeVar("Function", bound=Callable[..., Any])
_PACKAGE = Path(__file__).parent.parent
_TRIED = (0, 62), (0, 68)


def jit(function: Function) -> Function:
    """Compile a function that creates no arrays.

    Reference counting is left out. It is atomic, so it would slow each call that passes an
    array, and threads that share one would queue for its counter.
    """
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """`jit` for a part of a hot loop, where a call's arguments would cost as much as its work."""
    return _compile(function, _nrt=False, forceinline=True)


def jit_allocating(function: Function) -> Function:
    """`jit` for a function that creates arrays."""
    return _compile(function, _nrt=True)


def _compile(function: Function, **options: Any) -> Function:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    compiled = _dispatcher()(function, nogil=True, error_model="numpy", **options)
    compiled._cache = _Cache(function)
    compiled._compiler.compile = compiling()(compiled._compiler.compile)
    return cast(Function, compiled)


def _dispatcher() -> Any:
    """`Kernel` reaches deep into Numba, so a version that it was not tried on gets `njit`."""
    if not _TRIED[0] <= numba.version_info.short <= _TRIED[1]:
        return numba.njit
    from .linking import Kernel

    return Kernel


class _Cache(caching.NullCache):
    """Reads the cache that Numba would choose, and then the one beside the source.

    Numba passes over a folder that it cannot write to, however warm. It also checks its cache
    against the function's own file alone, so the stamp is widened to the whole package.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._stamp = _stamp()  # of the code that is running

    def load_overload(self, signature: Any, context: Any) -> Any:
        for place in self._places():
            with contextlib.suppress(Exception):  # a damaged file fails in many ways
                if found := place.load_overload(signature, context):
                    return found
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            place = next(self._places())
            try:
                place.save_overload(signature, result)
            except Exception:  # saving reads the index first, so start a new one
                place.flush()
                place.save_overload(signature, result)

    def _places(self) -> Iterator[Any]:
        chosen_by_user = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        for beside_source in (False,) if chosen_by_user else (False, True):
            with contextlib.suppress(AttributeError, RuntimeError):  # other internals, or no folder
                kind: Any = _read_only_cache() if beside_source else caching.FunctionCache
                place = kind(self._function)
                place._cache_file._source_stamp = self._stamp
                yield place


@functools.cache
def _read_only_cache() -> type:
    """Made when it is needed, so that a Numba with other internals only does without it."""

    class Locator(caching.InTreeCacheLocator):
        def ensure_cache_path(self) -> None:
            """Reading needs no right to write."""

    class Implementation(caching.CompileResultCacheImpl):
        _locator_classes = [Locator]  # noqa: RUF012

    class Cache(caching.FunctionCache):
        _impl_class = Implementation

    return Cache


@functools.cache
def _stamp() -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in _sources())).hexdigest()


def _sources() -> list[Path]:
    """In a clone, the root also holds tests and an environment, which are no packages of ours."""
    folders = (marker.parent for marker in _PACKAGE.glob("*/__init__.py"))
    return sorted(file for folder in folders for file in folder.rglob("*.py"))
