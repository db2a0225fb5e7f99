"""What the CUDA path asks of torch, checked against stand-ins, since the tests have no GPU."""

import contextlib

import pytest
import torch
from fake_cuda import fake_cuda
from helpers import ROOT, TINY

import kozyri
from kozyri.train.config.algorithms import BUILT_IN, PpoOptions
from kozyri.train.trainer import precision_of

EXAMPLES = ROOT / "docs" / "examples"
SMALL = {"hidden": [8], "games": 8, "steps": 8, "minibatch": 32}
LEARNERS = {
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
def test_stand_in_refuses_what_cuda_refuses(mistake):
    with fake_cuda():
        mistake(torch.ones(3, device="cuda").cpu())
        with pytest.raises((TypeError, RuntimeError), match="cuda:0"):
            mistake(torch.ones(3).to("cuda"))


@pytest.mark.parametrize("name", sorted({*LEARNERS, *BUILT_IN}))
def test_learner_trains_saves_and_resumes_by_cudas_rules(name):
    config = {
        **TINY,
        "total_moves": 200,
        "device": "cuda",
        "rules": {"max_moves": 8},
        **LEARNERS[name],
    }
    with fake_cuda() as device:
        kozyri.fit(config, "run", callback=lambda _: False)
        before = device.operations
        run = kozyri.fit(config, "run", resume=True)
    assert device.operations > before > 100
    assert run.metrics().index[-1] >= 200
    assert kozyri.load_agent("run", **config["rules"]).rules.game == "kryt"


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
