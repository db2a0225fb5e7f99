"""Self-play PPO. All seats share one masked policy, and each is credited with its own reward."""

import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..engine.cards import CARDS
from ..engine.state import Array
from ..nn.layers import Linear, computing_in
from ..nn.network import Network, Outputs
from .config.algorithms import PpoOptions
from .learner import Learner
from .optimizers import trainable_in
from .rollout import Batch, squared_error
from .subclasses import check_heads, checked_loss, results_of, trains, weighted_loss

_NETWORK_VALUE_WEIGHT = 0.25  # Users see these values, so they are trained beside the critic's.
_CRITIC_WIDTH = 128
_ADVANTAGE_FLOOR = 0.2  # of the mean advantage
_CHOICE_FLOOR = 0.15


class Ppo(Learner):
    """Proximal policy optimisation. Subclass it to change a part.

    A subclass may write `setup`, `rewards`, `loss` and `after_batch`, and add fields to `Options`,
    which is the config's section `ppo`. One that changes nothing gives the same weights as `ppo`.

    A module or parameter that `setup` makes is trained along with the network. To keep it out,
    freeze it with `requires_grad_(False)`, or give it an optimiser of its own.
    """

    Options = PpoOptions

    @functools.cached_property
    def critic(self) -> Any:
        """Values that also see the hidden cards, or None. `setup` may read it, or set another."""
        return Critic(self.network).to(self.device) if self.options.critic_sees_cards else None

    @functools.cached_property
    def optimizers(self) -> Any:
        """A list of Adam and Muon. `setup` may give them schedulers or groups, or set others."""
        return self._first_optimizers()

    def learn(self) -> None:
        """Play one batch, estimate its advantages, and take a step on each minibatch."""
        options = self.options

        # Play `steps` decisions in every game.
        batch = self.games.play(self.network, options.steps, self.critic)

        # Estimate each seat's return, and the mover's advantage. Seat 0 is the mover.
        batch.rewards = self.rewards(batch)
        batch.returns = batch.lambda_returns(options.gae_lambda)
        errors = batch.returns[:, 0] - batch.values[:, 0]
        advantages = errors - errors.mean()
        batch.advantages = advantages / (errors.std() + 1e-8)

        # Draw the share `learn_from` of the decisions, by how much each has to teach.
        rows, batch.weights = None, torch.ones_like(errors)
        if options.learn_from < 1 and not self.network.memory_size:
            minibatches = math.ceil(options.learn_from * len(batch) / options.minibatch)
            chances = batch.log_probabilities.gather(1, batch.slots[:, None])[:, 0].exp()
            arrays = advantages.cpu().numpy(), chances.cpu().numpy()
            drawn = priority_sample(*arrays, minibatches * options.minibatch, self.random)
            rows, batch.weights = (torch.from_numpy(array).to(self.device) for array in drawn)

        # Take one step down the loss of each minibatch.
        together = options.ranks_meet == "minibatch"
        self.network.train()
        for minibatch in self.minibatches(batch, rows):
            loss = self._whole_loss(minibatch, self.network(minibatch))
            norm = self.update(loss, self.optimizers, options.max_grad_norm, together)
            self.log("gradient_norm", norm)
        self.network.eval()

        self.log("explained_variance", 1 - errors.var() / (batch.returns[:, 0].var() + 1e-8))
        self.log("entropy_weight", self.scheduled(options.entropy))

    def rewards(self, batch: Batch) -> Tensor:
        """The game's rewards, less `move_cost`. It is called on each batch, before the returns.

        Args:
            batch: All the decisions that were just played.

        Returns:
            (rows, players): what each seat is paid after each decision, the mover first.
        """
        rewards: Tensor = batch.rewards.clone()
        rewards[:, 0] -= self.options.move_cost
        return rewards

    def loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        """The clipped surrogate, plus `value_weight` times the value error, less the entropy bonus.

        Average your own terms with `batch.mean(terms)`, which heeds the weights of the sample. If
        your loss leaves the values out, PPO adds `value_weight` times their error.

        Args:
            batch: One minibatch, with its `returns`, `advantages` and `weights`.
            outputs: `self.network(batch)`.

        Returns:
            A scalar.
        """
        options, played = self.options, batch.slots[:, None]
        now, then = outputs.log_probabilities, batch.log_probabilities

        log_ratio = (now.gather(1, played) - then.gather(1, played))[:, 0]
        ratio, advantages = log_ratio.exp(), batch.advantages.view_as(log_ratio)
        clipped = ratio.clamp(1 - options.clip, 1 + options.clip)
        policy_loss = batch.mean(-torch.min(ratio * advantages, clipped * advantages))

        # `softmax` equals `exp` here, and is quicker on the illegal slots.
        entropy = batch.mean(-(now.softmax(dim=1) * now).sum(dim=1))

        value_loss = self._error_of_values(batch, outputs)

        change = log_ratio.detach().expm1()
        self.log("policy_loss", policy_loss)
        self.log("entropy", entropy)
        self.log("approx_kl", batch.mean(change - log_ratio.detach()))
        self.log("clip_fraction", batch.mean(change.abs() > options.clip))
        value_weight: float = options.value_weight
        return policy_loss + value_weight * value_loss - self.scheduled(options.entropy) * entropy

    def _error_of_values(self, batch: Batch, outputs: Outputs) -> Tensor:
        error = batch.mean(squared_error(outputs.values, batch))
        if self.critic is not None:
            critic_errors = squared_error(self.critic(batch, outputs), batch)
            error = batch.mean(critic_errors) + _NETWORK_VALUE_WEIGHT * error
        self.log("value_loss", error)
        return error

    def _whole_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        """`loss`, with the sample's weights and the values' error if a subclass left them out."""
        if type(self).loss is Ppo.loss:
            return self.loss(batch, outputs)
        with results_of(self.critic) as estimates:
            if self.options.learn_from < 1:
                loss = weighted_loss(self.loss, batch, outputs)
            else:
                loss = checked_loss(self.loss(batch, outputs))
        if trains(loss, estimates if trainable_in(self.critic) else [outputs.values]):
            return loss
        return loss + float(self.options.value_weight) * self._error_of_values(batch, outputs)

    def _after_setup(self) -> None:
        if self.network.temperature == 1:
            self.network.temperature = self.options.temperature
        check_heads(self, self.critic)  # This makes the critic, unless `setup` has.
        self._train_attributes()
        super()._after_setup()

    def _muon_matrices(self) -> list[Tensor]:
        critic = vars(self).get("critic")
        of_critic = critic.hidden_matrices() if isinstance(critic, Critic) else []
        matrices = self.network.hidden_matrices() + of_critic
        return matrices if self.options.optimizer == "muon" else []


