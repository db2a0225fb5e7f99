"""Files from each released format version must open for ever. Never regenerate the samples."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import DATA, assert_goes_on
from traces import TABLES, TRACES, cards_encoding, digest

import kozyri
from kozyri.support.migrations import MIGRATIONS, latest
from kozyri.train.config.resolve import load_config, load_for_training
from kozyri.train.distributed import Distributed
from kozyri.train.fit import prepare
from kozyri.train.resume_state import load_state, restore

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
@pytest.mark.filterwarnings("ignore:.*no longer a key")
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


def test_every_format_has_a_step_from_each_old_version():
    for kind, steps in MIGRATIONS.items():
        assert [*steps] == [*range(1, latest(kind))]


def restored(sample):
    path = DATA / sample
    trainer = prepare(load_for_training(path), Distributed(), path, False)
    restore(trainer, load_state(path).tensors)
    return trainer.learner


# For some weights: the saved tensor that must end up as the first moment, or None for a fresh one.
V3 = "rank/0/learner/optimizers/{}/state/state/{}"
MOMENTS = {
    "format-1/run": {
        "network.module.layers.0.weight": "optimizer/1/0/momentum_buffer",
        "network.module.head.bias": "optimizer/0/2/exp_avg",
        "critic.from_secrets.weight": "optimizer/0/5/exp_avg",
        "critic.correction.weight": "optimizer/0/6/exp_avg",
    },
    "format-1/run-sb3": {
        "policy.mlp_extractor.policy_net.0.weight": "optimizer/0/0/exp_avg",
        "policy.mlp_extractor.value_net.0.weight": "optimizer/0/2/exp_avg",
        "policy.value_net.bias": "optimizer/0/7/exp_avg",
    },
    "format-2/run": {
        "network.module.head.bias": "optimizer/network.module.head.bias/exp_avg",
        "critic.from_features.weight": "optimizer/from_features.weight/exp_avg",
    },
    "release-0.3/dmc": {"network.module.head.bias": "optimizer/module.head.bias/exp_avg"},
    "release-0.4/ppo": {
        "network.module.layers.0.weight": V3.format(1, "0/momentum_buffer"),
        "critic.from_features.weight": V3.format(0, "3/exp_avg"),
        "critic.from_features.bias": V3.format(0, "4/exp_avg"),
        "critic.from_secrets.weight": V3.format(0, "5/exp_avg"),
        "critic.correction.bias": V3.format(0, "7/exp_avg"),
    },
    "release-0.4/bundled": {"critic.from_secrets.weight": V3.format(1, "2/momentum_buffer")},
    "release-0.4/adam": {
        "critic.from_features.weight": None,
        "critic.from_features.bias": V3.format(0, "4/exp_avg"),
        "critic.correction.weight": V3.format(0, "5/exp_avg"),
    },
}


@pytest.mark.parametrize("sample", MOMENTS)
def test_moments_reach_their_weights_in_todays_optimisers(sample):
    learner = restored(sample)
    saved = safetensors.torch.load_file(DATA / sample / "resume.state")
    for name, source in MOMENTS[sample].items():
        attribute, _, rest = name.partition(".")
        weight = getattr(learner, attribute).get_parameter(rest)
        (holder,) = (o for o in learner.optimizers if weight in set(o.param_groups[0]["params"]))
        first = "momentum_buffer" if type(holder).__name__ == "Muon" else "exp_avg"
        if source is None:
            assert not holder.state[weight]
        else:
            assert saved[source].any() and torch.equal(holder.state[weight][first], saved[source])


def test_cpu_time_of_the_first_release_adds_up_over_its_resumes():
    shutil.copytree(SAMPLES / "run", "run")
    rows = [(100, 5), (200, 9), (300, 2), (353, 4)]
    lines = (json.dumps({"moves": m, "time": 0, "process/cpu_seconds": s}) for m, s in rows)
    Path("run/metrics.jsonl").write_text("\n".join(lines))
    assert kozyri.Run("run").metrics()["process/cpu_seconds"].tolist() == [5, 9, 11, 13]
    seconds = kozyri.fit("run", resume=True, total_moves=354).metrics()["process/cpu_seconds"]
    assert seconds.tolist()[:-1] == [5, 9, 11, 13] and seconds.is_monotonic_increasing
    assert json.loads(Path("run/run.json").read_text())["version"] == latest("run folder")


def test_old_league_that_is_read_only_opens_and_stays_as_it_is(monkeypatch):
    file = shutil.copytree(DATA / "league-1", Path("old")) / "league.sqlite"
    before, expected = file.read_bytes(), json.loads(Path("old/ratings.json").read_text())
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # Root may write anything.
    ratings = {row.agent: row.rating for row in kozyri.league("old").ranking}
    assert (ratings, file.read_bytes()) == (pytest.approx(expected, abs=0.1), before)


def test_league_of_version_2_opens_and_goes_on():
    expected = json.loads(
        (shutil.copytree(DATA / "league-2", Path("l")) / "ratings.json").read_text()
    )
    ratings = {row.agent: row.rating for row in kozyri.league("l").ranking}
    assert ratings == pytest.approx(expected, abs=0.1)
    assert kozyri.league("l", deals=5).games_played == 2 * len(ratings)
