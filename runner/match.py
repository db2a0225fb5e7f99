"""Random numbers that belong to a game, so that it goes the same way in any batch, or alone.

Playing a set of dealt games to the end.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.calls import Usage, converse
from ..agents.user import Answered, UserAgent, calling
from ..engine.cards import names
from ..engine.deal import deal_shuffled
from ..engine.moves import next_dealer
from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.state import OVER, Array
from ..engine.turn import Ending, Memory
from ..support.errors import AgentError, KozyriError
from ..support.jit import jit
from ..support.randomness import seeded_globals, torch_threads
from .loop import NOBODY, Runner, play_logged

_STEP = np.uint64(0x9E3779B97F4A7C15)
_DRAWS = 20  # bits, to number the draws of one move

_ILLEGAL = Usage._fields.index("illegal_moves")


class GameStreams:
    """Stands in for an agent's generator during one batch of moves.

    A number depends on the agent's seed, the deal and the move. Agents draw one for each game of
    the batch, or one for each game in which they have a choice.
    """

    def __init__(self, seed: int, states: Array, rows: Array, masks: Callable[[], Array]) -> None:
        self._seed, self._states, self._rows, self._masks = seed, states, rows, masks
        self._drawn, self._single = 0, list[int]()

    def random(self, size: int) -> Array:
        rows = self._rows if size == len(self._rows) else self._choosing()
        assert len(rows) == size, "an agent must draw for every game, or for each with a choice"
        return (self._next(rows) >> np.uint64(11)) * 2.0**-53

    def integers(self, high: int) -> int:
        """For the next game in which there is a choice."""
        self._single = self._single or self._next(self._choosing())[::-1].tolist()
        return self._single.pop() % high

    def seed(self) -> int:
        """For generators other than this one, in a batch of one game."""
        return int(self._next(self._rows)[0] >> np.uint64(1))

    def _choosing(self) -> Array:
        return self._rows[np.count_nonzero(self._masks(), axis=1) > 1]  # type: ignore[no-any-return]

    def _next(self, rows: Array) -> Array:
        self._drawn += 1
        place = self._states["moves"][rows].astype(np.uint64) << _DRAWS | np.uint64(self._drawn)
        return _mixed(_mixed(self._states["random"][rows] ^ np.uint64(self._seed)) + place * _STEP)


def _mixed(values: Array) -> Array:
    """The output function of SplitMix64."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    mixed: Array = values ^ values >> np.uint64(31)
    return mixed


class Seeds(NamedTuple):
    globals: int  # for the generators of Python, NumPy and torch
    agents: Sequence[int]


