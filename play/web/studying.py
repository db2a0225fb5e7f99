"""What the page may do with a game that is over, or with a record that a person has chosen."""

import json
import re
import time

from ...agents import players
from ...engine.cards import ACTION_NAMES
from ...engine.game import Game
from ...engine.record import FORMAT, FORMAT_VERSION, Record
from ...study.verdicts import ranked, verdict
from ...support.arguments import whole
from ...support.errors import IllegalActionError, KozyriError
from ...support.files import as_text
from ..series import YOU, Series
from ..teaching import ending
from .offer import Offer
from .playing import MAX_MOVES, seated
from .saved import Entry, Json, KeptGame
from .views import is_open, position_view, rules_view, seen, why_not

_SECONDS = 0.25  # A request judges for this long, so that the page's others do not wait.

MAX_UPLOAD = 2**20
_WHICH = "Choose a .json file from Download on this page, or from kozyri play or kozyri rank"
TOO_LARGE = f"this file is over the limit of 1 MiB, which no game record reaches. {_WHICH}"


def opened(entry: Entry, number: object) -> KeptGame:
    game = entry.game(number)
    if not is_open(entry, game):
        raise KozyriError("the game is not over, and its record would show the hidden cards")
    return game


def view(entry: Entry, kept: KeptGame, asked: Json) -> Json:
    """Every position, as `seat` knows it or with all cards open."""
    record, seat = kept.record, asked.get("seat")
    positions = [seen(game, seat) for game in record.replay()]
    return {
        **rules_view(record.rules, None if seat is None else positions[0].trumps[seat]),
        "names": kept.names,
        "person": entry.person,
        "undos": kept.undos,
        "moves": kept.moves(),
        "positions": [position_view(position) for position in positions],
        "ending": ending(positions[-1]) if positions[-1].outcome else "",
    }


def verdicts(offer: Offer, kept: KeptGame, asked: Json) -> Json:
    """Verdicts on the next few moves of `seat`, or of all seats, after `at` moves.

    Each has all that an exercise needs: the figures of the legal moves, and why others are not.
    """
    record, seat = kept.record, asked.get("seat")
    at = whole("at", asked.get("at"), 0, len(record.moves))
    analyst, game = offer.analyst(record.rules), record.game(at)
    found: list[Json] = []
    deadline = time.monotonic() + _SECONDS
    while at < len(record.moves) and not (found and time.monotonic() > deadline):
        turn, move = game.turn(), record.moves[at]
        if seat in (None, turn.seat) and len(turn.legal_moves) > 1:
            options = ranked(analyst.options(turn), move)
            more = {"options": [*map(vars, options)], "why_not": why_not(game, turn.seat)}
            found.append(vars(verdict(turn, move, options)) | more)
        game.play(move)
        at += 1
    return {"verdicts": found, "at": at, "caveat": analyst.caveat}


def opinion(offer: Offer, kept: KeptGame, asked: Json) -> Json:
    """The figures after `at` moves, the best first, beside an agent's probabilities."""
    record, game = kept.record, _game_at(kept.record, asked)
    at = asked["at"]
    with offer.agent(asked.get("agent"), record.rules) as (offered, caveat):
        agent = players.seated(offered)
        for number, earlier in zip(range(at + 1), record.replay(), strict=False):
            if number == at or (agent.remembers and earlier.mover == game.mover):
                chances = dict(zip(ACTION_NAMES, agent.assess(earlier.turn())[0], strict=True))
    made = record.moves[at] if at < len(record.moves) else None
    options = ranked(offer.analyst(record.rules).options(game.turn()), made)
    rows = [{**vars(option), "probability": float(chances[option.move])} for option in options]
    return {"options": rows, "caveat": caveat}


def branch(offer: Offer, kept: KeptGame, asked: Json) -> tuple[Series, tuple[str, ...]]:
    """A new series with these `seats` from the position after `at` moves, and who made those."""
    game, seats = _game_at(kept.record, asked), asked.get("seats")
    if not isinstance(seats, list) or len(seats) != game.rules.players:
        raise KozyriError("playing on needs a list of seats")
    # A person who changes seats must not seem to have made the moves of both at once.
    played_by = tuple(
        f"{YOU} ({move['seat']})" if move["name"] == YOU and seats[move["seat"]] else move["name"]
        for move in kept.moves()[: asked["at"]]
    )
    return seated(offer, game, seats), played_by


def _game_at(record: Record, asked: Json) -> Game:
    game = record.game(whole("at", asked.get("at"), 0, len(record.moves)))
    if game.over:
        raise KozyriError("the game is over in this position")
    return game


def read_record(data: bytes) -> Record:
    try:
        text = as_text(data, "the file")
    except KozyriError:  # a picture, say
        text = ""
    if FORMAT not in text:
        raise KozyriError(f"this file is not a game record. {_WHICH}")
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise KozyriError("this record is cut short or damaged. Save the game again") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise KozyriError(f"this file is not the record of one game. {_WHICH}")
    if isinstance(version := fields.get("version"), int) and version > FORMAT_VERSION:
        raise KozyriError("this record is from a later release. Update Kozyri to open it")
    return _replayed(text)


def _replayed(text: str) -> Record:
    try:
        record = Record.from_json(text, "this record is damaged")
    except IllegalActionError as error:  # its action numbers are for programs
        reason = re.sub(
            r"^.*?: |illegal action .*? for seat \d+: |\. Legal actions.*", "", str(error)
        )
        raise KozyriError(f"this record breaks the rules at {reason}") from None
    if not record.moves:
        raise KozyriError("this record has no moves, so there is nothing to review")
    if len(record.moves) > MAX_MOVES:
        raise KozyriError(
            f"this record has {len(record.moves):,} moves, and the page shows {MAX_MOVES:,} at "
            "most. The command kozyri review takes longer ones"
        )
    return record
