"""The first start, beside an earlier release: python benchmarks/first_minute.py [--rounds N]

It is the CPU time of a job with an empty cache, and then that of the same job with a full one.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import releases
from timing import ratio, spread

JOBS = {
    "kozyri rank": ["rank champion greedy --deals 3"],
    # A short run needs the same compiled code as a long one.
    "make demo": [
        "train quick total_moves=1 evaluation.deals=2 --out RUN",
        "rank RUN greedy random --deals 5",
    ],
}


def seconds(job: str, folder: Path, cache: str) -> float:
    """The CPU time of a job, with the package that Python finds from this folder."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": cache, "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as run:
        before = os.times()
        for line in JOBS[job]:
            words = [run if word == "RUN" else word for word in line.split()]
            command = [sys.executable, "-m", "kozyri", *words]
            subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
        after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def cold_and_warm(job: str, folder: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as cache:
        return seconds(job, folder, cache), seconds(job, folder, cache)


def compare(rounds: int) -> None:
    with releases.checkout(releases.PLAIN_NUMBA) as release:
        subprocess.run([sys.executable, "-m", "compileall", "-q", release], check=True)
        for job in JOBS:
            found = [
                (*cold_and_warm(job, releases.TODAY), *cold_and_warm(job, release))
                for _ in range(rounds)
            ]
            now, warm_now, then, warm_then = zip(*found, strict=True)
            for name, cold, warm in (
                ("now", now, warm_now),
                (releases.PLAIN_NUMBA, then, warm_then),
            ):
                print(f"{job}, {name}: {spread(cold, '.1f')} s cold, {spread(warm, '.1f')} s warm")
            ratio("cold, then / now", then, now, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    compare(parser.parse_args().rounds)
