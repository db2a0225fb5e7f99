"""Earlier releases, taken from this clone's history, to measure today's code against."""

import contextlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

FIRST, LATEST = "8cd1df2", "7316736"
_ROOT = Path(__file__).parent.parent

# Each script defines `work`, which returns the moves that it has made.
TRAINING = """
import torch
from kozyri.train.config.resolve import load_config

torch.set_num_threads(1)
config = load_config(sys.argv[1], {"device": "cpu"})
try:
    from kozyri.train import learners
except ImportError:
    from kozyri.train.trainer import Trainer

    trainer = Trainer(config)
else:
    build = getattr(learners, "Trainer", None) or learners.build_learner
    trainer = build(config, learners.Team(), {})
trainer.deal()

def work():
    before = trainer.moves
    for _ in range(2):
        trainer.train_batch(trainer.moves / config.total_moves)
    return trainer.moves - before
"""
RANDOM_PLAY = f"""
sys.path.append({str(Path(__file__).parent)!r})
import environments, kozyri

env = kozyri.env(sys.argv[1])
env.reset(seed=0)

def work():
    return sum(environments.random_game(env) for _ in range(30))
"""
ARENA = """
import kozyri

def work():
    return kozyri.rank(["champion:2"] * 2, deals=int(sys.argv[1]) // 2).deals * 2
"""
_SERVER = """
for _ in sys.stdin:
    start = time.process_time()
    print(work() / (time.process_time() - start), flush=True)
"""


@contextlib.contextmanager
def checkout(commit: str) -> Iterator[Path]:
    """A folder that has that commit as the package `kozyri`."""
    command = ["git", "archive", "--prefix=kozyri/", commit]
    archive = subprocess.run(command, cwd=_ROOT, capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        yield Path(folder)


def seconds_to_rank(folder: Path, rounds: int) -> tuple[list[float], list[float]]:
    """Of the whole command, today and in the checkout in `folder`, once its code is compiled."""
    command = [sys.executable, "-m", "kozyri", "rank", "champion", "greedy", "--deals", "3"]
    seconds: tuple[list[float], list[float]] = [], []
    for _ in range(rounds + 1):
        for place, found in zip((_ROOT / "docs", folder), seconds, strict=True):
            start = time.perf_counter()
            subprocess.run(command, cwd=place, capture_output=True, check=True)
            found.append(time.perf_counter() - start)
    return seconds[0][1:], seconds[1][1:]


def side_by_side(
    folder: Path, script: str, argument: str, rounds: int = 40
) -> tuple[list[float], list[float]]:
    """The rate of a script's `work` in CPU time, today and in the checkout in `folder`.

    The two take turns on one core, so that the machine's drift does not favour either.
    """
    command = [sys.executable, "-c", f"import sys, time\n{script}{_SERVER}", argument]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    options["env"], rates = {**os.environ, "OMP_NUM_THREADS": "1"}, ([], [])
    with (
        subprocess.Popen(command, cwd=_ROOT / "docs", **options) as now,
        subprocess.Popen(command, cwd=folder, **options) as then,
    ):
        for server in (now, then) if hasattr(os, "sched_setaffinity") else ():
            os.sched_setaffinity(server.pid, [min(os.sched_getaffinity(0))])
        for _ in range(rounds):
            for server, found in zip((now, then), rates, strict=True):
                print(file=server.stdin, flush=True)
                found.append(float(server.stdout.readline()))
    return rates[0][rounds // 4 :], rates[1][rounds // 4 :]  # the first include start-up
