"""`algorithm: sb3`: sb3-contrib's MaskablePPO, in one seat against frozen snapshots of itself."""

from collections.abc import Mapping

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from ...agents.base import Agent
from ...agents.networks import Architecture, Network, lift_policy, lower_policy
from ...engine.state import derive_seed
from ...envs.sb3 import Sb3Env
from ...envs.solo import Solo
from ...runner import Practice
from ...support.errors import KozyriError
from ...support.randomness import seeded_globals
from ...support.tensors import Tensors
from ..config import Config, scheduled
from .base import WEIGHTS_STREAM, Learner
from .pool import Pool
from .team import Team

_METRICS = {
    "train/policy_gradient_loss": "ppo/policy_loss",
    "train/value_loss": "ppo/value_loss",
    "train/approx_kl": "ppo/approx_kl",
    "train/clip_fraction": "ppo/clip_fraction",
    "train/explained_variance": "ppo/explained_variance",
}


class MaskableLearner(Learner):
    def __init__(self, config: Config, team: Team, opponents: Mapping[str, Agent]) -> None:
        if team.size > 1:
            raise KozyriError("algorithm sb3 runs in one process; use ppo under torchrun")
        super().__init__(config, team, opponents)
        options = config.sb3
        stand_in = Network(Architecture("raw"), self.rules.players)
        self.pool = Pool(config.pool, self.rules, stand_in, opponents, mirror=True)
        self.games = Practice(self.rules, self.pool.agents, self.pool.lineups(options.games))
        self.env = Sb3Env(Solo(self.games), seed=None)
        self.env.solo.started = True  # `deal` and `restore` do what `reset` would
        with seeded_globals(derive_seed(config.seed, WEIGHTS_STREAM)):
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
                policy_kwargs={"net_arch": list(options.hidden), "activation_fn": torch.nn.ReLU},
                device=self.device,
            )
        self.algorithm.set_logger(Logger(None, []))
        self.model = self.algorithm.policy
        self.optimizers = [self.algorithm.policy.optimizer]

    def policy(self) -> Network:
        return lift_policy(self.model.state_dict(), "relu", self.rules.players)

    def start_from(self, weights: Tensors) -> None:
        """A checkpoint holds the policy alone, so the critic starts afresh."""
        self.model.load_state_dict(lower_policy(weights, self.model.state_dict()))

    def _learn(self, progress: float) -> dict[str, float]:
        algorithm, options = self.algorithm, self.config.sb3
        learning_rate = scheduled(options.learning_rate, progress)
        entropy_weight = scheduled(options.entropy, progress)
        algorithm.lr_schedule = lambda _: learning_rate
        algorithm.ent_coef = entropy_weight
        algorithm._last_obs = self.env.solo.observe()[0]
        algorithm._last_episode_starts = self.games.done.copy()
        try:  # SB3 draws from the global generators; seeding each batch makes a resume exact
            with seeded_globals(int(self.random.integers(2**63))):
                algorithm.learn(options.games * options.steps, reset_num_timesteps=False)
        except ValueError as error:  # torch refuses to make a distribution of NaN
            if all(weight.isfinite().all() for weight in self.model.parameters()):
                raise
            raise self.diverged() from error
        logged = algorithm.logger.name_to_value
        metrics = {ours: float(logged[theirs]) for theirs, ours in _METRICS.items()}
        metrics["ppo/entropy"] = -float(logged["train/entropy_loss"])
        return {**metrics, "ppo/learning_rate": learning_rate, "ppo/entropy_weight": entropy_weight}
