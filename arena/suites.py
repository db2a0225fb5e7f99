"""What each suite plays. A released suite never changes: a change is a new version beside it."""

from dataclasses import dataclass
from typing import Any

from ..engine.rules import Rules, game_name
from ..support.arguments import as_count
from ..support.errors import KozyriError, brief, suggest
from .panel import Panel, load_panel


@dataclass(frozen=True)
class Suite:
    """A suite plays `games` against each opponent of its version's panel, at each table.

    Attributes:
        calls: The most that the agent may be asked. It then meets the levels that suit it, and
            `games` is the most against all of them together.
        exploit_games: Those against a searching response, at each two-player table.
    """

    family: str
    version: int
    tables: tuple[Rules, ...]
    games: int
    seed: int
    calls: int | None = None
    exploit_games: int = 0

    @property
    def name(self) -> str:
        return f"{self.family}-{self.version}"

    @property
    def panel(self) -> Panel:
        return load_panel(self.version)

    def held_out(self, rules: Rules) -> list[str]:
        """The house rules of a table that an agent is meant not to have trained on."""
        return rules.unusual if rules in _KEPT_OUT else []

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

SUITES = [
    Suite("standard", 1, _USUAL, games=960, seed=1),
    Suite("quick", 1, _USUAL, games=120, seed=2),
    Suite("rules", 1, _KEPT_OUT, games=600, seed=3),
    Suite("llm", 1, _SHORT, games=400, seed=4, calls=5000),
    Suite("standard", 2, _USUAL, games=360, seed=5, exploit_games=300),
    Suite("quick", 2, _USUAL, games=48, seed=6),
    Suite("rules", 2, _KEPT_OUT, games=360, seed=7),
]


def find_suite(name: object) -> Suite:
    """By its name alone for the latest version, or with a version."""
    known = {key: suite for suite in SUITES for key in (suite.family, suite.name)}
    if not isinstance(name, str) or name.lower() not in known:
        raise KozyriError(f"unknown suite {brief(name)}; {suggest(name, known)}")
    return known[name.lower()]
