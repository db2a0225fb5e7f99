"""Who an agent is, whatever it is called. Leagues, comparisons, journals and cards all ask here.

An *identity* is text whose first word says how the agent is known: by what it declares, by its
weights, or by its moves in a fixed set of seeded trial games. Its *content* is a digest of its
weights, code and attributes, which misses whatever is kept in globals, closures and files.

Leagues and journals store both, so no digest and no number in this file may change.
"""

import contextlib
import copy
import hashlib
import inspect
import itertools
import random
import sys
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.cards import ACTIONS
from ..engine.game import Game
from ..engine.position import describe
from ..engine.rules import Rules
from ..engine.state import Array, new_states
from ..engine.turn import Turn, Turns
from ..nn.architecture import Playable
from ..support.arguments import as_integer
from ..support.errors import AgentError, KozyriError
from ..support.randomness import seeded_globals, torch_threads
from .base import Agent
from .bytecode import objects_used_by
from .neural import NetworkAgent
from .scripted import GreedyAgent
from .search.agent import SearchAgent
from .search.ismcts import IsmctsAgent
from .solver import SolverAgent
from .user import UserAgent

BY_MOVES, _BY_NAME = "moves:", "unrepeatable:"
_DEPTH = 8  # A content looks so deep into containers and objects.

_SEED = 1729
_GAMES = 12  # The number of trial games at a time. One that ends is followed by another.
# The moves in each: of a first glance, of the trial itself, and of the part that is repeated.
_GLANCE, _STEPS, _REPEATED = 1, 64, 16
PROBE_CALLS = _GAMES * (2 * _GLANCE + _STEPS + _REPEATED)
_ERRATIC = 0.2  # This share of the rivals' moves are random, and the rest are greedy.
# Probabilities differ by about 1e-7 between machines, and each number that is rounded may fall on
# either side of a step. So only one is: a weighted sum of them all, whose step is far coarser.
_DECIMALS = 2


def identity_of(agent: Agent, name: str = "") -> str:
    """The same text for the same agent at the same table, in any process and on any machine.

    Unless it declares an identity or is one of our own, a copy of the agent plays a few seeded
    games. One that does not repeat them is known by its `name`, code and attributes: see `caveat`.
    """
    inner = agent.inner if isinstance(agent, UserAgent) else agent
    if (declared := declared_identity(agent)) is not None:
        return declared
    # A search is costly to ask, and a larger budget seldom shows in a move.
    if type(inner) is IsmctsAgent:
        return f"ismcts:{inner.iterations}"
    if type(inner) is SolverAgent:
        return "solver"
    if type(inner) is SearchAgent:
        players = filter(None, [NetworkAgent(inner.network, inner.rules), inner.rivals])
        return f"search:{inner.budget}:{'+'.join(identity_of(each, name) for each in players)}"
    weights = ""
    if type(inner) is NetworkAgent:
        if inner.network.architecture.built_in and not inner.network.hooks():
            return f"weights:{_short(content_of(inner))}"
        weights = weights_of(inner.network)

    content = content_of(agent)  # The trial games may change an agent that cannot be copied.
    if (moves := probe(agent)) is None:
        content += weights_among(objects_used_by(type(inner)))
        return _BY_NAME + _short(content + (name or getattr(agent, "name", "")))
    return f"weights:{_short(weights + moves)}" if weights else BY_MOVES + _short(moves)


def declared_identity(agent: Agent) -> str | None:
    """The identity in its attribute `identity`, if that is text or a number."""
    given = getattr(agent.inner if isinstance(agent, UserAgent) else agent, "identity", None)
    text = given if isinstance(given, str) else as_integer(given)
    return None if text in (None, "") else f"declared:{text}"


def caveat(name: str, identity: str) -> str | None:
    """A warning, if this identity might stay the same when the agent changes."""
    if _BY_NAME not in identity or identity.startswith("declared:"):
        return None
    return (
        f"{name} does not repeat its moves for the same seed, so it is known only by its name, "
        "code and attributes. Give it an attribute `identity`, and change that when it changes."
    )


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]


def content_of(agent: Agent) -> str:
    return _digest(_agent_parts(agent))


def weights_of(network: Playable) -> str:
    """A digest of a network's weights and shape, without its class's code."""
    return _digest(_parts(_settings(network), _DEPTH))


def weights_among(objects: list[Any]) -> str:
    """A digest of the arrays, tensors, torch modules and agents of ours among some objects."""
    marks = "__array__", "state_dict"
    kept = [o for o in objects if isinstance(o, Agent) or any(hasattr(type(o), m) for m in marks)]
    return _digest(_parts(kept, _DEPTH))


def _digest(parts: Iterator[bytes]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part).digest())
    return total.hexdigest()


