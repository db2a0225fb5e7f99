"""The Gymnasium environments: one game, or a native vector of them."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..engine.cards import ACTIONS
from ..engine.errors import IllegalActionError, KozyriError, as_integer
from ..engine.legality import refusal
from ..engine.rules import Rules
from ..engine.state import Array
from ..render.modes import FPS, MODES, Renderer
from .solo import Solo, solo_tables
from .spaces import observation_box

Info = dict[str, Any]


class SoloEnv(gymnasium.Env[Array, int]):
    """The learner has one seat, drawn for each game unless `seat` fixes it.

    An episode ends as soon as the learner's reward is settled. An illegal action raises, unless
    `lenient` is set for a checker that ignores masks: then it ends the episode with -1.
    """

    metadata = {"render_modes": MODES, "render_fps": FPS}  # noqa: RUF012

    def __init__(
        self,
        game: str,
        players: int | None = None,
        *,
        opponents: Any = "greedy",
        seat: int | None = None,
        lenient: bool = False,
        render_mode: str | None = None,
        **rules: Any,
    ) -> None:
        self.rules = Rules.of(game, players, **rules)
        self.lenient, self.render_mode = lenient, render_mode
        self.observation_space = observation_box(self.rules.players)
        self.action_space = spaces.Discrete(ACTIONS)  # type: ignore[assignment]
        self._solo = Solo(solo_tables(self.rules, 1, opponents, seat))
        self._renderer = Renderer(render_mode)
        self._ended = self._forfeited = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        self._solo.reset(int(self.np_random.integers(2**63)) if seed is None else seed, options)
        self._ended = self._forfeited = False
        self._seat = int(self._solo.tables.seating["seat"][0])
        return self._show()

    def step(self, action: int) -> tuple[Array, float, bool, bool, Info]:
        if self._ended or self._forfeited or not self._solo.started:
            raise KozyriError("there is no episode in progress; call reset()")
        number, state = as_integer(action), self._solo.tables.states
        try:
            rewards, done = self._solo.step([-1 if number is None else number])
        except IllegalActionError:
            if not self.lenient:
                raise refusal(state[0], action) from None
            self._forfeited = True
            observation, info = self._show()
            return observation, -1.0, True, False, {**info, "illegal_action": True}
        self._ended = bool(done[0])
        observation, info = self._show()
        return observation, float(rewards[0]), self._ended, False, info

    def action_masks(self) -> Array:
        """Which actions are legal, as booleans: none once the episode has ended."""
        return self._solo.masks()[0] & (not self._ended and not self._forfeited)  # type: ignore[no-any-return]

    def _show(self) -> tuple[Array, Info]:
        if self.render_mode == "human":
            self.render()
        observation = self._solo.last_observation(0) if self._ended else self._solo.observe()[0][0]
        return observation, {"seat": self._seat, "action_mask": self.action_masks().view(np.int8)}

    def render(self) -> Any:
        """The table as the learner knows it."""
        return self._renderer.render(self._solo.position(0, self._ended))

    def close(self) -> None:
        self._renderer.close()


class SoloVectorEnv(VectorEnv[Array, Array, Array]):
    """`SoloEnv` for many games, with the opponents' moves batched.

    A game is dealt again in the step that ends it, so that every mask has a legal action. The
    observation that ended it is in `info["final_obs"]`.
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
        **rules: Any,
    ) -> None:
        self.rules = Rules.of(game, players, **rules)
        self.num_envs, self.render_mode = num_envs, render_mode
        self._solo = Solo(solo_tables(self.rules, num_envs, opponents, seat))
        self._renderer = Renderer(render_mode)
        self.single_observation_space = observation_box(self.rules.players)
        self.single_action_space = spaces.Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        self._solo.reset(int(self.np_random.integers(2**63)) if seed is None else seed, options)
        return self._show()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        rewards, done = self._solo.step(actions)
        observations, info = self._show()
        for row in np.flatnonzero(done).tolist():
            seat = int(self._solo.tables.seating["last_seat"][row])
            ending = {"final_obs": self._solo.last_observation(row), "final_info": {"seat": seat}}
            self._add_info(info, ending, row)
        return observations, rewards, done, np.zeros_like(done), info

    def action_masks(self) -> Array:
        """Which actions are legal in each game, as booleans."""
        return self._solo.masks()

    def _show(self) -> tuple[Array, Info]:
        observations, masks = self._solo.observe()
        info = {"action_mask": masks, "seat": self._solo.tables.seating["seat"].copy()}
        return observations, {**info, **{f"_{key}": np.ones(self.num_envs, bool) for key in info}}

    def render(self) -> tuple[Any, ...]:
        return tuple(self._renderer.render(self._solo.position(r)) for r in range(self.num_envs))
