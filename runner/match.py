"""A match: many dealt games between seated agents, each played to its end.

Agents that take batches move in all their games at once. An agent that is asked move by move has a
dialogue for each game, and the answers that have come are played together.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..agents.base import Agent
from ..agents.calls import Call, Dialogue, Dispatcher, Reply, Usage
from ..agents.players import plays_one_game
from ..agents.user import Answered, UserAgent, move_by_move
from ..engine.cards import names
from ..engine.deal import deal_shuffled
from ..engine.moves import next_dealer
from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.state import OVER, Array, derive_seed
from ..support.errors import AgentError, KozyriError
from ..support.jit import jit
from ..support.randomness import seeded_globals, torch_threads
from .runner import NOBODY, Runner, play_logged

_NO_USAGE, _ILLEGAL = Usage(), Usage._fields.index("illegal_moves")
_STEP = np.uint64(0x9E3779B97F4A7C15)
_DRAW_BITS = 20  # They number the draws within one move.


class Seeds(NamedTuple):
    globals: int  # It seeds the generators of Python, NumPy and torch.
    agents: Sequence[int]


class Monitor(Protocol):
    """Follows one row of a match, and stands between it and its agents' calls."""

    def prepare(self, seat: int) -> None:
        """This seat is about to be handed its memories, and asked."""

    def ask(self, index: int, seat: int, call: Call) -> Generator[Call, Reply, Reply]:
        """The reply to a call to agent `index`. It yields the calls that must really be made."""

    def seeded(self, index: int, seat: int) -> contextlib.AbstractContextManager[None]:
        """A block in which a user's agent draws numbers that depend on this game alone."""

    def moving(self, action: int, at_random: bool) -> None:
        """This move is about to be played."""

    def game_over(self) -> None:
        """The row's game is over, and all have heard how it ended."""

    def next_game(self) -> None:
        """The row has been dealt the next game of its series."""

    def close(self) -> None:
        """The row is over, or has been cut off."""


