"""What the page may do with a record."""

import dataclasses
import itertools

from ..analysis.review import judge
from ..engine.cards import ACTION_NAMES
from ..engine.game import Game
from ..engine.moves import blame_for
from ..engine.record import Record
from ..person.series import Series
from ..support.errors import KozyriError, whole
from ..support.files import as_text
from .playing import MAX_MOVES, seated
from .roster import Roster
from .shelf import Entry
from .views import Json, position_view, table_view

_AT_A_TIME = 6  # moves, so that the page's other questions do not wait long


def uploaded(data: bytes) -> Record:
    record = Record.from_json(as_text(data, "the file"), "the file")
    if not record.moves:
        raise KozyriError("the record has no moves, so there is nothing to review")
    if len(record.moves) > MAX_MOVES:
        raise KozyriError(f"the record has {len(record.moves):,} moves; the limit is {MAX_MOVES:,}")
    return record


def record_of(entry: Entry) -> Record:
    """A record shows every card, so a person's game has none until it is over."""
    content = entry.content
    if isinstance(content, Series) and content.person is not None and not content.game.over:
        raise KozyriError("the game is not over, and its record would show the hidden cards")
    return entry.record


def view(entry: Entry, asked: Json) -> Json:
    """Every position, as `seat` knows it or with all cards open."""
    record = record_of(entry)
    given = record.names or ("seat",) * record.rules.players
    names = [
        f"{name} ({seat})" if given.count(name) > 1 else name for seat, name in enumerate(given)
    ]
    positions = [position_view(game.position(asked.get("seat"))) for game in record.replay()]
    return {**table_view(record.rules, names), "moves": entry.moves, "positions": positions}


def verdicts(roster: Roster, entry: Entry, asked: Json) -> Json:
    """For a few moves, from the one that follows `at` moves."""
    record = record_of(entry)
    at = whole("at", asked.get("at"), 0, len(record.moves))
    pairs = itertools.islice(zip(record.moves, record.replay(), strict=False), at, at + _AT_A_TIME)
    found = judge(roster.judge(record.rules), [(game.turn(), move) for move, game in pairs])
    return {"verdicts": [dataclasses.asdict(verdict) for verdict in found]}


def opinion(roster: Roster, entry: Entry, asked: Json) -> Json:
    """An agent's probabilities after `at` moves, beside the values that search finds there."""
    record = record_of(entry)
    agent = roster.agent(roster.checked(asked.get("agent")), record.rules)
    target = _game_at(record, asked)
    for number, game in zip(range(asked["at"] + 1), record.replay(), strict=False):
        if number == asked["at"] or (agent.needs_turns and game.mover == target.mover):
            probabilities = agent.assess(turn := game.turn())[0]
    rows: dict[str, Json] = {
        move: {"move": move, "blame": None, "error": None} for move in turn.legal_moves
    }
    try:
        found = roster.judge(record.rules).analyse(turn).moves
    except KozyriError:  # no network plays this table
        found = ()
    for each in found:
        rows[each.move] = rows.pop(each.move)  # in the order of the search
        if each.value is not None and each.error is not None:
            error = each.error * (1 - 1 / record.rules.players)
            rows[each.move] |= {
                "blame": blame_for(each.value, record.rules.players),
                "error": error,
            }
    chances = dict(zip(ACTION_NAMES, probabilities.tolist(), strict=True))
    return {"moves": [{**row, "probability": chances[move]} for move, row in rows.items()]}


def branch(roster: Roster, entry: Entry, asked: Json) -> Series:
    """A new series from the position after `at` moves, with the person as its mover."""
    game = _game_at(record_of(entry), asked)
    seats = [
        None if seat == game.mover else asked.get("agent", "") for seat in range(game.rules.players)
    ]
    return seated(roster, game, seats)


def _game_at(record: Record, asked: Json) -> Game:
    game = record.game(whole("at", asked.get("at"), 0, len(record.moves)))
    if game.over:
        raise KozyriError("the game is over in this position")
    return game
