import itertools
import pickle
import random
from collections import Counter

import numpy as np
import pytest
from helpers import TABLES, positions, redealt
from reference import DECK

import kozyri


def same(one, other):
    return all(np.array_equal(one[key], other[key]) for key in one)


@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 7), ("svoi", 3), ("svoi", 4)])
def test_hidden_cards_do_not_show(table):
    rng, changed = random.Random(0), 0
    env = kozyri.env(*table, max_moves=60, render_mode="ansi")
    env.reset()
    for game in positions(*table, seed=1, max_moves=60):
        seat = env.render_seat = rng.randrange(table[1])
        agent, shown = f"player_{seat}", []
        for env._game in (game, redealt(game, seat, rng)):
            shown.append((env.observe(agent), env.render(), env.state()))
        assert same(shown[0][0], shown[1][0])
        assert shown[0][1] == shown[1][1]
        assert env.infos[agent] == {}
        changed += not np.array_equal(shown[0][2], shown[1][2])
    assert changed > 20


@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 7), ("svoi", 3), ("svoi", 4)])
def test_hidden_cards_are_nowhere_in_a_turn(table):
    rng, changed = random.Random(0), 0
    for game in itertools.takewhile(lambda g: not g.over, positions(*table, 1, max_moves=60)):
        twin = redealt(game, game.mover, rng)
        one, other = game.turn(), twin.turn()
        assert (one.text, one.history, repr(one)) == (other.text, other.history, repr(other))
        assert pickle.dumps(one) == pickle.dumps(other)
        changed += game.hands != twin.hands
    assert changed > 10


def test_every_public_fact_shows():
    game = next(g for g in positions("kryt", 3, 0) if len(g.pile) > 7 and len(g.hands[2]) > 3)
    unknown = next(c for c in game.hands[2] if c not in game.position(0).hands[2])
    edits = [
        ("moves", (), game.position().moves + 1),
        ("mover", (), (game.mover + 1) % 3),
        ("phase", (), (game._states["phase"][0] + 1) % 3),
        ("stock_size", (), len(game.stock) - 1),
        ("turned", (), DECK.index(game.stock[0])),
        ("removed", (), 1),
        ("known", (), game._states["known"][0] | 1 << DECK.index(unknown)),
        ("hands", (2,), game._states["hands"][0, 2] & ~(1 << DECK.index(unknown))),
        ("trumps", (1,), (game._states["trumps"][0, 1] + 1) % 4),
        ("pile", (slice(2),), game._states["pile"][0, 1::-1]),
    ]
    for field, index, value in edits:
        twin = game.copy()
        twin._states[field][0, *index] = value
        assert not np.array_equal(*(g.observe(0)["observation"] for g in (game, twin))), field


@pytest.mark.parametrize("table", TABLES)
def test_each_sample_reproduces_the_observation(table):
    rules = {"old_pile": "removed", "max_moves": 120}
    for number, game in enumerate(
        itertools.takewhile(lambda g: not g.over, positions(*table, 2, **rules))
    ):
        seat = number % table[1]
        sample = kozyri.sample_game(game.observe(seat), *table, seat=seat, seed=number, **rules)
        assert sample.position(seat) == game.position(seat)
        cards = [*sum(sample.hands, ()), *sample.pile, *sample.stock, *sample.position().removed]
        assert sorted(cards) == sorted(DECK)
        assert sample.stock[-1:] == game.stock[-1:]


def test_samples_differ_and_spread_the_unseen_cards_evenly():
    game = kozyri.Game("kryt", seed=0)
    samples = [kozyri.sample_game(game.observe(0), "kryt", seed=seed) for seed in range(400)]
    assert len({sample.stock for sample in samples}) == 400
    held = Counter(card for sample in samples for card in sample.hands[1])
    assert len(held) == 32
    assert 15 < min(held.values()) <= max(held.values()) < 65


def test_sampler_finds_the_seat_in_svoi_and_refuses_nonsense():
    game = kozyri.Game("svoi", seed=0)
    assert kozyri.sample_game(game.observe(2), "svoi").hands[2] == game.hands[2]
    noise = np.random.default_rng(0).normal(size=game.observe()["observation"].shape)
    for wrong, name in ((game.observe(), "kryt"), (noise, "svoi"), (noise * np.nan, "svoi")):
        with pytest.raises(kozyri.KozyriError, match="not an observation"):
            kozyri.sample_game(wrong, name)
