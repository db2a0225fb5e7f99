"""Checking what users pass: counts and numbers as people write them, and words from a list."""

import numbers
import operator
import re
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from .errors import KozyriError, brief, suggest

_COUNT = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?) ?([kmbg]?)")
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,.])\d{3}(?:\1\d{3})+|(?:[\s'\u2019]\d{3})+)")
ONE_GROUP = re.compile(r"[1-9]\d{0,2}[,.]\d{3}")  # thousands to some people, a fraction to others


class Dotted(float):
    """A number written like 500.000, which is fine as a fraction and ambiguous as a count."""


def read_count(value: object) -> object:
    """Read `1e6`, `200_000`, `10M` or `1,000,000` as an int. Other values are left as they are."""
    text = f"{value:.3f}" if isinstance(value, Dotted) else value
    if isinstance(text, str):
        text = text.strip().lower()
        if ONE_GROUP.fullmatch(text):
            head, tail = text[:-4], text[-3:]
            raise KozyriError(
                f"{text} is ambiguous: write {head}_{tail} for thousands, or else {head}"
            )
        if _GROUPED.fullmatch(text):
            text = re.sub(r"\D", "", text)
        if len(text) < 100 and (found := _COUNT.fullmatch(text.replace("_", ""))):
            exact = Decimal(found[1]) * _SCALES[found[2]]
            return int(exact) if exact == exact.to_integral_value() else value
    elif as_integer(value) is None and isinstance(value, numbers.Real):
        return int(float(value)) if not isinstance(value, bool) and value % 1 == 0 else value
    return value


def as_count(name: str, value: object, low: int = 0, high: int | None = None) -> int:
    """`value` as an int, however it is written, refused unless it is from `low` to `high`."""
    try:
        number = read_count(value)
    except KozyriError as error:
        raise KozyriError(f"{name}: {error}") from None
    return whole(name, number, low, high)


def read_number(value: object) -> object:
    """Read a number in quotes as a float. Other values are left as they are."""
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"\s*[+-]?\d+,\d+(e[+-]?\d+)?\s*", value):
        raise KozyriError(
            f"{brief(value)} has a comma: write a decimal point, as in {value.replace(',', '.')}"
        )
    try:
        return float(value)
    except ValueError:
        return value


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
