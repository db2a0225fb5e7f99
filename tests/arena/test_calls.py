"""Slow and paid agents: overlapping calls, the journal, the budget, and what an error leaves."""

import asyncio
import contextlib
import json
import random
import shutil
import sqlite3
import subprocess
import threading
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, DATA

import kozyri
from kozyri.runner.job import Job

pytestmark = pytest.mark.filterwarnings("ignore:.*other house rules")
TABLE = {"game": "kryt", "ranks": 4, "max_moves": 40}


def choice(turn):
    """It depends on both memories, so a memory that is lost or counted twice shows."""
    turn.memory["asked"] = turn.memory.get("asked", 0) + 1
    noted = turn.memory["asked"], turn.series_memory.get("rewards"), turn.history
    cards = [move for move in turn.legal_moves if move != "take"] or ["take"]
    return cards[zlib.crc32(repr(noted).encode()) % len(cards)]


def paid(fails=lambda turn, calls: None, **attributes):
    """A new class, which lists the turns that it is asked."""

    class Paid:
        identity, asked = "paid", []

        def move(self, turn):
            if error := fails(turn, len(self.asked)):
                raise error
            self.asked.append(turn)
            return choice(turn)

        def game_over(self, ending):
            ending.series_memory.setdefault("rewards", []).append(ending.reward)

    return type("Paid", (Paid,), attributes)


def after(calls, error):
    return lambda _, made: error if made >= calls else None


def rank(agent, *rivals, **options):
    return kozyri.rank({"paid": agent, **{r: r for r in rivals}}, **{**TABLE, **options})


@pytest.mark.parametrize(
    ("rivals", "options"),
    [
        (["random"], {"deals": 50, "max_moves": 10}),  # two chunks
        (["champion:2", "ismcts:3"], {"deals": 4, "players": 3, "series": 2}),
        (["search:8:champion:2", "counter"], {"deals": 3, "vs": "random"}),
    ],
)
def test_result_is_the_same_however_the_calls_are_made(rivals, options):
    class Uneven(paid()):
        concurrency = 7

        async def move(self, turn):
            await asyncio.sleep(random.random() / 2000)
            return choice(turn)

        async def game_over(self, ending):
            super().game_over(ending)

    plain = rank(paid(), *rivals, keep_losses=2, **options)
    for agent, more in ((Uneven, {}), (paid(), {"journal": "j", "concurrency": 1})):
        other = rank(agent, *rivals, keep_losses=2, **options, **more)
        assert (other, other.lost_games) == (plain, plain.lost_games)
        assert other.to_dict() == plain.to_dict()


def test_random_moves_in_place_of_illegal_ones_are_the_same_too():
    class Sloppy:
        identity = "sloppy"

        def act(self, observation):
            legal = observation["action_mask"].nonzero()[0]
            return legal[0] if legal.sum() % 3 else [kozyri.ACTION_NAMES[legal[0]]]

    options = {"deals": 8, "on_illegal": "random"}
    plain = rank(Sloppy, "random", **options)
    assert plain.usage["paid"].illegal_moves > 20
    for _ in range(2):
        assert rank(Sloppy, "random", journal="j", concurrency=4, **options) == plain
    with pytest.raises(kozyri.AgentError, match=r"illegal action \['"):
        rank(Sloppy, "random", journal="j", deals=8)


@pytest.mark.parametrize(("declared", "asked", "most"), [(5, None, 5), (5, 2, 2), (None, 3, 3)])
def test_so_many_calls_run_at_once_and_no_more(declared, asked, most):
    together, running, peaks = threading.Barrier(most, timeout=60), [], []

    class Counting:
        concurrency = declared

        def move(self, turn):
            running.append(None)
            peaks.append(len(running))
            if len(peaks) <= most:
                together.wait()
            time.sleep(0)
            running.pop()
            return turn.legal_moves[0]

    rank(Counting, "greedy", deals=6, concurrency=asked)
    assert max(peaks) == most


class Dice:
    identity, threads = "dice", set()

    def __init__(self, seed):
        self.own, self.numpys = random.Random(seed), np.random.default_rng(seed)

    def move(self, turn):
        self.threads.add(threading.current_thread())
        moves = turn.legal_moves
        return random.choice([self.own.choice(moves), str(self.numpys.choice(moves))])


def test_agent_that_draws_at_random_repeats_beside_a_concurrent_one_and_after_a_stop():
    def ranked(**options):
        return kozyri.rank([Dice, paid(concurrency=2)], deals=4, keep_losses=8, **TABLE, **options)

    whole = ranked(concurrency=1)
    assert ranked(journal="j", max_calls=130).out_of_calls
    for other in (ranked(concurrency=8), ranked(journal="j")):
        assert (other, other.lost_games) == (whole, whole.lost_games)
    assert Dice.threads == {threading.current_thread()}


