"""Whatever a learner keeps in its attributes is resumed exactly, or else refused."""

import collections
import copy
import dataclasses
import enum
import random
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY, weights_of

import kozyri
from kozyri.support.imports import forget_files

Step = collections.namedtuple("Step", "slots reward")


def decay(step):
    return 0.9**step


class Phase(enum.Enum):
    EARLY, LATE = range(2)


@dataclasses.dataclass
class Tally:
    total: float = 0.0


class Hoarder(kozyri.Ppo):
    """Everything that it keeps ends up in its loss."""

    def setup(self):
        self.count, self.array, self.tensor = 0, np.zeros(2), torch.zeros(2)
        self.view, self.alias = self.tensor[:1], self.array
        self.alpha = torch.nn.Parameter(torch.ones(()))
        self.one, self.other = torch.nn.Linear(2, 1), torch.nn.Linear(2, 1)
        self.own = torch.optim.SGD(self.one.parameters(), 0.1, momentum=0.9)
        self.schedule = torch.optim.lr_scheduler.ExponentialLR(self.own, 0.5)
        self.streams = np.random.default_rng(0), random.Random(0), torch.Generator().manual_seed(0)
        self.replay, self.tally = collections.deque(maxlen=2), Tally()
        self.counts, self.olds, self.last = collections.defaultdict(int), [], None
        self.phase, self.one.calls = Phase.EARLY, 0
        self.other.calls = 0
        self.squash, self.teacher = torch.tanh, kozyri.load_agent("random", seed=0)

    def loss(self, batch, outputs):
        self.last = batch[:3]
        numbers = [self.count, *self.alias, self.view, self.alpha, self.tally.total]
        numbers += [self.one(self.tensor).detach(), getattr(self, "late", Tally()).total]
        numbers += [step.slots.sum() + step.reward for step in self.replay]
        numbers += [old(batch).values.mean() for old in self.olds]
        numbers += [self.phase.value, self.one.calls]
        numbers += [*self.counts.values(), self.teacher.random.random()]
        numbers += [self.streams[0].random(), self.streams[1].random()]
        numbers += [torch.rand((), generator=self.streams[2]), self.late_rows]
        return super().loss(batch, outputs) + sum(numbers).sin().sum() * outputs.values.mean()

    late_rows = 0

    def after_batch(self):
        self.count += 1
        self.phase, self.one.calls = Phase(self.count % 2), self.one.calls + 1
        self.array += np.float32(0.5)
        self.tensor += 0.25
        self.update(self.one(self.tensor).sum() + self.other(self.tensor).sum(), [self.own])
        self.schedule.step()
        self.one, self.other = self.other, self.one
        self.replay.append(Step(self.last.slots, np.float32(self.count)))
        self.tally.total += self.schedule.get_last_lr()[0]
        self.counts[self.count % 2, "key"] += 1
        self.olds = [*self.olds[-1:], copy.deepcopy(self.network).requires_grad_(False)]
        self.late, self.late_rows = Tally(self.count / 3), self.last.inputs.sum()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("stop", [1, 2500])
def test_resume_is_exact(stop):
    whole = kozyri.fit(TINY, "whole", algorithm=Hoarder)
    kozyri.fit(TINY, "parts", algorithm=Hoarder, callback=lambda row: row["moves"] < stop)
    assert not np.array_equal(weights_of("parts"), weights_of(whole))
    assert np.array_equal(weights_of(kozyri.fit("parts", resume=True)), weights_of(whole))


def test_optimiser_that_is_made_anew_trains_its_own_network_after_a_resume():
    class League(kozyri.Ppo):
        def setup(self):
            self.league = []
            self.renew()

        def renew(self):
            self.response = self.new_network()
            self.own, self.more = self.new_optimizers(self.response.parameters()) * 2
            self.more = copy.deepcopy(self.more)
            self.more.add_param_group({"params": [torch.ones(1, requires_grad=True)]})
            self.schedule = torch.optim.lr_scheduler.LambdaLR(self.more, decay)

        def loss(self, batch, outputs):
            self.update(self.response(batch).values.mean(), [self.own])
            return super().loss(batch, outputs) * (2 + self.response(batch).values.mean().item())

        def after_batch(self):
            if not self.league:
                self.league.append(self.response)
                self.renew()

    kozyri.fit(TINY, "parts", algorithm=League, callback=lambda row: row["moves"] < 1500)
    whole = kozyri.fit(TINY, algorithm=League)
    assert np.array_equal(weights_of(kozyri.fit("parts", resume=True)), weights_of(whole))


def test_run_leaves_bfloat16_when_it_moves_to_a_cpu_without_it(monkeypatch):
    used = []

    class Copier(kozyri.Ppo):
        def after_batch(self):
            self.first = getattr(self, "first", None) or copy.deepcopy(self.network)
            used.append({self.network.precision, self.first.precision})

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    kozyri.fit(TINY, "run", algorithm=Copier, callback=lambda _: False, **{"ppo.precision": "auto"})
    assert used[-1] == {torch.bfloat16}
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    kozyri.fit("run", resume=True)
    assert used[-1] == {torch.float32}


def test_setup_sees_the_first_weights_on_a_resume_too(tiny_run):
    class Anchored(kozyri.Ppo):
        def setup(self):
            seen.append(self.network.module.head.weight.sum().item())

    seen, start = [], Path("start.safetensors")
    start.write_bytes(tiny_run.checkpoints[-1].read_bytes())
    kozyri.fit(
        TINY, "run", algorithm=Anchored, start_from=start, total_moves=1, rules={"max_moves": 1000}
    )
    start.unlink()
    for moves in (1000, 2000):
        kozyri.fit("run", resume=True, total_moves=moves)
    assert seen == seen[:1] * 3


