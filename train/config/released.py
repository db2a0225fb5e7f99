"""Configs of earlier releases: counts whose bounds were not enforced, and bundled values."""

import re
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


def begun_before(folder: Path, minor: int) -> bool:
    """Whether a release before 0.`minor` began this run, or one of these seeds or of this sweep."""
    files = (file for depth in range(3) for file in folder.glob("*/" * depth + "run.json"))
    found = (re.search(rb'"kozyri_version": "0\.(\d{1,9})\.', file.read_bytes()) for file in files)
    return any(version and int(version[1]) < minor for version in found)
