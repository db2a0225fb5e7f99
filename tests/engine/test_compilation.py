import json
import os
import shutil
from pathlib import Path

import grimp
import numba
import numpy as np
import pytest
from helpers import ROOT, posix_only, run_python

import kozyri
from kozyri.support import jit, progress

BEATERS = (
    "from kozyri.engine.moves import beaters\n"
    "print(beaters(7, 0), sum(beaters.stats.cache_hits.values()))"
)


def doubled(number):
    return 2 * number


def hits_in_a_new_process(number=21):
    """A new dispatcher knows no more of an earlier one than a new process would."""
    kernel = jit.jit(doubled)
    assert kernel(number) == 2 * number
    return sum(kernel.stats.cache_hits.values())


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Installation:
    """A copy of the engine that a test may edit, with its cache inside it."""

    def __init__(self, folder):
        self.package = folder / "kozyri"
        for name in ("engine", "support"):
            skipped = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, self.package / name, ignore=skipped)
        (self.package / "__init__.py").touch()

    def run(self, code):
        path = str(self.package.parent)
        return run_python(code, PYTHONPATH=path, PYTHONDONTWRITEBYTECODE="1", NUMBA_CACHE_DIR="")

    def edit(self, name, old, new):
        text = (self.package / name).read_text("utf-8")
        assert old in text
        (self.package / name).write_text(text.replace(old, new), "utf-8")


def test_cache_follows_the_files_that_a_module_imports_and_no_others(tmp_path):
    copy = Installation(tmp_path)
    assert copy.run(BEATERS) == "256 0"
    copy.edit("engine/record.py", "import json", "import json  # edited")
    assert copy.run(BEATERS) == "256 1"
    copy.edit("engine/bits.py", "((1 << RANKS) - 1) <<", "0 <<")
    assert copy.run(BEATERS) == "0 0"
    assert len([*copy.package.glob("__pycache__/compiled/kozyri.engine.moves/*")]) == 1


@posix_only
def test_full_disk_after_an_upgrade_does_not_bring_the_old_code_back(tmp_path):
    copy = Installation(tmp_path)
    assert copy.run(BEATERS) == "256 0"
    copy.edit("engine/moves.py", "-(2 << top)", "-(1 << top)")
    room_for_an_index = "from resource import *; setrlimit(RLIMIT_FSIZE, (4096, 4096))\n"
    assert copy.run(room_for_an_index + BEATERS) == "384 0"
    assert copy.run(BEATERS) == "384 0"


def test_process_that_outlives_an_edit_leaves_no_old_code_under_the_new_source(tmp_path):
    copy = Installation(tmp_path)
    edit = (
        "import pathlib, time, kozyri.engine.cards as cards\n"
        "time.sleep(0.05)\n"
        "file = pathlib.Path(cards.__file__)\n"
        "file.write_bytes(file.read_bytes().replace(b'RANKS = 9', b'RANKS = 10'))\n"
    )
    assert copy.run(edit + BEATERS) == "256 0"
    assert copy.run(BEATERS) == "768 0"


def test_stamp_of_each_module_covers_all_that_it_imports():
    def file_of(module):
        path = jit._PACKAGE.joinpath(*module.split(".")[1:])
        return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")

    graph = grimp.build_graph("kozyri", cache_dir=None)
    compiled = graph.find_modules_that_directly_import("kozyri.support.jit")
    assert len(compiled) > 20
    for module in compiled:
        imported = set(map(file_of, graph.find_upstream_modules(module)))
        assert imported <= jit._sources(file_of(module)), module


def test_signatures_and_cpus_never_share_a_file(cache, monkeypatch):
    """Numba numbers the files of a folder, so two processes at once would both take the first."""
    assert [hits_in_a_new_process(number) for number in (21, 0.5, 21, 0.5)] == [0, 0, 1, 1]
    for setting, value in (("CPU_NAME", "another"), ("CPU_FEATURES", "+others")):
        with monkeypatch.context() as patch:
            patch.setattr(numba.config, setting, value)
            assert hits_in_a_new_process() == 0
    assert [file.name.split(".")[-2] for file in cache.rglob("*.nbc")] == ["1"] * 4


@pytest.mark.parametrize("deletable", [True, False])
@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_truncated_cache_costs_one_compile(suffix, deletable, cache, monkeypatch):
    assert hits_in_a_new_process() == 0
    (file,) = cache.rglob(f"*{suffix}")
    file.write_bytes(file.read_bytes()[:40])
    if not deletable:
        monkeypatch.setattr(shutil, "rmtree", lambda *_, **__: None)
    assert [hits_in_a_new_process() for _ in "12"] == [0, 1]


def test_read_only_install_uses_its_warm_cache_and_needs_none(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(30, "Read-only file system")

    def hits_when_read_only():
        with monkeypatch.context() as patch:  # Permissions do not bind root.
            patch.setattr(os, "mkdir", refuse)
            patch.setattr("tempfile.TemporaryFile", refuse)
            return hits_in_a_new_process()

    monkeypatch.setattr(jit, "_caches", lambda: [tmp_path / "own", tmp_path / "user"])
    assert [hits_when_read_only(), hits_in_a_new_process(), hits_when_read_only()] == [0, 0, 1]


def test_mistake_in_a_function_is_raised_and_numbas_settings_are_left_alone(cache):
    with pytest.raises(numba.TypingError):
        jit.jit(doubled)(None)
    assert not numba.config.CACHE_LOCATOR_CLASSES


def test_constants_and_narrow_integers_share_one_version_of_a_callee(cache):
    callee = jit.jit(doubled)
    caller = jit.jit(lambda small: callee(1) + callee(2) + callee(small))
    assert caller(np.int8(100)) == 206
    assert callee.signatures == [(numba.int64,)]


def test_bare_import_is_refused():
    code = "try:\n import engine\nexcept ImportError as error:\n print(error)"
    assert "kozyri.engine" in run_python(code, PYTHONPATH=str(ROOT))


def test_kernels_run_on_a_plain_cpu_and_compile_for_arm(tmp_path):
    script = Path(__file__).with_name("for_other_cpus.py").read_text()
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    found = json.loads(run_python(script, NUMBA_CACHE_DIR=str(tmp_path), **plain))
    game = kozyri.Game("kryt", seed=0)
    champion = kozyri.load_agent("champion:2", seed=0)
    assert found["chances"] == pytest.approx(champion.assess(game.observe())[0], abs=1e-5)
    assert [count > 0 for count in found["vector_products"].values()] == [True, True]


def test_compiling_is_explained_once_and_left_out_of_estimates(monkeypatch, capsys):
    now = [100.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr(jit, "clock", jit._Clock())
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0)
    with progress.progress_bar("moves", 1000) as show:
        for done, seconds in [(0, 30), (100, 30), (200, 2), (300, 2)]:
            with jit.compiling():
                now[0] += 60
            now[0] += seconds
            show(done, "")
    assert capsys.readouterr().err.splitlines() == [
        "0 moves   0%",
        jit.NOTICE,
        "100 moves  10%",
        "200 moves  20%  50 moves/s  0:00:16 left",
        "300 moves  30%  50 moves/s  0:00:14 left",
    ]


def test_loading_from_the_cache_does_not_count_as_compiling(cache, monkeypatch):
    monkeypatch.setattr(jit, "clock", jit._Clock())
    hits_in_a_new_process()
    spent = jit.clock.spent
    hits_in_a_new_process()
    assert jit.clock.spent == spent > 0
