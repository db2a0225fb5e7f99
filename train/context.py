"""What a run keeps on a learner's behalf, so that the learner's attributes are all its own."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from ..agents.base import Agent
from ..agents.user import UserAgent
from ..engine.state import derive_seed
from ..nn.network import Network
from ..runner.practice import Practice
from ..support.imports import blaming
from ..support.randomness import seeded_globals
from ..support.tensors import Tensors
from .config.options import BUILT_IN, algorithm_class, checked_options
from .config.schema import Config
from .devices import choose_device
from .distributed import Team
from .games import Games
from .pool import Opponents, Pool

WEIGHTS_STREAM, _PLAY_STREAM, EVALUATION_STREAM, BATCH_STREAM, _SETUP_STREAM = range(5)
Start = Callable[[Network], None]  # gives a new network its first weights


class Context:
    pool: Pool
    practice: Practice
    games: Games
    may_draw = True  # from the global generators. Of our own code, only SB3 and first weights do.

    def __init__(
        self, config: Config, team: Team, opponents: Opponents, start: Start | None
    ) -> None:
        self.config, self.rules, self.team = config, config.table, team
        self.tables = config.mixture
        self.kind = algorithm_class(config.algorithm)
        self.options = checked_options(config.algorithm, self.kind.Options, dict(config.learner))
        self.device = choose_device(config.device)
        self.random = np.random.default_rng(derive_seed(config.seed, _PLAY_STREAM, team.rank))
        self.moves, self.progress = 0, 0.0
        self.first_weights: Tensors = {}  # of `start_from`, which `setup` must see on a resume too
        self._opponents, self._start = opponents, start
        self._logged: dict[str, list[Tensor]] = {}

    def begin(self, network: Network) -> None:
        """Give the learner's network its first weights, and seat it."""
        if self._start is not None:
            self._start(network)
        if self.config.start_from and self.config.algorithm not in BUILT_IN:
            self.first_weights = network.frozen().weights()
        one_seat = self.config.section == "sb3"
        self.pool = Pool(self.config.pool, self.tables, network, self._opponents, one_seat)
        numbers, lineups = self.pool.seat(self.options.games)
        tables, skip = [*self.tables], self.options.skip_forced
        largest, of_games = max(tables, key=lambda t: t.players), [tables[n] for n in numbers]
        self.practice = Practice(
            largest, self.pool.agents, lineups, skip_forced=skip, tables=of_games
        )
        self.games = Games(self.practice, numbers, network, self.device, self.random)
        ours = self.config.algorithm in ("ppo", "dmc") and network.architecture.built_in
        self.may_draw = not ours or any(map(_runs_users_code, self.pool.agents))

    def seeded(self, *keys: int) -> contextlib.AbstractContextManager[None]:
        """Dropout and users' code draw from the global generators, which are not saved.

        Runs that do so in several threads take turns.
        """
        return seeded_globals(derive_seed(self.config.seed, *keys), alone=self.may_draw)

    @contextlib.contextmanager
    def setting_up(self) -> Iterator[None]:
        """A stream apart, so that a head of the user's leaves our first weights as they were."""
        with self.seeded(_SETUP_STREAM), self.blaming("could not be set up", "setup"):
            yield

    def blaming(
        self, what: str, *methods: str, passing: type[Exception] | tuple[()] = ()
    ) -> contextlib.AbstractContextManager[None]:
        """For a user's class. A fault outside its own lines is laid at the first of `methods`."""
        if (spec := self.config.algorithm) in BUILT_IN:
            return contextlib.nullcontext()
        suspects = [getattr(self.kind, name, None) for name in methods]
        return blaming(f"algorithm {spec} {what}", suspects=suspects, passing=passing)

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


def _runs_users_code(agent: Agent) -> bool:
    network = getattr(agent, "network", None)
    return isinstance(agent, UserAgent) or not (network is None or network.architecture.built_in)
