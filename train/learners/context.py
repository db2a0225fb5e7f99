"""What a run keeps on a learner's behalf, so that the learner's attributes are all its own."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...agents.base import Agent
from ...agents.modules import Network
from ...engine.state import derive_seed
from ...runner import Practice
from ...support.randomness import seeded_globals
from ..config import Config
from .devices import choose_device
from .games import Games
from .pool import Pool
from .team import Team

WEIGHTS_STREAM, _PLAY_STREAM, EVALUATION_STREAM, BATCH_STREAM, _SETUP_STREAM = range(5)
Start = Callable[[Network], None]  # gives a new network its first weights


class Context:
    pool: Pool
    practice: Practice
    games: Games

    def __init__(
        self,
        config: Config,
        options: Any,
        team: Team,
        opponents: Mapping[str, Agent],
        start: Start | None,
    ) -> None:
        self.config, self.options, self.rules, self.team = config, options, config.table, team
        self.device = choose_device(config.device)
        self.random = np.random.default_rng(derive_seed(config.seed, _PLAY_STREAM, team.rank))
        self.moves, self.progress = 0, 0.0
        self._opponents, self._start = opponents, start
        self._logged: dict[str, list[Tensor]] = {}

    def begin(self, network: Network) -> None:
        """Give the learner's network its first weights, and seat it."""
        if self._start is not None:
            self._start(network)
        one_seat = self.config.section == "sb3"
        self.pool = Pool(self.config.pool, self.rules, network, self._opponents, one_seat)
        lineups, skip = self.pool.lineups(self.options.games), self.options.skip_forced
        self.practice = Practice(self.rules, self.pool.agents, lineups, skip_forced=skip)
        self.games = Games(self.practice, network, self.device, self.random)

    def seeded(self, *keys: int) -> contextlib.AbstractContextManager[None]:
        """Dropout and users' code draw from the global generators, which are not saved."""
        return seeded_globals(derive_seed(self.config.seed, *keys))

    def seeded_setup(self) -> contextlib.AbstractContextManager[None]:
        """A stream apart, so that a head of the user's leaves our first weights as they were."""
        return self.seeded(_SETUP_STREAM)

    def log(self, name: str, value: float | Tensor) -> None:
        key = name if "/" in name else f"{self.config.section}/{name}"
        number = (
            value.detach()
            if isinstance(value, Tensor)
            else torch.tensor(value, dtype=torch.float64)
        )
        self._logged.setdefault(key, []).append(number)

    def metrics(self) -> dict[str, float]:
        """The means of what was logged since the last call."""
        logged, self._logged = self._logged, {}
        return {
            key: torch.cat([value.flatten().cpu().double() for value in values]).mean().item()
            for key, values in logged.items()
        }
