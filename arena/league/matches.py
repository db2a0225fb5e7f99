"""Matches: which are due, against whom, and playing one.

Each member *hosts* the league's number of deals, so a newcomer's matches are all that is missing.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ...agents.base import Agent
from ...engine.rules import Rules
from ...engine.state import Array, derive_seed, new_states
from ...runner import Match
from ...support.randomness import seeded_globals, torch_threads
from .ratings import Ratings
from .store import Outcomes

_SEED = 0
_DEALS, _GUESTS, _AGENTS = range(300, 303)  # streams of the seed, apart from a ranking's
_ROUNDS = 20  # in which a member hosts its deals
_MOST_DEALS, _SLOW_DEALS = 200, 10  # of one match: a kill loses the matches under way
_SPREAD = 0.3  # the share of guests who are those met least, which fills the matrix in


class Fixture(NamedTuple):
    lineup: list[int]  # the host first
    deals: range  # among those of the host


def hosted(results: Outcomes, members: int) -> Array:
    return np.bincount(results.lineups[:, 0], minlength=members)


def next_round(
    results: Outcomes, ratings: Ratings, agents: Mapping[int, Agent], deals: int, anchor: int
) -> list[Fixture]:
    """One match for each of `agents` that has deals left to host."""
    members, players = len(ratings.values), results.lineups.shape[1]
    done, met = hosted(results, members), np.zeros((members, members))
    np.add.at(met, (results.lineups[:, :, None], results.lineups[:, None]), 1)
    gaps = np.abs(ratings.values[:, None] - ratings.values)
    unsure = ndtr(-gaps / ratings.errors().clip(1e-9))  # the chance that a pair's order is wrong

    fixtures = []
    for host in (host for host in sorted(agents) if done[host] < deals and len(agents) > 1):
        random = np.random.default_rng(derive_seed(_SEED, _GUESTS, host, done[host]))
        others = [number for number in sorted(agents) if number != host]
        guests: list[int] = []
        while others and len(guests) < players - 1:
            if not met[host, anchor] and anchor in others:
                guest = anchor
            elif random.random() < _SPREAD or not met[host].any():
                guest = min(random.permutation(others).tolist(), key=lambda other: met[host, other])
            else:
                weights = unsure[host, others] + 1e-3
                guest = int(random.choice(others, p=weights / weights.sum()))
            others.remove(guest)
            guests.append(guest)
        seated = np.resize(random.permutation([host, *guests]), players).tolist()
        seated.remove(host)
        slow = any(agents[number].slow for number in (host, *guests))
        size = min(-(-deals // _ROUNDS), _SLOW_DEALS if slow else _MOST_DEALS, deals - done[host])
        met[host, guests] += size
        met[guests, host] += size
        lineup = [host, *random.permutation(seated).tolist()]
        fixtures.append(Fixture(lineup, range(done[host], done[host] + size)))
    return fixtures


def play(rules: Rules, agents: Mapping[int, Agent], fixture: Fixture) -> Outcomes:
    """The result depends on the fixture and the agents alone."""
    lineup, deals = fixture
    numbers, places = np.unique(lineup, return_inverse=True)
    keys = lineup[0], deals.start
    seated: Sequence[Agent] = [agents[number] for number in numbers]
    for number, agent in zip(numbers, seated, strict=True):
        agent.restart(derive_seed(_SEED, _AGENTS, *keys, number))
    states = new_states(rules, len(deals), derive_seed(_SEED, _DEALS, *keys)).repeat(rules.players)
    rotations = np.tile([np.roll(places, shift) for shift in range(rules.players)], (len(deals), 1))
    match = Match(rules, seated, states, rotations, np.repeat(deals, rules.players))
    with torch_threads(1), seeded_globals(derive_seed(_SEED, _AGENTS, *keys)):
        match.run()
    ends = (states[name].astype(np.int64).reshape(len(deals), -1) for name in ("blamed", "outcome"))
    return Outcomes(np.tile(lineup, (len(deals), 1)), *ends)
