"""What a run needs from a learning algorithm, and the state that every algorithm has."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.checkpoint import assemble
from ..agents.network import Network
from ..engine.errors import KozyriError
from ..engine.state import STATE, derive_seed
from ..envs.tables import SEATING, Tables
from .config import Config
from .pool import Pool
from .team import Team

WEIGHTS_STREAM, _PLAY_STREAM, EVALUATION_STREAM = range(3)

Tensors = dict[str, Tensor]


class Learner(ABC):
    model: nn.Module
    optimizers: Sequence[torch.optim.Optimizer]
    pool: Pool
    tables: Tables

    def __init__(self, config: Config, team: Team) -> None:
        self.config, self.rules, self.team = config, config.table, team
        self.device = _choose_device(config.device)
        self.random = np.random.default_rng(derive_seed(config.seed, _PLAY_STREAM, team.rank))
        self.moves = 0  # in all games of all ranks

    @abstractmethod
    def policy(self) -> Network:
        """The current policy, on the CPU."""

    @abstractmethod
    def start_from(self, network: Network) -> None:
        """Take over the weights of a network with the architecture of `policy()`."""

    @abstractmethod
    def _learn(self, learning_rate: float, entropy_weight: float) -> dict[str, float]:
        """Play one batch, update the model, and return diagnostics."""

    def deal(self) -> None:
        self.pool.start(self.policy())
        self.pool.begin_batch(self.policy(), self.random)
        self.tables.reset(int(self.random.integers(2**63)))

    def train_batch(self, progress: float) -> dict[str, float]:
        """One round of playing and learning, when `progress` of the run is done."""
        rate, entropy = self.config.learner.schedules(progress)
        before = self.tables.seating["moves"].sum()
        self.pool.begin_batch(self.policy(), self.random)
        metrics = self._learn(rate, entropy)
        if not all(weight.isfinite().all() for weight in self.model.parameters()):
            raise self.diverged()
        (played,) = self.team.total(int(self.tables.seating["moves"].sum() - before))
        self.pool.end_batch(self.policy(), self.moves, self.moves + played)
        self.moves += played
        return {**metrics, "ppo/learning_rate": rate, "ppo/entropy_weight": entropy}

    def diverged(self) -> KozyriError:
        return KozyriError(
            f"the loss is not finite after {self.moves:,} moves, so training stopped and saved "
            "nothing more; try a lower learning_rate"
        )

    def state(self) -> Tensors:
        """Everything that the rest of the run depends on. All ranks must call this together."""
        state = {"moves": torch.tensor(self.moves), **_under("model", self.model.state_dict())}
        for index, optimizer in enumerate(self.optimizers):
            for number, moments in optimizer.state_dict()["state"].items():
                state |= _under(f"optimizer/{index}/{number}", moments)
        for index, snapshot in enumerate(self.pool.snapshots):
            state |= _under(f"snapshot/{index}", snapshot.state_dict())
        own = {
            "games": self.tables.states.tobytes(),
            "seating": self.tables.seating.tobytes(),
            "random": json.dumps(self.random.bit_generator.state).encode(),
        }
        for rank in range(self.team.size):
            for name, data in own.items():
                shared = bytearray(self.team.share(data, sender=rank))
                state[f"rank/{rank}/{name}"] = torch.frombuffer(shared, dtype=torch.uint8)
        return state

    def restore(self, state: Tensors) -> None:
        """Go on from `state`. A rank that it does not know keeps its fresh games."""
        self.moves = int(state["moves"])
        self.model.load_state_dict(_within("model", state))
        for index, optimizer in enumerate(self.optimizers):
            saved = _within(f"optimizer/{index}", state)
            moments = {number: _within(str(number), saved) for number in _numbers(saved)}
            optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
        saved, shape = _within("snapshot", state), self.policy().architecture
        self.pool.snapshots = [
            assemble(shape, self.rules.players, _within(str(index), saved))
            for index in _numbers(saved)
        ]
        if own := {k: v.numpy() for k, v in _within(f"rank/{self.team.rank}", state).items()}:
            self.tables.states[:] = own["games"].view(STATE)
            self.tables.seating[:] = own["seating"].view(SEATING)
            self.random.bit_generator.state = json.loads(own["random"].tobytes())


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def _within(prefix: str, tensors: Tensors) -> Tensors:
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


def _numbers(tensors: Tensors) -> list[int]:
    return sorted({int(name.partition("/")[0]) for name in tensors})


def _choose_device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    present = torch.cuda.device_count()
    index = int(name.partition(":")[2] or int(os.environ.get("LOCAL_RANK", "0")) % max(present, 1))
    if index >= present:
        raise KozyriError(f"device is {name}, but torch finds {present} CUDA devices; use cpu")
    return torch.device("cuda", index)
