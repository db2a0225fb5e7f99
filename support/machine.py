"""What depends on the machine: whether work fits in its memory, and its shell's quoting."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import psutil

from .errors import KozyriError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_fits(work: str, needed: int, advice: str) -> None:
    """Refuse `work` if it needs more bytes of memory than the machine or its container has."""
    present = psutil.virtual_memory().total
    if _CONTAINER_LIMIT.is_file() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        present = min(present, int(limit))
    if needed > present:
        raise KozyriError(
            f"{work} would need about {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{present / 1e9:,.1f} GB; {advice}"
        )


def command_line(words: Sequence[str]) -> str:
    """Join words as this system's shell reads them. Windows' `cmd` knows no single quotes."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
