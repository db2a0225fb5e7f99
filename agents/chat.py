"""A language model's settings. They follow `llm:` in a spec, as in `qwen3:8b,temperature=0.6`."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..support.arguments import as_count, one_of, read_number
from ..support.errors import KozyriError, brief, suggest
from ..support.files import read_text

_MAX_PROMPT_BYTES = 200_000
_LIMITS = "max_tokens", "max_completion_tokens"
_HOW_ASKED = re.compile(
    r",\s*(max[_-](completion[_-])?tokens|retries|timeout|service|models)\s*=\s*[\w.-]+",
    re.IGNORECASE,
)

PROMPT_VERSION = 1  # Raise it whenever the instructions, the rules' text or `turn.text` change.
INSTRUCTIONS = """\
You are playing a card game. These are its rules.

{rules}

You will be shown all that you know of the game, and your legal moves. You may reason first. \
End your reply with one line that names your move and nothing else, as in

Move: Kd

or

Move: take"""


@dataclass(frozen=True)
class ModelSettings:
    """The model, and how it is asked."""

    model: str
    prompt: str = INSTRUCTIONS
    attempts: int = 3  # answers that it may give for one move
    retries: int = 7  # of one call that the service fails
    timeout: float = 600.0
    service: str = ""  # It names the service in place of its address.
    models: str = "one"  # With `any`, the service may report another model than before.
    sampling: dict[str, Any] = field(default_factory=dict)  # sent as it is, with each call

    @property
    def limit(self) -> float:
        """The most tokens that a reply may have."""
        return float(min(self.sampling.get(key, math.inf) for key in _LIMITS))

    @classmethod
    def parse(cls, text: str) -> "ModelSettings":
        model, *assignments = (part.strip() for part in text.split(","))
        if not model or "=" in model:
            raise KozyriError("name a model after llm:, as in llm:gpt-4o-mini")
        given: dict[str, Any] = {}
        for assignment in filter(None, assignments):
            key, equals, value = (part.strip() for part in assignment.partition("="))
            if not equals:
                raise KozyriError(
                    f"llm:{model} has {brief(assignment)} where a setting belongs, as in "
                    "temperature=0.5; commas separate settings"
                )
            if (key := key.lower().replace("-", "_")) not in _READERS:
                hint = suggest(key, _READERS)
                raise KozyriError(f"llm:{model} has no setting {brief(key)}; {hint}")
            given[key] = _READERS[key](key, value)
        sampling = {key: given.pop(key) for key in _SAMPLING if key in given}
        return cls(model, **given, sampling=sampling)


def without_call_settings(text: str) -> str:
    """Text whose specs have lost the settings that cannot change a whole reply, such as limits."""
    return _HOW_ASKED.sub("", text)


def _count(low: int, high: int) -> Callable[[str, str], int]:
    return lambda key, value: as_count(key, value, low, high)


def _number(low: float, high: float) -> Callable[[str, str], float]:
    def read(key: str, value: str) -> float:
        number = read_number(value)
        if not (isinstance(number, float) and math.isfinite(number) and low <= number <= high):
            raise KozyriError(f"{key} must be a number from {low} to {high}, not {brief(value)}")
        return number

    return read


def _word(key: str, value: str) -> str:
    """Services differ in the words that they know, so it is theirs to refuse one."""
    if not value.isalpha():
        raise KozyriError(f"{key} must be a word such as low or high, not {brief(value)}")
    return value.lower()


def _name(key: str, value: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", value, re.ASCII):
        raise KozyriError(f"{key} must be a short name of letters and digits, not {brief(value)}")
    return value


def _prompt(_: str, value: str) -> str:
    text = "\n".join(read_text(Path(value).expanduser(), _MAX_PROMPT_BYTES).splitlines()).strip()
    if "move:" not in text.lower():
        raise KozyriError(f"the prompt in {value} must ask for a last line such as Move: Kd")
    return text


_SAMPLING: dict[str, Callable[[str, str], Any]] = {
    "temperature": _number(0, 2),
    "reasoning_effort": _word,
    **dict.fromkeys(_LIMITS, _count(1, 10**7)),
}
_READERS = _SAMPLING | {
    "prompt": _prompt,
    "attempts": _count(1, 20),
    "retries": _count(0, 100),
    "timeout": _number(0.01, 86_400),
    "service": _name,
    "models": lambda key, value: one_of(key, value.lower(), ("one", "any")),
}
