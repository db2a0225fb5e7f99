"""However a run ends, its last good state is saved, and it goes on as if nothing had happened."""

import numpy as np
import pytest
import torch
from helpers import TINY, weights_of

import kozyri

CONFIG = {**TINY, "checkpoint_every": "1M", "evaluation": {"points": 2, "deals": 2}}
MISHAP = {}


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
def test_error_saves_the_last_good_state(where, error, raised, monkeypatch):
    whole = kozyri.fit(CONFIG, algorithm=Fragile)
    with monkeypatch.context() as patch, pytest.raises(raised, match=r"last good state.*--resume"):
        patch.setitem(MISHAP, "where", where)
        patch.setitem(MISHAP, "error", error)
        if where == "evaluation":
            patch.setattr("kozyri.train.fit._evaluate", lambda t: strike(where, t.moves))
        kozyri.fit(
            CONFIG, "run", algorithm=Fragile, callback=lambda row: strike("callback", row["moves"])
        )
    assert 1000 < int(kozyri.Run("run").checkpoints[-1].stem) < 3000
    resumed = kozyri.fit("run", resume=True)
    assert np.array_equal(weights_of(resumed), weights_of(whole))
    assert resumed.metrics().index.equals(whole.metrics().index)


def test_copies_of_a_large_state_take_only_a_share_of_the_time(monkeypatch):
    """On a clock on which a batch takes a second, and so does a copy."""
    from kozyri.train import fit

    batches, copies = [], []
    capture = fit.capture
    monkeypatch.setattr(fit, "capture", lambda trainer: (copies.append(1), capture(trainer))[1])
    monkeypatch.setattr(fit, "_HOLD_SHARE", 1 / 3)
    monkeypatch.setattr(fit, "time", clock := type(fit)("time"))
    vars(clock).update(monotonic=lambda: len(batches) + len(copies), process_time=lambda: 0)
    kozyri.fit(CONFIG, callback=batches.append, total_moves=6000)
    assert 2 < len(copies) <= len(batches) / 2 + 2
