"""Cards and actions, by number and by name.

A card's number is `9 * suit + rank`. Actions 0 to 35 play that card, and action 36 takes.
"""

import re
import unicodedata
from collections.abc import Iterable

from ..support.arguments import as_integer
from ..support.errors import KozyriError, brief

RANK_NAMES = "6789TJQKA"
SUIT_NAMES = "cdhs"
SUIT_SIGNS = "♣♦♥♠"
SUIT_WORDS = ("clubs", "diamonds", "hearts", "spades")

RANKS = 9
SUITS = 4
CARDS = 36
ACE = 8
TAKE = 36
ACTIONS = 37
NO_CARD = -1

ACTION_NAMES = (*(rank + suit for suit in SUIT_NAMES for rank in RANK_NAMES), "take")

_NUMBERS = {name.lower(): number for number, name in enumerate(ACTION_NAMES)}
# Filled and hollow suit signs, and the selectors that phones add to make them emoji.
_PLAIN = str.maketrans(SUIT_SIGNS + "♧♢♡♤", SUIT_NAMES * 2, "\ufe0e\ufe0f")
_ONE_WORD = re.compile(r"[\W_]*+([^\W_]++)[\W_]*+")


def find_action(name: str) -> int | None:
    """The action as people type it (`Th`, `10♥`, `take`), ignoring punctuation, or None."""
    if (number := _NUMBERS.get(name.lower())) is not None:
        return number
    text = "".join(unicodedata.normalize("NFKC", name).lower().translate(_PLAIN).split())
    word = _ONE_WORD.fullmatch(text)
    return _NUMBERS.get(word[1].replace("10", "t")) if word else None


def as_action(move: object) -> int | None:
    """The number of a move that is given by name or by number, legal or not; None if neither."""
    return find_action(move) if isinstance(move, str) else as_integer(move)


def parse_card(card: object) -> int:
    """The number of a card that is given by name or by number."""
    number = as_action(card)
    if number is None or not 0 <= number < CARDS:
        raise KozyriError(f"unknown card {brief(card)}: write rank then suit, as in 6c, Td or As")
    return number


def names(actions: Iterable[int]) -> tuple[str, ...]:
    return tuple(ACTION_NAMES[action] for action in actions)


def members(bits: int) -> list[int]:
    """The numbers in a bit set, lowest first."""
    bits = int(bits)
    return [number for number in range(bits.bit_length()) if bits >> number & 1]
