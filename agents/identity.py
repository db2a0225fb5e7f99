"""Who an agent is, whatever it is called. Leagues, comparisons, journals and cards all ask here.

An *identity* is text. Its first word says how the agent shows itself: by what it declares, by its
weights, or by its moves in a fixed set of seeded trial games. For a user's agent, a digest of its
source and values follows. Where it is not known that two agents are the same, they differ.

Leagues and journals store identities, so no digest and no number in this file may change.
"""

import contextlib
import copy
import inspect
import itertools
import random
import re
import sys
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from ..engine.cards import ACTIONS
from ..engine.game import Game
from ..engine.position import describe
from ..engine.rules import Rules
from ..engine.state import Array, new_states
from ..engine.turn import Memory, Turn, Turns
from ..support.arguments import as_integer
from ..support.errors import AgentError, KozyriError
from ..support.imports import file_of
from ..support.randomness import seeded_globals, torch_threads
from .base import Agent
from .content import content_of, weights_among, weights_of
from .copies import seed_generator
from .neural import NetworkAgent
from .scripted import GreedyAgent
from .search.agent import SearchAgent
from .search.ismcts import IsmctsAgent
from .solver import SolverAgent
from .source import Source, digest, made_with, objects_used_by, source_of
from .user import UserAgent, move_by_move

BY_MOVES, UNREPEATABLE = "moves:", "unrepeatable:"
_DECLARED, _INHERITED, _SEEDED = "declared:", "inherited:", "seeded-moves:"
_THEN = " @"  # It comes before the part for the user's source.

_SEED = 1729
_GAMES = 12  # The number of trial games at a time. One that ends is followed by another.
# The moves in each: of a first glance, of the trial itself, and of the part that is repeated.
_GLANCE, _STEPS, _REPEATED = 1, 64, 16
PROBE_CALLS = _GAMES * (2 * _GLANCE + _STEPS + _REPEATED)
_ERRATIC = 0.2  # This share of the rivals' moves are random, and the rest are greedy.
# Probabilities differ by about 1e-7 between machines, and each number that is rounded may fall on
# either side of a step. So only one is: a weighted sum of them all, whose step is far coarser.
_DECIMALS = 2


def identity_of(agent: Agent) -> str:
    """The same text for the same agent at the same table, in any process and on any machine.

    Unless it declares an identity or is one of our own, a copy of the agent plays a few seeded
    games. If it does not repeat them, its identity starts with `UNREPEATABLE`, and proves nothing.
    """
    inner = _inner(agent)
    if (declared := declared_identity(agent)) is not None:
        return declared
    if not _is_ours(inner):
        source = source_of_agent(agent).digest  # The trial games may change it.
        return f"{_outward(agent)}{_THEN}{source}"
    players = [inner, getattr(inner, "rivals", None)]
    networks = filter(None, (getattr(each, "network", None) for each in players))
    own = [source_of(type(n.module)).digest for n in networks if not n.architecture.built_in]
    return _outward(agent) + (f"{_THEN}{digest(*own)}" if own else "")


def declared_identity(agent: Agent) -> str | None:
    """The identity of an agent whose attribute `identity` is text or a number.

    That text speaks for the code of the class that has it. So the class's name counts too, and so
    does whatever the class cannot speak for: a subclass, a wrapper, or an instance's arguments.
    """
    inner, kind = _inner(agent), type(_inner(agent))
    given = getattr(inner, "identity", None)
    if (text := given if isinstance(given, str) else as_integer(given)) in (None, ""):
        return None
    if _is_ours(inner):
        return f"{_DECLARED}{text}"
    file = file_of(kind)
    name = f"{file.stem}:{kind.__qualname__}" if file else kind.__qualname__
    if _is_for_the_instance(inner):
        return f"{_DECLARED}{text}{_THEN}{name}"
    if "identity" not in vars(kind):
        rest = source_of(_as_given(agent), known=lambda each: _speaks_for(kind, each)).values
        return f"{_INHERITED}{text}{_THEN}{name}:{rest}"
    parts = (source_of(each, known=lambda _: True) for each in (_as_given(agent), made_with(kind)))
    return f"{_DECLARED}{text}{_THEN}{name}:{digest(*(part.values for part in parts))}"


def identity_in_pool(agent: Agent) -> str | None:
    """What tells an opponent apart beside its source, without a call that might cost money."""
    return declared_identity(agent) or (_outward(agent) if hasattr(agent, "network") else None)


