"""Users' subclasses of `Ppo` and `Learner`: their options, their hooks and their mistakes."""

import copy
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, TINY, weights_of

import kozyri
from kozyri.train.config.resolve import load_config

pytestmark = pytest.mark.filterwarnings("ignore:.*other house rules")
MAGNET = "algorithm=magnet.py:Magnet"


@pytest.fixture(autouse=True)
def files():
    shutil.copy(ROOT / "docs" / "examples" / "magnet.py", "magnet.py")
    Path("tiny.yaml").write_text(json.dumps({**TINY, "total_moves": 1500}))


@pytest.mark.parametrize("ppo", [{}, {"learn_from": 0.5}, {"network": "gru"}])
def test_subclass_that_changes_nothing_gives_the_weights_of_ppo(ppo):
    class Same(kozyri.Ppo):
        def setup(self):
            self.unused = torch.nn.Linear(3, 3)

        def loss(self, batch, outputs):
            assert ppo.get("network") or "Sparse" in outputs.features.grad_fn.name()
            return super().loss(batch, outputs)

    options = {
        "ppo": {**ppo, "precision": "float32"},
        "pool": {"opponents": {"self": 1, "past": 1}},
    }
    ours, theirs = (kozyri.fit(TINY, algorithm=kind, **options) for kind in ("ppo", Same))
    assert np.array_equal(weights_of(ours), weights_of(theirs))


def test_head_learns_the_hidden_cards_and_rewards_shape_the_policy():
    class Both(kozyri.Ppo):
        def setup(self):
            self.head = torch.nn.Linear(self.network.feature_size, 36)

        def rewards(self, batch):
            rewards = super().rewards(batch)
            rewards[:, 0] += 0.5 * (batch.slots == 36)
            self.log("takes", (batch.slots == 36).float())
            return rewards

        def loss(self, batch, outputs):
            bce = torch.nn.functional.binary_cross_entropy_with_logits
            self.log("guess", guess := bce(self.head(outputs.features), batch.rival_hands[:, 0]))
            self.log("bias", self.head.bias.mean())
            return super().loss(batch, outputs) + guess

    log = kozyri.fit(TINY, algorithm=Both, total_moves=20_000).metrics()
    assert log["ppo/guess"].iloc[-1] < 0.9 * log["ppo/guess"].iloc[0]
    assert log["ppo/bias"].iloc[-1] < log["ppo/bias"].iloc[0] - 0.05  # most cards are not held
    assert log["ppo/takes"].iloc[-1] > 1.3 * log["ppo/takes"].iloc[0]


def test_setup_sees_the_weights_of_start_from(tiny_run):
    class Anchored(kozyri.Ppo):
        def setup(self):
            anchors.append(copy.deepcopy(self.network.weights()))

    anchors = []
    kozyri.fit(TINY, algorithm=Anchored, start_from=tiny_run, total_moves=1)
    (anchor,) = anchors
    found = np.concatenate([anchor[name].ravel() for name in sorted(anchor)])
    assert np.array_equal(found, weights_of(tiny_run))


def test_options_are_swept_and_compared_and_reading_runs_no_code(cli):
    vary = "--vary", "ppo.pull=[0, 0.5]"
    cli("sweep", "tiny.yaml", MAGNET, *vary, "--seeds", 2, "--out", "s")
    plain, pulled = kozyri.fit("tiny.yaml", "plain"), kozyri.Run("s/ppo.pull=0.5/seed-0")
    assert np.array_equal(weights_of("s/ppo.pull=0/seed-0"), weights_of(plain))
    assert not np.array_equal(weights_of(pulled), weights_of(plain))

    Path("magnet.py").write_text("raise SystemExit('it ran')")
    assert (pulled.config.ppo.pull, pulled.config.ppo.drift) == (0.5, 0.05)
    assert pulled.metrics()["ppo/kl"].iloc[-1] > 0
    cli("compare", "s", "plain", "--deals", 2, "--json", "c.json")
    keys = {
        group["name"]: group["keys"] for group in json.loads(Path("c.json").read_text())["groups"]
    }
    assert keys["ppo.pull=0.5"] == {
        "algorithm": "magnet.py:Magnet",
        "ppo.pull": 0.5,
        "ppo.drift": 0.05,
    }
    assert keys["plain"] == {"algorithm": "ppo", "ppo.pull": None, "ppo.drift": None}
    cli("rank", pulled, "--deals", 1)
    cli("train", "tiny.yaml", f"start_from={pulled}")
    assert "it ran" in cli("train", pulled, "--resume", status=2).err


