"""The manual's example algorithms learn, and use public names alone."""

import ast
import shutil

import numpy as np
import pytest
from helpers import ROOT, agreement_with_solver, weights_of

import kozyri
from kozyri.support.imports import import_object
from kozyri.support.randomness import seeded_globals

EXAMPLES = ROOT / "docs" / "examples"
SOLVED = {"game": "svoi", "players": 2, "rules": {"ranks": 2, "max_moves": 60}}
SOLVED["evaluation"] = {"points": 1, "deals": 2}
NFSP = {**SOLVED, "algorithm": f"{EXAMPLES / 'nfsp.py'}:Nfsp"}
NFSP["learner"] = {"hidden": [64], "games": 256, "steps": 8, "minibatch": 256, "replay": 5000}


@pytest.mark.parametrize(
    "file",
    [*EXAMPLES.glob("*.py"), ROOT / "train/ppo.py", ROOT / "train/dmc.py"],
    ids=lambda path: path.stem,
)
def test_nothing_private_is_used(file):
    nodes = list(ast.walk(ast.parse(file.read_bytes())))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)} | {"_replace"}
    if file.parent != EXAMPLES:  # `Ppo` and `Dmc` share these, to train what a subclass makes.
        own |= {"_first_optimizers", "_train_attributes", "_outside_network"}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_") or node.attr in own or node.attr == "__name__"
            assert getattr(node.value, "id", "") != "kozyri" or node.attr in kozyri.__all__
        assert not (isinstance(node, ast.ImportFrom) and "kozyri" in (node.module or ""))


def test_magnet_learns():
    ppo = {"hidden": [64, 64], "games": 256, "steps": 16, "minibatch": 1024, "entropy": [0.1, 0]}
    run = kozyri.fit(
        SOLVED, algorithm=f"{EXAMPLES / 'magnet.py'}:Magnet", ppo=ppo, total_moves=300_000
    )
    assert agreement_with_solver(run) > 0.95


def test_nfsp_learns():
    assert agreement_with_solver(kozyri.fit(NFSP, total_moves=200_000)) > 0.8


@pytest.mark.filterwarnings("error")
def test_nfsp_resumes_exactly_with_its_buffers():
    config = {**NFSP, "total_moves": 15_000, "learner": {**NFSP["learner"], "reservoir": 300}}
    kozyri.fit(config, "parts", callback=lambda row: row["moves"] < 6000)
    whole = kozyri.fit(config, "whole")
    assert np.array_equal(weights_of(kozyri.fit("parts", resume=True)), weights_of(whole))


def test_student_learns_the_moves_of_search():
    shutil.copy(EXAMPLES / "distil.py", ".")
    with seeded_globals(0):
        file = import_object("distil.py:distil", "example")(games=6, teacher="search:5", epochs=5)
    student, teacher = (kozyri.load_agent(s, trust_code=True) for s in (file, "champion"))
    data = kozyri.collect(["champion"], games=5, out="fresh.parquet", seed=1).to_dataframe()
    data = data[np.stack(data["action_mask"]).sum(axis=1) > 1]
    seen = np.stack(data["observation"]), np.stack(data["action_mask"])
    best = teacher.probabilities(*seen).argmax(axis=1)
    agreement = (student.probabilities(*seen).argmax(axis=1) == best).mean()
    assert agreement > 1.5 * (1 / seen[1].sum(axis=1)).mean()
