"""A move as the calls that it takes, so that whoever asks can overlap, count and keep them."""

import asyncio
import functools
import inspect
import operator
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Generator, Iterable
from typing import Any, NamedTuple, TypeAlias

from ..engine.turn import Turn

MAX_CONCURRENCY = 1024


class Usage(NamedTuple):
    """What an agent's moves took."""

    calls: int = 0
    retries: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    illegal_moves: int = 0  # that were replaced by random ones

    @classmethod
    def of(cls, counts: Iterable[float]) -> "Usage":
        return cls(*map(int, counts))

    def plus(self, other: "Usage") -> "Usage":
        return Usage(*map(operator.add, self, other))


class Reply(NamedTuple):
    """With no `text`, the call was wasted, and `reasoning` says why. The next counts for both."""

    text: str | None
    usage: Usage = Usage(calls=1)
    reasoning: str = ""  # that a model gave apart from its text


class Call(NamedTuple):
    run: Callable[[], Reply]
    instructions: str = ""  # these two are what a model was sent, for transcripts
    question: str = ""


# Yields calls and is sent their replies. It returns a legal action, or None for a random one.
Dialogue: TypeAlias = Generator[Call, Reply, int | None]


class Speaker(ABC):
    """An agent whose move may take several calls, or none, and keeps no memory.

    A `UserAgent` seats it.
    """

    @abstractmethod
    def dialogue(self, turn: Turn) -> Dialogue:
        """It may be run again on replies from a journal, so only its calls may have effects."""


def converse(dialogue: Dialogue) -> tuple[int | None, Usage]:
    """Make the calls of one move, here and now."""
    usage: Usage | None = None
    try:
        call = next(dialogue)
        while True:
            if (reply := call.run()).text is not None:
                usage = reply.usage if usage is None else usage.plus(reply.usage)
            call = dialogue.send(reply)
    except StopIteration as stop:
        return stop.value, usage or Usage()


def awaited(value: Any) -> Any:
    """What an `async` method gives, once it is done. Anything else is returned as it is."""
    if isinstance(value, str | int) or not inspect.isawaitable(value):
        return value
    with _starting:
        future = asyncio.run_coroutine_threadsafe(_outcome(value), _loop())
    try:
        result, error = future.result()
    finally:
        future.cancel()
    if isinstance(error, asyncio.CancelledError):
        raise RuntimeError("the call was cancelled") from error
    if error is not None:
        raise error
    return result


async def _outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await awaitable, None
    except BaseException as error:  # `sys.exit` in a task would end the loop for good
        return None, error


_starting = threading.Lock()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process, since async clients stay bound to the first that they meet.

    It has a thread of its own, because a notebook's thread already runs a loop.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="kozyri-async", daemon=True).start()
    return loop
