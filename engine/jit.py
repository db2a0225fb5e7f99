"""Numba compilation, with a disk cache that cannot go stale."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile a function that creates no arrays. It may call its own folder and the engine.

    Reference counting is left out. It is atomic, so it would slow each call that passes an
    array, and threads that share one would queue for its counter.
    """
    return _compile(function, _nrt=False)


def jit_allocating(function: Function) -> Function:
    """`jit` for a function that creates arrays."""
    return _compile(function, _nrt=True)


def _compile(function: Function, **options: Any) -> Function:
    """Compile with a cache on disk.

    Numba checks its cache against the function's own file alone, and so misses a change in a
    function that it calls. The stamp that Numba compares is widened to both folders.
    """
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    folders = Path(__file__).parent, Path(function.__code__.co_filename).parent
    uncached = compiled._cache
    try:
        compiled.enable_caching()
        index = compiled._cache._cache_file
        index._source_stamp = (index._source_stamp, *map(_fingerprint, folders))
    except (AttributeError, RuntimeError):  # other internals, or nowhere to write
        compiled._cache = uncached
    return cast(Function, compiled)


@functools.cache
def _fingerprint(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"\0".join(sources)).hexdigest()
