import copy
import functools
import pickle

import numpy as np
import pettingzoo
import pytest
from helpers import first_legal
from pettingzoo.test import api_test, render_test, seed_test
from reference import DECK

import kozyri


def play_out(env):
    totals = {}
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, _ = env.last()
        totals[agent] = totals.get(agent, 0) + reward
        assert not truncated
        assert len(set(env.terminations.values())) == 1
        env.step(None if terminated else first_legal(observation["action_mask"]))
    return totals


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 11), ("svoi", 4)])
def test_pettingzoo_checks(table):
    api_test(pettingzoo.make("aec", f"kozyri/{table[0]}-v0", players=table[1]), num_cycles=300)
    seed_test(functools.partial(kozyri.env, *table), num_cycles=50)


def test_pettingzoo_render_check(capsys):
    render_test(functools.partial(kozyri.env, "svoi"))
    assert "to respond" in capsys.readouterr().out  # `human` falls back to text with no display


def test_the_loser_is_the_one_who_is_punished():
    env = kozyri.env("svoi")
    env.reset(seed=1)
    while env.game.outcome != "loss":
        env.reset()
        totals = play_out(env)
    assert [totals[f"player_{seat}"] for seat in range(4)] == pytest.approx(
        [-1 if hand else 1 / 3 for hand in env.game.hands]
    )


def test_seeds_decide_the_deals():
    def decks(seed):
        env = kozyri.env("kryt")
        env.reset(seed=seed)
        first = env.game.deck
        env.reset()
        return first, env.game.deck

    assert decks(1) == decks(1)
    assert len({deck for seed in range(20) for deck in decks(seed)}) == 40


@pytest.mark.parametrize("series", [True, False])
def test_series_passes_the_deal(series):
    env, dealers = kozyri.env("kryt", 3, series=series), set()
    env.reset(seed=0)
    for _ in range(12):
        play_out(env)
        last = env.game
        env.reset()
        expected = (last.dealer if last.loser is None else last.loser) if series else 2
        assert env.agent_selection == f"player_{(expected + 1) % 3}"
        dealers.add(expected)
    assert len(dealers) == (3 if series else 1)
    env.reset(seed=0)
    assert env.agent_selection == "player_0"


@pytest.mark.parametrize(
    "action", [35, 36, -1, 37, 2**70, 0.0, "0", None, True, [0], np.array([0])]
)
def test_bad_action_raises_and_changes_nothing(action):
    env = kozyri.env("kryt")
    env.reset(options={"deck": DECK})
    before = env.state()
    with pytest.raises(kozyri.IllegalActionError, match=r"Legal actions: 0 \(6c\), 2 \(8c\), 4"):
        env.step(action)
    assert np.array_equal(env.state(), before)
    assert env.agent_selection == "player_0"


def test_calls_out_of_order_and_a_bad_reset_are_refused():
    env = kozyri.env("kryt")
    for call in (lambda: env.step(0), env.last, env.state, lambda: env.observe("player_0")):
        with pytest.raises(kozyri.KozyriError, match=r"reset\(\)"):
            call()
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(kozyri.KozyriError, match="missing"):
        env.reset(options={"deck": DECK[1:]})
    assert np.array_equal(env.state(), before)
    assert env.state_space.contains(before)
    with pytest.raises(kozyri.KozyriError, match="unknown version"):
        kozyri.env("kryt", version=1)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copy_in_mid_game_goes_on_alone(clone):
    env = kozyri.env("kryt", 3, series=True)
    env.reset(seed=4)
    for _ in range(15):
        env.step(first_legal(env.last()[0]["action_mask"]))
    twin = clone(env)
    totals = play_out(env)
    assert len(twin.game.history) == 15
    assert play_out(twin) == totals
    env.reset()
    twin.reset()
    assert twin.game.deck == env.game.deck


def test_observations_are_fresh_arrays():
    env = kozyri.env("kryt")
    env.reset(seed=0)
    for array in env.observe("player_0").values():
        array[:] = 0
    assert all(array.any() for array in env.observe("player_0").values())
