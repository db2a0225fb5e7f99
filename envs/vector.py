"""The native Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..engine.cards import ACTIONS, TAKE
from ..engine.rules import Rules
from ..engine.state import Array
from ..support.arguments import as_count, one_of
from ..support.errors import KozyriError
from .rendering import FPS, Renderer
from .solo import Solo, seated

Info = dict[str, Any]
_MODES = {mode.value.lower(): mode for mode in AutoresetMode}


class SoloVectorEnv(VectorEnv[Array, Array, Array]):
    """`SoloEnv` for many games, with the opponents' moves batched.

    By default a game is dealt again in the step that ends it, and the observation that ended it is
    in `info["final_obs"]`. In the other autoreset modes an ended game *rests*: it shows its last
    observation, and its mask allows `take` alone, so that a policy always has something to pick.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": FPS,
        "autoreset_mode": AutoresetMode.SAME_STEP,
    }

    def __init__(
        self,
        game: str,
        players: int | None = None,
        *,
        num_envs: int = 1,
        opponents: Any = "greedy",
        seat: int | None = None,
        render_mode: str | None = None,
        encoding: str = "raw",
        trust_code: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        **rules: Any,
    ) -> None:
        self.rules = Rules.of(game, players, **rules)
        name = str(getattr(autoreset_mode, "value", autoreset_mode)).replace("_", "")
        self.autoreset_mode = _MODES[one_of("autoreset_mode", name, _MODES)]
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self._solo = Solo(seated(self.rules, num_envs, opponents, seat, trust_code), encoding)
        self._renderer = Renderer(render_mode)
        self.num_envs, self.render_mode = len(self._solo.games.rows), self._renderer.mode
        self._resting = np.zeros(self.num_envs, np.bool_)
        self.single_observation_space = self._solo.space
        self.single_action_space = spaces.Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """`seed` may list one for each game, and `options["reset_mask"]` picks which to deal."""
        mask = (options or {}).get("reset_mask")
        picked = np.ones(self.num_envs, np.bool_) if mask is None else np.asarray(mask)
        if picked.shape != (self.num_envs,) or picked.dtype != np.bool_ or not picked.any():
            raise KozyriError(f"reset_mask must have {self.num_envs} booleans, not all false")
        rows = np.flatnonzero(picked)
        deals = [options] * len(rows) if options else []
        self._solo.reset(self._seeds(seed, rows), deals, None if picked.all() else rows)
        self._resting[rows] = False
        return self._show()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        resting = self._resting if self._resting.any() else None
        if resting is not None and self.autoreset_mode == AutoresetMode.DISABLED:
            raise KozyriError(
                f"game {resting.argmax()} has ended; deal it with options={{'reset_mask': ...}}"
            )
        rewards, done = self._solo.step(actions, resting)
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._resting = done.copy()
        observations, info = self._show()
        for row in np.flatnonzero(done & ~self._resting).tolist():
            seat = int(self._solo.games.seating["last_seat"][row])
            ending = {"final_obs": self._solo.last_observation(row), "final_info": {"seat": seat}}
            self._add_info(info, ending, row)
        return observations, rewards, done, np.zeros_like(done), info

    def action_masks(self) -> Array:
        """Which actions are legal in each game, as booleans."""
        masks = self._solo.masks()
        masks[self._resting] = np.arange(ACTIONS) == TAKE
        return masks

    def render(self) -> tuple[Any, ...]:
        positions = map(self._solo.position, range(self.num_envs), self._resting.tolist())
        return tuple(map(self._renderer.render, positions))

    def _seeds(self, seed: Any, rows: Array) -> int | list[int]:
        def drawn(given: Any) -> int:
            return int(self.np_random.integers(2**63)) if given is None else as_count("seed", given)

        if np.ndim(seed) == 0:
            super().reset(seed=None if seed is None else drawn(seed))
            return drawn(seed)
        if len(seed) != self.num_envs:
            raise KozyriError(f"a list of seeds needs {self.num_envs}, not {len(seed)}")
        super().reset(seed=next((drawn(seed[row]) for row in rows if seed[row] is not None), None))
        return [drawn(seed[row]) for row in rows]

    def _show(self) -> tuple[Array, Info]:
        observations, masks = self._solo.observe()
        seating = self._solo.games.seating
        for row in np.flatnonzero(self._resting).tolist():
            observations[row] = self._solo.last_observation(row)
            masks[row] = np.arange(ACTIONS) == TAKE
        seats = np.where(self._resting, seating["last_seat"], seating["seat"])
        info = {"action_mask": masks, "seat": seats}
        return observations, {**info, **{f"_{key}": np.ones(self.num_envs, bool) for key in info}}