def test_trial_batch_is_taken_back():
    class Counting(kozyri.Ppo):
        def after_batch(self):
            self.batches = getattr(self, "batches", 0) + 1
            self.log("batches", self.batches)

    logged = kozyri.fit(TINY, algorithm=Counting).metrics()["ppo/batches"].tolist()
    assert logged == list(range(1, len(logged) + 1))


def test_state_that_cannot_be_saved_is_refused_before_the_run_begins():
    class Keeping(kozyri.Ppo):
        def after_batch(self):
            self.numbers = {"next": (n for n in range(99))}

    with pytest.raises(kozyri.KozyriError, match=r"self\.numbers\['next'\].*state_dict.*unsaved"):
        kozyri.fit(TINY, "run", algorithm=Keeping)
    assert not Path("run").exists()
    Keeping.unsaved = ["numbers"]
    kozyri.fit(TINY, "run", algorithm=Keeping, total_moves=1)


@pytest.mark.filterwarnings("ignore:.*setting of its own")
def test_state_that_cannot_be_saved_stops_the_run_when_it_appears_and_loses_nothing():
    class Later(kozyri.Ppo):
        def after_batch(self):
            self.numbers = (n for n in range(99)) if self.moves > 1500 else None

    with pytest.raises(kozyri.KozyriError, match=r"(?s)self\.numbers.*last good state"):
        kozyri.fit(TINY, "run", algorithm=Later, checkpoint_every="1M")
    assert kozyri.Run("run").moves > 1500
    Later.unsaved = ["numbers"]
    resumed = kozyri.fit("run", resume=True)
    assert np.array_equal(weights_of(resumed), weights_of(kozyri.fit(TINY)))


SHARED = """
import torch, kozyri
from parts import Entry, tally

LOG, batches = [], 0


class Net(torch.nn.Module):
    def __init__(self, inputs, players):
        super().__init__()
        self.layer, self.scale = torch.nn.Linear(inputs, 37 + players), torch.ones(1)

    def forward(self, x):
        scale = self.scale.sum() if self.training else 1
        return (self.layer(x) * scale).tensor_split([37], dim=1)


class Sharing(kozyri.Ppo):
    replay = []

    def rewards(self, batch, seen={}):
        global batches
        batches += 1
        seen[batches] = type(self).latest = getattr(type(self), "latest", 0) + 1
        self.replay.append(Entry(batch.slots[:4].clone()))
        LOG.append(n for n in "only a log")
        counts = [batches, len(seen), self.latest, len(self.replay), tally()]
        assert counts == counts[:1] * 5
        self.log("batches", batches)
        return super().rewards(batch) * sum(entry.slots.sum() for entry in self.replay).cos()

    def after_batch(self):
        self.network.module.scale = torch.ones(batches + 1) / batches
        self.network.temperature = 1 / batches
"""
PARTS = """
import collections
Entry, counts = collections.namedtuple("Entry", "slots"), {"calls": 0}
def tally():
    counts["calls"] += 1
    return counts["calls"]
"""


def test_globals_class_attributes_and_the_networks_own_attributes_are_resumed():
    def fit(out, **options):
        forget_files()  # as in a new process
        sys.modules.pop("parts", None)
        past = {"opponents": {"self": 1, "past": 1}, "snapshot_every": 500}
        own = {"algorithm": "mine.py:Sharing", "ppo.network": "mine.py:Net", "pool": past}
        return kozyri.fit(TINY, out, **own, **options)

    Path("mine.py").write_text(SHARED)
    Path("parts.py").write_text(PARTS)
    fit("parts", callback=lambda row: row["moves"] < 2000)
    resumed = fit("parts", resume=True)
    assert np.array_equal(weights_of(resumed), weights_of(fit("whole")))
    logged = resumed.metrics()["ppo/batches"].tolist()
    assert logged == list(range(1, len(logged) + 1))


def test_class_that_no_longer_fits_its_state_is_refused_by_the_attribute():
    source = (
        "import kozyri, torch\nclass A(kozyri.Ppo):\n def setup(s): s.head = torch.nn.Linear(2, 2)"
    )
    Path("mine.py").write_text(source)
    kozyri.fit(TINY, "run", algorithm="mine.py:A", total_moves=1)
    Path("mine.py").write_text(source.replace("2, 2", "2, 3"))
    with pytest.raises(kozyri.KozyriError, match=r"cannot resume.*self\.head\.weight does not fit"):
        kozyri.fit("run", resume=True, accept_edits=True, total_moves=2000)


def test_own_games_and_environments_are_resumed():
    class Playing(kozyri.Ppo):
        def setup(self):
            self.game, self.env = (
                kozyri.Game("kryt", seed=0),
                kozyri.batch_env("kryt", num_envs=2, seed=0),
            )
            self.step = self.env.reset()

        def after_batch(self):
            self.game.play(self.game.legal_moves[0])
            self.step = self.env.step(self.step.action_mask.argmax(axis=1))
            self.log("seen", self.step.observation.sum() + self.game.observe()["observation"].sum())

    kozyri.fit(TINY, "run", algorithm=Playing, callback=lambda row: row["moves"] < 2000)
    runs = kozyri.fit("run", resume=True), kozyri.fit(TINY, algorithm=Playing)
    resumed, whole = (run.metrics()["ppo/seen"].tolist() for run in runs)
    assert resumed == whole
