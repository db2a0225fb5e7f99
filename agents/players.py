"""Who has a seat for a user's agent: a copy of what a class has built, or an instance itself."""

import copy
import gc
import re
from collections.abc import Hashable, Iterable
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from ..engine.turn import Memory
from ..support.errors import AgentError
from ..support.fingerprint import fingerprint
from ..support.saver import (
    MISSING,
    Saver,
    UnsavableError,
    attributes,
    has_state_dict,
    set_attribute,
    unsaved,
)
from .base import Agent
from .copies import Copier, draws
from .user import UserAgent

A = TypeVar("A", bound=Agent)
_CARRIED = b"+"  # It starts a saved state of which some goes on into the next series.


class Player(UserAgent):
    """A user's agent in one seat. `own` is the object that plays there.

    Args:
        shared: What `own` has in the place of the copier's shared objects, by the ids of those.

    Attributes:
        journaled: Its state after its last answer, as a journal has it.
        is_behind: Whether answers have come from the journal, so that it lacks that state.
    """

    draws_apart = False  # If so, it has generators of its own.

    def __init__(
        self, agent: UserAgent, own: Any, copier: Copier, shared: dict[int, Any] | None = None
    ) -> None:
        vars(self).update(vars(agent))
        self._agent, self._copier = own, copier
        self._fixed = [*(copier.shared | (shared or {})).values()]
        self.journaled, self.is_behind = b"", False
        self._saver: Saver | None = None
        self._first: dict[str, int | None] = {}
        self._changed: set[str] = set()
        self._weights: int | None = None
        self._enclosed: object = None

    def stir(self, random: np.random.Generator) -> None:
        """Seed the generators that it has for itself, if any, so that they need no saving."""
        if self.draws_apart and any(map(draws, self._fixed)):
            self._seed_generators(int(random.integers(2**62)))

    def fork(self) -> "Player | None":
        """A copy of it as it is now, if one can be made."""
        factory = None if self.is_instance else self._source
        if not (copier := Copier(self._agent, factory, self._fixed)).is_separable:
            return None
        twin = copy.copy(self)
        twin._agent, twin._changed = copier.copy(), set(self._changed)
        return twin

    def leave(self) -> None:
        """Its series is over. Refuse it if it has changed what is neither copied nor saved."""
        if self.is_behind:  # It has not played, so it would pass any check.
            return
        is_copy = self._agent is not self._source and self._agent is not self.copier.original
        is_saved = self._saver is not None and not self._is_everywhere
        if (is_copy or is_saved) and (name := self.copier.overwritten()):
            raise AgentError(
                f"agent {self.name} writes into self.{name}, which is too large to be copied for "
                "each seat, or kept in a journal. If it is about one game, keep it in "
                "turn.memory; if all games are to share it, keep it in the class or the module"
            )
        if self._weights is not None and self._weights != self._weigh_models():
            raise UnsavableError(
                f"agent {self.name} trains a torch module as it plays, which a journal does not "
                "keep; leave out the journal"
            )

    def watch(self) -> Saver:
        """Call it before the first move, since a saver must see the agent as it starts."""
        if self._saver is None:
            fixed = {f"{type(each).__name__} {at}": each for at, each in enumerate(self._fixed)}
            itself = {} if has_state_dict(self._agent) else {"self": self._agent}
            root = self.copier.original if self._is_everywhere else self._agent
            self._saver, self._first = Saver(root, fixed | itself), self._fingerprints()
            self._weights, self._enclosed = self._weigh_models(), self._closures()
        return self._saver

    def changed(self) -> set[str]:
        """The attributes that have been seen to change since `watch`."""
        now = self._fingerprints(without=self._changed)
        names = (now.keys() | self._first.keys()) - self._changed
        self._changed |= {name for name in names if now.get(name, -1) != self._first.get(name, -1)}
        return self._changed

    def save(self, memory: Memory, series_memory: Memory) -> bytes:
        """These memories, and the attributes that have changed. It is empty if all of those are."""
        if self._enclosed != self._closures():
            raise UnsavableError(
                f"agent {self.name} could not go on after a stop: it changes variables of its "
                "factory or constructor. Keep them on self"
            )
        agent, now = self._agent, attributes(self._agent)
        names = sorted(self.changed() - {*unsaved(agent)})
        if not (memory or series_memory or names):
            return b""
        own = {name: now[name] for name in names if name in now}
        kept = agent if names and has_state_dict(agent) else own
        state = {"turn.series_memory": series_memory, "self": kept, "turn.memory": memory}
        if gone := [name for name in names if name not in now]:
            state["deleted"] = gone
        try:
            data = self.watch().save(state)
        except UnsavableError as error:
            cause = re.sub(r"^self\['(\w+)'\]", r"self.\1", str(error))
            raise UnsavableError(
                f"agent {self.name} could not go on after a stop: {cause}"
            ) from None
        return _CARRIED + data if self.cast and names else data

    def load(self, data: bytes) -> tuple[Memory, Memory]:
        """Give it what `save` gave. Returns the two memories."""
        self.is_behind = False
        if not data:
            return {}, {}
        saved = self.watch().load(data.removeprefix(_CARRIED))
        own = {} if saved["self"] is self._agent else saved["self"]
        for name, value in (own | dict.fromkeys(saved.get("deleted", ()), MISSING)).items():
            set_attribute(self._agent, name, value)
            self._changed.add(name)
        return saved["turn.memory"], saved["turn.series_memory"]

    def begin_series(self) -> bytes:
        """What the journal has of all that it brings from earlier series."""
        if not self.journaled.startswith(_CARRIED):
            self.journaled, self.is_behind = b"", False
        return self.journaled

    def _fingerprints(self, without: Iterable[str] = ()) -> dict[str, int | None]:
        return {} if self._is_everywhere else _fingerprints(self._agent, self._fixed, without)

    def _closures(self) -> object:
        """A fingerprint of its factory's variables, apart from those that are attributes too."""
        if self._is_everywhere or not self.copier.cells:
            return None
        named = [*self._fixed, *attributes(self._agent).values(), self.copier.original]
        holder = SimpleNamespace(held=gc.get_referents(*self.copier.cells))
        return _fingerprints(holder, [*named, self._agent])

    def _weigh_models(self) -> int | None:
        """A fingerprint of an instance's torch modules."""
        is_kept = self.cast is not None and not self.overlaps
        models = [each for each in self._fixed if hasattr(type(each), "named_parameters")]
        weights = [each for each in self._fixed if hasattr(type(each), "requires_grad")]
        weights += (weight for model in models for weight in model.parameters())
        return fingerprint(weights) if is_kept else None

    @property
    def _is_everywhere(self) -> bool:
        """Whether its object is in many games at once, so that only its memories can be saved."""
        return self.cast is not None and self.overlaps

    @property
    def shared(self) -> Iterable[Any]:
        return self._fixed


