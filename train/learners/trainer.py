"""Running a learner batch by batch: seeding it, keeping its ranks alike, and checking on it."""

import contextlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ...agents.base import Agent
from ...agents.modules import Network
from ...support.errors import KozyriError
from ...support.imports import blaming
from ..config import BUILT_IN, Config, algorithm_class, checked_options
from .attributes import Attributes
from .context import BATCH_STREAM, WEIGHTS_STREAM, Context, Start
from .devices import keep_freed_memory, without_subnormals
from .learner import Learner
from .team import Team


class Trainer(Context):
    def __init__(
        self,
        config: Config,
        team: Team | None = None,
        opponents: Mapping[str, Agent] | None = None,
        start: Start | None = None,
    ) -> None:
        """`opponents` has an agent for each spec in the config's pool."""
        self._kind = kind = algorithm_class(config.algorithm)
        options = checked_options(config.algorithm, kind.Options, dict(config.learner))
        super().__init__(config, options, team or Team(), opponents or {}, start)
        keep_freed_memory()
        with self.seeded(WEIGHTS_STREAM), self.blaming("could not be set up", "setup"):
            self.learner: Learner = kind(self)
            self.policy()
            self.attributes = Attributes(self.learner)
        for module in self.attributes.holders():
            if isinstance(module, nn.Module):
                module.to(self.device)

    def policy(self) -> Network:
        network = self.learner.network
        if not isinstance(network, Network):
            raise KozyriError("self.network must be a network from self.new_network()")
        return network

    def deal(self) -> None:
        self.pool.start(self.policy())
        self.pool.begin_batch(self.policy(), self.random)
        with self._seeded_batch():
            self.practice.reset(int(self.random.integers(2**63)))

    def train_batch(self, progress: float) -> dict[str, float]:
        """One round of playing and learning, when `progress` of the run is done."""
        self.progress, before = progress, self.practice.seating["moves"].sum()
        self.pool.begin_batch(self.policy(), self.random)
        with self._seeded_batch(), without_subnormals():
            with self.blaming("failed", "learn", "loss", "rewards"):
                self.learner.learn()
                if not (played := int(self.practice.seating["moves"].sum() - before)):
                    raise KozyriError("learn made no move in self.games, so the run cannot end")
            self._meet()
            with self.blaming("failed", "after_batch"):
                self.learner.after_batch()
        if not all(weight.isfinite().all() for weight in self.policy().parameters()):
            raise KozyriError(
                f"the loss is not finite after {self.moves:,} moves, so training stopped and saved "
                "nothing more; try a lower learning_rate"
            )
        (played,) = self.team.total(played)
        self.pool.end_batch(self.policy(), self.moves, self.moves + played)
        self.moves += played
        return self.metrics()

    def blaming(self, what: str, *methods: str) -> contextlib.AbstractContextManager[None]:
        """For a user's class. A fault outside its own lines is laid at the first of `methods`."""
        if self.config.algorithm in BUILT_IN:
            return contextlib.nullcontext()
        suspects = [getattr(self._kind, name, None) for name in methods]
        return blaming(f"algorithm {self.config.algorithm} {what}", suspects=suspects)

    def _meet(self) -> None:
        """Average what the ranks have each changed alone, so that all go on from one state."""
        if self.team.size == 1:
            return
        weights: dict[Tensor, None] = {}
        moments = []
        for holder in self.attributes.holders():
            if isinstance(holder, Optimizer):
                for weight in (w for group in holder.param_groups for w in group["params"]):
                    # By name: a resume leaves the moments in another order on each rank.
                    moments += [m for _, m in sorted(holder.state.get(weight, {}).items())]
            else:
                weights |= dict.fromkeys(
                    holder.buffers() if isinstance(holder, nn.Module) else [holder]
                )
        tensors = [_floats(weights), _floats(moments)]
        # One rank may begin to use an optimiser before another, as when its replay fills first.
        own = sum(moment.numel() for moment in tensors[1])
        (unlike,) = self.team.total(int(self.team.total(own) != [own * self.team.size]))
        self.team.average(tensors[0] if unlike else tensors[0] + tensors[1])

    def _seeded_batch(self) -> contextlib.AbstractContextManager[None]:
        return self.seeded(BATCH_STREAM, self.team.rank, self.moves)


def _floats(values: Any) -> list[Tensor]:
    return [v.detach() for v in values if isinstance(v, torch.Tensor) and v.is_floating_point()]
