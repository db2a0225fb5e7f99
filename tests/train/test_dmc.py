import pytest
from helpers import TINY, agreement_with_solver

import kozyri
from kozyri.train.config.resolve import load_config
from kozyri.train.trainer import Trainer


def test_it_learns_the_solvers_moves():
    run = kozyri.fit(
        {"game": "svoi", "players": 2, "rules": {"ranks": 2, "max_moves": 60}, "algorithm": "dmc"},
        total_moves=400_000,
        dmc={
            "hidden": [64, 64],
            "games": 512,
            "steps": 8,
            "minibatch": 512,
            "temperature": 0.05,
        },
        evaluation={"points": 1, "deals": 10},
    )
    print(f"value-preserving moves: {(agreement := agreement_with_solver(run)):.1%}")
    assert agreement >= 0.95


@pytest.mark.parametrize("steps", [2, 200])
def test_sample_has_legal_moves_and_the_returns_of_whole_games(steps):
    config = load_config(
        TINY,
        {
            "algorithm": "dmc",
            "players": 3,
            "rules": {"ranks": 4},
            "dmc": {"steps": steps, "move_cost": 0},
        },
    )
    trainer = Trainer(config)
    trainer.deal()
    sample, seating = trainer.learner.play_out(0.5), trainer.practice.seating
    assert seating["outcomes"].sum(axis=1).tolist() == [1] * 16
    assert len(sample) == min(16 * steps, seating["last_decisions"].sum())
    assert sample.legal.gather(1, sample.slots[:, None]).all()
    assert sample.returns.sum(dim=1).numpy() == pytest.approx(0, abs=1e-6)
    assert sample.returns.any()
    assert sample.inputs[:, 243].max() * 100 > 20  # late moves have their chance too
