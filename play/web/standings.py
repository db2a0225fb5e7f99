"""Where the person stands on the ladder of levels, at each table, from the games that are kept."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...agents.specs import LEVELS
from ...arena.panel import rate
from ...engine.rules import Rules
from .saved import Entry, Json, KeptGame

_LADDER = list(LEVELS)
_UP, _DOWN = 0.7, 1.6  # Below or above so many times par in blame, another level suits better.
_RATED = 10  # With fewer games, a rating says too little to show.


class LevelGame(NamedTuple):
    date: float
    level: str
    blame: float
    lost: bool
    rated: bool


def level_of(entry: Entry) -> str | None:
    """The level that plays all the other seats, if the person sits against one."""
    if entry.series is None or entry.series.person is None:
        return None
    first, *others = set(filter(None, entry.series.specs))
    return first if first in LEVELS and not others else None


def standings(entries: Iterable[Entry]) -> list[Json]:
    tables = defaultdict(list)
    for entry in entries:
        if level := level_of(entry):
            usual = Rules.of(entry.record.rules.game, entry.record.rules.players)
            for game in entry.games:
                if game.result is not None and not game.inherited:
                    tables[usual].append(_played(game, level, entry.person, usual))
    return [
        {**rules.to_dict(), **_suggestion(sorted(played), rules.players), **_rating(played, rules)}
        for rules, played in sorted(tables.items(), key=lambda pair: str(pair[0]))
    ]


def _played(game: KeptGame, level: str, seat: int | None, usual: Rules) -> LevelGame:
    blame = (seat in game.end.blamed) / len(game.end.blamed)
    as_usual = replace(game.record.rules, trumps=usual.trumps) == usual
    rated = as_usual and not game.hinted and not game.undos
    return LevelGame(game.date, level, blame, game.result == seat, rated)


def _suggestion(played: Sequence[LevelGame], players: int) -> Json:
    """The level to play next, by the latest games. A large table needs more: losses are rarer."""
    level, enough = played[-1].level, players + 1
    recent = [game for game in played if game.level == level][-enough:]
    blame = players * sum(game.blame for game in recent) / len(recent)
    step = (blame < _UP) - (blame > _DOWN) if len(recent) == enough else 0
    suggested = _LADDER[min(max(_LADDER.index(level) + step, 0), len(_LADDER) - 1)]
    lost = sum(game.lost for game in recent)
    return {"level": level, "recent": len(recent), "lost": lost, "suggested": suggested}


def _rating(played: Sequence[LevelGame], rules: Rules) -> Json:
    """The person's rating. `needed` is None at a table for which the benchmark has no scale."""
    blames, rated = defaultdict(list), [game for game in played if game.rated]
    for game in rated:
        blames[_LADDER.index(game.level) + 1].append(game.blame)
    rating = rate(rules, blames or {1: [0.0]})  # with no games, only to see if there is a scale
    return {
        "rated": len(rated),
        "needed": rating and _RATED,
        "rating": rating._asdict() if rating and len(rated) >= _RATED else None,
    }
