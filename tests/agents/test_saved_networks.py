"""A module that was trained elsewhere is a checkpoint like any other."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import TINY, weights_of

import kozyri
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
        ({}, {"encoding": "general"}, "built with players=11 at any table"),
        ({}, {"network_args": {"width": object()}}, "network_args must be plain data"),
    ],
)
def test_file_that_would_be_another_network_is_not_written(kind, built, said, message):
    with pytest.raises(kozyri.KozyriError, match=message):
        kozyri.save_network(kind(368, 2, **built), "mine.safetensors", "kryt", **said)
    assert not Path("mine.safetensors").exists()


def test_file_replaces_an_earlier_one_but_never_a_runs_checkpoint(kind, tiny_run):
    contents = {kozyri.save_network(kind(368, 2), "mine", "kryt").read_bytes() for _ in range(2)}
    assert len(contents) == 2
    Path("trained").write_bytes(tiny_run.checkpoints[-1].read_bytes())
    with pytest.raises(kozyri.KozyriError, match="not replaced"):
        kozyri.save_network(kind(368, 2), "trained", "kryt")


def edit_header(file, edit):
    with safetensors.safe_open(file, "np") as opened:
        header = json.loads(opened.metadata()["kozyri"])
    weights = {name: array.copy() for name, array in safetensors.numpy.load_file(file).items()}
    edit(header)
    safetensors.numpy.save_file(weights, file, {"kozyri": json.dumps(header)})


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("import torch", "import torch  # a note", True),
        ("self.scale *", "(self.scale + 1e-4) *", True),  # as another CPU might round
        ("tanh()", "relu()", False),
        ("self.scale *", "1.05 * self.scale *", False),
        ("self.body(x)", "self.body(x.flip(1))", False),
    ],
)
def test_checkpoint_loads_only_as_the_network_that_was_saved(kind, old, new, same):
    torch.manual_seed(0)
    file = kozyri.save_network(kind(368, 2), "mine.safetensors", "kryt")
    Path("nets.py").write_text(SOURCE.replace(old, new))
    if not same:
        with pytest.raises(kozyri.KozyriError, match=r"mine\.safetensors.*Net no longer gives"):
            kozyri.load_agent(file, trust_code=True)
        edit_header(file, lambda header: (header.pop("fingerprint"), header.update(version=3)))
    assert kozyri.load_agent(file, trust_code=True).network.architecture.args["width"] == 16


def test_change_that_shows_only_through_the_memory_is_noticed():
    source = SOURCE.replace(
        "def forward(self, x):", "memory_size = 16\n    def forward(self, x, m):"
    )
    source = source.partition("return")[0] + "return *self.head(m).split(37, 1), self.body(x) * 1"
    Path("nets.py").write_text(source)
    file = kozyri.save_network(import_object("nets.py:Net", "network")(368, 2), "mine", "kryt")
    Path("nets.py").write_text(source.replace("* 1", "* 2"))
    with pytest.raises(kozyri.KozyriError, match="no longer gives"):
        kozyri.load_agent(file, trust_code=True)


@pytest.mark.parametrize(
    "change",
    [
        ("body(x)", "body(x + torch.randn_like(x))"),
        ("tanh()).split", "tanh()).index_fill(1, torch.arange(30), -torch.inf).split"),
    ],
)
def test_module_with_noise_or_a_mask_is_checked_like_any_other(change):
    Path("nets.py").write_text(source := SOURCE.replace(*change))
    module = import_object("nets.py:Net", "network")(368, 2, scale=2.0)
    with pytest.raises(kozyri.KozyriError, match="other outputs when it is built again"):
        kozyri.save_network(module, "mine", "kryt")
    file = kozyri.save_network(module, "mine", "kryt", network_args={"scale": 2.0})
    assert kozyri.load_agent(file, trust_code=True)
    Path("nets.py").write_text(source.replace("self.scale *", "-self.scale *"))
    with pytest.raises(kozyri.KozyriError, match="no longer gives"):
        kozyri.load_agent(file, trust_code=True)


def test_noise_that_no_seed_repeats_is_refused():
    noise = "torch.Generator().manual_seed(__import__('secrets').randbits(32))"
    Path("nets.py").write_text(SOURCE.replace("(x).", f"(x + torch.rand(368, generator={noise}))."))
    with pytest.raises(kozyri.KozyriError, match="other outputs"):
        kozyri.save_network(import_object("nets.py:Net", "network")(368, 2), "mine", "kryt")


def test_noisy_policy_has_no_exact_best_response():
    Path("nets.py").write_text(SOURCE.replace("body(x)", "body(x + torch.randn_like(x))"))
    module = import_object("nets.py:Net", "network")(368, 2)
    file = kozyri.save_network(module, "mine", "kryt", ranks=2, hand_size=2, max_moves=4)
    with pytest.raises(kozyri.KozyriError, match="probabilities are noisy"):
        kozyri.exploit(file, method="exact", trust_code=True)


@pytest.mark.parametrize("junk", [3, {}, {"logits": "a", "values": []}, {"logits": 1, "values": 2}])
def test_damaged_fingerprint_is_refused(kind, junk):
    file = kozyri.save_network(kind(368, 2), "mine", "kryt")
    edit_header(file, lambda header: header.update(fingerprint=junk))
    with pytest.raises(kozyri.KozyriError, match=r"^mine (cannot be used|is damaged)"):
        kozyri.load_agent(file, trust_code=True)


@pytest.mark.parametrize("folder", ["C:\\Users\\ann\\", "/home/ann/", "D:\\" + "deep\\" * 80])
@pytest.mark.parametrize("place", ["nets.py", "sent/nets.py"])
def test_class_is_found_by_its_files_name_from_any_system(kind, folder, place):
    file = kozyri.save_network(kind(368, 2), "sent/mine.safetensors", "kryt")
    edit_header(file, lambda header: header["architecture"].update(network=f"{folder}nets.py:Net"))
    found = Path("nets.py").rename(place).resolve()
    assert kozyri.load_agent(file, trust_code=True).network.name == f"{found}:Net"