def test_classes_from_a_notebook_and_a_file_reach_the_workers():
    class Local(kozyri.Ppo):
        class Options(kozyri.Ppo.Options):
            Scale: int | None = 1

        def loss(self, batch, outputs):
            self.log("scale", self.options.Scale or 0)
            return super().loss(batch, outputs)

    options = {"seeds": 1, "total_moves": 1}
    swept = kozyri.sweep(TINY, "s", vary={"ppo.Scale": [None, 3]}, algorithm=Local, **options)
    assert [run.metrics()["ppo/scale"].item() for run in swept.runs] == [0, 3]
    vary = {"algorithm": [Local, "magnet.py:Magnet"]}
    local, magnet = kozyri.sweep(TINY, "apart", vary=vary, workers=2, **options).runs
    assert local.metrics()["ppo/scale"].item() == 1 and "ppo/kl" in magnet.metrics()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ppo.pul=1", "unknown key 'ppo.pul'; did you mean 'pull'"),
        ("pull=1", "did you mean 'ppo.pull'"),
        ("ppo.pull=-1", "ppo.pull: should be greater than or equal to 0"),
        ("ppo.pull=true", "ppo.pull: must be a number"),
        ("ppo.pull=.nan", "ppo.pull"),
        ("ppo.pull=0,1", "has a comma"),
        ("ppo.clip=2", "ppo.clip"),
        ("learner.pull=1", "no effect.*section is ppo"),
        ("ppo=3", "ppo is a section"),
    ],
)
def test_options_are_checked_like_ours(cli, override, message):
    assert re.search(message, cli("train", "kryt", MAGNET, override, status=2).err)


def test_our_own_class_is_its_name():
    assert load_config("kryt", {"algorithm": kozyri.Ppo}) == load_config("kryt")


@pytest.mark.parametrize(
    ("base", "body", "message"),
    [
        ("Ppo", "def setup(self):\n  self.x = undefined", "NameError.*line 4"),
        ("Ppo", "def setup(self):\n  self.moves = 0", "moves.*line 4"),
        ("Ppo", "def setup(self):\n  self.network = torch.nn.ReLU()", "line 3"),
        (
            "Ppo",
            "def loss(self, b, o):\n  return b.hands",
            "no column 'hands', only inputs.*line 4",
        ),
        ("Ppo", "def loss(self, b, o):\n  super().loss(b, o)", "scalar tensor.*None.*line 3"),
        ("Ppo", "def loss(self, b, o):\n  return o.values", r"shape \(256, 2\).*line 3"),
        ("Ppo", "def loss(self, b, o):\n  return self.network(b.inputs)", "whole batch.*line 4"),
        ("Ppo", "def loss(self, b, o):\n  list(b)", r"batch\[3:4\].*line 4"),
        ("Ppo", "def loss(self, b):\n  ...", "2 positional arguments.*line 3"),
        ("Ppo", "def rewards(self, b):\n  return b.rewards[:, 0]", r"\(rows, players\).*line 3"),
        ("Ppo", "def after_batch(self):\n  1 / 0", "ZeroDivisionError.*line 4"),
        ("Ppo", "def afterBatch(self): ...", "afterBatch is never used.*mean after_batch"),
        ("Ppo", "def compute_loss(self): ...", "compute_loss is never used.*mean loss"),
        (
            "Ppo",
            "def loss(self, b, o):\n  self.a = torch.nn.Linear(1, 1)\n  return self.a.bias[0]",
            "self.a gets gradients and has no optimiser",
        ),
        ("Ppo", "def __init__(self): ...", "must pass its arguments on"),
        ("Ppo", "def __init__(self, *_): ...", "must pass its arguments on"),
        (
            "Ppo",
            "def setup(self):\n  self.optimizer = torch.optim.SGD(self.network.parameters())",
            r"nothing steps.*self.optimizers = \[self.optimizer\]",
        ),
        (
            "Ppo",
            "def setup(self):\n  torch.nn.utils.spectral_norm(self.network.module.head)",
            "the network has been changed.*do not fit",
        ),
        (
            "Ppo",
            "def setup(self):\n  self.network.module.head.register_forward_hook(lambda *c: -c[2])",
            "the network has been changed.*other outputs",
        ),
        (
            "Ppo",
            "def after_batch(self):\n  self.network.module.activation = 'tanh'",
            "the network has been changed.*other outputs",
        ),
        ("Ppo", "class Options:\n  pull: float = 0", "subclass of Ppo.Options.*line 2"),
        ("Ppo", "class Options(kozyri.Ppo.Options):\n  pull = 0", "annotat(?s:.*)line 3"),
        ("Ppo", "class Options(kozyri.Ppo.Options):\n  pull: float", "ppo.pull"),
        ("Learner", "class Options(kozyri.Learner.Options):\n  games: int = 0", "learner.games"),
        ("Learner", "def setup(self):\n  self.games.observe()", "dealt after setup.*line 4"),
        ("Learner", "pass", "needs a method learn"),
        ("Learner", "def learn(self):\n  pass", "made no move.*line 3"),
        ("Learner", "def learn(self):\n  self.games.step([99] * 512)", "illegal action.*line 4"),
        ("Learner", "def learn(self):\n  self.games.play(lambda b: b, 1)", "an actor.*line 4"),
        ("Game", "pass", "no subclass of kozyri.Ppo or kozyri.Learner"),
    ],
)
def test_mistake_is_named_with_its_line_before_a_folder_is_made(cli, base, body, message):
    Path("mine.py").write_text(f"import kozyri, torch\nclass Mine(kozyri.{base}):\n {body}\n")
    for command in ("train", "sweep"):
        shown = cli(command, "tiny.yaml", "algorithm=mine.py:Mine", "--out", "out", status=2).err
        assert re.search(message, shown), shown
        assert not Path("out").exists()


