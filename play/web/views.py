"""What the page is told. During play, all of it comes from the position as the person knows it."""

import dataclasses

from ...engine.game import Game
from ...engine.position import Position
from ...engine.rules import GAMES, Rules
from ..teaching import rulebook
from .saved import Entry, Json, KeptGame


def rules_view(rules: Rules, trump: str | None = None) -> Json:
    sections = [section._asdict() for section in rulebook(rules, trump)]
    return {**rules.to_dict(), "title": GAMES[rules.game].title, "rulebook": sections}


def seen(game: Game, seat: int | None) -> Position:
    """As `seat` knows it. At the end, all hands are shown."""
    return game.position(None if game.over else seat)


def position_view(position: Position) -> Json:
    fields = dataclasses.fields(position)
    return {f.name: getattr(position, f.name) for f in fields if f.name != "rules"}


def why_not(game: Game, seat: int | None) -> Json:
    """The rule that forbids each other move, if `seat` is to move."""
    if seat is None or game.mover != seat:
        return {}
    return {move: why for move in (*game.hands[seat], "take") if (why := game.why_not(move))}


def is_open(entry: Entry, game: KeptGame) -> bool:
    """A record shows every card, so a person's game has none until it is over."""
    return game.result is not None or entry.series is None or entry.series.person is None


def row_view(entry: Entry) -> Json:
    """A series or a record with the results of its games, and no cards."""
    last, rules = entry.games[-1], entry.record.rules
    games: list[Json] = [
        {"number": n, "result": result, "date": None, "open": False, "played_on": None}
        for n, result in enumerate(entry.forgotten, 1)
    ]
    games += [
        {
            "number": n,
            "result": game.result,
            "date": game.date,
            "open": is_open(entry, game),
            "moves": len(game.record.moves),
            "undos": game.undos,
            "played_on": len(game.record.played_by) if game.played_on else None,
        }
        for n, game in entry.numbered().items()
    ]
    return {
        **rules.to_dict(),
        "id": entry.id,
        "names": last.names,
        "person": entry.person,
        "study": entry.series is None,
        "date": last.date,
        "games": games,
    }
