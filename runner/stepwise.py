"""One row of a match, played by itself. It pauses at each call that its agents need."""

import contextlib
import hashlib
import json
import warnings
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from ..agents.calls import Call, Reply, Usage
from ..agents.user import UserAgent, calling
from ..engine.turn import Memory
from ..support.plain import from_plain, to_plain
from .journal import Entry, Journal
from .loop import NOBODY
from .match import Match
from .transcript import Transcript

_BLANK, _LOST = "", "null"  # in place of a memory's JSON: it is empty, or more than plain data


class Request(NamedTuple):
    agent: UserAgent
    run: Callable[[], Reply]
    seed: int  # for its generators, if the call has them to itself
    counted: bool  # against the budget: a move is, and `game_over` is not


Steps: TypeAlias = Generator[Request, Reply, None]


class Keeping(NamedTuple):
    """Where a row's answers are kept."""

    journal: Journal
    agents: Mapping[int, int]  # by seat: the number of its agent in the journal
    game: str  # tells it from any other game that these agents play at this table


class Stepwise:
    """An answer that the journal has is not asked for, and brings back the seat's memories."""

    def __init__(
        self, match: Match, row: int, keeping: Keeping | None, transcripts: Path | None
    ) -> None:
        self._match, self._row, self._rows = match, row, np.array([row])
        self._keeping, self._folder = keeping, transcripts
        self._transcript: Transcript | None = None
        # Of all that has happened in the row, so it names the question that comes next.
        self._trail = hashlib.sha256(keeping.game.encode() if keeping else b"")
        seats = range(match.rules.players)
        self._stored = [[_BLANK, _BLANK] for _ in seats]
        self._missed: list[list[Request]] = [[] for _ in seats]  # since a memory was lost
        self.calls = 0

    def steps(self) -> Steps:
        match, row = self._match, self._row
        while not match.done[row]:
            with self._transcribed():
                while (index := int(match.waiting_for[row])) != NOBODY:
                    yield from self._move(index)
            for seat, index in enumerate(match.lineups[row].tolist()):
                if match.agents[index].hears_endings:
                    yield from self._tell_ending(index, seat)
                self._stored[seat][0] = _BLANK
            match.close_games(slice(row, row + 1))

    def _move(self, index: int) -> Steps:
        match, rows = self._match, self._rows
        answers: list[int | None] = []
        if agent := calling(match.agents[index]):
            with match.blaming(index, self._row):
                answers.append((yield from self._converse(agent, index)))
        with self._seeded_for(index) if not agent else contextlib.nullcontext():
            actions = match.decide(index, rows, answers)
        if self._transcript:
            self._transcript.move(int(actions[0]), at_random=answers == [None])
        self._trail.update(bytes(actions.tolist()))
        match.advance(rows, actions)

    def _converse(self, agent: UserAgent, index: int) -> Generator[Request, Reply, int | None]:
        match, seat = self._match, int(self._match.states["mover"][self._row])
        dialogue = agent.dialogue(next(match.questions(agent, self._rows)))
        try:
            call = next(dialogue)
            while True:
                reply = yield from self._ask(seat, self._request(agent, index, call, counted=True))
                if reply.text is not None:
                    self.calls += reply.usage.calls
                    match.count(self._rows, [reply.usage])
                if self._transcript:
                    self._transcript.exchange(seat, call, reply)
                call = dialogue.send(reply)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]

    def _tell_ending(self, index: int, seat: int) -> Steps:
        agent = self._match.agents[index]
        ending = self._match.ending(self._row, seat)

        def tell() -> Reply:
            agent.game_over(ending)
            return Reply("", Usage())

        with self._match.blaming(index, self._row):
            if caller := calling(agent):
                yield from self._ask(seat, self._request(caller, index, Call(tell), counted=False))
            else:
                with self._seeded_for(index):
                    tell()

    def _request(self, agent: UserAgent, index: int, call: Call, counted: bool) -> Request:
        return Request(agent, call.run, self._match.streams(index, self._rows).seed(), counted)

    def _ask(self, seat: int, request: Request) -> Generator[Request, Reply, Reply]:
        if self._keeping is None:
            return (yield request)
        journal, agent = self._keeping.journal, self._keeping.agents[seat]
        question = self._trail.digest()[:16]
        if entry := journal.find(agent, question):
            with journal.using():
                self._restore(seat, entry.memories, request)
        else:
            yield from self._catch_up(seat)
            if (reply := (yield request)).text is None:
                return reply
            journal.add(agent, question, entry := Entry(reply, self._changes(seat)))
        self._trail.update(b"?")
        return entry.reply

    def _memories(self, seat: int) -> tuple[Memory, Memory]:
        match, row = self._match, self._row
        return match.memories(row).setdefault(seat, {}), match.series_memory(row, seat)

    def _changes(self, seat: int) -> tuple[str | None, ...]:
        before = self._stored[seat]
        try:
            now = [json.dumps(to_plain(kept)) if kept else _BLANK for kept in self._memories(seat)]
        except (TypeError, ValueError, RecursionError):
            now = [_LOST, _LOST]
        self._stored[seat] = now
        return tuple(
            None if new == old != _LOST else new for new, old in zip(now, before, strict=True)
        )

    def _restore(self, seat: int, changes: tuple[str | None, ...], request: Request) -> None:
        if _LOST in changes:
            self._stored[seat] = [_LOST, _LOST]
            self._missed[seat].append(request)
            return
        self._missed[seat].clear()
        for place, (memory, text) in enumerate(zip(self._memories(seat), changes, strict=True)):
            if text is not None:
                self._stored[seat][place] = text
                memory.clear()
                memory.update(from_plain(json.loads(text)) if text else {})

    def _catch_up(self, seat: int) -> Steps:
        """Make again the calls that built a memory which could not be kept. Their moves stand."""
        missed, self._missed[seat] = self._missed[seat], []
        if missed:
            warnings.warn(
                f"{missed[0].agent.name} keeps more than plain data in its memories, so the games "
                "that were under way are shown to it again",
                stacklevel=1,
            )
        for request in missed:  # noqa: UP028 (a list cannot be sent the replies)
            yield request

    def _seeded_for(self, index: int) -> contextlib.AbstractContextManager[None]:
        agent = self._match.agents[index]
        if not isinstance(agent, UserAgent) or agent.parts:  # ours draw from the game's stream
            return contextlib.nullcontext()
        return agent.seeded_for_a_call(self._match.streams(index, self._rows).seed())

    @contextlib.contextmanager
    def _transcribed(self) -> Generator[None, None, None]:
        """A game that is broken off is written too, since it may show what went wrong."""
        lineup = self._match.lineups[self._row]
        if self._folder is None or not any(calling(self._match.agents[i]) for i in lineup):
            yield
            return
        self._transcript = Transcript(self._match, self._row)
        try:
            yield
        finally:
            self._transcript.save(self._folder)
