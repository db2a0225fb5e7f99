"""Sweeps and comparisons pool only runs of one setting, and count each seed once."""

import collections
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALLEST

import kozyri
from kozyri.study import sweep as sweeps
from kozyri.study.sweep import _plan_runs

MINE = """
import kozyri, torch

class Net(torch.nn.Module):
    def __init__(self, inputs, players):
        super().__init__()
        self.policy, self.value = torch.nn.Linear(inputs, 37), torch.nn.Linear(inputs, players)

    def forward(self, x):
        return self.policy(x), self.value(x)

class Mine(kozyri.Ppo):
    def loss(self, batch, outputs):
        return super().loss(batch, outputs)
"""


def sweep(out="s", seeds=1, **keys):
    return kozyri.sweep(SMALLEST, out, seeds=seeds, progress=False, **keys)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    return sweep(tmp_path_factory.mktemp("sweep"), 2, vary={"ppo.clip": [0.1, 0.3]})


def test_other_total_moves_is_another_setting():
    sweep()
    for moves in (10, 60):
        with pytest.raises(kozyri.KozyriError, match=f"total_moves was 20 and is now {moves}"):
            sweep(total_moves=moves)
    assert sweep(vary={"total_moves": [20, 60]}).trained == 1
    assert sweep(seeds=2, device="auto", checkpoint_every=7).trained == 1
    assert [group.seeds for group in kozyri.compare("s/base", deals=1).groups] == [2]


@pytest.mark.parametrize(
    ("keys", "old", "what"),
    [
        ({"ppo.network": "mine.py:Net"}, "self.policy(x)", "network"),
        ({"algorithm": "mine.py:Mine"}, "super().loss(batch, outputs)", "algorithm"),
    ],
)
def test_edited_code_is_another_setting(keys, old, what):
    Path("mine.py").write_text(MINE)
    sweep(**keys)
    Path("mine.py").write_text(f"# a comment\n{MINE}\nclass Unused: ...")
    assert sweep(seeds=2, **keys).trained == 1
    Path("mine.py").write_text(MINE.replace(old, f"{old} * 1"))
    with pytest.raises(kozyri.KozyriError, match=f"the code of the {what} changed in mine.py"):
        sweep(seeds=3, **keys)

    kozyri.fit(SMALLEST, "s/base/seed-2", seed=2, progress=False, **keys)
    result = kozyri.compare("s", deals=1, trust_code=True)
    assert sorted(group.seeds for group in result.groups) == [1, 2]
    assert "so they are not pooled" in result.warnings[0]
    assert [f"code of the {what}" in key for key in result.groups[0].keys] == [True]


def test_other_weights_to_start_from_are_another_setting(swept):
    for number, run in enumerate(swept.runs[::2]):
        shutil.copy(run.checkpoints[-1], "parent.safetensors")
        if not number:
            sweep(start_from="parent.safetensors")
    with pytest.raises(kozyri.KozyriError, match="the weights of start_from changed"):
        sweep(seeds=2, start_from="parent.safetensors")


def test_copies_of_a_seed_count_once(swept):
    first, _, second, _ = swept.runs
    groups = {
        name: [shutil.copytree(run, f"{name}{number}") for number in range(3)]
        for name, run in (("a", first), ("b", second))
    }
    shutil.copy(second.checkpoints[-1], kozyri.Run("a2").checkpoints[-1])  # as if rounded otherwise
    shutil.copy(first.checkpoints[-1], "b0/checkpoints/000000000002.safetensors")
    groups["steps"] = kozyri.Run("b0").checkpoints
    result = kozyri.compare(groups, deals=2)
    assert [(group.seeds, len(group.runs) > 1) for group in result.groups] == [(1, True)] * 3
    assert not any(gap.distinct for gap in result.gaps)
    assert "In a, a0, a1, a2 count as one seed" in result.warnings[0]
    assert "The same agent plays for" in str(result)


