"""Real processes, real signals, and ranks that talk over loopback alone."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import TINY, weights_of

import kozyri

CONFIG = {**TINY, "pool": {"opponents": {"self": 1, "past": 1}, "snapshot_every": 700}}
CONFIG["ppo"] = {**TINY["ppo"], "network": "gru"}  # it has the most to carry from batch to batch

# The real command, except that it sends itself a signal at a chosen call.
SCRIPT = """
import atexit, glob, os, sys
import safetensors.torch
from kozyri.cli.app import main
from kozyri.train.learners import Trainer

where, call, number, rank = os.environ["MISHAP"].split()
owner = {"fsync": os, "train_batch": Trainer}[where]
real, calls = getattr(owner, where), []

def hooked(*arguments):
    calls.append(where)
    if len(calls) == int(call) and os.environ.get("RANK", "0") == rank:
        os.kill(os.getpid(), int(number))
    result = real(*arguments)
    if "RANK" in os.environ:
        learner = arguments[0].learner
        states = [state for each in learner.optimizers for state in each.state.values()]
        moments = [state[key] for state in states for key in sorted(state)]
        weights = [*learner.network.parameters(), *learner.critic.parameters()]
        tensors = dict(enumerate([*weights, *moments]))
        tensors = {str(number): tensor for number, tensor in tensors.items()}
        safetensors.torch.save_file(tensors, f"rank-{os.environ['RANK']}")
    return result

@atexit.register
def name_the_threads_left():
    print([open(path).read() for path in glob.glob("/proc/self/task/*/comm")], file=sys.stderr)

setattr(owner, where, hooked)
main()
"""


def start(mishap, *launcher, **environment):
    Path("config.yaml").write_text(json.dumps(CONFIG))
    Path("script.py").write_text(SCRIPT)
    command = [sys.executable, *launcher, "script.py", "train", "config.yaml", "--out", "run"]
    environment = {**os.environ, "MISHAP": mishap, "GLOO_SOCKET_IFNAME": loopback(), **environment}
    return subprocess.Popen(
        [*command, "--resume"], env=environment, stderr=subprocess.PIPE, text=True
    )


def finish(process):
    try:
        return process.communicate(timeout=200)[1], process.returncode
    finally:
        process.kill()


def loopback():
    return next(name for _, name in socket.if_nameindex() if name.startswith("lo"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def test_run_that_is_killed_again_and_again_ends_with_the_same_weights():
    def kill(where, call, number=signal.SIGKILL):
        return finish(start(f"{where} {call} {number:d} 0"))

    assert kill("fsync", 2)[1] == -signal.SIGKILL  # while the config is written
    assert not kozyri.Run("run").checkpoints
    assert kill("fsync", 6)[1] == -signal.SIGKILL  # while the second resume state is written
    assert list(Path("run").glob(".*.partial"))
    for number in (signal.SIGTERM, signal.SIGINT):
        before = Path("run/resume.state").read_bytes()
        errors, status = kill("train_batch", 1, number)
        assert status == 128 + number
        assert "--resume" in errors
        assert "Traceback" not in errors
        assert Path("run/resume.state").read_bytes() != before

    resumed, whole = kozyri.fit("run", resume=True), kozyri.fit(CONFIG, "whole")
    assert np.array_equal(weights_of(resumed), weights_of(whole))
    assert resumed.metrics().index.equals(whole.metrics().index)


def test_killed_rank_ends_the_run_and_torchrun_resumes_it(monkeypatch):
    monkeypatch.setitem(CONFIG["ppo"], "ranks_meet", "batch")
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    ranks = [start(f"train_batch 3 {signal.SIGKILL:d} 1", RANK=r, **meeting) for r in "01"]
    (errors, status), (_, killed) = map(finish, ranks)
    assert (status, killed) == (2, -signal.SIGKILL)
    assert "lost contact" in errors
    assert len(kozyri.Run("run").checkpoints) == 2

    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    errors, status = finish(start("train_batch 0 0 0", *torchrun, f"--master-port={free_port()}"))
    assert status == 0, errors
    assert "pt_gloo" not in errors, "a thread that outlives Python can abort the process"
    assert kozyri.Run("run").metrics().index[-1] >= CONFIG["total_moves"]
    first, second = (safetensors.numpy.load_file(f"rank-{rank}") for rank in "01")
    assert all(np.array_equal(first[name], second[name]) for name in first)
    state = safetensors.numpy.load_file("run/resume.state")
    assert not np.array_equal(state["rank/0/games/hands"], state["rank/1/games/hands"])


AVERAGE = """
import torch
from kozyri.train.learners.team import join_team

team = join_team()
values = torch.tensor([6.0 * team.rank, 1.0])
team.average([values])
print([*values.tolist(), *map(int, team.agree(7, team.rank))])
"""


@pytest.mark.parametrize(("size", "mean"), [(2, 3.0), (3, 6.0)])
def test_every_rank_gets_the_mean(size, mean):
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": str(size)}
    environment = {**os.environ, **meeting, "GLOO_SOCKET_IFNAME": loopback()}
    command = [sys.executable, "-c", AVERAGE]
    ranks = [
        subprocess.Popen(command, env={**environment, "RANK": str(rank)}, stdout=subprocess.PIPE)
        for rank in range(size)
    ]
    try:
        assert [json.loads(r.communicate(timeout=200)[0]) for r in ranks] == [
            [mean, 1, 1, 0]
        ] * size
    finally:
        for rank in ranks:
            rank.kill()


REINFORCE = """
import os, safetensors.torch, torch, kozyri

class Reinforce(kozyri.Learner):
    def setup(self):
        self.optimizer, self.seen = torch.optim.Adam(self.network.parameters()), []

    def learn(self):
        batch = self.games.play(self.network, self.options.steps)
        self.seen.append(batch.slots.sum())
        chosen = self.network(batch).log_probabilities.gather(1, batch.slots[:, None])[:, 0]
        loss = -(chosen * (batch.lambda_returns(1)[:, 0] + sum(self.seen) / 1e4)).mean()
        self.update(loss, [self.optimizer])
        if os.environ["RANK"] == "1":  # the ranks need not keep in step
            self.update(self.network(batch).values.mean(), [self.optimizer])

    def after_batch(self):
        safetensors.torch.save_file(self.network.state_dict(), "rank-" + os.environ["RANK"])
"""
TWICE = """
import kozyri

config = {"game": "kryt", "algorithm": "mine.py:Reinforce", "total_moves": 1500}
config["learner"] = {"hidden": [8], "games": 8, "steps": 16}
config["evaluation"] = {"points": 1, "deals": 1}
kozyri.fit(config, "whole", progress=False)
kozyri.fit(config, "parts", progress=False, callback=lambda row: row["moves"] < 500)
kozyri.fit(config, "parts", progress=False, resume=True)
"""


def test_users_algorithm_stays_alike_on_all_ranks_and_resumes_exactly():
    Path("mine.py").write_text(REINFORCE)
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    environment = {**os.environ, **meeting, "GLOO_SOCKET_IFNAME": loopback()}
    options = {"stderr": subprocess.PIPE, "text": True}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", TWICE], env={**environment, "RANK": rank}, **options
        )
        for rank in "01"
    ]
    assert [finish(rank) for rank in ranks] == [("", 0)] * 2
    first, second = (safetensors.numpy.load_file(f"rank-{rank}") for rank in "01")
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert np.array_equal(weights_of("parts"), weights_of("whole"))
