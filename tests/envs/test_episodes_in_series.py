"""An episode that is a series, against the same series played on `Game`."""

import gymnasium
import numpy as np
import pytest
from helpers import first_legal

import kozyri

ID = "kozyri:kozyri/Kryt-v0"
SHORT = {"ranks": 3, "hand_size": 2, "max_moves": 30}


class First:
    def move(self, turn):
        return turn.legal_moves[0]


class Diarist(First):
    """Notes at each ending how many games it has counted on itself, and in each memory."""

    told = []  # noqa: RUF012

    def __init__(self):
        self.games = 0

    def game_over(self, ending):
        self.games += 1
        for memory in (ending.memory, ending.series_memory):
            memory["games"] = memory.get("games", 0) + 1
        self.told.append((self.games, ending.series_memory["games"], ending.memory["games"]))


def by_hand(game, seat, length):
    """For each of a seat's decisions: what it saw, the games played before, and its reward."""
    steps = []
    for played in range(length):
        while not game.over:
            if game.mover == seat:
                steps.append([game.observe()["observation"].tolist(), played, 0])
            game.play(game.legal_moves[0])
        steps[-1][2] += game.rewards[seat]
        game = game.next_game()
    return steps


@pytest.mark.parametrize("opponent", [First, Diarist])
@pytest.mark.parametrize(("players", "max_moves"), [(2, 30), (4, 30), (4, 2)])
def test_episode_is_the_series_that_a_game_object_plays(opponent, players, max_moves):
    rules = SHORT | {"players": players, "max_moves": max_moves}
    env = gymnasium.make(ID, opponents=opponent, seat=1, series=4, **rules)
    for seed in range(12):
        observation, info = env.reset(seed=seed, options={"dealer": 0})
        steps, ended = [], False
        while not ended:
            seen = [observation.tolist(), info["games_played"]]
            observation, reward, ended, _, info = env.step(first_legal(info["action_mask"]))
            steps.append([*seen, pytest.approx(reward, abs=1e-6)])
        assert steps == by_hand(kozyri.Game("kryt", seed=seed, dealer=0, **rules), 1, 4)
        assert info["games_played"] == 4


def test_seat_and_rivals_last_for_the_series_alone():
    Diarist.told.clear()
    env = gymnasium.make_vec(ID, num_envs=1, opponents=Diarist, series=3, **SHORT)
    (_, info), seats, episodes = env.reset(seed=0), set(), []
    while len(episodes) < 8:
        seats.add(info["seat"][0])
        _, _, (ended,), _, info = env.step(first_legal(info["action_mask"]))
        if ended:
            assert (info["final_info"]["games_played"], info["games_played"]) == ([3], [0])
            episodes.append(tuple(seats))
            seats.clear()
    assert set(episodes) == {(0,), (1,)}
    assert Diarist.told == [(1, 1, 1), (2, 2, 1), (3, 3, 1)] * 8


def test_sb3_reports_whole_series():
    env = kozyri.sb3_env("kryt", num_envs=3, series=3, seed=0, **SHORT)
    env.reset()
    sums, lengths, reported = np.zeros(3), np.zeros(3), set()
    for _ in range(120):
        _, rewards, done, infos = env.step(first_legal(env.action_masks()))
        sums, lengths = sums + rewards, lengths + 1
        for row in np.flatnonzero(done):
            episode, played = infos[row]["episode"], infos[row]["games_played"]
            assert (episode["r"], episode["l"], played) == (sums[row], lengths[row], 3)
            reported.add(abs(episode["r"]))
        sums[done] = lengths[done] = 0
    assert max(reported) > 1


@pytest.mark.parametrize("series", [0, 2.5, 10**7, True])
def test_bad_length_is_refused(series):
    for make in (
        lambda: gymnasium.make(ID, series=series),
        lambda: gymnasium.make_vec(ID, series=series),
        lambda: kozyri.sb3_env("kryt", series=series),
        lambda: kozyri.collect(["greedy"], games=1, out="d.parquet", series=series),
        lambda: kozyri.compare({"a": "greedy", "b": "random"}, series=series),
    ):
        with pytest.raises(kozyri.KozyriError, match="series must be a whole number from 1"):
            make()
