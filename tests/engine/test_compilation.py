import importlib
import pkgutil
import shutil
from pathlib import Path

from helpers import ROOT, run_python
from numba.core.dispatcher import Dispatcher

import kozyri


def test_cache_is_used_and_notices_a_change_in_another_file(tmp_path):
    package = tmp_path / "kozyri"
    shutil.copytree(
        ROOT / "engine", package / "engine", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "__init__.py").touch()
    code = (
        "from kozyri.engine.moves import beaters\n"
        "print(beaters(7, 0), sum(beaters.stats.cache_hits.values()))"
    )
    environment = {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    assert run_python(code, **environment) == "256 0"
    assert run_python(code, **environment) == "256 1"
    callee = package / "engine" / "bits.py"
    callee.write_text(callee.read_text().replace("((1 << RANKS) - 1) <<", "0 <<"))
    assert run_python(code, **environment) == "0 0"


def test_compiled_code_calls_only_what_its_stamp_covers():
    checked = 0
    for folder in ("engine", "agents", "envs", "arena", "train"):
        for found in pkgutil.iter_modules([str(Path(kozyri.__file__).parent / folder)]):
            names = vars(importlib.import_module(f"kozyri.{folder}.{found.name}"))
            compiled = {name: f for name, f in names.items() if isinstance(f, Dispatcher)}
            for function in compiled.values():
                if function.py_func.__globals__ is names:
                    for name in compiled.keys() & function.py_func.__code__.co_names:
                        assert compiled[name].__module__.split(".")[1] in (folder, "engine")
                        checked += 1
    assert checked > 50


def test_bare_import_is_refused():
    code = "try:\n import engine\nexcept ImportError as error:\n print(error)"
    assert "kozyri.engine" in run_python(code, PYTHONPATH=str(ROOT))