def test_async_move_works_inside_a_running_loop_and_outside_a_ranking():
    class Waits:
        async def move(self, turn):
            await asyncio.sleep(0)
            return turn.legal_moves[0]

    class Exits:
        async def move(self, turn):
            raise SystemExit

    async def notebook():
        return rank(Waits, "greedy", deals=2)

    with pytest.raises(kozyri.AgentError, match="SystemExit"):
        rank(Exits, "greedy", deals=2)
    assert asyncio.run(notebook()).deals == 2
    turn = kozyri.Game("kryt", seed=0).turn()
    assert kozyri.ACTION_NAMES[kozyri.load_agent(Waits).move(turn)] == turn.legal_moves[0]


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize("stop", [RuntimeError("down"), KeyboardInterrupt()])
def test_journal_goes_on_and_asks_nothing_twice(concurrency, stop):
    options = {"deals": 16, "series": 2, "concurrency": concurrency, "max_moves": 20}
    whole = rank(unbroken := paid(), "random", **options)
    with contextlib.suppress(kozyri.AgentError, KeyboardInterrupt):  # if no deal was whole
        assert rank(first := paid(after(200, stop)), "random", journal="j", **options).interrupted
    assert rank(second := paid(), "random", journal="j", **options) == whole
    assert len(first.asked) + len(second.asked) == len(unbroken.asked) > 250
    assert rank(paid(after(0, stop)), "random", journal="j", **options) == whole


def test_journal_outlives_a_kill(cli):
    Path("mine.py").write_text("""
import os
class Paid:
    identity = "paid"
    def move(self, turn):
        with open("calls", "a") as file:
            if file.tell() == 50 and os.path.exists("fuse"):
                os._exit(9)
            file.write(".")
        return turn.legal_moves[len(turn.history) % len(turn.legal_moves)]
""")
    line = "rank mine.py:Paid random --deals 6 --rule max_moves=20".split()  # noqa: SIM905
    whole, calls = cli(*line).out, Path("calls").read_text()
    Path("calls").unlink()
    Path("fuse").touch()
    assert subprocess.run([*COMMAND, *line, "--journal", "j"], timeout=200).returncode == 9
    Path("fuse").unlink()
    assert cli(*line, "--journal", "j").out == whole
    assert Path("calls").read_text() == calls


def test_what_a_journal_cannot_keep_is_refused_at_the_first_answer():
    class Streams(paid()):
        identity = "streams"

        def move(self, turn):
            self.stream = (move for move in turn.legal_moves)
            return super().move(turn)

    with pytest.raises(kozyri.KozyriError, match=r": self\.stream cannot be saved"):
        rank(Streams, "random", deals=4, journal="j")
    assert len(Streams.asked) == 1
    Streams.unsaved = ["stream"]
    assert rank(Streams, "random", deals=4, journal="j") == rank(paid(), "random", deals=4)


def test_memories_that_format_1_could_not_keep_are_built_again():
    shutil.copy(DATA / "journal-1.sqlite", "j")
    with contextlib.closing(sqlite3.connect("j")) as db, db:
        db.execute("UPDATE answers SET memory = 'null', series_memory = 'null'")
    whole = rank(paid(), "random", deals=4, series=2)
    assert rank(paid(), "random", deals=4, series=2, journal="j") == whole


def test_journal_of_another_agent_table_or_seed_is_not_used(capsys):
    rank(paid(), "greedy", deals=2, journal="j")
    for agent, change in (
        (paid(identity="other"), {}),
        (paid(), {"max_moves": 41}),
        (paid(), {"seed": 1}),
    ):
        report = rank(agent, "greedy", deals=2, journal="j", **change)
        assert len(agent.asked) == report.usage["paid"].calls

    def nth(place):
        return type("Same", (), {"move": lambda _, turn: turn.legal_moves[place]})

    rank(nth(0), "greedy", deals=2, journal="k")
    assert rank(nth(-1), "greedy", deals=2, journal="k") == rank(nth(-1), "greedy", deals=2)
    assert "k has only other agents' answers" in capsys.readouterr().err


@pytest.mark.parametrize("concurrency", [1, 16])
def test_budget_is_kept_and_spent_on_the_first_deals(concurrency):
    options = {"deals": 1000, "concurrency": concurrency, "journal": "j", "max_calls": 250}
    done = 0
    for _ in range(2):
        part = rank(agent := paid(), "random", **options)
        assert len(agent.asked) == 250
        assert (part.interrupted, part.out_of_calls) == (True, True)
        assert part.usage["paid"].calls > done + 170
        assert part.ranking == rank(paid(), "random", deals=part.deals).ranking
        done = part.usage["paid"].calls
    assert rank(paid(), "random", **{**options, "max_calls": 0}).deals == part.deals


