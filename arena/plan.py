"""A ranking as chunks of deals, each of which depends on the plan and its number alone.

Who sits where on each deal.

A *line-up* gives the agent in each seat. Every line-up is played in all its rotations, so on
every deal each agent holds each hand equally often.
"""

import bisect
import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..agents.base import Agent
from ..agents.loading import build_agent
from ..agents.user import UserAgent
from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.state import LOSS, Array, blank_state, derive_seed
from ..runner.match import Match, Seeds, run_all
from ..support.errors import AgentError, KozyriError
from .scores import Scores, ScoreSheet, tally

# Streams of the seed, apart from any in training.
_DEALS, _LINEUPS, _AGENTS, _GLOBALS = range(100, 104)
_CHUNK_GAMES, _SLOW_CHUNK_GAMES = 4096, 96
_GAMES_BETWEEN_LOOKS = 512  # when a ranking may stop early

MAX_LINEUPS = 60  # for one deal, rotations included; with more than this, they are sampled
_CANDIDATES = 64


class PartlyPlayed(AgentError):  # noqa: N818
    """An agent, or the service behind it, failed after some deals were whole."""

    scores: Scores

    @classmethod
    def after(cls, error: KozyriError, scores: Scores) -> "PartlyPlayed":
        partly = cls(str(error))
        vars(partly).update(vars(error), scores=scores)
        return partly


class ScoredMatch(Match):
    """It sums each row by itself, so the order in which games end does not show in rounding."""

    _BY_ROW = (*Match._BY_ROW, "tallies")

    def __init__(self, *arguments: Any, wanted: Sequence[int], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._wanted = wanted
        self.tallies = np.zeros((*self.lineups.shape, 4))
        # The first of each entrant, after the place in its series and the row.
        self.lost_games: list[list[tuple[int, int, Record]]] = [[] for _ in wanted]

    def run(self) -> None:
        super().run()
        # The matches of a chunk are all held until the last has been played.
        self.log = self.log[:, :0].copy()
        vars(self).pop("_buffers", None)

    def close_games(self, rows: slice) -> None:
        self.tallies[rows] += tally(self.states[rows], self.rules.players)
        if any(self._wanted):
            self._keep_losses(self.rows[rows][self.states["outcome"][rows] == LOSS])
        super().close_games(rows)

    def _keep_losses(self, rows: Array) -> None:
        losers = self.lineups[rows, np.log2(self.states["blamed"][rows]).astype(int)]
        for entrant, (kept, wanted) in enumerate(zip(self.lost_games, self._wanted, strict=True)):
            for row in rows[losers == entrant][:wanted].tolist():
                if len(kept) < wanted or (self.deals[row], row) < kept[-1][:2]:
                    bisect.insort(kept, (int(self.deals[row]), row, self.record(row)))
                    del kept[wanted:]


@dataclass(frozen=True)
class Plan:
    rules: Rules
    specs: Sequence[Any]  # the entrants, and last the common opponent if there is one
    labels: Sequence[str]  # distinct, one for each spec
    versus: bool
    samples: int
    series: int  # deals in a sample
    seed: int
    keep_losses: int
    on_illegal: str = "stop"
    trust_code: bool = False
    until_distinct: bool = False

    @property
    def entrants(self) -> int:
        return len(self.specs) - self.versus

    def build_agents(self) -> list[Agent]:
        return [build_agent(spec, self.rules, self.seed, self.trust_code) for spec in self.specs]

    def chunk_size(self, agents: Sequence[Agent]) -> int:
        players = self.rules.players
        games = players if self.versus else games_per_deal(self.entrants, players)
        room = _SLOW_CHUNK_GAMES if any(agent.slow for agent in agents) else _CHUNK_GAMES
        return max(min(room, _GAMES_BETWEEN_LOOKS if self.until_distinct else room) // games, 1)

    def play(self, agents: Sequence[Agent], chunk: range, wanted: Sequence[int]) -> Scores:
        matches = self.matches(agents, chunk, wanted)
        try:
            run_all(matches)
        except KozyriError as error:
            if not len(matches[0].rows):
                raise
            raise PartlyPlayed.after(error, self.scores(matches)) from error.__cause__
        return self.scores(matches)

    def matches(
        self, agents: Sequence[Agent], chunk: range, wanted: Sequence[int]
    ) -> list[ScoredMatch]:
        """`wanted` is how many more lost games to keep, for each entrant."""
        for agent in agents:
            if isinstance(agent, UserAgent):
                agent.forgiving = self.on_illegal == "random"
        streams = np.random.PCG64(derive_seed(self.seed, _DEALS)).advance(chunk.start)
        deals = np.repeat(blank_state(self.rules), len(chunk))
        deals["random"] = streams.random_raw(len(chunk))
        names = (zlib.crc32(ascii(label).encode()) for label in self.labels)
        seeds = Seeds(
            derive_seed(self.seed, _GLOBALS, chunk.start),
            [derive_seed(self.seed, _AGENTS, chunk.start, name) for name in names],
        )
        matches = []
        for lineups in self._lineups(chunk):
            samples = np.repeat(np.arange(len(chunk)), lineups.shape[1])
            lineups = lineups.reshape(-1, self.rules.players)
            keep = any(wanted[index] for index in np.unique(lineups) if index < self.entrants)
            dealt = deals[samples], lineups, (chunk.start + samples) * self.series
            options = keep, seeds, self.labels, self.series
            matches.append(ScoredMatch(self.rules, agents, *dealt, *options, wanted=wanted))
        return matches

    def scores(self, matches: Sequence[ScoredMatch]) -> Scores:
        """Of one chunk, or of its first deals."""
        numbers, samples = np.unique(matches[0].deal_numbers, return_inverse=True)
        sheet = ScoreSheet(len(numbers), len(self.specs), self.rules.players)
        for match in matches:
            sheet.add(samples, match.lineups, match.tallies, self.series)
            sheet.usage += match.usage.sum(axis=0)
            for kept, lost in zip(sheet.lost_games, match.lost_games, strict=False):
                kept += [record for _, row, record in lost if row < len(samples)]
        return sheet.scores()

    def _lineups(self, chunk: range) -> Iterator[Array]:
        players = self.rules.players
        if self.versus:
            for entrant in range(self.entrants):
                yield np.tile(lineups_against(entrant, self.entrants, players), (len(chunk), 1, 1))
        else:
            random = np.random.default_rng(derive_seed(self.seed, _LINEUPS, chunk.start))
            yield lineups_among(self.entrants, players, len(chunk), random)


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
