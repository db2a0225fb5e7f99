"""Files from each released format version must open for ever. Never regenerate the samples."""

import json
import shutil

import numpy as np
import pytest
import torch
from helpers import DATA, weights_of
from traces import TRACES, digest

import kozyri
from kozyri.train.config.resolve import load_config

SAMPLES = DATA / "format-1"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
RESUMED = json.loads((SAMPLES / "resumed.json").read_text())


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


@pytest.mark.parametrize("samples", sorted(DATA.glob("format-*")), ids=lambda path: path.name)
def test_config_and_run_folder(samples):
    assert load_config(samples / "config.yaml") == kozyri.Run(samples / "run").config
    shutil.copytree(samples / "run", "run")
    before = kozyri.Run("run").metrics()
    after = kozyri.fit("run", resume=True, total_moves=int(before.index[-1]) + 1).metrics()
    assert after.index[:-1].equals(before.index)


@pytest.mark.parametrize("name", ["run", "run-sb3"])
def test_resumed_run_goes_on_as_its_release_would_have(name):
    shutil.copytree(SAMPLES / name, "run")
    precision = kozyri.Run("run").config.ppo.precision if name == "run" else None
    if precision == "auto" and torch.cpu._is_avx512_bf16_supported():
        pytest.skip("the sample went on in float32, and this CPU would use bfloat16")
    run = kozyri.fit("run", resume=True, total_moves=RESUMED[name]["total_moves"])
    assert run.metrics().index.tolist() == RESUMED[name]["logged"]
    assert np.abs(weights_of(run)).sum() == pytest.approx(RESUMED[name]["weights"], rel=1e-4)


@pytest.mark.parametrize("name", ["run", "run-sb3"])
def test_run_folder_is_ranked(name):
    shutil.copytree(SAMPLES / name, "run")  # an agent's random stream depends on its name
    report = kozyri.rank(["run"], vs="greedy", deals=20, rules=kozyri.Run("run").config.rules)
    assert report.ranking[0].by_seat == pytest.approx(RESUMED[name]["by_seat"])


@pytest.mark.parametrize("name", TRACES)
def test_seeded_play_is_what_it_was(name):
    assert digest(TRACES[name]()) == json.loads((SAMPLES / "traces.json").read_text())[name]


@pytest.mark.parametrize("name", ["run", "gru.safetensors"])
@pytest.mark.filterwarnings("ignore:.*other house rules")
def test_checkpoint_of_version_2_plays_as_it_did(name):
    folder, record = DATA / "format-2", kozyri.Record.load(SAMPLES / "record.json")
    agent, moves = kozyri.load_agent(folder / name), range(EXPECTED["move"] + 1)
    *_, last = (
        agent.assess(game.turn())[0] for _, game in zip(moves, record.replay(), strict=False)
    )
    assert last == pytest.approx(json.loads((folder / "expected.json").read_text())[name], abs=1e-5)
