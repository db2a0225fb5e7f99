"""Refusing work that cannot fit, before the machine starts to swap."""

from pathlib import Path

import psutil

from .errors import KozyriError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_fits(work: str, needed: int, advice: str) -> None:
    present = psutil.virtual_memory().total
    if _CONTAINER_LIMIT.is_file() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        present = min(present, int(limit))
    if needed > present:
        raise KozyriError(
            f"{work} would need about {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{present / 1e9:,.1f} GB; {advice}"
        )
