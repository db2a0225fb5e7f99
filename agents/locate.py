"""Finding checkpoints: in a run folder, and among the bundled networks."""

import os
from dataclasses import replace
from pathlib import Path

from ..engine.rules import GAMES, Rules
from ..support.errors import KozyriError, brief

CHECKPOINTS = "checkpoints"
SUFFIX = ".safetensors"
_CHAMPIONS = Path(__file__).with_name("champions")
_PANEL = Path(__file__).with_name("panel")
# Where the second generation measures no worse than the third, under its own rules.
_SECOND_IS_BEST = {("kryt", 2), ("kryt", 3), ("kryt", 4), ("svoi", 2)}
_LONG_ENOUGH = 200  # of a move limit, for that still to hold


def checkpoint_path(run: Path, moves: int) -> Path:
    return run / CHECKPOINTS / f"{moves:012}{SUFFIX}"


def checkpoints_in(run: Path) -> list[Path]:
    """The checkpoints of a run folder, oldest first."""
    found = (path for path in (run / CHECKPOINTS).glob(f"*{SUFFIX}") if path.stem.isdecimal())
    return sorted(found, key=lambda path: int(path.stem))


def find_checkpoint(path: Path) -> Path:
    """The file itself, or the newest checkpoint of a run folder."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise KozyriError(f"there is no run folder or checkpoint at {path}")
    if not path.is_dir():
        return path
    if not (saved := checkpoints_in(path)):
        raise KozyriError(f"{path} is not a run folder, or has no checkpoint yet")
    return saved[-1]


def generations() -> list[str]:
    """The generations of champions, oldest first. None ever changes."""
    return sorted((folder.name for folder in _CHAMPIONS.glob("[0-9]*")), key=int)


def champion_tables(generation: str = "*") -> list[tuple[str, int]]:
    """The games and table sizes that have a champion."""
    tables = ((game, n) for game, about in GAMES.items() for n in range(2, about.max_players + 1))
    return [table for table in tables if _champion_file(generation, *table)]


def find_champion(rules: Rules, generation: str | None = None) -> Path:
    """The champion of a generation, or else the strongest one for this table."""
    if generation is None:
        second = (rules.game, rules.players) in _SECOND_IS_BEST and _plays_as_usual(rules)
        generation = "2" if second else "3"
    if generation not in generations():
        known = ", ".join(f"champion:{number}" for number in generations())
        raise KozyriError(f"there is no champion of generation {brief(generation)}, only {known}")
    if path := _champion_file(generation, rules.game, rules.players):
        return path
    tables = ", ".join(f"{game} with {n}" for game, n in champion_tables(generation))
    raise KozyriError(
        f"there is no champion for {rules.game} with {rules.players} players, only for {tables}"
    )


def find_panelist(rules: Rules, name: str) -> Path:
    """A network of the benchmark's panel. Each plays all the tables of its game."""
    return _PANEL / f"{name}-{rules.game}{SUFFIX}"


def _champion_file(generation: str, game: str, players: int) -> Path | None:
    """A file that names no table size plays them all."""
    names = f"{generation}/{game}-{players}{SUFFIX}", f"{generation}/{game}{SUFFIX}"
    return next((path for name in names for path in _CHAMPIONS.glob(name)), None)


def _plays_as_usual(rules: Rules) -> bool:
    """Whether its house rules differ from the default ones only in what hardly bears on play."""
    usual = Rules.of(rules.game, rules.players)
    limit = usual.max_moves if rules.max_moves >= _LONG_ENOUGH else rules.max_moves
    same = replace(rules, trumps=usual.trumps, max_moves=limit)
    return usual == (replace(same, old_pile=usual.old_pile) if rules.players == 2 else same)
