"""What the page is told. During play, all of it comes from the position as the person knows it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from ..engine.position import Position
from ..engine.record import Record
from ..engine.rules import GAMES, Rules
from ..engine.story import explain, tell
from ..person.series import Series

Json = dict[str, Any]


def table_view(rules: Rules, names: Sequence[str]) -> Json:
    about = {"title": GAMES[rules.game].title, "names": names, "rules_text": explain(rules)}
    return {**rules.to_dict(), **about}


def position_view(position: Position) -> Json:
    fields = {f.name: getattr(position, f.name) for f in dataclasses.fields(position)}
    return {**fields, "rules": None, "ending": _ending(position)}


def move_views(record: Record) -> list[Json]:
    """Each move with its seat and its story, which only tells what lay open on the table."""
    return [
        {"seat": game.mover, "move": move, "text": tell(game.position(), move)}
        for move, game in zip(record.moves, record.replay(), strict=False)
    ]


def series_view(series: Series, moves: list[Json]) -> Json:
    game = series.game
    position = game.position(None if game.over else series.person)
    asked = [*position.hands[series.person or 0], "take"] if series.waits_for_person else []
    return {
        **table_view(series.rules, series.names),
        "person": series.person,
        "position": position_view(position),
        "moves": moves,
        "why_not": {move: reason for move in asked if (reason := game.why_not(move))},
        "score": series.score._asdict(),
        "number": len(series.results) + 1,
        "dealer": game.dealer,
        "can_take_back": series.last_own_move() is not None,
    }


def _ending(position: Position) -> str | None:
    return {
        "loss": "The last player who holds cards loses.",
        "draw": "The last card beats the top of the pile, so the last two share the blame.",
        "unfinished": f"The limit of {position.moves:,} moves is reached, and those who hold "
        "cards share the blame.",
    }.get(position.outcome or "")