class Match(Runner):
    """A series of games in each row. Every game is played out, or short ones would be favoured.

    `run` plays all rows at once. A scheduler may instead `run_row` after row, or `begin` them a few
    at a time and call `play_on` as replies come. If any agent is asked move by move, the others
    draw from a stream for each game, so that the games are the same either way.

    Args:
        states: (rows,) undealt games, each with its own random stream.
        lineups: (rows, players) the index of the agent in each seat.
        deal_numbers: (rows,) the first deal of each row, in rising order.

    Attributes:
        kept: How many of the first rows count. After a failure the others are not played on.
        done: (rows,) whether the row's series is over.
        can_play_on: Whether `play_on` has anything to do.
        failures: The errors that a scheduler has not yet taken, each with its deal.
    """

    def __init__(
        self,
        rules: Rules,
        agents: Sequence[Agent],
        names: Sequence[str],
        seeds: Seeds,
        states: Array,
        lineups: Array,
        deal_numbers: Array,
        series: int = 1,
        keep_moves: bool = False,
    ) -> None:
        super().__init__(rules, agents, states, keep_moves)
        self.names, self.seeds, self.series = names, seeds, series
        self.lineups, self.deal_numbers = np.ascontiguousarray(lineups, np.int64), deal_numbers
        self.seated: list[int] = np.unique(self.lineups).tolist()
        self.makes_calls = any(move_by_move(agents[index]) for index in self.seated)
        self.is_serial = any(plays_one_game(agents[index]) for index in self.seated)
        self.kept, self.done = len(states), np.zeros(len(states), np.bool_)
        self.failures: list[tuple[int, KozyriError]] = []
        self.monitors: dict[int, Monitor] = {}
        self.can_play_on = False
        self._dispatcher = Dispatcher()
        self._in_play = np.zeros(len(states), np.bool_)  # Begun, not done, and not in a dialogue.
        self._answers: dict[int, list[tuple[int, int | None, Usage]]] = defaultdict(list)
        self._told: dict[int, int] = {}  # The last seat of each row that has heard the ending.
        self._usage = np.zeros((*self.lineups.shape, len(Usage._fields)), np.int64)
        self.decks = np.empty((len(states), len(rules.cards)), np.int8)
        deal_shuffled(self.states, self.decks)
        self.deals += 1

    def run(self) -> None:
        """Play all rows side by side. Agents' calls are made one at a time, in this thread."""
        with torch_threads(1), self._seeded():
            self._restart_agents()
            self._resume(self.rows[: self.kept])
            self.play_on()

    def run_row(self, row: int) -> None:
        """Play one row to its end, after `share`."""
        with seeded_globals(derive_seed(self.seeds.globals, row)):
            self._resume(np.array([row]))
            self.play_on()

    def share(self, dispatcher: Dispatcher) -> None:
        """Get ready to be played beside other matches, with its own copies of the agents."""
        self._dispatcher = dispatcher
        for index in self.seated:
            self.agents[index] = self.agents[index].twin()
        with self._seeded():
            self._restart_agents()

    def begin(self, row: int, monitor: Monitor) -> None:
        self.monitors[row], self.can_play_on = monitor, True
        self._resume(np.array([row]))

    def play_on(self) -> None:
        """Play until every row that has begun is done, or waits for a reply."""
        while True:
            self.can_play_on = False
            for index in list(self._answers):
                self._play_answers(index)
            self.ask_agents()
            over = np.flatnonzero(self._in_play & (self.states["phase"] == OVER))
            if len(over := self._tell_endings(over)):
                self._close_games(over)
            elif not self.can_play_on:
                return

    def cut(self, deal: float) -> None:
        """Drop the rows of this deal and of later ones."""
        self.kept = min(self.kept, int(np.searchsorted(self.deal_numbers, deal)))
        self.waiting_for[self.kept :], self._in_play[self.kept :] = NOBODY, False
        for row in [row for row in self.monitors if row >= self.kept]:
            self.monitors.pop(row).close()

    def give_up(self) -> None:
        """No more calls are under way, so the players of the rows that were cut off can leave."""
        for row in [*self._players]:
            with contextlib.suppress(KozyriError):
                self.dismiss(row)

    def first_open_deal(self) -> float:
        """The first deal that has not been played out, or infinity."""
        whole = self.done & (self.rows < self.kept)
        return np.inf if whole.all() else int(self.deal_numbers[whole.argmin()])

    @property
    def usage(self) -> Array:
        """(kept rows, agents, the fields of `Usage`)."""
        rows = self.rows[: self.kept]
        usage = np.zeros((len(rows), len(self.agents), len(Usage._fields)), np.int64)
        np.add.at(usage, (rows[:, None], self.lineups[rows]), self._usage[rows])
        return usage

    def record(self, row: int) -> Record:
        """The record of the game in a row, if the moves were kept."""
        seated, state = tuple(self.names[agent] for agent in self.lineups[row]), self.states[row]
        moves = names(self.log[row, : state["moves"], -1])
        return Record(self.rules, names(self.decks[row]), int(state["dealer"]), moves, seated)

    def deal_in(self, row: int) -> int:
        """The number of the deal that is now in this row."""
        return int(self.deal_numbers[row] + self.deals[row] - 1)

    def agent_at(self, row: int, seat: int) -> Agent:
        """Who has a seat. A user's agent that is asked move by move has a player in each."""
        agent = self.agents[self.lineups[row, seat]]
        return self.player(caller, row, seat) if (caller := move_by_move(agent)) else agent

    def streams(self, index: int, rows: Array) -> "GameStreams":
        seed = self.seeds.agents[index]
        return GameStreams(seed, self.states, rows, lambda: self.observe(rows)[1])

    def _seeded(self) -> contextlib.AbstractContextManager[None]:
        """Built-in agents leave the global generators alone, and so wait for no other thread."""
        if any(self.agents[index].runs_users_code for index in self.seated):
            return seeded_globals(self.seeds.globals)
        return contextlib.nullcontext()

    def _restart_agents(self) -> None:
        for index in self.seated:
            try:
                self.agents[index].restart(self.seeds.agents[index])
            except KozyriError as error:
                self._fail(error, index, 0)
                return

    def _resume(self, rows: Array) -> None:
        """Let these freshly dealt rows be played."""
        self._in_play[rows] = True
        self.waiting_for[rows] = self.lineups[rows, self.states["mover"][rows]]

    def _move(self, index: int, rows: Array) -> None:
        agent = self.agents[index]
        if caller := move_by_move(agent):
            self.waiting_for[rows], self._in_play[rows] = NOBODY, False
            for row in rows.tolist() if self.monitors else ():
                self.monitors[row].prepare(int(self.states["mover"][row]))
            turns = self._turns(rows) if caller.needs_turns else None
            questions = caller.observations(*self.observe(rows)) if turns is None else turns
            seats = self.states["mover"][rows].tolist()
            source, limit = caller.source_id, caller.concurrency
            for row, seat, question in zip(rows.tolist(), seats, questions, strict=True):
                dialogue = self._ask_for_move(index, caller, row, seat, question)
                self._dispatcher.start(dialogue, source, limit)
            self._play_answers(index)
        elif self.monitors and isinstance(agent, UserAgent) and not agent.parts:
            # Its own random numbers must not depend on which games happen to be under way.
            for row in rows.tolist():
                if row < self.kept:
                    with self.monitors[row].seeded(index, self.states["mover"][row]):
                        self._decide(index, agent, np.array([row]))
        else:
            self._decide(index, agent, rows)

    def _play_answers(self, index: int) -> None:
        if heard := sorted(each for each in self._answers.pop(index, ()) if each[0] < self.kept):
            numbers, answers, usages = zip(*heard, strict=True)
            rows = np.array(numbers)
            self._usage[rows, self.states["mover"][rows]] += np.array(usages, np.int64)
            self._in_play[rows] = True
            while len(rows := rows[rows < self.kept]):
                if self._decide(index, Answered(self.agents[index], answers[: len(rows)]), rows):
                    return

    def _decide(self, index: int, agent: Agent, rows: Array) -> bool:
        """Play the agent's move in each of these rows. If it fails, play none and return False."""
        try:
            if self.makes_calls:
                with agent.drawing_from(self.streams(index, rows)):
                    actions = self._ask(agent, rows)
            else:
                actions = self._ask(agent, rows)
        except KozyriError as error:
            self._fail(error, index, rows[getattr(error, "row", None) or 0])
            return False
        if agent.replaced:
            slips = rows[agent.replaced]
            self._usage[slips, self.states["mover"][slips], _ILLEGAL] += 1
        if self.monitors:
            for place, (row, action) in enumerate(zip(rows, actions, strict=True)):
                self.monitors[row].moving(int(action), at_random=place in agent.replaced)
        self.advance(rows, actions)
        return True

    def _ask_for_move(
        self, index: int, caller: UserAgent, row: int, seat: int, question: object
    ) -> Dialogue:
        """The agent's dialogue, with its answer kept for `_play_answers`."""
        usage, monitor = _NO_USAGE, self.monitors.get(row)
        try:
            if row >= self.kept:
                return None
            call = next(dialogue := self.player(caller, row, seat).dialogue(question))
            while row < self.kept:
                reply = (yield from monitor.ask(index, seat, call)) if monitor else (yield call)
                if reply.text is not None:
                    usage = reply.usage if usage is _NO_USAGE else usage.plus(reply.usage)
                call = dialogue.send(reply)
        except StopIteration as stop:
            self._answers[index].append((row, stop.value, usage))
            self.can_play_on = True
        except KozyriError as error:
            self._fail(self._located_in(error, row), index, row)
        return None

    def _tell_endings(self, rows: Array) -> Array:
        """Call `game_over` in these rows, seat after seat. Returns those where all have heard."""
        listening = np.array([agent.hears_endings for agent in self.agents])[self.lineups[rows]]
        for place, seat in np.argwhere(listening).tolist():
            row = int(rows[place])
            if self._in_play[row] and seat > self._told.get(row, -1):
                self._in_play[row], self._told[row] = False, seat
                caller = move_by_move(self.agents[self.lineups[row, seat]])
                source, limit = (caller.source_id, caller.concurrency) if caller else (0, 1)
                self._dispatcher.start(self._tell_ending(row, seat), source, limit)
        return rows[self._in_play[rows]]

    def _tell_ending(self, row: int, seat: int) -> Dialogue:
        if row >= self.kept:
            return None
        if monitor := self.monitors.get(row):
            monitor.prepare(seat)
        index, ending = int(self.lineups[row, seat]), self._ending(row, seat)
        agent = self.agent_at(row, seat)

        def tell() -> Reply:
            agent.game_over(ending)
            return Reply("", _NO_USAGE)

        call = Call(tell, is_move=False)
        try:
            if monitor:
                yield from monitor.ask(index, seat, call)
            else:
                yield call
        except KozyriError as error:
            self._fail(self._located_in(error, row), index, row)
        self._in_play[row], self.can_play_on = row < self.kept, True
        return None

    def _close_games(self, rows: Array) -> None:
        """The games in these rows are over. Deal the next of each series that has one."""
        monitors = {row: self.monitors[row] for row in rows.tolist()} if self.monitors else {}
        for monitor in monitors.values():
            monitor.game_over()
        for row in rows.tolist() if self._told else ():
            self._told.pop(row, None)
        last = self.deals[rows] >= self.series
        if len(going_on := rows[~last]):
            states, decks = self.states[going_on], self.decks[going_on]
            _pass_deal(states)
            deal_shuffled(states, decks)
            self.states[going_on], self.decks[going_on] = states, decks
            self.deals[going_on] += 1
            self._resume(going_on)
        self._in_play[rows[last]], self.done[rows[last]] = False, True
        for row, monitor in monitors.items():
            if self.done[row]:
                self.monitors.pop(row).close()
            else:
                monitor.next_game()
        for row in rows[last].tolist() if self._players else ():
            try:
                self.dismiss(row)
            except KozyriError as error:
                self.failures.append((int(self.deal_numbers[0]), error))
                self.cut(self.deal_numbers[0])

    def _located_in(self, error: KozyriError, row: int) -> KozyriError:
        """An agent's error gets the position. That of the service behind it stays as it is."""
        if not isinstance(error, AgentError):
            return error
        error.row = 0
        return self._located(error, np.array([row]))

    def _fail(self, error: KozyriError, index: int, row: int) -> None:
        if isinstance(error, AgentError):
            error.agent = self.names[index]
        if row < self.kept:
            self.failures.append((int(self.deal_numbers[row]), error))
            self.cut(self.deal_numbers[row])

    def _play(self, rows: Array, actions: Array) -> None:
        _play(self.states, rows, actions, self.lineups, self.waiting_for, self.log)

    def _name(self, row: int) -> str:
        state, deck = self.states[row], " ".join(names(self.decks[row]))
        seat = "" if state["phase"] == OVER else f", seat {state['mover']}"
        return f"deal {self.deal_in(row)}{seat} (dealer {state['dealer']}, deck {deck})"


