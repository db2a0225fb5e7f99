import contextlib
import json
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import COMMAND, DATA, TINY

import kozyri
from kozyri.arena.league import matches, ratings
from kozyri.arena.league.leaderboard import Leaderboard
from kozyri.arena.league.roster import Roster
from kozyri.arena.league.store import Member, Outcomes
from kozyri.engine.rules import Rules

MINE = """
import pathlib

class Mine:
    def __init__(self):
        pathlib.Path("ran").touch()
        self.pick = int(pathlib.Path("pick").read_text())

    def move(self, turn):
        return turn.legal_moves[self.pick]
"""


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
    while due := matches.next_round(results, ratings.fit(results, 20), agents, 400, 0):
        lineups = np.concatenate([np.tile(lineup, (len(deals), 1)) for lineup, deals in due])
        results = results.plus(simulated(lineups, strengths, random))
    assert matches.hosted(results, 20).tolist() == [400] * 20
    assert np.mean(np.ptp(strengths[results.lineups], axis=1) == 0) > 0.25  # by chance, 0.05
    assert np.corrcoef(ratings.fit(results, 20).values, strengths)[0, 1] > 0.995


def test_cycle_is_warned_of():
    lineups = np.tile([[0, 1], [1, 2], [2, 0]], (50, 1))
    results = Outcomes(lineups, np.tile([1, 2], (150, 1)), np.ones((150, 2), int))
    roster = Roster(Rules.of("kryt"), False, [Member(name, name, None, None) for name in "abc"])
    board = Leaderboard.of(roster, results, 0, 50, 0, False)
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
    kozyri.league("l", [kozyri.fit(TINY, "run"), "greedy"], **options)
    shutil.move("run", "moved")
    assert kozyri.league("l", ["moved"]).games_played == 0
    shutil.rmtree("moved")
    board = kozyri.league("l", [kozyri.fit(TINY, "run", seed=1)], deals=8)
    assert {row.agent for row in board.ranking} == {"greedy", "run", "run #2"}
    assert board.games_played == (4 + 4 + 8) * 2
    assert board.anchor == "greedy"


def test_users_code_is_known_by_its_content_and_runs_only_when_asked_for():
    Path("mine.py").write_text(MINE)
    Path("pick").write_text("0")
    kozyri.league("l", ["mine.py:Mine", "greedy"], deals=2, max_moves=50)
    Path("ran").unlink()
    assert "--trust-code" in kozyri.league("l", ["random"]).warnings[0]
    assert not Path("ran").exists()
    assert kozyri.league("l", deals=3, trust_code=True).games_played == 3 * 2
    Path("pick").write_text("-1")
    assert "it has changed" in kozyri.league("l", deals=4, trust_code=True).warnings[0]
    assert "enters anew as mine.py:Mine #2" in kozyri.league("l", ["mine.py:Mine"]).warnings[0]


def test_killed_league_keeps_its_games_and_two_processes_take_turns():
    command = [*COMMAND, "league", "l", "greedy", "counter", "ismcts:20", "--deals", "100"]
    with subprocess.Popen(command) as job:
        while not (
            Path("l/league.sqlite").exists() and Path("l/league.sqlite").stat().st_size > 25_000
        ):
            assert job.poll() is None
            time.sleep(0.01)
        job.kill()
    kept = games_in("l")
    jobs = [subprocess.Popen([*command, "--json", f"{n}.json"]) for n in range(2)]
    assert [job.wait(120) for job in jobs] == [0, 0]
    played = sorted(json.loads(Path(f"{n}.json").read_text())["games_played"] for n in range(2))
    assert played == [0, 600 - len(kept)]
    assert set() < kept < games_in("l")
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
        ("PRAGMA user_version = 2", "format version 2"),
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
