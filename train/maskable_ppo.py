"""`algorithm: sb3`: sb3-contrib's MaskablePPO, in one seat against frozen snapshots of itself.

SB3 steps an environment of its own, so this learner alone reaches past `self.games`.
"""

from dataclasses import replace
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger

from ..engine.cards import ACTIONS
from ..envs.sb3 import Sb3Env
from ..envs.solo import Solo
from ..envs.spaces import observation_box
from ..nn.maskable import lift_policy
from ..nn.network import Network
from ..support.errors import KozyriError
from ..support.randomness import seeded_globals
from .config.algorithms import Sb3Options
from .learner import Learner

_METRICS = {
    "train/policy_gradient_loss": "ppo/policy_loss",
    "train/value_loss": "ppo/value_loss",
    "train/approx_kl": "ppo/approx_kl",
    "train/clip_fraction": "ppo/clip_fraction",
    "train/explained_variance": "ppo/explained_variance",
}


class Maskable(Learner):
    Options = Sb3Options
    unsaved = "algorithm", "env", "policy"  # The optimiser holds all the weights of the policy.

    def new_network(self) -> Network:
        """A network that shares the weights of SB3's actor. SB3's critic is in no checkpoint."""
        boxes = observation_box(self.rules.players), spaces.Discrete(ACTIONS)
        layers: dict[str, Any] = {
            "net_arch": list(self.options.hidden),
            "activation_fn": torch.nn.ReLU,
        }
        self.policy = MaskableActorCriticPolicy(*boxes, lambda _: 0.0, **layers).to(self.device)
        network = lift_policy(self.policy.state_dict(), "relu", self.rules.players)
        network.architecture = replace(network.architecture, series=self._trainer.config.series)
        return network

    def setup(self) -> None:
        if self._trainer.distributed.size > 1:
            raise KozyriError("algorithm sb3 runs in one process; use ppo under torchrun")
        options, self.env = self.options, Sb3Env(Solo(self._trainer.practice), seed=None)
        self.env.solo.started = True  # The trainer deals, in place of `reset`.
        self.algorithm = MaskablePPO(
            "MlpPolicy",
            self.env,
            n_steps=options.steps,
            batch_size=options.minibatch,
            n_epochs=options.epochs,
            gamma=1.0,
            gae_lambda=options.gae_lambda,
            clip_range=options.clip,
            vf_coef=options.value_weight,
            max_grad_norm=options.max_grad_norm,
            device=self.device,
        )
        self.algorithm.policy, self.optimizers = self.policy, [self.policy.optimizer]
        self.algorithm.set_logger(Logger(None, []))

    def learn(self) -> None:
        algorithm, options = self.algorithm, self.options
        learning_rate, entropy_weight = map(
            self.scheduled, (options.learning_rate, options.entropy)
        )
        algorithm.lr_schedule = lambda _: learning_rate
        algorithm.ent_coef = entropy_weight
        algorithm._last_obs = self.env.solo.observe()[0]
        algorithm._last_episode_starts = self.env.solo.games.done.copy()
        try:  # SB3 draws from the global generators, so an exact resume needs them seeded.
            with seeded_globals(int(self.random.integers(2**63))):
                algorithm.learn(options.games * options.steps, reset_num_timesteps=False)
        except ValueError:  # Torch refuses NaN logits. The trainer reports those better.
            if all(weight.isfinite().all() for weight in self.network.parameters()):
                raise
            return
        logged = algorithm.logger.name_to_value
        for theirs, ours in _METRICS.items():
            self.log(ours, float(logged[theirs]))
        self.log("ppo/entropy", -float(logged["train/entropy_loss"]))
        self.log("ppo/learning_rate", learning_rate)
        self.log("ppo/entropy_weight", entropy_weight)
