"""The games of a ranking: who sits where on each deal, in chunks that can be played anywhere.

A *line-up* gives the agent in each seat. Every line-up is played in all its rotations, so on
every deal each agent holds each hand equally often. A *sample* is a deal, or a series of deals.
"""

import bisect
import functools
import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.state import LOSS, Array, blank_state, derive_seed
from ..runner.job import Entrant, Job
from ..runner.match import Match, Seeds
from .scores import Scores, ScoreSheet, tally

_DEALS, _LINEUPS, _AGENTS, _GLOBALS = range(100, 104)  # Training uses other streams of a seed.
_CHUNK_GAMES, _SLOW_CHUNK_GAMES = 4096, 96
_STOPPABLE_CHUNK_GAMES = 512  # This is the chunk of a ranking that may stop early.
MAX_LINEUPS = 60  # If one deal has more, with their rotations, they are sampled.
_CANDIDATES = 64


@dataclass(frozen=True)
class Plan:
    """The agents meet each other or, with `versus`, each sits alone against the last of them.

    An agent's label seeds its random stream, so the labels must be distinct. Chunks are small if an
    agent is slow. A `cheap_rival` does not count as slow, although it may search.
    """

    rules: Rules
    entrants: Sequence[Entrant]
    labels: Sequence[str]
    samples: int
    seed: int
    versus: bool = False
    series: int = 1
    keep_losses: int = 0
    until_distinct: bool = False
    cheap_rival: bool = False

    @property
    def ranked(self) -> int:
        """How many of the entrants get a row."""
        return len(self.labels) - self.versus

    @functools.cached_property
    def chunk_size(self) -> int:
        players = self.rules.players
        games = players if self.versus else games_per_deal(self.ranked, players)
        counted = self.entrants[:-1] if self.cheap_rival else self.entrants
        room = _SLOW_CHUNK_GAMES if any(each.agent.slow for each in counted) else _CHUNK_GAMES
        return max(min(room, _STOPPABLE_CHUNK_GAMES if self.until_distinct else room) // games, 1)

    def chunks(self, wanted: Sequence[int] = ()) -> Iterator["Chunk"]:
        """`wanted` is read as each chunk is made, so the caller may lower it meanwhile."""
        for start in range(0, self.samples, self.chunk_size):
            samples = range(start, min(start + self.chunk_size, self.samples))
            yield Chunk(self, samples, tuple(wanted))

    def totals(self, job: Job) -> Iterator[Scores]:
        """Play it, and give the scores so far after each chunk."""
        who = [*self.labels, *(entrant.description for entrant in self.entrants)]
        settings = str(self.rules), who, self.samples, self.seed, self.versus, self.series
        job.expect(("rank", *settings, self.until_distinct), self._seats())
        wanted, total = [self.keep_losses] * self.ranked, None
        for scores in job.play(self.entrants, self.chunks(wanted)):
            total = scores if total is None else total.plus(scores, self.keep_losses)
            wanted[:] = [self.keep_losses - len(kept) for kept in total.lost_games[: self.ranked]]
            yield total

    def _seats(self) -> dict[Entrant, float]:
        """How many seats each entrant holds, over all the games."""
        players, deals = self.rules.players, self.samples * self.series
        if self.versus:
            each = [*[players] * self.ranked, self.ranked * players * (players - 1)]
        else:
            each = [games_per_deal(self.ranked, players) * players // self.ranked] * self.ranked
        return {entrant: deals * seats for entrant, seats in zip(self.entrants, each, strict=True)}

    def interruption(self, scores: Scores) -> str:
        done, planned = scores.samples * self.series, self.samples * self.series
        return f"Interrupted: these results cover {done:,} of {planned:,} deals."


class Chunk(NamedTuple):
    """A job's task: some samples of a plan. `wanted` is how many lost games to keep, by agent."""

    plan: Plan
    samples: range
    wanted: Sequence[int]

    def matches(self) -> list["ScoredMatch"]:
        plan, rules, start = self.plan, self.plan.rules, self.samples.start
        streams = np.random.PCG64(derive_seed(plan.seed, _DEALS)).advance(start)
        deals = np.repeat(blank_state(rules), len(self.samples))
        deals["random"] = streams.random_raw(len(deals))
        names = (zlib.crc32(ascii(label).encode()) for label in plan.labels)
        seeds = Seeds(
            derive_seed(plan.seed, _GLOBALS, start),
            [derive_seed(plan.seed, _AGENTS, start, name) for name in names],
        )
        players = rules, [entrant.agent for entrant in plan.entrants], plan.labels, seeds
        matches = []
        for lineups in self._lineups():
            samples = np.repeat(np.arange(len(deals)), lineups.shape[1])
            lineups = lineups.reshape(-1, rules.players)
            keep = any(wanted and index in lineups for index, wanted in enumerate(self.wanted))
            games = deals[samples], lineups, (start + samples) * plan.series
            matches.append(ScoredMatch(*players, *games, plan.series, keep, wanted=self.wanted))
        return matches

    def result(self, matches: Sequence["ScoredMatch"]) -> Scores:
        kept, plan = matches[0].kept, self.plan
        numbers, samples = np.unique(matches[0].deal_numbers[:kept], return_inverse=True)
        sheet = ScoreSheet(len(numbers), len(plan.labels), plan.rules.players)
        for match in matches:
            sheet.add(samples, match.lineups[:kept], match.tallies[:kept], plan.series)
            sheet.usage += match.usage.sum(axis=0)
            for records, lost in zip(sheet.lost_games, match.lost_games, strict=False):
                records += [record for _, row, record in lost if row < kept]
        return sheet.scores()

    def _lineups(self) -> Iterator[Array]:
        """For each match: (samples, line-ups, players)."""
        plan, players, count = self.plan, self.plan.rules.players, len(self.samples)
        if plan.versus:
            for agent in range(plan.ranked):
                yield np.tile(lineups_against(agent, plan.ranked, players), (count, 1, 1))
        else:
            random = np.random.default_rng(derive_seed(plan.seed, _LINEUPS, self.samples.start))
            yield lineups_among(plan.ranked, players, count, random)


class ScoredMatch(Match):
    """A match that tallies its games.

    Attributes:
        tallies: (rows, players, 4), the sum of `tally` over each row's series. Each row is summed
            by itself, so that the order in which games end does not show in the rounding.
        lost_games: For each agent, its first losses as (place in the series, row, record).
    """

    def __init__(self, *arguments: Any, wanted: Sequence[int]) -> None:
        super().__init__(*arguments)
        self._wanted = wanted
        self.tallies = np.zeros((*self.lineups.shape, 4))
        self.lost_games: list[list[tuple[int, int, Record]]] = [[] for _ in wanted]

    def run(self) -> None:
        super().run()
        # The matches of a chunk are all held until the last has been played, so memory is freed.
        self.log = self.log[:, :0].copy()
        vars(self).pop("_buffers", None)

    def _close_games(self, rows: Array) -> None:
        states = self.states[rows]
        self.tallies[rows] += tally(states, self.rules.players)
        if any(self._wanted):
            self._keep_losses(rows[states["outcome"] == LOSS])
        super()._close_games(rows)

    def _keep_losses(self, rows: Array) -> None:
        losers = self.lineups[rows, np.log2(self.states["blamed"][rows]).astype(int)]
        for agent, (kept, wanted) in enumerate(zip(self.lost_games, self._wanted, strict=True)):
            for row in rows[losers == agent].tolist() if wanted else ():
                if len(kept) < wanted or (self.deals[row], row) < kept[-1][:2]:
                    bisect.insort(kept, (int(self.deals[row]), row, self.record(row)))
                    del kept[wanted:]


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
