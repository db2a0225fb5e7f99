"""Self-play PPO. All seats share one masked policy, and each is credited with its own reward."""

import contextlib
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
from ..support.errors import KozyriError
from .config.algorithms import PpoOptions
from .losses import Watch, checked_loss, fix_weight, results_of, reweighted, trains
from .optimized import Optimized, weights_in
from .optimizers import weights_of
from .rollout import Batch, squared_error
from .subclasses import names_in

_NETWORK_VALUE_WEIGHT = 0.25  # Users see these values, so they are trained beside the critic's.
_CRITIC_WIDTH = 128
_ADVANTAGE_FLOOR = 0.2  # of the mean advantage
_CHOICE_FLOOR = 0.15


class Ppo(Optimized):
    """Proximal policy optimisation. Subclass it to change a part.

    A subclass may write `setup`, `rewards`, `loss` and `after_batch`, and add fields to `Options`,
    which is the config's section `ppo`. One that changes nothing gives the same weights as `ppo`.

    The critic is trained once in each step, whatever the subclass does with `loss` and
    `optimizers`. So is a module or parameter that `setup` makes. To keep one out, freeze it with
    `requires_grad_(False)`, or give it an optimiser of its own.

    `setup` may set `optimizers`, or use the default list of Adam and Muon, as for a scheduler.
    """

    Options = PpoOptions
    __value_losses: list[Tensor] | None = None  # those that `loss` has computed for this minibatch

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
            loss = self.__whole_loss(minibatch, self.network(minibatch))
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

        A subclass's loss may leave the values out, and PPO then adds their error. It always has the
        weight `value_weight`, even if this loss is scaled or is taken twice. A loss that trains
        `self.critic(batch, outputs)` itself, or with no critic `outputs.values`, is left as it is.

        The bundled configs learn from a weighted sample of each batch. `batch.mean(terms)` is the
        mean by those weights, and a plain mean is one over the rows that were drawn. If a loss
        never touches the weights, PPO weighs its gradient in the policy and the values.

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

        value_loss = self.__value_loss(batch, outputs)

        change = log_ratio.detach().expm1()
        self.log("policy_loss", policy_loss)
        self.log("entropy", entropy)
        self.log("approx_kl", batch.mean(change - log_ratio.detach()))
        self.log("clip_fraction", batch.mean(change.abs() > options.clip))
        value_weight: float = options.value_weight
        return policy_loss + value_weight * value_loss - self.scheduled(options.entropy) * entropy

    def __value_loss(self, batch: Batch, outputs: Outputs, own_values: bool = True) -> Tensor:
        """The squared error of the critic's values, and of the network's `own_values`."""
        error = batch.mean(squared_error(outputs.values, batch))
        if self.critic is not None:
            of_critic = batch.mean(squared_error(self.critic(batch, outputs), batch))
            error = of_critic + _NETWORK_VALUE_WEIGHT * own_values * error
        self.log("value_loss", error)
        if self.__value_losses is not None:
            self.__value_losses.append(error)
        return error

    def __whole_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        """`loss` by the sample's weights, with the error of the values in it exactly once."""
        critic, weight = self.critic, self.options.value_weight
        may_ignore = self.options.learn_from < 1 and type(self).loss is not Ppo.loss
        watch = Watch(batch.weights) if may_ignore else contextlib.nullcontext()
        computed = self.__value_losses = list[Tensor]()
        try:
            with results_of(critic) as estimates, watch:
                loss = checked_loss(self.loss(batch, outputs))
        finally:
            del self.__value_losses

        if isinstance(watch, Watch) and not watch.used:
            loss = reweighted(loss, outputs[:2], batch.weights)
        if terms := [term for term in computed if trains(loss, [term])]:  # It has PPO's loss in it.
            for term in terms:
                fix_weight(term, weight / len(terms))
            return loss
        has_values = trains(loss, [outputs.values])
        if has_values if critic is None else estimates and trains(loss, critic.parameters()):
            return loss
        return loss + weight * self.__value_loss(batch, outputs, own_values=not has_values)  # type: ignore[no-any-return]

    # The rest sets the learner up.

    def _before_setup(self) -> None:
        self._critic_rng_state = torch.get_rng_state()

    def _after_setup(self) -> None:
        if self.network.temperature == 1:
            self.network.temperature = self.options.temperature
        _ = self.critic  # It is made now, unless `setup` has read or set it.
        del self._critic_rng_state
        self.__check_heads()
        super()._after_setup()

    @functools.cached_property
    def critic(self) -> Any:
        """Gives each seat's value from the network's features and the hidden cards.

        It is None without `critic_sees_cards`. `setup` may read it, or set another.
        """
        if not self.options.critic_sees_cards:
            return None
        with torch.random.fork_rng(devices=[]):  # A seed gives one critic, whenever it is made.
            torch.set_rng_state(self._critic_rng_state)
            return Critic(self.network).to(self.device)

    def _matrices_for_muon(self) -> list[Tensor]:
        if self.options.optimizer != "muon":
            return []
        critic = vars(self).get("critic")
        of_critic = critic.hidden_matrices() if isinstance(critic, Critic) else []
        return [*self.network.hidden_matrices(), *of_critic]

    def __check_heads(self) -> None:
        network = self.network
        if getattr(network.module, "critic_features", 0) or "features" not in names_in(type(self)):
            return
        others = {*network.parameters(), *weights_in(self.critic)}
        heads = {*self.spare_parameters(), *weights_of(vars(self).get("optimizers", ()))} - others
        if any(head.shape[1:] == (network.feature_size,) for head in heads):
            raise KozyriError(
                f"network {network.name} sets no critic_features, so outputs.features are its "
                "inputs, and a head that reads them would teach it nothing; return its last hidden "
                "layer and set critic_features, or read batch.inputs"
            )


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

    def hidden_matrices(self) -> list[Tensor]:
        return [self.from_features.weight, self.from_secrets.weight]

    def forward(self, batch: Batch, outputs: Outputs) -> Tensor:
        """(rows, players): what each seat can expect, the mover first."""
        with computing_in(self.precision, outputs.values.device):
            seen = self.from_features(outputs.features)
            mixed = self.from_secrets(batch.secrets, relu=True, plus=seen)
            return outputs.values + self.correction(mixed)  # type: ignore[no-any-return]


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
