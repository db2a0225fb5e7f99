"""The errors that a user can cause, and the checks that most entry points share."""

import difflib
import reprlib
from collections.abc import Iterable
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
