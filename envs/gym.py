"""The Gymnasium environments, of one game and of many, in which the learner has one seat."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..engine.cards import ACTIONS, TAKE
from ..engine.legality import refusal
from ..engine.rules import Rules
from ..engine.state import Array
from ..support.arguments import as_count, as_integer, one_of
from ..support.errors import IllegalActionError, KozyriError
from .rendering import FPS, MODES, Renderer
from .solo import Solo, seated

Info = dict[str, Any]
_AUTORESET_MODES = {mode.value.lower(): mode for mode in AutoresetMode}


class SoloEnv(gymnasium.Env[Array, int]):
    """One game, as from `gymnasium.make("kozyri:kozyri/Kryt-v0")` or `"kozyri:kozyri/Svoi-v0"`.

    The observation is a flat Box. `info` has the learner's `seat` and its `action_mask`.

    An episode ends as soon as the learner's last reward is known, so a learner that is out does
    not wait for the others. A first deal that ends before the learner has moved is skipped, and
    1,000 of those in a row are an error.

    Args:
        game: `kryt` or `svoi`.
        players: 2 to 11 in `kryt`, where the default is 2. 2 to 4 in `svoi`, where it is 4.
        opponents: One agent spec for all other seats, or a list with one for each, clockwise from
            the learner.
        seat: The learner's seat. By default it is drawn for each episode.
        series: The games of an episode, up to a million. All keep their seats, the opponents keep
            their `series_memory` and their `self`, and the loser deals. A step pays for the games
            that it ends, and `info["games_played"]` counts those of the episode so far.
        lenient: Whether an illegal action ends the episode with -1, instead of raising an error.
            It is for `check_env`, which ignores masks.
        render_mode: `ansi`, `rgb_array` or `human`.
        encoding: What the learner reads, as in `encode`. Under any but `raw`, masks and actions
            are in the encoding's order.
        trust_code: Whether an opponent's checkpoint may run a user's class.
        **rules: House rules.
    """

    metadata = {"render_modes": MODES, "render_fps": FPS}  # noqa: RUF012

    def __init__(
        self,
        game: str,
        players: int | None = None,
        *,
        opponents: Any = "greedy",
        seat: int | None = None,
        series: int = 1,
        lenient: bool = False,
        render_mode: str | None = None,
        encoding: str = "raw",
        trust_code: bool = False,
        **rules: Any,
    ) -> None:
        self.rules = Rules.of(game, players, **rules)
        games = seated(self.rules, 1, opponents, seat, series, trust_code, is_reset=True)
        self._solo = Solo(games, encoding)
        self._renderer = Renderer(render_mode)
        self.lenient, self.render_mode = lenient, self._renderer.mode
        self.observation_space = self._solo.space
        self.action_space = spaces.Discrete(ACTIONS)  # type: ignore[assignment]
        self._ended = self._forfeited = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Deal a game. `seed` seeds the opponents too. `options` takes `deck` and `dealer`."""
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
        """Which actions are legal, as (37,) booleans. None is, once the episode has ended."""
        return self._solo.masks()[0] & (not self._ended and not self._forfeited)  # type: ignore[no-any-return]

    def _show(self) -> tuple[Array, Info]:
        if self.render_mode == "human":
            self.render()
        observation = self._solo.last_observation(0) if self._ended else self._solo.observe()[0][0]
        info = {"seat": self._seat, "action_mask": self.action_masks().view(np.int8)}
        return observation, info | {
            k: int(v[0]) for k, v in self._solo.progress(self._ended).items()
        }

    def render(self) -> Any:
        """The table as the learner knows it."""
        return self._renderer.render(self._solo.position(0, self._ended))

    def close(self) -> None:
        self._renderer.close()


class NoEpisodeError(KozyriError, gymnasium.error.ResetNeeded):
    """A step without an episode. It is also the error that Gymnasium's own check would raise."""


class SoloVectorEnv(VectorEnv[Array, Array, Array]):
    """Many games, as from `gymnasium.make_vec`, with the opponents' moves made in batches.

    It takes the arguments of `SoloEnv`, except `lenient`, and these two.

    Args:
        num_envs: The number of games.
        autoreset_mode: With `SAME_STEP`, an episode begins in the step that ends the last, whose
            last observation is in `info["final_obs"]`. Gymnasium's observation wrappers need
            `NEXT_STEP`. In that mode, and with `DISABLED`, a game that has ended still needs an
            action: its mask allows only `take`, and the action is ignored.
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
        series: int = 1,
        render_mode: str | None = None,
        encoding: str = "raw",
        trust_code: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        **rules: Any,
    ) -> None:
        self.rules = Rules.of(game, players, **rules)
        name = str(getattr(autoreset_mode, "value", autoreset_mode)).replace("_", "")
        self.autoreset_mode = _AUTORESET_MODES[one_of("autoreset_mode", name, _AUTORESET_MODES)]
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        games = seated(self.rules, num_envs, opponents, seat, series, trust_code)
        self._solo = Solo(games, encoding)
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
        """Deal the games. `seed` may list one for each, and `options["reset_mask"]` picks some."""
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
        last = {"seat": self._solo.games.seating["last_seat"], **self._solo.progress(done)}
        for row in np.flatnonzero(done & ~self._resting).tolist():
            final = {key: int(column[row]) for key, column in last.items()}
            ending = {"final_obs": self._solo.last_observation(row), "final_info": final}
            self._add_info(info, ending, row)
        return observations, rewards, done, np.zeros_like(done), info

    def action_masks(self) -> Array:
        """Which actions are legal in each game, as (games, 37) booleans."""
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
        info = {"action_mask": masks, "seat": seats, **self._solo.progress(self._resting)}
        return observations, {**info, **{f"_{key}": np.ones(self.num_envs, bool) for key in info}}
