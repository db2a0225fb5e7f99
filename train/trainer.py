"""The trainer runs an algorithm batch by batch, and keeps all that is not the algorithm's own."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..agents.base import Agent
from ..agents.calls import Speaker
from ..agents.influences import as_opponent, as_teacher
from ..agents.mixture import members_of
from ..agents.user import UserAgent, move_by_move
from ..engine.state import derive_seed
from ..nn.lineage import Lineage
from ..nn.network import Network
from ..runner.practice import Practice
from ..support.errors import KozyriError
from ..support.imports import naming_errors
from ..support.randomness import seeded_globals
from ..support.saver import Saver, has_state_dict
from ..support.tensors import Tensors
from .config.algorithms import BUILT_IN, algorithm_class, checked_options
from .config.schema import Config
from .devices import choose_device
from .distributed import Distributed
from .games import Games
from .learner_state import LearnerState, holders, move, trained_tensors
from .pool import Opponents, Pool
from .subclasses import is_ours
from .whole_state import WholeState

_WEIGHTS_STREAM, _PLAY_STREAM, EVALUATION_STREAM, _BATCH_STREAM, _SETUP_STREAM = range(5)


class Trainer:
    """Holds a learner's games, opponents, seeds and ranks, which leaves it only the algorithm.

    `start` gives the new network its first weights, and returns their lineage. Call `deal` once,
    and then `train_batch`.
    """

    # The learner makes these through `set_up`, as soon as it has a network.
    pool: Pool
    practice: Practice
    games: Games

    def __init__(
        self,
        config: Config,
        distributed: Distributed | None = None,
        opponents: Opponents | None = None,
        start: Callable[[Network], Lineage] | None = None,
    ) -> None:
        self.config, self.rules, self.tables = config, config.table, config.mixture
        self.distributed = distributed or Distributed()
        self.algorithm = algorithm_class(config.algorithm)
        given = dict(config.learner)
        self.options = checked_options(config.algorithm, self.algorithm.Options, given)
        self.device = choose_device(config.device, self.options)
        seed = derive_seed(config.seed, _PLAY_STREAM, self.distributed.rank)
        self.random = np.random.default_rng(seed)
        self.moves, self.progress = 0, 0.0
        self.seconds = 0.0  # of training, which the run's loop keeps
        self.first_weights: Tensors = {}  # of `start_from`, which `setup` must see on a resume too
        self._opponents, self._start = opponents or {}, start
        self.lineage = Lineage.at(self.tables)
        for opponent in self._opponents.values():
            self.lineage |= as_opponent(opponent)
        self._logged: dict[str, list[Tensor]] = {}
        self._needs_globals = True  # First weights are drawn from the global generators.

        _keep_freed_memory()
        errors = self.naming_errors("could not be set up", "__init__", "setup", passing=KozyriError)
        with self.seeded(_WEIGHTS_STREAM), errors:
            self.learner = self.algorithm._made_for(self)
            self.learner_state = LearnerState(self.learner)
        move(self.learner, self.device)
        self.lineage |= Lineage(complete=is_ours(self.algorithm))
        for teacher in self.learner._agents_learned_from():
            self.lineage |= as_teacher(teacher)
        self.opponent_states: dict[int, WholeState] = {}  # by the agent's place in `_members`

    def set_up(self, learner: Any) -> None:
        """Give a new learner's network its first weights and its games, and call its `setup`."""
        config, network = self.config, learner.network
        if self._start is not None:
            self.lineage |= self._start(network)
        if config.start_from and config.algorithm not in BUILT_IN:
            self.first_weights = network.frozen().weights()

        one_seat = config.section == "sb3"
        self.pool = Pool(
            config.pool, self.tables, network, self._opponents, one_seat, config.series
        )
        numbers, lineups = self.pool.seat(self.options.games)
        tables, skip = [*self.tables], self.options.skip_forced
        largest, of_games = max(tables, key=lambda t: t.players), [tables[n] for n in numbers]
        self.practice = Practice(
            largest,
            self.pool.agents,
            lineups,
            skip_forced=skip,
            tables=of_games,
            series=config.series,
            retired=self.pool.retired,
        )
        self.games = Games(self.practice, numbers, network, self.device, self.random)
        ours = config.algorithm in ("ppo", "dmc") and network.architecture.built_in
        self._needs_globals = not ours or any(agent.runs_users_code for agent in self.pool.agents)

        # `setup` has a stream of its own, so that a user's head leaves our first weights unchanged.
        with self.seeded(_SETUP_STREAM), self.naming_errors("could not be set up", "setup"):
            learner.setup()
            _checked_network(learner.network)

    @property
    def runs_users_code(self) -> bool:
        """Whether the algorithm, the network or an opponent is the user's."""
        ours = self.config.algorithm in BUILT_IN and self.policy().architecture.built_in
        return not ours or any(map(_runs_users_code, self._members))

    @property
    def _members(self) -> list[Agent]:
        """The pool's agents, with the members of each mixture in its place."""
        return [member for agent in self.pool.agents for member in members_of(agent)]

    def policy(self) -> Network:
        """The network that is evaluated and saved."""
        return _checked_network(self.learner.network)

    def deal(self) -> None:
        self.pool.start(self.policy())
        with self.seeded(_SETUP_STREAM):  # A user's opponent is built once, with the run's seed.
            for agent in self.pool.agents:
                agent.restart(derive_seed(self.config.seed, _SETUP_STREAM))
        agents = enumerate(self._members)
        self.opponent_states = {at: state for at, agent in agents if (state := _state_of(agent))}
        self.pool.begin_batch(self.policy(), self.random, self.practice)
        with self._seeded_batch():
            self.practice.reset(int(self.random.integers(2**63)))

    def train_batch(self, progress: float) -> dict[str, float]:
        """Play and learn from one batch, at `progress` from 0 to 1. Returns what was logged."""
        self.progress, before = progress, self.practice.seating["moves"].sum()
        self.pool.begin_batch(self.policy(), self.random, self.practice)
        with self._seeded_batch(), _without_subnormals():
            with self.naming_errors("failed", "learn", "loss", "rewards"):
                self.learner.learn()
                if not (played := int(self.practice.seating["moves"].sum() - before)):
                    raise KozyriError("learn made no move in self.games, so the run cannot end")
            self._average_ranks()
            with self.distributed.together(), self.naming_errors("failed", "after_batch"):
                self.learner.after_batch()
        if not all(weight.isfinite().all() for weight in self.policy().parameters()):
            raise self._diverged()
        (played,) = self.distributed.total(played)
        self.pool.end_batch(self.policy(), self.moves, self.moves + played)
        self.moves += played
        return self._take_metrics()

    def check_all_weights(self) -> None:
        """A NaN in a critic reaches the policy only a batch later, so it must not be saved."""
        with self.distributed.together():
            trained = (each for each in holders(self.learner) if isinstance(each, Tensor))
            if any(weight.requires_grad and weight.isnan().any() for weight in trained):
                raise self._diverged()

    def _diverged(self) -> KozyriError:
        spec = self.config.algorithm
        advice = "" if spec in BUILT_IN else f"look for a log of 0 or a 0 / 0 in {spec}, or "
        return KozyriError(
            f"the loss is not finite after {self.moves:,} moves; {advice}begin a new run with a "
            "lower learning_rate"
        )

    def _average_ranks(self) -> None:
        """Average what the ranks have each changed alone, so that all go on from one state."""
        if self.distributed.size > 1:
            self.distributed.average_common(trained_tensors(self.learner))

    def _seeded_batch(self) -> contextlib.AbstractContextManager[None]:
        return self.seeded(_BATCH_STREAM, self.distributed.rank, self.moves)

    def seeded(self, *keys: int) -> contextlib.AbstractContextManager[None]:
        """A block in which the global generators are seeded, so that they need no saving.

        Dropout, SB3 and users' code draw from them. Such runs in several threads take turns.
        """
        seed = derive_seed(self.config.seed, *keys)
        if not self._needs_globals:
            return contextlib.nullcontext()
        return seeded_globals(seed, mps=self.device.type == "mps")

    def naming_errors(
        self, what: str, *methods: str, passing: type[Exception] | tuple[()] = ()
    ) -> contextlib.AbstractContextManager[None]:
        """A block whose errors name the line in a user's algorithm that caused them.

        An error that came through none of its lines names the first of `methods` that it defines.
        """
        if (spec := self.config.algorithm) in BUILT_IN:
            return contextlib.nullcontext()
        suspects = [getattr(self.algorithm, name, None) for name in methods]
        return naming_errors(f"algorithm {spec} {what}", suspects=suspects, passing=passing)

    def log(self, name: str, value: float | Tensor) -> None:
        key = name if "/" in name else f"{self.config.section}/{name}"
        number = (
            value.detach()
            if isinstance(value, Tensor)
            else torch.tensor(value, dtype=torch.float64)
        )
        self._logged.setdefault(key, []).append(number)

    def _take_metrics(self) -> dict[str, float]:
        """The means of what was logged since the last call."""
        logged, self._logged = self._logged, {}
        return {
            key: torch.cat([value.flatten().cpu().double() for value in values]).mean().item()
            for key, values in logged.items()
        }


