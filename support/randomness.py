"""Making code repeatable that depends on global generators or on its number of threads."""

import contextlib
import random
import sys
import threading
import warnings
from collections.abc import Iterator

import numpy as np

_PATIENCE_SECONDS = 120.0  # The thread that holds the lock may itself be waiting for this one.
_lock, _given_up = threading.RLock(), threading.Event()


@contextlib.contextmanager
def seeded_globals(seed: int, alone: bool = False) -> Iterator[None]:
    """Seed the generators of Python, NumPy and, if it is loaded, torch. They are put back after.

    All threads share them. With `alone`, others wait at both ends of such a block until this one
    is over, so that what it draws is its own.
    """
    with _turn() if alone else contextlib.nullcontext():
        with _turn():
            restore = _seed(seed)
        try:
            yield
        finally:
            with _turn():
                restore.close()


@contextlib.contextmanager
def _turn() -> Iterator[None]:
    """Hold the lock on the global generators, or warn and go on if it takes too long to get."""
    with contextlib.ExitStack() as held:
        if _lock.acquire(timeout=0 if _given_up.is_set() else _PATIENCE_SECONDS):
            held.callback(_lock.release)
            _given_up.clear()
        else:
            _given_up.set()
            warnings.warn(
                "another thread is training with the global random generators, and this one has "
                "stopped waiting for it, so seeds may not repeat; use processes for threads",
                stacklevel=2,
            )
        yield


def _seed(seed: int) -> contextlib.ExitStack:
    """Seed the global generators. Closing the result puts them back as they were."""
    with contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
            # Until CUDA has started, seeding it is queued for later, and could not be undone.
            if torch.cuda.is_initialized():
                restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
                torch.cuda.manual_seed_all(seed)
        return restore.pop_all()


@contextlib.contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    """Set the number of torch's threads, if it is loaded. Rounding varies with that number."""
    with contextlib.ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield
