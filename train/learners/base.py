"""What a run needs from a learning algorithm, and the state that every algorithm has."""

import contextlib
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import nn

from ...agents.base import Agent
from ...agents.networks import Network
from ...engine.state import Array, derive_seed
from ...runner import Practice
from ...support.errors import KozyriError
from ...support.randomness import seeded_globals
from ...support.tensors import Tensors
from ..config import Config
from .pool import Pool
from .team import Team

WEIGHTS_STREAM, _PLAY_STREAM, EVALUATION_STREAM, _GLOBAL_STREAM = range(4)


class Learner(ABC):
    """A subclass sets these four in its constructor. Saving and resuming then need nothing more."""

    model: nn.Module
    optimizers: Sequence[torch.optim.Optimizer]
    pool: Pool
    games: Practice

    def __init__(self, config: Config, team: Team, opponents: Mapping[str, Agent]) -> None:
        self.config, self.rules, self.team = config, config.table, team
        self.device = _choose_device(config.device)
        self.random = np.random.default_rng(derive_seed(config.seed, _PLAY_STREAM, team.rank))
        self.moves = 0  # in all games of all ranks

    @abstractmethod
    def policy(self) -> Network:
        """The current policy, on the CPU."""

    @abstractmethod
    def start_from(self, weights: Tensors) -> None:
        """Take over the weights of a network with the architecture of `policy()`."""

    @abstractmethod
    def _learn(self, progress: float) -> dict[str, float]:
        """Play one batch, update the model, and return diagnostics."""

    def carried(self) -> dict[str, Array]:
        """Arrays of this rank that last from one batch to the next. A resume writes into them."""
        return {}

    def deal(self) -> None:
        self.pool.start(self.policy())
        self.pool.begin_batch(self.policy(), self.random)
        with self._seeded():
            self.games.reset(int(self.random.integers(2**63)))

    def train_batch(self, progress: float) -> dict[str, float]:
        """One round of playing and learning, when `progress` of the run is done."""
        before = self.games.seating["moves"].sum()
        self.pool.begin_batch(self.policy(), self.random)
        with self._seeded(), _without_subnormals():
            metrics = self._learn(progress)
        if not all(weight.isfinite().all() for weight in self.model.parameters()):
            raise self.diverged()
        (played,) = self.team.total(int(self.games.seating["moves"].sum() - before))
        self.pool.end_batch(self.policy(), self.moves, self.moves + played)
        self.moves += played
        return metrics

    def diverged(self) -> KozyriError:
        return KozyriError(
            f"the loss is not finite after {self.moves:,} moves, so training stopped and saved "
            "nothing more; try a lower learning_rate"
        )

    def _seeded(self) -> contextlib.AbstractContextManager[None]:
        """Dropout and users' agents draw from the global generators, which are not saved."""
        keys = _GLOBAL_STREAM, self.team.rank, self.moves
        return seeded_globals(derive_seed(self.config.seed, *keys))


@contextlib.contextmanager
def _without_subnormals() -> Iterator[None]:
    """The moments of idle units decay to subnormal numbers, which can halve a CPU's speed."""
    before = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)


def _choose_device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    present = torch.cuda.device_count()
    index = int(name.partition(":")[2] or int(os.environ.get("LOCAL_RANK", "0")) % max(present, 1))
    if index >= present:
        raise KozyriError(f"device is {name}, but torch finds {present} CUDA devices; use cpu")
    return torch.device("cuda", index)
