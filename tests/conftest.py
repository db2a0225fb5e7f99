import gc
import io
import math
import os
import sys
import warnings
from types import SimpleNamespace

import pytest
from helpers import TINY
from hypothesis import settings
from warm import warm_workers

import kozyri
from kozyri.cli.app import main
from kozyri.support.jit import clock

# Tests run side by side, and torch's threads would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "agg"
clock.explained = True  # or whichever test compiles first would find the notice on stderr
warm_workers()
gc.set_threshold(50_000)  # with torch loaded, each full collection takes a tenth of a second

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def user_folder(tmp_path_factory, monkeypatch):
    """It stands for the user's own, where a model's journals and the page's games are kept."""
    folder = tmp_path_factory.mktemp("user")
    for name in ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_progress_lines(monkeypatch):
    """Or a slow machine would add them to what a test reads from stderr."""
    monkeypatch.setattr("kozyri.support.progress._LINE_SECONDS", math.inf)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run of two-player kryt under the default rules. Do not change it."""
    return kozyri.fit({**TINY, "rules": {}}, out=tmp_path_factory.mktemp("runs") / "tiny")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, and checks its exit status."""

    def run(*arguments, stdin="", status=0):
        monkeypatch.setattr(sys, "argv", ["kozyri", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        capsys.readouterr()
        with warnings.catch_warnings(), pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert (stop.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err)

    return run