class Critic(nn.Module):
    """The network's values, plus a correction that also sees the hidden cards.

    It serves training alone, and is in no checkpoint.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.precision: torch.dtype = network.precision
        self.from_features = Linear(network.feature_size, _CRITIC_WIDTH)
        self.from_secrets = Linear(network.players * CARDS, _CRITIC_WIDTH, bias=False)
        self.correction = Linear(_CRITIC_WIDTH, network.players, gain=0.01)
        self.series = network.architecture.series
        if self.series > 1:  # The network is not told how many games its return has to come.
            self.later_games = Linear(network.feature_size, network.players, gain=0.01)

    def hidden_matrices(self) -> list[Tensor]:
        return [self.from_features.weight, self.from_secrets.weight]

    def forward(self, batch: Batch, outputs: Outputs) -> Tensor:
        """(rows, players): what each seat can expect, the mover first."""
        with computing_in(self.precision, outputs.values.device):
            seen = self.from_features(outputs.features)
            mixed = self.from_secrets(batch.secrets, relu=True, plus=seen)
            values: Tensor = outputs.values + self.correction(mixed)
            if self.series > 1:
                share_left = batch.games_left[:, None] / self.series
                values = values + share_left * self.later_games(outputs.features)
            return values


def priority_sample(
    advantages: Array, chances: Array, number: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Draw rows of a batch without replacement, in proportion to the size of their gradients.

    A move that was sure to be made teaches the policy nothing, whatever its advantage. Both factors
    have a floor, since the entropy and the values have gradients there too.

    Args:
        advantages: (rows,), centred.
        chances: (rows,), the probability of each move that was made.
        number: How many rows to draw.
        random: The generator to draw from.

    Returns:
        The (number,) rows that were drawn, in order, and (rows,) sample weights. A weighted mean
        over those rows estimates the mean over the batch without bias.
    """
    sizes = np.abs(advantages)
    sizes = (sizes + _ADVANTAGE_FLOOR * sizes.mean() + 1e-12) * (1 - chances + _CHOICE_FLOOR)
    priorities = sizes / (1 - random.random(len(sizes)))
    rows = np.arange(len(sizes))
    if number < len(sizes):
        rows = np.sort(np.argpartition(-priorities, number)[:number])
    threshold = np.delete(priorities, rows).max(initial=0)
    return rows, (np.maximum(1, threshold / sizes) * len(rows) / len(sizes)).astype(np.float32)
