"""Thin adapters over the engine: PettingZoo, batches, Gymnasium, SB3 and OpenSpiel."""

from typing import Any

from ..engine.rules import Rules
from ..support.errors import KozyriError


def openspiel_game(game: str, players: int | None = None, **rules: Any) -> Any:
    """A `pyspiel.Game` with the same 37 actions. It needs the extra `openspiel`.

    It has chance nodes for the deal, cloning and resampling, and `state.turn()` gives what our
    agents take. Use OpenSpiel's Python algorithms: its C++ ISMCTS cannot resample a Python game.

    An information state, as a string or a tensor, is all that a seat has seen since the deal. The
    tensor grows with `max_moves`, so set a small one: the default gives 37,343 values for two.

    | Part | Shape | Content |
    |---|---|---|
    | `observation` | (size,) | the seat's observation |
    | `seat` | (players,) | 1 for the seat's number |
    | `dealt` | (36,) | 1 for each card of its first hand |
    | `drawn` | (36,) | 1/36 for the cards of its first refill, 2/36 for the second, and so on |
    | `moves` | (`max_moves`, 37) | a row for each move so far, with 1 for its action |

    An observer with `public_info=False` has the seat's `hand` in place of `observation`, and no
    `moves`. One that asks for the cards of all seats, or of none, is refused.

    Args:
        game: `kryt` or `svoi`.
        players: 2 to 11 in `kryt`, where the default is 2. 2 to 4 in `svoi`, where it is 4.
        **rules: House rules.
    """
    table = Rules.of(game, players, **rules)
    try:  # OpenSpiel is optional, so this function must exist without it.
        from .openspiel import load
    except ModuleNotFoundError as error:
        raise KozyriError(f"{error}: install kozyri with its extra, '.[openspiel]'") from error
    return load(table)