def _agent_parts(agent: Any) -> Iterator[bytes]:
    if isinstance(agent, UserAgent):
        yield from _agent_parts(agent.inner)
    elif not isinstance(agent, Agent):
        yield from _code(type(agent))
        yield from _parts(getattr(agent, "__dict__", {}), _DEPTH)
    else:  # these names are part of the stored format
        yield type(agent).__name__.encode()
        effort = agent.budget if isinstance(agent, SearchAgent) else None
        yield repr(agent.iterations if isinstance(agent, IsmctsAgent) else effort).encode()
        if network := getattr(agent, "network", None):
            shape = network.architecture
            yield from _parts(_settings(network), _DEPTH)
            yield from [shape.network.encode()] if shape.built_in else _code(type(network.module))
            yield from _parts([shape.temperature] if shape.temperature != 1 else [], _DEPTH)
            yield from _parts(network.hooks(), _DEPTH)


def _settings(network: Playable) -> list[Any]:
    weights = {
        name: weight.astype(float) if isinstance(weight, np.ndarray) else weight
        for name, weight in network.weights().items()
    }
    return [network.architecture.encoding, network.architecture.args, weights]


def _code(kind: type) -> Iterator[bytes]:
    """A class's whole file, or for a notebook's or a script's, its own methods."""
    yield kind.__qualname__.encode()
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if file and kind.__module__ != "__main__" and Path(file).is_file():
        yield Path(file).read_bytes().replace(b"\r\n", b"\n")
    else:
        yield from _parts(
            [dict(vars(base)) for base in kind.__mro__ if base.__module__ == kind.__module__],
            _DEPTH,
        )


def _parts(value: Any, depth: int) -> Iterator[bytes]:
    """Plain data, arrays, weights and functions. Any other object counts by its type alone."""
    if isinstance(value, Agent):
        yield from _agent_parts(value)
    elif isinstance(value, bool | int | float | str | bytes | None):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        yield repr(value.shape).encode() + value.tobytes()
    elif type(value).__module__.startswith("torch") and hasattr(value, "detach"):
        yield from _parts(value.detach().cpu().double().numpy(), depth)
    elif not depth or inspect.isclass(value):
        return
    elif inspect.isfunction(value):
        yield from _parts([value.__code__, value.__defaults__], depth - 1)
    elif inspect.iscode(value):
        yield from _parts([value.co_code, value.co_consts, value.co_names], depth - 1)
    elif callable(getattr(type(value), "state_dict", None)):
        yield from _parts(value.state_dict(), depth - 1)
    elif isinstance(value, Mapping):
        yield from _parts(sorted(value.items(), key=lambda item: repr(item[0])), depth)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item, depth - 1)
    else:
        yield type(value).__name__.encode()


def probe(agent: Agent) -> str | None:
    """Its moves in the trial games, or None if it does not repeat them for the same seed."""
    twin = _twin(agent)
    glance, _ = _play(twin, _GLANCE)
    if _play(twin, _GLANCE)[0] != glance:
        return None
    moves, total = _play(twin, _STEPS)
    if not moves.startswith(_play(twin, _REPEATED)[0]):
        return None
    return f"{moves.hex()} {round(total * 10**_DECIMALS)}"


def _twin(agent: Agent) -> Agent:
    """An agent whose use leaves this one's random stream, state and counts as they are."""
    source = agent._source if isinstance(agent, UserAgent) else agent
    if not inspect.isclass(source) and not hasattr(source, "__del__"):
        with contextlib.suppress(Exception):  # One that holds a socket or a lock cannot be copied.
            source = copy.deepcopy(source)
    if not isinstance(agent, UserAgent):
        return source
    with seeded_globals(_SEED):
        twin = UserAgent(source, agent.name, agent.rules, _SEED)
    twin.forgiving, twin.allowed_concurrency = True, agent.allowed_concurrency
    return twin


def _play(agent: Agent, steps: int) -> tuple[bytes, float]:
    """Its moves, and a weighted sum of its probabilities and values."""
    moves, total, draws = b"", 0.0, random.Random(_SEED)
    seats = [_turns(agent.rules, place) for place in range(_GAMES)]
    actions: list[int | None] = [None] * _GAMES
    with torch_threads(1), seeded_globals(_SEED):
        agent.restart(_SEED)
        for _ in range(steps):
            turns = [seat.send(action) for seat, action in zip(seats, actions, strict=True)]
            chosen, chances, values = _ask(agent, turns)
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


def _ask(agent: Agent, turns: list[Turn]) -> tuple[Array, Array, Array]:
    batch = Turns(
        agent.rules,
        np.array([turn.observation for turn in turns]),
        np.array([turn.action_mask for turn in turns]),
        lambda row: (turns[row].seat, turns[row]._log),
        lambda row: turns[row].memory,
        lambda row: turns[row].series_memory,
    )
    try:
        if isinstance(agent.inner if isinstance(agent, UserAgent) else agent, NetworkAgent):
            return agent._explain(batch)
        chosen = agent._answer(batch)
    except AgentError as error:
        position = describe(turns[error.row or 0].position)
        where = "It happened in the trial games that tell who an agent is, at this position"
        raise AgentError(f"{error}\n{where}:\n{position}") from error.__cause__
    chances = None
    with contextlib.suppress(KozyriError):  # It can play even if these cannot be read.
        chances = agent.probabilities(batch.observations, batch.masks)
    return chosen, np.eye(ACTIONS)[chosen] if chances is None else chances, np.zeros(len(turns))
