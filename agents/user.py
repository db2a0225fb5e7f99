"""Users' own agents: calling them, and catching their mistakes."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..engine.cards import ACTION_NAMES, ACTIONS, as_action, find_action
from ..engine.legality import as_actions, describe_action
from ..engine.rules import Rules
from ..engine.state import Array, Seed
from ..engine.turn import Ending, Turn, Turns
from ..support.arguments import as_count
from ..support.errors import AgentError, KozyriError
from ..support.imports import naming_errors
from ..support.randomness import holding_globals, seed_generator, seeded_globals
from ..support.saver import attributes
from .base import Agent
from .calls import MAX_CONCURRENCY, Call, Dialogue, Dispatcher, Reply, Speaker, awaited
from .copies import Copier, draws

_ILLEGAL = "illegal: "  # It starts the text of a reply that was no legal move.


class UserAgent(Agent):
    """Wraps any object that has `act` or `move`, and checks its moves, since the engine does not.

    A class or factory is called again on `restart`, and for each new seed if it takes one.
    In our games, an agent that is asked move by move has a `Player` in each seat.
    """

    forgiving = False  # If so, an illegal move is counted and replaced by a random one.
    allowed_concurrency: int | None = None  # The user's option, which overrides what it declares.
    cast: Any = None  # A job or an environment gives an instance its `players.Cast`.

    def __init__(self, source: Any, name: str, rules: Rules, seed: Seed = None) -> None:
        self.name = name
        self._source: Any = source._source if isinstance(source, UserAgent) else source
        self._agent: Any = None
        self._copier: Copier | None = None
        super().__init__(rules, seed)

    def reseed(self, seed: Seed) -> None:
        super().reseed(seed)
        source, rules = self._source, self.rules
        # Below 2**32, because NumPy's legacy generators accept no more.
        number = seed if isinstance(seed, int) and seed < 2**32 else self.random.integers(2**32)
        self._seed = int(number)
        if self.is_instance:
            self._agent, self._copier = source, None
            if _has(source, "reseed"):
                with self._naming_errors("failed in reseed"), holding_globals():
                    (self.cast or source).reseed(self._seed)
        elif callable(source):
            if _has(source, "state_dict") and not _plays(source):
                raise KozyriError(
                    f"{self.name} is a network: train it with ppo.network={self.name}, or make a "
                    "checkpoint of it with kozyri.save_network"
                )
            offer = {**rules.to_dict(), "seed": int(number)}
            with self._naming_errors("could not be built"), holding_globals():
                accepted = _accepted(source, offer)
                if self._agent is None or "seed" in accepted:
                    self._agent, self._copier = source(**accepted), None

        if isinstance(self._agent, Agent):
            self._agent = self._agent.at(rules)
        agent = self._agent
        self.needs_turns = agent.needs_turns if isinstance(agent, Agent) else not _has(agent, "act")
        if not _plays(agent):
            raise KozyriError(f"agent {self.name} has no method act(observation) or move(turn)")
        self.hears_endings = (
            agent.hears_endings if isinstance(agent, Agent) else _has(agent, "game_over")
        )
        self.declared_concurrency: int | None = None
        if (declared := getattr(agent, "concurrency", None)) is not None:
            what = f"the concurrency of agent {self.name}"
            self.declared_concurrency = as_count(what, declared, 1, MAX_CONCURRENCY)

    def redraw(self, seed: int) -> None:
        if self.is_copied:
            self.reseed_in_place(seed)
        else:
            self.reseed(seed)

    def reseed_in_place(self, seed: int) -> None:
        """Seed its generators alone. The user's object is not built anew, and keeps its notes."""
        super().reseed(seed)
        self._seed_generators(seed)

    @property
    def is_copied(self) -> bool:
        """Whether it may keep a game on `self`, so that a seat needs an object of its own."""
        return move_by_move(self) is not None and not isinstance(self._agent, Speaker)

    @property
    def is_instance(self) -> bool:
        """Whether the user gave an object that plays, and not a class or factory."""
        return _plays(self._source) and not inspect.isclass(self._source)

    @property
    def copier(self) -> Copier:
        if self._copier is None:
            self._copier = Copier(self._agent, None if self.is_instance else self._source)
        return self._copier

    def at(self, rules: Rules) -> "UserAgent":
        """A user's own object reads the house rules in its turns."""
        return self if self._fits(rules) and not self.parts else super().at(rules)

    def game_over(self, ending: Ending) -> None:
        if self.hears_endings:
            with self._naming_errors("failed in game_over"):
                awaited(self._agent.game_over(ending))

    @property
    def inner(self) -> Any:
        """The user's own object."""
        return self._agent

    @property
    def remembers(self) -> bool:
        return self.is_copied or (self.needs_turns and not isinstance(self._agent, Speaker))

    @property
    def parts(self) -> tuple[Agent, ...]:
        return (self._agent,) if isinstance(self._agent, Agent) else ()

    @property
    def concurrency(self) -> int:
        """How many of its calls may run at once."""
        return self.allowed_concurrency or self.declared_concurrency or 1

    @property
    def overlaps(self) -> bool:
        """Whether it, or the user, has asked for it to be shown many games at once."""
        return max(self.allowed_concurrency or 1, self.declared_concurrency or 1) > 1

    @property
    def source_id(self) -> int:
        """Agents that were made from one class or object have one id, and share `concurrency`."""
        return id(self._source)

    def restart(self, seed: int) -> None:
        self._agent = None
        self.reseed(seed)

    @property
    def runs_users_code(self) -> bool:
        inner = self._agent
        return inner.runs_users_code if isinstance(inner, Agent) else not isinstance(inner, Speaker)

    @property
    def needs_seeds(self) -> bool:
        """Whether `seeded_for_a_call` has anything to do. Ours draw from the game's stream."""
        if self.parts or not self.runs_users_code:
            return False
        return self.concurrency == 1 or any(map(draws, self._generators()))

    @contextlib.contextmanager
    def seeded_for_a_call(self, seed: int) -> Iterator[None]:
        """A block in which its draws do not depend on the calls before, or on their order.

        That covers its own generators and, unless its calls overlap, the global ones.
        """
        self._seed_generators(seed)
        with seeded_globals(seed) if self.concurrency == 1 else contextlib.nullcontext():
            yield

    def _seed_generators(self, seed: int) -> None:
        for place, value in enumerate(self._generators(), 1):
            if isinstance(value, Agent) and draws(value):
                value.reseed(seed + place)
            elif draws(value):
                seed_generator(value, seed + place)

    def _generators(self) -> list[Any]:
        """Its attributes, whose places journals go on by, and then the generators within them."""
        own = list(attributes(self._agent).values())
        nested = filter(draws, self.shared) if self.is_copied else ()
        return own + [each for each in nested if not any(each is value for value in own)]

    @property
    def shared(self) -> Iterable[Any]:
        """The parts of it that are not copied for each seat."""
        return self.copier.shared.values()

    @property
    def slow(self) -> bool:
        return bool(getattr(self._agent, "slow", not hasattr(self._agent, "act_batch")))

    def _choose(self, observations: Array, masks: Array) -> Array:
        if not _has(self._agent, "act"):
            raise KozyriError(f"agent {self.name} has move(turn) alone: give it game.turn()")
        if not hasattr(self._agent, "act_batch"):
            return self._ask_each(lambda _: self, self.observations(observations, masks), masks)
        with self._naming_errors("failed in act_batch"):
            chosen = awaited(self._agent.act_batch(observations.copy(), masks.copy()))
            actions = as_actions(chosen, len(masks), by_name=True).copy()
        inside = actions.clip(0, ACTIONS - 1)
        wrong = np.flatnonzero((inside != actions) | (masks[range(len(masks)), inside] == 0))
        if len(wrong) and not self.forgiving:
            error = self._refusal(_described(chosen[wrong[0]]), masks[wrong[0]])
            error.row = int(wrong[0])
            raise error
        return _replace(self, actions, wrong.tolist(), masks)

    def _answer(self, turns: Turns) -> Array:
        if not self.needs_turns:
            return super()._answer(turns)
        if isinstance(self._agent, Agent):
            return self._agent._answer(turns)
        return self.answer_by(lambda _: self, turns)

    def answer_by(self, player: Callable[[int], "UserAgent"], turns: Turns) -> Array:
        """`_answer`, where `player` gives the copy that has the seat in each row."""
        if self.needs_turns:
            return self._ask_each(player, turns, turns.masks)
        questions = self.observations(turns.observations, turns.masks)
        return self._ask_each(player, questions, turns.masks)

    @staticmethod
    def observations(observations: Array, masks: Array) -> Iterator[dict[str, Array]]:
        """The arguments of `act`, for a batch."""
        pairs = zip(observations.copy(), masks.copy(), strict=True)
        return ({"observation": flat, "action_mask": mask} for flat, mask in pairs)

    def dialogue(self, question: Any) -> Dialogue:
        """The dialogue of one move. `question` is the argument of its `move` or `act`."""
        if isinstance(self._agent, Speaker):
            return (yield from self._agent.dialogue(question))
        mask = question._seen[1] if self.needs_turns else question["action_mask"].tobytes()
        text = (yield Call(functools.partial(self._call, question, mask))).text or ""
        action = None if text.startswith(_ILLEGAL) else find_action(text)
        if action is not None and mask[action]:  # The reply may be from a damaged journal.
            return action
        if self.forgiving:
            return None
        raise self._refusal(text.removeprefix(_ILLEGAL), mask)

    def _explain(self, turns: Turns) -> tuple[Array, Array, Array]:
        if isinstance(self._agent, Agent):
            return self._agent._explain(turns)
        return super()._explain(turns)

    def probabilities(self, observations: Array, masks: Array) -> Array | None:
        if not _has(self._agent, "probabilities"):
            return None
        with self._naming_errors("failed in probabilities"):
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

    def _assess_batch(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        if isinstance(self._agent, Agent):
            return self._agent._assess_batch(observations, masks)
        return super()._assess_batch(observations, masks)

    def _call(self, question: Any, mask: bytes) -> Reply:
        with self._naming_errors("failed"):
            chosen = awaited((self._agent.move if self.needs_turns else self._agent.act)(question))
        action = as_action(chosen)
        if action is not None and 0 <= action < ACTIONS and mask[action]:
            return Reply(ACTION_NAMES[action])
        if self.forgiving:
            return Reply(_ILLEGAL + _described(chosen))
        raise self._refusal(_described(chosen), mask)

    def _ask_each(
        self, player: Callable[[int], "UserAgent"], questions: Iterable[Any], masks: Array
    ) -> Array:
        answers: list[int | None] = [None] * len(masks)

        def ask(row: int, question: Any) -> Dialogue:
            try:
                answers[row] = yield from player(row).dialogue(question)
            except AgentError as error:
                error.row = row
                raise
            return None

        with contextlib.closing(Dispatcher()) as dispatcher:
            source, concurrency = self.source_id, min(self.concurrency, len(masks))
            for row, question in enumerate(questions):
                dispatcher.start(ask(row, question), source, concurrency)
            while dispatcher.busy:
                dispatcher.wait()
        return _completed(self, answers, masks)

    def _refusal(self, chosen: str, mask: Iterable[int]) -> AgentError:
        legal = ", ".join(describe_action(action) for action, on in enumerate(mask) if on)
        return AgentError(
            f"agent {self.name} chose the illegal action {chosen}. Legal actions: {legal}"
        )

    def _naming_errors(self, what: str) -> contextlib.AbstractContextManager[None]:
        return naming_errors(f"agent {self.name} {what}", AgentError)


class Answered(Agent):
    """Stands in for an agent that has already answered for a batch. None means a random move."""

    def __init__(self, agent: Agent, answers: Sequence[int | None]) -> None:
        self.rules, self.random = agent.rules, agent.random
        self._agent, self._answers = agent, answers

    def _choose(self, observations: Array, masks: Array) -> Array:
        return _completed(self, self._answers, masks)

    def probabilities(self, observations: Array, masks: Array) -> Array | None:
        return self._agent.probabilities(observations, masks)


def move_by_move(agent: Agent) -> UserAgent | None:
    """The agent if it is asked move by move, or else None. Such calls may be slow, or paid for."""
    if not isinstance(agent, UserAgent) or isinstance(agent.inner, Agent):
        return None
    return agent if agent.needs_turns or not hasattr(agent.inner, "act_batch") else None


def _completed(agent: Agent, answers: Sequence[int | None], masks: Array) -> Array:
    missing = [row for row, answer in enumerate(answers) if answer is None]
    return _replace(agent, np.array([answer or 0 for answer in answers], np.int64), missing, masks)


def _replace(agent: Agent, actions: Array, rows: list[int], masks: Array) -> Array:
    """The actions, with random legal ones in these rows."""
    agent.replaced = rows
    if rows:
        draws = agent.random.random(len(masks))
        for row in rows:
            legal = np.flatnonzero(masks[row])
            actions[row] = legal[int(draws[row] * len(legal))]
    return actions


def _described(chosen: object) -> str:
    return describe_action(chosen if (action := as_action(chosen)) is None else action)


def _plays(agent: Any) -> bool:
    return _has(agent, "act") or _has(agent, "move") or isinstance(agent, Speaker)


def _has(agent: Any, method: str) -> bool:
    return callable(getattr(agent, method, None))


def _accepted(factory: Callable[..., Any], offer: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(factory).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return offer
    return {key: value for key, value in offer.items() if key in parameters}
