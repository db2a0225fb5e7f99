"""The benchmark's fixed data: what each suite plays, and the scale of its ratings.

A released suite never changes: a change is a new version beside it. An agent rates as the level
that would take as much blame in its games. `scale.json` has the blame of each level against each,
at every table of a suite, and never changes either.
"""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..engine.rules import Rules, game_name
from ..engine.state import Array
from ..support.arguments import as_count
from ..support.errors import KozyriError, brief, suggest
from .statistics import rate_interval

SCALE_FILE = Path(__file__).with_name("scale.json")
LOWEST, HIGHEST = -10.0, 20.0  # the ratings of an agent that loses every game, and none
_RAREST = 0.001


@dataclass(frozen=True)
class Suite:
    """A suite plays `games` against each level, at each table.

    With `calls`, the most that the agent may be asked, it meets the levels that suit it, and
    `games` is the most against all of them together.
    """

    name: str
    tables: tuple[Rules, ...]
    games: int
    seed: int
    calls: int | None = None

    def tables_of(self, game: Any, players: Any) -> list[Rules]:
        """Its tables of this game and size. None stands for any."""
        game = None if game is None else game_name(game)
        players = None if players is None else as_count("players", players)
        found = [t for t in self.tables if game in (None, t.game) and players in (None, t.players)]
        if not found:
            known = "; ".join(map(str, self.tables))
            raise KozyriError(f"suite {self.name} has no such table, only: {known}")
        return found


_USUAL = tuple(
    Rules.of(game, players)
    for game, sizes in (("kryt", (2, 3, 4, 6)), ("svoi", (2, 3, 4)))
    for players in sizes
)
_TAKE = 2, 4, "all"
# No bundled champion may train on these rules, in any combination.
_KEPT_OUT = (
    Rules.of("kryt", 2, hand_size=6),
    Rules.of("kryt", 2, ranks=5),
    Rules.of("kryt", 2, take=_TAKE),
    Rules.of("kryt", 3, hand_size=6, take=_TAKE),
    Rules.of("svoi", 2, ranks=5),
    Rules.of("svoi", 4, take=_TAKE),
)
# A short deck gives more games for the calls, and the move limit bounds what one can cost.
_SHORT = (Rules.of("kryt", 2, ranks=6, max_moves=150),)

SUITES = {
    "standard": Suite("standard-1", _USUAL, games=960, seed=1),
    "quick": Suite("quick-1", _USUAL, games=120, seed=2),
    "rules": Suite("rules-1", _KEPT_OUT, games=600, seed=3),
    "llm": Suite("llm-1", _SHORT, games=400, seed=4, calls=5000),
}


def find_suite(name: object) -> Suite:
    """By its name alone for the latest version, or with a version."""
    known = SUITES | {suite.name: suite for suite in SUITES.values()}
    if not isinstance(name, str) or name.lower() not in known:
        raise KozyriError(f"unknown suite {brief(name)}; {suggest(name, known)}")
    return known[name.lower()]


class Rating(NamedTuple):
    """A rating in levels, with its 95% interval."""

    rating: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.rating:.1f} ({self.low:.1f} to {self.high:.1f})"


class Sums(NamedTuple):
    """The number, sum and squares of independent samples of blame against one level."""

    samples: int
    total: float
    squares: float


def rate(rules: Rules, blames: Mapping[int, Sequence[float]]) -> Rating | None:
    """From the blame in each game against each level. None with no games, or no scale there."""
    sums = {n: Sums(len(b), sum(b), sum(x * x for x in b)) for n, b in blames.items() if len(b)}
    return rating_of(rules, sums) if sums and str(rules) in _scales() else None


def rating_of(rules: Rules, sums: Mapping[int, Sums]) -> Rating:
    counts, totals, squares = np.array([*sums.values()], float).T
    count, total = counts.sum(), totals.sum()
    # The levels that were met are given, so only the spread against each is chance.
    within = (squares - totals**2 / counts).sum()
    low, high = rate_interval(count, total, within + total**2 / count)
    expected = _scales()[str(rules)][:, [level - 1 for level in sums]] @ counts / count
    return Rating(*(_level_with(float(blame), expected) for blame in (total / count, high, low)))


def _level_with(blame: float, expected: Array) -> float:
    """The level that takes this blame, given what each level is `expected` to take, as (8,).

    It is interpolated by log-odds, and goes on beyond the ladder at the ladder's mean step.
    """
    if not 0 < blame < 1:
        return LOWEST if blame else HIGHEST
    strength = np.log(1 / blame - 1)
    # Against a far rival, chance may swap two levels.
    ladder = np.maximum.accumulate(np.log(1 / expected.clip(_RAREST, 1 - _RAREST) - 1))
    step = (ladder[-1] - ladder[0]) / (len(ladder) - 1)
    beyond = (strength - strength.clip(ladder[0], ladder[-1])) / step
    level = np.interp(strength, ladder, np.arange(1, len(ladder) + 1)) + beyond
    return float(level.clip(LOWEST, HIGHEST))


@functools.cache
def _scales() -> dict[str, Array]:
    """For each table, (8, 8): the blame of the level that sits alone, by its rivals' level."""
    return {name: np.array(rows) for name, rows in json.loads(SCALE_FILE.read_bytes()).items()}