def source_of_agent(agent: Agent, spec: str = "") -> Source:
    """The source of a user's agent, without attributes that differ each time that it is built."""
    inner, noise = _inner(agent), list[str]()
    if isinstance(agent, UserAgent) and agent._source is not agent.inner:
        own = getattr(inner, "__dict__", {})
        with seeded_globals(0):
            other = UserAgent(agent._source, agent.name, agent.rules, 0).inner if own else inner
        again = ((name, value, getattr(other, name, None)) for name, value in own.items())
        noise = [
            n for n, a, b in again if a is not b and source_of(a).values != source_of(b).values
        ]
    return source_of(inner, spec=spec, ignored=[f".{name}" for name in noise])


def without_source(identity: str) -> str:
    return identity.rpartition(_THEN)[0] or identity


def earlier_identity(agent: Agent, name: str, identity: str) -> str:
    """What a journal or league of release 0.4 called this agent. It knew nothing of source."""
    if not identity.startswith((_SEEDED, UNREPEATABLE)):
        return re.sub(f"^{_INHERITED}", _DECLARED, without_source(identity))
    named = [value for name, value in objects_used_by(type(_inner(agent))) if name]
    return UNREPEATABLE + digest(content_of(agent) + weights_among(named) + name)


def borrows_identity(agent: Agent) -> bool:
    """Whether it has its `identity` from a base or a wrapped agent, and may play otherwise."""
    bases = type(_inner(agent)).__mro__
    below = [*itertools.takewhile(lambda base: "identity" not in vars(base), bases)]
    added = {name for base in below for name in vars(base) if not name.startswith("__")}
    is_inherited = (declared_identity(agent) or "").startswith(_INHERITED)
    return is_inherited and bool(object in below or added - {"concurrency", "slow"})


def declares_all(agent: Agent) -> bool:
    """Whether its declared text and its class's name are all that it is known by."""
    inner = _inner(agent)
    is_bare = _as_given(agent) is type(inner) or not getattr(inner, "__dict__", None)
    return _is_for_the_instance(inner) or ("identity" in vars(type(inner)) and is_bare)


def _outward(agent: Agent) -> str:
    """The part of an identity that does not depend on the user's source."""
    inner = _inner(agent)
    # A search is costly to ask, and a larger budget seldom shows in a move.
    if type(inner) is IsmctsAgent:
        return f"ismcts:{inner.iterations}"
    if type(inner) is SolverAgent:
        return "solver"
    if type(inner) is SearchAgent:
        players = filter(None, [NetworkAgent(inner.network, inner.rules), inner.rivals])
        return f"search:{inner.budget}:{'+'.join(map(_outward, players))}"
    if type(inner) is NetworkAgent:
        if inner.network.architecture.built_in and not inner.network.hooks():
            return f"weights:{digest(content_of(inner))}"
        played = probe(agent) or str(inner.network.architecture.temperature)
        return f"weights:{digest(weights_of(inner.network) + played)}"
    if (moves := probe(agent)) is not None:
        return BY_MOVES + digest(moves)
    if _generators_of(inner) and (moves := probe(agent, seeding=True)) is not None:
        return _SEEDED + digest(moves)
    return UNREPEATABLE


def _inner(agent: Agent) -> Any:
    return agent.unplayed if isinstance(agent, UserAgent) else agent


def _is_ours(inner: Any) -> bool:
    return type(inner).__module__.startswith("kozyri.")


def _as_given(agent: Agent) -> Any:
    """Its class, if the user gave that. Then the class has decided on all the attributes."""
    kind = type(inner := _inner(agent))
    return kind if isinstance(agent, UserAgent) and agent._source is kind else inner


def _is_for_the_instance(inner: Any) -> bool:
    """Whether `identity` is an instance's own attribute, or a property."""
    found = inspect.getattr_static(inner, "identity", None)
    return "identity" in getattr(inner, "__dict__", {}) or hasattr(found, "__get__")


def _speaks_for(kind: type, other: type) -> bool:
    """Whether `other` declares an identity, or is a base of the class that gives `kind` one."""
    return "identity" in vars(other) or any(
        "identity" in vars(base) and issubclass(base, other) for base in kind.__mro__
    )


def _generators_of(inner: Any) -> list[Any]:
    torch = sys.modules.get("torch")
    kinds: tuple[type, ...] = random.Random, np.random.RandomState, np.random.Generator, Agent
    kinds += (torch.Generator,) if torch else ()
    found = (value for _, value in objects_used_by(inner) if value is not inner)
    return [each for each in found if isinstance(each, kinds) and not isinstance(each, UserAgent)]


