"""The PettingZoo environment."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv
from pettingzoo.utils.env import AECIterable

from ..engine.cards import ACTIONS, CARDS, parse_card
from ..engine.game import GAME_OVER, Game
from ..engine.moves import next_dealer
from ..engine.observation import check_version, layout
from ..engine.rules import Rules
from ..engine.state import Array, new_states
from ..engine.turn import Turn
from ..support.arguments import whole
from ..support.errors import IllegalActionError, KozyriError, brief
from .rendering import FPS, MODES, Renderer
from .spaces import observation_box, unit_box


def env(
    game: str,
    players: int | None = None,
    *,
    render_mode: str | None = None,
    render_seat: int | None = None,
    series: bool = False,
    version: int = 0,
    **rules: Any,
) -> "CardEnv":
    """A PettingZoo AEC environment, in which the caller plays all seats of one game.

    Its ids for `pettingzoo.make("aec", ...)` are `kozyri/kryt-v0` and `kozyri/svoi-v0`.

    Args:
        game: `kryt` or `svoi`.
        players: 2 to 11 in `kryt`, where the default is 2. 2 to 4 in `svoi`, where it is 4.
        render_mode: `ansi`, `rgb_array` or `human`. The last shows a window, a notebook cell, or
            text where there is neither.
        render_seat: A seat whose view to render. By default all hands are shown.
        series: Whether the loser deals the next game and each `turn.series_memory` is kept, until
            a reset with a seed. Otherwise the last seat deals, and `player_0` leads.
        version: The version of the environment. There is only 0, which will stay the default.
        **rules: House rules.
    """
    check_version(version)
    return CardEnv(Rules.of(game, players, **rules), render_mode, render_seat, series)


class CardEnv(AECEnv[str, Any, Any]):
    """The environment that `env` returns. Its agents are `player_0`, `player_1` and so on.

    A seat can move twice in a row. One that is out is not selected again until the game ends, when
    all seats get their rewards. The move limit is a termination, and infos are empty.

    It checks order and legality itself, since each wrapper would cost speed. `copy.deepcopy` and
    `pickle` keep the position and the random stream.
    """

    def __init__(
        self, rules: Rules, render_mode: str | None, render_seat: int | None, series: bool
    ) -> None:
        self._renderer = Renderer(render_mode)
        self.rules, self.render_mode, self.series = rules, self._renderer.mode, series
        self.metadata = {
            "name": f"{rules.game}_v0",
            "render_modes": MODES.copy(),
            "render_fps": FPS,
            "is_parallelizable": False,
        }
        if render_seat is not None:
            render_seat = whole("render_seat", render_seat, 0, rules.players - 1)
        self.render_seat = render_seat
        self.possible_agents = [f"player_{seat}" for seat in range(rules.players)]
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=observation_box(rules.players),
                action_mask=spaces.Box(0, 1, (ACTIONS,), np.int8),
            )
            for agent in self.possible_agents
        }
        self.action_spaces = {agent: spaces.Discrete(ACTIONS) for agent in self.possible_agents}
        self.state_space = unit_box((rules.players + 1) * CARDS + layout(rules.players).size)
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._game: Game | None = None

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    @property
    def game(self) -> Game:
        """A copy of the game in progress, hidden cards and all."""
        return self._live().copy()

    def turn(self) -> Turn:
        """All that the seat to move knows, for an agent's `move`."""
        return self._live().turn()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a game.

        Args:
            seed: Fixes this deal and those that follow, and starts a new series.
            options: It may give an exact `deck`, top card first, and the seat of the `dealer`.
        """
        options = options or {}
        dealer = self.rules.players - 1
        if seed is not None or self._game is None:
            states = new_states(self.rules, 1, seed)
        else:
            states = self._game._states.copy()
            if self.series:
                dealer = next_dealer(states[0])
        if options.get("dealer") is not None:
            dealer = options["dealer"]
        game = Game._dealt(self.rules, states, options.get("deck"), dealer)
        if self.series and seed is None and self._game is not None:
            game._series_memories = self._game._series_memories
        self._game = game

        self.agents = self.possible_agents.copy()
        self.agent_selection = self.agents[self._game.mover or 0]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}
        vars(self).pop("_skip_agent_selection", None)  # PettingZoo's, from the last game
        self._over = False
        if self.render_mode == "human":
            self.render()

    def step(self, action: int | None) -> None:
        """Play an action from 0 to 36 for the selected seat, or None once the game is over.

        Raises:
            IllegalActionError: The rules forbid the action. The game is left as it was.
        """
        game = self._game or self._live()
        if self._over:
            self._retire(action)
            return
        mover = game._step(action)
        if mover == GAME_OVER:
            self._over = True
            self.rewards = dict(zip(self.agents, game.rewards, strict=True))
            self._cumulative_rewards = self.rewards.copy()
            self.terminations = dict.fromkeys(self.agents, True)
        else:
            self.agent_selection = self.possible_agents[mover]
        if self.render_mode == "human":
            self.render()

    def _retire(self, action: Any) -> None:
        """Take the step by which PettingZoo removes an agent from a game that is over."""
        if not self.agents:
            raise KozyriError("the game is over and every agent has left it; call reset()")
        if action is not None:
            raise IllegalActionError(
                f"illegal action {brief(action)}: the game is over, and the only action is None"
            )
        self._was_dead_step(action)

    def observe(self, agent: str) -> dict[str, Array]:
        """What a seat knows, at any time, as a dict of two new arrays.

        `observation` is (size,) float32, and `action_mask` is (37,) int8. The mask is all zeros
        unless the seat is to move.
        """
        try:
            seat = self._seats[agent]
        except KeyError:
            raise KozyriError(f"unknown agent {brief(agent)}: {self.possible_agents}") from None
        return (self._game or self._live())._observe(seat)

    def state(self) -> Array:
        """The whole state with its hidden cards, for a central critic.

        It has 36 values for each hand, 36 for the stock (1 for its top card, 1/2 for the next, and
        so on), and then the observation of `player_0`.
        """
        game = self._live()
        planes = np.zeros((self.rules.players + 1, CARDS), np.float32)
        for seat, hand in enumerate(game.hands):
            planes[seat, [parse_card(card) for card in hand]] = 1
        for depth, card in enumerate(game.stock, 1):
            planes[-1, parse_card(card)] = 1 / depth
        return np.concatenate([planes.ravel(), game.observe(0)["observation"]])

    def render(self) -> str | Array | None:
        return self._renderer.render(self._live().position(self.render_seat))

    def close(self) -> None:
        self._renderer.close()

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._game is None or (self._over and not self.agents):
            raise KozyriError("there is no game in progress; call reset()")
        agent = self.agent_selection
        observation = self._game._observe(self._seats[agent]) if observe else None
        return observation, self._cumulative_rewards[agent], self._over, False, self.infos[agent]

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        self._live()
        return _Movers(self, max_iter)  # type: ignore[no-untyped-call]

    def _live(self) -> Game:
        if self._game is None:
            raise KozyriError("there is no game yet; call reset() first")
        return self._game


class _Movers(AECIterable[str, Any, Any]):
    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        """PettingZoo's own iterator is a class, and would take a twentieth of each move."""
        env, left = self.env, self.max_iter
        while env.agents and left > 0:
            left -= 1
            yield env.agent_selection
