"""Ctrl-C, SIGTERM, Ctrl-Break and a lost terminal as one request: stop, and keep the work."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator

_NAMES = "SIGINT", "SIGTERM", "SIGBREAK" if sys.platform == "win32" else "SIGHUP"
STOP_SIGNALS = [getattr(signal, name) for name in _NAMES]
GRACE = 5.0  # seconds; torchrun kills 30 s after its SIGTERM, and `docker stop` after 10 s


class Stopped(KeyboardInterrupt):
    """The job was asked to stop. The message says what it has saved."""


@contextlib.contextmanager
def _handled(handler: Callable[[int], None]) -> Iterator[None]:
    before = {}
    if threading.current_thread() is threading.main_thread():
        for number in STOP_SIGNALS:
            if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                before[number] = signal.signal(number, lambda number, _: _note(number, handler))
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, signal.SIG_DFL if old is None else old)


_latest: list[int] = [signal.SIGINT]


def _note(number: int, handler: Callable[[int], None]) -> None:
    _latest[0] = number
    handler(number)


def stop_status() -> int:
    """The exit status of a process that the latest signal has stopped."""
    return 128 + _latest[0]


def interrupting_signals() -> contextlib.AbstractContextManager[None]:
    """A block in which every stop signal acts as Ctrl-C does."""
    _latest[0] = signal.SIGINT

    def interrupt(_: int) -> None:
        raise KeyboardInterrupt

    return _handled(interrupt)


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