def _runs_users_code(agent: Agent) -> bool:
    network = getattr(agent, "network", None)
    return isinstance(agent, UserAgent) or not (network is None or network.architecture.built_in)


def _state_of(agent: Agent) -> WholeState | None:
    """It saves what a user's opponent carries from game to game. `Practice` saves the rest.

    That is in its class or its module, or on itself if it has `act_batch` and so plays every game.
    """
    if not isinstance(agent, UserAgent) or isinstance(agent.inner, Agent | Speaker):
        return None
    own, plays_all = agent.inner, not move_by_move(agent)
    if plays_all and has_state_dict(own):
        return WholeState(Saver(own))
    return WholeState(Saver(own, {"self": own}), watch=plays_all)


def _checked_network(network: object) -> Network:
    if not isinstance(network := getattr(network, "uncompiled", lambda: None)(), Network):
        raise KozyriError(
            "self.network must come from self.new_network(); name a module of your own in the "
            "option network"
        )
    return network


def _keep_freed_memory() -> None:
    """Allocate and free one large block.

    After that, glibc keeps smaller blocks when they are freed, so a minibatch's tensors do not
    start with a page fault for every 4 KB.
    """
    np.empty(30 * 2**20, np.uint8)


@contextlib.contextmanager
def _without_subnormals() -> Iterator[None]:
    """Flush subnormal numbers to 0. Idle units' moments decay to them, and halve the speed."""
    before = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)
