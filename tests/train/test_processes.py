"""Real processes, real signals, and ranks that talk over loopback alone."""

import json
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import KILL, KILLED, TINY, WINDOWS, weights_of
from warm import MAIN, Process

import kozyri

CONFIG = {**TINY, "pool": {"opponents": {"self": 1, "past": 1}, "snapshot_every": 700}}
CONFIG["ppo"] = {**TINY["ppo"], "network": "gru"}  # it has the most to carry from batch to batch

# The real command, except that it sends itself a signal at a chosen call.
SCRIPT = """
import atexit, glob, os, signal, sys
import safetensors.torch
from kozyri.cli.app import main
from kozyri.train.trainer import Trainer

where, call, number, rank = os.environ["MISHAP"].split()
owner = {"fsync": os, "train_batch": Trainer}[where]
real, calls = getattr(owner, where), []

def hooked(*arguments):
    calls.append(where)
    if len(calls) == int(call) and os.environ.get("RANK", "0") == rank:
        os.kill(os.getpid(), 9) if number == "9" else signal.raise_signal(int(number))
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
TRAIN = "train", "config.yaml", "--out", "run", "--resume"

# On each rank, a batch takes as many seconds as the rank's number and one.
TIMED = """
import os, kozyri, kozyri.train.fit
from kozyri.train.trainer import Trainer

now, real = [0], Trainer.train_batch

def train_batch(trainer, progress):
    now[0] += int(os.environ["RANK"]) + 1
    print(progress)
    return real(trainer, progress)

Trainer.train_batch, kozyri.train.fit.working_seconds = train_batch, lambda: now[0]
kozyri.fit("config.yaml", "run", total_seconds=2.5, progress=False)
"""


@pytest.fixture(autouse=True)
def files(monkeypatch):
    Path("config.yaml").write_text(json.dumps(CONFIG))
    Path("script.py").write_text(SCRIPT)
    monkeypatch.setenv("USE_LIBUV", "0")  # torch's builds for Windows lack it
    if not WINDOWS:
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", loopback)


def on_ranks(size, code, *arguments, **environment):
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": str(size)}
    ranks = [Process(code, *arguments, RANK=str(r), **meeting, **environment) for r in range(size)]
    return [rank.finish() for rank in ranks]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def test_run_that_is_killed_again_and_again_ends_with_the_same_weights():
    def kill(where, call, number=KILL):
        return Process(SCRIPT, *TRAIN, MISHAP=f"{where} {call} {number:d} 0").finish()

    assert kill("fsync", 4).status == KILLED  # while the config is written
    assert not kozyri.Run("run").checkpoints
    assert kill("fsync", 6).status == KILLED  # while the second resume state is written
    assert list(Path("run").glob(".*.partial"))
    for number in (signal.SIGTERM, signal.SIGINT):
        before = Path("run/resume.state").read_bytes()
        stopped = kill("train_batch", 1, number)
        assert stopped.status == 128 + number
        assert "--resume" in stopped.err
        assert "Traceback" not in stopped.err
        assert Path("run/resume.state").read_bytes() != before

    resumed, whole = kozyri.fit("run", resume=True), kozyri.fit(CONFIG, "whole")
    assert np.array_equal(weights_of(resumed), weights_of(whole))
    assert resumed.metrics().index.equals(whole.metrics().index)


def test_ranks_go_by_the_leaders_clock():
    for rank in on_ranks(2, TIMED):
        assert (rank.status, rank.out.split()[1:]) == (0, ["0.0", "0.4", "0.8"]), rank.err


# The leader measures for longer than the ranks otherwise wait for each other.
SLOW = """
import datetime, time, kozyri, torch.distributed
from kozyri.train import fit

def measure(loop, real=fit._TrainingLoop._measure_exploitability):
    loop.trainer.distributed.total(0)
    torch.distributed.group.WORLD.set_timeout(datetime.timedelta(seconds=2))
    real(loop)
    torch.distributed.group.WORLD.set_timeout(datetime.timedelta(minutes=10))

