"""What the page may do with a series."""

import time
from dataclasses import replace
from typing import Any

from ...engine.cards import RANKS, SUITS
from ...engine.game import Game
from ...engine.rules import GAMES, game_name
from ...support.arguments import as_count
from ...support.errors import KozyriError
from ..series import Series
from ..teaching import hint, lessons
from .offer import Offer
from .saved import Entry, Json, KeptGame
from .standings import level_of, why_not_counted
from .views import position_view, row_view, rules_view, seen, why_not

MAX_MOVES = 5000
CHANGES = ("move", "step", "skip", "undo", "next")
_SKIP_SECONDS = 0.5  # Agents move for this long in one request, so that Undo need not wait.


def new_series(offer: Offer, asked: Json) -> Series:
    """`seats` names an agent for each seat, or None for the person, who may ask for a `trump`."""
    seats, house = asked.get("seats"), asked.get("rules", {})
    if not isinstance(seats, list) or not isinstance(house, dict):
        raise KozyriError("a new game needs a list of seats and a table of rules")
    game = game_name(asked.get("game", ""))
    suits = GAMES[game].defaults.get("trumps")
    if suits and (trump := asked.get("trump")):
        house["trumps"] = [trump, *(suit for suit in suits if suit != trump)][: len(seats)]
    try:
        rules = offer.table(game, seats, house)
    except KozyriError as error:
        raise _in_the_forms_words(error, len(seats), {**GAMES[game].defaults, **house}) from None
    return seated(offer, Game(rules.game, rules.players, **rules.house), seats)


def _in_the_forms_words(error: KozyriError, players: int, house: Json) -> KozyriError:
    """Reword the one mistake that the form cannot catch by itself: too few cards to deal."""
    if "no card to turn" not in str(error):
        return error
    size, ranks = (as_count(key, house[key]) for key in ("hand_size", "ranks"))
    return KozyriError(
        f"{players} hands of {size} and a card to turn up take {players * size + 1} cards, and "
        f"the deck has {SUITS * ranks}. Choose fewer players"
        f"{' or smaller hands' if ranks == RANKS else ', smaller hands or more ranks'}"
    )


def seated(offer: Offer, game: Game, seats: list[Any]) -> Series:
    if game.rules.max_moves > MAX_MOVES:
        raise KozyriError(f"a game on this page can have a move limit of {MAX_MOVES:,} at most")
    if seats.count(None) > 1:
        raise KozyriError("only one seat can be yours")
    specs = [None if name is None else offer.checked(name) for name in seats]
    series = Series(game, specs, trust_code=offer.trust_code)
    series.seat_agents()
    return series


def series_of(entry: Entry) -> Series:
    if entry.series is None:
        raise KozyriError("this is a record to study, and not a game in play")
    return entry.series


def view(entry: Entry) -> Json:
    series = series_of(entry)
    game, person = series.game, series.person
    position = seen(game, person)
    return {
        **row_view(entry),
        **rules_view(series.rules, None if person is None else position.trumps[person]),
        "revision": entry.revision,
        "specs": series.specs,
        "level": level_of(entry),
        "not_counted": why_not_counted(entry.games[-1]),
        "dealer": game.dealer,
        "position": position_view(position),
        "moves": entry.moves(),
        "lessons": lessons(position, game.history, game.movers),
        "why_not": why_not(game, person),
        "can_take_back": _can_take_back(entry),
    }


def change(offer: Offer, entry: Entry, action: str, asked: Json) -> None:
    """If an agent fails, the entry still holds every move that was made before that."""
    series, before = series_of(entry), entry.record
    # What agents play once the person is out must not make an old result the latest.
    is_settled = action in ("step", "skip") and entry.games[-1].blame(series.person) is not None
    for spec in filter(None, series.specs):  # a saved game never brings its own code
        offer.checked(spec)
    try:
        if action == "next":
            series.next_game()
            entry.games.append(KeptGame(series.record))
        elif action == "undo":
            if not _can_take_back(entry):
                raise KozyriError("you have no move to take back")
            series.take_back()
            entry.update(undos=entry.games[-1].undos + 1)
        elif action == "move":
            move = str(asked.get("move"))
            if series.waits_for_person and (reason := series.game.why_not(move)):
                raise KozyriError(f"not allowed: {reason}")
            series.play(move)
        else:
            _let_agents_move(series, _SKIP_SECONDS if action == "skip" else 0)
    finally:
        if (record := replace(entry.record, moves=series.game.history)) != before:
            entry.update(record=record, date=entry.games[-1].date if is_settled else time.time())
            entry.revision += 1


def _let_agents_move(series: Series, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    series.step()
    while not (series.game.over or series.waits_for_person) and time.monotonic() < deadline:
        series.step()


def hint_view(offer: Offer, game: Game) -> Json:
    analyst = offer.analyst(game.rules)
    options = analyst.options(game.turn())
    return {"best": options[0].move, "text": hint(options), "caveat": analyst.caveat}


def _can_take_back(entry: Entry) -> bool:
    """Whether the person has a move to undo, among those made since they took the seat."""
    moves = series_of(entry).last_own_move()
    return moves is not None and moves >= len(entry.record.played_by)
