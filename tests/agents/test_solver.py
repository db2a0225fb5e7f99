import copy
import itertools
import random

import pytest
from helpers import positions
from reference import DECK, Reference, in_order

import kozyri

RULES = {"ranks": 2, "trumps": ["h", "c"]}
CARDS = [card for card in DECK if card[0] in "KA"]


def key(hands, pile, mover, phase):
    return tuple(map(in_order, hands)), tuple(pile), mover, phase


@pytest.fixture(scope="module")
def values():
    """Seat 0's value of every position, by value iteration over the reference rules."""

    def name(game):
        return key(game.hands, game.pile, game.mover, game.phase)

    def after(game, move):
        child = copy.copy(game)
        child.hands, child.pile, child.moves = [*map(list, game.hands)], [*game.pile], 0
        child.blame = [0, 0]
        child.play(move)
        return child

    todo, children, value = [], {}, {}
    for hand, dealer in itertools.product(itertools.combinations(CARDS, 4), (0, 1)):
        deck = itertools.chain(*zip(hand, (c for c in CARDS if c not in hand), strict=True))
        todo.append(Reference("svoi", 2, list(deck), dealer, **RULES))
    while todo:
        game = todo.pop()
        if name(game) not in value:
            value[name(game)] = game.rewards()[0]
            following = [after(game, move) for move in game.legal()]
            todo += following
            if following:
                children[name(game)] = [name(child) for child in following]

    while True:
        new = {n: (min if n[2] else max)(map(value.get, kids)) for n, kids in children.items()}
        if new.items() <= value.items():
            assert 20_000 < len(new) < 25_000
            return value
        value |= new


def test_values_match_an_independent_solution(values):
    solver, seen = kozyri.load_agent("solver", "svoi", 2, **RULES), set()
    for seed in range(150):
        for game in positions("svoi", 2, seed, **RULES):
            if not game.over:
                value = values[key(game.hands, game.pile, game.mover, game.phase)]
                assert solver.value(game.observe()) == (-value if game.mover else value)
                seen.add(value)
    assert seen == {-1, 0, 1}


def test_solver_gets_at_least_the_value_so_it_does_not_circle():
    solver, rng = kozyri.load_agent("solver", "svoi", 2, **RULES), random.Random(0)
    for seed in range(100):
        game = kozyri.Game("svoi", 2, seed=seed, max_moves=1000, **RULES)
        promised = solver.value(game.observe())
        while not game.over:
            stray = game.mover == 1 and rng.random() < 0.1
            game.play(rng.choice(game.legal_moves) if stray else solver.act(game.observe()))
        assert game.rewards[0] >= promised


def test_values_heed_the_move_limit():
    def best(game):
        if game.over:
            return game.rewards[0]
        children = [game.copy() for _ in game.legal_moves]
        for child, move in zip(children, game.legal_moves, strict=True):
            child.play(move)
        return (min if game.mover else max)(map(best, children))

    solver, found = kozyri.load_agent("solver", "svoi", 2, ranks=2), []
    for seed in range(3):
        for limit in range(5, 10):
            game = kozyri.Game("svoi", 2, ranks=2, seed=seed, max_moves=limit)
            for _ in range(4):
                game.play(game.legal_moves[0])
            found.append(best(game))
            assert solver.value(game.turn()) * (-1 if game.mover else 1) == found[-1]
    assert any(found)
    assert not all(found)
