"""Who is in a league: entering, changing, failing and leaving."""

import contextlib
import os
import shutil
import sqlite3
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import kozyri

SHORT = {"deals": 2, "max_moves": 20}
MINE = """
import pathlib

PICK = int(pathlib.Path("pick").read_text())

class Mine:
    def __init__(self):
        pathlib.Path("ran").touch()

    def move(self, turn):
        return turn.legal_moves[PICK]
"""


class Bot:
    def __init__(self, pick=0, after=0):
        self.settings = SimpleNamespace(pick=pick, after=after)

    def act(self, observation):
        return self.act_batch(None, observation["action_mask"][None])[0]

    def act_batch(self, observations, masks):
        return 36 - masks[:, ::-1].argmax(axis=1) if self.settings.pick else masks.argmax(axis=1)


def names(board):
    return {row.agent for row in board.ranking}


def sql(statement):
    with contextlib.closing(sqlite3.connect("l/league.sqlite", isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def mine():
    Path("mine.py").write_text(MINE)
    Path("pick").write_text("0")
    yield Path("mine.py")
    sys.modules.pop("mine", None)


def test_settings_inside_an_object_make_another_agent():
    assert names(kozyri.league("l", [Bot(0), Bot(-1)], **SHORT)) == {"Bot", "Bot #2"}
    again = kozyri.league("l", [Bot(-1), Bot(0), Bot(0)])
    assert (again.games_played, again.warnings) == (0, ())
    assert "other is in the league as Bot #2" in kozyri.league("l", {"other": Bot(-1)}).warnings[0]


def test_lookalikes_that_enter_together_keep_a_row_each():
    agents = {"a": Bot(), "b": Bot(after=500), "copy": Bot()}
    board = kozyri.league("l", agents, **SHORT)
    assert names(board) == {"a", "b"}
    assert board.warnings == ("copy is in the league as a.",)
    board = kozyri.league("l", {"b": agents["b"], "a": agents["a"]}, deals=3)
    assert (board.games_played, board.warnings) == (2 * 2, ())


def test_users_code_is_known_by_its_moves_and_runs_only_when_asked_for(mine):
    kozyri.league("l", ["mine.py:Mine", "greedy"], **SHORT)
    Path("ran").unlink()
    assert "--trust-code" in kozyri.league("l", ["random"]).warnings[0]
    assert not Path("ran").exists()
    assert kozyri.league("l", deals=3, trust_code=True).games_played == 3 * 2

    mine.write_text(MINE + "# a comment\n")
    board = kozyri.league("l", ["mine.py:Mine"])
    assert (board.games_played, len(board.ranking)) == (0, 3)
    assert not board.warnings

    Path("pick").write_text("-1")
    assert "it has changed" in kozyri.league("l", deals=4, trust_code=True).warnings[0]
    assert "enters anew as mine.py:Mine #2" in kozyri.league("l", ["mine.py:Mine"]).warnings[0]


def test_module_that_is_edited_in_the_same_process_enters_as_the_new_code(mine, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    kozyri.league("l", ["mine:Mine", "greedy"], **SHORT)
    mine.write_text(MINE.replace("[PICK]", "[-1]"))
    board = kozyri.league("l", ["mine:Mine"])
    assert names(board) == {"mine:Mine", "mine:Mine #2", "greedy"}
    assert "Bot" in names(kozyri.league("l", [Bot(-1)]))  # It only moves alike.

    Path("pick").write_text("-1")  # which the import of this process does not see
    mine.write_text(MINE)
    kozyri.league("m", ["mine:Mine"], **SHORT)
    Path("pick").write_text("0")
    with pytest.raises(kozyri.KozyriError, match="plays differently"):
        kozyri.league("m", ["mine:Mine", "greedy"], workers=2)


def test_users_agent_from_release_0_3_keeps_its_entry(mine):
    before = kozyri.league("l", {"mine": "mine.py:Mine", "bot": Bot(-1), "g": "greedy"}, **SHORT)
    assert sql("SELECT content FROM agents WHERE name = 'mine'")[0][0].startswith("2dd2c0344bdf")
    sql("DROP TABLE notes"), sql("DROP TABLE round"), sql("PRAGMA user_version = 1")
    board = kozyri.league("l", {"mine": "mine.py:Mine", "bot": Bot(-1), "g": "greedy"})
    assert (board.ranking, board.games_played) == (before.ranking, 0)
    sql("DROP TABLE notes"), sql("PRAGMA user_version = 1")
    assert "taker" in names(kozyri.league("l", {"taker": Bot(0)}))  # of the same content as bot


def test_agent_that_fails_does_not_block_the_league(cli):
    source = "class Bad:\n    identity = 'bad'\n    def move(self, turn):\n        1 / 0\n"
    Path("bad.py").write_text(source)
    Path("worse.py").write_text(source.replace("identity", "nothing"))
    kozyri.league("l", ["greedy", "counter"], **SHORT)
    assert "ZeroDivisionError" in cli("league", "l", "worse.py:Bad", status=2).err
    assert "--remove" in cli("league", "l", "bad.py:Bad", status=2).err
    board = kozyri.league("l", ["random"], trust_code=True)
    assert names(board) == {"greedy", "counter", "random"}
    assert board.warnings == ("bad.py:Bad failed before any game, and has left.",)


def test_bug_in_a_stored_members_constructor_stops_the_league():
    code = "class A:\n  def __init__(self): {}\n  def move(self, turn): return turn.legal_moves[0]"
    Path("a.py").write_text(code.format("pass"))
    kozyri.league("l", ["a.py:A", "greedy"], deals=1, max_moves=4)
    Path("a.py").write_text(code.format("1 / 0"))
    with pytest.raises(kozyri.AgentError, match=r"(?s)ZeroDivisionError.*line 2.*--remove a.py:A"):
        kozyri.league("l", deals=2, trust_code=True)


def test_member_is_removed_with_its_games(cli):
    kozyri.league("l", ["random", "greedy", "counter", "ismcts:2"], deals=8, max_moves=20)
    games = sql("SELECT lineup, blamed FROM games WHERE lineup IN ('[2, 3]', '[3, 2]')")
    assert "did you mean 'random'" in cli("league", "l", "--remove", "randon", status=2).err
    cli("league", "l", "gredy", "--remove", "random", status=2)
    assert len(sql("SELECT * FROM agents")) == 4

    cli("league", "l", "--remove", "random")
    assert (board := kozyri.league("l")).anchor == "greedy"
    assert names(board) == {"greedy", "counter", "ismcts:2"}
    assert sql("SELECT count(*) FROM games GROUP BY host") == [(16,)] * 3
    kept = sql("SELECT lineup, blamed FROM games WHERE lineup IN ('[1, 2]', '[2, 1]')")
    assert 0 < len(games) <= len(kept)
    assert kozyri.league("l", remove="greedy").anchor == "counter"
    with pytest.raises(kozyri.KozyriError, match="would leave no agent"):
        kozyri.league("l", remove=np.array(["counter", "ismcts:2"]))


def test_removal_never_leaves_groups_that_are_ranked_without_having_met():
    first, second = {"a": Bot(), "b": Bot(-1)}, ["counter", "random"]
    kozyri.league("l", {"greedy": "greedy", **first}, deals=6, max_moves=20)
    kozyri.league("l", second)
    games = sql("SELECT * FROM games")
    with pytest.raises(kozyri.KozyriError, match=r"no game would link counter, random to a.*a, b"):
        kozyri.league("l", remove="greedy")
    assert sql("SELECT * FROM games") == games

    # Now each has hosted all its deals within its own group.
    for host, guest in ((1, 2), (2, 1), (3, 4), (4, 3)):
        lineups = f"iif(rotation, '[{guest}, {host}]', '[{host}, {guest}]')"
        sql(f"UPDATE games SET lineup = {lineups} WHERE host = {host}")
    board = kozyri.league("l", first, remove="greedy")
    assert board.games_played == 6 * 2
    assert None not in [row.rating for row in board.ranking]
    assert not kozyri.league("l", first).games_played


def test_members_that_no_game_links_to_the_anchor_have_no_rating():
    first = {"a": Bot(), "b": Bot(-1)}
    kozyri.league("l", first, **SHORT)
    board = kozyri.league("l", ["counter", "random"])
    assert [row.agent for row in board.ranking if row.rating is None] == ["counter", "random"]
    assert len(board.gaps) == 1 and "No game links counter, random to a" in str(board)
    board.save("report")
    assert None not in [row.rating for row in kozyri.league("l", first).ranking]


def test_read_only_league_is_shown(cli, monkeypatch):
    before = kozyri.league("l", ["greedy", "counter"], **SHORT)
    sql("UPDATE league SET deals = 3")
    shutil.copy("l/league.sqlite", "copy")
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    board = kozyri.league("l", ["greedy"])
    assert board.ranking == before.ranking
    assert "read-only" in board.warnings[0]
    for change in (["random"], ["--deals", 9], ["--remove", "greedy"]):
        assert "it is read-only" in cli("league", "l", *change, status=2).err
    assert Path("copy").read_bytes() == Path("l/league.sqlite").read_bytes()
