"""The errors that a user can cause, and the checks that most entry points share."""

import difflib
import operator
import reprlib
from collections.abc import Collection, Iterable
from typing import Any


class KozyriError(ValueError):
    """Bad input. The message names the cause; the command line prints it and exits with 2."""

    report: Any = None  # on what was done before it, if anything


class IllegalActionError(KozyriError):
    """An action that the rules forbid. The game is left as it was."""


class AgentError(KozyriError):
    """A user's agent raised an exception or chose an illegal action."""

    row: int | None = None  # of the batch, if it is known
    agent: str | None = None  # its name in the match, if it was seated in one


def brief(value: object) -> str:
    """A repr that is short enough for a message, whatever the value."""
    if isinstance(value, int) and value.bit_length() > 128:
        return f"a {value.bit_length()}-bit number"
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 80
    return shortener.repr(value)


def printable(text: str, keep: str = "") -> str:
    """Escape control characters, other than those in `keep`, so text cannot drive a terminal."""
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def suggest(word: object, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, or else all of them."""
    choices = list(choices)
    nearest = difflib.get_close_matches(str(word).lower(), choices, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """One of some lower-case words, given in any case."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise KozyriError(f"unknown {name} {brief(value)}; {suggest(value, choices)}")
    return value.lower()


def as_integer(value: Any) -> int | None:
    """The value of a Python, NumPy or torch integer; None for anything else, booleans too."""
    try:
        return None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        return None


def whole(name: str, value: object, low: int = 0, high: int | None = None) -> int:
    """`value` as an int, refused unless it is a whole number from `low` to `high`."""
    number = as_integer(value)
    if number is None or number < low or (high is not None and number > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
        raise KozyriError(f"{name} must be a whole number {span}, not {brief(value)}")
    return number
