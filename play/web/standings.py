"""Which of the kept games count for the person's level, and where they stand at each table."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ...agents.specs import LEVELS
from ...engine.rules import Rules
from .rating import Progress
from .saved import Entry, Json, KeptGame

_LADDER = list(LEVELS)
_RATED = 10  # With fewer games, a rating says too little to show.


def level_of(entry: Entry) -> str | None:
    """The level that plays all the other seats, if the person sits against one."""
    if entry.series is None or entry.series.person is None:
        return None
    first, *others = set(filter(None, entry.series.specs))
    return first if first in LEVELS and not others else None


def why_not_counted(game: KeptGame) -> str | None:
    """What keeps a game against a level from counting, if anything does."""
    usual = _usual(game.record.rules)
    causes = {
        "you had seen the deal": game.played_on,
        "it has house rules": replace(game.record.rules, trumps=usual.trumps) != usual,
        "you had a hint": game.hinted,
        "you took a move back": game.undos,
    }
    return next((cause for cause, holds in causes.items() if holds), None)


def standings(entries: Iterable[Entry]) -> list[Json]:
    tables = defaultdict(list)
    for entry in entries:
        if (level := level_of(entry)) is None:
            continue
        for game in entry.games:
            if (blame := game.blame(entry.person)) is not None and not why_not_counted(game):
                tables[_usual(game.record.rules)].append((game.date, level, blame))
    return [_standing(rules, tables[rules]) for rules in sorted(tables, key=str)]


def _standing(rules: Rules, games: list[tuple[float, str, float]]) -> Json:
    progress = Progress(rules)
    for _, level, blame in sorted(games):
        progress.add(_LADDER.index(level) + 1, blame)
    return {
        **rules.to_dict(),
        "level": _LADDER[progress.level - 1],
        "suggested": _LADDER[progress.advised - 1],
        "recent": len(progress.recent),
        "lost": progress.recent.count(1),
        "shared": sum(0 < blame < 1 for blame in progress.recent),
        "rated": progress.games,
        "needed": _RATED,
        "rating": progress.rating._asdict() if progress.games >= _RATED else None,
    }


def _usual(rules: Rules) -> Rules:
    return Rules.of(rules.game, rules.players)
