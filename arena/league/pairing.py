"""Which matches are due in a league, and against whom.

Each member *hosts* the league's number of deals, so a newcomer's matches are all that is missing.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtr

from ...agents.base import Agent
from ...engine.state import Array, derive_seed
from .ratings import Ratings, groups_of
from .store import Fixture, Outcomes

_GUESTS = 301  # A ranking uses other streams of a seed.
_ROUNDS = 20  # A member hosts its deals in so many rounds.
_MOST_DEALS, _SLOW_DEALS = 200, 10  # A match is short, since a kill loses those under way.
_SLOW_SHARE = 50  # A round has at least so many deals, so that an agent's calls can overlap.
_SPREAD = 0.3  # This share of the guests are those met least, which fills in the matrix.


def hosted(results: Outcomes, members: int) -> Array:
    """(members,): how many deals each has hosted."""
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
    unsure = ndtr(-gaps / ratings.errors().clip(1e-9))  # The chance of a wrong order.

    fixtures, part = [], -(-deals // _ROUNDS)
    share = max(part, _SLOW_SHARE) if any(agent.slow for agent in agents.values()) else part
    for host in sorted(agents) if len(agents) > 1 else []:
        first = next_deals[host]
        enough, end = (first + min(most, deals - int(done[host])) for most in (share, deals))
        while first < enough:
            random = np.random.default_rng(derive_seed(0, _GUESTS, host, first))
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
    if not fixtures:
        return _links(results, agents, members, deals, anchor, next_deals)
    # The hosts take turns, so that a part of a round rates them all.
    return sorted(fixtures, key=lambda due: due.deals.start - next_deals[due.lineup[0]])


def _links(
    results: Outcomes,
    agents: Mapping[int, Agent],
    members: int,
    deals: int,
    anchor: int,
    next_deals: Sequence[int],
) -> list[Fixture]:
    """Further deals between groups that never met, as after the member between them has left."""
    groups, players = groups_of(results, members), results.lineups.shape[1]
    envoys = {groups[number]: number for number in sorted(agents, key=lambda n: (n == anchor, -n))}
    guest = envoys.get(groups[anchor], min(agents, default=anchor))
    size = _SLOW_DEALS if any(agents[number].slow for number in envoys.values()) else _MOST_DEALS
    fixtures = []
    for host in sorted(number for number in envoys.values() if groups[number] != groups[guest]):
        lineup, end = np.resize([host, guest], players).tolist(), next_deals[host] + deals
        starts = range(next_deals[host], end, size)
        fixtures += [Fixture(lineup, range(first, min(first + size, end))) for first in starts]
    return fixtures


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
