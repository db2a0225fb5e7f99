"""The two games as data, and the house rules that vary them."""

import difflib
import functools
import inspect
import re
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..support.arguments import as_count, as_integer, read_count, whole
from ..support.errors import KozyriError, brief, suggest
from .cards import CARDS, RANKS, SUIT_NAMES, SUIT_SIGNS, SUIT_WORDS, SUITS

MAX_PLAYERS = 11
MAX_MOVES = 1_000_000  # A float32 observation holds every count up to here exactly.

TakeCount = int | Literal["all"]


@dataclass(frozen=True)
class Variant:
    """A game: its table sizes, and the house rules that it has, with their defaults."""

    title: str
    default_players: int
    max_players: int
    defaults: Mapping[str, Any]


_COMMON = {"max_moves": 1000, "ranks": RANKS, "old_pile": "stays"}
GAMES = {
    "kryt": Variant(
        "Kryt'-navalivat'", 2, MAX_PLAYERS, {**_COMMON, "take": (1, 3, "all"), "hand_size": 3}
    ),
    "svoi": Variant(
        "Svoi Kozyri", 4, SUITS, {**_COMMON, "take": (3, 5, "all"), "trumps": ("s", "d", "h", "c")}
    ),
}


@dataclass(frozen=True)
class Rules:
    """A table: the game, its size and every house rule. `Rules.of` checks them and builds one.

    Attributes:
        game: `kryt` or `svoi`.
        players: The number of seats.
        max_moves: The move limit, at which a game ends unfinished.
        ranks: How many of the highest ranks are in the deck, from 2 to 9.
        old_pile: Whether the pile `stays` or is `removed` when a seat goes out on a beating card.
        take: How many cards a take picks up from a plain card, a trump and the trump ace.
        hand_size: In `kryt`, the cards that are dealt and refilled to. It is None in `svoi`.
        trumps: In `svoi`, each seat's trump suit. It is None in `kryt`, where a card is turned.
    """

    game: str
    players: int
    max_moves: int
    ranks: int
    old_pile: str
    take: tuple[TakeCount, ...]
    hand_size: int | None = None
    trumps: tuple[str, ...] | None = None

    @classmethod
    def of(cls, game: str, players: int | None = None, /, **house: Any) -> "Rules":
        """The rules of `game` for `players` seats, with house rules as keywords."""
        game = game_name(game)
        variant = GAMES[game]
        if players is None:
            players = variant.default_players
        players = whole(f"players in {game}", players, 2, variant.max_players)
        house = {key.lower(): value for key, value in house.items()}
        for key in house.keys() - variant.defaults.keys():
            raise KozyriError(_unknown(key, game))

        chosen = {**variant.defaults, **house}
        chosen["max_moves"] = as_count("max_moves", chosen["max_moves"], 1, MAX_MOVES)
        chosen["ranks"] = as_count("ranks", chosen["ranks"], 2, RANKS)
        chosen["old_pile"] = _old_pile(chosen["old_pile"])
        chosen["take"] = _take(chosen["take"])
        if "trumps" in chosen:
            chosen["trumps"] = _trumps(house.get("trumps", variant.defaults["trumps"][:players]))
            if len(chosen["trumps"]) != players:
                raise KozyriError(f"trumps must list one suit for each of the {players} seats")
        if "hand_size" in chosen:
            size = chosen["hand_size"] = as_count("hand_size", chosen["hand_size"], 2, CARDS)
            if players * size >= SUITS * chosen["ranks"]:
                raise KozyriError(
                    f"{players} players with hand_size {size} leave no card to turn "
                    f"in a deck of {SUITS * chosen['ranks']} (ranks={chosen['ranks']})"
                )
        return cls(game, players, **chosen)

    @property
    def house(self) -> dict[str, Any]:
        """Every house rule of this game as plain data, fit for JSON and for keywords."""
        values = {key: getattr(self, key) for key in GAMES[self.game].defaults}
        return {key: list(v) if isinstance(v, tuple) else v for key, v in values.items()}

    @property
    def cards(self) -> tuple[int, ...]:
        """The numbers of the cards in use."""
        return tuple(card for card in range(CARDS) if card % RANKS >= RANKS - self.ranks)

    def to_dict(self) -> dict[str, Any]:
        """The keys under which every stored format records its rules."""
        return {"game": self.game, "players": self.players, "rules": self.house}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Rules":
        return cls.of(data["game"], data["players"], **data["rules"])

    @property
    def unusual(self) -> list[str]:
        """The house rules that differ from the usual ones, as in `hand_size=6`."""
        usual = _usual_house(self.game, self.players)
        return [f"{key}={value}" for key, value in self.house.items() if value != usual[key]]

    def __str__(self) -> str:
        return ", ".join([self.game, f"{self.players} players", *self.unusual])


