"""Launchers' signals, file systems without locks, and a job's own limit on memory."""

import errno
import os
import signal
import socket
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALLEST, TINY, posix_only, weights_of
from warm import Process

import kozyri
from kozyri.support import locks, machine
from kozyri.train.config.resolve import load_config
from kozyri.train.fit import train
from kozyri.train.trainer import Trainer

pytestmark = posix_only
CONFIG = {**TINY, "checkpoint_every": "1M"}
JOBS = {
    "fit": lambda: kozyri.fit(CONFIG, "s/base/seed-0", resume=True),
    "sweep": lambda: kozyri.sweep(CONFIG, "s", seeds=1).runs[0],
}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return weights_of(kozyri.fit(CONFIG, tmp_path_factory.mktemp("runs") / "whole"))


@pytest.fixture
def handle():
    before = {number: signal.getsignal(number) for number in signal.valid_signals()}
    changed = []
    yield lambda number, handler: (changed.append(number), signal.signal(number, handler))
    for number in changed:
        signal.signal(number, before[number])


def signal_in_batches(monkeypatch, *numbers):
    """The signals come in the second batch, the fourth and so on."""
    real, left = Trainer.train_batch, [each for number in numbers for each in (0, number)]

    def train_batch(trainer, progress):
        if left and (number := left.pop(0)):
            signal.raise_signal(number)
        return real(trainer, progress)

    monkeypatch.setattr(Trainer, "train_batch", train_batch)


@pytest.mark.parametrize("job", JOBS)
def test_launchers_handlers_run_once_the_run_is_saved(job, monkeypatch, handle, unbroken):
    saved = []

    def note(*_):
        saved.append(kozyri.Run("s/base/seed-0").moves)

    handle(signal.SIGTERM, note)
    handle(signal.SIGUSR2, lambda *_: (note(), sys.exit(144)))
    signal_in_batches(monkeypatch, signal.SIGTERM, signal.SIGUSR2, signal.SIGTERM)
    with pytest.raises(SystemExit, match="144"):
        JOBS[job]()
    assert np.array_equal(weights_of(JOBS[job]()), unbroken)
    assert 0 < saved[0] < saved[1] < saved[2] < 4000
    assert signal.getsignal(signal.SIGTERM) is note


def test_run_goes_on_after_a_handler_without_resume_and_an_ignored_signal_stays_so(
    monkeypatch, handle, unbroken
):
    handle(signal.SIGUSR1, lambda *_: None)
    handle(signal.SIGUSR2, signal.SIG_IGN)
    signal_in_batches(monkeypatch, signal.SIGUSR1, signal.SIGUSR2)
    assert np.array_equal(weights_of(kozyri.fit(CONFIG, "run")), unbroken)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of such a handler")
def test_signal_that_dumps_the_stack_still_does():
    code = f"""
import faulthandler, signal, kozyri
faulthandler.register(signal.SIGUSR1)
kozyri.fit({SMALLEST}, callback=lambda _: signal.raise_signal(signal.SIGUSR1))
signal.raise_signal(signal.SIGUSR1)
"""
    done = Process(code).finish()
    assert done.status == 0 and done.err.count("most recent call first") > 1


def test_sweeps_worker_stops_between_logged_points():
    (stop := Path("stop")).touch()
    with pytest.raises(KeyboardInterrupt):
        train(
            load_config(CONFIG, {"total_moves": 10**12}),
            Path("run"),
            True,
            False,
            stop=stop,
        )
    assert kozyri.Run("run").moves


def test_submitit_requeues_a_preempted_sweep_which_goes_on(unbroken):
    import submitit

    class Job(submitit.helpers.Checkpointable):
        def __call__(self, config):
            if not Path("s").exists():
                real = Trainer.train_batch

                def preempted(trainer, progress):  # SLURM sends these two, in this order.
                    if progress > 0.3:
                        signal.raise_signal(signal.SIGTERM)
                        signal.raise_signal(signal.SIGUSR2)
                    return real(trainer, progress)

                Trainer.train_batch = preempted
            before = kozyri.Run("s/base/seed-0").moves
            return before, kozyri.sweep(config, "s", seeds=1).runs

    executor = submitit.LocalExecutor("logs")
    executor.update_parameters(timeout_min=60)
    job = executor.submit(Job(), CONFIG)
    before, (run,) = job.result()
    assert 0 < before < 4000 and np.array_equal(weights_of(run), unbroken)


