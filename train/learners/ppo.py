"""Self-play PPO. All seats share one masked policy, and each is credited with its own reward."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ...agents.base import Agent
from ...agents.networks import Network
from ...engine.state import Array, derive_seed
from ...runner import Practice
from ...support.randomness import seeded_globals
from ...support.tensors import Tensors
from ..config import Config, scheduled
from . import losses
from .base import WEIGHTS_STREAM, Learner
from .building import architecture_of, dtype_of, optimizers_of, try_out
from .collect import Batch, Collector
from .critic import ActorCritic
from .minibatches import Minibatches, packed, shuffled
from .pool import Pool
from .team import Team


class PpoLearner(Learner):
    model: ActorCritic

    def __init__(self, config: Config, team: Team, opponents: Mapping[str, Agent]) -> None:
        super().__init__(config, team, opponents)
        ppo, players = config.ppo, self.rules.players
        dtype = dtype_of(ppo, self.device)
        with seeded_globals(derive_seed(config.seed, WEIGHTS_STREAM)):
            self.network = Network(architecture_of(ppo), players)
            try_out(self.network, dtype)
            self.model = ActorCritic(self.network, players, ppo.critic_sees_cards).to(self.device)
        self.optimizers = optimizers_of(self.model, self.network, ppo, dtype)
        self.pool = Pool(config.pool, self.rules, self.policy(), opponents)
        lineups = self.pool.lineups(ppo.games)
        self.games = Practice(self.rules, self.pool.agents, lineups, skip_forced=ppo.skip_forced)
        self.collector = Collector(self.games, self.model, ppo, dtype)

    def policy(self) -> Network:
        return self.network if self.device.type == "cpu" else self.network.frozen()

    def start_from(self, weights: Tensors) -> None:
        self.network.take(weights)

    def carried(self) -> dict[str, Array]:
        return {"memory": self.collector.memory, "memory_deals": self.collector.deals}

    def _learn(self, progress: float) -> dict[str, float]:
        ppo = self.config.ppo
        rate, entropy_weight = (scheduled(s, progress) for s in (ppo.learning_rate, ppo.entropy))
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate

        batch = self.collector.collect(self.random)
        errors = batch.returns[:, 0] - batch.values
        advantages = (errors - errors.mean()) / (errors.std() + 1e-8)

        history = []
        self.model.train()
        for _ in range(ppo.epochs):
            for picked, widths in self._minibatches(batch):
                rows = torch.from_numpy(picked).to(self.device)
                minibatch = Batch(*(column.index_select(0, rows) for column in batch))
                loss, parts = self._loss(minibatch, widths, advantages[rows], entropy_weight)
                history.append({**parts, "gradient_norm": self._step(loss)})
        self.model.eval()
        self.team.average([b for b in self.model.buffers() if b.is_floating_point()])

        means = {key: torch.stack([step[key] for step in history]).mean() for key in history[0]}
        means["explained_variance"] = 1 - errors.var() / (batch.returns[:, 0].var() + 1e-8)
        metrics = {f"ppo/{key}": mean.item() for key, mean in means.items()}
        return {**metrics, "ppo/learning_rate": rate, "ppo/entropy_weight": entropy_weight}

    def _minibatches(self, batch: Batch) -> Minibatches:
        ppo, decisions = self.config.ppo, len(batch.slots)
        if not self.network.memory_size:
            return shuffled(decisions, ppo.minibatch, self.random)
        number = min(-(-decisions // ppo.minibatch), ppo.games)  # the same on every rank
        return packed(batch.sequences.cpu().numpy(), number, self.random)

    def _loss(
        self, batch: Batch, widths: list[int] | None, advantages: Tensor, entropy_weight: float
    ) -> tuple[Tensor, Tensors]:
        ppo = self.config.ppo
        outputs, values = self.model(
            batch.inputs, batch.traits, batch.legal, batch.secrets, batch.memory, widths
        )
        chosen = outputs.log_probabilities.gather(1, batch.slots[:, None])[:, 0]
        policy = losses.clipped_surrogate(chosen - batch.log_probabilities, advantages, ppo.clip)
        value_loss = losses.squared_error(values, batch.returns)
        if ppo.critic_sees_cards:  # the network's own values are the ones that users see
            value_loss = value_loss + losses.squared_error(outputs.values, batch.returns) / 4
        entropy = losses.entropy(outputs.log_probabilities)
        return policy.loss + ppo.value_weight * value_loss - entropy_weight * entropy, {
            "policy_loss": policy.loss.detach(),
            "value_loss": value_loss.detach(),
            "entropy": entropy.detach(),
            "approx_kl": policy.approx_kl,
            "clip_fraction": policy.clip_fraction,
        }

    def _step(self, loss: Tensor) -> Tensor:
        """Follow the gradient, averaged over the ranks. Returns its norm."""
        weights = list(self.model.parameters())
        self.model.zero_grad()
        loss.backward()
        self.team.average([weight.grad for weight in weights if weight.grad is not None])
        norm = nn.utils.clip_grad_norm_(weights, self.config.ppo.max_grad_norm, foreach=True)
        if not norm.isfinite():
            raise self.diverged()
        for optimizer in self.optimizers:
            optimizer.step()
        return norm
