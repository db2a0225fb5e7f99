"""The time that this process spends compiling: counted for estimates, and explained once."""

import contextlib
import gc
import os
import sys
import time
from collections.abc import Iterator

NOTICE = "Compiling for this machine. This takes some seconds, and later starts skip it."
_UNNOTICED = 0.5  # seconds


class _Clock:
    def __init__(self) -> None:
        self.spent = 0.0
        self.since: float | None = None
        self.explained = os.environ.get("RANK", "0") != "0"  # under torchrun, one rank speaks


clock = _Clock()


def working_seconds() -> float:
    """`time.monotonic()`, except that it stands still while this process compiles."""
    return (clock.since or time.monotonic()) - clock.spent


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Numba's lock is held around this block, so only one thread is ever inside it."""
    if clock.since is not None:  # a kernel that another one calls
        yield
        return
    if clock.spent >= _UNNOTICED and not clock.explained:
        clock.explained = True
        with contextlib.suppress(OSError):
            print(NOTICE, file=sys.stderr, flush=True)
    collecting, clock.since = gc.isenabled(), (began := time.monotonic())
    gc.disable()  # it would keep walking the compiler's millions of objects
    try:
        yield
    finally:
        clock.spent, clock.since = clock.spent + time.monotonic() - began, None
        if collecting:
            gc.enable()
