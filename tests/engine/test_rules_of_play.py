import json
import random
from collections import Counter

import numpy as np
import pytest
from helpers import DATA, TABLES, pick, positions
from hypothesis import given
from hypothesis import strategies as st
from reference import DECK, Reference, in_order

import kozyri

WORKED = json.loads((DATA / "worked-games.json").read_text())["games"]


@pytest.mark.parametrize("worked", WORKED, ids=lambda g: f"{g['game']}{g['players']}")
def test_worked_game_replays_exactly(worked):
    deal = {"deck": worked["deck"].split(), "dealer": worked["dealer"]}
    game = kozyri.Game(worked["game"], worked["players"], **deal, **worked["rules"])
    assert [" ".join(hand) for hand in game.hands] == worked["hands"]
    for line in worked["moves"]:
        move = line.split()[2]
        assert f"{game.mover} {game.phase} {move} | {' '.join(game.legal_moves)}" == line
        game.play(move)
    assert game.outcome == worked["outcome"]
    assert game.rewards == pytest.approx(worked["rewards"], abs=1e-6)


def random_rules(game, players, rng):
    options = {
        "max_moves": rng.choice([7, 12, 25, 60, 300]),
        "old_pile": "removed",
        "take": [rng.choice([1, 2, 4, 50, "all"]) for _ in range(3)],
    }
    if game == "svoi":
        options |= {"ranks": rng.randint(2, 8), "trumps": rng.sample("cdhs", players)}
    else:
        size = rng.randint(2, min(6, 35 // players))
        options |= {"hand_size": size, "ranks": rng.randint(players * size // 4 + 1, 9)}
    rules = {"max_moves": 300, **{k: v for k, v in options.items() if rng.random() < 0.6}}
    if game == "kryt" and "ranks" in rules:
        rules["hand_size"] = options["hand_size"]
    return rules


def assert_same(game, reference):
    position = game.position()
    assert position.hands == tuple(map(in_order, reference.hands))
    assert (position.pile, game.stock) == (tuple(reference.pile), tuple(reference.stock))
    assert (position.mover, position.phase) == (reference.mover, reference.phase)
    assert (position.legal, position.outcome) == (reference.legal(), reference.outcome)
    assert position.removed == in_order(reference.removed)


def assert_observation_tells(game, reference, seat):
    def cards(plane):
        return tuple(DECK[card] for card in np.flatnonzero(plane))

    observation = game.observe(seat)
    seen = kozyri.decode(observation)
    seats = [(seat + offset) % reference.players for offset in range(reference.players)]
    assert cards(seen["hand"]) == in_order(reference.hands[seat])
    assert cards(seen["top"]) == tuple(reference.pile[-1:])
    assert cards(seen["removed"]) == in_order(reference.removed)
    assert cards(seen["turned"]) == ((reference.turned,) if reference.turned else ())
    assert sorted(cards(seen["pile"]), key=lambda c: seen["pile"][DECK.index(c)]) == reference.pile
    assert round(seen["stock_size"][0] * 36) == len(reference.stock)
    assert round(seen["moves"][0] * reference.max_moves) == reference.moves
    assert seen["phase"].tolist() == [reference.phase == p for p in ("lead", "respond", "load")]
    for row, other in enumerate(seats):
        assert cards(seen["known"][row]) == in_order(reference.known & set(reference.hands[other]))
        assert seen["trumps"][row].tolist() == [suit == reference.trumps[other] for suit in "cdhs"]
        assert round(seen["hand_sizes"][row] * 36) == len(reference.hands[other])
        assert seen["mover"][row] == (other == reference.mover)
    legal = tuple(kozyri.ACTION_NAMES[a] for a in np.flatnonzero(observation["action_mask"]))
    assert legal == (reference.legal() if seat == reference.mover else ())


def test_engine_agrees_with_the_reference_and_reaches_the_rare_branches():
    rng, branches = random.Random(0), Counter()
    for name, players in TABLES:
        for _ in range(60 if players < 5 else 10):
            rules, dealer = random_rules(name, players, rng), rng.randrange(players)
            deck = [card for i, card in enumerate(DECK) if i % 9 >= 9 - rules.get("ranks", 9)]
            rng.shuffle(deck)
            game = kozyri.Game(name, players, deck=deck, dealer=dealer, **rules)
            reference = Reference(name, players, deck, dealer, **rules)
            while not reference.outcome:
                assert_same(game, reference)
                if rng.random() < 0.2:
                    assert_observation_tells(game, reference, rng.randrange(players))
                move = pick(reference.legal(), rng)
                game.play(move)
                reference.play(move)
            assert_same(game, reference)
            assert_observation_tells(game, reference, rng.randrange(players))
            assert game.rewards == pytest.approx(reference.rewards())
            branches += reference.branches

    assert set(branches) == {
        *("loss", "draw", "unfinished", "draw instead of lead", "draw instead of respond"),
        *("take plain", "take trump", "take ace", "short pile", "turned card drawn"),
        *("old pile stays", "old pile removed", "seat skipped", "ends on the last move"),
        *("unfinished before lead", "unfinished before respond", "unfinished before load"),
    }


@given(st.sampled_from(TABLES), st.integers(0, 2**32), st.sampled_from(["stays", "removed"]))
def test_cards_are_conserved_and_rewards_sum_to_zero(table, seed, old_pile):
    for game in positions(*table, seed, old_pile=old_pile, max_moves=150):
        position = game.position()
        everywhere = [*sum(position.hands, ()), *position.pile, *position.removed, *game.stock]
        assert sorted(everywhere) == sorted(DECK)
        assert game.observe()["action_mask"].any() != game.over
    assert sum(game.rewards) == pytest.approx(0)


def test_shuffle_is_uniform():
    from scipy.stats import chisquare

    game, counts = kozyri.Game("svoi", 2, ranks=2, seed=0), Counter()
    for _ in range(4000):
        game = game.next_game()
        counts.update(enumerate(game.deck))
    assert len(counts) == 64
    assert chisquare(list(counts.values())).pvalue > 0.001
