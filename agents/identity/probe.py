"""What an agent does: its moves and probabilities in a fixed set of seeded games.

It plays the games itself, so that its memory sees what it would in any other. Stored identities
depend on every number here.
"""

import contextlib
import copy
import inspect
import itertools
import random
from collections.abc import Generator

import numpy as np

from ...engine.cards import ACTIONS
from ...engine.game import Game
from ...engine.rules import Rules
from ...engine.state import Array, new_states
from ...engine.text import describe
from ...engine.turn import Turn, Turns
from ...support.errors import AgentError, KozyriError
from ...support.randomness import seeded_globals, torch_threads
from ..base import Agent
from ..networks import NetworkAgent
from ..scripted import GreedyAgent
from ..user import UserAgent

_SEED = 1729
_GAMES = 12  # at once. One that ends is followed by another.
_GLANCE, _STEPS, _REPEATED = 1, 64, 16  # moves in each: before the probe, in it, and after it
PROBE_CALLS = _GAMES * (2 * _GLANCE + _STEPS + _REPEATED)  # at most
_ERRATIC = 0.2  # the share of the rivals' moves that are random, and not greedy
# Probabilities differ by about 1e-7 between machines, and each number that is rounded may fall on
# either side of a step. So only one is: a weighted sum of them all, whose step is far coarser.
_DECIMALS = 2


def probe(agent: Agent) -> str | None:
    """None for an agent that does not repeat itself, which mostly shows in its first few moves."""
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
        with contextlib.suppress(Exception):  # one that holds a socket or a lock plays itself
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
    with contextlib.suppress(KozyriError):  # play does not need them, so they may be unreadable
        chances = agent.probabilities(batch.observations, batch.masks)
    return chosen, np.eye(ACTIONS)[chosen] if chances is None else chances, np.zeros(len(turns))
