"""Finding checkpoints: in a run folder, and among the bundled champions."""

from pathlib import Path

from ..engine.rules import Rules
from ..support.errors import KozyriError, brief

CHECKPOINTS = "checkpoints"
SUFFIX = ".safetensors"
_CHAMPIONS = Path(__file__).with_name("champions")


def checkpoint_path(run: Path, moves: int) -> Path:
    return run / CHECKPOINTS / f"{moves:012}{SUFFIX}"


def checkpoints_in(run: Path) -> list[Path]:
    """The checkpoints of a run folder, oldest first."""
    found = (path for path in (run / CHECKPOINTS).glob(f"*{SUFFIX}") if path.stem.isdecimal())
    return sorted(found, key=lambda path: int(path.stem))


def find_checkpoint(path: Path) -> Path:
    """The file itself, or the newest checkpoint of a run folder."""
    if not path.exists():
        raise KozyriError(f"there is no run folder or checkpoint at {path}")
    if not path.is_dir():
        return path
    if not (saved := checkpoints_in(path)):
        raise KozyriError(f"{path} is not a run folder, or has no checkpoint yet")
    return saved[-1]


def generations() -> list[str]:
    """The generations of champions, oldest first. The first never changes."""
    return sorted((folder.name for folder in _CHAMPIONS.glob("[0-9]*")), key=int)


def champion_tables(generation: str = "*") -> list[tuple[str, int]]:
    """The games and table sizes that have a champion."""
    stems = (path.stem.split("-") for path in _CHAMPIONS.glob(f"{generation}/*{SUFFIX}"))
    return sorted({(game, int(players)) for game, players in stems})


def find_champion(rules: Rules, generation: str | None = None) -> Path:
    """The champion of a generation, or else the latest one for this table."""
    if generation is not None and generation not in generations():
        known = ", ".join(f"champion:{number}" for number in generations())
        raise KozyriError(f"there is no champion of generation {brief(generation)}, only {known}")
    for number in [generation] if generation else reversed(generations()):
        if (path := _CHAMPIONS / number / f"{rules.game}-{rules.players}{SUFFIX}").exists():
            return path
    tables = ", ".join(f"{game} with {n}" for game, n in champion_tables(generation or "*"))
    raise KozyriError(
        f"there is no champion for {rules.game} with {rules.players} players, only for {tables}"
    )
