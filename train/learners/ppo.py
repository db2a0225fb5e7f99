"""Self-play PPO. All seats share one masked policy, and each is credited with its own reward."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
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
from .compiled import CompiledModel, cells_of
from .critic import ActorCritic
from .minibatches import Minibatches, most_surprising, most_telling, packed, shuffled
from .pool import Pool
from .team import Team

_METRICS = *losses.METRICS, "gradient_norm", "explained_variance"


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
        matrices = self.network.hidden_matrices() if ppo.optimizer == "muon" else []
        if ppo.critic_sees_cards and ppo.critic_optimizer == "muon":
            matrices += [self.model.from_features.weight, self.model.from_secrets.weight]
        self.optimizers = optimizers_of(self.model, matrices, ppo.weight_decay, dtype)
        self.pool = Pool(config.pool, self.rules, self.policy(), opponents)
        lineups = self.pool.lineups(ppo.games)
        self.games = Practice(self.rules, self.pool.agents, lineups, skip_forced=ppo.skip_forced)
        self.collector = Collector(self.games, self.model, ppo, dtype)
        self._compiled = self.collector.compiled
        if self._compiled and ppo.overlap:
            self._compiled = CompiledModel(self.model, dtype)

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

        terms = losses.Terms(ppo.clip, ppo.value_weight, entropy_weight)
        history = [self._update(batch, terms) for batch in self._batches()]
        self._meet()
        means = torch.stack(history).mean(dim=0)
        metrics = {f"ppo/{key}": mean for key, mean in zip(_METRICS, means.tolist(), strict=True)}
        return {**metrics, "ppo/learning_rate": rate, "ppo/entropy_weight": entropy_weight}

    def _batches(self) -> Iterator[Batch]:
        """With `overlap`, a second thread plays each further batch while one is learned from."""
        batch = self.collector.collect(self.random)
        with ThreadPoolExecutor(
            1, initializer=torch.set_num_threads, initargs=(self.config.threads,)
        ) as second:
            for _ in range(self.config.ppo.overlap):
                self.collector.follow()
                upcoming = second.submit(
                    self.collector.play, np.random.default_rng(self.random.integers(2**63))
                )
                yield batch
                batch = upcoming.result()
        yield batch

    def _meet(self) -> None:
        """Average what the ranks have each changed alone, so that all go on from one state."""
        tensors = list(self.model.buffers())
        if self.config.ppo.ranks_meet == "batch":
            for optimizer in self.optimizers:
                for weight in optimizer.param_groups[0]["params"]:
                    # By name: a resume leaves the moments in another order on each rank.
                    moments = sorted(optimizer.state.get(weight, {}).items())
                    tensors += [weight.detach(), *(m for _, m in moments if m.dim())]
        self.team.average([tensor for tensor in tensors if tensor.is_floating_point()])

    def _update(self, batch: Batch, terms: losses.Terms) -> Tensor:
        """Returns `_METRICS`. It waits for the device once, to choose the rows."""
        errors = batch.returns[:, 0] - batch.values
        advantages = errors - errors.mean()
        rows, weights = self._chosen(batch, advantages)
        # Over the rows in use, or leaving some out would lower the weight of entropy beside them.
        used = errors if rows is None or self.config.ppo.choose_by == "gradient" else errors[rows]
        advantages /= used.std() + 1e-8
        history = []
        self.model.train()
        for part, widths in self._minibatches(batch, rows):
            parts = self._differentiate(batch, advantages, weights, part, widths, terms)
            history.append(torch.cat([parts, self._step()[None]]))
        self.model.eval()
        explained = 1 - errors.var() / (batch.returns[:, 0].var() + 1e-8)
        return torch.cat([torch.stack(history).mean(dim=0), explained[None]])

    def _chosen(self, batch: Batch, advantages: Tensor) -> tuple[Array | None, Tensor]:
        """The rows to learn from, or None for all, and each row's weight."""
        ppo, even = self.config.ppo, torch.ones_like(advantages)
        if ppo.learn_from == 1 or self.network.memory_size:
            return None, even
        found, size = advantages.cpu().numpy(), (ppo.learn_from, ppo.minibatch)
        if ppo.choose_by == "advantage":
            return most_surprising(found, *size), even
        chances = batch.log_probabilities.exp().cpu().numpy()
        rows, weights = most_telling(found, chances, *size, self.random)
        return rows, torch.from_numpy(weights).to(self.device)

    def _minibatches(self, batch: Batch, rows: Array | None) -> Minibatches:
        """Of all epochs. Every rank has the same number."""
        ppo, random, decisions = self.config.ppo, self.random, len(batch.slots)
        if self.network.memory_size:
            sequences, number = (
                batch.sequences.cpu().numpy(),
                min(-(-decisions // ppo.minibatch), ppo.games),
            )
            return [part for _ in range(ppo.epochs) for part in packed(sequences, number, random)]
        rows = np.arange(decisions) if rows is None else rows
        return [part for _ in range(ppo.epochs) for part in shuffled(rows, ppo.minibatch, random)]

    def _differentiate(
        self,
        batch: Batch,
        advantages: Tensor,
        weights: Tensor,
        rows: Array,
        widths: list[int] | None,
        terms: losses.Terms,
    ) -> Tensor:
        """Set the gradients to those of one minibatch's loss, and return `losses.METRICS`."""
        if self._compiled:
            done = batch.slots, batch.log_probabilities, advantages, batch.returns, weights
            seen, moves = ([*map(cells_of, columns)] for columns in (batch[:4], done))
            return torch.from_numpy(self._compiled.learn(seen, moves, rows, terms)).float()
        picked = torch.from_numpy(rows).to(self.device, non_blocking=True)
        minibatch = Batch(*(column.index_select(0, picked) for column in batch))
        loss, parts = self._loss(minibatch, widths, advantages[picked], weights[picked], terms)
        self.model.zero_grad()
        loss.backward()
        return parts

    def _loss(
        self,
        batch: Batch,
        widths: list[int] | None,
        advantages: Tensor,
        weights: Tensor,
        terms: losses.Terms,
    ) -> tuple[Tensor, Tensor]:
        outputs, values = self.model(
            batch.inputs, batch.traits, batch.legal, batch.secrets, batch.memory, widths
        )
        logs, own, values = (losses.stressed(t, weights) for t in (*outputs[:2], values))
        chosen = logs.gather(1, batch.slots[:, None])[:, 0]
        policy = losses.clipped_surrogate(chosen - batch.log_probabilities, advantages, terms.clip)
        value = losses.squared_error(values, batch.returns)
        if self.model.secret_size:
            value = value + losses.OWN_VALUES * losses.squared_error(own, batch.returns)
        entropy = losses.entropy(logs)
        parts = policy.loss, value, entropy, policy.approx_kl, policy.clip_fraction
        loss = policy.loss + terms.value_weight * value - terms.entropy_weight * entropy
        return loss, torch.stack(parts).detach()

    def _step(self) -> Tensor:
        """Follow the gradients, and return their norm."""
        weights = list(self.model.parameters())
        if self.config.ppo.ranks_meet == "minibatch":
            self.team.average([weight.grad for weight in weights if weight.grad is not None])
        norm = nn.utils.clip_grad_norm_(weights, self.config.ppo.max_grad_norm, foreach=True)
        for optimizer in self.optimizers:
            optimizer.step()
        return norm
