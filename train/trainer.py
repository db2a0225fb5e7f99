"""Running a learner batch by batch: seeding it, keeping its ranks alike, and checking on it."""

import contextlib
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..nn.network import Network
from ..support.errors import KozyriError
from .attributes import Attributes
from .checks import checked_network
from .config.options import BUILT_IN
from .config.schema import Config
from .context import BATCH_STREAM, WEIGHTS_STREAM, Context, Start
from .devices import keep_freed_memory, without_subnormals
from .distributed import Team
from .learner import Learner
from .pool import Opponents


class Trainer(Context):
    def __init__(
        self,
        config: Config,
        team: Team | None = None,
        opponents: Opponents | None = None,
        start: Start | None = None,
    ) -> None:
        super().__init__(config, team or Team(), opponents or {}, start)
        keep_freed_memory()
        blamed = self.blaming("could not be set up", "__init__", "setup", passing=KozyriError)
        with self.seeded(WEIGHTS_STREAM), blamed:
            self.learner: Learner = self.kind(self)
            self.attributes = Attributes(self.learner)
        for holder in self.attributes.holders():
            if isinstance(holder, nn.Module):
                holder.to(self.device)
            elif isinstance(holder, nn.Parameter):
                holder.data = holder.data.to(self.device)

    def policy(self) -> Network:
        return checked_network(self.learner.network)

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
            spec = self.config.algorithm
            advice = "" if spec in BUILT_IN else f"look for a log of 0 or a 0 / 0 in {spec}, or "
            raise KozyriError(
                f"the loss is not finite after {self.moves:,} moves, so training stopped and saved "
                f"nothing more; {advice}try a lower learning_rate"
            )
        (played,) = self.team.total(played)
        self.pool.end_batch(self.policy(), self.moves, self.moves + played)
        self.moves += played
        return self.metrics()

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
        policy = dict.fromkeys([*self.policy().parameters(), *self.policy().buffers()])
        groups = [_floats(g) for g in (policy, (w for w in weights if w not in policy), moments)]
        # One rank may make a module, or use an optimiser, before another. Those must wait.
        alike = self.team.agree(*(sum(tensor.numel() for tensor in group) for group in groups))
        self.team.average([t for g, same in zip(groups, alike, strict=True) if same for t in g])

    def _seeded_batch(self) -> contextlib.AbstractContextManager[None]:
        return self.seeded(BATCH_STREAM, self.team.rank, self.moves)


def _floats(values: Any) -> list[Tensor]:
    return [v.detach() for v in values if isinstance(v, torch.Tensor) and v.is_floating_point()]
