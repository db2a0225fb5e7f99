"""The Gymnasium environment of one game."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..engine.cards import ACTIONS
from ..engine.legality import refusal
from ..engine.rules import Rules
from ..engine.state import Array
from ..support.arguments import as_integer
from ..support.errors import IllegalActionError, KozyriError
from .rendering import FPS, MODES, Renderer
from .solo import Solo, seated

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
        encoding: str = "raw",
        trust_code: bool = False,
        **rules: Any,
    ) -> None:
        self.rules = Rules.of(game, players, **rules)
        self._solo = Solo(seated(self.rules, 1, opponents, seat, trust_code), encoding)
        self._renderer = Renderer(render_mode)
        self.lenient, self.render_mode = lenient, self._renderer.mode
        self.observation_space = self._solo.space
        self.action_space = spaces.Discrete(ACTIONS)  # type: ignore[assignment]
        self._ended = self._forfeited = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        self._solo.reset(int(self.np_random.integers(2**63)) if seed is None else seed, [options])
        self._ended = self._forfeited = False
        self._seat = int(self._solo.games.seating["seat"][0])
        return self._show()

    def step(self, action: int) -> tuple[Array, float, bool, bool, Info]:
        if self._ended or self._forfeited or not self._solo.started:
            raise NoEpisodeError("there is no episode in progress; call reset()")
        number, state = as_integer(action), self._solo.games.states
        try:
            rewards, done = self._solo.step([-1 if number is None else number])
        except IllegalActionError:
            if not self.lenient and self._solo.encoding != "raw":
                raise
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


class NoEpisodeError(KozyriError, gymnasium.error.ResetNeeded):
    """What Gymnasium's own check of the order of calls would raise, and ours too."""