@functools.cache
def _usual_house(game: str, players: int) -> Mapping[str, Any]:
    """It is kept because loading a checkpoint may compare hundreds of tables with it."""
    return Rules.of(game, players).house


def game_name(name: object) -> str:
    """The short name of a game that is given short or in full, in any case."""

    def letters(text: object) -> str:
        return re.sub(r"[\W_\u02b9\u02bc]", "", str(text).lower())

    for short, variant in GAMES.items():
        if letters(name) in (short, letters(variant.title)):
            return short
    raise KozyriError(f"unknown game {brief(name)}; {suggest(name, GAMES)}")


def _unknown(key: str, game: str) -> str:
    """The message for a keyword that is no house rule of this game.

    Public functions pass their spare keywords on as house rules, so it may be a misspelt argument.
    """
    house = list(GAMES[game].defaults)
    if owners := [name for name, other in GAMES.items() if key in other.defaults]:
        return f"{game} has no house rule {brief(key)}; it belongs to {owners[0]}"
    if receiver := _receiver_of(key):
        name, known = receiver[0], [*receiver[1], *house]
        if not set(difflib.get_close_matches(key, known, n=1)) & set(house):
            return f"{name} has no argument {brief(key)}; {suggest(key, known)}"
    return f"{game} has no house rule {brief(key)}; {suggest(key, house)}"


def _receiver_of(key: str) -> tuple[str, list[str]] | None:
    """The name and arguments of the function of ours that a user gave this keyword, if any."""
    found = None
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if not frame.f_globals.get("__name__", "").startswith("kozyri."):
            break
        arguments, _, spare, values = inspect.getargvalues(frame)
        keywords = map(str.lower, values.get(spare or "", ()))
        if frame.f_code is not Rules.of.__code__ and key in keywords:
            name = frame.f_code.co_qualname.removesuffix(".__init__")
            found = name, [argument for argument in arguments if argument != "self"]
    return found


def _old_pile(value: object) -> str:
    if not isinstance(value, str) or value.lower() not in ("stays", "removed"):
        raise KozyriError(f"old_pile must be 'stays' or 'removed', not {brief(value)}")
    return value.lower()


def _take(value: object) -> tuple[TakeCount, ...]:
    def parse(item: object) -> TakeCount | None:
        if isinstance(item, str) and item.lower() == "all":
            return "all"
        number = as_integer(read_count(item))
        return number if number is not None and number > 0 else None

    if isinstance(value, Sequence) and not isinstance(value, str) and len(value) == 3:
        counts = tuple(count for count in map(parse, value) if count is not None)
        if len(counts) == 3:
            return counts
    raise KozyriError(
        "take must list three counts (plain, trump, trump ace), each a positive number or 'all', "
        f"as in [1, 3, all], not {brief(value)}"
    )


def _trumps(value: object) -> tuple[str, ...]:
    if not isinstance(value, Sequence) or isinstance(value, str):
        raise KozyriError(f"trumps must be a list of suits, as in [s, d], not {brief(value)}")
    spellings = {
        spelling: suit
        for forms in (SUIT_NAMES, SUIT_SIGNS, SUIT_WORDS)
        for spelling, suit in zip(forms, SUIT_NAMES, strict=True)
    }
    suits: list[str] = []
    for item in value:
        suit = spellings.get(str(item).lower())
        if suit is None:
            raise KozyriError(f"trumps has the unknown suit {brief(item)}; choose from c, d, h, s")
        if suit in suits:
            raise KozyriError(f"trumps names {suit!r} twice: seats cannot share a trump")
        suits.append(suit)
    return tuple(suits)
