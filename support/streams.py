"""Letting a job go on when its output is lost, to a closed pipe or a dropped connection."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import Any

_LOST = errno.EPIPE, errno.EINVAL if sys.platform == "win32" else errno.EIO


class _Dispensable:
    """A stream that writes to nowhere once its reader has gone."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._forgiving():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._forgiving():
            self._stream.flush()

    @contextlib.contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _LOST:
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def dispensable_streams() -> Iterator[None]:
    """A block in which neither a lost stdout or stderr nor an odd character raises an error."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    out: Any = _Dispensable(sys.stdout or io.StringIO())
    err: Any = _Dispensable(sys.stderr or io.StringIO())
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            yield
        finally:
            out.flush()
