import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import COMMAND, DATA, TINY

import kozyri
from kozyri.arena.league import pairing, ratings
from kozyri.arena.league.leaderboard import Leaderboard
from kozyri.arena.league.members import Roster
from kozyri.arena.league.rounds import Activity
from kozyri.arena.league.store import Member, Outcomes, open_store
from kozyri.engine.rules import Rules
from kozyri.runner.job import Job


class Counted:
    """Its calls are counted across copies, and the one numbered `fails_at` fails."""

    identity, calls, fails_at, failure = "counted", 0, None, KeyboardInterrupt

    def move(self, turn):
        Counted.calls += 1
        if Counted.calls == Counted.fails_at:
            raise Counted.failure
        return turn.legal_moves[len(turn.history) % len(turn.legal_moves)]


@pytest.fixture(autouse=True)
def no_calls_yet():
    Counted.calls, Counted.fails_at = 0, None


def games_in(folder):
    with contextlib.closing(sqlite3.connect(f"{folder}/league.sqlite")) as connection:
        return set(connection.execute("SELECT * FROM games"))


def simulated(lineups, strengths, random, agreeing=False):
    """With `agreeing`, the same place loses every game of a deal."""
    (deals, players), noise = lineups.shape, random.gumbel(size=(*lineups.shape, lineups.shape[1]))
    weakness = -strengths[lineups][:, None] * np.log(10) / 400 + (
        noise[:, :1] if agreeing else noise
    )
    seats = (weakness.argmax(axis=2) + np.arange(players)) % players
    return Outcomes(lineups, 1 << seats, np.ones((deals, players), int))


@pytest.mark.parametrize("players", [2, 4])
@pytest.mark.parametrize(("deals", "agreeing"), [(15, False), (600, False), (600, True)])
def test_intervals_cover_known_strengths(players, deals, agreeing):
    random, strengths = np.random.default_rng(0), np.array([0, -300, 40, 50, 250.0])
    misses, errors = [], []
    for _ in range(60):
        lineups = random.permuted(np.tile(np.arange(5), (deals, 1)), axis=1)[:, :players]
        fitted = ratings.fit(simulated(lineups, strengths, random, agreeing), 5)
        misses.append((fitted.values - fitted.values[0] - strengths)[1:])
        errors.append(fitted.errors()[0, 1:])
    assert np.mean(np.abs(misses) < 1.96 * np.array(errors)) > 0.91
    if deals > 100:
        assert np.std(np.array(misses) / errors) == pytest.approx(1, abs=0.25)


def test_games_go_where_the_order_is_unsure():
    random, strengths = np.random.default_rng(0), np.arange(20) // 2 * 150.0
    agents = dict.fromkeys(range(20), SimpleNamespace(slow=False))
    results = Outcomes(*np.zeros((3, 0, 2), int))
    while due := pairing.next_round(
        results, ratings.fit(results, 20), agents, 400, 0, pairing.hosted(results, 20)
    ):
        lineups = np.concatenate([np.tile(lineup, (len(deals), 1)) for lineup, deals in due])
        results = results.plus(simulated(lineups, strengths, random))
    assert pairing.hosted(results, 20).tolist() == [400] * 20
    assert np.mean(np.ptp(strengths[results.lineups], axis=1) == 0) > 0.25  # by chance, 0.05
    assert np.corrcoef(ratings.fit(results, 20).values, strengths)[0, 1] > 0.995


def test_cycle_is_warned_of():
    lineups = np.tile([[0, 1], [1, 2], [2, 0]], (50, 1))
    results = Outcomes(lineups, np.tile([1, 2], (150, 1)), np.ones((150, 2), int))
    roster = Roster(Rules.of("kryt"), [Member(name, name, None, None) for name in "abc"])
    board = Leaderboard.of(Job(), roster, results, 0, 50, Activity())
    assert board.cross_play["a"] == {"a": None, "b": 1, "c": 0}
    assert "cycle among a, b, c" in board.warnings[0]


def test_only_missing_games_are_played(cli):
    def enter(*arguments):
        cli("league", "l", *arguments, "--json", "l.json", "--report", "r")
        return json.loads(Path("l.json").read_text())

    assert enter("random", "--game", "svoi", "--players", 3, "--deals", 60)["games_played"] == 0
    assert enter("greedy")["games_played"] == 2 * 60 * 3
    before = games_in("l")
    assert enter("GREEDY", "random")["games_played"] == 0
    result = enter("counter")
    assert result["games_played"] == 60 * 3
    assert before < games_in("l")
    assert enter("--deals", 70)["games_played"] == 3 * 10 * 3
    *strong, weak = result["ranking"]
    assert (weak["agent"], weak["rating"]) == ("random", 0)
    assert all(0 < row["low"] < row["rating"] < row["high"] for row in strong)
    assert weak["loss_rate"] > 0.5
    assert [entry.name for entry in Path("l").iterdir()] == ["league.sqlite"]
    for other in (["--game", "kryt"], ["--players", 4], ["--rule", "max_moves=9"]):
        assert "is a league of svoi, 3 players" in cli("league", "l", *other, status=2).err


def test_network_is_known_by_its_weights_and_outlives_its_folder():
    options = {"deals": 4, "max_moves": 100}
    kozyri.league("l", [kozyri.fit(TINY, "run", total_moves=1), "greedy"], **options)
    shutil.move("run", "moved")
    assert kozyri.league("l", ["moved"]).games_played == 0
    shutil.rmtree("moved")
    board = kozyri.league("l", [kozyri.fit(TINY, "run", seed=1, total_moves=1)], deals=8)
    assert {row.agent for row in board.ranking} == {"greedy", "run", "run #2"}
    assert board.games_played == (4 + 4 + 8) * 2
    assert board.anchor == "greedy"