def probe(agent: Agent, seeding: bool = False) -> str | None:
    """Its moves in the trial games, or None if it does not repeat them for the same seed.

    With `seeding`, the generators of random numbers that it has made for itself are seeded too.
    """
    twin = _twin(agent)
    glance, _ = _play(twin, _GLANCE, seeding)
    if _play(twin, _GLANCE, seeding)[0] != glance:
        return None
    moves, total = _play(twin, _STEPS, seeding)
    if not moves.startswith(_play(twin, _REPEATED, seeding)[0]):
        return None
    return f"{moves.hex()} {round(total * 10**_DECIMALS)}"


def _twin(agent: Agent) -> Agent:
    """An agent whose use leaves this one's random stream, state and counts as they are."""
    source = agent._source if isinstance(agent, UserAgent) else agent
    if isinstance(agent, UserAgent) and source is agent.inner:
        source = agent.unplayed
    if not inspect.isclass(source) and not hasattr(source, "__del__"):
        with contextlib.suppress(Exception):  # One that holds a socket or a lock cannot be copied.
            source = copy.deepcopy(source)
    if not isinstance(agent, UserAgent):
        return source
    with seeded_globals(_SEED):
        twin = UserAgent(source, agent.name, agent.rules, _SEED)
    twin.forgiving, twin.allowed_concurrency = True, agent.allowed_concurrency
    return twin


def _play(agent: Agent, steps: int, seeding: bool) -> tuple[bytes, float]:
    """Its moves, and a weighted sum of its probabilities and values."""
    moves, total, draws = b"", 0.0, random.Random(_SEED)
    seats = [_turns(agent.rules, place) for place in range(_GAMES)]
    actions: list[int | None] = [None] * _GAMES
    players: dict[int, tuple[Memory, Agent]] = {}  # By the id of a game's memory, which it keeps.

    def player(turn: Turn) -> Any:
        if id(turn.memory) not in players:
            players[id(turn.memory)] = turn.memory, agent.seated()
        return players[id(turn.memory)][1]

    with torch_threads(1), seeded_globals(_SEED):
        agent.restart(_SEED)
        for place, generator in enumerate(_generators_of(_inner(agent)) if seeding else ()):
            seed_generator(generator, _SEED + place)
        for _ in range(steps):
            turns = [seat.send(action) for seat, action in zip(seats, actions, strict=True)]
            chosen, chances, values = _ask(agent, turns, player)
            actions = chosen.tolist()
            moves += chosen.astype(np.uint8).tobytes()
            # The move itself is taken away, which leaves 0 of an agent that has no probabilities.
            said = np.append(chances - np.eye(ACTIONS)[chosen], np.nan_to_num(values))
            total += said @ [draws.random() - 0.5 for _ in said]
    return moves, total


def _turns(rules: Rules, place: int) -> Generator[Turn, int | None, None]:
    """Yields the turns of one seat in game after game, and is sent its moves."""
    draws, greedy = random.Random(_SEED + place), GreedyAgent(rules)
    for number in itertools.count(place):
        states = new_states(rules, 1, _SEED + _GAMES * number + place)
        game = Game._dealt(rules, states, None, None)
        while not game.over:
            if game.mover == number % rules.players:
                game._step((yield game.turn()))
                continue
            observation, mask = game.observe().values()
            if draws.random() < _ERRATIC:
                legal = np.flatnonzero(mask)
                game._step(legal[int(draws.random() * len(legal))])
            else:
                game._step(greedy._choose(observation[None], mask[None])[0])


def _ask(
    agent: Agent, turns: list[Turn], player: Callable[[Turn], UserAgent]
) -> tuple[Array, Array, Array]:
    batch = Turns(
        agent.rules,
        np.array([turn.observation for turn in turns]),
        np.array([turn.action_mask for turn in turns]),
        lambda row: (turns[row].seat, turns[row]._log),
        lambda row: turns[row].memory,
        lambda row: turns[row].series_memory,
    )
    try:
        if isinstance(_inner(agent), NetworkAgent):
            return agent._explain(batch)
        if caller := move_by_move(agent):
            chosen = caller.answer_by(lambda row: player(turns[row]), batch)
        else:
            chosen = agent._answer(batch)
    except AgentError as error:
        position = describe(turns[error.row or 0].position)
        where = "It happened in the trial games that tell who an agent is, at this position"
        raise AgentError(f"{error}\n{where}:\n{position}") from error.__cause__
    chances = None
    with contextlib.suppress(KozyriError):  # It can play even if these cannot be read.
        chances = agent.probabilities(batch.observations, batch.masks)
    return chosen, np.eye(ACTIONS)[chosen] if chances is None else chances, np.zeros(len(turns))
