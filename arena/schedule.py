"""Who sits where on each deal.

A *line-up* gives the agent in each seat. Every line-up is played in all its rotations, so on
every deal each agent holds each hand equally often.
"""

import itertools
import math

import numpy as np

from ..engine.state import Array

MAX_LINEUPS = 60  # for one deal, rotations included; with more than this, they are sampled
_CANDIDATES = 64


def lineups_against(agent: int, opponent: int, players: int) -> Array:
    """The agent alone in each seat in turn: (players, players)."""
    return np.where(np.eye(players, dtype=bool), agent, opponent)


def lineups_among(agents: int, players: int, deals: int, random: np.random.Generator) -> Array:
    """Line-ups in which the agents meet each other: (deals, line-ups, players)."""
    if _count_all(agents, players) <= MAX_LINEUPS:
        every = _list_all(agents, players)
        return np.broadcast_to(every, (deals, *every.shape))

    # The agents stand in a ring, and each in turn fills the table with those who follow it.
    starts = (np.arange(agents)[:, None] + np.arange(players)) % agents
    pattern = np.concatenate([np.roll(starts, shift, axis=1) for shift in range(players)])
    before = np.roll(starts, 1, axis=1)
    met = np.zeros((agents, agents), np.int64)
    rings = []
    for _ in range(deals):
        # Of a few random rings, take the one whose neighbours have met least.
        offers = random.permuted(np.tile(np.arange(agents), (_CANDIDATES, 1)), axis=1)
        ring = offers[met[offers[:, starts], offers[:, before]].sum(axis=(1, 2)).argmin()]
        np.add.at(met, (ring[starts], ring[before]), 1)
        rings.append(ring)
    return np.array(rings)[:, pattern]


def games_per_deal(agents: int, players: int) -> int:
    every = _count_all(agents, players)
    return every if every <= MAX_LINEUPS else agents * players


def _count_all(agents: int, players: int) -> int:
    """The ways to fill the table so that no agent has two seats more than another."""
    each, extra = divmod(players, agents)
    repeats = math.factorial(each) ** (agents - extra) * math.factorial(each + 1) ** extra
    return int(math.comb(agents, extra) * math.factorial(players) // repeats)


def _list_all(agents: int, players: int) -> Array:
    each, extra = divmod(players, agents)
    if agents == 1:
        return np.zeros((1, players), np.int64)
    found = {
        lineup
        for extras in itertools.combinations(range(agents), extra)
        for lineup in itertools.permutations([*range(agents)] * each + [*extras])
    }
    return np.array(sorted(found))
