"""Who the learner plays: itself, frozen snapshots of itself, or any agent."""

from collections.abc import Mapping

import numpy as np

from ...agents.base import Agent
from ...agents.modules import Network
from ...agents.networks import NetworkAgent
from ...engine.rules import Rules
from ...engine.state import Array
from ...runner import LEARNER
from ..config import PAST, SELF, PoolConfig


class Pool:
    """Shares the games out by weight. Against any opponent but `self` the learner has one seat.

    A learner that can hold only one seat asks for `mirror`, and `self` is then a frozen copy.
    """

    def __init__(
        self,
        config: PoolConfig,
        rules: Rules,
        first: Network,
        opponents: Mapping[str, Agent],
        mirror: bool = False,
    ) -> None:
        self.config, self.rules = config, rules
        self.weights = {name: weight for name, weight in sorted(config.opponents.items()) if weight}
        self.snapshots: list[Network] = []
        self._past, self._mirror = NetworkAgent(first, rules), NetworkAgent(first, rules)
        ready = {PAST: self._past, SELF: self._mirror, **opponents}
        self._names = [name for name in self.weights if mirror or name != SELF]
        self.agents = [ready[name] for name in self._names]

    def lineups(self, games: int) -> Array:
        """The line-up of each game, for `Practice`."""
        edges = np.cumsum([0, *self.weights.values()])
        edges = np.round(edges / edges[-1] * games).astype(int)
        lineups = np.full((games, self.rules.players), LEARNER)
        for name, start, stop in zip(self.weights, edges, edges[1:], strict=False):
            if name in self._names:
                lineups[start:stop, 1:] = self._names.index(name)
        return lineups

    def start(self, first: Network) -> None:
        self.snapshots = [first.frozen()] if PAST in self.weights else []

    def begin_batch(self, current: Network, random: np.random.Generator) -> None:
        """Pick the snapshot for this batch. Reseeding leaves the agents nothing to save."""
        if self._mirror in self.agents:
            self._mirror.network = current.for_play()
        if self.snapshots:
            self._past.network = self.snapshots[random.integers(len(self.snapshots))].for_play()
        for agent in self.agents:
            agent.reseed(int(random.integers(2**63)))

    def end_batch(self, network: Network, moves_before: int, moves: int) -> None:
        every = self.config.snapshot_every
        if self.snapshots and moves // every > moves_before // every:
            self.snapshots = [*self.snapshots, network.frozen()][-self.config.snapshots :]
