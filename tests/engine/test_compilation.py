import gc
import importlib
import json
import pkgutil
import shutil
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import ROOT, run_python
from numba.core.runtime import _nrt_python, rtsys

import kozyri
from kozyri.support import compiling, jit, progress
from kozyri.support.linking import Kernel

BEATERS = (
    "from kozyri.engine.moves import beaters\n"
    "print(beaters(7, 0), sum(beaters.stats.cache_hits.values()))"
)


def doubled(number):
    return 2 * number


def hits_in_a_new_process():
    """A new kernel knows no more of an earlier one than a new process would."""
    kernel = jit.jit(doubled)
    assert kernel(21) == 42
    return sum(kernel.stats.cache_hits.values())


def test_cache_is_used_and_notices_a_change_in_another_file(tmp_path):
    package = tmp_path / "kozyri"
    for folder in ("engine", "support"):
        shutil.copytree(ROOT / folder, package / folder, ignore=shutil.ignore_patterns("*.nb?"))
    (package / "__init__.py").touch()
    environment = {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    assert run_python(BEATERS, **environment) == "256 0"
    assert run_python(BEATERS, **environment) == "256 1"
    callee = package / "engine" / "bits.py"
    callee.write_text(callee.read_text().replace("((1 << RANKS) - 1) <<", "0 <<"))
    assert run_python(BEATERS, **environment) == "0 0"


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_truncated_cache_costs_one_compile(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert hits_in_a_new_process() == 0
    (file,) = tmp_path.rglob(f"*{suffix}")
    file.write_bytes(file.read_bytes()[:40])
    assert [hits_in_a_new_process() for _ in "12"] == [0, 1]


def test_read_only_install_uses_its_warm_cache_and_needs_none(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(30, "Read-only file system")

    def hits_when_read_only():
        with monkeypatch.context() as patch:  # permissions do not bind root
            patch.setattr("tempfile.TemporaryFile", refuse)
            patch.setattr("os.replace", refuse)
            return hits_in_a_new_process()

    source = shutil.copy(__file__, tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(doubled, "__code__", doubled.__code__.replace(co_filename=str(source)))
    assert [hits_when_read_only(), hits_in_a_new_process(), hits_when_read_only()] == [0, 0, 1]


def test_stamp_covers_every_module():
    modules = pkgutil.walk_packages(kozyri.__path__, "kozyri.")
    files = {Path(importlib.import_module(found.name).__file__) for found in modules}
    assert files - set(jit._sources()) == {jit._PACKAGE / "__main__.py"}


def test_bare_import_is_refused():
    code = "try:\n import engine\nexcept ImportError as error:\n print(error)"
    assert "kozyri.engine" in run_python(code, PYTHONPATH=str(ROOT))


def shortcuts(small, real):
    filled, blank = np.full((2, small), real, np.float32), np.zeros(3, np.int8)
    numbers = min(small, 2), max(small, 2), min(real, small), max(small, real), int(real)
    return numbers, int(real > 0), filled, blank, np.empty((small, 4), filled.dtype).shape


@pytest.mark.parametrize("versions", [jit._TRIED, ((0, 0), (0, 0))], ids=["ours", "numbas"])
def test_either_way_of_compiling_gives_what_python_gives(versions, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "_TRIED", versions)
    kernel = jit.jit_allocating(shortcuts)
    for small, real in [(1, -2.5), (3, 7.5), (3, 0.5)]:
        np.testing.assert_equal(kernel(np.int8(small), real), shortcuts(small, real))
    with pytest.raises(ValueError, match="negative"):
        kernel(np.int8(-1), 0.0)


def test_constants_and_narrow_integers_share_one_version_of_a_callee():
    callee = Kernel(doubled)
    caller = Kernel(lambda small: callee(1) + callee(2) + callee(small))
    assert caller(np.int8(100)) == 206
    assert len(callee._parts) == 1


def test_kernels_free_the_arrays_that_they_make():
    def play():
        kozyri.load_agent("champion").act(kozyri.Game("kryt", seed=0).observe())
        gc.collect()

    play()
    _nrt_python.memsys_enable_stats()
    try:
        before = rtsys.get_allocation_stats()
        play()
        made, freed, *_ = np.subtract(rtsys.get_allocation_stats(), before)
    finally:
        _nrt_python.memsys_disable_stats()
    assert made == freed > 10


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
    monkeypatch.setattr(compiling, "clock", compiling._Clock())
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0)
    with progress.progress_bar("moves", 1000) as show:
        for done, seconds in [(0, 30), (100, 30), (200, 2), (300, 2)]:
            with compiling.compiling():
                now[0] += 60
            now[0] += seconds
            show(done, "")
    assert capsys.readouterr().err.splitlines() == [
        "0 moves   0%",
        compiling.NOTICE,
        "100 moves  10%",
        "200 moves  20%  50 moves/s  0:00:16 left",
        "300 moves  30%  50 moves/s  0:00:14 left",
    ]
