"""What depends on the machine: whether work fits in its memory, and its shell's quoting."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from .errors import KozyriError

_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def check_fits(work: str, needed: int, advice: str) -> None:
    """Refuse `work` if it needs more bytes of memory than the machine has, or the job may use."""
    total = psutil.virtual_memory().total
    present = min([total, *filter(None, _job_limits())])
    if needed > present:
        owner = "this machine has" if present == total else "this job is limited to"
        raise KozyriError(
            f"{work} would need about {needed / 1e9:,.1f} GB of memory, and {owner} "
            f"{present / 1e9:,.1f} GB; {advice}"
        )


def _job_limits() -> Iterator[int]:
    """In bytes, or 0 for none. A scheduler may use a control group, `ulimit` or its own watch."""
    for line in _read(_OWN_GROUPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):  # in versions 2 and 1
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            group = Path(name.lstrip("/"))
            for each in (group, *group.parents):  # SLURM limits the job, of which this is a task.
                yield _count(_read(_GROUPS / controllers / each / file))
    if hasattr(psutil, "RLIMIT_AS"):
        for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA):
            yield max(psutil.Process().rlimit(kind)[0], 0)
    names = "MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"
    on_node, for_each_cpu, cpus = (_count(os.environ.get(f"SLURM_{name}", "")) for name in names)
    yield (on_node or for_each_cpu * cpus) * 2**20


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8", "replace")
    except OSError:
        return ""


def _count(text: str) -> int:
    return int(text) if text.strip().isdecimal() else 0


def command_line(words: Sequence[str]) -> str:
    """Join words as this system's shell reads them. Windows' `cmd` knows no single quotes."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
