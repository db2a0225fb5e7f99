"""What a job does around each call to a slow or paid agent: its journal, budget and transcript."""

import contextlib
import hashlib
import math
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..agents.calls import Call, Reply
from ..agents.players import Player
from ..agents.user import UserAgent, move_by_move
from ..support.delta import delta, patched
from ..support.errors import KozyriError
from ..support.migrations.memories import OldMemories
from .journal import Answer, Journal
from .match import Match
from .transcript import Transcript

_CALLS_IN_A_GAME = 50  # This is a guess, until some games have ended.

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


@dataclass
class _Seat:
    """What the journal knows of a seat's memories. Its `Player` has the rest."""

    old: OldMemories = field(default_factory=OldMemories)
    has_answered: bool = False
    is_of_this_game: bool = False  # Whether its last answer is.
    missed: list[Call] = field(default_factory=list)  # Their effects were not kept.


class Replay:
    """The journal's part in one row of a match.

    An answer that the journal has is not asked for. Before the first that it lacks, the seat gets
    back its memories, and its agent all that it kept on `self`. An instance brings some of that
    from earlier rows, so its answers count only if it brings the same again.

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
        # Replies that were cut off count within their move alone, so that under a higher limit of
        # tokens the rest of the game has the same questions.
        self._cut_off = 0
        self._seats = {seat: _Seat() for seat in agents}

    def prepare(self, seat: int) -> None:
        known, player = self._seats[seat], self._match.agent_at(self._row, seat)
        if not isinstance(player, Player):  # A language model keeps nothing.
            return
        player.watch()
        if not known.has_answered:
            self._trail.update(player.begin_series())
        if player.is_behind and ((answer := self._find(seat)) is None or _is_lost(answer)):
            with self._journal.using():
                loaded = player.load(player.journaled)
                memory, series = loaded if player.journaled else known.old.values()
            if known.has_answered:
                self._match.remind(self._row, seat, memory if known.is_of_this_game else {}, series)

    def ask(self, seat: int, call: Call, make: Callable[[Call], Asking]) -> Asking:
        known = self._seats[seat]
        if (answer := self._find(seat, call.limit)) is None:
            while known.missed:  # Their earlier moves stand.
                yield from make(known.missed.pop(0))
            if (reply := (yield from make(call))).text is None:
                return reply
            answer = Answer(reply, self._change(seat))
            self._journal.add(self.agents[seat], self._question, answer, call.limit)
        elif _is_lost(answer):
            known.missed.append(call)
        else:
            self._pass_over(seat, answer)
        known.has_answered = known.is_of_this_game = True
        if answer.reply.is_cut:
            self._cut_off += 1
        else:
            self._trail.update(b"?")
        return answer.reply

    def moving(self, action: int) -> None:
        self._trail.update(bytes([action]))
        self._cut_off = 0

    def next_game(self) -> None:
        for known in self._seats.values():
            known.is_of_this_game = False
            known.old.next_game()

    @property
    def _question(self) -> bytes:
        return self._trail.digest()[:16] + bytes(self._cut_off)

    def _find(self, seat: int, limit: float = math.inf) -> Answer | None:
        return self._journal.find(self.agents[seat], self._question, limit)

    def _pass_over(self, seat: int, answer: Answer) -> None:
        """Note what an answer changed, which the agent has not been asked for."""
        known, player = self._seats[seat], self._match.agent_at(self._row, seat)
        if isinstance(player, Player):
            with self._journal.using():
                known.old.update(answer.memories)
                if answer.state is not None:
                    player.journaled = patched(player.journaled, answer.state)
            player.is_behind, known.missed = True, []

    def _change(self, seat: int) -> bytes | None:
        if not isinstance(player := self._match.agent_at(self._row, seat), Player):
            return None
        before, now = player.journaled, player.save(*self._match.memories_of(self._row, seat))
        player.journaled = now
        return None if now == before else delta(before, now)


def _is_lost(answer: Answer) -> bool:
    return OldMemories.are_lost(answer.memories)


class CallMonitor:
    """The `Monitor` of one row. Each call is seeded by itself, so their order has no effect."""

    def __init__(
        self, match: Match, row: int, budget: Budget, replay: Replay | None, folder: Path | None
    ) -> None:
        self._match, self._row, self._budget, self._replay = match, row, budget, replay
        has_calls = any(move_by_move(match.agents[index]) for index in match.lineups[row])
        self._transcript = Transcript(match, row, folder) if folder and has_calls else None
        self._calls = 0

    def prepare(self, seat: int) -> None:
        if self._replay is not None and seat in self._replay.agents:
            self._replay.prepare(seat)

    def ask(self, index: int, seat: int, call: Call) -> Asking:
        call = call._replace(run=_within(self.seeded(index, seat), call.run))
        if self._replay is not None and seat in self._replay.agents:
            reply = yield from self._replay.ask(seat, call, self._make)
        else:
            reply = yield from self._make(call)
        self._calls += 0 if reply.text is None else reply.usage.calls
        if self._transcript is not None:
            self._transcript.exchange(seat, call, reply)
        return reply

    def seeded(self, index: int, seat: int) -> contextlib.AbstractContextManager[None]:
        agent = self._match.agent_at(self._row, seat)
        if not isinstance(agent, UserAgent) or not agent.needs_seeds:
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
        reply = yield call
        if call.is_move and not reply.usage.calls:  # The service refused it, so nothing was paid.
            self._budget.spend(-1)
        return reply


def _within(
    block: contextlib.AbstractContextManager[None], run: Callable[[], Reply]
) -> Callable[[], Reply]:
    def call() -> Reply:
        with block:
            return run()

    return call
