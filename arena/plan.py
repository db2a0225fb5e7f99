"""A ranking as chunks of deals, each of which depends on the plan and its number alone."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..agents.base import Agent
from ..agents.loading import build_agent
from ..agents.user import UserAgent
from ..engine.rules import Rules
from ..engine.state import LOSS, Array, blank_state, derive_seed
from ..runner import Match
from ..support.randomness import seeded_globals, torch_threads
from .schedule import games_per_deal, lineups_against, lineups_among
from .scores import Scores, ScoreSheet

# Streams of the seed, apart from any in training.
_DEALS, _LINEUPS, _AGENTS, _GLOBALS = range(100, 104)
_CHUNK_GAMES, _SLOW_CHUNK_GAMES = 4096, 96
_GAMES_BETWEEN_LOOKS = 512  # when a ranking may stop early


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
        """`wanted` is how many more lost games to keep, for each entrant."""
        for agent in agents:
            if isinstance(agent, UserAgent):
                agent.forgiving = self.on_illegal == "random"
        sheet = ScoreSheet(len(chunk), len(agents), self.rules.players)
        streams = np.random.PCG64(derive_seed(self.seed, _DEALS)).advance(chunk.start)
        deals = np.repeat(blank_state(self.rules), len(chunk))
        deals["random"] = streams.random_raw(len(chunk))

        for lineups in self._lineups(chunk):
            with torch_threads(1), seeded_globals(derive_seed(self.seed, _GLOBALS, chunk.start)):
                self._play_block(agents, chunk, deals, lineups, sheet, wanted)
        return sheet.scores()

    def _play_block(
        self,
        agents: Sequence[Agent],
        chunk: range,
        deals: Array,
        lineups: Array,
        sheet: ScoreSheet,
        wanted: Sequence[int],
    ) -> None:
        samples = np.repeat(np.arange(len(chunk)), lineups.shape[1])
        lineups = lineups.reshape(-1, self.rules.players)
        seated = np.unique(lineups).tolist()
        for index in seated:
            name = zlib.crc32(ascii(self.labels[index]).encode())
            agents[index].restart(derive_seed(self.seed, _AGENTS, chunk.start, name))
        keep = any(wanted[index] for index in seated if index < self.entrants)
        numbers = (chunk.start + samples) * self.series
        match = Match(self.rules, agents, deals[samples], lineups, numbers, keep)
        for number in range(self.series):
            if number:
                match.next_in_series()
            match.run()
            sheet.add(samples, lineups, match.states)
            self._keep_losses(match, sheet, wanted)
        sheet.illegal_moves[seated] += [agents[index].illegal_moves for index in seated]

    def _lineups(self, chunk: range) -> Iterator[Array]:
        players = self.rules.players
        if self.versus:
            for entrant in range(self.entrants):
                yield np.tile(lineups_against(entrant, self.entrants, players), (len(chunk), 1, 1))
        else:
            random = np.random.default_rng(derive_seed(self.seed, _LINEUPS, chunk.start))
            yield lineups_among(self.entrants, players, len(chunk), random)

    def _keep_losses(self, match: Match, sheet: ScoreSheet, wanted: Sequence[int]) -> None:
        rows = np.flatnonzero(match.states["outcome"] == LOSS)
        losers = match.lineups[rows, np.log2(match.states["blamed"][rows]).astype(int)]
        for entrant, kept in enumerate(sheet.lost_games[: self.entrants]):
            lost = rows[losers == entrant][: wanted[entrant] - len(kept)]
            kept += [match.record(row, self.labels) for row in lost]
