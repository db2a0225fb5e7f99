"""The third champions and the ladder on them. The pinned values are never to be made again."""

import hashlib
import warnings

import numpy as np
import pytest
from helpers import ROOT

import kozyri
from kozyri.agents.locate import find_champion
from kozyri.agents.specs import LEVELS
from kozyri.engine.rules import Rules
from kozyri.nn.encodings import fields

TABLES = {
    "kryt": {"players": 6, "hand_size": 4, "take": [2, 3, 5], "max_moves": 80},
    "svoi": {"players": 3, "ranks": 7, "old_pile": "removed"},
}
DIGESTS = {"kryt": "4175aaa9629e176f", "svoi": "64a79a57f097cb20"}
MEAN_ACTIONS = {
    "kryt": [26.627, 25.842, 25.282, 24.833, 24.469, 24.189, 23.987, 23.824],
    "svoi": [25.383, 25.496, 25.568, 25.62, 25.66, 25.697, 25.732, 25.759],
}


def positions(game):
    """Of 50 games, after 60 seeded moves that no network chose."""
    batch = kozyri.batch_env(game, num_envs=50, seed=0, **TABLES[game])
    step = batch.reset()
    for _ in range(60):
        step = batch.step(step.action_mask.argmax(axis=1))
    return step.observation, step.action_mask


def mean_action(spec, game):
    agent = kozyri.load_agent(spec, game, **TABLES[game])
    return float(agent.probabilities(*positions(game)).mean(axis=0) @ np.arange(37))


@pytest.mark.parametrize("game", TABLES)
def test_they_never_change(game):
    content = (ROOT / "agents" / "champions" / "3" / f"{game}.safetensors").read_bytes()
    assert hashlib.sha256(content).hexdigest()[:16] == DIGESTS[game]
    assert [mean_action(spec, game) for spec in LEVELS] == pytest.approx(
        MEAN_ACTIONS[game], abs=2e-3
    )
    assert mean_action("champion:3", game) == pytest.approx(MEAN_ACTIONS[game][-1], abs=2e-3)


@pytest.mark.parametrize("game", TABLES)
def test_a_level_draws_its_moves_by_its_probabilities(game):
    agent = kozyri.load_agent("level:3", game, seed=0, **TABLES[game])
    observations, masks = positions(game)
    row = [masks.sum(axis=1).argmax()]
    drawn = agent.act_batch(observations[row * 4000], masks[row * 4000])
    (expected,) = agent.probabilities(observations[row], masks[row])
    assert np.bincount(drawn, minlength=37) / 4000 == pytest.approx(expected, abs=0.03)
    assert not expected[masks[row[0]] == 0].any()


@pytest.mark.parametrize(("game", "players"), [("kryt", 3), ("svoi", 2)])
def test_the_ladder_rises_and_its_games_end(game, players):
    for lower, upper in (1, 3), (3, 5), (5, 8):
        report = kozyri.rank([f"level:{upper}"], game, players, vs=f"level:{lower}", deals=60)
        assert report.ranking[0].high < report.par
    report = kozyri.rank(["level:1"], game, players, vs="level:1", deals=50)
    assert report.ranking[0].unfinished_rate < 0.03


@pytest.mark.parametrize(
    ("rules", "generation"),
    [
        (Rules.of("kryt"), "2"),
        (Rules.of("kryt", max_moves=200, old_pile="removed"), "2"),
        (Rules.of("svoi", 2, trumps=["h", "c"]), "2"),
        (Rules.of("kryt", hand_size=6), "3"),
        (Rules.of("kryt", 7), "3"),
        (Rules.of("kryt", max_moves=60), "3"),
    ],
)
def test_champion_is_the_best_generation_for_the_table_and_never_warns(rules, generation):
    assert find_champion(rules).parent.name == generation
    with warnings.catch_warnings(action="error"):
        kozyri.load_agent("champion", rules.game, rules.players, **rules.house)


def test_an_earlier_generation_still_warns_of_other_rules():
    with pytest.warns(UserWarning, match="other house rules"):
        kozyri.load_agent("champion:2", hand_size=6)


def test_at_a_large_table_the_seat_that_plays_to_the_mover_is_described_in_full():
    observation = kozyri.Game("kryt", 7, seed=0).observe()
    kozyri.decode(observation)["hand_sizes"][1:] = np.array([1, 2, 3, 4, 5, 6]) / 36
    (inputs,) = kozyri.encode(*observation.values(), "kryt", 7, encoding="general").inputs
    parts = np.split(inputs, fields.part_edges("general", 7))
    assert 9 * parts[3].view(fields.SEAT)["size"] == pytest.approx([3, 1, 2, 6])
    assert 9 * parts[5].view(fields.FAR_SEAT)["size"] == pytest.approx([3, 4, 5, 0, 0, 0, 0])


@pytest.mark.parametrize(("moves", "temperature"), [(250, 0.3), (440, 1), (990, 3)])
def test_the_third_champion_warms_up_in_a_long_game(moves, temperature):
    agent = kozyri.load_agent("champion:3", "svoi", seed=0, **TABLES["svoi"])
    observations, masks = positions("svoi")
    kozyri.decode(observations)["moves"][:] = moves / 1000
    weights = np.exp(
        agent.judge(observations, masks, tempered=False)[0].astype(float) / temperature
    )
    expected = weights / weights.sum(axis=1, keepdims=True)
    assert agent.probabilities(observations, masks) == pytest.approx(expected, abs=1e-3)
    drawn = agent.act_batch(observations.repeat(40, axis=0), masks.repeat(40, axis=0))
    favourite = drawn.reshape(-1, 40) == expected.argmax(axis=1, keepdims=True)
    assert favourite.mean() == pytest.approx(expected.max(axis=1).mean(), abs=0.03)