def test_group_of_mixed_settings_and_unfinished_games_are_warned_of(swept):
    result = kozyri.compare({"mixed": swept, "one": swept.path / "ppo.clip=0.1"}, deals=10)
    found = {group.name: group for group in result.groups}
    assert "mixed are not seeds of one setting: they differ in ppo.clip" in result.warnings[0]
    assert (found["mixed"].keys, found["one"].keys) == ({"ppo.clip": "mixed"}, {"ppo.clip": 0.1})
    assert "were unfinished" in str(result)
    assert found["mixed"].low < 0.48 < 0.52 < found["mixed"].high

    data = json.loads(json.dumps(result.to_dict()))
    assert data["versions"]["kozyri"] == kozyri.__version__
    (one,) = (group for group in data["groups"] if group["name"] == "one")
    assert list(one["checkpoints"].values()) == [str(r.checkpoints[-1]) for r in swept.runs[::2]]
    assert len(set(one["identities"].values())) == 2


def test_runs_on_many_tables_are_swept_and_meet_at_one_that_all_play():
    small = [{"players": players, "rules": {"max_moves": 10}} for players in (2, 3)]
    config = {**SMALLEST, "rules": {}, "ppo": {**SMALLEST["ppo"], "encoding": "general"}}
    options = {"vary": {"tables": [small, small[::-1]]}, "seeds": 1, "progress": False}
    assert [kozyri.sweep(config, "s", **options).trained for _ in range(2)] == [2, 0]
    assert list(kozyri.compare("s", deals=1).groups[0].keys) == ["tables"]
    assert kozyri.compare("s", players=5, rules={"max_moves": 9}, deals=1).rules.players == 5
    three = kozyri.fit(SMALLEST, "three", players=3, progress=False)
    assert kozyri.compare(["s", three], deals=1).rules == three.config.table


def test_values_may_come_from_other_libraries_and_be_long():
    vary = {
        "ppo.learning_rate": np.logspace(-4, -3, 2),
        "ppo.hidden": collections.UserList([collections.UserList([np.int64(4)])]),
        "ppo.network_args.n": ["牌" * 90 + end for end in "ab"],
    }
    runs = _plan_runs(
        SMALLEST, Path("s"), vary, np.int64(1), {"rules.take": np.arange(1, 4)}, False
    )
    assert [run.config.ppo.learning_rate[0] for run in runs] == pytest.approx(
        [1e-4] * 2 + [1e-3] * 2
    )
    assert runs[0].path.parent.name.startswith(
        "ppo.learning_rate=0.0001,ppo.hidden=4,ppo.network_args.n=牌"
    )
    assert len({run.path for run in runs}) == 4
    assert all(len(run.path.parent.name.encode()) <= 100 for run in runs)


def test_stray_files_and_lines_change_nothing():
    Path("s/base/seed-0").mkdir(parents=True)
    for folder in ("s", "s/base", "s/base/seed-0"):
        Path(folder, ".DS_Store").touch()
    first = sweep(seeds=2)
    with Path("s/base/seed-0/metrics.jsonl").open("a") as file:
        file.write('12\n[]\n{"moves": "many"}\n')
    assert (first.trained, sweep(seeds=2).trials) == (2, first.trials)
    assert kozyri.compare("s", deals=1).plot()


def test_signal_during_the_last_save_of_a_run_stops_the_sweep(monkeypatch):
    def replace(source, target, replace=os.replace):
        if Path(target).name == "resume.state":
            signal.raise_signal(signal.SIGINT)
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace)
    result = sweep(seeds=2)
    assert result.interrupted
    assert [trial.status for trial in result.trials] == ["finished", "unfinished"]


def test_bar_leaves_a_log_alone_until_its_run_has_replaced_it(swept, monkeypatch):
    run, opened = kozyri.Run(shutil.copytree(swept.runs[0], "run")), []
    monkeypatch.setattr(sweeps, "read_metrics", lambda path: opened.append(path) or [{"moves": 99}])
    log = sweeps._SoFar(sweeps.PlannedRun(run.path, run.config, {}, None, None))
    assert (log.done(), opened) == (run.moves, [])
    os.utime("run/metrics.jsonl", (1, 1))
    assert (log.done(), log.done(), len(opened)) == (99, 99, 1)
