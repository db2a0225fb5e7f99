"""Earlier releases, taken from this clone's history, to measure today's code against."""

import contextlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

LATEST = "7fc9e50"
PLAIN_NUMBA = "7316736"  # The first start is held to this release, which used plain `njit` too.
_ROOT = Path(__file__).parent.parent
TODAY = _ROOT / "docs"  # From this folder, Python finds the installed package.

# Each script calls `lap` with the work that it has done since the last call. They use only public
# names, so they run on either release.
_LAP = """
import os, sys, time, kozyri
start = time.process_time()

def lap(done):
    global start
    print(done / (time.process_time() - start), flush=True)
    if not sys.stdin.readline():
        os._exit(0)
    start = time.process_time()
"""
BATCH = """
import numpy as np

batch, random, script = kozyri.batch_env(sys.argv[1], seed=0), np.random.default_rng(0), []
masks = batch.reset(seed=0).action_mask
for _ in range(100):
    script.append((masks * (1 + random.random(masks.shape))).argmax(axis=1))
    masks = batch.step(script[-1]).action_mask
while True:
    batch.reset(seed=0)
    for actions in script:
        step = batch.step(actions)  # As in the usual loop, the last step is held meanwhile.
    lap(len(script) * batch.num_envs)
"""
# `%` fills in the worlds for each observation, and whether they have weights. A release without
# `GameBatch` samples one game at a time, and takes no weights.
SAMPLING = """
import numpy as np

game, (worlds, has_weights) = sys.argv[1], %r
batch, random = kozyri.batch_env(game, num_envs=4096 // worlds, seed=0), np.random.default_rng(0)
step = batch.reset()
for _ in range(10):
    masks = step.action_mask
    step = batch.step((masks * (1 + random.random(masks.shape))).argmax(axis=1))
weights = random.exponential(size=(*step.rewards.shape, 36)) if has_weights else None
while hasattr(kozyri, "GameBatch"):
    for seed in range(10):
        kozyri.GameBatch.sample(step.observation, game, worlds=worlds, seed=seed, weights=weights)
    lap(10 * 4096)
while True:
    for seed in range(200):
        kozyri.sample_game(step.observation[seed %% batch.num_envs], game, seed=seed)
    lap(200)
"""
PETTINGZOO = f"""
sys.path.append({str(Path(__file__).parent)!r})
import environments, random

env = kozyri.env(sys.argv[1])
while True:
    env.reset(seed=0)
    random.seed(0)
    lap(sum(environments.random_game(env) for _ in range(20)))
"""
TRAINING = """
moves = [-1]

def after_batch(learner):
    moves.append(learner.moves)
    lap(moves[-1] - moves[-2])

kozyri.Ppo.after_batch = after_batch
kozyri.fit(sys.argv[1], out=sys.argv[2], device="cpu", evaluation={"points": 1})
"""
RANKING = """
while True:
    kozyri.rank(["champion"] * 2, sys.argv[1], 2, deals=500, seed=0)
    lap(1000)
"""
# `%` fills in the options of PPO. Each lap has another network: a checkpoint of one short run.
EXACT = """
import itertools, pathlib

os.chdir(sys.argv[2])
pathlib.Path("own.py").write_text('''
from torch import nn

class Own(nn.Sequential):
    def __init__(self, inputs, players):
        layers = nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
        super().__init__(*layers, nn.Linear(128, 37 + players))

    def forward(self, x):
        return super().forward(x).split(37, dim=1)
''')
tiny = {"ranks": 2, "hand_size": 2, "max_moves": 16}
config = {"game": sys.argv[1], "rules": tiny, "ppo": %r, "evaluation": {"points": 1}}
run = kozyri.fit(config, "run", total_moves=200_000, checkpoint_every=1, progress=False)
for checkpoint in itertools.cycle(run.checkpoints):
    kozyri.exploit(checkpoint, method="exact", trust_code=True, **tiny)
    lap(1)
"""


@contextlib.contextmanager
def checkout(commit: str) -> Iterator[Path]:
    """A folder that has that commit as the package `kozyri`."""
    command = ["git", "archive", "--prefix=kozyri/", commit]
    archive = subprocess.run(command, cwd=_ROOT, capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        yield Path(folder)


def side_by_side(folder: Path, script: str, game: str, rounds: int) -> list[list[float]]:
    """The rates of a script's laps in CPU time: today's, and those of the checkout in `folder`.

    The two take turns on one core, so that the machine's drift does not favour either.
    """
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    options["env"] = {**os.environ, "OMP_NUM_THREADS": "1"}
    with contextlib.ExitStack() as stack:
        servers = []
        for place in (TODAY, folder):
            run = stack.enter_context(tempfile.TemporaryDirectory())
            command = [sys.executable, "-c", _LAP + script, game, run]
            servers.append(stack.enter_context(subprocess.Popen(command, cwd=place, **options)))
        for server in servers:
            server.stdout.readline()  # The first lap includes starting and compiling.
            if hasattr(os, "sched_setaffinity"):
                os.sched_setaffinity(server.pid, [min(os.sched_getaffinity(0))])
        rates: list[list[float]] = [[], []]
        for _ in range(rounds):
            for server, found in zip(servers, rates, strict=True):
                print(file=server.stdin, flush=True)
                found.append(float(server.stdout.readline()))
    return [found[rounds // 4 :] for found in rates]
