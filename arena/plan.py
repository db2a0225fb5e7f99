"""A ranking as chunks of deals, each of which depends on the plan and its number alone."""

import contextlib
import sys
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..agents.base import Agent
from ..agents.randomness import seeded_globals
from ..agents.specs import build_agent
from ..engine.rules import Rules
from ..engine.state import LOSS, Array, blank_state, derive_seed
from .match import Match
from .schedule import games_per_deal, lineups_against, lineups_among
from .scores import Scores, ScoreSheet

_DEALS, _LINEUPS, _AGENTS, _GLOBALS = range(
    100, 104
)  # streams of the seed, apart from any in training
_CHUNK_GAMES, _SLOW_CHUNK_GAMES = 4096, 96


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

    @property
    def entrants(self) -> int:
        return len(self.specs) - self.versus

    def build_agents(self) -> list[Agent]:
        return [build_agent(spec, self.rules, self.seed) for spec in self.specs]

    def chunks(self, agents: Sequence[Agent]) -> list[range]:
        players = self.rules.players
        games = players if self.versus else games_per_deal(self.entrants, players)
        room = _SLOW_CHUNK_GAMES if any(agent.slow for agent in agents) else _CHUNK_GAMES
        size = max(room // games, 1)
        return [range(a, min(a + size, self.samples)) for a in range(0, self.samples, size)]

    def play(self, agents: Sequence[Agent], chunk: range) -> Scores:
        sheet = ScoreSheet(len(chunk), len(agents), self.rules.players)
        streams = np.random.PCG64(derive_seed(self.seed, _DEALS)).advance(chunk.start)
        deals = np.repeat(blank_state(self.rules), len(chunk))
        deals["random"] = streams.random_raw(len(chunk))

        for lineups in self._lineups(chunk):
            with _one_torch_thread(), seeded_globals(derive_seed(self.seed, _GLOBALS, chunk.start)):
                self._play_block(agents, chunk, deals, lineups, sheet)
        return sheet.scores()

    def _play_block(
        self, agents: Sequence[Agent], chunk: range, deals: Array, lineups: Array, sheet: ScoreSheet
    ) -> None:
        samples = np.repeat(np.arange(len(chunk)), lineups.shape[1])
        lineups = lineups.reshape(-1, self.rules.players)
        for index in np.unique(lineups):
            name = zlib.crc32(ascii(self.labels[index]).encode())
            agents[index].restart(derive_seed(self.seed, _AGENTS, chunk.start, name))
        match = Match(self.rules, deals[samples], lineups, (chunk.start + samples) * self.series)
        for number in range(self.series):
            match = match.next_in_series() if number else match
            match.play(agents, keep_moves=self.keep_losses > 0)
            sheet.add(samples, lineups, match.states)
            self._keep_losses(match, sheet)

    def _lineups(self, chunk: range) -> Iterator[Array]:
        players = self.rules.players
        if self.versus:
            for entrant in range(self.entrants):
                yield np.tile(lineups_against(entrant, self.entrants, players), (len(chunk), 1, 1))
        else:
            random = np.random.default_rng(derive_seed(self.seed, _LINEUPS, chunk.start))
            yield lineups_among(self.entrants, players, len(chunk), random)

    def _keep_losses(self, match: Match, sheet: ScoreSheet) -> None:
        rows = np.flatnonzero(match.states["outcome"] == LOSS)
        losers = match.lineups[rows, np.log2(match.states["blamed"][rows]).astype(int)]
        for entrant, kept in enumerate(sheet.lost_games[: self.entrants]):
            if wanted := rows[losers == entrant][: self.keep_losses - len(kept)].tolist():
                kept += match.records(wanted, self.labels)


@contextlib.contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Rounding may vary with the number of threads, and would then vary with the workers."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
