"""A native vector environment for Stable-Baselines3."""

import time
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ..engine.cards import ACTIONS
from ..engine.observation import check_version
from ..engine.rules import Rules
from ..engine.state import Array, seed_sequence
from .solo import Solo, solo_tables
from .spaces import observation_box
from .tables import Tables


def sb3_env(
    game: str,
    players: int | None = None,
    *,
    num_envs: int = 64,
    opponents: Any = "greedy",
    seat: int | None = None,
    seed: int | None = None,
    version: int = 0,
    **rules: Any,
) -> "Sb3Env":
    """A `VecEnv` for MaskablePPO, in which the learner has one seat against `opponents`."""
    check_version(version)
    return Sb3Env(solo_tables(Rules.of(game, players, **rules), num_envs, opponents, seat), seed)


class Sb3Env(VecEnv):
    """It reports episodes as `Monitor` does, so it needs no wrapper."""

    def __init__(self, tables: Tables, seed: int | None) -> None:
        self.render_mode = None
        self.solo = Solo(tables)
        space = observation_box(tables.rules.players)
        super().__init__(len(tables.rows), space, spaces.Discrete(ACTIONS))
        self.seed(seed)
        self._created = time.time()

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the next reset, and through it all later ones."""
        self._random = np.random.default_rng(seed_sequence(seed))
        self._next_seed = seed
        return [seed] * self.num_envs

    def reset(self) -> Array:
        seed = int(self._random.integers(2**63)) if self._next_seed is None else self._next_seed
        self.solo.reset(seed, self._options[0])
        self._next_seed = None
        self._reset_options()
        return self.solo.observe()[0]

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        rewards, done = self.solo.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(done).tolist():
            length = int(self.solo.tables.seating["last_decisions"][row])
            infos[row] = {
                "episode": {
                    "r": float(rewards[row]),
                    "l": length,
                    "t": time.time() - self._created,
                },
                "terminal_observation": self.solo.last_observation(row),
                "TimeLimit.truncated": False,
            }
        return self.solo.observe()[0], rewards, done, infos

    def action_masks(self) -> Array:
        """Which actions are legal in each game, as booleans."""
        return self.solo.masks()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"the games of this VecEnv have no method {method_name!r}")
        return list(self.action_masks()[list(self._get_indices(indices))])

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""
