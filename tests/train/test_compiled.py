"""The compiled passes against torch, and the keys that change what a batch is learned from."""

import numpy as np
import pytest
import torch
from helpers import TINY, weights_of

import kozyri
from kozyri.support import products
from kozyri.train.config import load_config
from kozyri.train.learners import Team, build_learner
from kozyri.train.learners.losses import Terms
from kozyri.train.learners.minibatches import most_surprising, most_telling

NATIVE = pytest.mark.skipif(not products.HAS_BFLOAT16, reason="this CPU has no bfloat16")


@pytest.mark.parametrize("cell", [np.float32, pytest.param(products.BFLOAT16, marks=NATIVE)])
@pytest.mark.parametrize(
    ("rows", "size", "columns"), [(1, 2, 3), (7, 75, 130), (300, 269, 64), (33, 128, 256)]
)
def test_products_of_any_shape(rows, size, columns, cell):
    random = np.random.default_rng(0)
    x, matrix, bias, y = (  # whole numbers, which bfloat16 holds exactly
        random.integers(-9, 9, shape).astype("f4")
        for shape in ((rows, size), (size, columns), columns, (rows, columns))
    )
    x *= random.random(x.shape) < 0.3
    products.write(matrix, blocks := products.blank_blocks(size, columns, cell))
    plus, out, sums = (products.aligned(n, products.padded(columns)) for n in (1, rows + 1, size))
    plus[0, :columns], bits = bias, products.scratch(300)
    products.product(x, blocks, plus, out[:rows], True, bits)
    assert np.array_equal(out[:rows, :columns], np.maximum(x @ matrix + bias, 0))
    assert not out[rows].any()

    room = products.aligned(size, rows), products.blank_blocks(rows, columns, cell), bits
    for _ in range(2):
        products.add_outer_products(x, y, sums, *room)
    assert np.array_equal(sums[:, :columns], 2 * x.T @ y)


@pytest.mark.parametrize(
    ("table", "ppo"),
    [
        ({"game": "kryt"}, {"hidden": [70, 20]}),
        ({"game": "svoi", "players": 3}, {"encoding": "raw"}),
        ({"game": "svoi"}, {"encoding": "matchups", "hidden": [128, 64, 128]}),
    ],
)
def test_compiled_passes_give_what_autograd_gives(table, ppo):
    torch.set_num_threads(1)
    config = load_config(TINY, {**table, "ppo": {**ppo, "precision": "float32"}})
    learner, terms = build_learner(config, Team(), {}), Terms(0.2, 0.5, 0.05)
    learner.deal()
    torch.manual_seed(0)

    def shake():
        for weight in learner.model.parameters():
            weight.data += 0.05 * torch.randn_like(weight)

    shake()
    batch = learner.collector.collect(learner.random)
    outputs, values = learner.model(*batch[:5])
    torch.testing.assert_close(values[:, 0], batch.values, atol=1e-4, rtol=0)
    chosen = outputs.log_probabilities.gather(1, batch.slots[:, None])[:, 0]
    torch.testing.assert_close(chosen, batch.log_probabilities, atol=1e-4, rtol=0)

    shake()  # so that some ratios are clipped
    advantages, rows, found = torch.randn(len(chosen)), np.arange(3, 400), []
    assert learner._compiled
    for compiled in [learner._compiled] * 2 + [None]:
        learner._compiled = compiled
        metrics = learner._differentiate(batch, advantages, advantages.sin() + 1, rows, None, terms)
        found.append([metrics, *(weight.grad.clone() for weight in learner.model.parameters())])
    assert 0.01 < metrics[-1] < 0.95
    torch.testing.assert_close(found[0], found[1], atol=0, rtol=0)
    torch.testing.assert_close(found[0], found[2], atol=1e-5, rtol=1e-3)


@NATIVE
def test_compiled_gradients_in_bfloat16_are_those_of_float32_but_for_rounding():
    torch.set_num_threads(1)
    gradients = []
    for precision in ("float32", "bfloat16"):
        config = load_config(TINY, {"ppo": {"precision": precision, "hidden": [128, 64]}})
        learner = build_learner(config, Team(), {})
        learner.deal()
        learner.network.module.head.weight.data[:-2] = 0  # so that both play the same games
        batch = learner.collector.collect(learner.random)
        rows = np.arange(len(batch.slots))
        advantages, terms = batch.slots.float().cos(), Terms(0.2, 0.5, 0.05)
        learner._differentiate(batch, advantages, advantages.abs(), rows, None, terms)
        gradients.append([weight.grad for weight in learner.model.parameters()])
    for exact, rounded in zip(*gradients, strict=True):
        assert 0 < (exact - rounded).norm() < 0.1 * exact.norm()


def test_largest_advantages_are_kept_in_whole_minibatches():
    advantages = np.array([0.1, -5, 0.2, 3, -0.3, 2, 0, -1])
    assert most_surprising(advantages, 0.3, 2).tolist() == [1, 3, 5, 7]
    assert most_surprising(advantages, 1, 3).tolist() == list(range(8))


def test_rows_drawn_by_their_gradients_favour_open_choices_and_have_no_bias():
    random = np.random.default_rng(0)
    advantages, chances = random.exponential(size=64) - 1, np.tile([0.999, 0.4], 32)
    shares, drawn = np.zeros((2, 64))
    for _ in range(5000):
        rows, weights = most_telling(advantages, chances, 0.25, 8, random)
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
def test_ranks_exchange_gradients_or_else_weights(meet, exchanges):
    class Noting(Team):
        def average(self, tensors):
            averaged.append({tensor.data_ptr() for tensor in tensors})

    averaged, learner = [], build_learner(load_config(TINY, {"ppo.ranks_meet": meet}), Noting(), {})
    learner.deal()
    learner.train_batch(0)
    assert len(averaged) == exchanges
    shared = (w if meet == "batch" else w.grad for w in learner.model.parameters())
    assert {tensor.data_ptr() for tensor in shared} <= set().union(*averaged)


def test_moments_of_idle_weights_never_stay_subnormal():
    learner = build_learner(load_config(TINY), Team(), {})
    learner.deal()
    learner.train_batch(0)
    (muon,) = learner.optimizers[1].state.values()
    unused = muon["momentum_buffer"][:, -1].fill_(1e-39)  # the inputs end in padding
    if torch.set_flush_denormal(False):
        learner.train_batch(0)
        assert not unused.any()
        assert torch.tensor(1e-39) * 1 > 0
