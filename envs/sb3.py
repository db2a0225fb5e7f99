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
from .rendering import FPS, MODES, Renderer
from .solo import Solo, seated


def sb3_env(
    game: str,
    players: int | None = None,
    *,
    num_envs: int = 64,
    opponents: Any = "greedy",
    seat: int | None = None,
    series: int = 1,
    seed: int | None = None,
    version: int = 0,
    encoding: str = "raw",
    render_mode: str | None = None,
    trust_code: bool = False,
    **rules: Any,
) -> "Sb3Env":
    """A Stable-Baselines3 `VecEnv` for MaskablePPO, in which the learner has one seat.

    Episodes are those of the Gymnasium environment. It reports them as `Monitor` does, so
    `MaskableEvalCallback` works on it unchanged. Train with `gamma=1`, since a discount pays a
    losing player to stall, and with `encoding="cards"`, from which MaskablePPO learns far faster.

    Args:
        game: `kryt` or `svoi`.
        players: 2 to 11 in `kryt`, where the default is 2. 2 to 4 in `svoi`, where it is 4.
        num_envs: The number of games.
        opponents: One agent spec for all other seats, or a list with one for each, clockwise from
            the learner.
        seat: The learner's seat. By default it is drawn for each episode.
        series: The games of an episode, as in the Gymnasium environment.
        seed: Fixes the deals and the opponents.
        version: The version of the environment. There is only 0, which will stay the default.
        encoding: What the learner reads, as in `encode`. Under any but `raw`, masks and actions
            are in the encoding's order.
        trust_code: Whether an opponent's checkpoint may run a user's class.
        render_mode: `ansi`, `rgb_array` or `human`.
        **rules: House rules.
    """
    check_version(version)
    games = seated(Rules.of(game, players, **rules), num_envs, opponents, seat, series, trust_code)
    return Sb3Env(Solo(games, encoding), seed, render_mode)


class Sb3Env(VecEnv):
    """The environment that `sb3_env` returns."""

    def __init__(self, solo: Solo, seed: int | None, render_mode: str | None = None) -> None:
        self.solo, self._renderer = solo, Renderer(render_mode)
        self.render_mode = self._renderer.mode
        self._attributes: dict[tuple[int, str], Any] = {}  # from `set_attr`, by game and name
        super().__init__(len(solo.games.rows), solo.space, spaces.Discrete(ACTIONS))
        metadata: dict[str, Any] = {"render_modes": MODES, "render_fps": FPS}
        self.metadata = metadata
        self._returns = np.zeros(self.num_envs)  # of the episodes that are under way
        self.seed(seed)
        self._created = time.time()

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the next reset, and through it all later ones."""
        self._random = np.random.default_rng(seed_sequence(seed))
        self._next_seed = seed
        return [seed] * self.num_envs

    def reset(self) -> Array:
        seed = int(self._random.integers(2**63)) if self._next_seed is None else self._next_seed
        self.solo.reset(seed, self._options if any(self._options) else ())
        self._next_seed = None
        self._returns[:] = 0
        self._reset_options()
        return self.solo.observe()[0]

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        rewards, done = self.solo.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for key, column in self.solo.progress(done).items():
            for info, value in zip(infos, column.tolist(), strict=True):
                info[key] = value
        self._returns += rewards
        for row in np.flatnonzero(done).tolist():
            length = int(self.solo.games.seating["last_decisions"][row])
            infos[row] |= {
                "episode": {
                    "r": float(self._returns[row]),
                    "l": length,
                    "t": time.time() - self._created,
                },
                "terminal_observation": self.solo.last_observation(row),
                "TimeLimit.truncated": False,
            }
        self._returns[done] = 0
        return self.solo.observe()[0], rewards, done, infos

    def action_masks(self) -> Array:
        """Which actions are legal in each game, as (games, 37) booleans."""
        return self.solo.masks()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"the games of this VecEnv have no method {method_name!r}")
        return list(self.action_masks()[list(self._get_indices(indices))])

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        keys = ((index, attr_name) for index in self._indices(indices))
        return [self._attributes[k] if k in self._attributes else getattr(self, k[1]) for k in keys]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._attributes |= {(index, attr_name): value for index in self._indices(indices)}
        if indices is None:
            setattr(self, attr_name, value)

    def _indices(self, indices: VecEnvIndices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        """Each game as the learner knows it."""
        return [self._renderer.render(self.solo.position(row)) for row in range(self.num_envs)]

    def render(self, mode: str | None = None) -> Any:
        """All games as tiles of one picture, or else the first game alone."""
        if self.render_mode == "rgb_array":
            return super().render(mode)
        return self._renderer.render(self.solo.position(0))

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def close(self) -> None:
        self._renderer.close()
