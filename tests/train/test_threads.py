"""All threads share the global generators, and a seed must repeat all the same."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import TINY, weights_of

import kozyri
from kozyri.agents.calls import awaited
from kozyri.nn.checkpoint import Checkpoint
from kozyri.support import randomness
from kozyri.train import folder


class Dropping(torch.nn.Linear):
    """It draws as it plays and as it learns, and lets other threads in between."""

    def __init__(self, inputs, players):
        super().__init__(inputs, 37 + players)

    def forward(self, x):
        time.sleep(1e-4)
        return super().forward(torch.nn.functional.dropout(x, 0.3)).split(37, dim=1)


def trained(**ppo):
    return kozyri.fit(TINY, total_moves=1000, ppo={"games": 16, "minibatch": 32, **ppo})


@pytest.mark.parametrize("network", ["mlp", Dropping])
def test_fits_in_threads_end_as_one_alone_does(network):
    alone = weights_of(trained(network=network))
    with ThreadPoolExecutor(2) as pool:
        runs = [*pool.map(lambda _: trained(network=network), range(2))]
    assert runs[0] != runs[1]
    assert all(np.array_equal(weights_of(run), alone) for run in runs)


def test_each_thread_trains_its_own_class_of_one_name(monkeypatch):
    def objective(width):
        class Net(torch.nn.Sequential):
            def __init__(self, inputs, players):
                super().__init__(
                    torch.nn.Linear(inputs, width), torch.nn.Linear(width, 37 + players)
                )

            def forward(self, x):
                return super().forward(x).split(37, dim=1)

        run = kozyri.fit(TINY, total_moves=1, ppo={"network": Net})
        return len(Checkpoint.load(run.checkpoints[-1]).arrays["0.bias"])

    both, new_folder = threading.Barrier(2, timeout=60), folder.new_folder
    monkeypatch.setattr(folder, "new_folder", lambda name: (both.wait(), new_folder(name))[1])
    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(objective, (2, 3))] == [2, 3]


class Noisy:
    def move(self, turn):
        time.sleep(0)
        return random.choice(turn.legal_moves)


def ranked(agent, seed=0):
    return kozyri.rank({"it": agent}, vs="greedy", deals=20, seed=seed, ranks=4, max_moves=30)


def test_rankings_in_threads_are_as_alone_and_put_the_generators_back():
    alone, before = [ranked(Noisy, seed) for seed in range(3)], random.getstate()
    with ThreadPoolExecutor(3) as pool:
        assert [*pool.map(ranked, [Noisy] * 3, range(3))] == alone
    assert random.getstate() == before


def test_ranking_of_built_in_agents_waits_for_nobody(monkeypatch):
    monkeypatch.setattr(randomness, "_WAITING_SECONDS", 1e9)
    with ThreadPoolExecutor(1) as pool, randomness.seeded_globals(1):
        assert pool.submit(ranked, "champion").result(timeout=200).deals == 20


def test_holder_lends_its_turn_to_a_thread_or_coroutine_that_it_waits_for(monkeypatch):
    monkeypatch.setattr(randomness, "_WAITING_SECONDS", 0.01)

    def draw():
        with randomness.seeded_globals(0):
            return np.random.random()

    async def later():
        return draw()

    with randomness.seeded_globals(1), ThreadPoolExecutor(1) as pool:
        found = pool.submit(draw).result(), awaited(later()), np.random.random()
    assert found == (draw(), draw(), np.random.RandomState(1).random())
