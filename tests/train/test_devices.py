"""Which device a run takes, and what it asks of a GPU. The tests have only stand-ins."""

import contextlib
import json
from pathlib import Path

import pytest
import torch
from fake_gpu import fake_gpu
from helpers import ROOT, SMALLEST, TINY

import kozyri
from kozyri.train.config.algorithms import BUILT_IN, PpoOptions
from kozyri.train.devices import precision_of

EXAMPLES = ROOT / "docs" / "examples"
SMALL = {"hidden": [8], "games": 8, "steps": 8, "minibatch": 32}
TRANSFORMER = {"games": 8, "steps": 8, "network": f"{EXAMPLES / 'transformer.py'}:Transformer"}
LEARNERS = {
    "transformer": {"ppo": {**TRANSFORMER, "encoding": "matchups"}, "series": 2},
    "sampling": {"ppo": {**SMALL, "learn_from": 0.5, "optimizer": "adam"}},
    "ppo": {"ppo": SMALL, "pool": {"opponents": {"self": 1, "past": 1, "greedy": 1}}},
    "gru": {"ppo": {**SMALL, "network": "gru"}},
    "dmc": {"algorithm": "dmc", "dmc": SMALL},
    "sb3": {"algorithm": "sb3", "sb3": {**SMALL, "epochs": 1}},
    "magnet": {"algorithm": f"{EXAMPLES / 'magnet.py'}:Magnet", "ppo": SMALL},
    "nfsp": {
        "algorithm": f"{EXAMPLES / 'nfsp.py'}:Nfsp",
        "learner": {**SMALL, "updates": 1, "replay": 100, "reservoir": 100},
    },
    "kickstart": {
        "algorithm": "kozyri.train.kickstart:Kickstart",
        "ppo": {**SMALL, "encoding": "general"},
        "rules": {},
    },
}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x.numpy(),
        lambda x: (x * 2)[1:] + torch.ones(2),
        lambda x: torch.nn.Linear(3, 1)(x),
        lambda x: torch.ones(5)[x.long()],
    ],
)
@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_stand_in_refuses_what_a_gpu_refuses(mistake, kind):
    with fake_gpu(kind):
        mistake(torch.ones(3, device=kind).cpu())
        with pytest.raises((TypeError, RuntimeError), match=f"{kind}:0"):
            mistake(torch.ones(3).to(kind))


def test_stand_in_for_mps_has_no_float64():
    with fake_gpu("mps"), pytest.raises(TypeError, match="float64"):
        torch.ones(3).double().to("mps")


# The rules of `mps` include CUDA's, so CUDA needs only the learners that ask for it by name.
@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, "mps") for name in sorted({*LEARNERS, *BUILT_IN})]
    + [(name, "cuda") for name in ("ppo", "sb3", "transformer")],
)
def test_learner_trains_saves_and_resumes_by_a_gpus_rules(name, kind):
    config = {**TINY, "total_moves": 100, "device": kind, "rules": {"max_moves": 8}}
    config |= LEARNERS[name]
    with fake_gpu(kind) as device:
        kozyri.fit(config, "run", callback=lambda _: False)
        before = device.operations
        run = kozyri.fit(config, "run", resume=True)
    assert device.operations > before > 100
    assert run.metrics().index[-1] >= 100
    assert device.seeds or kind == "cuda" or name in ("ppo", "sampling", "gru", "dmc")
    assert kozyri.load_agent("run", trust_code=True, **config["rules"]).rules.game == "kryt"


@pytest.mark.parametrize(
    ("gpu", "changes", "device"),
    [
        ("cuda", {}, "cpu"),
        ("cuda", {"algorithm": "sb3", "sb3": {"games": 4, "steps": 4, "minibatch": 16}}, "cpu"),
        ("cuda", {"ppo": {"games": 4, "steps": 4, "network": "mine.py:Mine"}}, "cuda:0"),
        ("mps", {"ppo": {"games": 4, "steps": 4, "network": "mine.py:Mine"}}, "cpu"),
    ],
)
def test_auto_gives_cuda_to_a_users_module_alone_and_says_so(gpu, changes, device, capsys):
    Path("mine.py").write_text(
        "import torch\n"
        "class Mine(torch.nn.Linear):\n"
        "    def __init__(self, inputs, players): super().__init__(inputs, 37 + players)\n"
        "    def forward(self, x): return super().forward(x).split(37, dim=1)\n"
    )
    with fake_gpu(gpu) as used:
        kozyri.fit({**SMALLEST, "device": "auto", **changes}, "run")
    assert (used.operations > 0) == (device != "cpu")
    assert f"Training on {device}" in capsys.readouterr().err
    assert json.loads(Path("run/run.json").read_text())["device"] == device


def test_mps_is_refused_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(kozyri.KozyriError, match="no Apple GPU"):
        kozyri.fit(SMALLEST, device="mps")


def test_ranking_puts_the_cuda_generators_back(monkeypatch):
    state = ["the caller's"]
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: state.__setitem__(0, seed))
    monkeypatch.setattr(torch.cuda, "get_rng_state_all", state.copy)
    monkeypatch.setattr(torch.cuda, "set_rng_state_all", lambda s: state.__setitem__(0, s[0]))
    for started in (False, True):
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda started=started: started)
        kozyri.rank(["greedy"], deals=1)
        assert state == ["the caller's"]


def test_bfloat16_is_asked_of_the_chosen_device(monkeypatch):
    current = [0]

    @contextlib.contextmanager
    def device(chosen):
        current.append(chosen.index)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", device)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: current[-1] == 1)
    found = [precision_of(PpoOptions(), torch.device("cuda", index)) for index in (0, 1)]
    assert found == [torch.float32, torch.bfloat16]