HOLDER = """
import errno, fcntl, os, pathlib, socket, sys, time
from kozyri.support import locks
from kozyri.train.folder import claim

def flock(*_):
    raise OSError(errno.ENOSYS, "no locks")

fcntl.flock, socket.gethostname, locks._LEASE_SECONDS = flock, lambda: "another-node", 1.0
with claim(pathlib.Path("run"), resume=True):
    time.sleep(100)
"""


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK])
def no_locks(request, monkeypatch):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(locks, "_LEASE_SECONDS", 1.0)


@pytest.mark.parametrize("no_locks", [errno.ENOLCK], indirect=True)
def test_without_locks_a_run_is_held_until_its_holder_on_another_node_dies(no_locks):
    holder = Process(HOLDER)
    try:
        deadline = time.monotonic() + 60
        while not Path("run/run.json").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        with pytest.raises(kozyri.KozyriError, match="is in use"):
            kozyri.fit(SMALLEST, "run", resume=True)
    finally:
        os.kill(holder.pid, signal.SIGKILL)
        holder.finish()
    assert socket.gethostname() not in Path("run/.lock.lease").read_text().split()
    assert kozyri.fit(SMALLEST, "run", resume=True).moves
    assert not list(Path("run").glob(".lock*"))


@pytest.mark.parametrize("no_locks", [errno.ENOSYS], indirect=True)
def test_run_that_has_lost_its_lease_writes_nothing_more(no_locks, monkeypatch):
    def take_over(_):
        Path("run/.lock.lease").unlink()
        logged.append(Path("run/metrics.jsonl").read_text())

    monkeypatch.setattr(locks, "_LEASE_SECONDS", 600.0)
    logged = []
    with pytest.raises(kozyri.KozyriError, match="took over"):
        kozyri.fit(CONFIG, "run", callback=take_over)
    assert [Path("run/metrics.jsonl").read_text()] == logged and not kozyri.Run("run").moves


def test_without_locks_the_other_jobs_run(no_locks):
    class First:
        identity = "first"

        def move(self, turn):
            assert list(Path().glob(".*.lease"))
            return turn.legal_moves[0]

    assert kozyri.collect([First], games=1, out="games.parquet", max_moves=4).games == 1
    assert kozyri.league("l", ["greedy", "random"], deals=1, max_moves=4).games_played
    options = {"vs": "random", "deals": 1, "max_moves": 4, "journal": "j"}
    assert kozyri.rank([First], **options) == kozyri.rank([First], **options, max_calls=0)
    assert not list(Path().rglob(".*lease*"))


GB = 2**30


@pytest.mark.parametrize(
    ("groups", "files", "variables"),
    [
        ("0::/", {"memory.max": GB}, {}),
        (
            "0::/slurm/job/task",
            {"slurm/job/memory.max": GB, "slurm/job/task/memory.max": "max"},
            {},
        ),
        ("3:cpu:/\n4:memory:/job/step", {"memory/job/memory.limit_in_bytes": GB}, {}),
        ("", {}, {"SLURM_MEM_PER_NODE": 1024}),
        ("", {}, {"SLURM_MEM_PER_CPU": 256, "SLURM_CPUS_ON_NODE": 4}),
    ],
)
def test_jobs_own_limit_on_memory_is_heeded(groups, files, variables, monkeypatch):
    for name, value in {"own": groups, **files}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{value}\n" * bool(value))
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(machine, "_GROUPS", Path())
    monkeypatch.setattr(machine, "_OWN_GROUPS", Path("own"))
    machine.check_fits("this", GB, "")
    with pytest.raises(kozyri.KozyriError, match=r"this job is limited to 1\.1 GB"):
        kozyri.fit(SMALLEST, ppo={"games": 4000, "steps": 500})
