"""However a run ends, its last good state is saved, and it goes on as if nothing had happened."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import TINY, weights_of

import kozyri
from kozyri.train import fit as loop

CONFIG = {**TINY, "checkpoint_every": "1M", "evaluation": {"points": 2, "deals": 2}}
MISHAP, ARMED = {}, []


def strike(where, moves):
    if MISHAP.get("where") == where and moves > 1800:
        raise MISHAP["error"]


class Fragile(kozyri.Ppo):
    def setup(self):
        self.side = torch.nn.Linear(1, 1)

    def loss(self, batch, outputs):
        self.steps = getattr(self, "steps", 0) + 1
        strike("loss", self.moves * (self.steps % 2 == 0))  # after half of the batch's steps
        return super().loss(batch, outputs)

    def after_batch(self):
        strike("after_batch", self.moves)
        if MISHAP.get("where") == "side" and self.moves > 1800:
            self.side.bias.data[:] = torch.nan


@pytest.mark.parametrize(
    ("where", "error", "raised"),
    [
        ("loss", ZeroDivisionError(), kozyri.KozyriError),
        ("after_batch", SystemExit(0), kozyri.KozyriError),
        ("side", None, kozyri.KozyriError),
        ("evaluation", MemoryError(), MemoryError),
        ("callback", SystemExit(3), SystemExit),
    ],
)
@pytest.mark.filterwarnings("ignore:.*setting of its own")
def test_error_saves_the_last_good_state(where, error, raised, monkeypatch):
    whole = kozyri.fit(CONFIG, algorithm=Fragile)
    with monkeypatch.context() as patch, pytest.raises(raised, match=r"last good state.*--resume"):
        patch.setitem(MISHAP, "where", where)
        patch.setitem(MISHAP, "error", error)
        if where == "evaluation":
            patch.setattr("kozyri.train.fit.evaluate", lambda t: strike(where, t.moves))
        kozyri.fit(
            CONFIG, "run", algorithm=Fragile, callback=lambda row: strike("callback", row["moves"])
        )
    assert 1000 < int(kozyri.Run("run").checkpoints[-1].stem) < 3000
    resumed = kozyri.fit("run", resume=True)
    assert np.array_equal(weights_of(resumed), weights_of(whole))
    assert resumed.metrics().index.equals(whole.metrics().index)


class Tiring:
    """An opponent with a count on itself and one in its class. It fails while it is `ARMED`."""

    moves = 0

    def __init__(self):
        self.calls = 0

    def act(self, observation):
        raise NotImplementedError

    def act_batch(self, observations, masks):
        assert not ARMED
        self.calls, Tiring.moves = self.calls + 1, Tiring.moves + len(masks)
        return (masks * np.roll(np.arange(1, 38), self.calls + Tiring.moves)).argmax(axis=1)


def test_opponent_that_fails_goes_on_with_its_own_state(monkeypatch):
    def arm(row):
        ARMED.extend([True] * (row["moves"] > 1800))

    def fit(out, **options):
        monkeypatch.setattr(Tiring, "moves", 0)
        return kozyri.fit(CONFIG, out, pool={"opponents": {f"{__name__}:Tiring": 1}}, **options)

    with pytest.raises(kozyri.AgentError, match=r"(?s)AssertionError.*last good state"):
        fit("run", callback=arm)
    ARMED.clear()
    assert kozyri.Run("run").moves > 1800
    assert np.array_equal(weights_of(fit("run", resume=True)), weights_of(fit("whole")))


def test_copies_of_a_large_state_take_only_a_share_of_the_time(monkeypatch):
    """On a clock on which a batch takes a second, and so does a copy."""
    batches, copies = [], []
    capture = loop.capture
    clock = SimpleNamespace(monotonic=lambda: len(batches + copies), process_time=lambda: 0)
    monkeypatch.setattr(loop, "capture", lambda trainer: (copies.append(1), capture(trainer))[1])
    monkeypatch.setattr(loop, "_HOLD_SHARE", 1 / 3)
    monkeypatch.setattr(loop, "time", clock)
    kozyri.fit(CONFIG, callback=batches.append, total_moves=6000)
    assert 2 < len(copies) <= len(batches) / 2 + 2
