"""Files from each released format version must open for ever. Never regenerate the samples."""

import contextlib
import json
import shutil

import numpy as np
import pytest
from helpers import DATA, assert_goes_on
from traces import TABLES, TRACES, cards_encoding, digest

import kozyri
from kozyri.train.config.resolve import as_begun, load_config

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
    assert_goes_on(shutil.copytree(samples / "run", "run"))


def test_run_of_sb3_goes_on():
    assert_goes_on(shutil.copytree(SAMPLES / "run-sb3", "run"))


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


@pytest.mark.filterwarnings("ignore:.*other house rules")
def test_checkpoint_of_version_3_plays_as_it_did(game):
    folder = DATA / "checkpoint-3"
    found = kozyri.load_agent(folder / "cold.safetensors").assess(game.observe())[0]
    assert found == pytest.approx(json.loads((folder / "expected.json").read_text()), abs=1e-5)


@pytest.mark.parametrize("name", ["tables", "own.safetensors"])
def test_checkpoint_of_version_4_plays_as_it_did(game, name):
    """Both read `general`. The second names its class by a Windows path, and has a fingerprint."""
    folder = DATA / "checkpoint-4"
    found = kozyri.load_agent(folder / name, trust_code=True).assess(game.turn())[0]
    assert found == pytest.approx(
        json.loads((folder / "expected.json").read_text())[name], abs=1e-5
    )


def test_run_at_many_tables_goes_on():
    run = assert_goes_on(shutil.copytree(DATA / "checkpoint-4" / "tables", "run"))
    assert [table.players for table in run.config.mixture] == [2, 4, 5]


@pytest.mark.parametrize("table", TABLES)
def test_matchups_encoding_is_what_it_was(table):
    expected = json.loads((DATA / "matchups-1.json").read_text())
    assert digest(cards_encoding(*TABLES[table], "matchups")) == expected[table]


def test_users_algorithm_of_version_3_goes_on_with_its_attributes():
    shutil.copytree(DATA / "format-3", "sample")
    with contextlib.chdir("sample"):
        batches = assert_goes_on("own").metrics()["ppo/batches"].tolist()
    assert batches == [*range(1, len(batches) + 1)]


@pytest.mark.parametrize("place", ["", "seed-0", "setting/seed-0"])
def test_earlier_releases_runs_go_on_under_a_bundled_name_as_it_was(place):
    shutil.copytree(DATA / "format-2" / "run", f"out/{place}")
    assert load_config(as_begun("kryt", "out")) == load_config("kryt:1") != load_config("kryt")
    assert as_begun("quick", "out") == "quick"
    assert as_begun("kryt", "elsewhere") == "kryt"


def test_earlier_releases_command_resumes_its_run():
    small = {"ppo.games": 8, "ppo.hidden": [8], "evaluation.deals": 1}
    about = kozyri.fit("kryt:1", "run", total_moves=1, **small).path / "run.json"
    about.write_text(about.read_text().replace(kozyri.__version__, "0.2.0"))
    run = kozyri.fit("kryt", "run", resume=True, total_moves=600, **small)
    assert (run.moves >= 600, run.config.ppo.encoding) == (True, "cards")
