"""The manual's example of PSRO."""

import runpy

import numpy as np
import pytest
from helpers import ROOT

import kozyri

EXAMPLE = runpy.run_path(str(ROOT / "docs/examples/psro.py"))


def test_nash_solves_a_skewed_rock_paper_scissors():
    gains = np.array([[0, -1, 2, 1], [1, 0, -3, 1], [-2, 3, 0, 1], [-1, -1, -1, 0]]) / 10
    assert EXAMPLE["nash"](gains) == pytest.approx([3 / 6, 2 / 6, 1 / 6, 0])


def test_both_curves_are_exact_exploitabilities():
    rules = {"ranks": 2, "hand_size": 2, "max_moves": 8}
    psro = EXAMPLE["psro"](0, iterations=2, moves=8000, deals=500, rules=rules)
    ppo = EXAMPLE["self_play"](0, iterations=2, moves=17_000, rules=rules)
    assert psro.shape == ppo.shape == (2, 2)
    first, uniform = (
        100 * (0.5 - kozyri.exploit(agent, "kryt", method="exact", **rules).response_blame)
        for agent in ("runs/psro-0/0", "random")
    )
    assert psro[0, 1] == pytest.approx(first)
    assert 0 <= psro[-1, 1] < uniform
    assert 0 <= ppo[-1, 1] < uniform
