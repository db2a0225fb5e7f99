"""Who the learner plays: itself, frozen snapshots of itself, or any agent."""

from collections.abc import Mapping

import numpy as np

from ..agents.base import Agent
from ..agents.neural import NetworkAgent
from ..agents.user import UserAgent
from ..engine.rules import Rules
from ..engine.state import Array
from ..nn.network import Network
from ..runner.practice import LEARNER, Practice
from .config.schema import PAST, SELF, PoolConfig

Opponents = Mapping[tuple[str, Rules], Agent]  # for each spec at each table
_GOLDEN = (5**0.5 - 1) / 2


class Pool:
    """Shares the games out by weight. Against any opponent but `self` the learner has one seat.

    With `mirror`, for a learner that can hold only one seat, `self` is a frozen copy too.

    A `series` must keep its rivals. So the `past` that a draw replaces is `retired`: it finishes
    the series that it has begun, and the next draw waits for it.
    """

    def __init__(
        self,
        config: PoolConfig,
        tables: Mapping[Rules, float],
        first: Network,
        opponents: Opponents,
        mirror: bool = False,
        series: int = 1,
    ) -> None:
        self.config, self._tables, self._seats = config, tables, first.players
        self.weights = {name: weight for name, weight in sorted(config.opponents.items()) if weight}
        self.snapshots: list[Network] = []
        self.in_series: list[Network] = []  # the retired `past` if there is one, and the present
        self._keeps_rivals = series > 1
        names, playable = [n for n in self.weights if mirror or n != SELF], first.for_play()
        self._copies: dict[str, list[NetworkAgent]] = {
            name: [NetworkAgent(playable, table) for table in tables if name in names]
            for name in (PAST, SELF)
        }
        ready = {(n, a.rules): a for n, agents in self._copies.items() for a in agents}
        keys = [(name, table) for table in tables for name in names]
        self._numbers = {key: number for number, key in enumerate(keys)}
        self.agents = [ready.get(key) or opponents[key] for key in keys]
        pasts = self._copies[PAST] if self._keeps_rivals else []
        self.retired = {self._numbers[PAST, agent.rules]: agent.twin() for agent in pasts}

    def seat(self, games: int) -> tuple[Array, Array]:
        """The (games,) number of each game's table, and the (games, seats) line-ups."""
        lineups, shares = np.full((games, self._seats), LEARNER), [*self._tables.values()]
        spare = games - len(shares)  # Each table gets one game first.
        starts = _edges(shares, spare) + np.arange(len(shares) + 1)
        for number, table in enumerate(self._tables):
            # Each table rounds differently, so that small tables together keep the weights.
            shift = (number * _GOLDEN + 0.5) % 1 - 0.5
            own = lineups[starts[number] : starts[number + 1]]
            edges = _edges([*self.weights.values()], len(own), shift)
            for name, start, stop in zip(self.weights, edges, edges[1:], strict=False):
                own[start:stop, 1:] = self._numbers.get((name, table), LEARNER)
        return np.repeat(np.arange(len(shares)), np.diff(starts)), lineups

    def start(self, first: Network) -> None:
        self.snapshots = [first.frozen()] if PAST in self.weights else []

    def begin_batch(self, current: Network, random: np.random.Generator, games: Practice) -> None:
        """Draw this batch's snapshot, and reseed the agents so that they need no saving."""
        if self._copies[SELF]:
            self._play_as(SELF, current)
        if self.snapshots and not games.seating["has_retired"].any():
            drawn = self.snapshots[random.integers(len(self.snapshots))]
            if self._keeps_rivals:
                self.play_in_series([*self.in_series[-1:], drawn])
                games.retire_opponents()
            else:
                self._play_as(PAST, drawn)
        for agent in (*self.agents, *self.retired.values()):
            seed = int(random.integers(2**63))
            if self._keeps_rivals and isinstance(agent, UserAgent) and not agent.parts:
                agent.reseed_in_place(seed)
            else:
                agent.redraw(seed)

    def play_in_series(self, networks: list[Network]) -> None:
        """`past` plays the last of these, and the retired `past` the first."""
        self.in_series, earlier = networks, networks[0].for_play()
        self._play_as(PAST, networks[-1])
        for agent in self.retired.values():
            agent.network = earlier

    def end_batch(self, network: Network, moves_before: int, moves: int) -> None:
        every = self.config.snapshot_every
        if self.snapshots and moves // every > moves_before // every:
            self.snapshots = [*self.snapshots, network.frozen()][-self.config.snapshots :]

    def _play_as(self, name: str, network: Network) -> None:
        playable = network.for_play()
        for agent in self._copies[name]:
            agent.network = playable


def _edges(weights: list[float], total: int, shift: float = 0) -> Array:
    """Where each share of `total` things begins, and where the last ends."""
    sums = np.cumsum([0, *weights])
    edges: Array = np.round(sums / sums[-1] * total + shift).astype(int)
    return edges
