"""Outputs, closed pipes, signals and workers, with real processes where it takes them."""

import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import COMMAND, TINY, WINDOWS, positions, posix_only, weights_of
from PIL import Image, ImageSequence
from warm import MAIN, Process

import kozyri
from kozyri.runner.match import Match
from kozyri.support import files, signals

AGENTS = """
import os, pathlib, signal, time

class Busy:
    def move(self, turn):
        pathlib.Path(f"busy-{os.getpid()}").touch()
        return turn.legal_moves[0]

class Chatty:
    def move(self, turn):
        print("thinking")
        return turn.legal_moves[0]

class Hangs:
    calls = 0

    def act(self, observation):
        Hangs.calls += 1
        if Hangs.calls == 1200 and "HANG" in os.environ:
            signal.raise_signal(int(os.environ["HANG"]))
            time.sleep(600)
        return observation["action_mask"].argmax()
"""
CLOSED_PIPE = """
import os, sys

reader, writer = os.pipe()
os.close(reader)
sys.stdout, sys.stderr = (open(os.dup2(writer, n) or n, "w", closefd=False) for n in (1, 2))
"""


@pytest.fixture(autouse=True)
def users_files():
    Path("mine.py").write_text(AGENTS)
    Path("tiny.yaml").write_text(json.dumps(TINY))
    *_, game = positions("kryt", 2, 0, max_moves=6)
    kozyri.Record.of(game).save("game.json")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("rank greedy --deals 1e9 --json game.json", "game.json"),
        *(
            ("rank greedy --deals 1e9 --report site", f"site/{name}")
            for name in ("index.html", "ranking.json", "ranking.csv", "cross_play.csv")
        ),
        ("replay game.json --gif holiday.gif", "holiday.gif"),
        ("exploit greedy --out notes", "notes"),
        ("play kryt --record game.json", "game.json"),
    ],
)
def test_strangers_file_is_refused_before_the_work(cli, command, file):
    if not (path := Path(file)).exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text("agent,notes\nmine,keep these")
    before = path.read_bytes()
    assert f"{path} already exists" in cli(*command.split(), status=2).err
    assert path.read_bytes() == before


def test_earlier_result_of_the_same_kind_is_replaced(cli):
    for deals in (2, 3):
        cli("rank", "greedy", "random", "--deals", deals, "--json", "r.json", "--report", "site")
        cli("replay", "game.json", "--gif", "game.gif")
        assert json.loads(Path("site/ranking.json").read_text())["deals"] == deals
    assert "another result" in cli("rank", "greedy", "--json", "a", "--report", "a", status=2).err
    with pytest.raises(kozyri.KozyriError, match="not an earlier record"):
        kozyri.Record.load("game.json").save("r.json")


def test_writers_at_once_do_not_mix_their_bytes(monkeypatch):
    def other_writer(_):
        monkeypatch.setattr(os, "fsync", lambda _: None)
        files.write_atomically(Path("r.json"), "the second one, which is longer")

    monkeypatch.setattr(os, "fsync", other_writer)
    files.write_atomically(Path("r.json"), "the first")
    assert Path("r.json").read_text() == "the first"
    assert not list(Path().glob(".*"))


def test_file_is_replaced_and_removed_once_its_reader_has_closed_it():
    """Windows would refuse both until then."""
    path = Path("game.json")
    for change in (lambda: files.write_atomically(path, "new"), lambda: files.remove(path)):
        before = path.read_bytes()
        threading.Timer(0.05, path.open().close).start()
        change()
        assert not path.exists() or path.read_bytes() != before
    assert not path.exists()


def test_gif_shows_each_position(cli):
    cli("replay", "game.json", "--gif", "game.gif")
    with Image.open("game.gif") as gif:
        frames = [np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)]
    pictures = [np.array(kozyri.draw(game)) for game in kozyri.Record.load("game.json").positions()]
    for frame, picture in zip(frames, pictures, strict=True):
        assert (np.abs(frame - picture) > 64).mean() < 1e-4


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("rank mine.py:Chatty greedy --deals 50 --json o.json", "o.json"),
        ("train tiny.yaml pool.opponents.mine.py:Chatty=1 --out run", "run/resume.state"),
    ],
)
def test_closed_pipe_stops_nothing(command, file):
    done = Process(CLOSED_PIPE + MAIN, *command.split()).finish()
    assert (done.status, Path(file).exists()) == (0, True)


