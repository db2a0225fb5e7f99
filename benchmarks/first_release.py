"""The trainer of commit 8cd1df2, taken from this clone's history, to measure today's against."""

import contextlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

COMMIT = "8cd1df2"
_ROOT = Path(__file__).parent.parent

# Trains on two batches for each line that it reads, and answers with moves a second of CPU time.
_SERVER = """
import sys, time, torch
{imports}
torch.set_num_threads(1)
learner = PpoLearner(load_config(sys.argv[1], dict(device="cpu")), Team(){opponents})
learner.deal()
for _ in sys.stdin:
    moves, start = learner.moves, time.process_time()
    for _ in range(2):
        learner.train_batch(0.1)
    print((learner.moves - moves) / (time.process_time() - start), flush=True)
"""
_THEN = _SERVER.format(
    imports="from kozyri.train.ppo import PpoLearner, Team\n"
    "from kozyri.train.resolve import load_config",
    opponents="",
)
_NOW = _SERVER.format(
    imports="from kozyri.train.learners.ppo import PpoLearner, Team\n"
    "from kozyri.train.config.resolve import load_config",
    opponents=", {}",
)


@contextlib.contextmanager
def checkout() -> Iterator[Path]:
    """A folder that has that commit as the package `kozyri`."""
    command = ["git", "archive", "--prefix=kozyri/", COMMIT]
    archive = subprocess.run(command, cwd=_ROOT, capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        yield Path(folder)


def side_by_side(
    folder: Path, game: str, same_config: bool = True, rounds: int = 40
) -> tuple[list[float], list[float]]:
    """Moves a second today and then, on that commit's config or each on its own.

    The two take turns on one core, so that the machine's drift does not favour either.
    """
    config, rates = folder / "kozyri" / "configs" / f"{game}.yaml", ([], [])
    today = config if same_config else game
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", _NOW, today], cwd=_ROOT / "docs", **pipes) as now,
        subprocess.Popen([sys.executable, "-c", _THEN, config], cwd=folder, **pipes) as then,
    ):
        for server in (now, then) if hasattr(os, "sched_setaffinity") else ():
            os.sched_setaffinity(server.pid, [min(os.sched_getaffinity(0))])
        for _ in range(rounds):
            for server, found in zip((now, then), rates, strict=True):
                print(file=server.stdin, flush=True)
                found.append(float(server.stdout.readline()))
    return rates[0][rounds // 4 :], rates[1][rounds // 4 :]  # the first include start-up
