"""Warnings that stay with a result. Python's own are shown once in a process, and then forgotten.

`warnings.catch_warnings` is no way to collect them, as it catches those of all threads at once.
"""

import contextlib
import contextvars
import functools
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .errors import printable

Heard = dict[str, type[Warning]]  # Each text has a category that any process can import.

_MOST = 50  # An agent may warn in other words at every move.
_ABOUT_CODE = (
    DeprecationWarning,
    PendingDeprecationWarning,
    FutureWarning,
    ImportWarning,
    ResourceWarning,
)
_ANY_TEXT = "(?#kozyri)"  # This pattern tells our filter from the user's.


class KozyriWarning(UserWarning):
    """A result is right, but may surprise."""


class _Listener:
    def __init__(self, quiet: bool) -> None:
        self.quiet, self.heard, self.shown = quiet, Heard(), set[str]()


_listeners: contextvars.ContextVar[tuple[_Listener, ...]]
_listeners = contextvars.ContextVar("listeners", default=())
_lock, _hooks, _in_all_threads = threading.Lock(), contextlib.ExitStack(), set[_Listener]()


def warn(message: str) -> None:
    """Warn as Python does. The result that is being made keeps it, whatever the filters say."""
    _note(text := printable(message), KozyriWarning)
    warnings.warn(text, KozyriWarning, stacklevel=3)


def say(line: str) -> None:
    """Tell of what costs money or time, even without `progress`. No result keeps it."""
    print(printable(line), file=sys.stderr, flush=True)


def warn_again(found: Mapping[str, type[Warning]]) -> None:
    """Pass on what a worker has heard."""
    for text, category in found.items():
        if category is KozyriWarning:
            warn(text)
        else:
            warnings.warn(text, category, stacklevel=1)


def heard() -> list[str]:
    """The warnings so far in the innermost block of `listening`."""
    return [text for listener in _listeners.get()[-1:] for text in list(listener.heard)]


@contextlib.contextmanager
def listening(quiet: bool = False) -> Iterator[Heard]:
    """A block, or a function, that notes its own warnings. Unless `quiet`, each is shown once.

    Those of users' code count too, unless a filter ignores them.
    """
    token = _listeners.set((*_listeners.get(), listener := _Listener(quiet)))
    with _lock:
        _in_all_threads.add(listener)
        _hook()
    try:
        yield listener.heard
    finally:
        _listeners.reset(token)
        with _lock:
            _in_all_threads.remove(listener)
            if not _in_all_threads:
                _hooks.close()


def _hook() -> None:
    """Have every warning sent to `_show`. The filter comes last, so the user's own still hold."""
    known = list(warnings.filters)
    warnings.filterwarnings("always", _ANY_TEXT, append=True)
    if getattr(before := warnings.showwarning, "func", None) is not _show:
        warnings.showwarning = hook = functools.partial(_show, before)
        _hooks.callback(_unhook, hook, before, warnings.filters[len(known) :])


def _unhook(hook: object, before: Any, filters: Any) -> None:
    if warnings.showwarning is hook:
        warnings.showwarning = before
    warnings.filters = [each for each in warnings.filters if each not in filters]


def _show(show: Callable[..., None], message: Any, category: Any, *more: Any, **named: Any) -> None:
    if listeners := _listeners.get():
        text, outermost = str(message), listeners[0]
        if not issubclass(category, _ABOUT_CODE):
            _note(text, category)
        if text in outermost.shown or any(listener.quiet for listener in listeners):
            return
        outermost.shown.add(text)
    # `show` may lead to an older hook, which must not take this for a repeat.
    contextvars.Context().run(show, message, category, *more, **named)


def _note(text: str, category: type[Warning]) -> None:
    known = next(kind for kind in category.__mro__ if kind.__module__ in ("builtins", __name__))
    for listener in _listeners.get():
        if known is KozyriWarning or len(listener.heard) < _MOST:
            listener.heard.setdefault(text, known)
