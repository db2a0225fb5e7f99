import copy
import itertools
import math
import pickle
import random
import runpy
from collections import Counter

import numpy as np
import pytest
from helpers import ROOT, TABLES, first_legal, positions, redealt
from reference import DECK

import kozyri
from kozyri import GameBatch
from kozyri.support.randomness import seeded_globals

FIELDS = "observation", "action_mask", "seat", "done", "rewards", "hands"


def same(one, other):
    return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in FIELDS)


def running(*table, seed=1, **rules):
    return [game.copy() for game in positions(*table, seed, **rules) if not game.over]


def held(hand):
    return tuple(DECK[card] for card in np.flatnonzero(hand))


@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 3), ("svoi", 3)])
def test_a_batch_plays_as_its_games_do_and_finished_ones_stay(table):
    singles = [kozyri.Game(*table, seed=n, dealer=n % 2, ranks=4, max_moves=70) for n in range(5)]
    games, rng = GameBatch.of(singles), np.random.default_rng(0)
    while True:
        assert games.done.tolist() == [game.over for game in singles]
        assert np.allclose(games.rewards, [game.rewards for game in singles])
        assert [tuple(map(held, hands)) for hands in games.hands] == [g.hands for g in singles]
        for row, game in enumerate(singles):
            assert game.over or games.seat[row] == game.mover
            assert np.array_equal(games.observation[row], game.observe()["observation"])
            assert np.array_equal(games.action_mask[row], game.observe()["action_mask"])
        if games.done.all():
            break
        actions = (games.action_mask * (1 + rng.random((5, 37)))).argmax(axis=1)
        games.step(np.where(games.done, 99, actions))
        for game, action in zip(singles, actions, strict=True):
            game.over or game.play(action)
    assert len({len(game.history) for game in singles}) > 1


def test_deals_are_those_of_batch_env():
    games = GameBatch.deal("svoi", 3, size=9, seed=4, ranks=5)
    step = kozyri.batch_env("svoi", 3, num_envs=9, seed=4, ranks=5).reset()
    for name in FIELDS[:5]:
        assert getattr(games, name).dtype == getattr(step, name).dtype
        assert np.array_equal(getattr(games, name), getattr(step, name))


def test_a_batch_is_a_value():
    game = kozyri.Game("kryt", seed=0)
    games = GameBatch.of([game, GameBatch.deal("kryt", size=3, seed=0)])
    before = pickle.loads(pickle.dumps(games))
    for rows in ([2, 2, -1], slice(1, None), games.seat == 0, 3, []):
        part = games[rows]
        assert np.array_equal(part.hands, games.hands[rows].reshape(-1, 2, 36))
        part.step(first_legal(part.action_mask))
    copy.copy(games).step(first_legal(games.action_mask))
    game.play(game.legal_moves[0])
    for name in FIELDS:
        getattr(games, name)[...] = 1
    assert same(games, before)
    for rows in (4, [0.5], [True], [[0]]):
        with pytest.raises(IndexError):
            games[rows]


@pytest.mark.parametrize("bad", [36, -1, 64, 2**70, 1.5, None])
def test_an_illegal_action_names_its_row_and_changes_nothing(bad):
    games = GameBatch.deal("svoi", size=8, seed=0)
    before, actions = games[:], first_legal(games.action_mask).tolist()
    actions[6] = bad
    with pytest.raises(kozyri.IllegalActionError, match="row 6"):
        games.step(actions)
    assert same(games, before)


