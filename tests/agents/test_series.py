"""What an agent learns from game to game, and that no hidden card is among it."""

import itertools
import pickle
import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import positions, redealt

import kozyri
from kozyri.engine.rules import Rules
from kozyri.engine.state import new_states
from kozyri.runner.job import Job
from kozyri.runner.match import Match, Seeds

SOURCE = """
class Diarist:
    '''Checks that its series memory is its seat's own, and hears of each game once.'''

    told = []

    def move(self, turn):
        diary = turn.series_memory
        assert diary.setdefault("seat", turn.seat) == turn.seat
        if not turn.memory:
            assert diary.get("open") is None
            diary["open"] = turn.memory["name"] = object()
        assert diary["open"] is turn.memory["name"]
        return turn.legal_moves[0]

    def game_over(self, ending):
        diary = ending.series_memory
        assert (diary["seat"], diary.pop("open")) == (ending.seat, ending.memory["name"])
        diary["games"] = diary.get("games", 0) + 1
        self.told.append((diary["games"], ending))
"""


@pytest.fixture
def diarist(tmp_path):
    Path("mine.py").write_text(SOURCE)
    return kozyri.load_agent("mine.py:Diarist").inner


@pytest.mark.parametrize("options", [{}, {"concurrency": 3}])
def test_ranking_keeps_a_memory_for_each_seat_of_each_series(diarist, options):
    report = kozyri.rank(
        ["mine.py:Diarist"], players=3, vs="greedy", deals=6, series=3, ranks=4, **options
    )
    assert sorted(games for games, _ in diarist.told) == [1] * 6 + [2] * 6 + [3] * 6
    endings = [ending for _, ending in diarist.told]
    blames = [(1 - 2 * ending.reward) / 3 for ending in endings]
    assert np.mean(blames) == pytest.approx(report.blame["mine.py:Diarist"][0])
    assert all(len(ending.history) == ending.position.moves for ending in endings)


def test_play_tells_of_each_game(diarist, cli):
    typed = "\n".join([*kozyri.ACTION_NAMES, "y"] * 12)
    shown = cli("play", "kryt", "--vs", "mine.py:Diarist", "--rule", "max_moves=6", stdin=typed).out
    ended = shown.count("Unfinished at the move limit")
    assert [games for games, _ in diarist.told] == list(range(1, ended + 1))
    assert ended > 1


def test_game_and_environment_carry_it_through_a_series_alone():
    *_, game = positions("kryt", 2, 0, max_moves=4)
    game.ending(0).series_memory["seen"] = ["this"]
    game.copy().ending(0).series_memory["seen"].append("only in the copy")
    game = game.next_game()
    assert game.turn().series_memory == {"seen": ["this"]}
    with pytest.raises(kozyri.KozyriError, match="not over"):
        game.ending(0)
    for series in (True, False):
        env = kozyri.env("kryt", series=series)
        env.reset(seed=0)
        env.turn().series_memory["seen"] = True
        env.reset()
        assert bool(env.turn().series_memory) == series


def test_agent_with_act_is_told_and_a_game_over_with_other_arguments_is_an_error():
    class Acts:
        def __init__(self):
            self.told = []

        def act(self, observation):
            return observation["action_mask"].argmax()

        def game_over(self, ending):
            self.told.append(len(ending.history))

    class Other(Acts):
        def game_over(self, won, moves):
            raise AssertionError

    kozyri.rank([acts := Acts(), "greedy"], deals=2, max_moves=5)
    assert acts.told == [5] * 4
    with pytest.raises(kozyri.AgentError, match="Other failed in game_over"):
        kozyri.rank([Other], deals=2, max_moves=5)


@pytest.mark.parametrize("table", [("kryt", 2), ("kryt", 7), ("svoi", 3), ("svoi", 4)])
def test_hidden_cards_are_nowhere_in_an_ending(table):
    rng, changed = random.Random(0), 0
    for seed, limit in itertools.product(range(4), (5, 30, 1000)):
        *_, game = positions(*table, seed, max_moves=limit)
        for seat in range(table[1]):
            twin = redealt(game, seat, rng)
            one, other = game.ending(seat), twin.ending(seat)
            assert pickle.dumps(one) == pickle.dumps(other)
            assert one.reward == game.rewards[seat]
            changed += game.hands != twin.hands
    assert changed > 4


@pytest.mark.parametrize("one_by_one", [False, True])
def test_twin_deals_show_a_seat_the_same_through_a_series(one_by_one):
    """Seat 0 writes down all that it is handed. Its rival peeks, and writes that down too."""

    def diary(swap):
        class Scribe:
            def move(self, turn):
                self.game_over(turn)
                return turn.legal_moves[0]

            def game_over(self, seen):
                seen.series_memory.setdefault("pages", []).append(pickle.dumps(seen))
                self.pages = seen.series_memory["pages"]

        class Taker:
            def move(self, turn):
                turn.series_memory["hand"] = turn.memory["hand"] = turn.position.hands[1]
                return "take"

        class Twinned(Match):
            def _resume(self, rows):
                super()._resume(rows)
                state = self.states[0]
                if swap:  # the rival's hand, with cards that nobody draws
                    held = [card for card in range(36) if state["hands"][1] >> card & 1]
                    state["hands"][1] = sum(1 << int(card) for card in state["stock"][1:4])
                    state["stock"][1:4] = held

        rules, scribe = Rules.of("kryt", max_moves=6), Scribe()
        job = Job(concurrency=1 if one_by_one else None)
        entrants = [job.enter(agent, rules) for agent in (scribe, Taker)]
        players = [entrant.agent for entrant in entrants], "ab", Seeds(0, [1, 2])
        dealt = new_states(rules, 1, 0), np.array([[0, 1]]), np.array([0])
        match = Twinned(rules, *players, *dealt, series=2)
        list(job.play(entrants, [SimpleNamespace(matches=lambda: [match], result=len)]))
        return scribe.pages, match.series_memory(0, 1)

    (pages, rivals), (twin_pages, twin_rivals) = diary(False), diary(True)
    assert len(pages) == 8
    assert pages == twin_pages
    assert rivals != twin_rivals
