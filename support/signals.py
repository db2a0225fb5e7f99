"""Ctrl-C, SIGTERM, a lost terminal and a cluster's warning as one request: stop, and keep the work.

A launcher such as submitit has handlers of its own, which requeue the job and exit. They get their
signals too, but only once the work is kept.
"""

import contextlib
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

_NAMES = ("SIGBREAK",) if sys.platform == "win32" else ("SIGHUP", "SIGUSR1", "SIGUSR2")
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", *_NAMES)]
GRACE = 5.0  # seconds; torchrun kills 30 s after its SIGTERM, and `docker stop` after 10 s
_STATUS = Path("/proc/self/status")

T = TypeVar("T")
_latest: list[int] = [signal.SIGINT]
_open: list["_Block"] = []  # The blocks of the main thread, the outermost first.


class Stopped(KeyboardInterrupt):
    """The job was asked to stop. The message says what it has saved."""


@dataclass
class _Block:
    """The handler of a block's signals."""

    react: Callable[[int], None]
    received: tuple[int, ...] = ()  # These include the signals of the blocks inside it.
    is_waved_on: bool = False  # Whether a launcher's handlers have had them all, and returned.

    def __call__(self, number: int, _frame: object) -> None:
        _latest[0] = number
        for block in _open:
            block.received += (number,)
        self.react(number)


@contextlib.contextmanager
def _handled(react: Callable[[int], None]) -> Iterator[_Block]:
    block, before = _Block(react), {}
    if threading.current_thread() is not threading.main_thread():
        yield block
        return
    _open.append(block)
    try:
        for number in STOP_SIGNALS:
            if number in (signal.SIGINT, signal.SIGTERM) or not _is_spoken_for(number):
                before[number] = signal.signal(number, block)
        yield block
    finally:
        _open.pop()
        for number, old in before.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)
        received = dict.fromkeys(block.received)
        theirs = [n for n in received if n != signal.SIGINT and _is_foreign(before.get(n))]
        for number in theirs:
            signal.raise_signal(number)
        block.is_waved_on = 0 < len(theirs) == len(received)


def _is_spoken_for(number: int) -> bool:
    """Whether it is ignored, as under nohup, or has a handler that Python could not put back.

    `faulthandler.register` sets such a handler, and only Linux tells of it.
    """
    if (handler := signal.getsignal(number)) == signal.SIG_DFL and _STATUS.exists():
        caught = re.search(rb"SigCgt:\s*(\w+)", _STATUS.read_bytes())
        return caught is not None and bool(int(caught[1], 16) >> (number - 1) & 1)
    return handler == signal.SIG_IGN


def _is_foreign(handler: object) -> bool:
    return callable(handler) and not isinstance(handler, _Block)


def stop_status() -> int:
    """The exit status of a process that the latest signal has stopped."""
    return 128 + _latest[0]


def interrupting_signals() -> contextlib.AbstractContextManager[_Block]:
    """A block in which every stop signal acts as Ctrl-C does."""
    _latest[0] = signal.SIGINT

    def interrupt(_: int) -> None:
        raise KeyboardInterrupt

    return _handled(interrupt)


@contextlib.contextmanager
def sheltering_children() -> Iterator[None]:
    """Processes that start in this block never get a scheduler's warning.

    SLURM sends it to every process of a job. It would kill joblib's helpers, and any worker that
    is still starting.
    """
    with contextlib.ExitStack() as restore:
        if sys.platform != "win32":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGUSR2])
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def resuming(work: Callable[[], T]) -> T:
    """Do work that saves itself at a signal, and do it again if a launcher's handler lets it live.

    submitit, for one, sits out SIGTERM, and requeues the job at the warning that follows.
    """
    while True:
        block = None
        try:
            with interrupting_signals() as block:
                result = work()
        except KeyboardInterrupt:
            if block is None or not block.is_waved_on:
                raise
        else:
            if not block.is_waved_on:
                return result


class Deferral:
    """Holds stop signals back until the job reaches a point where it can be saved."""

    def __init__(self) -> None:
        self.received: list[int] = []
        self.overdue = self._may_abandon = False
        self._timer = threading.Timer(GRACE, self._insist)

    @contextlib.contextmanager
    def abandonable(self) -> Iterator[None]:
        """A block that raises KeyboardInterrupt if a signal has waited too long for its end."""
        self._may_abandon = True
        try:
            if self.overdue:
                raise KeyboardInterrupt
            yield
        finally:
            self._may_abandon = False

    def _receive(self, number: int) -> None:
        self.received.append(number)
        if self.overdue:  # `_insist` may have had to send another kind
            _latest[0] = self.received[0]
        if len(self.received) == 1:
            self._timer.start()
        # It takes a third Ctrl-C, since torchrun repeats the one that the terminal has sent.
        self.overdue |= self.received.count(signal.SIGINT) > 2
        if self.overdue and self._may_abandon:
            self._may_abandon = False
            raise KeyboardInterrupt

    def _insist(self) -> None:
        """Send the signal again when the grace period is over, to interrupt a job that is stuck."""
        self.overdue = True
        if sys.platform == "win32":  # where only Ctrl-C wakes a thread that sleeps
            signal.raise_signal(signal.SIGINT)
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, self.received[0])


@contextlib.contextmanager
def deferred_signals() -> Iterator[Deferral]:
    """A block in which stop signals are only noted, for the job to act on when it can."""
    deferral = Deferral()
    with _handled(deferral._receive):
        try:
            yield deferral
        finally:
            deferral._timer.cancel()
