"""What the page may do with a series."""

from typing import Any

from ..agents.search import SearchAgent
from ..engine.cards import ACTION_NAMES
from ..engine.game import Game
from ..engine.moves import blame_for
from ..engine.rules import GAMES, Rules
from ..engine.story import tell
from ..person.series import ADVISER, Series
from ..support.errors import KozyriError, whole
from .roster import Roster
from .shelf import Entry
from .views import Json, move_views, series_view

MAX_MOVES = 5000


def new_series(roster: Roster, asked: Json) -> Series:
    """`seats` names an agent for each seat, or None for the person, who may ask for a `trump`."""
    seats, house = asked.get("seats"), asked.get("rules", {})
    if not isinstance(seats, list) or not isinstance(house, dict):
        raise KozyriError("a new game needs a list of seats and a table of rules")
    rules = Rules.of(asked.get("game", ""), len(seats), **house)
    if (trump := asked.get("trump")) and rules.trumps:
        others = [suit for suit in GAMES[rules.game].defaults["trumps"] if suit != trump]
        rules = Rules.of(
            rules.game, len(seats), **{**house, "trumps": [trump, *others][: len(seats)]}
        )
    return seated(roster, Game(rules.game, rules.players, **rules.house), seats)


def seated(roster: Roster, game: Game, seats: list[Any]) -> Series:
    whole("max_moves in the browser", game.rules.max_moves, 1, MAX_MOVES)
    if seats.count(None) > 1:
        raise KozyriError("only one seat can be yours")
    specs = [None if name is None else roster.checked(name) for name in seats]
    series = Series(game, specs, trust_code=roster.trust_code)
    series.seat_agents()
    return series


def series_of(entry: Entry) -> Series:
    if not isinstance(entry.content, Series):
        raise KozyriError("this is a record to study, and not a game in play")
    return entry.content


def view(entry: Entry) -> Json:
    return {
        **series_view(series_of(entry), entry.moves),
        "id": entry.id,
        "revision": entry.revision,
    }


def change(roster: Roster, entry: Entry, action: str, asked: Json) -> None:
    series = series_of(entry)
    before = series.game.position()
    if action == "move":
        move = str(asked.get("move"))
        if series.waits_for_person and (reason := series.game.why_not(move)):
            raise KozyriError(f"not allowed: {reason}")
        series.play(move)
    elif action == "step":
        for spec in filter(None, series.specs):  # a saved game never brings its own code
            roster.checked(spec)
        series.step()
    else:
        series.take_back() if action == "undo" else series.next_game()
        entry.moves = move_views(series.record)
        return
    move = series.game.history[-1]
    entry.moves.append({"seat": before.mover, "move": move, "text": tell(before, move)})


def hint(roster: Roster, entry: Entry) -> Json:
    series = series_of(entry)
    if not series.waits_for_person:
        raise KozyriError("it is not your move")
    turn = series.game.turn()
    try:
        agent: SearchAgent = roster.judge(series.rules)
    except KozyriError:
        return {"by": ADVISER, "best": ACTION_NAMES[series.adviser().move(turn)]}
    analysis = agent.analyse(turn)
    return {
        "by": "search",
        "best": analysis.best,
        "blame": blame_for(analysis.value, series.rules.players),
    }
