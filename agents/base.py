"""What every agent offers."""

import contextlib
import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from ..engine.cards import ACTIONS, CARDS, RANKS
from ..engine.observation import PHASE, checked_batch
from ..engine.rules import Rules
from ..engine.state import OVER, Array, Seed, seed_sequence
from ..engine.turn import Ending, Turn, Turns
from ..engine.worlds import check_table
from ..support.errors import KozyriError, brief


class Agent(ABC):
    """An agent, as `load_agent` gives it.

    It keeps no state but its random stream: what it remembers of a game is in the turn's memory.

    Attributes:
        rules: The table that it plays. A turn is played under its own house rules.
    """

    random: np.random.Generator
    needs_turns = False  # If not, observations and masks are all that it reads.
    hears_endings = False  # If not, `game_over` does nothing, and need not be called.
    replaced: Sequence[int] = ()  # The rows of the last batch that got a random move for its own.

    def __init__(self, rules: Rules, seed: Seed = None) -> None:
        self.rules = rules
        self.reseed(seed)

    @property
    def slow(self) -> bool:
        """Whether batching gains it nothing, so that the arena should take small steps."""
        return False

    @property
    def remembers(self) -> bool:
        """Whether its moves may depend on the turns that it was shown before."""
        return self.needs_turns

    @property
    def runs_users_code(self) -> bool:
        """If not, it draws nothing from the global generators."""
        network = getattr(self, "network", None)
        if network is not None and (not network.architecture.built_in or network.hooks()):
            return True
        return any(v.runs_users_code for v in vars(self).values() if isinstance(v, Agent))

    @property
    def parts(self) -> tuple["Agent", ...]:
        """The agents that it passes whole batches on to."""
        return ()

    def twin(self) -> Self:
        """A copy that can be restarted by itself. Weights are shared."""
        twin = copy.copy(self)
        vars(twin).update({k: v.twin() for k, v in vars(self).items() if isinstance(v, Agent)})
        return twin

    def _changing(self) -> dict[str, Any]:
        """The attributes that `Saver` keeps when a user's object holds this agent."""
        own = "random", "_seed", "_agent"
        return {k: v for k, v in vars(self).items() if k in own or isinstance(v, Agent)}

    @contextlib.contextmanager
    def drawing_from(self, random: Any) -> Iterator[None]:
        """A block in which it draws from another generator, with `random(size)` and `integers`."""
        own, self.random = self.random, random
        try:
            with contextlib.ExitStack() as stack:
                for part in self.parts:
                    stack.enter_context(part.drawing_from(random))
                yield
        finally:
            self.random = own

    def at(self, rules: Rules) -> Self:
        """The same agent and random stream, under other house rules."""
        if rules == self.rules:
            return self
        if not self._fits(rules):
            raise KozyriError(f"an agent that was loaded for {self.rules} cannot play {rules}")
        twin = copy.copy(self)
        vars(twin).update({k: v.at(rules) for k, v in vars(self).items() if isinstance(v, Agent)})
        twin.rules = rules
        return twin

    def _fits(self, rules: Rules) -> bool:
        return (rules.game, rules.players) == (self.rules.game, self.rules.players)

    def _for(self, seen: object) -> Self:
        """Itself, at the table of a turn. A bare observation does not say what its table is."""
        if not isinstance(seen, Turn) or seen.rules == self.rules:
            return self
        if not self._fits(seen.rules):
            raise KozyriError(f"this agent plays {self.rules}, and the turn is from {seen.rules}")
        return self.at(seen.rules)

    def reseed(self, seed: Seed) -> None:
        """Start the random stream afresh."""
        self.random = np.random.default_rng(seed_sequence(seed))

    def restart(self, seed: int) -> None:
        """Return to the state of an agent that was just built with this seed."""
        self.reseed(seed)

    def redraw(self, seed: int) -> None:
        """Start its random numbers afresh, while games are under way."""
        self.reseed(seed)

    def move(self, turn: Turn) -> int:
        """The action for a turn from `Game.turn` or an environment's `turn`."""
        if not isinstance(turn, Turn):
            raise KozyriError(f"move takes a turn, from game.turn() or env.turn(): {brief(turn)}")
        return int(self._for(turn)._answer(turn._batch())[0])

    def game_over(self, ending: Ending) -> None:  # noqa: B027 (most agents learn nothing from it)
        """Hear how a game ended for one of its seats, as `Game.ending` tells it."""

    def act(self, observation: dict[str, Any]) -> int:
        """The action for one `{"observation", "action_mask"}` of the seat to move.

        An agent that needs turns, such as a recurrent network, refuses this and `act_batch`.
        """
        if isinstance(observation, Turn):
            return self.move(observation)
        return int(self._choose(*self._one(observation))[0])

    def act_batch(self, observations: Any, masks: Any) -> Array:
        """One int64 action for each row of `observations` (games, size) and `masks` (games, 37)."""
        return self._choose(*self._checked(observations, masks))

    @abstractmethod
    def _choose(self, observations: Array, masks: Array) -> Array:
        """`act_batch` for contiguous float32 and int8 arrays that are known to be sound."""

    def _answer(self, turns: Turns) -> Array:
        """A legal action for each turn, as (games,)."""
        return self._choose(turns.observations, turns.masks)

    def _explain(self, turns: Turns) -> tuple[Array, Array, Array]:
        """The actions (games,), probabilities (games, 37), and expected rewards (games,) or NaN."""
        actions = self._answer(turns)
        own = self.probabilities(turns.observations, turns.masks)
        chances = np.eye(ACTIONS)[actions] if own is None else own
        return actions, chances, np.full(len(actions), np.nan)

    def probabilities(self, observations: Array, masks: Array) -> Array | None:
        """The probability of each action, as (games, 37), or None if the agent has no policy."""
        return None

    def assess(self, observation: dict[str, Any] | Turn) -> tuple[Array, float | None]:
        """For a turn or an observation: each action's probability, and the expected reward.

        An agent with no probabilities of its own gives 1 to its pick, and may give no reward.
        """
        return self._for(observation)._assess(observation)

    def assess_batch(self, observations: Any, masks: Any) -> tuple[Array, Array]:
        """`assess` for `observations` (rows, size) and `masks` (rows, 37), as from a `GameBatch`.

        An agent that needs turns refuses this, since the arrays hold no memory and no history.
        An observation of another table than the agent's is refused, with its row.

        Returns:
            Each action's probability (rows, 37), and the reward that each seat can expect
            (rows, players), the mover first and the others clockwise. A value that the agent does
            not give is NaN. The row of a finished game is all zeros in both.
        """
        observations, masks = checked_batch(self.rules, observations, masks)
        check_table(self.rules, observations)
        can_move = masks.any(axis=1)
        running = can_move | observations[:, PHASE : PHASE + OVER].any(axis=1)
        rows = slice(None) if running.all() else np.flatnonzero(running)
        for row in np.flatnonzero(running & ~can_move)[:1]:
            raise KozyriError(f"the action mask of row {row} is empty: its seat is not to move")
        chances = np.zeros(masks.shape, np.float32)
        values = np.zeros((len(masks), self.rules.players), np.float32)
        chances[rows], values[rows] = self._assess_batch(
            *self._checked(observations[rows], masks[rows])
        )
        return chances, values

    def _assess_batch(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """`assess_batch` for sound arrays of games that are not over."""
        if (chances := self.probabilities(observations, masks)) is None:
            chances = np.eye(ACTIONS)[self._choose(observations, masks)]
        return chances, self._no_values(len(masks))

    def _no_values(self, rows: int) -> Array:
        return np.full((rows, self.rules.players), np.nan)

    def _assess(self, observation: dict[str, Any] | Turn) -> tuple[Array, float | None]:
        if self.needs_turns:
            return self._assess_by_its_move(observation)
        (chances,), ((value, *_),) = self._assess_batch(*self._one(observation))
        return chances, None if np.isnan(value) else float(value)

    def _assess_by_its_move(self, observation: dict[str, Any] | Turn) -> tuple[Array, None]:
        action = self.move(observation) if isinstance(observation, Turn) else self.act(observation)
        return np.eye(ACTIONS)[action], None

    def _one(self, observation: dict[str, Any] | Turn) -> tuple[Array, Array]:
        if isinstance(observation, Turn):
            turns = observation._batch()
            return turns.observations, turns.masks
        try:
            flat, mask = observation["observation"], observation["action_mask"]
        except (KeyError, IndexError, TypeError):
            raise KozyriError("an agent needs a dict of 'observation' and 'action_mask'") from None
        return self._checked(np.asarray(flat)[None], np.asarray(mask)[None])

    def _checked(self, observations: Any, masks: Any) -> tuple[Array, Array]:
        observations, masks = checked_batch(self.rules, observations, masks)
        if not masks.any(axis=1).all():
            raise KozyriError("the action mask is empty: this seat is not the one to move")
        if self.rules.ranks < RANKS and masks[:, _outside(self.rules.ranks)].any():
            raise KozyriError(
                f"this agent was loaded for {self.rules}, and is shown a card that is not in that "
                "deck; give load_agent the house rules of the game, or usual=True"
            )
        return observations, masks


@functools.cache
def _outside(ranks: int) -> Array:
    """The cards that a deck of so many ranks lacks."""
    return np.flatnonzero(np.arange(CARDS) % RANKS < RANKS - ranks)