class Cast:
    """An instance, and the copies of it that hold further seats. All go on from game to game.

    The copies are of the instance as it was passed, so that none begins with another's notes.
    """

    def __init__(self, agent: UserAgent) -> None:
        self._instance, self._seed = agent.inner, agent._seed
        self._copier = Copier(agent.inner)
        if self._copier.is_separable:
            self._copier = Copier(self._copier.copy())
        first = self._copier.original
        self.unplayed = first if type(first) is type(agent.inner) else agent.inner
        self._players: dict[Hashable, Player] = {}
        self._has_instance = True

    def player(self, agent: UserAgent, place: Hashable) -> Player:
        """The first place that is asked for gets the instance, as does any if its calls overlap."""
        if agent.overlaps:
            return Player(agent, self._instance, self._copier)
        if place not in self._players:
            own = self._instance
            if self._players or not self._has_instance:
                own = _copy_of(agent, self._copier)
                if hasattr(own, "reseed"):
                    own.reseed((self._seed + len(self._players)) % 2**32)
            self._players[place] = Player(agent, own, self._copier)
        self._players[place].forgiving = agent.forgiving
        return self._players[place]

    def reseed(self, seed: int) -> None:
        """Call each one's own `reseed`. That must not be undone by a state from the journal."""
        self._seed = seed
        for player in self._players.values():
            if player.is_behind:
                player.load(player.journaled)
        owns = [player.inner for player in self._players.values()] or [self._instance]
        for number, own in enumerate(owns):
            own.reseed((seed + number) % 2**32)

    def give_back(self) -> None:
        """Leave the instance to others. A copy of it goes on with its game."""
        self._has_instance = False
        for player in self._players.values():
            if player.inner is self._instance:
                player._agent = _copy_of(player, Copier(self._instance, shared=player.shared))

    def rewind(self) -> None:
        """Get ready to go through a journal from its start."""
        for player in self._players.values():
            player.journaled, player.is_behind = b"", False

    def fingerprints(self) -> object:
        """They differ once anything in the instance has changed, even in a part that is shared."""
        shared = [*self._copier.shared.values()]
        parts = [fingerprint(each) for each in shared if not draws(each)]
        return _fingerprints(self._instance, shared), parts


def plays_one_game(agent: Agent) -> bool:
    """Whether it is an instance that plays itself, and so must be shown one game at a time."""
    return isinstance(agent, UserAgent) and agent.cast is not None and not agent.overlaps


def seated(agent: A) -> A | Player:
    """Who plays one seat for one series: a new copy of a user's agent, or any other itself."""
    if not isinstance(agent, UserAgent) or not agent.is_copied:
        return agent
    copier = agent.copier
    if not copier.is_separable and agent.is_instance and agent.overlaps:
        return agent
    if not copier.is_separable and not agent.is_instance:
        anew = agent.twin()
        anew.restart(agent._seed)
        player = Player(anew, anew.inner, anew.copier)
    else:
        # Copies whose calls overlap cannot share a generator, as they come in no fixed order.
        generators = filter(draws, agent.shared) if agent.overlaps else ()
        apart = {id(g): g.twin() if isinstance(g, Agent) else copy.deepcopy(g) for g in generators}
        player = Player(agent, _copy_of(agent, copier, apart), copier, apart)
    player.cast, player.draws_apart = None, agent.overlaps or not copier.is_separable
    player.stir(agent.random)
    return player


def _fingerprints(
    agent: Any, shared: Iterable[Any], without: Iterable[str] = ()
) -> dict[str, int | None]:
    """Of each attribute. They do not cover what is in a generator, or in a shared object."""
    known, own = {*map(id, shared)}, attributes(agent)

    def stand_in(part: Any) -> int | None:
        if part is agent or draws(part):
            return 0
        return id(part) if id(part) in known else None

    return {name: fingerprint(own[name], stand_in) for name in own.keys() - {*without}}


def _copy_of(agent: UserAgent, copier: Copier, memo: dict[int, Any] | None = None) -> Any:
    if not copier.is_separable:
        raise AgentError(
            f"agent {agent.name} is needed in several seats at once, and cannot be copied: it may "
            "hold a function that is bound to its own state. Pass its class, or a function that "
            "builds it, such as lambda: MyAgent(arguments)"
        )
    return copier.copy(memo)