def test_setting_that_fails_leaves_the_rest_of_a_sweep_alone():
    class Picky(kozyri.Ppo):
        def after_batch(self):
            assert self.options.clip > 0.15

    options = {"seeds": 1, "algorithm": Picky, "total_moves": 1}
    swept = kozyri.sweep(TINY, "s", vary={"ppo.clip": [0.1, 0.2]}, **options)
    assert [trial.status for trial in swept.trials] == ["failed", "finished"]


def test_helpers_that_are_used_and_a_constructor_of_its_own_are_no_mistakes():
    class Helpers(kozyri.Ppo):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.late = torch.nn.Parameter(torch.zeros(()))

        def extra_loss(self):
            return self.late

    class Mine(Helpers):
        def loss(self, batch, outputs):
            self.log("late", self.late)
            return super().loss(batch, outputs) + sum(self.extra_loss() for _ in "1")

    assert kozyri.fit(TINY, algorithm=Mine, total_moves=1).metrics()["ppo/late"].item() < 0


def test_head_on_a_network_without_features_is_refused():
    class Flat(torch.nn.Linear):
        def __init__(self, inputs, players):
            super().__init__(inputs, 37 + players)

        def forward(self, x):
            return super().forward(x).split(37, dim=1)

    class Headed(kozyri.Ppo):
        def setup(self):
            self.head = torch.nn.Linear(self.network.feature_size, 1)

        def loss(self, batch, outputs):
            return super().loss(batch, outputs) + batch.mean(self.head(outputs.features))

    with pytest.raises(kozyri.KozyriError, match="sets no critic_features"):
        kozyri.fit(TINY, algorithm=Headed, ppo={"network": Flat}, total_moves=1)


def test_own_optimiser_keeps_its_rate_and_an_untrained_network_is_noticed():
    class Other(kozyri.Learner):
        class Options(kozyri.Learner.Options):
            noise: tuple[float, float] = (1, 0)

        def setup(self):
            self.q = self.new_network()
            self.optimizer = torch.optim.Adam(self.q.parameters(), 1e-5)

        def learn(self):
            batch = self.games.play(self.q, 2)
            self.update(self.q(batch.join(batch)).values.mean(), self.optimizer)
            self.log(
                "rate", self.optimizer.param_groups[0]["lr"] + self.scheduled(self.options.noise)
            )

    with pytest.warns(UserWarning, match="never changed self.network"):
        run = kozyri.fit(TINY, algorithm=Other, learner={"games": 8, "noise": 2}, total_moves=100)
    assert run.metrics()["learner/rate"].tolist() == pytest.approx([2.00001] * len(run.metrics()))


def test_run_resumes_when_its_file_has_moved(cli):
    cli("train", "tiny.yaml", MAGNET, "--out", "run")
    Path("code").mkdir()
    shutil.move("magnet.py", "code")
    assert "no file" in cli("train", "run", "--resume", status=2).err
    cli("train", "run", "--resume", "algorithm=code/magnet.py:Magnet", "total_moves=2500")
    shutil.copy("code/magnet.py", "other.py")
    assert "is now" in cli("train", "run", "--resume", "algorithm=other.py:Magnet", status=2).err
