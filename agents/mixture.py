"""The agent that draws one of its members for each game."""

import contextlib
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

import numpy as np

from ..engine.cards import ACTIONS
from ..engine.rules import Rules
from ..engine.state import Array, Seed
from ..engine.turn import Ending, Memory, Turn, Turns
from ..support.errors import AgentError, KozyriError
from .base import Agent
from .players import Player, seated
from .user import Answered, move_by_move


@dataclass
class _Seat:
    """What one member has in one seat. It lies in that seat's memory of the series.

    Attributes:
        player: The seat's own copy of a user's agent.
        saved: That copy's state and memories, from a resume until the copy is made again.
    """

    memory: Memory = field(default_factory=dict)
    series_memory: Memory = field(default_factory=dict)
    player: Player | None = None
    saved: bytes = b""

    def _changing(self) -> dict[str, Any]:
        """The attributes that `Saver` keeps. Only a player knows the classes of its user."""
        if self.player is None:
            return dict(vars(self))
        return vars(_Seat(saved=self.player.save(self.memory, self.series_memory)))

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Seat":
        memory, series_memory = copy.deepcopy((self.memory, self.series_memory), memo)
        player = self.player and (self.player.fork() or self.player)
        return _Seat(memory, series_memory, player, self.saved)


class MixtureAgent(Agent):
    """In each seat, one member plays the whole game. Its number is kept in the turn's memory.

    Attributes:
        members: None of them is a mixture.
        weights: (members,) the chance of each, above 0.
    """

    needs_turns = True

    def __init__(self, weighted: Sequence[tuple[float, Agent]], name: str, seed: Seed) -> None:
        self.name, self._key = name, f"{name} member"
        self.members = [member for _, agent in weighted for member in members_of(agent)]
        weights = np.hstack([weight * _weights_of(agent) for weight, agent in weighted])
        self.weights: Array = weights / weights.sum()
        self.hears_endings = any(m.hears_endings or move_by_move(m) for m in self.members)
        super().__init__(self.members[0].rules, seed)

    @property
    def slow(self) -> bool:
        return any(member.slow for member in self.members)

    @property
    def runs_users_code(self) -> bool:
        return any(member.runs_users_code for member in self.members)

    def twin(self) -> Self:
        twin = copy.copy(self)
        twin.members = [member.twin() for member in self.members]
        return twin

    def at(self, rules: Rules) -> Self:
        if (twin := super().at(rules)) is not self:
            twin.members = [member.at(rules) for member in self.members]
        return twin

    def _fits(self, rules: Rules) -> bool:
        return all(member._fits(rules) for member in self.members)

    def reseed(self, seed: Seed) -> None:
        for member, own in self._reseeded(seed):
            member.reseed(own)

    def restart(self, seed: int) -> None:
        for member, own in self._reseeded(seed):
            member.restart(own)

    def redraw(self, seed: int) -> None:
        for member, own in self._reseeded(seed):
            member.redraw(own)

    def _reseeded(self, seed: Seed) -> Iterator[tuple[Agent, int]]:
        """Start its own stream afresh, and give each member a seed from it."""
        super().reseed(seed)
        seeds = self.random.integers(2**32, size=len(self.members))
        return zip(self.members, seeds.tolist(), strict=True)

    def drawn(self, draws: Array) -> Array:
        """The number of a member for each of these uniform numbers from 0 to 1."""
        return self.weights.cumsum()[:-1].searchsorted(draws, side="right")

    def choose_as(self, numbers: Array, observations: Array, masks: Array) -> Array:
        """The move of member `numbers[row]` in each row, for members that need no turns."""
        actions = np.empty(len(masks), np.int64)
        for number, rows in _rows_by_number(numbers):
            actions[rows] = self.members[number]._choose(observations[rows], masks[rows])
        return actions

    def game_over(self, ending: Ending) -> None:
        if not self.hears_endings:
            return
        if self._key not in ending.memory:  # The seat has never moved.
            number = int(self.drawn(self.random.random(1))[0])
            self._begin(number, ending.memory, ending.series_memory)
        number = ending.memory[self._key]
        seat, own = self._seat(number, ending.series_memory), copy.copy(ending)
        own.memory, own.series_memory = seat.memory, seat.series_memory
        (seat.player or self.members[number]).game_over(own)
        if seat.player is not None:
            seat.player.leave()

    def _choose(self, observations: Array, masks: Array) -> Array:
        refuse_bare_observations()

    def _answer(self, turns: Turns) -> Array:
        actions = np.empty(len(turns.masks), np.int64)
        for number, rows in self._groups(turns):
            with self._consulting(number, rows, turns) as (member, own):
                actions[rows] = member._answer(own)
        return actions

    def _explain(self, turns: Turns) -> tuple[Array, Array, Array]:
        games = len(turns.masks)
        actions, chances = np.empty(games, np.int64), np.empty((games, ACTIONS))
        values = np.empty(games)
        for number, rows in self._groups(turns):
            with self._consulting(number, rows, turns) as (member, own):
                actions[rows], chances[rows], values[rows] = member._explain(own)
        return actions, chances, values

    def _assess(self, observation: dict[str, Any] | Turn) -> tuple[Array, float | None]:
        if not isinstance(observation, Turn):
            refuse_bare_observations()
        _, (chances,), (value,) = self._explain(observation._batch())
        return chances, None if np.isnan(value) else float(value)

    def _groups(self, turns: Turns) -> list[tuple[int, Array]]:
        """Each member that has a move to make, with its rows. This begins a batch."""
        self.replaced = []
        # A draw is made for every row, as a match's streams require.
        spares = self.drawn(self.random.random(len(turns.masks)))
        numbers = np.array([turns.memory(row).get(self._key, -1) for row in range(len(spares))])
        for row in np.flatnonzero(numbers < 0).tolist():
            numbers[row] = spares[row]
            self._begin(int(spares[row]), turns.memory(row), turns.series_memory(row))
        return _rows_by_number(numbers)

    def _begin(self, number: int, memory: Memory, series_memory: Memory) -> None:
        """Give a seat to this member for the game."""
        memory[self._key] = number
        self._seat(number, series_memory).memory = {}

    def _seat(self, number: int, series_memory: Memory) -> _Seat:
        seat: _Seat = series_memory.setdefault(f"{self._key} {number}", _Seat())
        if seat.player is not None:
            seat.player.stir(self.members[number].random)
        elif isinstance(player := seated(self.members[number]), Player):
            player.watch()
            seat.player, (seat.memory, seat.series_memory) = player, player.load(seat.saved)
        return seat

    @contextlib.contextmanager
    def _consulting(self, number: int, rows: Array, turns: Turns) -> Iterator[tuple[Agent, Turns]]:
        """A block in which to ask a member about some rows, as a batch with its own memories."""
        member, places = self.members[number], rows.tolist()

        def seat(at: int) -> _Seat:
            return self._seat(number, turns.series_memory(places[at]))

        own = Turns(
            turns.rules,
            turns.observations[rows],
            turns.masks[rows],
            lambda at: turns.seat_and_log(places[at]),
            lambda at: seat(at).memory,
            lambda at: seat(at).series_memory,
        )
        # A match may have lent it a stream for each game, and a member gets those of its rows.
        random: Any = self.random
        streams = random if isinstance(random, np.random.Generator) else random.of(rows)
        try:
            if caller := move_by_move(member):
                actions = caller.answer_by(lambda at: seat(at).player or caller, own)
                yield Answered(caller, actions.tolist()), own
            else:
                with member.drawing_from(streams):
                    yield member, own
        except AgentError as error:
            error.row = None if error.row is None else places[error.row]
            raise
        self.replaced = [*self.replaced, *(places[at] for at in member.replaced)]


def members_of(agent: Agent) -> list[Agent]:
    """A mixture's members, or else the agent alone."""
    return agent.members if isinstance(agent, MixtureAgent) else [agent]


def _rows_by_number(numbers: Array) -> list[tuple[int, Array]]:
    return [(number, np.flatnonzero(numbers == number)) for number in np.unique(numbers).tolist()]


def _weights_of(agent: Agent) -> Array:
    return agent.weights if isinstance(agent, MixtureAgent) else np.ones(1)


def refuse_bare_observations() -> NoReturn:
    raise KozyriError(
        "a mixture keeps one member for a game, and a bare observation does not say which game it "
        "is from; give it turns, as in agent.move(game.turn())"
    )
