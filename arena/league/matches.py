"""Matches: which are due, against whom, and playing one.

Each member *hosts* the league's number of deals, so a newcomer's matches are all that is missing.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ...agents.base import Agent
from ...agents.calls import Usage
from ...agents.user import UserAgent
from ...engine.rules import Rules
from ...engine.state import Array, derive_seed, new_states
from ...runner.match import Match, Seeds
from .ratings import Ratings
from .store import Fixture, Outcomes

_SEED = 0
_DEALS, _GUESTS, _AGENTS = range(300, 303)  # streams of the seed, apart from a ranking's
_ROUNDS = 20  # in which a member hosts its deals
_MOST_DEALS, _SLOW_DEALS = 200, 10  # of one match: a kill loses the matches under way
_SLOW_SHARE = 50  # deals in a round at least, so that an agent's calls can run side by side
_SPREAD = 0.3  # the share of guests who are those met least, which fills the matrix in


def hosted(results: Outcomes, members: int) -> Array:
    return np.bincount(results.lineups[:, 0], minlength=members)


def next_round(
    results: Outcomes,
    ratings: Ratings,
    agents: Mapping[int, Agent],
    deals: int,
    anchor: int,
    next_deals: Sequence[int],
) -> list[Fixture]:
    """The matches in which each of `agents` hosts one more part of its deals, if it has any left.

    Ratings are fitted for each round, from all the games. So more deals make no more rounds.
    """
    members, players = len(ratings.values), results.lineups.shape[1]
    done, met = hosted(results, members), np.zeros((members, members))
    np.add.at(met, (results.lineups[:, :, None], results.lineups[:, None]), 1)
    gaps = np.abs(ratings.values[:, None] - ratings.values)
    unsure = ndtr(-gaps / ratings.errors().clip(1e-9))  # the chance that a pair's order is wrong

    fixtures, part = [], -(-deals // _ROUNDS)
    share = max(part, _SLOW_SHARE) if any(agent.slow for agent in agents.values()) else part
    for host in sorted(agents) if len(agents) > 1 else []:
        first = next_deals[host]
        enough, end = (first + min(most, deals - int(done[host])) for most in (share, deals))
        while first < enough:
            random = np.random.default_rng(derive_seed(_SEED, _GUESTS, host, first))
            others = [number for number in sorted(agents) if number != host]
            guests = _guests(others, players - 1, anchor, met[host], unsure[host], random)
            seated = np.resize(random.permutation([host, *guests]), players).tolist()
            seated.remove(host)
            slow = any(agents[number].slow for number in (host, *guests))
            size = min(part, _SLOW_DEALS if slow else _MOST_DEALS, end - first)
            met[host, guests] += size
            met[guests, host] += size
            lineup = [host, *random.permutation(seated).tolist()]
            fixtures.append(Fixture(lineup, range(first, first + size)))
            first += size
    # The hosts take turns, so that a part of a round rates them all.
    return sorted(fixtures, key=lambda due: due.deals.start - next_deals[due.lineup[0]])


def _guests(
    others: list[int],
    seats: int,
    anchor: int,
    met: Array,
    unsure: Array,
    random: np.random.Generator,
) -> list[int]:
    guests: list[int] = []
    while others and len(guests) < seats:
        if not met[anchor] and anchor in others:
            guest = anchor
        elif random.random() < _SPREAD or not met.any():
            guest = min(random.permutation(others).tolist(), key=lambda other: met[other])
        else:
            weights = unsure[others] + 1e-3
            guest = int(random.choice(others, p=weights / weights.sum()))
        others.remove(guest)
        guests.append(guest)
    return guests


class Played(NamedTuple):
    """The deals of a match: all, or the first few if it was cut short."""

    outcomes: Outcomes
    usage: Array  # (deals, the members that sat in it, the fields of `Usage`)

    def after(self, deals: int) -> tuple[Outcomes, dict[int, Usage]]:
        """Without its first deals. The usage is by member."""
        seated, usage = np.unique(self.outcomes.lineups).tolist(), self.usage[deals:].sum(axis=0)
        rest = Outcomes(*(column[deals:] for column in self.outcomes))
        return rest, dict(zip(seated, map(Usage.of, usage), strict=True))


class Terms(NamedTuple):
    """What a match needs beside its agents. Its result depends on these and its fixture alone."""

    rules: Rules
    names: Sequence[str]  # of all members
    forgiving: bool

    def match(self, agents: Mapping[int, Agent], fixture: Fixture) -> Match:
        (lineup, deals), players = fixture, self.rules.players
        numbers, places = (part.tolist() for part in np.unique(lineup, return_inverse=True))
        seated, keys = [agents[number] for number in numbers], (lineup[0], deals.start)
        for agent in seated:
            if isinstance(agent, UserAgent):
                agent.forgiving = self.forgiving
        streams = [derive_seed(_SEED, _AGENTS, *keys, number) for number in numbers]
        return Match(
            self.rules,
            seated,
            new_states(self.rules, len(deals), derive_seed(_SEED, _DEALS, *keys)).repeat(players),
            np.tile([np.roll(places, shift) for shift in range(players)], (len(deals), 1)),
            np.repeat(deals, players),
            seeds=Seeds(derive_seed(_SEED, _AGENTS, *keys), streams),
            names=[self.names[number] for number in numbers],
        )


def result_of(match: Match, fixture: Fixture) -> Played:
    shape, states, usage = (-1, match.rules.players), match.states, match.usage
    blamed, outcomes = (
        states[key].astype(np.int64).reshape(shape) for key in ("blamed", "outcome")
    )
    ends = Outcomes(np.tile(fixture.lineup, (len(blamed), 1)), blamed, outcomes)
    return Played(ends, usage.reshape(*shape, *usage.shape[1:]).sum(axis=1))
