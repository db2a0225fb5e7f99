import numpy as np
import pytest
import torch
from helpers import TINY, agreement_with_solver

import kozyri
from kozyri.runner.practice import LEARNER
from kozyri.train import rollout
from kozyri.train.config.resolve import load_config
from kozyri.train.optimizers import Muon
from kozyri.train.rollout import Rollout, seat_returns
from kozyri.train.trainer import Trainer

A, B, C = range(3)


def one_game(movers, values, ends_with=None, beyond=(9, 9, 9)):
    """A batch in which the seats are clockwise from the mover. Rewards are given by seat."""
    seats = (torch.tensor(movers)[:, None] + torch.arange(3)) % 3
    rewards, done = torch.zeros(len(movers), 3), torch.zeros(len(movers), dtype=torch.bool)
    for step, reward in (ends_with or {}).items():
        rewards[step], done[step] = torch.tensor(reward), True
    values, beyond = torch.tensor(values)[:, None].expand(-1, 3), np.array([beyond], np.float32)
    columns = {"seats": seats, "values": values, "rewards": rewards.gather(1, seats), "done": done}
    return Rollout(**columns, beyond=beyond)


def advantages(*arguments, **options):
    batch = one_game(*arguments, **options)
    return (batch.lambda_returns(0.5) - batch.values)[:, 0].tolist()


def test_transitions_lead_to_the_same_seats_next_decision():
    batch = one_game([A, B, A, C, B, A, B], [0.0, 1, 2, 3, 4, 5, 6], {3: (-1, 0.25, 0.75)})
    before, after = batch.transitions()
    assert before.values[:, 0].tolist() == [0, 1, 2, 3, 4]
    assert before.final.tolist() == [False, True, True, True, False]
    assert before.reward.tolist() == [0, 0.25, -1, 0.75, 0]
    assert after.values[~before.final, 0].tolist() == [2, 6]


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
        Muon([ours], 1e-3, 0.05, dtype),
        torch.optim.Muon([theirs], weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(shape)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = 0.1
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def trainer_of(**overrides):
    greedy = kozyri.load_agent("greedy", **TINY["rules"])
    trainer = Trainer(load_config(TINY, overrides), None, {("greedy", greedy.rules): greedy})
    trainer.deal()
    return trainer


def test_play_maps_values_and_returns_between_seats_and_slots():
    """With a critic that reports each seat's hand size, every return can be checked."""
    trainer = trainer_of(game="svoi", rules={"ranks": 3})
    tables, ended = trainer.practice, 0
    for _ in range(40):
        batch = trainer.games.play(trainer.policy(), 1, lambda seen, _: seen.hand_sizes.float())
        sizes = np.bitwise_count(tables.states["hands"][:, :4])
        by_seat, ended = (
            np.where(tables.done[:, None], tables.rewards, sizes),
            ended + tables.done.sum(),
        )
        assert np.array_equal(
            batch.lambda_returns(0.9), np.take_along_axis(by_seat, batch.seats.numpy(), 1)
        )
    assert ended


def test_hidden_cards_are_the_true_ones_and_never_reach_the_actor():
    trainer = trainer_of(players=3)
    trainer.train_batch(0)
    seen, states = trainer.games.observe(), trainer.practice.states
    hands = np.take_along_axis(states["hands"], seen.seats.numpy()[:, 1:], axis=1)
    assert np.array_equal(
        seen.rival_hands, hands[:, :, None] >> seen.actions.numpy()[:, None, :36] & 1
    )

    outputs = trainer.policy()(seen)
    values, seen.secrets = trainer.learner.critic(seen, outputs), seen.secrets.flip(0)
    assert torch.equal(trainer.policy()(seen).log_probabilities, outputs.log_probabilities)
    assert not torch.equal(trainer.learner.critic(seen, outputs), values)


def test_batch_that_is_kept_is_never_written_over():
    trainer = trainer_of()
    kept = trainer.games.play(trainer.policy(), 4).inputs[3:5]
    copy = kept.clone()
    places = {trainer.games.play(trainer.policy(), 4).inputs.data_ptr() for _ in range(3)}
    assert torch.equal(kept, copy)
    assert len(places) == 1

    def actor(seen):
        shown.append((seen.inputs, seen.inputs.clone()))
        return trainer.policy()(seen)

    shown = []
    for _ in range(2):
        trainer.games.play(actor, 2)
    assert all(torch.equal(*pair) for pair in shown)


def test_pool_shares_out_the_games_and_keeps_the_latest_snapshots():
    pool = {"opponents": {"self": 2, "past": 1, "greedy": 1}, "snapshot_every": 1, "snapshots": 2}
    trainer = trainer_of(pool=pool)
    games = trainer.practice
    assert np.bincount(games.lineups[:, 1] - LEARNER).tolist() == [16, 8, 8]
    for _ in range(3):
        trainer.train_batch(0)
        assert (games.seating["learners"] >> games.states["mover"] & 1).all()
    older, newer = (snapshot.module.head.weight for snapshot in trainer.pool.snapshots)
    assert torch.equal(newer, trainer.policy().module.head.weight)
    assert not torch.equal(older, newer)


@pytest.mark.parametrize(
    ("config", "wrong_seat"), [({}, False), ({}, True), ("svoi", False), ("kryt", False)]
)
def test_self_play_learns_the_solvers_moves_unless_credit_goes_astray(
    config, wrong_seat, monkeypatch
):
    """With the defaults, and with each bundled recipe."""

    def misdirected(seats, values, rewards, *rest):
        return seat_returns(seats, values, np.roll(rewards, 1, axis=2), *rest)

    if wrong_seat:
        monkeypatch.setattr(rollout, "seat_returns", misdirected)
    ppo = {"hidden": [64, 64], "games": 256, "steps": 16, "minibatch": 1024}
    run = kozyri.fit(
        config,
        game="svoi",
        players=2,
        rules={"ranks": 2, "max_moves": 60},
        total_moves=300_000,
        ppo=ppo if config else {**ppo, "entropy": [0.1, 0]},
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