fit._TrainingLoop._measure_exploitability = measure
fit.exploitability = lambda _: time.sleep(3) or 7.0
table = {"game": "svoi", "players": 2, "rules": {"ranks": 2, "max_moves": 4}, "total_moves": 1}
keys = {"ppo.network": "mlp", "evaluation.exploitability": True}
kozyri.fit("config.yaml", "run", progress=False, **table, **keys)
"""


def test_ranks_wait_for_as_long_as_the_leader_measures():
    assert [(rank.status, rank.err) for rank in on_ranks(2, SLOW)] == [(0, "")] * 2
    assert kozyri.Run("run").metrics()["evaluation/exploitability"].tolist() == [7]


def test_killed_rank_ends_the_run_and_torchrun_resumes_it():
    config = {**CONFIG, "ppo": {**CONFIG["ppo"], "ranks_meet": "batch"}}
    Path("config.yaml").write_text(json.dumps(config))
    leader, killed = on_ranks(2, SCRIPT, *TRAIN, MISHAP=f"train_batch 3 {KILL} 1")
    assert (leader.status, killed.status) == (2, KILLED)
    assert "lost contact" in leader.err
    assert len(kozyri.Run("run").checkpoints) == 2

    options = "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    torchrun = "from torch.distributed.run import main; main()"
    done = Process(torchrun, *options, "script.py", *TRAIN, MISHAP="train_batch 0 0 0").finish()
    assert done.status == 0, done.err
    assert "pt_gloo" not in done.err, "a thread that outlives Python can abort the process"
    assert kozyri.Run("run").metrics().index[-1] >= CONFIG["total_moves"]
    first, second = (safetensors.numpy.load_file(f"rank-{rank}") for rank in "01")
    assert all(np.array_equal(first[name], second[name]) for name in first)
    state = safetensors.numpy.load_file("run/resume.state")
    assert not np.array_equal(state["rank/0/games/hands"], state["rank/1/games/hands"])


AVERAGE = """
import torch
from kozyri.train.distributed import join_ranks

ranks = join_ranks()
values = torch.tensor([6.0 * ranks.rank, 1.0])
own, wider = torch.tensor([1.0 * ranks.rank]), torch.full([1 + ranks.rank], 1.0 * ranks.rank)
ranks.average_common({"values": values, f"of {ranks.rank}": own, "wider": wider})
print([*values.tolist(), own.item() - ranks.rank, wider[0].item() - ranks.rank])
"""


@pytest.mark.parametrize(("size", "mean"), [(2, 3.0), (3, 6.0)])
def test_every_rank_gets_the_mean(size, mean):
    assert [json.loads(rank.out) for rank in on_ranks(size, AVERAGE)] == [[mean, 1, 0, 0]] * size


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
    assert [(rank.err, rank.status) for rank in on_ranks(2, TWICE)] == [("", 0)] * 2
    first, second = (safetensors.numpy.load_file(f"rank-{rank}") for rank in "01")
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert np.array_equal(weights_of("parts"), weights_of("whole"))


REPLACING = """
import copy, os, torch, kozyri

class Replacing(kozyri.Ppo):
    def setup(self):
        self.slow, self.heads = copy.deepcopy(self.network).requires_grad_(False), {}

    def after_batch(self):
        for module in (self.critic, *(head for name, head in self.heads.items() if name == "all")):
            mine = torch.cat([weight.detach().flatten() for weight in module.parameters()])
            torch.distributed.all_gather(both := [mine.clone(), mine.clone()], mine)
            assert both[0].equal(both[1])
        self.heads.setdefault("all", torch.nn.Linear(2, 2))
        if os.environ["RANK"] == "1":
            self.slow = copy.deepcopy(self.network).requires_grad_(False)
            self.heads["own"] = torch.nn.Linear(3, 3)
            self.own = torch.optim.Adam(self.heads["own"].parameters())
            self.update(self.heads["own"].bias.sum(), self.own)
            if self.moves > 2000 and os.environ.get("FAIL"):
                raise ZeroDivisionError

def fit(out, **options):
    return kozyri.fit("config.yaml", out, algorithm=Replacing, checkpoint_every="1M", **options)

fit("whole")
try:
    os.environ["FAIL"] = "yes"
    fit("parts")
except kozyri.KozyriError as error:
    print(error)
del os.environ["FAIL"]
fit("parts", resume=True)
"""


def test_ranks_average_what_they_share_and_save_when_one_fails():
    for rank in on_ranks(2, REPLACING):
        assert rank.status == 0, rank.err
        assert "ZeroDivisionError" in rank.out and "last good state" in rank.out
    assert np.array_equal(weights_of("parts"), weights_of("whole"))


def test_several_seeds_train_on_all_ranks_and_a_mistake_stops_them_all():
    code = "import kozyri.cli.train; kozyri.cli.train._DEALS = 2; " + MAIN
    command = "train", "config.yaml", "total_moves=1", "--seeds", 2, "--out", "many"
    leader, other = on_ranks(2, code, *command)
    assert (leader.status, other.status, other.out) == (0, 0, "")
    assert "Over 2 seeds" in leader.out
    assert "rank/1/random" in safetensors.numpy.load_file("many/seed-1/resume.state")
    for rank in on_ranks(2, code, *command, "ppo.clip=0.1", "--resume"):
        assert (rank.status, "ppo.clip was 0.2" in rank.err) == (2, True)
