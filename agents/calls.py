"""Asking an agent move by move: a move as the calls that it takes, and making those calls.

A move is a *dialogue*: a generator that yields each call and is sent its reply. Whoever drives it
can count the calls, answer them from a journal, or let many be under way at once.
"""

import asyncio
import contextlib
import contextvars
import math
import operator
import os
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from ..engine.turn import Turn

MAX_CONCURRENCY = 1024


class Usage(NamedTuple):
    """What an agent's moves took.

    Attributes:
        calls: The requests that were answered, even with an illegal move or an empty reply.
        retries: The requests that had to be made again.
        prompt_tokens: As the service counted them.
        completion_tokens: As the service counted them.
        illegal_moves: The moves that were replaced by random ones.
    """

    calls: int = 0
    retries: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    illegal_moves: int = 0

    @classmethod
    def of(cls, counts: Iterable[float]) -> "Usage":
        return cls(*map(int, counts))

    def plus(self, other: "Usage") -> "Usage":
        return Usage(*map(operator.add, self, other))


class Reply(NamedTuple):
    """What a call gave. `reasoning` is what a model said apart from its text.

    A reply whose `text` is None was the service's failure, and `reasoning` says which. Its usage is
    then added to that of the next reply that has a text.
    """

    text: str | None
    usage: Usage = Usage(calls=1)
    reasoning: str = ""
    model: str = ""  # as the service reported it
    is_cut: bool = False  # at the limit of tokens


class Call(NamedTuple):
    """One call to an agent. `instructions` and `question` are what a model is sent."""

    run: Callable[[], Reply]
    instructions: str = ""
    question: str = ""
    is_move: bool = True  # Only moves count towards `max_calls`; `game_over` does not.
    limit: float = math.inf  # on the tokens of the reply


# A dialogue returns a legal action, or None for a random one.
Dialogue: TypeAlias = Generator[Call, Reply, int | None]


class Speaker(ABC):
    """An agent whose move may take several calls, or none. It is seated inside a `UserAgent`."""

    @abstractmethod
    def dialogue(self, turn: "Turn") -> Dialogue:
        """Its move. Only the calls may have effects, as it is run again on a journal's replies."""


class Dispatcher:
    """Makes the calls of dialogues, with no more under way for an agent than it allows.

    Only the calls themselves run in other threads. A call's exception is thrown into its dialogue.
    """

    def __init__(self) -> None:
        self._limits: dict[int, int] = {}
        self._running: Counter[int] = Counter()
        self._waiting: dict[int, deque[Dialogue]] = defaultdict(deque)
        self._threads = 0
        self._to_call: queue.SimpleQueue[tuple[int, Dialogue, Call] | None] = queue.SimpleQueue()
        self._answered: queue.SimpleQueue[tuple[int, Dialogue, Reply | BaseException]]
        self._answered = queue.SimpleQueue()

    @property
    def busy(self) -> bool:
        """Whether a call is under way."""
        return self._running.total() > 0

    def start(self, dialogue: Dialogue, source: int, concurrency: int) -> None:
        """Begin a dialogue once fewer than `concurrency` of this `source` are under way.

        With a concurrency of 1 it runs to its end here, since the agent may not be thread-safe.
        """
        if concurrency == 1:
            call = _resume(dialogue, None)
            while call is not None:
                call = _resume(dialogue, _outcome_of(call))
        else:
            self._limits[source] = concurrency
            self._waiting[source].append(dialogue)
            self._start_waiting(source)

    def wait(self) -> None:
        """Wait for one reply, and let its dialogue go on."""
        for source, dialogue, outcome in self._replies(math.inf):
            self._hand_over(source, dialogue, _resume(dialogue, outcome))
            self._start_waiting(source)
            return

    def close(self, patience: float = 0) -> None:
        """Make no more calls. Replies that come within `patience` seconds are still delivered."""
        for _ in range(self._threads):
            self._to_call.put(None)
        for _, dialogue, outcome in self._replies(time.monotonic() + patience):
            if isinstance(outcome, Reply):
                _resume(dialogue, outcome)

    def _start_waiting(self, source: int) -> None:
        while self._waiting[source] and self._running[source] < self._limits[source]:
            dialogue = self._waiting[source].popleft()
            self._hand_over(source, dialogue, _resume(dialogue, None))

    def _hand_over(self, source: int, dialogue: Dialogue, call: Call | None) -> None:
        if call is None:
            return
        self._running[source] += 1
        self._to_call.put((source, dialogue, call))
        if self._threads < self._running.total():
            self._threads += 1
            # An executor's threads would keep the process alive while a call hangs.
            in_context = contextvars.copy_context().run  # Its warnings then reach the result.
            threading.Thread(target=in_context, args=[self._serve], daemon=True).start()

    def _serve(self) -> None:
        for source, dialogue, call in iter(self._to_call.get, None):
            self._answered.put((source, dialogue, _outcome_of(call)))

    def _replies(self, deadline: float) -> Iterator[tuple[int, Dialogue, Reply | BaseException]]:
        while self.busy and time.monotonic() < deadline:
            with contextlib.suppress(queue.Empty):
                reply = self._answered.get(timeout=0.2)  # On Windows, Ctrl-C does not end a wait.
                self._running[reply[0]] -= 1
                yield reply


def _outcome_of(call: Call) -> Reply | BaseException:
    try:
        return call.run()
    except BaseException as error:
        return error


def _resume(dialogue: Dialogue, outcome: Any) -> Call | None:
    """Give a dialogue the outcome of its last call, and return its next call, if it has one."""
    try:
        if isinstance(outcome, BaseException):
            return dialogue.throw(outcome)
        return dialogue.send(outcome)
    except StopIteration:
        return None


def awaited(value: Any, loop: str = "agents") -> Any:
    """What an `async` method gives, once it is done. Anything else is returned as it is."""
    if not hasattr(value, "__await__"):
        return value
    future = asyncio.run_coroutine_threadsafe(_settled(value), _loop(loop))
    done: queue.SimpleQueue[object] = queue.SimpleQueue()
    future.add_done_callback(done.put)
    try:
        while not future.done():  # A wait on the future itself would lend the global generators.
            with contextlib.suppress(queue.Empty):
                done.get(timeout=0.2)
        result, error = future.result()
    finally:
        future.cancel()
    if isinstance(error, asyncio.CancelledError):
        raise RuntimeError("the call was cancelled") from error
    if error is not None:
        raise error
    return result


async def _settled(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await awaitable, None
    except BaseException as error:  # `sys.exit` in a task would end the loop for good.
        return None, error


_loops: dict[tuple[int, str], asyncio.AbstractEventLoop] = {}


def _loop(name: str) -> asyncio.AbstractEventLoop:
    """The process's event loop of that name. Async clients stay bound to the first that they meet.

    It has a thread of its own, because a notebook's thread already runs a loop. A fork has none of
    its parent's threads, so it needs new loops.
    """
    if (key := (os.getpid(), name)) not in _loops:
        new = asyncio.new_event_loop()
        if _loops.setdefault(key, new) is new:
            threading.Thread(target=new.run_forever, name=f"kozyri-{name}", daemon=True).start()
        else:
            new.close()
    return _loops[key]
