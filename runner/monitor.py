"""What a job does around each call to a slow or paid agent: its journal, budget and transcript."""

import contextlib
import hashlib
import json
import math
import warnings
from collections.abc import Callable, Generator, Mapping
from pathlib import Path

import numpy as np

from ..agents.calls import Call, Reply
from ..agents.user import UserAgent, move_by_move
from ..support.errors import KozyriError
from ..support.plain import from_plain, to_plain
from .journal import Answer, Journal
from .match import Match
from .transcript import Transcript

_CALLS_IN_A_GAME = 50  # This is a guess, until some games have ended.
_BLANK, _LOST = "", "null"  # These stand for an empty memory, and one that is not plain data.

Asking = Generator[Call, Reply, Reply]


class OutOfCalls(KozyriError):  # noqa: N818
    """The job has made all the calls that it was allowed."""


class Budget:
    """How many more calls a job may make. `on_spend` is told of each."""

    def __init__(self, limit: int | None, on_spend: Callable[[], None]) -> None:
        self.limit, self.spent = limit, 0
        self._on_spend = on_spend
        self._games, self._calls = 1, _CALLS_IN_A_GAME

    @property
    def left(self) -> float:
        return math.inf if self.limit is None else self.limit - self.spent

    def spend(self, calls: int = 1) -> None:
        if calls > self.left:
            raise OutOfCalls(f"All {self.limit:,} calls of max_calls are spent.")
        self.spent += calls
        self._on_spend()

    def note_game(self, calls: int) -> None:
        self._games, self._calls = self._games + 1, self._calls + calls

    def affords(self, games: int) -> bool:
        """Whether so many games can probably be finished. Half a game is of no use."""
        return games * self._calls / self._games <= self.left


class Replay:
    """The journal's part in one row of a match.

    An answer that the journal has is not asked for, and it brings back the seat's memories.

    Args:
        agents: For each seat that is asked move by move, its agent's number in the journal.
        game: Text that tells this row from any other that these agents play at this table.
    """

    def __init__(
        self, journal: Journal, match: Match, row: int, agents: Mapping[int, int], game: str
    ) -> None:
        self._journal, self._match, self._row, self.agents = journal, match, row, agents
        # This digest of all that has happened in the row names the question that comes next.
        self._trail = hashlib.sha256(game.encode())
        self._stored = {seat: [_BLANK, _BLANK] for seat in agents}
        self._missed: dict[int, list[Call]] = {seat: [] for seat in agents}

    def ask(self, seat: int, call: Call, make: Callable[[Call], Asking]) -> Asking:
        question = self._trail.digest()[:16]
        if answer := self._journal.find(self.agents[seat], question):
            with self._journal.using():
                self._restore(seat, answer.memories, call)
        else:
            for missed in self._calls_to_repeat(seat):
                yield from make(missed)
            if (reply := (yield from make(call))).text is None:
                return reply
            answer = Answer(reply, self._changed_memories(seat))
            self._journal.add(self.agents[seat], question, answer)
        self._trail.update(b"?")
        return answer.reply

    def moving(self, action: int) -> None:
        self._trail.update(bytes([action]))

    def next_game(self) -> None:
        for stored in self._stored.values():
            stored[0] = _BLANK

    def _changed_memories(self, seat: int) -> tuple[str | None, ...]:
        before, memories = self._stored[seat], self._match.memories_of(self._row, seat)
        try:
            now = [json.dumps(to_plain(kept)) if kept else _BLANK for kept in memories]
        except (TypeError, ValueError, RecursionError):
            now = [_LOST, _LOST]
        self._stored[seat] = now
        return tuple(
            None if new == old != _LOST else new for new, old in zip(now, before, strict=True)
        )

    def _restore(self, seat: int, changes: tuple[str | None, ...], call: Call) -> None:
        if _LOST in changes:
            self._stored[seat] = [_LOST, _LOST]
            self._missed[seat].append(call)
            return
        self._missed[seat].clear()
        memories = self._match.memories_of(self._row, seat)
        for place, (memory, text) in enumerate(zip(memories, changes, strict=True)):
            if text is not None:
                self._stored[seat][place] = text
                memory.clear()
                memory.update(from_plain(json.loads(text)) if text else {})

    def _calls_to_repeat(self, seat: int) -> list[Call]:
        """The calls that built a memory which could not be kept. Their earlier moves stand."""
        missed, self._missed[seat] = self._missed[seat], []
        if missed:
            name = self._match.names[self._match.lineups[self._row, seat]]
            warnings.warn(
                f"{name} keeps more than plain data in its memories, so the games that were under "
                "way are shown to it again",
                stacklevel=1,
            )
        return missed


class CallMonitor:
    """The `Monitor` of one row. Each call is seeded by itself, so their order has no effect."""

    def __init__(
        self, match: Match, row: int, budget: Budget, replay: Replay | None, folder: Path | None
    ) -> None:
        self._match, self._row, self._budget, self._replay = match, row, budget, replay
        has_calls = any(move_by_move(match.agents[index]) for index in match.lineups[row])
        self._transcript = Transcript(match, row, folder) if folder and has_calls else None
        self._calls = 0

    def ask(self, index: int, seat: int, call: Call) -> Asking:
        caller = move_by_move(self._match.agents[index])
        if caller is None or caller.concurrency == 1:  # Calls that overlap share the generators.
            call = call._replace(run=_within(self.seeded(index), call.run))
        if self._replay is not None and seat in self._replay.agents:
            reply = yield from self._replay.ask(seat, call, self._make)
        else:
            reply = yield from self._make(call)
        self._calls += 0 if reply.text is None else reply.usage.calls
        if self._transcript is not None:
            self._transcript.exchange(seat, call, reply)
        return reply

    def seeded(self, index: int) -> contextlib.AbstractContextManager[None]:
        agent = self._match.agents[index]
        if not isinstance(agent, UserAgent) or agent.parts:  # Ours draw from the game's stream.
            return contextlib.nullcontext()
        return agent.seeded_for_a_call(self._match.streams(index, np.array([self._row])).seed())

    def moving(self, action: int, at_random: bool) -> None:
        if self._replay is not None:
            self._replay.moving(action)
        if self._transcript is not None:
            self._transcript.move(action, at_random)

    def game_over(self) -> None:
        if self._transcript is not None:
            self._transcript.save()

    def next_game(self) -> None:
        if self._replay is not None:
            self._replay.next_game()
        if self._transcript is not None:
            self._transcript.begin()

    def close(self) -> None:
        if self._match.done[self._row]:
            self._budget.note_game(self._calls)
        elif self._transcript is not None:  # A game that was broken off may show what went wrong.
            self._transcript.save()

    def _make(self, call: Call) -> Asking:
        if call.is_move:
            self._budget.spend()
        return (yield call)


def _within(
    block: contextlib.AbstractContextManager[None], run: Callable[[], Reply]
) -> Callable[[], Reply]:
    def call() -> Reply:
        with block:
            return run()

    return call
