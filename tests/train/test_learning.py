import numpy as np
import pytest
import torch
from helpers import TINY, agreement_with_solver

import kozyri
from kozyri.runner.practice import LEARNER
from kozyri.train.config.resolve import load_config
from kozyri.train.learners import collect
from kozyri.train.learners.advantages import seat_returns
from kozyri.train.learners.muon import Muon
from kozyri.train.learners.ppo import PpoLearner
from kozyri.train.learners.team import Team

A, B, C = range(3)


def advantages(movers, values, ends_with=None, beyond=(9, 9, 9), gae_lambda=0.5):
    steps = len(movers)
    rewards, done = np.zeros((steps, 1, 3), np.float32), np.zeros((steps, 1), bool)
    for step, reward in (ends_with or {}).items():
        rewards[step], done[step] = reward, True
    columns = np.array(movers)[:, None], np.array(values, np.float32)[:, None]
    returns = seat_returns(*columns, rewards, done, np.array([beyond], np.float32), gae_lambda)
    return returns[range(steps), 0, movers] - values


def test_each_seat_is_credited_along_its_own_moves():
    # A's errors are 0.2 - 0.1, 0.5 - 0.2 and 0.5 - 0.5. B and C are paid on A's move.
    found = advantages([A, A, B, C, A], [0.1, 0.2, 0.3, 0.4, 0.5], {4: (0.5, -1, 0.5)})
    assert found == pytest.approx(
        [0.1 + 0.5 * 0.3, 0.3 + 0.5 * 0, -1 - 0.3, 0.5 - 0.4, 0], abs=1e-6
    )


def test_across_a_batch_boundary_each_seat_takes_its_own_value():
    found = advantages([A, A, B], [0.1, 0.2, 0.3], beyond=(0.6, -0.8, 0.2))
    assert found == pytest.approx([0.1 + 0.5 * 0.4, 0.6 - 0.2, -0.8 - 0.3], abs=1e-6)


def test_nothing_leaks_from_the_next_game():
    found = advantages([A, B, A, B], [0.1, 0.2, 0.3, 0.4], {1: (-1, 0.5, 0.5)}, beyond=(1, 1, 1))
    assert found == pytest.approx([-1.1, 0.3, 0.7, 0.6], abs=1e-6)


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0), (torch.float32, 0.01)])
def test_muon_steps_as_torchs_does(shape, dtype, tolerance):
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.ones(shape)) for _ in range(2))
    optimizers = (
        Muon([ours], 0.05, dtype),
        torch.optim.Muon([theirs], weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(shape)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = 0.1
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def learner_of(**overrides):
    learner = PpoLearner(
        load_config(TINY, overrides), Team(), {"greedy": kozyri.load_agent("greedy")}
    )
    learner.deal()
    return learner


def test_collector_maps_values_and_returns_between_seats_and_slots():
    """With a critic that reports each seat's hand size, every return can be checked."""
    learner = learner_of(game="svoi", ppo={"steps": 1, "move_cost": 0}, rules={"ranks": 3})
    tables, collector, real = learner.games, learner.collector, learner.collector._look

    def look(step):
        view, seats, log_probabilities, _, memory = real(step)
        sizes = np.bitwise_count(tables.states["hands"]).astype(np.float32)
        looks.append((seats, sizes))
        return view, seats, log_probabilities, np.take_along_axis(sizes, seats, axis=1), memory

    collector._look = look
    for _ in range(40):
        looks = []
        returns = collector.collect(learner.random).returns.numpy()
        by_seat = np.where(tables.done[:, None], tables.rewards, looks[1][1][:, :4])
        assert np.array_equal(returns, np.take_along_axis(by_seat, looks[0][0], axis=1))


def test_hidden_cards_reach_the_critic_and_never_the_actor():
    learner = learner_of()
    inputs, traits, legal, secrets, memory, *_ = learner.collector.collect(learner.random)
    one, other = (
        learner.model(inputs, traits, legal, s, memory) for s in (secrets, secrets.flip(0))
    )
    assert torch.equal(one[0].log_probabilities, other[0].log_probabilities)
    assert not torch.equal(one[1], other[1])


def test_pool_shares_out_the_games_and_keeps_the_latest_snapshots():
    pool = {"opponents": {"self": 2, "past": 1, "greedy": 1}, "snapshot_every": 1, "snapshots": 2}
    learner = learner_of(pool=pool)
    assert np.bincount(learner.games.lineups[:, 1] - LEARNER).tolist() == [16, 8, 8]
    for _ in range(3):
        learner.train_batch(0)
        assert (learner.games.seating["learners"] >> learner.games.states["mover"] & 1).all()
    older, newer = (snapshot.module.head.weight for snapshot in learner.pool.snapshots)
    assert torch.equal(newer, learner.network.module.head.weight)
    assert not torch.equal(older, newer)


@pytest.mark.parametrize("wrong_seat", [False, True])
def test_self_play_learns_the_solvers_moves_unless_credit_goes_astray(wrong_seat, monkeypatch):
    def misdirected(movers, values, rewards, *rest):
        return seat_returns(movers, values, np.roll(rewards, 1, axis=2), *rest)

    if wrong_seat:
        monkeypatch.setattr(collect, "seat_returns", misdirected)
    run = kozyri.fit(
        {"game": "svoi", "players": 2, "rules": {"ranks": 2, "max_moves": 60}},
        total_moves=300_000,
        ppo={"hidden": [64, 64], "games": 256, "steps": 16, "minibatch": 1024, "entropy": [0.1, 0]},
        evaluation={"points": 1, "deals": 10},
    )
    agreement = agreement_with_solver(run)
    print(f"value-preserving moves: {agreement:.1%}")
    assert agreement < 0.7 if wrong_seat else agreement >= 0.95


def test_exploit_finds_a_weakness_and_calls_it_a_lower_bound():
    result = kozyri.exploit("greedy", "svoi", 2, ranks=3, moves=600_000, out="r.safetensors")
    assert result.agent.low > 0.5 > result.response.high
    assert "lower bound" in str(result)
    assert kozyri.load_agent("r.safetensors", ranks=3).rules.game == "svoi"
