import importlib
import pkgutil
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, run_python

import kozyri
from kozyri.support import jit

BEATERS = (
    "from kozyri.engine.moves import beaters\n"
    "print(beaters(7, 0), sum(beaters.stats.cache_hits.values()))"
)


def copy_of_engine(tmp_path):
    package = tmp_path / "kozyri"
    for folder in ("engine", "support"):
        shutil.copytree(ROOT / folder, package / folder, ignore=shutil.ignore_patterns("*.nb?"))
    (package / "__init__.py").touch()
    return {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}


def test_cache_is_used_and_notices_a_change_in_another_file(tmp_path):
    code, environment, package = BEATERS, copy_of_engine(tmp_path), tmp_path / "kozyri"
    assert run_python(code, **environment) == "256 0"
    assert run_python(code, **environment) == "256 1"
    callee = package / "engine" / "bits.py"
    callee.write_text(callee.read_text().replace("((1 << RANKS) - 1) <<", "0 <<"))
    assert run_python(code, **environment) == "0 0"


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_truncated_cache_costs_one_compile(suffix, tmp_path):
    assert run_python(BEATERS, NUMBA_CACHE_DIR=str(tmp_path)) == "256 0"
    for file in tmp_path.rglob(f"*{suffix}"):
        file.write_bytes(file.read_bytes()[:40])
    assert [run_python(BEATERS, NUMBA_CACHE_DIR=str(tmp_path)) for _ in "12"] == ["256 0", "256 1"]


def test_read_only_install_uses_its_warm_cache_and_needs_none(tmp_path):
    environment = copy_of_engine(tmp_path)
    # Permissions do not bind root, so the two calls with which Numba writes are made to fail.
    read_only = (
        "import os, tempfile\n"
        "def refuse(*_, **__): raise OSError(30, 'Read-only file system')\n"
        "tempfile.TemporaryFile = os.replace = refuse\n"
    )
    assert run_python(read_only + BEATERS, **environment) == "256 0"
    assert run_python(BEATERS, **environment) == "256 0"
    assert run_python(read_only + BEATERS, **environment) == "256 1"


def test_stamp_covers_every_module():
    modules = pkgutil.walk_packages(kozyri.__path__, "kozyri.")
    files = {Path(importlib.import_module(found.name).__file__) for found in modules}
    assert files - set(jit._sources()) == {jit._PACKAGE / "__main__.py"}


def test_bare_import_is_refused():
    code = "try:\n import engine\nexcept ImportError as error:\n print(error)"
    assert "kozyri.engine" in run_python(code, PYTHONPATH=str(ROOT))
