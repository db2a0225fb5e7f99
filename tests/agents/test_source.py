"""What counts as the source of a user's class."""

import linecache
import runpy
import sys
from pathlib import Path

import pytest

from kozyri.agents.source import source_of
from kozyri.support.imports import import_object

MINE = """
import os
from steps import helper

SHAPING, SEED = {"sign": 1}, 0
HERE, calls = os.path.dirname(__file__), []

class Mine:
    floor = 0

    def loss(self, x, shift=1):
        from steps.late import SCALE
        calls.append(HERE)
        seed = SHAPING["sign"]
        return max(helper(x) * seed * SCALE, shift, f"{x!r:>{shift}}")

def unused(): ...

if __name__ == "__main__":
    for seed in range(3):
        total = seed + SEED
"""
FILES = {
    "mine.py": MINE,
    "steps/__init__.py": "from .inner import helper",
    "steps/inner.py": "def helper(x):\n    return x + 2",
    "steps/late.py": "SCALE = 5",
}


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in [name for name in sys.modules if name.startswith("steps")]:
        del sys.modules[name]


def written(folder, old="", new=""):
    for name, text in FILES.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(text.replace(old, new).encode())
    return import_object(f"{folder}/mine.py:Mine", "algorithm")


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("\n", "  # A comment.\r\n\r\n", True),
        ("\nimport os", "\ufeffimport os\nimport json", True),
        ("    floor", '    """Words."""\n    floor', True),
        ("def unused(): ...", "class Unused(Mine): ...", True),
        ("range(3)", "range(5)", True),
        ("}, 0", "}, 7", True),
        ('"sign": 1', '"sign": -1', False),
        ("def unused(): ...", 'SHAPING["sign"] = 1', False),
        ("floor = 0", "floor = 1", False),
        ("shift=1", "shift=2", False),
        ("x + 2", "x + 3", False),
        ("SCALE = 5", "SCALE = 6", False),
    ],
)
def test_source_is_what_a_class_needs_wherever_it_is(old, new, same):
    assert any(old in text for text in FILES.values())
    first, second = source_of(written("a")), source_of(written("b", old, new))
    assert (first.code == second.code, first.digest == second.digest) == (same, same)
    assert {file.name for file in second.files} == FILES.keys()


def test_values_count_but_not_what_the_code_changes():
    names = written("a").loss.__globals__
    before = source_of(names["Mine"])
    names["calls"].append(1)
    assert source_of(names["Mine"]).digest == before.digest
    names["SHAPING"]["sign"] = -1
    after = source_of(names["Mine"])
    assert after.code == before.code and after.digest != before.digest


def test_class_that_was_imported_before_an_edit_is_neither_the_old_nor_the_new():
    stale = written("a")
    old, new = source_of(stale).code, source_of(written("a", "max(", "min(")).code
    assert len({old, new, source_of(stale).code}) == 3


def test_script_counts_without_the_calls_that_it_makes():
    def code(old="", new=""):
        Path("a/script.py").write_text(MINE.replace(old, new) + f"print({len(new)})")
        return source_of(runpy.run_path("a/script.py", run_name="__main__")["Mine"]).code

    imported = source_of(written("a")).code
    assert imported == code() == code("if __name__ == ", "if ") != code(": 1}", ": 2}")


def test_notebook_counts_by_its_cells_and_values(monkeypatch):
    def source(cell, sign):
        monkeypatch.setitem(linecache.cache, "<cell>", (0, None, cell.splitlines(True), "<cell>"))
        exec(compile(cell, "<cell>", "exec"), names := {"__name__": "notebook", "SIGN": [sign]})
        names["In"] = ["SIGN = [0]", f"SIGN = [{sign}]", "print(SIGN)"]
        return source_of(names["Mine"])

    cell = "class Mine:\n    def loss(self):\n        return SIGN[0]\n"
    assert source(cell, 1).cells == ["SIGN = [1]", cell]
    assert source(cell, 1).code == source(f"# Note.\n{cell}seed = 2\n", 1).code
    assert source(cell, 1).code not in (source(cell, -1).code, source(cell[:-1] + "*2\n", 1).code)
