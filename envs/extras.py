"""The adapters whose libraries are optional."""

from typing import Any

from ..engine.rules import Rules
from ..support.errors import KozyriError


def openspiel_game(game: str, players: int | None = None, **rules: Any) -> Any:
    """`kryt` or `svoi` as a `pyspiel.Game` with the same 37 actions. House rules are keywords."""
    table = Rules.of(game, players, **rules)
    try:
        from .openspiel import load
    except ModuleNotFoundError as error:
        raise KozyriError(f"{error}: install kozyri with its extra, '.[openspiel]'") from error
    return load(table)
