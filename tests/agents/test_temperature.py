import numpy as np
import pytest
from helpers import TINY, weights_of

import kozyri
from kozyri.agents.content import content_of

pytestmark = pytest.mark.filterwarnings("ignore:.*other house rules")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("temperatures")
    return [kozyri.fit(TINY, folder / str(t), **{"ppo.temperature": t}) for t in (1, 0.1)]


def test_temperature_leaves_training_alone(runs):
    assert np.array_equal(*map(weights_of, runs))


def test_cold_agent_plays_by_a_power_of_the_probabilities(runs):
    warm, cold = (kozyri.load_agent(run, seed=0) for run in runs)
    seen = kozyri.Game("kryt", seed=0).observe()
    batch = [np.tile(array, (4000, 1)) for array in seen.values()]
    plain = warm.assess(seen)[0]
    sharp = plain**10 / (plain**10).sum()
    assert np.abs(sharp - plain).max() > 0.08
    assert cold.assess(seen)[0] == pytest.approx(sharp, abs=1e-5)
    assert cold.probabilities(*batch)[0] == pytest.approx(sharp, abs=1e-5)
    assert np.exp(cold.judge(*batch)[0][0]) == pytest.approx(sharp, abs=1e-5)
    played = np.bincount(cold.act_batch(*batch), minlength=37) / 4000
    assert played == pytest.approx(sharp, abs=0.03)


def test_search_starts_from_the_warm_policy(runs):
    seen = kozyri.Game("kryt", seed=0).observe()
    found = kozyri.load_agent(f"search:5:{runs[1].path}").search(*(a[None] for a in seen.values()))
    assert found.priors[0] == pytest.approx(kozyri.load_agent(runs[0]).assess(seen)[0], abs=1e-5)


def test_league_tells_temperatures_apart(runs):
    assert len({content_of(kozyri.load_agent(run)) for run in runs}) == 2


def test_run_keeps_its_parents_temperature_unless_it_has_its_own(runs):
    options = {"start_from": str(runs[1].path), "total_moves": 1, "ppo.learning_rate": 0}
    for own, expected in ({}, 0.1), ({"ppo.temperature": 1}, 1):
        run = kozyri.fit(TINY, **options, **own)
        assert np.array_equal(weights_of(run), weights_of(runs[1]))
        assert kozyri.load_agent(run).network.architecture.temperature == expected
