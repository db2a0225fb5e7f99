"""Many tables in one run, and the encoding that makes one network fit them all."""

import warnings

import numpy as np
import pytest
import torch
from helpers import TINY

import kozyri
from kozyri.engine.rules import Rules
from kozyri.nn.encodings.fields import LARGEST_INPUT
from kozyri.train.config.resolve import load_config
from kozyri.train.distributed import Distributed
from kozyri.train.fit import prepare

TABLES = [
    {"players": 2, "rules": {"ranks": 3}, "weight": 2},
    {"players": "5..6", "rules": {"hand_size": 2, "ranks": 4, "max_moves": 60}},
]
MIXED = {key: value for key, value in TINY.items() if key not in ("players", "rules")} | {
    "tables": TABLES,
    "ppo": {**TINY["ppo"], "encoding": "general"},
}


class Reader:
    """An opponent that checks its turn against the table that it was built for."""

    def __init__(self, players):
        self.players = players

    def move(self, turn):
        assert len(turn.observation) == 185 + 42 * self.players
        assert turn.rules.players == self.players and turn.text
        return turn.legal_moves[0]


def weights(run):
    return kozyri.load_agent(run).network.weights()


@pytest.fixture(scope="module")
def mixed_run(tmp_path_factory):
    return kozyri.fit(MIXED, out=tmp_path_factory.mktemp("runs") / "mixed")


def test_ranges_and_lists_share_their_entrys_weight():
    takes = [[1, 3, "all"], [2, 3, "all"]]
    tables = [{"players": "2..3", "rules": {"take": takes}, "weight": 2}, {"Players": 2}]
    assert load_config(MIXED, {"tables": tables}).mixture == pytest.approx(
        {
            Rules.of("kryt", 2): 1 / 2,
            Rules.of("kryt", 2, take=takes[1]): 1 / 6,
            Rules.of("kryt", 3): 1 / 6,
            Rules.of("kryt", 3, take=takes[1]): 1 / 6,
        }
    )


@pytest.mark.parametrize("players", [["2..3", 6], ["2", 3.0, "6-6"], np.array([2, 3, 6])])
def test_choices_may_be_written_as_counts_are_elsewhere(players):
    config = load_config(MIXED, {"tables": [{"players": players}]})
    assert [table.players for table in config.mixture] == [2, 3, 6]


def test_tables_override_a_bundled_configs_one_table():
    config = load_config("kryt", {"tables": [{"rules": {"take": [2, 3, "all"]}}]})
    assert config.table == Rules.of("kryt", take=[2, 3, "all"])
    assert load_config(config.as_data()) == config


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tables": [{}, {"players": "8..9", "rules": {"hand_size": 4}}]}, "entry 2 of 2: 9 play"),
        ({"tables": [{}, {"hand_size": 4}]}, "entry 2: unknown key 'hand_size'"),
        ({"tables": [{"weight": -1}]}, "entry 1: weight: should be greater"),
        ({"tables": [{"weight": 0}]}, "weight above 0"),
        ({"tables": [{"players": "5..3"}]}, "has no value"),
        ({"tables": [{"players": [2, "5..3"]}]}, "5..3 has no value"),
        ({"algorithm": "sb3"}, "which sb3 lacks"),
        ({"tables": [{"rules": {"max_moves": "1..999999"}}]}, "at most 4,096"),
        ({"tables": {"players": 2}}, "tables is a list"),
        ({"tables": [3]}, "entry 1: should be as"),
        ({"players": 3}, "in place of players"),
        ({"ppo.encoding": "cards"}, "need ppo.encoding=general"),
        ({"ppo.games": 2}, "raise ppo.games"),
    ],
)
def test_a_bad_list_is_refused_before_anything_starts(change, message, tmp_path):
    with pytest.raises(kozyri.KozyriError, match=message):
        kozyri.fit(MIXED, out="run", **change)
    assert not (tmp_path / "run").exists()


def test_each_game_is_played_and_encoded_under_its_own_table():
    config = load_config(MIXED, {"ppo.games": 15}, run_code=True)
    trainer = prepare(config, Distributed(), None, False)
    batch = trainer.games.play(trainer.policy(), 60)
    assert batch.table[:15].bincount().tolist() == [9, 3, 3]

    seen = trainer.games.observe()
    for number, rules in enumerate(trainer.learner.tables):
        rows = np.flatnonzero(seen.table == number)
        alone = kozyri.encode(
            *trainer.practice.observe(rows),
            "kryt",
            rules.players,
            encoding="general",
            **rules.house,
        )
        assert np.array_equal(seen.inputs[rows], alone.inputs)

        ended = batch[(batch.table == number) & batch.done]
        assert len(ended) and (ended.players == rules.players).all()
        assert ended.rewards.max() == pytest.approx(1 / (rules.players - 1))
        assert ended.rewards.sum(dim=1).abs().max() < 1e-5
        assert not ended.rewards[:, rules.players :].any()
        assert not ended.rival_hands[:, rules.players - 1 :].any()
        assert torch.equal(ended.rival_hands.sum(dim=2).long(), ended.hand_sizes[:, 1:])


def test_the_log_has_a_loss_rate_for_each_table(mixed_run):
    last = mixed_run.metrics().iloc[-1]
    rates = last.filter(like="loss_rate_vs_greedy/")
    assert rates.index[0] == "loss_rate_vs_greedy/kryt 2 players ranks 3"
    assert mixed_run.loss_rate == pytest.approx(np.dot(rates, [2 / 3, 1 / 6, 1 / 6]))


