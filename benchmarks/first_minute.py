"""Compile time, today and in the latest release: python benchmarks/first_minute.py [--rounds N]

It is the CPU time of a job with an empty cache, less that of the same job straight afterwards.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import releases
from timing import ratio, spread

ROOT = Path(__file__).parent.parent
EXAMPLE = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[0]
# `make demo` with a short run, which needs the same kernels as a long one.
DEMO = "train quick total_moves=1 evaluation.deals=2 --out", "rank greedy random --deals 5"


def seconds(job: str, folder: Path, cache: str) -> float:
    """Of CPU time, with the package that Python finds from this folder."""
    with tempfile.TemporaryDirectory() as run:
        demo = [["-m", "kozyri", *line.split(), run] for line in DEMO]
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache, "OMP_NUM_THREADS": "1"}
        before = os.times()
        for arguments in demo if job == "make demo" else [["-c", EXAMPLE]]:
            command = [sys.executable, *arguments]
            subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
        after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def compile_seconds(job: str, folder: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        return seconds(job, folder, cache) - seconds(job, folder, cache)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    rounds = parser.parse_args().rounds
    with releases.checkout(releases.LATEST) as release:
        subprocess.run([sys.executable, "-m", "compileall", "-q", release], check=True)
        for job in ("the README's example", "make demo"):
            places = ROOT / "docs", release
            pairs = [[compile_seconds(job, place) for place in places] for _ in range(rounds)]
            now, then = zip(*pairs, strict=True)
            print(f"{job}: {spread(now, '.1f')} s, and {spread(then, '.1f')} at {releases.LATEST}")
            ratio("then / now", then, now, 2)
