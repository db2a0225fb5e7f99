"""A series of games between seated agents and at most one person. The loser deals next."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..agents.base import Agent
from ..agents.loading import build_agent
from ..agents.players import Player, seated
from ..engine.cards import ACTION_NAMES
from ..engine.game import Game
from ..engine.position import Position
from ..engine.record import Record
from ..engine.state import derive_seed
from ..engine.turn import Memory, copied
from ..support.errors import AgentError, KozyriError, printable

GameResult = int | str  # It is the loser's seat, "draw" or "unfinished".

YOU = "you"  # This is the person's name in a record.


class Score(NamedTuple):
    losses: list[int]  # by seat
    draws: int
    unfinished: int


def result_of(position: Position) -> GameResult | None:
    """How a game has ended, or None while it runs."""
    return position.blamed[0] if position.outcome == "loss" else position.outcome


class _Minds(NamedTuple):
    """What the agents hold at one point of a game, by seat."""

    players: dict[int, Agent]
    memories: dict[int, Memory]
    series_memories: dict[int, Memory]

    def copy(self) -> "_Minds | None":
        """None if some agent cannot be copied. After an undo, it is shown the series again."""
        players = {}
        for seat, player in self.players.items():
            if (twin := player.fork() if isinstance(player, Player) else player) is None:
                return None
            players[seat] = twin
        return _Minds(players, copied(self.memories), copied(self.series_memories))


class Series:
    """`specs` has an agent for each seat, and None for the person. `game` may be under way.

    An undo gives each agent back the memories and the `self` that it had at that point. They are
    never stored, so in a series that is opened again, the seats that are `remembering` rebuild
    theirs by seeing their turns once more.
    """

    def __init__(
        self,
        game: Game,
        specs: Sequence[str | None],
        seed: int | None = None,
        trust_code: bool = False,
        results: Sequence[GameResult] = (),
        records: Sequence[Record] = (),
        remembering: Iterable[int] | None = None,
    ) -> None:
        self.game, self.rules, self.specs = game, game.rules, list(specs)
        # These are of the earlier games. The first few may have a result, but no record.
        self.results, self.records = list(results), list(records)
        self.person = self.specs.index(None) if None in self.specs else None
        self._seed, self._trust_code = seed, trust_code
        self._agents: dict[int, Agent] = {}
        self._players: dict[int, Agent] = {}  # A user's agent plays through a copy.
        self._caught_up = not game.history and not records  # Whether they know the moves so far.
        # By the moves of this game: their minds before each of the person's, and after an ending.
        self._minds: dict[tuple[str, ...], _Minds] = {}
        unknown = range(0 if self._caught_up else len(self.specs))
        self.remembering = set(unknown if remembering is None else remembering)

    @property
    def names(self) -> list[str]:
        alone = len(self.specs) == 2 and self.person is not None
        return [
            YOU if spec is None else printable(spec if alone else f"{spec} ({seat})")
            for seat, spec in enumerate(self.specs)
        ]

    @property
    def record(self) -> Record:
        return Record.of(self.game, self.names)

    @property
    def score(self) -> Score:
        results = Counter([*self.results, result_of(self.game.position())])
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

    def play(self, move: str) -> None:
        """Make the person's move."""
        if not self.waits_for_person:
            raise KozyriError("it is not your move")
        if self._caught_up:
            self._keep_minds(self.game)
        self._make(move)

    def step(self) -> str:
        """Let the agent that is to move make its move, and return it."""
        if (seat := self.game.mover) is None or self.waits_for_person:
            raise KozyriError("no agent is to move")
        self._catch_up()
        self._make(move := ACTION_NAMES[self._ask(self.game, seat)])
        return move

    def last_own_move(self) -> int | None:
        """How many moves came before the person's latest one."""
        own = (n for n, seat in enumerate(self.game.movers) if seat == self.person)
        return max(own, default=None)

    def take_back(self) -> None:
        """Go back to before the person's latest move."""
        if (moves := self.last_own_move()) is None:
            raise KozyriError("you have no move to take back")
        self.game = self.record.game(moves)
        self._caught_up = self._recall_minds()

    def next_game(self) -> None:
        if (result := result_of(self.game.position())) is None:
            raise KozyriError("this game is not over")
        self.results.append(result)
        self.records.append(self.record)
        self.game = self.game.next_game()
        self._minds.clear()

    def _agent(self, seat: int) -> Agent:
        if seat not in self._agents:
            seed = None if self._seed is None else derive_seed(self._seed, seat)
            self._agents[seat] = build_agent(self.specs[seat], self.rules, seed, self._trust_code)
        return self._agents[seat]

    def _player(self, seat: int) -> Agent:
        if seat not in self._players:
            self._players[seat] = player = seated(self._agent(seat))
            if isinstance(player, Player):
                player.watch()
        return self._players[seat]

    def _make(self, move: str) -> None:
        self.game.play(move)
        if self.game.over and not self._recall_minds():  # They have not heard this ending before.
            self._catch_up()
            for seat in self._seats(range(len(self.specs))):
                self._tell(self.game, seat)
            self._keep_minds(self.game)

    def _keep_minds(self, game: Game) -> None:
        now = _Minds(self._players, game._memories, game._series_memories)
        if kept := now.copy():
            self._minds[game.history] = kept

    def _recall_minds(self) -> bool:
        """Give the agents the minds that they had after these same moves, if those were kept."""
        kept = self._minds.get(self.game.history)
        if minds := kept and kept.copy():
            self._players, self.game._memories, self.game._series_memories = minds
            self._caught_up = True
        return minds is not None

    def _ask(self, game: Game, seat: int) -> int:
        action = self._player(seat).move(turn := game.turn())
        self._note(seat, turn.memory or turn.series_memory)
        return action

    def _tell(self, game: Game, seat: int) -> None:
        self._player(seat).game_over(ending := game.ending(seat))
        self._note(seat, ending.series_memory)

    def _note(self, seat: int, memory: Memory) -> None:
        player = self._player(seat)
        if seat not in self.remembering and (
            memory or (isinstance(player, Player) and player.changed())
        ):
            self.remembering.add(seat)

    def _seats(self, among: Iterable[int]) -> list[int]:
        return [seat for seat in sorted(among) if seat != self.person]

    def _catch_up(self) -> None:
        """Show the series again to the agents that remember. The others may be paid."""
        if self._caught_up:
            return
        self._players = {}
        memories: dict[int, Memory] = {}
        for record in self.records:
            game = self._replayed(record, memories)
            for seat in self._seats(self.remembering):
                with contextlib.suppress(AgentError):
                    self._tell(game, seat)
        self.game, self._caught_up = self._replayed(self.record, memories, keep=True), True

    def _replayed(
        self, record: Record, series_memories: dict[int, Memory], keep: bool = False
    ) -> Game:
        game = record.game(0)
        game._series_memories = series_memories
        asked = [seat for seat in self._seats(self.remembering) if self._agent(seat).remembers]
        for move in record.moves:
            if game.mover in asked:
                with contextlib.suppress(AgentError):
                    self._ask(game, game.mover)
            elif keep and game.mover == self.person:
                self._keep_minds(game)
            game.play(move)
        return game
