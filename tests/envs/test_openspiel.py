import itertools
import pickle
import random

import numpy as np
import pytest
from helpers import deal_only, pick

import kozyri

pyspiel = pytest.importorskip("pyspiel")


@pytest.mark.parametrize(
    ("table", "rules"),
    [
        (("kryt", 2), {}),
        (("kryt", 5), {"hand_size": 2, "take": [2, 3, "all"], "old_pile": "removed"}),
        (("svoi", 3), {"ranks": 4, "trumps": ["c", "s", "d"]}),
        (("svoi", 4), {}),
    ],
)
def test_openspiels_own_checks_pass(table, rules):
    game = kozyri.openspiel_game(*table, max_moves=40, **rules)
    assert game.rules == kozyri.Game(*table, max_moves=40, **rules).rules
    assert (
        pickle.loads(pickle.dumps(game)).rules == pyspiel.load_game(str(game)).rules == game.rules
    )
    pyspiel.random_sim_test(game, num_sims=2, serialize=True, verbose=False)


@pytest.mark.parametrize("table", [("kryt", 3), ("svoi", 4)])
def test_resampling_keeps_what_a_seat_knows_and_shuffles_the_rest(table):
    state, rng = kozyri.openspiel_game(*table, max_moves=30).new_initial_state(), random.Random(0)
    while state.is_chance_node():
        state.apply_action(*rng.choices(*zip(*state.chance_outcomes(), strict=True)))
    changed = 0
    while not state.is_terminal():
        seat, before = rng.randrange(table[1]), str(state)
        twin = state.resample_from_infostate(seat, rng.random)
        assert twin.information_state_string(seat) == state.information_state_string(seat)
        assert twin.information_state_tensor(seat) == state.information_state_tensor(seat)
        assert twin.observation_tensor(seat) == state.game.observe(seat)["observation"].tolist()
        changed += twin.game.hands != state.game.hands
        child = state.child(kozyri.ACTION_NAMES.index(pick(state.turn().legal_moves, rng)))
        assert str(state) == before
        state = child
    assert changed > 15


def played(game, rng):
    """A game's state before each move."""
    state = game.new_initial_state()
    while not state.is_terminal():
        if state.is_chance_node():
            state.apply_action(*rng.choices(*zip(*state.chance_outcomes(), strict=True)))
        else:
            yield state
            state.apply_action(rng.choice(state.legal_actions()))


@pytest.mark.parametrize(("name", "rules"), [("kryt", {"hand_size": 2}), ("svoi", {})])
def test_information_state_tensor_tells_apart_just_what_the_string_does(name, rules):
    game, rng = kozyri.openspiel_game(name, 2, ranks=2, max_moves=6, **rules), random.Random(0)
    pairs = [
        (state.information_state_string(seat), tuple(state.information_state_tensor(seat)))
        for _ in range(60)
        for state in played(game, rng)
        for seat in (0, 1)
    ]
    strings, tensors = map(set, zip(*pairs, strict=True))
    assert len(pairs) > len(set(pairs)) == len(strings) == len(tensors) > 100
    assert {len(tensor) for tensor in tensors} == {game.information_state_tensor_size()}


@pytest.mark.parametrize("recall", [False, True])
def test_private_observer_does_not_see_the_others_move(recall):
    from open_spiel.python.observation import make_observation

    game = kozyri.openspiel_game("kryt", 3, max_moves=20)
    kind = pyspiel.IIGObservationType(public_info=False, perfect_recall=recall)
    observer, seen = make_observation(game, kind), []
    for state in played(game, random.Random(0)):
        observer.set_from(state, 1)
        seen.append((state.current_player(), observer.string_from(state, 1), [*observer.tensor]))
        held = [kozyri.ACTION_NAMES[card] for card in np.flatnonzero(observer.dict["hand"])]
        assert held == list(state.game.hands[1])
    for (mover, *before), (_, *after) in itertools.pairwise(seen):
        assert (before == after) == (mover != 1)


def deals_from(state):
    if not state.is_chance_node():
        return [state.game.deck]
    return [deck for card, _ in state.chance_outcomes() for deck in deals_from(state.child(card))]


@pytest.mark.parametrize(
    ("name", "rules", "dealt"),
    [("svoi", {"max_moves": 6}, ""), ("kryt", {"hand_size": 2, "max_moves": 9}, "Kc Ad Ah")],
)
def test_exact_best_response_agrees_with_openspiels(name, rules, dealt, monkeypatch):
    """All of a table that hides nothing, and the 48 deals that begin alike of one that does."""
    from open_spiel.python import policy
    from open_spiel.python.algorithms.best_response import BestResponsePolicy

    table = {"game": name, "players": 2, "ranks": 2, **rules}
    game, greedy = kozyri.openspiel_game(**table), kozyri.load_agent("greedy", **table)

    class Greedy(policy.Policy):
        def action_probabilities(self, state, player_id=None):
            return {greedy.move(state.turn()): 1.0}

    root = game.new_initial_state()
    for card in dealt.split():
        root.apply_action(kozyri.ACTION_NAMES.index(card))
    if dealt:
        deal_only(monkeypatch, deals_from(root), ranks=2, **rules)
    values = [BestResponsePolicy(game, s, Greedy(game, [0, 1]), root).value(root) for s in (0, 1)]
    found = kozyri.exploit("greedy", method="exact", **table).response_blame
    assert found == pytest.approx((1 - np.mean(values)) / 2)
    assert found < 0.499
