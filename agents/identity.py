"""Who an agent is, whatever it is called. Leagues, comparisons, journals and cards all ask here.

An *identity* is text: what the agent declares, its weights, or its moves in seeded trial games, and
then a digest of any source of the user's, or a language model's service. Identities are
stored, so no number here may change.
"""

import contextlib
import copy
import inspect
import itertools
import random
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
from .mixture import MixtureAgent
from .neural import NetworkAgent
from .players import seated
from .scripted import GreedyAgent
from .search.agent import SearchAgent
from .search.ismcts import IsmctsAgent
from .solver import SolverAgent
from .source import Source, digest
from .user import UserAgent, move_by_move

BY_MOVES, UNREPEATABLE = "moves:", "unrepeatable:"
_THEN = " @"  # It comes before the part for the user's code.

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
    """The same text for the same agent and table. If it is `UNREPEATABLE`, it proves nothing."""
    if (declared := declared_identity(agent)) is not None:
        return declared
    if isinstance(agent, MixtureAgent):
        return _of_mixture(agent)
    sources = [source.digest for source in sources_of(agent)]  # The trial games may change them.
    return _outward(agent) + (_THEN + digest(*sources) if sources else "")


def sources_of(agent: Agent) -> list[Source]:
    """The source of a user's agent, or of the user's networks in one of ours."""
    if isinstance(agent, MixtureAgent):
        return [source for member in agent.members for source in sources_of(member)]
    if not _is_ours(inner := _inner(agent)):
        return [Source(inner)]
    players = [inner, getattr(inner, "rivals", None)]
    networks = filter(None, (getattr(each, "network", None) for each in players))
    return [Source(type(each.module)) for each in networks if not each.architecture.built_in]


def declared_identity(agent: Agent) -> str | None:
    """The identity in its attribute `identity`, unless it has only inherited or forwarded that."""
    inner, kind = _inner(agent), type(_inner(agent))
    is_property = hasattr(inspect.getattr_static(inner, "identity", None), "__get__")
    is_instances = is_property or "identity" in getattr(inner, "__dict__", {})
    given = inner.identity if is_instances else vars(_playing_class(kind)).get("identity")
    if (text := given if isinstance(given, str) else as_integer(given)) in (None, ""):
        return None
    if _is_ours(inner):
        return f"declared:{text}"
    name = f"{file.stem}:{kind.__qualname__}" if (file := file_of(kind)) else kind.__qualname__
    if is_instances or is_given_as_class(agent):
        return f"declared:{text}{_THEN}{name}"
    return f"declared:{text}{_THEN}{name}:{Source(inner, only_values=True).digest}"


def is_given_as_class(agent: Agent) -> bool:
    return isinstance(agent, UserAgent) and agent.source_id == id(type(agent.inner))


def without_source(identity: str) -> str:
    return identity.rpartition(_THEN)[0] or identity


def earlier_identities(agent: Agent, name: str, identity: str) -> list[str]:
    """What release 0.4 called this agent, if it repeated its moves then and if it did not."""
    by_content = digest(content_of(agent) + weights_among([]) + name)
    return [without_source(identity), UNREPEATABLE + by_content]


def _of_mixture(agent: MixtureAgent) -> str:
    """It is made of its members' identities and weights, in any order."""
    identities = [identity_of(member) for member in agent.members]
    if any(identity.startswith(UNREPEATABLE) for identity in identities):
        return UNREPEATABLE
    pairs = zip(agent.weights, identities, strict=True)
    whole = sorted(f"{weight:.9g} {identity}" for weight, identity in pairs)
    outward = sorted(map(without_source, whole))
    return f"mixture:{digest(*outward)}" + (_THEN + digest(*whole) if whole != outward else "")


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
    moves = probe(agent) or probe(agent, seeding=True)
    return BY_MOVES + digest(moves) if moves else UNREPEATABLE


def _inner(agent: Agent) -> Any:
    """An instance is known by how it was passed, although it changes as it plays."""
    if not isinstance(agent, UserAgent):
        return agent
    return agent.cast.unplayed if agent.cast else agent.inner


def _playing_class(kind: type) -> type:
    """The class, or its base if all that it adds is how its calls are made."""
    added = {name for name, value in vars(kind).items() if name[:2] != "__" or callable(value)}
    is_bare = len(kind.__bases__) == 1 and added <= {"concurrency", "slow"}
    return _playing_class(kind.__bases__[0]) if is_bare else kind


def _is_ours(inner: Any) -> bool:
    return type(inner).__module__.startswith("kozyri.")


def probe(agent: Agent, seeding: bool = False) -> str | None:
    """Its trial moves, if it repeats them. With `seeding`, its own generators are seeded too."""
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
    is_instance = isinstance(agent, UserAgent) and agent.source_id == id(agent.inner)
    source = _inner(agent) if is_instance else agent
    if not isinstance(source, UserAgent) and not hasattr(source, "__del__"):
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
            players[id(turn.memory)] = turn.memory, seated(agent)
        return players[id(turn.memory)][1]

    with torch_threads(1), seeded_globals(_SEED), contextlib.ExitStack() as seeded:
        agent.restart(_SEED)
        if seeding and isinstance(agent, UserAgent):
            seeded.enter_context(agent.seeded_for_a_call(_SEED))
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
