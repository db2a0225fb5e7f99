"""A module that was trained elsewhere is a checkpoint like any other."""

import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY, weights_of

import kozyri
from kozyri.agents.networks import Checkpoint
from kozyri.support.imports import import_object

pytestmark = pytest.mark.filterwarnings("ignore:.*other house rules")
SOURCE = """
import torch

class Net(torch.nn.Module):
    def __init__(self, inputs, players, width=16, scale=1.0):
        super().__init__()
        self.body, self.scale = torch.nn.Linear(inputs, width), scale
        self.head = torch.nn.Linear(width, 37 + players)

    def forward(self, x):
        return self.head(self.scale * self.body(x).tanh()).split(37, dim=1)
"""


@pytest.fixture
def kind():
    Path("nets.py").write_text(SOURCE)
    return import_object("nets.py:Net", "network")


def test_saved_module_ranks_searches_starts_a_run_and_enters_a_league(kind):
    module, args = kind(368, 2, width=8, scale=3.0), {"width": 8, "scale": 3.0}
    file = str(kozyri.save_network(module, "mine.safetensors", "kryt", 2, network_args=args))
    assert module.training
    with pytest.raises(kozyri.KozyriError, match="trust_code"):
        kozyri.load_agent(file)

    seen = kozyri.Game("kryt", seed=0).observe()
    view = kozyri.encode(*seen.values(), "kryt")
    logits, values = (part[0].detach() for part in module(torch.from_numpy(view.inputs)))
    chances, value = kozyri.load_agent(file, trust_code=True).assess(seen)
    assert chances[view.actions[view.legal]] == pytest.approx(
        logits[view.legal[0]].softmax(0), abs=1e-6
    )
    assert value == pytest.approx(values[0].item(), abs=1e-6)

    options = {"deals": 1, "max_moves": 20, "trust_code": True}
    assert len(kozyri.rank([file, f"search:3:{file}"], **options).ranking) == 2
    assert len(kozyri.league("league", [file, "greedy"], **options).ranking) == 2
    ppo = {"network": "nets.py:Net", "network_args": args, "learning_rate": 0}
    run = kozyri.fit(TINY, start_from=file, ppo=ppo, total_moves=1)
    expected = [weight.numpy().ravel() for _, weight in sorted(module.state_dict().items())]
    assert np.array_equal(weights_of(run), np.concatenate(expected))


@pytest.mark.parametrize(
    ("built", "said", "message"),
    [
        ({"width": 8}, {}, "check players, encoding and network_args.*do not fit"),
        ({"scale": 2.0}, {}, "other outputs when it is built again"),
        ({}, {"encoding": "matchups"}, "do not fit"),
        ({}, {"network_args": {"width": object()}}, "network_args must be plain data"),
    ],
)
def test_file_that_would_be_another_network_is_not_written(kind, built, said, message):
    with pytest.raises(kozyri.KozyriError, match=message):
        kozyri.save_network(kind(368, 2, **built), "mine.safetensors", "kryt", **said)
    assert not Path("mine.safetensors").exists()


@pytest.mark.parametrize("guarded", [True, False])
def test_scripts_class_is_named_by_its_file_only_if_that_can_be_imported(guarded, monkeypatch):
    Path("script.py").write_text(SOURCE + "if __name__ == '__main__': pass" * guarded)
    script = types.ModuleType("__main__")
    script.__file__ = "script.py"
    exec(SOURCE, vars(script))
    monkeypatch.setitem(sys.modules, "__main__", script)
    saved = Checkpoint.load(kozyri.save_network(script.Net(368, 2), "mine", "kryt"))
    assert Path(saved.architecture.network).name == ("script.py:Net" if guarded else "__main__:Net")


def test_file_replaces_an_earlier_one_but_never_a_runs_checkpoint(kind, tiny_run):
    contents = {kozyri.save_network(kind(368, 2), "mine", "kryt").read_bytes() for _ in range(2)}
    assert len(contents) == 2
    Path("trained").write_bytes(tiny_run.checkpoints[-1].read_bytes())
    with pytest.raises(kozyri.KozyriError, match="not replaced"):
        kozyri.save_network(kind(368, 2), "trained", "kryt")
