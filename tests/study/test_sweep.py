import json
import re
import signal
import threading
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import TINY, weights_of

import kozyri

QUICK = {**TINY, "total_moves": 700, "rules": {"max_moves": 30}}
NETWORKS = """
import os, torch

class Dies(torch.nn.Module):
    def __init__(self, inputs, players):
        os._exit(3)
"""


@pytest.fixture(autouse=True)
def config():
    Path("tiny.yaml").write_text(json.dumps(QUICK))


def stamps(folder):
    return {file: file.stat().st_mtime_ns for file in Path(folder).rglob("*.safetensors")}


def test_only_what_is_missing_is_trained(cli):
    first = cli(
        "sweep", "tiny.yaml", "seed=5", "--vary", "ppo.clip=[0.1, 0.2]", "--seeds", 1, "--out", "s"
    )
    assert "2 runs, of which 2 to train" in first.err
    before = stamps("s")
    alone = kozyri.fit(QUICK, "alone", seed=5, ppo={"clip": 0.1})
    assert np.array_equal(weights_of("s/ppo.clip=0.1/seed-5"), weights_of(alone))

    vary = "--vary", "ppo.hidden=[[16], [8]]", "--vary", "ppo.clip=[0.2, 1e-1]"
    cli("sweep", "tiny.yaml", "seed=5", *vary, "--seeds", 2, "--out", "s", "--json", "s.json")
    result = json.loads(Path("s.json").read_text())
    assert (len(result["runs"]), result["trained"]) == (8, 6)
    assert before.items() <= stamps("s").items()
    assert kozyri.Run("s/ppo.hidden=8,ppo.clip=0.2/seed-6").config.ppo.hidden == (8,)

    refused = cli("sweep", "tiny.yaml", "seed=5", "ppo.steps=8", *vary, "--out", "s", status=2)
    assert "ppo.steps was 16 and is now 8" in refused.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--vary", "ppo.clip=[0.1, 7]"], "with ppo.clip=7"),
        (["--vary", "ppo.clpi=[0.1]"], "did you mean 'clip'"),
        (["--vary", "ppo.clip=0.1"], "needs a list"),
        (["--vary", "ppo.clip=[]"], "needs a list"),
        (["--vary", "ppo.clip=[0.1, 1e-1]"], "are the same config"),
        (["--vary", "ppo.clip=[0.1]", "--vary", "ppo.clip=[0.2]"], "varied twice"),
        (["ppo.clip=0.3", "--vary", "ppo.clip=[0.1]"], "both varied and set"),
        (["--vary", "seed=[1, 2]"], "--seeds"),
        (["--vary", "ppo.clip=[0.1, 0.2]", "--seeds", "1e9"], "the limit is 1,000"),
    ],
)
def test_mistake_is_refused_before_any_run(cli, arguments, cause):
    assert cause in cli("sweep", "tiny.yaml", *arguments, "--out", "s", status=2).err
    assert not Path("s").exists()


def test_failed_runs_do_not_stop_the_rest_and_workers_change_nothing(cli):
    Path("nets.py").write_text(NETWORKS)

    def sweep(networks, workers):
        options = "--vary", f"ppo.network=[{networks}]", "--seeds", 1, "--workers", workers
        return cli("sweep", "tiny.yaml", *options, "--out", "s", status=1).out

    assert "its process died" in sweep("nets.py:Dies, mlp", 2)
    assert re.search("(?s)2 of 3 runs.*has no 'Absent'", sweep("nets.py:Absent, gru, mlp", 1))
    assert np.array_equal(weights_of("s/ppo.network=mlp/seed-0"), weights_of(kozyri.fit(QUICK)))


def test_signal_saves_the_runs_under_way(cli):
    over = threading.Event()

    def stop_once_under_way():
        while not over.wait(0.1):
            if any(file.stat().st_size for file in Path("s").rglob("metrics.jsonl")):
                signal.raise_signal(signal.SIGTERM)
                return

    threading.Thread(target=stop_once_under_way).start()
    command = "sweep", "tiny.yaml", "total_moves=1M", "checkpoint_every=1M", "--out", "s"
    try:
        assert "Interrupted" in cli(*command, "--workers", 2, status=128 + signal.SIGTERM).out
    finally:
        over.set()
    assert 0 < max(kozyri.Run(f"s/base/seed-{seed}").moves for seed in range(3)) < 1_000_000
    assert [entry.name for entry in Path("s").iterdir()] == ["base"]


def test_dask_cluster_gives_the_same_results():
    from distributed import Client

    def study(name, workers):
        swept = kozyri.sweep(QUICK, f"{name}/s", seeds=2, workers=workers)
        ranking = kozyri.rank(
            ["greedy", "counter"], deals=5000, ranks=3, max_moves=10, workers=workers
        )
        agents = {"run": swept.runs[0], "greedy": "greedy", "random": "random"}
        board = kozyri.league(f"{name}/l", agents, deals=3, workers=workers, max_moves=30)
        return [weights_of(run).tolist() for run in swept.runs], ranking.ranking, board.ranking

    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with Client(n_workers=1, threads_per_worker=2, **quiet) as client:
        client.get_task_stream()
        with joblib.parallel_config(backend="dask"):
            spread = study("there", 2)
        assert len(client.get_task_stream()) > 5
    assert spread == study("here", 1)
