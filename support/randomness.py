"""Making code repeatable that depends on global generators or on its number of threads."""

import contextlib
import contextvars
import random
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

# A thread that stands still for so many seconds is taken to wait for the one that asks for a turn:
# soon if it is waiting for some thread, and otherwise only after the longest call to a model.
_WAITING_SECONDS, _STUCK_SECONDS = 2.0, 900.0

_change = threading.Condition()
_holders: list[int] = []  # The last of these threads has the generators. The others wait for it.
# It passes to a holder's coroutines, which run in another thread while the holder waits for them.
_held_by = contextvars.ContextVar[int | None]("held_by", default=None)


@contextlib.contextmanager
def seeded_globals(seed: int, mps: bool = False) -> Iterator[None]:
    """Seed the generators of Python, NumPy and, if it is loaded, torch. They are put back after.

    All threads share them, so such blocks take turns. Code that draws nothing should need none.
    Apple's GPU is seeded only with `mps`, since torch cannot say whether it has been started.
    """
    with holding_globals(), _seed(seed, mps):
        try:
            yield
        finally:
            with _change:  # A thread that has borrowed the turn puts the generators back first.
                me = threading.get_ident()
                _change.wait_for(lambda: me not in _holders[:-1])


@contextlib.contextmanager
def holding_globals() -> Iterator[None]:
    """A block during which no other thread is in a `seeded_globals` block of its own.

    If the holder waits for this thread, it lends its turn, as it would to a function that it calls.
    """
    me = threading.get_ident()
    if _holders[-1:] in ([me], [_held_by.get()]):
        yield
        return
    with _change:
        seen, since = None, time.monotonic()
        while _holders:
            if (frame := sys._current_frames().get(_holders[-1])) is None:
                _holders.pop()  # A fork has left that thread behind.
                continue
            patience = _WAITING_SECONDS if frame.f_globals is vars(threading) else _STUCK_SECONDS
            if (place := (frame, frame.f_lasti)) != seen:
                seen, since = place, time.monotonic()
            elif time.monotonic() - since > patience:
                break
            _change.wait(0.05)
        _holders.append(me)
    token = _held_by.set(me)
    try:
        yield
    finally:
        _held_by.reset(token)
        with _change:
            _holders.remove(me)
            _change.notify_all()


def _seed(seed: int, mps: bool) -> contextlib.ExitStack:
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
            if mps:
                restore.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
                torch.mps.manual_seed(seed)
        return restore.pop_all()


def is_generator(value: Any) -> bool:
    """Whether it is a generator of Python's, NumPy's or torch's."""
    torchs = getattr(sys.modules.get("torch"), "Generator", ())
    return isinstance(value, (random.Random, np.random.RandomState, np.random.Generator, torchs))


def seed_generator(generator: Any, seed: int) -> None:
    if isinstance(generator, random.Random | np.random.RandomState):
        generator.seed(seed % 2**32)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.manual_seed(seed % 2**63)


@contextlib.contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    """Set the number of torch's threads, if it is loaded. Rounding varies with that number."""
    with contextlib.ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield
