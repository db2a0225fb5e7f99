"""The errors that a user can cause, and the parts that their messages share."""

import difflib
import reprlib
from collections.abc import Iterable
from typing import Any


class KozyriError(ValueError):
    """Bad input, such as an unknown name, an impossible table or a damaged file.

    It is a `ValueError`, whose message names the cause. The command line prints the message and
    exits with 2.

    Attributes:
        report: The result of the work that was done before the error, or None.
    """

    report: Any = None

    def __str__(self) -> str:
        return printable(super().__str__(), keep="\n")  # It may quote a name from a user's file.


class IllegalActionError(KozyriError):
    """An action that the rules forbid. The game is left as it was.

    The message names the rule and the legal actions. In a batch it names the row, and no game
    changes.
    """


class AgentError(KozyriError):
    """An agent raised an exception or chose an illegal action.

    A ranking stops at it, so that a bug is never recorded as a loss. The message names the deal
    and the position.

    Attributes:
        row: The row of the batch in which it happened, or None if that is not known.
        agent: The agent's name in the match, or None if it was not seated in one.
    """

    row: int | None = None
    agent: str | None = None


def declined(error: BaseException | None) -> str | None:
    """Why an agent will not play a table, from the error in building it. None means a bug."""
    while isinstance(error, AgentError):
        error = error.__cause__
    return str(error) if type(error) in (KozyriError, NotImplementedError) else None


def brief(value: object) -> str:
    """A repr that is short enough for a message, whatever the value."""
    if isinstance(value, int) and value.bit_length() > 128:
        return f"a {value.bit_length()}-bit number"
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 80
    return shortener.repr(value)


def printable(text: str, keep: str = "") -> str:
    """Escape control characters, other than those in `keep`, so text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def suggest(word: object, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest choice, or else all of them."""
    choices = list(choices)
    nearest = difflib.get_close_matches(str(word).lower(), choices, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
