"""PPO's one loss, and the keys that change what a batch is learned from."""

import numpy as np
import pytest
import torch
from helpers import TINY, weights_of

import kozyri
from kozyri.train import losses
from kozyri.train.config.resolve import load_config
from kozyri.train.distributed import Team
from kozyri.train.minibatches import largest, priority_sample
from kozyri.train.trainer import Trainer


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ["clipped_surrogate", "squared_error", "entropy"])
def test_loss_that_is_read_is_the_one_that_runs(name, threads, monkeypatch):
    options = {"total_moves": 1, "threads": threads, "ppo.games": 16, "evaluation.deals": 1}
    before, real = weights_of(kozyri.fit("kryt", **options)), getattr(losses, name)
    monkeypatch.setattr(losses, name, lambda *arguments: -real(*arguments))
    assert np.abs(weights_of(kozyri.fit("kryt", **options)) - before).max() > 1e-3


def test_losses_have_the_right_values():
    ratios, advantages = torch.tensor([1.5, 1.5, 0.5, 0.5]), torch.tensor([2.0, -2, 2, -2])
    found = losses.clipped_surrogate(ratios.log(), advantages, 0.2)
    assert found.tolist() == pytest.approx([-2.4, 3, -1, 1.6])
    assert losses.entropy(torch.tensor([[0.5, 0.5, 0]]).log().clamp(-1e9)) == pytest.approx(
        np.log(2)
    )
    with pytest.raises(ValueError, match="must be the same"):
        losses.squared_error(torch.zeros(3, 1), torch.zeros(3, 2))


def test_largest_advantages_are_kept_in_whole_minibatches():
    advantages = np.array([0.1, -5, 0.2, 3, -0.3, 2, 0, -1])
    assert largest(np.abs(advantages), 0.3, 2).tolist() == [1, 3, 5, 7]
    assert largest(np.abs(advantages), 1, 3).tolist() == list(range(8))


def test_rows_drawn_by_their_gradients_favour_open_choices_and_have_no_bias():
    random = np.random.default_rng(0)
    advantages, chances = random.exponential(size=64) - 1, np.tile([0.999, 0.4], 32)
    shares, drawn = np.zeros((2, 64))
    for _ in range(5000):
        rows, weights = priority_sample(np.abs(advantages), chances, 0.25, 8, random)
        shares[rows] += weights[rows] / len(rows) / 5000
        drawn[rows] += 1
    assert drawn.sum() == 16 * 5000
    assert drawn[1::2].sum() > 3 * drawn[::2].sum()
    assert shares == pytest.approx(np.full(64, 1 / 64), rel=0.3)
    assert shares[::2].sum() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "changes",
    [
        {"ppo.overlap": 2, "ppo.learn_from": 0.5, "ppo.choose_by": "gradient"},
        {"ppo.overlap": 1, "ppo.network": "gru"},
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
    class Noting(Team):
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
    (muon,) = trainer.learner.optimizers[1].state.values()
    unused = muon["momentum_buffer"][:, -1].fill_(1e-39)  # the inputs end in padding
    if torch.set_flush_denormal(False):
        trainer.train_batch(0)
        assert not unused.any()
        assert torch.tensor(1e-39) * 1 > 0
