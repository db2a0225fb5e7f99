import itertools

import numpy as np
import pytest
from helpers import ROOT, TABLES, positions
from reference import DECK, RANKS

import kozyri
from kozyri.agents.locate import find_champion
from kozyri.engine.rules import Rules
from kozyri.nn.checkpoint import Checkpoint
from kozyri.train.config.resolve import load_config


def live(*table, **options):
    return itertools.takewhile(lambda game: not game.over, positions(*table, **options))


def batch_of(observations):
    return [np.array([o[key] for o in observations]) for key in ("observation", "action_mask")]


@pytest.mark.parametrize("spec", ["random", "greedy", "counter", "ismcts:12"])
def test_agent_is_legal_at_every_table_and_under_house_rules(spec):
    for (game, players), odd in itertools.product(TABLES, (False, True)):
        extra = {"hand_size": 2} if game == "kryt" else {"trumps": list("chds"[:players])}
        house = {"ranks": 6, "take": [2, "all", 1], "old_pile": "removed", **extra} if odd else {}
        rules = {"max_moves": 90, **house}
        agent = kozyri.load_agent(spec, game, players, seed=0, **rules)
        seen = [table.observe() for table in live(game, players, seed=players, **rules)]
        observations, masks = batch_of(seen)
        assert masks[np.arange(len(masks)), agent.act_batch(observations, masks)].all()
        assert type(agent.act(seen[0])) is int


@pytest.mark.parametrize("table", [("kryt", 3), ("svoi", 4)])
def test_greedy_plays_its_cheapest_card(table):
    agent = kozyri.load_agent("greedy", *table)
    for game in live(*table, seed=0):
        trump = game.position().trumps[game.mover]
        cards = [move for move in game.legal_moves if move != "take"]
        costs = {card: (card[1] == trump, RANKS.index(card[0]), DECK.index(card)) for card in cards}
        expected = min(cards, key=costs.get, default="take")
        assert kozyri.ACTION_NAMES[agent.act(game.observe())] == expected


def test_random_is_uniform_and_follows_its_seed():
    seen = batch_of([kozyri.Game("kryt", deck=DECK).observe()] * 3000)
    one, same, other = (kozyri.load_agent("random", seed=s).act_batch(*seen) for s in (1, 1, 2))
    assert np.bincount(one)[[0, 2, 4]] == pytest.approx([1000] * 3, abs=100)
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize(
    ("spec", "game", "deals"),
    [("counter", "kryt", 300), ("counter", "svoi", 1000), ("ismcts:100", "kryt", 50)],
)
def test_agent_loses_less_than_greedy(spec, game, deals):
    (gap,) = kozyri.rank([spec, "greedy"], game, vs="greedy", deals=deals).gaps
    assert (gap.better, gap.distinct) == (spec, True)


@pytest.mark.parametrize("opponent", ["random", "counter"])
def test_counter_does_not_stall(opponent):
    assert kozyri.rank(["counter"], vs=opponent, deals=100).ranking[0].unfinished_rate < 0.05


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("generation", "23")
def test_each_champion_is_small_fits_its_config_and_beats_counter(table, generation):
    path = find_champion(Rules.of(*table), generation)
    assert path.stat().st_size < 3_000_000
    recipes = ROOT / {"2": "benchmarks/recipes/2", "3": "configs"}[generation]
    checkpoint, config = Checkpoint.load(path), load_config(recipes / f"champion-{path.stem}.yaml")
    assert checkpoint.architecture.args["hidden"] == list(config.ppo.hidden)
    assert checkpoint.architecture.encoding == config.ppo.encoding
    assert checkpoint.architecture.temperature == config.ppo.temperature
    assert [checkpoint.rules, *checkpoint.other_tables] == list(config.mixture)
    assert not config.pool.opponents.keys() - {"self"}
    assert checkpoint.moves == pytest.approx(config.total_moves, rel=3e-3)
    report = kozyri.rank([f"champion:{generation}"], *table, vs="counter", deals=40)
    assert report.ranking[0].high < report.par


def test_all_champions_together_are_small():
    assert sum(path.stat().st_size for path in ROOT.glob("agents/champions/*/*")) < 25_000_000


@pytest.mark.parametrize(
    ("spec", "table", "message"),
    [
        ("gredy", ("kryt", 2), "did you mean 'greedy'"),
        ("ismcts:0", ("kryt", 2), "from 1 to"),
        ("ismcts:many", ("kryt", 2), "iterations"),
        ("runs/absent", ("kryt", 2), "no run folder or checkpoint"),
        ("champion:1", ("kryt", 5), "only for kryt with 2, kryt with 3"),
        ("solver", ("kryt", 2), "two-player svoi"),
        ("solver", ("svoi", 2), "ranks=2 or ranks=3"),
    ],
)
def test_bad_spec_is_refused(spec, table, message):
    with pytest.raises(kozyri.KozyriError, match=message):
        kozyri.load_agent(spec, *table)


def test_agent_refuses_an_observation_that_is_not_its_to_act_on():
    agent = kozyri.load_agent("counter", "kryt", 2)
    with pytest.raises(kozyri.KozyriError, match="not the one to move"):
        agent.act(kozyri.Game("kryt").observe(1))
    with pytest.raises(kozyri.KozyriError, match="shapes"):
        agent.act(kozyri.Game("kryt", 3).observe())