def test_a_mixture_with_a_pool_resumes_exactly():
    opponents = {"self": 1, "past": 1, "greedy": 1, f"{__file__}:Reader": 1}
    config = {**MIXED, "pool": {"opponents": opponents, "snapshot_every": 500}}
    whole = kozyri.fit(config, out="whole")
    part = kozyri.fit(config, out="parts", callback=lambda row: row["moves"] < 1000)
    assert part.moves < whole.moves
    kozyri.fit(config, out="parts", resume=True)
    np.testing.assert_equal(weights(part), weights(whole))


@pytest.mark.parametrize("algorithm", ["dmc", "kozyri.train.kickstart:Kickstart"])
def test_other_algorithms_train_on_a_mixture(algorithm):
    options = {"encoding": "general", "games": 8, "steps": 8, "hidden": [16]}
    config = {"game": "kryt", "tables": [*TABLES, {}], "total_moves": 100, "algorithm": algorithm}
    config |= {"dmc" if algorithm == "dmc" else "ppo": options, "evaluation": {"deals": 1}}
    last = kozyri.fit(config, out="run").metrics().iloc[-1]
    assert last["dmc/loss" if algorithm == "dmc" else "ppo/teacher_kl"] > 0


def test_dmcs_value_loss_is_a_mean_over_the_seats_at_the_table():
    options = {"encoding": "general", "games": 4, "steps": 4, "hidden": [4]}
    config = load_config({"game": "kryt", "algorithm": "dmc", "dmc": options, "tables": TABLES[:1]})
    learner = prepare(config, Distributed(), None, False).learner
    batch = learner.play_out(0)
    batch.returns = learner.network(batch).values.detach()
    before = learner.loss(batch)
    batch.returns[:, 1] += 1
    assert (learner.loss(batch) - before).item() == pytest.approx(1 / 2, abs=1e-4)


def test_a_general_checkpoint_plays_and_searches_anywhere_with_no_warning(mixed_run):
    loaded = kozyri.load_agent(mixed_run)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for players, house in (11, {"max_moves": 80}), (3, {"hand_size": 6, "max_moves": 80}):
            game = kozyri.Game("kryt", players, seed=1, **house)
            there = kozyri.load_agent(mixed_run, "kryt", players, **house)
            np.testing.assert_equal(loaded.assess(game.turn()), there.assess(game.turn()))
            search = kozyri.load_agent(f"search:20:{mixed_run}", "kryt", players, **house)
            game.play(search.move(game.turn()))
            report = kozyri.rank([loaded], "kryt", players, rules=house, vs="greedy", deals=1)
            assert report.ranking[0].games == players
    with pytest.raises(kozyri.KozyriError, match="cannot play svoi"):
        kozyri.load_agent(mixed_run, "svoi")


def test_another_encoding_warns_only_outside_its_mixture():
    tables = [{"rules": {"ranks": "3..4"}}]
    run = kozyri.fit(MIXED, out="run", tables=tables, ppo={"encoding": "cards"})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        kozyri.load_agent(run, ranks=4)
    with pytest.warns(UserWarning, match="other house rules"):
        kozyri.load_agent(run, ranks=5)


@pytest.mark.parametrize(("game", "players"), [("kryt", 2), ("svoi", 4)])
def test_a_champion_starts_a_general_run_and_plays_as_it_did(game, players):
    config = {"game": game, "tables": [{"players": players}, {"players": 3}]}
    config |= {"start_from": "champion:2", "ppo": {"encoding": "general", "hidden": [256] * 3}}
    changes = {"ppo.games": 16, "ppo.precision": "float32"}  # that of the champion's own play
    trainer = prepare(load_config(config, changes, run_code=True), Distributed(), None, False)
    trainer.games.play(trainer.policy(), 9)
    seen, champion = (
        trainer.games.observe(rows := np.arange(8)),
        kozyri.load_agent("champion:2", game),
    )
    theirs = champion.judge(*trainer.practice.observe(rows), tempered=False)[0]
    ours = trainer.policy()(seen).log_probabilities.detach().exp()
    np.testing.assert_allclose(
        ours, np.exp(np.take_along_axis(theirs, seen.actions.numpy(), 1)), atol=1e-4
    )


def test_general_has_one_size_and_shows_every_rule():
    changes = [{}, {"hand_size": 2}, {"ranks": 8}, {"old_pile": "removed"}, {"max_moves": 40}]
    changes += [{"take": take} for take in ([2, 3, "all"], [1, 4, "all"], [1, 3, 5])]
    seen = kozyri.Game("kryt", 3, seed=0).observe().values()
    inputs = [kozyri.encode(*seen, "kryt", 3, encoding="general", **c).inputs for c in changes]
    assert len(np.unique(np.concatenate(inputs), axis=0)) == len(changes)

    for players in range(2, 12):
        batch = kozyri.batch_env("kryt", players, num_envs=4, encoding="general", hand_size=2)
        found, masks = batch.reset(seed=0)[:2]
        for _ in range(30):
            assert found.shape[1:] == inputs[0].shape[1:]
            assert 0 <= found.min() <= found.max() <= LARGEST_INPUT
            found, masks = batch.step(masks.argmax(axis=1))[:2]