def test_budget_on_the_command_line(cli):
    Path("mine.py").write_text("class A:\n  def move(self, turn): return turn.legal_moves[0]")
    line = "rank", "mine.py:A", "greedy", "--rule", "max_moves=20", "--max-calls"
    assert "All 45 calls" in cli(*line, 45, "--json", "r.json", status=3).out
    assert json.loads(Path("r.json").read_text())["deals"] == 2
    assert "No deal is complete" in cli(*line, 5, status=3).err
    assert "identity = " in cli(*line, 45, "--journal", "j", status=2).err


@pytest.mark.parametrize("options", [{}, {"concurrency": 5}, {"vs": "random"}])
def test_error_leaves_a_report_of_every_deal_before_it(options):
    options = {"ranks": 9, "max_moves": 4, "seed": 3, **options}
    rank(spy := paid(), "greedy", **{**options, "deals": 92, "concurrency": None})
    fatal = spy.asked[-1].text
    broken = paid(lambda turn, _: ZeroDivisionError() if turn.text == fatal else None)
    with pytest.raises(kozyri.AgentError, match=r"(?s)ZeroDivisionError.*deal 91") as caught:
        rank(broken, "greedy", deals=100, **options)
    error = caught.value
    assert (error.agent, type(error.__cause__)) == ("paid", ZeroDivisionError)
    assert "91 of 100 deals" in error.report.warnings[0]
    if "vs" not in options:  # there, greedy's own match is a batch of another size
        assert error.report.ranking == rank(paid(), "greedy", deals=91, **options).ranking


def test_error_on_the_command_line_saves_and_shows_the_part(cli):
    Path("mine.py").write_text("""
class Tires:
    def move(self, turn):
        return turn.legal_moves[0]
    def game_over(self, ending):
        assert ending.history[0][1] != "As"
""")
    line = "rank mine.py:Tires greedy --rule max_moves=2 --deals 1e5 --json r.json"
    shown = cli(*line.split(), status=2)
    deals = json.loads(Path("r.json").read_text())["deals"]
    assert f"cover {deals:,} of 100,000" in shown.out
    assert f"deal {deals} (" in shown.err
    assert "game_over" in shown.err


def test_what_is_no_journal_is_refused_and_left_alone():
    Path("notes").write_text("x")
    with contextlib.closing(sqlite3.connect("other")) as db:
        db.execute("CREATE TABLE mine (x)")
    rank(paid(), "greedy", deals=2, journal="newer")
    Path("torn").write_bytes(Path("newer").read_bytes()[:5000])
    with contextlib.closing(sqlite3.connect("newer")) as db:
        db.execute("PRAGMA user_version = 3")
    for name, cause in (
        ("notes", "not an earlier journal"),
        ("other", "not a journal"),
        ("newer", "format version 3"),
        ("torn", "malformed"),
    ):
        before = Path(name).read_bytes()
        with pytest.raises(kozyri.KozyriError, match=cause):
            rank(paid(), "greedy", deals=2, journal=name)
        assert Path(name).read_bytes() == before
    with Job(journal="busy"), pytest.raises(kozyri.KozyriError, match="another command"):
        rank(paid(), "greedy", deals=2, journal="busy")


@pytest.mark.parametrize(
    ("agent", "options"),
    [(paid(concurrency="many"), {}), (paid(), {"concurrency": 0}), (paid(), {"max_calls": -1})],
)
def test_bad_counts_are_refused(agent, options):
    with pytest.raises(kozyri.KozyriError, match="must be a whole number"):
        rank(agent, "greedy", **options)


@pytest.mark.parametrize("version", [1, 2])
def test_stored_journal_goes_on(version):
    """The sample stops in the second game of a series, so it has both memories."""
    shutil.copy(DATA / f"journal-{version}.sqlite", "j")
    whole = rank(unbroken := paid(), "random", deals=4, series=2)
    assert rank(agent := paid(), "random", deals=4, series=2, journal="j") == whole
    assert len(agent.asked) == len(unbroken.asked) - 100


def test_journal_from_before_a_house_rule_was_added_goes_on():
    whole = rank(paid(), "random", deals=2, journal="j")
    with contextlib.closing(sqlite3.connect("j")) as db, db:
        db.execute("UPDATE agents SET rules = json_remove(rules, '$.rules.old_pile')")
    assert rank(agent := paid(), "random", deals=2, journal="j") == whole
    assert not agent.asked


def test_calls_that_cannot_be_counted_are_refused():
    with pytest.raises(kozyri.KozyriError, match="has act_batch"):
        rank(paid(act=print, act_batch=print), "greedy", max_calls=5)
    assert not rank("random", "greedy", deals=2, max_calls=0).warnings[1:]
