"""What the CUDA path asks of torch, checked against stand-ins, since the tests have no GPU."""

import contextlib

import torch

import kozyri
from kozyri.train.config import PpoOptions
from kozyri.train.learners.devices import precision_of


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
