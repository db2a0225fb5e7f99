"""A run keeps a copy of the user's source, and goes on under other code only if it is told to."""

import json
from pathlib import Path

import pytest
from helpers import SMALLEST

import kozyri
from kozyri.support.imports import forget_files

MINE = """
import os
import kozyri

SHAPING, SCALE = {"sign": 1}, float(os.environ.get("SCALE", 1))

class Mine(kozyri.Ppo):
    def rewards(self, batch):
        return super().rewards(batch) * SHAPING["sign"] * SCALE

class Rival:
    def move(self, turn):
        return turn.legal_moves[0]
"""
EDITED = MINE.replace('"sign": 1', '"sign": -1')


def fit(seed, **keys):
    keys = {"algorithm": "mine.py:Mine", "seed": seed, "progress": False, **keys}
    return kozyri.fit(SMALLEST, f"s/seed-{seed}", **keys)


def seeds():
    return sorted(group.seeds for group in kozyri.compare("s", deals=1).groups)


@pytest.fixture(autouse=True)
def mine():
    Path("mine.py").write_text(MINE)


def test_resume_under_an_edit_is_refused_until_it_is_accepted(cli):
    fit(0, total_moves=60), fit(1, total_moves=60), fit(2)
    assert Path("s/seed-2/source/mine.py").read_text() == MINE
    Path("mine.py").write_text(EDITED)
    before, line = Path("s/seed-2/run.json").read_text(), ("train", "s/seed-2", "--resume")
    said = cli(*line, "total_moves=60", status=2).err
    assert "changed in mine.py" in said and str(Path("s/seed-2/source")) in said
    assert "--accept-edits" in said and Path("s/seed-2/run.json").read_text() == before

    cli(*line, "total_moves=60", "--accept-edits")
    copies = sorted(Path("s/seed-2").glob("source*/mine.py"))
    assert [copy.read_text() for copy in copies] == [MINE, EDITED]
    cli(*line)
    fit(3, total_moves=60)
    assert seeds() == [1, 1, 2]
    with pytest.raises(kozyri.KozyriError, match="Put them in two groups"):
        kozyri.compare({"mine": "s"})


def test_edit_of_an_opponent_is_refused_too():
    keys = {"algorithm": "ppo", "pool": {"opponents": {"mine.py:Rival": 1}}}
    fit(0, **keys)
    Path("mine.py").write_text(EDITED)
    fit(0, resume=True, **keys)
    Path("mine.py").write_text(MINE.replace("[0]", "[-1]"))
    with pytest.raises(kozyri.KozyriError, match=r"opponent mine\.py:Rival changed"):
        fit(0, resume=True, **keys)


def test_value_from_outside_the_source_makes_another_setting(monkeypatch):
    fit(0, total_moves=60), fit(1)
    monkeypatch.setenv("SCALE", "2")
    forget_files()
    with pytest.warns(UserWarning, match="setting of its own"):
        fit(1, resume=True, total_moves=60)
    fit(2, total_moves=60)
    assert seeds() == [1, 1, 1]
    named = kozyri.compare({"mine": ["s/seed-0", "s/seed-2"]}, deals=1)
    assert named.groups[0].seeds == 2 and "not seeds of one setting" in named.warnings[0]


def test_number_that_training_anneals_counts_as_it_began():
    def annealing(first):
        class Annealing(kozyri.Ppo):
            cost = first

            def after_batch(self):
                self.cost *= 0.99

        return Annealing

    for seed, first in enumerate([0.0, 0.0, 5.0]):
        fit(seed, algorithm=annealing(first))
    assert seeds() == [1, 2]


def test_each_run_of_a_sweep_finds_the_globals_as_the_first_did():
    decay = "        self.log('sign', SHAPING['sign'])\n        SHAPING['sign'] /= 2\n"
    Path("mine.py").write_text(MINE.replace("        return super", decay + "        return super"))
    kozyri.sweep({**SMALLEST, "algorithm": "mine.py:Mine"}, "s", seeds=2, progress=False)
    signs = [kozyri.Run(f"s/base/seed-{n}").metrics()["ppo/sign"].iloc[0] for n in range(2)]
    assert signs == [1, 1]


def test_seeds_are_not_trained_on_both_sides_of_an_edit(cli):
    Path("c.yaml").write_text(json.dumps({**SMALLEST, "algorithm": "mine.py:Mine"}))
    cli("sweep", "c.yaml", "--seeds", 1, "--out", "s")
    Path("mine.py").write_text(EDITED)
    assert "mine.py" in cli("sweep", "c.yaml", "--seeds", 2, "--out", "s", status=2).err
    assert (
        "mine.py"
        in cli("train", "c.yaml", "--seeds", 2, "--resume", "--out", "s/base", status=2).err
    )

    Path("edited").write_text(MINE)
    editing = "        if os.path.exists('t/base/seed-0'): os.replace('edited', 'mine.py')\n"
    Path("mine.py").write_text(
        MINE.replace("        return super", editing + "        return super")
    )
    swept = kozyri.sweep("c.yaml", "t", seeds=2, total_moves=1, progress=False)
    assert "mine.py was edited" in swept.failed[0].error
