"""Configs of the first release: counts whose bounds it did not enforce, and its bundled values."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

_ALWAYS_SAVED = {"game", "players", "rules", "algorithm", "seed", "start_from", "pool", "device"}
# The least and most with which such a run could finish.
_COULD_RUN = {
    "keep_checkpoints": (1, 10**15),
    "threads": (1, 10**5),
    "epochs": (1, 10**7),
    "minibatch": (1, 10**15),
    "snapshots": (1, 10**15),
    "points": (1, 10**15),
    "deals": (1, 10**9),
}
_FIRST_TOTALS = {"kryt": 18_000_000, "svoi": 16_000_000}
_FIRST_KEYS = {
    "ppo.learn_from": 1.0,
    "ppo.learning_rate": [6e-3, 0],
    "ppo.entropy": [0.05, 0.01],
    "ppo.minibatch": 2048,
    "ppo.ranks_meet": "minibatch",
}


def excused(data: dict[str, Any], faults: list[Any]) -> Iterator[tuple[tuple[str, ...], int]]:
    """The place and value of each fault that is to be let through."""
    if data.get("version") == 1 and data.keys() >= _ALWAYS_SAVED:
        for fault in faults:
            low, high = _COULD_RUN.get(fault["loc"][-1] if fault["loc"] else "", (1, 0))
            if type(fault["input"]) is int and low <= fault["input"] <= high:
                yield fault["loc"], fault["input"]


def with_value(section: Any, place: tuple[str, ...], value: object) -> Any:
    """A copy of a config with one value changed, and not checked."""
    key, *rest = place
    inner = with_value(getattr(section, key), tuple(rest), value) if rest else value
    return section.model_copy(update={key: inner})


def retuned(name: str, run: Path) -> dict[str, Any]:
    """Overrides that make a bundled config what it was when the run, or its seeds, began."""
    files = run / "run.json", *run.glob("seed-*/run.json")
    is_first = any(f.is_file() and b'"kozyri_version": "0.1.' in f.read_bytes() for f in files)
    return (
        {"total_moves": _FIRST_TOTALS[name], **_FIRST_KEYS}
        if is_first and name in _FIRST_TOTALS
        else {}
    )
