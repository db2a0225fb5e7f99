"""Keeping other processes out of a file or a folder, with a hold that ends with this process.

Some clusters' file systems have no locks. There the hold is a lease: a file that its holder keeps
touching, and that a process on any machine may take over once that has stopped.
"""

import _thread
import contextlib
import errno
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

from .errors import KozyriError
from .warning import say

_LEASE_SECONDS = 20.0  # All processes must agree on it, whatever their release.
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP


class InUse(KozyriError):  # noqa: N818
    """Another process holds it."""


@contextlib.contextmanager
def locked(mark: Path, refusal: str) -> Iterator[Callable[[], None]]:
    """Hold `mark`, or raise `InUse` with the refusal. Any other file made starts with its name.

    A process that was suspended may have lost a lease. It is soon interrupted, and the function
    that this yields raises `InUse` at once, so call that before a write.
    """
    confirm = None
    with contextlib.ExitStack() as held:
        try:
            mark.parent.mkdir(parents=True, exist_ok=True)
            if _has_locks(mark.parent):
                held.enter_context(filelock.FileLock(mark, timeout=0))
            else:
                confirm = held.enter_context(_leased(mark))
        except filelock.Timeout:
            raise InUse(refusal) from None
        except OSError as error:
            raise KozyriError(f"cannot write in {mark.parent}: {error.strerror}") from error
        yield confirm or (lambda: None)


@contextlib.contextmanager
def database(path: Path, **options: Any) -> Iterator[sqlite3.Connection]:
    """A connection. Where SQLite cannot lock its file, a lease keeps other processes out."""
    with contextlib.ExitStack() as held:
        if _has_locks(path.parent):
            connection = sqlite3.connect(path, timeout=1, **options)
        else:
            refusal = f"cannot use {path}: another command is using it"
            held.enter_context(locked(path.with_name(f".{path.name}"), refusal))
            address = f"{path.absolute().as_uri()}?vfs=unix-none"
            connection = sqlite3.connect(address, uri=True, **options)
        yield held.enter_context(contextlib.closing(connection))


def _has_locks(folder: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".lock") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in _NO_LOCKS
    return True


@contextlib.contextmanager
def _leased(mark: Path) -> Iterator[Callable[[], None]]:
    file, beat = mark.with_name(f"{mark.name}.lease"), _LEASE_SECONDS / 10
    lost = f"another process took over {file} while this one stood still, so this one stops"

    def stop(loss: filelock.LeaseCompromise) -> None:
        if loss.reason != "refresh-failed":
            say(lost)
            _thread.interrupt_main()

    def confirm() -> None:
        with contextlib.suppress(FileNotFoundError):
            if str(lease.token).encode() in file.read_bytes():
                return
        raise InUse(lost)

    lease = filelock.SoftFileLease(
        file, lease_duration=_LEASE_SECONDS, heartbeat_interval=beat, on_compromise=stop
    )
    try:
        lease.acquire(timeout=0)
    except filelock.Timeout:
        say(f"Waiting {_LEASE_SECONDS:.0f} s to see whether the holder of {file} is still running.")
        lease.acquire(timeout=1.2 * _LEASE_SECONDS, poll_interval=beat / 4)
    try:
        yield confirm
    finally:
        lease.release()
