"""Choosing a command's table: what the user names, and the rest from the agents' own tables."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..engine.rules import Rules, game_name
from ..support.errors import KozyriError, brief
from ..support.machine import command_line

USUAL = "usual"  # Among house rules, it asks for the usual value of each that is not named.


class Home(NamedTuple):
    """The tables that an agent was made for, and whether it can play at other sizes too."""

    name: str
    tables: Sequence[Rules]
    any_size: bool = False


def choose_table(
    homes: Sequence[Home], game: str | None, players: int | None, house: Mapping[str, Any]
) -> Rules:
    """The first table that all the homes have, once the parts that are named are put in."""
    house = {key.lower(): value for key, value in house.items()}
    if not isinstance(usual := house.pop(USUAL, False), bool):
        raise KozyriError(f"{USUAL} is true or false, not {brief(usual)}")
    if game is not None:  # An agent of another game is refused when it is built.
        homes = [home for home in homes if home.tables[0].game == game_name(game)]
    if not homes:
        return Rules.of("kryt" if game is None else game, players, **house)
    for home in homes:
        if home.tables[0].game != homes[0].tables[0].game:
            raise KozyriError(f"{_both(homes[0], home)}, so they cannot meet")

    homes = [home._replace(tables=_changed(home.tables, players, house, usual)) for home in homes]
    others = [set(home.tables) for home in homes[1:]]
    for table in homes[0].tables:
        if all(table in own for own in others):
            return table
    raise KozyriError(_disagreement(homes))


def _changed(
    tables: Sequence[Rules], players: int | None, house: Mapping[str, Any], usual: bool
) -> list[Rules]:
    """The tables with the named parts put in. At each size, those that change least are kept."""
    game, changes = tables[0].game, {}
    for old in tables:
        size, kept = Rules.of(game, old.players if players is None else players).players, old.house
        if size != old.players:
            kept.pop("trumps", None)  # It has a suit for each seat.
        with contextlib.suppress(KozyriError):
            new = Rules.of(game, size, **{**({} if usual else kept), **house})
            differing = sum(new.house[key] != value for key, value in kept.items())
            changes[old, new] = size != old.players, differing
    if not changes:  # What is named is at fault, or else its own deck is too small for it.
        return [Rules.of(game, tables[0].players if players is None else players, **house)]
    least: dict[int, tuple[bool, int]] = {}
    for (_, new), change in changes.items():
        least[new.players] = min(change, least.get(new.players, change))
    return [new for (_, new), change in changes.items() if change == least[new.players]]


def _both(first: Home, second: Home) -> str:
    return f"{first.name} plays {first.tables[0]}, and {second.name} plays {second.tables[0]}"


def _disagreement(homes: Sequence[Home]) -> str:
    """Two agents that differ, and the options that seat everyone at the table of each."""
    first = homes[0]
    second = next(home for home in homes if first.tables[0] not in home.tables)
    parts = [_parts(home.tables[0]) for home in homes]
    disputed = [key for key in parts[0] if any(own[key] != parts[0][key] for own in parts)]
    choices = [
        f"for that of {name}, write {_options(tables[0], disputed)}"
        for name, tables, _ in (first, second)
        if all(h.any_size or tables[0].players in {t.players for t in h.tables} for h in homes)
    ]
    if not choices:
        return f"{_both(first, second)}, so they cannot meet"
    return f"{_both(first, second)}. Name the table: {'; '.join(choices)}"


def _parts(table: Rules) -> dict[str, Any]:
    return {"players": table.players, **table.house}


def _options(table: Rules, keys: Sequence[str]) -> str:
    words, keywords = [], []
    for key in keys:
        value = _parts(table)[key]
        written = json.dumps(value, separators=(",", ":")).replace('"', "")
        words += ["--players", written] if key == "players" else ["--rule", f"{key}={written}"]
        keywords.append(f"{key}={value!r}")
    return f"{command_line(words)} (in Python, {', '.join(keywords)})"