class Match(Runner):
    """Deals a series of games in each row of `states`, to be played by the agents in its line-up.

    Every game is played out: stopping early would favour short games. Rows are in the order of
    their `deal_numbers`. With `seeds`, the agents are restarted first.

    `Calls` may play the games one by one instead, if they seat an agent that makes calls. So that
    they go the same way, the agents of such a match draw from a stream for each game.
    """

    # What has an entry for each row.
    _BY_ROW: tuple[str, ...] = ("states", "rows", "waiting_for", "deals", "log", "lineups")
    _BY_ROW += ("deal_numbers", "decks", "_usage", "done")

    def __init__(
        self,
        rules: Rules,
        agents: Sequence[Agent],
        states: Array,
        lineups: Array,
        deal_numbers: Array,
        keep_moves: bool = False,
        seeds: Seeds | None = None,
        names: Sequence[str] = (),
        series: int = 1,
    ) -> None:
        super().__init__(rules, agents, states, keep_moves)
        self.lineups, self.deal_numbers = np.ascontiguousarray(lineups, np.int64), deal_numbers
        self.seeds, self.series = seeds, series
        self.names = list(names) or [f"agent {index}" for index in range(len(agents))]
        self.seated: list[int] = np.unique(self.lineups).tolist()
        self.makes_calls = any(calling(agents[index]) for index in self.seated)
        self.decks = np.empty((len(states), len(rules.cards)), np.int8)
        self.done = np.zeros(len(states), np.bool_)  # rows whose series is over
        self.cut = False
        self._usage = np.zeros((*self.lineups.shape, len(Usage._fields)), np.int64)  # by seat
        self._series_memories: dict[tuple[int, int], Memory] = {}
        self._failure: KozyriError | None = None
        self._deal(slice(None))

    @property
    def usage(self) -> Array:
        """(rows, agents, the fields of `Usage`)."""
        usage = np.zeros((len(self.rows), len(self.agents), len(Usage._fields)), np.int64)
        np.add.at(usage, (self.rows[:, None], self.lineups), self._usage)
        return usage

    def run(self) -> None:
        """Play all games side by side.

        If an agent fails, the match is cut before that deal. The error is raised once the earlier
        deals have been played.
        """
        with self._seeded():
            self.restart_agents()
            while not self.done.all():
                super().run()
                self._tell_endings()
                self.close_games(slice(len(self.rows)))
        if self._failure is not None:
            raise self._failure

    def restart_agents(self, twins: bool = False) -> None:
        """With `twins`, it plays with copies, so that other matches can be under way too."""
        if self.seeds is None:
            return
        for index in self.seated:
            if twins:
                self.agents[index] = self.agents[index].twin()
            with self.blaming(index):
                self.agents[index].restart(self.seeds.agents[index])

    def keep_before(self, deal: int) -> None:
        """Drop the rows of this deal and of later ones."""
        kept = int(np.searchsorted(self.deal_numbers, deal))
        self.cut |= kept < len(self.rows)
        for name in self._BY_ROW:
            setattr(self, name, getattr(self, name)[:kept])

    def first_open_deal(self) -> int:
        """The number below which every deal has been played out."""
        if not self.done.all():
            return int(self.deal_numbers[self.done.argmin()])
        return int(self.deal_numbers.max(initial=-1)) + 1

    def record(self, row: int, labels: Sequence[str] = ()) -> Record:
        """The record of one game, if the moves were kept."""
        seated = tuple((labels or self.names)[agent] for agent in self.lineups[row])
        state = self.states[row]
        moves = names(self.log[row, : state["moves"], -1])
        return Record(self.rules, names(self.decks[row]), int(state["dealer"]), moves, seated)

    def deal_in(self, row: int) -> int:
        """The number of the deal that is now in this row."""
        return int(self.deal_numbers[row] + self.deals[row] - 1)

    def series_memory(self, row: int, seat: int) -> Memory:
        return self._series_memories.setdefault((row, seat), {})

    def questions(self, agent: UserAgent, rows: Array) -> Iterator[Any]:
        """What an agent that makes calls is asked in each of these games."""
        if agent.needs_turns:
            return iter(self._turns(rows))
        return agent.observations(*self.observe(rows))

    def ending(self, row: int, seat: int) -> Ending:
        state = self.states[row]
        log = self.log[row, : state["moves"]].tobytes()
        memories = self.memories(row).setdefault(seat, {}), self.series_memory(row, seat)
        return Ending(self.rules, seat, state, log, *memories)

    def decide(self, index: int, rows: Array, answers: Sequence[int | None] = ()) -> Array:
        """An agent's legal actions in these games. One that makes calls has given its `answers`."""
        agent = Answered(self.agents[index], answers) if answers else self.agents[index]
        try:
            if self.makes_calls:
                with agent.drawing_from(self.streams(index, rows)):
                    actions = self._ask(agent, rows)
            else:
                actions = self._ask(agent, rows)
        except AgentError as error:
            error.agent = self.names[index]
            raise
        if agent.replaced:
            slips = rows[agent.replaced]
            self._usage[slips, self.states["mover"][slips], _ILLEGAL] += 1
        return actions

    def streams(self, index: int, rows: Array) -> GameStreams:
        seed = self.seeds.agents[index] if self.seeds else index
        return GameStreams(seed, self.states, rows, lambda: self.observe(rows)[1])

    def count(self, rows: Array, usages: Sequence[Usage]) -> None:
        """Add what the movers' answers took."""
        self._usage[rows, self.states["mover"][rows]] += np.array(usages, np.int64)

    def close_games(self, rows: slice) -> None:
        """These games are over, and equally far into their series. Deal the next, if any."""
        if (self.deals[rows] < self.series).any():
            _pass_deal(self.states[rows])
            self._deal(rows)
        else:
            self.done[rows] = True

    @contextlib.contextmanager
    def blaming(self, index: int, row: int | None = None) -> Iterator[None]:
        """A block that calls an agent. Its errors get its name, and the position in `row`."""
        try:
            yield
        except AgentError as error:
            raise self._blamed(error, index, row) from error.__cause__

    def _blamed(self, error: AgentError, index: int, row: int | None) -> AgentError:
        if row is not None:
            error.row = 0
            error = self._located(error, np.array([row]))
        error.agent = self.names[index]
        return error

    @contextlib.contextmanager
    def _seeded(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self.seeds:
                stack.enter_context(torch_threads(1))
                stack.enter_context(seeded_globals(self.seeds.globals))
            yield

    def _move(self, index: int, rows: Array) -> None:
        answers: Sequence[int | None] = ()
        if agent := calling(self.agents[index]):
            heard = self._hear(agent, index, rows)
            if not len(rows := rows[rows < len(self.rows)]):
                return
            answers, usages = zip(*heard[: len(rows)], strict=True)
            self.count(rows, usages)
        try:
            actions = self.decide(index, rows, answers)
        except AgentError as error:
            self._fail(error, rows[0 if answers else error.row or 0])
        else:
            self.advance(rows, actions)

    def _hear(self, agent: UserAgent, index: int, rows: Array) -> list[tuple[int | None, Usage]]:
        """Its answers up to the first that fails. None is asked for twice, as memories move on."""
        heard: list[tuple[int | None, Usage]] = []
        try:
            for question in self.questions(agent, rows):
                heard.append(converse(agent.dialogue(question)))
        except AgentError as error:
            self._fail(self._blamed(error, index, rows[len(heard)]), rows[len(heard)])
        except KozyriError as error:  # of the service behind it
            self._fail(error, rows[len(heard)])
        return heard

    def _tell_endings(self) -> None:
        listening = np.array([agent.hears_endings for agent in self.agents])
        for row, seat in np.argwhere(listening[self.lineups]).tolist():
            try:
                with self.blaming(index := self.lineups[row, seat], row):
                    self.agents[index].game_over(self.ending(row, seat))
            except KozyriError as error:
                self._fail(error, row)
                return

    def _fail(self, error: KozyriError, row: int) -> None:
        self._failure = error
        self.keep_before(self.deal_numbers[row])

    def _deal(self, rows: slice) -> None:
        deal_shuffled(self.states[rows], self.decks[rows])
        self.deals[rows] += 1
        self.waiting_for[rows] = self.lineups[self.rows[rows], self.states["mover"][rows]]

    def _play(self, rows: Array, actions: Array) -> None:
        _play(self.states, rows, actions, self.lineups, self.waiting_for, self.log)

    def _name(self, row: int) -> str:
        state, deck = self.states[row], " ".join(names(self.decks[row]))
        seat = "" if state["phase"] == OVER else f", seat {state['mover']}"
        return f"deal {self.deal_in(row)}{seat} (dealer {state['dealer']}, deck {deck})"


def run_all(matches: Sequence[Match]) -> None:
    """Run matches on the same deals. If an agent fails, all are first cut to the same deals."""
    failure = None
    for match in matches:
        try:
            match.run()
        except KozyriError as error:
            failure = error
            end = match.first_open_deal()
            for each in matches:
                each.keep_before(end)
    if failure is not None:
        raise failure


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
