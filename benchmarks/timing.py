"""Running one measurement in a fresh process on given cores, and summing up repeats."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def rate(work: Callable[[], int], seconds: float = 1.5) -> float:
    """Moves a second of `work`, which returns the moves that it made. The first call warms up."""
    work()
    moves, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        moves += work()
    return moves / elapsed


def isolated(function: str, *arguments: Any, cores: int = 1, **environment: str) -> Any:
    """The result of `module.function(*arguments)`, with no other library loaded beside it."""
    module = function.partition(".")[0]
    code = (
        "import json, os\n"
        "if hasattr(os, 'sched_setaffinity'):\n"
        f"    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}])\n"
        f"import {module}\n"
        f"print(json.dumps({function}(*{arguments!r})))"
    )
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu", **environment}
    command, here = [sys.executable, "-c", code], Path(__file__).parent
    done = subprocess.run(command, cwd=here, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{function} failed. Is the `peers` extra installed?\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def spread(values: Sequence[float], form: str = ",.0f") -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def ratio(name: str, ours: Sequence[float], theirs: Sequence[float], target: float) -> None:
    """Each round's pair was measured back to back, so drift in the machine cancels."""
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    verdict = "met" if statistics.median(ratios) >= target else "MISSED"
    print(f"{name}: {spread(ratios, '.2f')} times; target {target}: {verdict}", flush=True)
