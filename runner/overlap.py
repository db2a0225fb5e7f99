"""Many games at once, each at its own pace, with no more calls under way than their agents allow.

Games begin in order, and only as many as keep the agents busy, so the first deals end first.
Everything but the calls themselves happens in the caller's thread.
"""

import contextlib
import math
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..agents.calls import Reply
from ..support.errors import KozyriError
from ..support.randomness import seeded_globals, torch_threads
from ..support.signals import GRACE
from .budget import Budget
from .match import Match
from .stepwise import Request, Steps, Stepwise

Batch = Sequence[Match]
Place = tuple[float, float]  # the number of a batch, and of a deal in it


@dataclass(eq=False)
class _Game:
    """A row of a match, or a whole match that needs no calls."""

    place: Place
    match: Match
    row: int | None
    steps: Steps | None = None


class Overlap:
    """One job. `width` games are under way at a time, and `begin` starts each."""

    def __init__(
        self,
        batches: Iterable[Batch],
        begin: Callable[[Match, int], Stepwise],
        width: int,
        budget: Budget,
        patient: bool,
    ) -> None:
        self._batches, self._begin, self._width = enumerate(batches), begin, width
        self._budget, self._patient = budget, patient
        self._open: deque[Batch] = deque()  # not yet handed back
        self._unbegun: deque[_Game] = deque()
        self._under_way: set[_Game] = set()
        self._waiting: list[tuple[_Game, Request]] = []
        self._running: Counter[int] = Counter()  # calls, by their agent's line
        self._threads = 0
        self._handed: queue.SimpleQueue[tuple[_Game, Request] | None] = queue.SimpleQueue()
        self._arrived: queue.SimpleQueue[tuple[_Game, Request, Reply | BaseException]]
        self._arrived = queue.SimpleQueue()
        self._failure: BaseException | None = None
        self._end: Place = math.inf, math.inf  # nothing is played from here on

    def play(self, show: Callable[[int], None]) -> Generator[Batch, None, None]:
        """`show` is told how many deals of the batch that comes next are whole."""
        try:
            with torch_threads(1):
                yield from self._finished_batches(show)
        except KeyboardInterrupt as error:
            self._failure = error
        finally:
            self._wind_down()
        while self._open:
            end = _first_open_deal(batch := self._open.popleft())
            for match in batch:
                match.keep_before(end)
            if len(batch[0].rows):
                yield batch
            if batch[0].cut:
                break
        if self._failure is not None:
            raise self._failure

    def _finished_batches(self, show: Callable[[int], None]) -> Generator[Batch, None, None]:
        while True:
            if self._open and all(m.done.all() and not m.cut for m in self._open[0]):
                yield self._open.popleft()
            elif not self._begin_a_game():
                self._make_calls()
                if self._running.total():
                    self._receive(math.inf)
                elif not self._under_way and (self._failure or not self._unbegun):
                    return
            if self._open:
                show(_whole_deals(self._open[0]))

    def _begin_a_game(self) -> bool:
        while not self._failure and len(self._unbegun) < self._width and self._read_a_batch():
            pass
        if not self._unbegun or self._unbegun[0].place >= self._end:
            return False
        # The last few begin early, or they would be played while most of the lines stood idle.
        has_room = len(self._under_way) < self._width or len(self._unbegun) < self._width
        if self._under_way and not (has_room and self._budget.affords(len(self._under_way) + 1)):
            return False
        game = self._unbegun.popleft()
        game.steps = self._steps(game)
        self._under_way.add(game)
        self._resume(game, None)
        return True

    def _read_a_batch(self) -> bool:
        for number, batch in self._batches:
            games = [
                _Game((number, int(match.deal_numbers[row or 0])), match, row)
                for match in batch
                for row in (match.rows.tolist() if match.makes_calls else [None])
            ]
            self._open.append(batch)
            self._unbegun += sorted(games, key=lambda game: game.place)
            return True
        return False

    def _steps(self, game: _Game) -> Steps:
        match = game.match
        if game.row is None:
            match.run()
            return
        if game.row == 0:
            with seeded_globals(match.seeds.globals if match.seeds else 0):
                match.restart_agents(twins=True)
        player = self._begin(match, game.row)
        yield from player.steps()
        self._budget.note_game(player.calls)

    def _resume(self, game: _Game, outcome: Reply | BaseException | None) -> None:
        assert game.steps is not None
        try:
            if isinstance(outcome, BaseException):
                request = game.steps.throw(outcome)
            else:
                request = game.steps.send(outcome) if outcome else next(game.steps)
        except StopIteration:
            self._under_way.discard(game)
        except KozyriError as error:
            self._under_way.discard(game)
            self._fail(game, error)
        else:
            self._waiting.append((game, request))

    def _fail(self, game: _Game, error: KozyriError) -> None:
        """Earlier deals go on, so the job ends at the same one however the calls were timed."""
        place = game.place
        if game.row is None:  # it has cut itself
            place = place[0], max(game.match.first_open_deal(), place[1])
        if place < self._end:
            self._end = place
            if not (self._failure and error is self._budget.refusal):
                self._failure = error

    def _make_calls(self) -> None:
        waiting, self._waiting = self._waiting, []
        for game, request in waiting:
            agent = request.agent
            if game.place >= self._end:
                self._abandon(game)
            elif self._running[agent.line] >= agent.concurrency:
                self._waiting.append((game, request))
            elif request.counted and not self._budget.spend():
                self._abandon(game)
                self._fail(game, self._budget.refuse())
            elif agent.concurrency > 1:
                self._running[agent.line] += 1
                self._hand_over(game, request)
            else:  # it may hold things that belong to this thread
                with agent.seeded_for_a_call(request.seed):
                    self._call(game, request)
                    self._running[agent.line] += 1

    def _hand_over(self, game: _Game, request: Request) -> None:
        """To a daemon thread. An executor's would keep the process alive while a call hangs."""
        self._handed.put((game, request))
        if self._threads < self._running.total():
            self._threads += 1
            threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while handed := self._handed.get():
            self._call(*handed)

    def _call(self, game: _Game, request: Request) -> None:
        try:
            self._arrived.put((game, request, request.run()))
        except BaseException as error:
            self._arrived.put((game, request, error))

    def _receive(self, deadline: float) -> None:
        while time.monotonic() < deadline:
            with contextlib.suppress(queue.Empty):
                # On Windows, Ctrl-C does not end a wait.
                game, request, outcome = self._arrived.get(timeout=0.2)
                self._running[request.agent.line] -= 1
                self._resume(game, outcome)
                return

    def _abandon(self, game: _Game) -> None:
        self._under_way.discard(game)
        if game.steps is not None:
            game.steps.close()

    def _wind_down(self) -> None:
        """Calls that are under way are paid for, so a journal waits a little for their answers."""
        for _ in range(self._threads):
            self._handed.put(None)
        deadline = time.monotonic() + GRACE * self._patient
        with contextlib.suppress(KeyboardInterrupt):
            while self._running.total() and time.monotonic() < deadline:
                self._receive(deadline)
        for game in list(self._under_way):
            self._abandon(game)


def _first_open_deal(batch: Batch) -> int:
    return min(match.first_open_deal() for match in batch)


def _whole_deals(batch: Batch) -> int:
    numbers = batch[0].deal_numbers
    return len(np.unique(numbers[numbers < _first_open_deal(batch)])) * batch[0].series
