"""Files from each released format version must open for ever. Never regenerate the samples."""

import json
import shutil

import numpy as np
import pytest
from helpers import DATA

import kozyri
from kozyri.train.resolve import load_config

SAMPLES = DATA / "format-1"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


@pytest.fixture
def game():
    return kozyri.Record.load(SAMPLES / "record.json").game(EXPECTED["move"])


def test_record_and_version_0_of_the_observation(game):
    assert kozyri.Record.load(SAMPLES / "record.json").game().outcome == EXPECTED["outcome"]
    observation = game.observe()["observation"]
    found = {str(index): observation[index] for index in np.flatnonzero(observation)}
    assert found == pytest.approx(EXPECTED["observation"], abs=1e-6)


@pytest.mark.parametrize("name", ["run", "rotated.safetensors", "raw.safetensors"])
@pytest.mark.filterwarnings("ignore:.*other house rules")
def test_checkpoint_of_each_encoding_plays_as_it_did(game, name):
    probabilities = kozyri.load_agent(SAMPLES / name).assess(game.observe())[0]
    assert probabilities == pytest.approx(EXPECTED[name], abs=1e-5)


def test_config_and_run_folder():
    assert load_config(SAMPLES / "config.yaml") == kozyri.Run(SAMPLES / "run").config
    shutil.copytree(SAMPLES / "run", "run")
    before = kozyri.Run("run").metrics()
    after = kozyri.fit("run", resume=True, total_moves=int(before.index[-1]) + 1).metrics()
    assert after.index[:-1].equals(before.index)
