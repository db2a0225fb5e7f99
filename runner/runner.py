"""The loop: ask each seated agent for its moves in a batch, until no game waits for one."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ..agents.base import Agent
from ..agents.players import Player, seated
from ..agents.user import UserAgent
from ..engine.moves import faced_card, play
from ..engine.observation import new_buffers, observe_movers
from ..engine.position import Position, describe
from ..engine.rules import Rules
from ..engine.state import Array, State
from ..engine.turn import FACED, LOG_WIDTH, SEAT, Ending, Memory, Turns
from ..support.errors import AgentError
from ..support.jit import jit

NOBODY = -1  # It stands for an agent's index in a game that is over, or waits for the caller.
MAX_SERIES = 10**6

# One move and the forced moves after it. Those take from a pile of at most 36 cards, or lead a
# last card, so there cannot be this many in a row.
_LONGEST_ADVANCE = 128

# By row: the number of a game or of a series, and each seat's memory of it.
Memories = dict[int, tuple[int, dict[int, Memory]]]


class Runner(ABC):
    """Games in the rows of `states`, each of which is `waiting_for` one of `agents` or `NOBODY`.

    Moves are logged only for an agent that needs turns, or with `keep_moves`.
    """

    is_serial = False  # If so, a row begins only when the one before it is over.

    def __init__(
        self, rules: Rules, agents: Sequence[Agent], states: Array, keep_moves: bool = False
    ) -> None:
        self.rules, self.agents, self.states = rules, list(agents), states
        self.rows = np.arange(len(states))
        self.waiting_for = np.full(len(states), NOBODY)
        self.deals = np.zeros(len(states), np.int64)  # How many each row has been dealt.
        with_turns = any(agent.needs_turns or agent.hears_endings for agent in agents)
        # (games, moves, columns). A record needs only the last column, the action.
        self.log = np.zeros((len(states), 0, LOG_WIDTH if with_turns else int(keep_moves)), np.int8)
        self._memories: Memories = {}
        self._series_memories: Memories = {}
        self._players: dict[int, dict[int, UserAgent]] = {}  # by row and seat

    @functools.cached_property
    def _buffers(self) -> tuple[Array, Array]:
        return new_buffers(self.rules, len(self.states))

    def ask_agents(self) -> None:
        """Play until no game waits for an agent."""
        while self.agents and self.waiting_for.max(initial=NOBODY) != NOBODY:
            for index in range(len(self.agents)):
                rows = (self.waiting_for == index).nonzero()[0]
                if len(rows):
                    self._move(index, rows)

    def advance(self, rows: Array, actions: Array) -> None:
        """Play one legal action in each of these games."""
        if self.log.shape[2]:
            self.make_room(int(self.states["moves"][rows].max()))
        self._play(rows, actions)

    def log_in_full(self) -> None:
        """Log the moves as for an agent that needs turns. Call it before the first deal."""
        self.log = np.zeros((len(self.states), 0, LOG_WIDTH), np.int8)

    def make_room(self, moves: int) -> None:
        """Grow the log, so that a game of so many moves can advance once more."""
        if (missing := moves + _LONGEST_ADVANCE - self.log.shape[1]) > 0:
            self.log = np.pad(self.log, [(0, 0), (0, missing + moves // 2), (0, 0)])

    def rules_of(self, row: int) -> Rules:
        """The table of a game. The games that one agent is asked about have the same."""
        return self.rules

    def observe(self, rows: Array | None = None) -> tuple[Array, Array]:
        """The movers' observations (rows, size) and masks (rows, 37). The next call reuses them."""
        rows = self.rows if rows is None else rows
        observations, masks = self._buffers[0][: len(rows)], self._buffers[1][: len(rows)]
        observe_movers(self.states, rows, observations, masks)
        return observations, masks

    def memories(self, row: int) -> dict[int, Memory]:
        """Each seat's memory of the game that is now in this row."""
        return _current(self._memories, row, self.deals.item(row))

    def series_in(self, row: int) -> int:
        """A number that changes when the row begins another series, if it ever does."""
        return 0

    def series_memory(self, row: int, seat: int) -> Memory:
        return _current(self._series_memories, row, self.series_in(row)).setdefault(seat, {})

    def player(self, agent: UserAgent, row: int, seat: int) -> UserAgent:
        """Who has this seat for a user's agent, until the row's players are dismissed."""
        players = self._players.setdefault(row, {})
        if seat not in players and agent.cast:
            taken = sum(each.cast is agent.cast for each in players.values())
            players[seat] = agent.cast.player(agent, (0 if self.is_serial else row, taken))
        elif seat not in players:
            players[seat] = seated(agent)
        return players[seat]

    def dismiss(self, row: int) -> None:
        for player in self._players.pop(row, {}).values():
            if isinstance(player, Player):
                player.leave()

    def memories_of(self, row: int, seat: int) -> tuple[Memory, Memory]:
        """A seat's memory of the game, and of the series."""
        return self.memories(row).setdefault(seat, {}), self.series_memory(row, seat)

    def remind(self, row: int, seat: int, memory: Memory, series_memory: Memory) -> None:
        """Give a seat these memories in the place of its own."""
        self.memories(row)[seat] = memory
        _current(self._series_memories, row, self.series_in(row))[seat] = series_memory

    def _ending(self, row: int, seat: int) -> Ending:
        state = self.states[row]
        log = self.log[row, : state["moves"]].tobytes()
        return Ending(self.rules_of(row), seat, state, log, *self.memories_of(row, seat))

    def _move(self, index: int, rows: Array) -> None:
        self.advance(rows, self._ask(self.agents[index], rows))

    def _ask(self, agent: Agent, rows: Array) -> Array:
        try:
            return self._consult(agent, rows)
        except AgentError as error:
            raise self._located(error, rows) from error.__cause__

    def _consult(self, agent: Agent, rows: Array) -> Array:
        if agent.needs_turns:
            return agent._answer(self._turns(rows))
        return agent._choose(*self.observe(rows))

    def _turns(self, rows: Array) -> Turns:
        games, seats = rows.tolist(), self.states["mover"][rows].tolist()
        moves = self.states["moves"][rows]
        return Turns(
            self.rules_of(games[0]),
            *self.observe(rows),
            lambda at: (seats[at], self.log[games[at], : moves[at]].tobytes()),
            lambda at: self.memories(games[at]).setdefault(seats[at], {}),
            lambda at: self.series_memory(games[at], seats[at]),
        )

    def _located(self, error: AgentError, rows: Array) -> AgentError:
        """The error with the position in which it happened."""
        row = rows[error.row or 0]
        where = "It happened in" if error.row is not None else "The first game of the batch was"
        position = describe(Position.of(self.rules_of(row), self.states[row]))
        located = AgentError(f"{error}\n{where} {self._name(row)}, in this position:\n{position}")
        located.row, located.__cause__ = error.row, error.__cause__
        return located

    def _name(self, row: int) -> str:
        return f"game {row}"

    @abstractmethod
    def _play(self, rows: Array, actions: Array) -> None:
        """Make each move through `play_logged`, and update `waiting_for`."""


def _current(memories: Memories, row: int, number: int) -> dict[int, Memory]:
    """The row's memories by seat. They begin afresh if they were of another number."""
    if row not in memories or memories[row][0] != number:
        memories[row] = number, {}
    return memories[row][1]


@jit
def play_logged(state: State, action: int, log: Array, row: int) -> None:
    if log.shape[2] == LOG_WIDTH:
        log[row, state.moves, SEAT] = state.mover
        log[row, state.moves, FACED] = faced_card(state) + 1
    if log.shape[2]:
        log[row, state.moves, -1] = action
    play(state, action)
