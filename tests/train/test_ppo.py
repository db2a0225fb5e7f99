"""PPO's one loss, and the keys that change what a batch is learned from."""

import numpy as np
import pytest
import torch
from helpers import TINY, weights_of

import kozyri
from kozyri.nn.network import Outputs
from kozyri.train.config.resolve import load_config
from kozyri.train.distributed import Distributed
from kozyri.train.ppo import priority_sample
from kozyri.train.rollout import Batch
from kozyri.train.trainer import Trainer


@pytest.mark.parametrize("threads", [1, 2])
def test_loss_that_is_read_is_the_one_that_runs(threads, monkeypatch):
    options = {"total_moves": 1, "threads": threads, "ppo.games": 16, "evaluation.deals": 1}
    before, real = weights_of(kozyri.fit("kryt", **options)), kozyri.Ppo.loss
    monkeypatch.setattr(kozyri.Ppo, "loss", lambda *arguments: -real(*arguments))
    assert np.abs(weights_of(kozyri.fit("kryt", **options)) - before).max() > 1e-3


def test_loss_has_the_right_value():
    options = {"critic_sees_cards": False, "value_weight": 2, "entropy": 0.1, "clip": 0.2}
    learner = Trainer(load_config(TINY, {"ppo": options})).learner
    now = torch.tensor([[0.3, 0.7, 0]]).log().clamp(-1e9).expand(4, 3)
    batch = Batch(
        log_probabilities=now - torch.tensor([[1.5], [1.5], [0.5], [0.5]]).log(),
        slots=torch.zeros(4, dtype=torch.int64),
        advantages=torch.tensor([2.0, -2, 2, -2]),
        returns=torch.tensor([[1.0, -3]]).expand(4, 2),
        players=torch.full((4,), 2),
        weights=torch.tensor([1.0, 1, 2, 1]),
    )
    outputs = Outputs(now, torch.zeros(4, 2), None, None)
    policy, entropy = -2.4 + 3 - 2 * 1 + 1.6, -0.3 * np.log(0.3) - 0.7 * np.log(0.7)
    expected = (policy + 5 * (2 * (1 + 9) / 2 - 0.1 * entropy)) / 4
    assert learner.loss(batch, outputs).item() == pytest.approx(expected)
    with pytest.raises(ValueError, match="one shape"):
        learner.loss(batch, outputs._replace(values=torch.zeros(4, 1)))


@pytest.mark.parametrize(("optimizer", "for_muon"), [("muon", 3), ("adam", 0)])
def test_optimizer_also_chooses_what_trains_the_critic(optimizer, for_muon):
    learner = Trainer(load_config(TINY, {"ppo.optimizer": optimizer})).learner
    assert sum(len(muon.param_groups[0]["params"]) for muon in learner.optimizers[1:]) == for_muon


@pytest.mark.parametrize(("share", "steps"), [(0.3, 2), (0.5, 2), (0.51, 3), (0.99, 4)])
def test_share_of_a_batch_is_learned_from_in_whole_minibatches(share, steps):
    trainer = Trainer(load_config(TINY, {"ppo": {"learn_from": share, "minibatch": 128}}))
    trainer.deal()
    trainer.train_batch(0)
    assert {state["step"].item() for state in trainer.learner.optimizers[0].state.values()} == {
        steps
    }


def test_rows_drawn_by_their_gradients_favour_open_choices_and_have_no_bias():
    random = np.random.default_rng(0)
    advantages, chances = random.exponential(size=64) - 1, np.tile([0.999, 0.4], 32)
    shares, drawn = np.zeros((2, 64))
    for _ in range(5000):
        rows, weights = priority_sample(advantages, chances, 16, random)
        shares[rows] += weights[rows] / len(rows) / 5000
        drawn[rows] += 1
    assert drawn.sum() == 16 * 5000
    assert drawn[1::2].sum() > 3 * drawn[::2].sum()
    assert shares == pytest.approx(np.full(64, 1 / 64), rel=0.3)
    assert shares[::2].sum() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "changes",
    [
        {"ppo.learn_from": 0.5},
        {"ppo.network": "gru"},
        {"algorithm": "dmc", "players": 3, "pool.opponents": {"self": 1, "past": 1, "greedy": 1}},
    ],
)
def test_resume_is_exact(changes):
    config = load_config(TINY, {**changes, "total_moves": 6000})
    whole = kozyri.fit(config, "whole")
    assert kozyri.fit(config, "parts", callback=lambda _: False).moves < 6000
    parts = kozyri.fit(config, "parts", resume=True)
    assert np.array_equal(weights_of(whole), weights_of(parts))
    assert parts.metrics()["process/cpu_seconds"].is_monotonic_increasing


@pytest.mark.parametrize(("meet", "exchanges"), [("minibatch", 3), ("batch", 1)])
def test_ranks_exchange_weights_and_may_exchange_gradients(meet, exchanges):
    class Noting(Distributed):
        def total(self, *numbers):
            return [2 * number for number in numbers]

        def average(self, tensors):
            averaged.append({tensor.data_ptr() for tensor in tensors})

    averaged, trainer = [], Trainer(load_config(TINY, {"ppo.ranks_meet": meet}), Noting(0, 2))
    trainer.deal()
    trainer.train_batch(0)
    assert len(averaged) == exchanges
    weights = [*trainer.policy().parameters(), *trainer.learner.critic.parameters()]
    assert {weight.data_ptr() for weight in weights} <= averaged[-1]
    assert meet == "batch" or {weight.grad.data_ptr() for weight in weights} == averaged[-2]


def test_moments_of_idle_weights_never_stay_subnormal():
    trainer = Trainer(load_config(TINY))
    trainer.deal()
    trainer.train_batch(0)
    muon, *_ = trainer.learner.optimizers[1].state.values()
    unused = muon["momentum_buffer"][:, -1].fill_(1e-39)  # the inputs end in padding
    if torch.set_flush_denormal(False):
        trainer.train_batch(0)
        assert not unused.any()
        assert torch.tensor(1e-39) * 1 > 0