@pytest.mark.parametrize("deals", [500, 5000, 50_000])
def test_more_deals_make_no_more_rounds(deals):
    """Each round fits the ratings to all games so far."""
    agents, none = dict.fromkeys(range(2), SimpleNamespace(slow=True)), np.zeros((3, 0, 2), int)
    due = pairing.next_round(
        Outcomes(*none), ratings.fit(Outcomes(*none), 2), agents, deals, 0, [0, 0]
    )
    assert sum(len(fixture.deals) for fixture in due) >= 2 * deals / 20
    assert max(len(fixture.deals) for fixture in due) == 10


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
def test_broken_league_ends_as_an_unbroken_one(failure, monkeypatch):
    monkeypatch.setattr(pairing, "_SLOW_SHARE", 4)
    monkeypatch.setattr(pairing, "_ROUNDS", 6)

    def league(folder):
        agents = [Counted, "greedy", "counter", "random"]
        return kozyri.league(folder, agents, deals=12, max_moves=12, ranks=2, hand_size=2)

    whole, calls, Counted.failure = league("whole"), Counted.calls, failure
    for stop in (calls // 4, calls // 3):
        Counted.fails_at = Counted.calls + stop
        with contextlib.suppress(kozyri.AgentError):
            assert league("l").interrupted
        assert set() < games_in("l") < games_in("whole")
    assert (league("l").ranking, games_in("l")) == (whole.ranking, games_in("whole"))


def test_paid_league_stops_in_time_and_asks_nothing_twice():
    def league(folder, **options):
        return kozyri.league(folder, [Counted, "greedy"], deals=6, max_moves=20, **options)

    whole, calls = league("whole"), Counted.calls
    Counted.calls = 0
    part = league("l", journal="j", max_calls=calls // 2, concurrency=4)
    assert (part.interrupted, part.out_of_calls, Counted.calls) == (True, True, calls // 2)
    assert 0 < part.games_played < whole.games_played
    assert kozyri.league("l").to_dict()["incomplete"] and "incomplete" not in whole.to_dict()
    assert (league("l", journal="j").ranking, Counted.calls) == (whole.ranking, calls)


def test_illegal_moves_may_be_replaced_and_stay_on_record():
    class Taker:
        def move(self, turn):
            return "take"

    with pytest.raises(kozyri.AgentError, match="illegal"):
        kozyri.league("l", [Taker, "greedy"], deals=np.int64(2), max_moves=20)
    assert kozyri.league(
        "l", [Taker], on_illegal="random", take=np.array([1, 3, "all"])
    ).games_played
    board = kozyri.league("l")
    assert [row.agent for row in board.ranking if row.illegal_moves] == ["Taker"]
    assert "illegal moves" in board.warnings[0]


DYING = """
import os

class Dying:
    identity, calls = "dying", 0

    def move(self, turn):
        Dying.calls += 1
        if Dying.calls == int(os.environ.get("DIE_AT", 0)):
            os._exit(9)
        return turn.legal_moves[0]
"""


def test_killed_league_keeps_its_games_and_a_second_caller_waits(capsys):
    Path("dying.py").write_text(DYING)
    agents = ["dying.py:Dying", "greedy", "random"]
    command = [*COMMAND, "league", "l", *agents, "--deals", "4", "--rule", "max_moves=20"]
    assert subprocess.run(command, env={**os.environ, "DIE_AT": "50"}).returncode == 9
    kept = games_in("l")

    with ThreadPoolExecutor() as pool:
        with open_store(Path("l")):
            second = pool.submit(kozyri.league, "l", agents)
            while "Waiting for another process" not in capsys.readouterr().err:
                assert not wait([second], 0.05).done
        assert second.result().games_played == 3 * 4 * 2 - len(kept)
    kozyri.league("whole", agents, deals=4, max_moves=20)
    assert set() < kept < games_in("l") == games_in("whole")
    assert [entry.name for entry in Path("l").iterdir()] == ["league.sqlite"]


def test_sample_of_version_1_opens_and_goes_on():
    shutil.copytree(DATA / "league-1", "l")
    expected = json.loads(Path("l/ratings.json").read_text())
    assert {row.agent: row.rating for row in kozyri.league("l").ranking} == pytest.approx(
        expected, abs=0.1
    )
    board = kozyri.league("l", ["greedy", "ismcts:5"], deals=6)
    assert (board.games_played, board.warnings) == (len(expected) * 2 * 3, ())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 99", "format version 99"),
        ("PRAGMA application_id = 0", "not a league"),
        ("UPDATE games SET lineup = '[0, 1, 99]'", "damaged"),
        ("DELETE FROM league", "damaged"),
        ("DROP TABLE games", "no such table"),
    ],
)
def test_unusable_file_is_refused(cli, change, cause):
    shutil.copytree(DATA / "league-1", "l")
    with contextlib.closing(sqlite3.connect("l/league.sqlite", isolation_level=None)) as connection:
        connection.execute(change)
    assert cause in cli("league", "l", status=2).err


def test_mistake_leaves_no_league_behind(cli):
    assert "did you mean 'greedy'" in cli("league", "l", "gredy", status=2).err
    assert "no league in l" in cli("league", "l", status=2).err
    assert not Path("l").exists()
