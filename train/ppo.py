"""Self-play PPO. All seats share one masked policy, and each is credited with its own reward."""

import copy
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..nn.network import Outputs
from . import losses
from .checks import check_heads, checked_loss
from .config.options import PpoOptions
from .critic import Critic
from .learner import Learner
from .minibatches import largest, priority_sample
from .rollout import Batch, Played

_OWN_VALUES = 0.25  # the weight of the network's own values, which users see, beside the critic's


class Ppo(Learner):
    """A subclass may write `setup`, `loss`, `rewards` and `after_batch`.

    The modules that `setup` makes are trained along with the network, unless they are frozen or
    have an optimiser of their own.
    """

    Options = PpoOptions

    def __init__(self, *arguments: Any) -> None:
        """This part follows `setup`, so a subclass need not call ours, and may set these itself."""
        super().__init__(*arguments)
        o, network = self.options, self.network
        network.temperature = o.temperature
        check_heads(network, self.spare_parameters())
        matrices = network.hidden_matrices() if o.optimizer == "muon" else []
        if not hasattr(self, "critic"):
            self.critic = Critic(network).to(self.device) if o.critic_sees_cards else None
            if self.critic and o.critic_optimizer == "muon":
                matrices += self.critic.hidden_matrices()
        if not hasattr(self, "optimizers"):
            weights = dict.fromkeys([*network.parameters(), *self.spare_parameters()])
            self.optimizers = self.new_optimizers(weights, matrices, o.weight_decay)

    def rewards(self, batch: Batch) -> Tensor:
        """(rows, players): what each seat is paid after each decision, the mover first."""
        rewards: Tensor = batch.rewards.clone()
        rewards[:, 0] -= self.options.move_cost
        return rewards

    def loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        """Of one minibatch, given the network's outputs for it."""
        o, taken = self.options, batch.slots[:, None]
        now, then = outputs.log_probabilities, batch.log_probabilities
        log_ratio = (now.gather(1, taken) - then.gather(1, taken))[:, 0]
        policy = batch.mean(losses.clipped_surrogate(log_ratio, batch.advantages, o.clip))
        entropy = batch.mean(losses.entropy(now))
        value = batch.mean(losses.squared_error(outputs.values, batch.returns, batch.players))
        if self.critic is not None:
            errors = losses.squared_error(self.critic(batch, outputs), batch.returns, batch.players)
            value = batch.mean(errors) + _OWN_VALUES * value

        change = log_ratio.detach().expm1()
        self.log("policy_loss", policy)
        self.log("value_loss", value)
        self.log("entropy", entropy)
        self.log("approx_kl", batch.mean(change - log_ratio.detach()))
        self.log("clip_fraction", batch.mean(change.abs() > o.clip))
        return policy + o.value_weight * value - self.scheduled(o.entropy) * entropy  # type: ignore[no-any-return]

    def learn(self) -> None:
        o, together = self.options, self.options.ranks_meet == "minibatch"
        for batch in self._batches():
            batch.rewards = self.rewards(batch)
            batch.returns = batch.lambda_returns(o.gae_lambda)
            rows = self._weigh(batch)
            self.network.train()
            for minibatch in self.minibatches(batch, rows):
                loss = checked_loss(self.loss(minibatch, self.network(minibatch)))
                norm = self.update(loss, self.optimizers, o.max_grad_norm, together)
                self.log("gradient_norm", norm)
            self.network.eval()
        self.log("learning_rate", self.scheduled(o.learning_rate))
        self.log("entropy_weight", self.scheduled(o.entropy))

    def _batches(self) -> Iterator[Played]:
        """With `overlap`, a second thread plays each further batch while one is learned from.

        If both might draw from the global generators, the playing goes first.
        """
        play, steps = self.games.play, self.options.steps
        batch = play(self.network, steps, self.critic)
        threads = torch.get_num_threads()
        with ThreadPoolExecutor(
            1, initializer=torch.set_num_threads, initargs=(threads,)
        ) as second:
            for _ in range(self.options.overlap):
                network, critic = copy.deepcopy((self.network, self.critic))
                random = np.random.default_rng(self.random.integers(2**63))
                if self.may_draw:
                    upcoming: Future[Played] = Future()
                    upcoming.set_result(play(network, steps, critic, random))
                else:
                    upcoming = second.submit(play, network, steps, critic, random)
                yield batch
                batch = upcoming.result()
        yield batch

    def _weigh(self, batch: Batch) -> Tensor | None:
        """Set the `advantages` and the sample `weights`. Returns the rows to use, if not all."""
        o, errors = self.options, batch.returns[:, 0] - batch.values[:, 0]
        self.log("explained_variance", 1 - errors.var() / (batch.returns[:, 0].var() + 1e-8))
        advantages, rows = errors - errors.mean(), None
        batch.weights = torch.ones_like(errors)
        if o.learn_from < 1 and not self.network.memory_size:
            sizes, share = advantages.abs().cpu().numpy(), (o.learn_from, o.minibatch)
            if o.choose_by == "advantage":
                rows = torch.from_numpy(largest(sizes, *share)).to(self.device)
                errors = errors[rows]  # or leaving some out would lower the weight of entropy
            else:
                chances = batch.log_probabilities.gather(1, batch.slots[:, None])[:, 0].exp()
                drawn = priority_sample(sizes, chances.cpu().numpy(), *share, self.random)
                rows, batch.weights = (torch.from_numpy(a).to(self.device) for a in drawn)
        batch.advantages = advantages / (errors.std() + 1e-8)
        return rows