@pytest.mark.parametrize("table", TABLES)
def test_worlds_agree_with_the_observer_and_depend_on_nothing_else(table):
    rules, rng = {"old_pile": "removed", "max_moves": 120}, random.Random(0)
    real = running(*table, **rules)[::3]
    seats = [rng.randrange(table[1]) for _ in real]
    twins = [redealt(game, seat, rng) for game, seat in zip(real, seats, strict=True)]
    assert table == ("svoi", 2) or [g.hands for g in real] != [g.hands for g in twins]
    belief = np.ones((len(real), table[1], 36))
    belief[:, 1:4] = np.random.default_rng(0).exponential(size=belief[:, 1:4].shape)

    for weights in (None, belief):
        worlds, others = (
            GameBatch.sample(seen, *table, worlds=3, seed=0, weights=weights, **rules)
            for seen in ([*map(kozyri.Game.observe, games, seats)] for games in (real, twins))
        )
        assert np.array_equal(worlds._states, others._states)
        for row in range(len(worlds)):
            world, game = kozyri.Game._at(worlds.rules, worlds[row]._states), real[row // 3]
            seen = game.observe(seats[row // 3])["observation"]
            assert np.array_equal(world.observe(0)["observation"], seen)
            cards = [*sum(world.hands, ()), *world.pile, *world.stock, *world.position().removed]
            assert sorted(cards) == sorted(DECK)
            assert world.stock[-1:] == game.stock[-1:]


def chances_of_hands(game, weights):
    """Each way to fill the rivals' hands of seat 0, with its chance, by listing them all."""
    known, players = game.position(0).hands, game.rules.players
    hidden = [set(hand) - set(shown) for hand, shown in zip(game.hands, known, strict=True)]
    unseen, ways = sorted(set(game.stock[:-1]).union(*hidden)), {}
    for guess in itertools.product(*(itertools.combinations(unseen, len(h)) for h in hidden)):
        if len(set().union(*guess)) == sum(map(len, hidden)):
            factors = [weights[s, DECK.index(card)] for s in range(players) for card in guess[s]]
            hands = (sorted([*a, *b], key=DECK.index) for a, b in zip(guess, known, strict=True))
            ways[tuple(map(tuple, hands))] = math.prod(factors)
    return {hands: weight / sum(ways.values()) for hands, weight in ways.items() if weight}


@pytest.mark.parametrize("opinions", [[], [1], [1, 2]])
@pytest.mark.parametrize("table", [{"game": "kryt", "hand_size": 2}, {"game": "svoi"}], ids=str)
def test_a_worlds_chance_is_the_product_of_its_weights(table, opinions):
    table, number = {**table, "players": 3, "ranks": 3}, 20_000
    game, weights = kozyri.Game(**table, seed=3), np.ones((3, 36))
    for seat in opinions:
        weights[seat] = np.random.default_rng(seat).choice([0, 0.3, 1, 2, 5, 5], 36)
    weights[0] = 0  # The observer's own cards are seen, so its weights say nothing.
    chances = chances_of_hands(game, weights)
    assert len(chances) > 3

    # Copies of one observation get worlds of their own.
    seen, given = [game.observe(0)] * 100, np.tile(weights, (100, 1, 1)) if opinions else None
    worlds = GameBatch.sample(seen, **table, worlds=number // 100, seed=0, weights=given)
    hands, counts = np.unique(worlds.hands, axis=0, return_counts=True)
    found = Counter({tuple(map(held, h)): n for h, n in zip(hands, counts, strict=True)})
    assert found.keys() <= chances.keys()
    chi_square = sum((found[way] - number * p) ** 2 / (number * p) for way, p in chances.items())
    assert chi_square < len(chances) + 4 * (2 * len(chances)) ** 0.5


def test_the_stock_is_in_any_order_under_a_belief():
    game, weights = kozyri.Game("kryt", ranks=3, seed=0), np.linspace(1, 9, 72).reshape(2, 36)
    weights[1] *= GameBatch.of([game]).hands[0, 1]
    worlds = GameBatch.sample(game.observe(), "kryt", worlds=6000, seed=0, weights=weights, ranks=3)
    _, counts = np.unique(worlds._states["stock"][:, :6], axis=0, return_counts=True)
    assert (len(counts), counts.min() > 25, counts.max() < 80) == (120, True, True)


@pytest.mark.parametrize("scale", [1e-300, 1e-40, 1e40, 1e290])
def test_weights_of_any_size_are_followed(scale):
    games = GameBatch.deal("kryt", size=4, seed=0, hand_size=15)
    weights = scale * np.where(games.hands, 1e15, 1)
    worlds = GameBatch.sample(games.observation, "kryt", seed=0, weights=weights, hand_size=15)
    assert np.array_equal(worlds.hands, games.hands)


def test_an_impossible_belief_names_its_row():
    games = GameBatch.deal("kryt", 3, size=4, seed=0)
    for where, value, message in (
        ((2, 1), 0, "row 2 rule out"),
        ((3, [1, 2]), games.hands[3, 1], "row 3 rule out"),  # Both need the same three cards.
        ((1, 2, 5), -1, "row 1 has -1"),
        ((2, 1, 5), np.nan, "row 2 has nan"),
        ((2, 1, 5), np.inf, "row 2 has inf"),
    ):
        weights = np.ones((4, 3, 36))
        weights[where] = value
        with pytest.raises(kozyri.KozyriError, match=message):
            GameBatch.sample(games.observation, "kryt", weights=weights)
    with pytest.raises(kozyri.KozyriError, match=r"\(4, 3, 36\), not \(4, 36\)"):
        GameBatch.sample(games.observation, "kryt", weights=np.ones((4, 36)))


@pytest.mark.parametrize(
    ("game", "other"),
    [
        ("kryt", {"game": "svoi"}),
        ("svoi", {"game": "kryt"}),
        ("kryt", {"players": 3}),
        ("kryt", {"ranks": 8}),
        ("kryt", {"hand_size": 2}),
        ("kryt", {"hand_size": 5}),
        ("kryt", {"max_moves": 300}),
        ("svoi", {"trumps": ["c", "h"]}),
    ],
    ids=str,
)
def test_another_table_names_its_row(game, other):
    ours = running(game, 2)[:3]
    theirs = kozyri.Game(**{"game": game, "players": 2, "seed": 0, **other})
    theirs.play(theirs.legal_moves[0])
    with pytest.raises(kozyri.KozyriError, match="row 3 is not an observation"):
        GameBatch.sample([each.observe() for each in (*ours, theirs)], game, 2)
    if not other.keys() & {"players", "max_moves"}:
        seen = [np.array([g.observe()[key] for g in (*ours, theirs)]) for key in FIELDS[:2]]
        with pytest.raises(kozyri.KozyriError, match="row 3 is not an observation"):
            kozyri.load_agent("greedy", game, 2).assess_batch(*seen)
    with pytest.raises(kozyri.KozyriError, match="row 3 is"):
        GameBatch.of([*ours, theirs])


def test_other_mistakes_name_the_cause():
    *_, ended = positions("kryt", 2, 0)
    seen = kozyri.Game("kryt").observe()
    for call, message in (
        (lambda: GameBatch.sample([seen, ended.observe()], "kryt"), "row 1 is over"),
        (lambda: GameBatch.sample(seen, "kryt", 3), "row 0 is not an observation"),
        (lambda: GameBatch.sample(seen, "kryt", worlds=10**12), "GB of memory"),
        (lambda: GameBatch.sample(seen, "kryt", world=3), "no argument 'world'"),
        (lambda: GameBatch.deal("kryt", size=0), "size must be"),
        (lambda: GameBatch.of([]), "at least one"),
        (lambda: GameBatch.of([ended, seen]), "row 1 .* not a Game"),
        (lambda: GameBatch("kryt", 2), "GameBatch.deal"),
    ):
        with pytest.raises(kozyri.KozyriError, match=message):
            call()


@pytest.mark.filterwarnings("ignore:.*was trained")
@pytest.mark.parametrize("spec", ["champion:3", "level:3", "greedy", "search:9", "solver"])
def test_assess_batch_is_assess_for_each_row(spec):
    table = {"game": "svoi", "players": 2 if spec == "solver" else 3, "seed": 0, "ranks": 2}
    singles = [game.copy() for game in positions(**table)]
    games, agent = GameBatch.of(singles), kozyri.load_agent(spec, **table)
    chances, values = agent.assess_batch(games.observation, games.action_mask)
    assert values.shape == games.rewards.shape
    for row, game in enumerate(singles[:-1]):
        own, value = agent.assess(game.turn())
        assert np.allclose(chances[row], own, atol=1e-5)
        assert np.isnan(values[row, 0]) if value is None else abs(values[row, 0] - value) < 1e-5
    assert not chances[-1].any() and not values[-1].any()
    assert [
        part.shape[0]
        for part in agent.assess_batch(np.empty((0, games.observation.shape[1])), chances[:0])
    ] == [0, 0]

    waiting = singles[0].observe(1)
    with pytest.raises(kozyri.KozyriError, match="row 0 is empty"):
        agent.assess_batch(waiting["observation"][None], waiting["action_mask"][None])


def test_values_go_clockwise_from_the_mover_even_past_a_seat_that_is_out():
    games = GameBatch.of([game for seed in range(6) for game in running("kryt", 3, seed=seed)])
    agent = kozyri.load_agent("champion", "kryt", 3)
    values = agent.assess_batch(games.observation, games.action_mask)[1]
    is_out = kozyri.decode(games.observation)["hand_sizes"] == 0
    assert is_out[:, 1:].any(axis=0).all()
    assert abs(values[is_out] - 0.5).mean() < 0.1


def test_example_learns_a_belief_and_searches_with_it():
    with seeded_globals(0):
        example = runpy.run_path(str(ROOT / "docs/examples/belief.py"))
        belief, fresh = example["learn_belief"](games=150, epochs=2), example["positions"](30, 1)
    seen, true = fresh.observation, fresh.hands[range(len(fresh)), 1 - fresh.seat]
    hidden, right = true - kozyri.decode(seen)["known"][:, 1], []
    for weights in (None, belief(seen, fresh.action_mask)):
        guesses = GameBatch.sample(seen, "kryt", seed=0, weights=weights).hands[:, 1]
        right.append((guesses * hidden).sum() / hidden.sum())
    assert right[1] > 1.2 * right[0]
    searcher = example["Search"](belief, worlds=2, depth=2)
    assert kozyri.rank([searcher], vs="greedy", deals=8).ranking[0].loss_rate < 0.3
