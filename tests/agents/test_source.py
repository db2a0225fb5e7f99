"""What counts as the source of a user's class."""

import argparse
import dataclasses
import functools
import linecache
import random
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import kozyri
from kozyri.agents.source import Source
from kozyri.support.imports import import_object

MINE = """
import os
from steps import helper

SHAPING, calls = {"sign": 1}, []
SEED = 0

class Mine:
    floor = 0

    def loss(self, x, shift=1):
        from steps.late import SCALE
        calls.append(os.getpid())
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
        ("SEED = 0", "SEED = 7", True),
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
    first, second = Source(written("a")), Source(written("b", old, new))
    assert (first.digest == second.digest) == same
    folder = Path("b").resolve()
    assert {file.relative_to(folder).as_posix() for file, _ in second.files} == FILES.keys()


def test_values_count_but_not_what_the_code_changes():
    names = written("a").loss.__globals__
    before = Source(names["Mine"]).digest
    names["calls"].append(1)
    assert Source(names["Mine"]).digest == before
    names["SHAPING"]["sign"] = -1
    assert Source(names["Mine"]).digest != before


def reading(value):
    class Reading:
        def loss(self):
            return value.sign

    return Source(Reading).digest


@dataclasses.dataclass(slots=True)
class Slotted:
    sign: int


@pytest.mark.parametrize(
    "make",
    [
        lambda n: {"a": [{n}]},
        lambda n: np.full(3, n),
        lambda n: torch.nn.PReLU(init=n),
        lambda n: torch.nn.Sequential(torch.nn.Dropout(n)),
        lambda n: argparse.Namespace(sign=n, seed=random.random()),
        lambda n: functools.partial(max, n),
        lambda n: functools.cache(lambda: n),
        lambda n: (torch.relu, torch.tanh)[n],
        lambda n: (np.exp, np.log)[n],
        lambda n: kozyri.load_agent(f"level:{n + 1}"),
        lambda n: kozyri.load_agent(f"llm:model-{n}"),
        Slotted,
    ],
)
def test_value_counts_by_what_it_holds(make, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")  # The model is built, and never called.
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1")
    assert reading(make(0)) == reading(make(0)) != reading(make(1))


def test_class_that_was_imported_before_an_edit_is_neither_the_old_nor_the_new():
    old = Source(stale := written("a")).digest
    new = Source(written("a", "max(", "min(")).digest
    assert len({old, new, Source(stale).digest}) == 3


def test_script_counts_without_the_calls_that_it_makes():
    def code(old="", new=""):
        Path("a/script.py").write_text(MINE.replace(old, new) + f"print({len(new)})")
        return Source(runpy.run_path("a/script.py", run_name="__main__")["Mine"]).digest

    imported = Source(written("a")).digest
    assert imported == code() == code("if __name__ == ", "if ") != code(": 1}", ": 2}")


@pytest.mark.parametrize("has_lines", [True, False])
def test_class_without_a_file_counts_by_its_code_and_values(has_lines, monkeypatch):
    def source(cell, sign):
        lines = cell.splitlines(True) if has_lines else []
        monkeypatch.setitem(linecache.cache, "<cell>", (0, None, lines, "<cell>"))
        exec(compile(cell, "<cell>", "exec"), names := {"__name__": "notebook", "SIGN": [sign]})
        return Source(names["Mine"]).digest

    cell = "class Mine:\n    def loss(self):\n        return SIGN[0]\n"
    assert source(cell, 1) == source(f"# Note.\n{cell}seed = 2\n", 1)
    assert source(cell, 1) not in (source(cell, -1), source(cell[:-1] + "*2\n", 1))
