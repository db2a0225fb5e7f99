"""Self-play PPO. All seats share one masked policy, and each is credited with its own reward."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..agents.base import Agent
from ..agents.network import Architecture, Network
from ..engine.state import derive_seed
from ..envs.tables import Tables
from .collect import Batch, Collector
from .config import Config, PpoConfig
from .critic import ActorCritic
from .learner import WEIGHTS_STREAM, Learner
from .muon import Muon
from .pool import Pool, frozen
from .team import Team


class PpoLearner(Learner):
    model: ActorCritic

    def __init__(
        self, config: Config, team: Team, opponents: Mapping[str, Agent] | None = None
    ) -> None:
        super().__init__(config, team)
        ppo = config.ppo
        self.network = Network(Architecture(ppo.encoding, ppo.hidden), self.rules.players)
        self.model = ActorCritic(self.network, self.rules.players, ppo.critic_sees_cards)
        self.model.initialise(derive_seed(config.seed, WEIGHTS_STREAM))
        self.model.to(self.device)
        dtype = _dtype(ppo.precision, self.device)
        self.optimizers = _optimizers(self.model, ppo, dtype)
        self.pool = Pool(config.pool, self.rules, self.policy(), prebuilt=opponents)
        lineups = self.pool.lineups(ppo.games)
        self.tables = Tables(self.rules, self.pool.agents, lineups, skip_forced=ppo.skip_forced)
        self.collector = Collector(self.tables, self.model, ppo, dtype)

    def policy(self) -> Network:
        return self.network if self.device.type == "cpu" else frozen(self.network)

    def start_from(self, network: Network) -> None:
        self.network.load_state_dict(network.state_dict())

    def _learn(self, learning_rate: float, entropy_weight: float) -> dict[str, float]:
        ppo = self.config.ppo
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate

        batch = self.collector.collect(self.random)
        errors = batch.returns[:, 0] - batch.values
        advantages = (errors - errors.mean()) / (errors.std() + 1e-8)

        diagnostics = []
        for _ in range(ppo.epochs):
            order = torch.from_numpy(self.random.permutation(len(errors))).to(self.device)
            for rows in order.split(ppo.minibatch):
                minibatch = Batch(*(column.index_select(0, rows) for column in batch))
                diagnostics.append(self._update(minibatch, advantages[rows], entropy_weight))

        means = {key: sum(d[key] for d in diagnostics) / len(diagnostics) for key in diagnostics[0]}
        explained = 1 - errors.var() / (batch.returns[:, 0].var() + 1e-8)
        return {**means, "ppo/explained_variance": explained.item()}

    def _update(self, batch: Batch, advantages: Tensor, entropy_weight: float) -> dict[str, float]:
        ppo = self.config.ppo
        log_probabilities, values, blind_values = self.model(*batch[:4])
        log_ratio = (
            log_probabilities.gather(1, batch.slots[:, None])[:, 0] - batch.log_probabilities
        )
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - ppo.clip, 1 + ppo.clip)

        policy_loss = -torch.min(ratio * advantages, clipped * advantages).mean()
        value_loss = (values - batch.returns).square().mean()
        if ppo.critic_sees_cards:  # the network's own values are the ones that users see
            value_loss = value_loss + (blind_values - batch.returns).square().mean() / 4
        entropy = -(log_probabilities.softmax(dim=1) * log_probabilities).sum(dim=1).mean()
        loss = policy_loss + ppo.value_weight * value_loss - entropy_weight * entropy

        self.model.zero_grad()
        loss.backward()
        self.team.average([p.grad for p in self.model.parameters() if p.grad is not None])
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), ppo.max_grad_norm, foreach=True)
        if not norm.isfinite():
            raise self.diverged()
        for optimizer in self.optimizers:
            optimizer.step()

        return {
            "ppo/policy_loss": policy_loss.item(),
            "ppo/value_loss": value_loss.item(),
            "ppo/entropy": entropy.item(),
            "ppo/approx_kl": (ratio - 1 - log_ratio).mean().item(),
            "ppo/clip_fraction": (ratio != clipped).float().mean().item(),
            "ppo/gradient_norm": norm.item(),
        }


def _optimizers(model: ActorCritic, config: PpoConfig, dtype: torch.dtype) -> list[Optimizer]:
    """Muon is meant for the matrices of hidden layers. Adam takes whatever it does not."""
    hidden = model.network.layers.parameters() if config.optimizer == "muon" else ()
    matrices = [weight for weight in hidden if weight.dim() == 2]
    rest = [p for p in model.parameters() if not any(p is matrix for matrix in matrices)]
    adam = torch.optim.Adam(rest, eps=1e-5, fused=True)
    return [adam, Muon(matrices, config.weight_decay, dtype)] if matrices else [adam]


def _dtype(precision: str, device: torch.device) -> torch.dtype:
    """bfloat16 multiplies several times faster where the hardware has it, and slower elsewhere."""
    if precision == "auto":
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if native else torch.float32
    return torch.bfloat16 if precision == "bfloat16" else torch.float32