class GameStreams:
    """Stands in for an agent's generator during one batch of moves.

    A number depends on the agent's seed, the deal and the move, and not on the batch. An agent
    must draw one for each game of the batch, or one for each game in which it has a choice.
    """

    def __init__(self, seed: int, states: Array, rows: Array, masks: Callable[[], Array]) -> None:
        self._seed, self._states, self._rows, self._masks = seed, states, rows, masks
        self._drawn, self._single = 0, list[int]()

    def random(self, size: int) -> Array:
        rows = self._rows if size == len(self._rows) else self._choosing()
        assert len(rows) == size, "an agent must draw for every game, or for each with a choice"
        return (self._next(rows) >> np.uint64(11)) * 2.0**-53

    def integers(self, high: int) -> int:
        """A number for the next game in which there is a choice."""
        self._single = self._single or self._next(self._choosing())[::-1].tolist()
        return self._single.pop() % high

    def seed(self) -> int:
        """A seed for other generators, in a batch of one game."""
        return int(self._next(self._rows)[0] >> np.uint64(1))

    def of(self, places: Array) -> "GameStreams":
        """The further numbers of some of its games, for an agent that moves in those alone."""
        rows = self._rows[places]
        part = GameStreams(self._seed, self._states, rows, lambda: self._masks()[places])
        part._drawn = self._drawn
        return part

    def _choosing(self) -> Array:
        return self._rows[np.count_nonzero(self._masks(), axis=1) > 1]  # type: ignore[no-any-return]

    def _next(self, rows: Array) -> Array:
        self._drawn += 1
        moves = self._states["moves"][rows].astype(np.uint64)
        place = moves << _DRAW_BITS | np.uint64(self._drawn)
        return _mixed(_mixed(self._states["random"][rows] ^ np.uint64(self._seed)) + place * _STEP)


def _mixed(values: Array) -> Array:
    """The output function of SplitMix64."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    mixed: Array = values ^ values >> np.uint64(31)
    return mixed


@jit
def _play(
    states: Array, rows: Array, actions: Array, lineups: Array, waiting_for: Array, log: Array
) -> None:
    for index, row in enumerate(rows):
        state = states[row]
        play_logged(state, actions[index], log, row)
        waiting_for[row] = NOBODY if state.phase == OVER else lineups[row, state.mover]


@jit
def _pass_deal(states: Array) -> None:
    for row in range(len(states)):
        states[row].dealer = next_dealer(states[row])
