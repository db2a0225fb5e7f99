"""Users' own agents: calling them, and catching their mistakes."""

import contextlib
import inspect
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..engine.cards import ACTIONS, as_action
from ..engine.legality import as_actions, describe_action
from ..engine.rules import Rules
from ..engine.state import Array, Seed
from ..engine.turn import Ending, Turn, Turns
from ..support.errors import AgentError, KozyriError
from ..support.imports import blaming
from .base import Agent


class UserAgent(Agent):
    """Stands between the engine, which checks nothing, and any object that has `act` or `move`.

    A class or factory is called again on `restart`, and for each new seed if it takes one.
    """

    forgiving = False  # an illegal move is counted and replaced by a random one

    def __init__(self, source: Any, name: str, rules: Rules, seed: Seed = None) -> None:
        self.name = name
        self._source: Any = source._source if isinstance(source, UserAgent) else source
        self._agent: Any = None
        super().__init__(rules, seed)

    def reseed(self, seed: Seed) -> None:
        super().reseed(seed)
        source, rules = self._source, self.rules
        # Below 2**32, because NumPy's legacy generators accept no more.
        number = seed if isinstance(seed, int) and seed < 2**32 else self.random.integers(2**32)
        if (_has(source, "act") or _has(source, "move")) and not inspect.isclass(source):
            self._agent = source
            if _has(source, "reseed"):
                with self._blaming("failed in reseed"):
                    source.reseed(int(number))
        elif callable(source):
            if _has(source, "state_dict") and not (_has(source, "act") or _has(source, "move")):
                raise KozyriError(
                    f"{self.name} is a network: train it with ppo.network={self.name}, or make a "
                    "checkpoint of it with kozyri.save_network"
                )
            offer = {**rules.to_dict(), "seed": int(number)}
            with self._blaming("could not be built"):
                accepted = _accepted(source, offer)
                if self._agent is None or "seed" in accepted:
                    self._agent = source(**accepted)

        agent = self._agent
        self.needs_turns = agent.needs_turns if isinstance(agent, Agent) else not _has(agent, "act")
        if self.needs_turns and not _has(agent, "move"):
            raise KozyriError(f"agent {self.name} has no method act(observation) or move(turn)")
        self.hears_endings = agent.hears_endings if isinstance(agent, Agent) else self._listens()

    def _listens(self) -> bool:
        """An agent may have had a `game_over` of its own, for another use, before ours."""
        if not _has(self._agent, "game_over"):
            return False
        try:
            inspect.signature(self._agent.game_over).bind(None)
        except TypeError:
            message = f"game_over of agent {self.name} is not called: it must take one ending"
            warnings.warn(message, stacklevel=1)
            return False
        return True

    def game_over(self, ending: Ending) -> None:
        if self.hears_endings:
            with self._blaming("failed in game_over"):
                self._agent.game_over(ending)

    @property
    def inner(self) -> Any:
        """The user's own object."""
        return self._agent

    def restart(self, seed: int) -> None:
        self._agent, self.illegal_moves = None, 0
        self.reseed(seed)

    @property
    def slow(self) -> bool:
        return bool(getattr(self._agent, "slow", not hasattr(self._agent, "act_batch")))

    def _choose(self, observations: Array, masks: Array) -> Array:
        if not _has(self._agent, "act"):
            raise KozyriError(f"agent {self.name} has move(turn) alone: give it game.turn()")
        if not hasattr(self._agent, "act_batch"):
            pairs = zip(observations.copy(), masks.copy(), strict=True)
            seen = ({"observation": flat, "action_mask": mask} for flat, mask in pairs)
            return self._ask_each(self._agent.act, seen, masks)
        with self._blaming("failed in act_batch"):
            chosen = self._agent.act_batch(observations.copy(), masks.copy())
            actions = as_actions(chosen, len(masks), by_name=True).copy()
        inside = actions.clip(0, ACTIONS - 1)
        for row in np.flatnonzero((inside != actions) | (masks[range(len(masks)), inside] == 0)):
            actions[row] = self._legal(chosen[row], masks[row], int(row))
        return actions

    def _answer(self, turns: Turns) -> Array:
        if not self.needs_turns:
            return super()._answer(turns)
        if isinstance(self._agent, Agent):
            return self._agent._answer(turns)
        return self._ask_each(self._agent.move, turns, turns.masks)

    def _explain(self, turns: Turns) -> tuple[Array, Array, Array]:
        if isinstance(self._agent, Agent):
            return self._agent._explain(turns)
        return super()._explain(turns)

    def probabilities(self, observations: Array, masks: Array) -> Array | None:
        if not _has(self._agent, "probabilities"):
            return None
        with self._blaming("failed in probabilities"):
            given = self._agent.probabilities(observations.copy(), masks.copy())
            if given is None:
                return None
            found = np.asarray(given, np.float64).reshape(masks.shape)
            if (found < 0).any() or not np.allclose(
                [found.sum(1), (found * masks).sum(1)], 1, 1e-3
            ):
                raise ValueError("each row must sum to 1 over the legal actions")
        return found

    def assess(self, observation: dict[str, Any] | Turn) -> tuple[Array, float | None]:
        if isinstance(self._agent, Agent):
            return self._agent.assess(observation)
        return self._assess_by_its_move(observation)

    def _ask_each(self, method: Callable[[Any], Any], asked: Iterable[Any], masks: Array) -> Array:
        actions = np.empty(len(masks), np.int64)
        for row, question in enumerate(asked):
            try:
                with self._blaming("failed"):
                    chosen = method(question)
            except AgentError as error:
                error.row = row
                raise
            actions[row] = self._legal(chosen, masks[row], row)
        return actions

    def _legal(self, chosen: object, mask: Array, row: int) -> int:
        action = as_action(chosen)
        if action is not None and 0 <= action < ACTIONS and mask[action]:
            return action
        if self.forgiving:
            self.illegal_moves += 1
            return int(self.random.choice(np.flatnonzero(mask)))
        legal = ", ".join(map(describe_action, np.flatnonzero(mask)))
        error = AgentError(
            f"agent {self.name} chose the illegal action "
            f"{describe_action(chosen if action is None else action)}. Legal actions: {legal}"
        )
        error.row = row
        raise error

    def _blaming(self, what: str) -> contextlib.AbstractContextManager[None]:
        return blaming(f"agent {self.name} {what}", AgentError)


def _has(agent: Any, method: str) -> bool:
    return callable(getattr(agent, method, None))


def _accepted(factory: Callable[..., Any], offer: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(factory).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return offer
    return {key: value for key, value in offer.items() if key in parameters}
