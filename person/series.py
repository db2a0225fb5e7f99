"""A series of games between seated agents and at most one person. The loser deals next."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..agents.base import Agent
from ..agents.loading import build_agent
from ..engine.cards import ACTION_NAMES
from ..engine.game import Game
from ..engine.record import Record
from ..engine.state import derive_seed
from ..support.errors import AgentError, KozyriError, printable

Result = int | str  # the loser's seat, "draw" or "unfinished"

ADVISER = "search"  # the agent that gives hints


class Score(NamedTuple):
    losses: list[int]  # by seat
    draws: int
    unfinished: int


class Series:
    """`specs` has an agent for each seat, and None for the person. `game` may be under way."""

    def __init__(
        self,
        game: Game,
        specs: Sequence[str | None],
        seed: int | None = None,
        trust_code: bool = False,
        results: Sequence[Result] = (),
    ) -> None:
        self.game, self.rules, self.specs = game, game.rules, list(specs)
        self.results = list(results)  # of the games before this one
        self.person = self.specs.index(None) if None in self.specs else None
        self._seed, self._trust_code = seed, trust_code
        self._agents: dict[int | None, Agent] = {}
        self._caught_up = not game.history  # whether the agents' memories fit the moves so far

    @property
    def names(self) -> list[str]:
        alone = len(self.specs) == 2 and self.person is not None
        return [
            "you" if spec is None else printable(spec if alone else f"{spec} ({seat})")
            for seat, spec in enumerate(self.specs)
        ]

    @property
    def record(self) -> Record:
        return Record.of(self.game, self.names)

    @property
    def score(self) -> Score:
        results = Counter([*self.results, *self._result()])
        losses = [results[seat] for seat in range(self.rules.players)]
        return Score(losses, results["draw"], results["unfinished"])

    @property
    def waits_for_person(self) -> bool:
        return self.person is not None and self.game.mover == self.person

    def seat_agents(self) -> None:
        """Build every agent now, so that one that cannot play is refused before the first move."""
        for seat, spec in enumerate(self.specs):
            if spec is not None:
                self._agent(seat)

    def adviser(self) -> Agent:
        return self._agent(None)

    def play(self, move: str) -> None:
        """Make the person's move."""
        if not self.waits_for_person:
            raise KozyriError("it is not your move")
        self.game.play(move)

    def step(self) -> str:
        """Let the agent that is to move make its move, and return it."""
        if (seat := self.game.mover) is None or self.waits_for_person:
            raise KozyriError("no agent is to move")
        if not self._caught_up:
            self._catch_up()
        move = ACTION_NAMES[self._agent(seat).move(self.game.turn())]
        self.game.play(move)
        return move

    def last_own_move(self) -> int | None:
        """How many moves came before the person's latest one."""
        own = (n for n, seat in enumerate(self.game.movers) if seat == self.person)
        return max(own, default=None)

    def take_back(self) -> None:
        """Go back to before the person's latest move."""
        if (moves := self.last_own_move()) is None:
            raise KozyriError("you have no move to take back")
        self.game, self._caught_up = self.record.game(moves), False

    def next_game(self) -> None:
        if not self.game.over:
            raise KozyriError("this game is not over")
        self.results += self._result()
        self.game, self._caught_up = self.game.next_game(), True

    def _result(self) -> list[Result]:
        loser, outcome = self.game.loser, self.game.outcome
        return [] if outcome is None else [outcome if loser is None else loser]

    def _agent(self, seat: int | None) -> Agent:
        if seat not in self._agents:
            spec = ADVISER if seat is None else self.specs[seat]
            seed = None if self._seed is None else derive_seed(self._seed, seat or 0)
            self._agents[seat] = build_agent(spec, self.rules, seed, self._trust_code)
        return self._agents[seat]

    def _catch_up(self) -> None:
        """Show the agents that have memories the turns that they had, and ignore their answers."""
        record = self.record
        game = record.game(0)
        for move in record.moves:
            if game.mover != self.person and (agent := self._agent(game.mover)).needs_turns:
                with contextlib.suppress(AgentError):
                    agent.move(game.turn())
            game.play(move)
        self.game, self._caught_up = game, True