@posix_only
def test_print_reaches_a_piped_stdout_while_a_bar_shows():
    screen, terminal = os.openpty()
    command = [*COMMAND, "rank", "mine.py:Chatty", "--deals", "1", "--rule", "max_moves=5"]
    environment = {**os.environ, "TERM": "xterm"}
    shown = subprocess.check_output(command, stderr=terminal, env=environment, timeout=200)
    assert shown.count(b"thinking") == 5
    assert b"\x1b[" in os.read(screen, 9999)


def test_dumb_terminal_gets_lines(cli, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setattr("kozyri.support.streams._Dispensable.isatty", lambda _: True, raising=False)
    monkeypatch.setattr("kozyri.support.progress._LINE_SECONDS", 0)
    assert "2 deals 100%" in cli("rank", "greedy", "--deals", 2).err


@pytest.mark.parametrize("number", signals.STOP_SIGNALS)
def test_signal_in_a_batch_that_never_ends_saves_train_and_exploit(cli, monkeypatch, number):
    if signal.getsignal(number) == signal.SIG_IGN and number.name == "SIGHUP":
        pytest.skip("under nohup, kozyri rightly ignores it")
    command = ["train", "tiny.yaml", "pool.opponents={mine.py:Hangs: 1}", "checkpoint_every=1M"]
    cli(*command, "--out", "whole")
    Path("mine.py").write_text(AGENTS + "# imported anew")
    monkeypatch.setattr(signals, "GRACE", 0.1)
    monkeypatch.setenv("HANG", str(number.value))
    assert "--resume" in cli(*command, "--out", "run", status=128 + number).err
    assert int(kozyri.Run("run").checkpoints[-1].stem) > 0
    monkeypatch.delenv("HANG")  # A resume puts `Hangs.calls` back, so it would hang again.
    assert np.array_equal(weights_of(kozyri.fit("run", resume=True)), weights_of("whole"))

    Path("mine.py").write_text(AGENTS + "# and again")
    monkeypatch.setenv("HANG", str(number.value))
    shown = cli("exploit", "mine.py:Hangs", "--out", "r.safetensors", status=128 + number)
    assert "saved in r.safetensors" in shown.err
    assert kozyri.load_agent("r.safetensors").rules.game == "kryt"


@pytest.mark.parametrize("end", [pytest.param("warning", marks=posix_only), "kill"])
def test_stopped_ranking_leaves_its_results_and_no_workers(end, capfd):
    code = "import kozyri.arena.rank as r; r._INTERIM_SECONDS = 0; from kozyri.cli.app import *"
    line = "rank mine.py:Busy --rule max_moves=9 --deals 1e9 --workers 2 --json o.json"
    process = subprocess.Popen([COMMAND[0], "-P", "-c", f"{code}; main()", *line.split()])
    try:
        wait_for(lambda: Path("o.json").exists() and len(list(Path().glob("busy-*"))) == 2)
        children = psutil.Process(process.pid).children(recursive=True)
        if end == "warning":  # SLURM sends it to every process.
            for each in (*children, process):
                each.send_signal(signal.SIGUSR1)
            assert process.wait(60) == 128 + signal.SIGUSR1
            assert "died" not in capfd.readouterr().err
        else:
            process.kill()
            assert process.wait(60) == (1 if WINDOWS else -9)
    finally:
        process.kill()
    assert json.loads(Path("o.json").read_text())["interrupted"]

    def gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(gone, children)))


def test_moves_are_kept_only_until_enough_games_are_lost(monkeypatch):
    real, logged = Match.run, []
    monkeypatch.setattr(Match, "run", lambda match: (real(match), logged.append(match.log.size)))
    report = kozyri.rank(["greedy", "counter"], deals=5000, keep_losses=1, ranks=3)
    assert [len(games) for games in report.lost_games.values()] == [1, 1]
    assert [size > 0 for size in logged] == [True, False, False]
