"""What release 0.3 saved opens and goes on. It wrote the samples: never make them anew."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, ROOT, assert_goes_on, weights_of
from pyarrow import parquet

import kozyri
from kozyri.play.web import playing
from kozyri.play.web.offer import Offer
from kozyri.play.web.saved import GameStore
from kozyri.play.web.views import row_view

pytestmark = pytest.mark.filterwarnings("ignore:.*other house rules")
SAMPLES = DATA / "release-0.3"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


def copy(*names):
    for name in names:
        shutil.copytree(SAMPLES / name, name)


def opinion(spec, game="kryt", players=2):
    """The mean action and the value, at the sixth move of one game."""
    agent, table = kozyri.load_agent(spec, game, players), kozyri.Game(game, players, seed=5)
    for _ in range(6):
        probabilities, value = agent.assess(table.turn())
        table.play(table.legal_moves[0])
    return [probabilities @ np.arange(37), value]


@pytest.mark.parametrize("name", ["ppo", "gru", "dmc"])
def test_run_plays_as_it_did_and_goes_on(name):
    copy(name)
    assert opinion(name) == pytest.approx(EXPECTED[name]["opinion"], abs=1e-4)
    assert_goes_on(name)


@pytest.mark.parametrize("name", ["ppo", "gru", "dmc"])
def test_checkpoint_starts_a_run(name):
    run = kozyri.Run(SAMPLES / name)
    frozen = {f"{run.config.algorithm}.learning_rate": 0, "total_moves": 1}
    started = kozyri.fit(run, "new", start_from=run.checkpoints[-1], **frozen)
    assert np.array_equal(weights_of(started), weights_of(run))


def test_sweep_is_compared_and_gets_only_its_missing_runs():
    copy("sweep")
    groups = kozyri.compare("sweep", deals=2).groups
    assert sorted(group.keys["ppo.clip"] for group in groups) == [0.1, 0.3]
    swept = kozyri.sweep(
        "sweep/ppo.clip=0.1/seed-0", "sweep", vary={"ppo.clip": [0.1, 0.3]}, seeds=2
    )
    assert (swept.trained, len(swept.runs), len(list(Path("sweep").iterdir()))) == (2, 4, 2)


def test_league_keeps_its_ratings_and_knows_its_members():
    copy("league", "ppo", "gru", "dmc")
    ratings = {row.agent: row.rating for row in kozyri.league("league").ranking}
    assert ratings == pytest.approx(EXPECTED["league"], abs=0.1)
    assert kozyri.league("league", ["ppo", "gru", "search:2:dmc"]).games_played == 0
    board = kozyri.league("league", deals=5)
    assert (board.games_played, len(board.ranking)) == (2 * len(ratings), len(ratings))
    assert not any("sat out" in warning for warning in board.warnings)


def test_dataset_is_what_its_command_writes_today():
    shutil.copy(SAMPLES / "games.parquet", "games.parquet")
    then = parquet.read_table("games.parquet")
    assert then["action"].to_pylist() == EXPECTED["dataset"]
    kozyri.collect(["greedy", "counter"], games=2, out="games.parquet", max_moves=20)
    assert parquet.read_table("games.parquet").equals(then)


def test_web_game_goes_on():
    copy("web")
    store = GameStore(Path("web"), False)
    (row,) = map(row_view, store.entries().values())
    entry = store.get(row["id"])
    for _ in range(6):
        position = playing.view(entry)["position"]
        asked = ("step", {}) if position["mover"] else ("move", {"move": position["legal"][0]})
        playing.change(Offer([], False), entry, *asked)
    before = row["games"][-1]["moves"]
    assert (row["names"][1], before, len(entry.record.moves)) == ("champion", 5, 11)


@pytest.mark.parametrize("name", EXPECTED["champions"])
def test_champion_never_changes(name):
    digest, *expected = EXPECTED["champions"][name]
    content = (ROOT / "agents" / "champions" / f"{name}.safetensors").read_bytes()
    assert hashlib.sha256(content).hexdigest().startswith(digest)
    generation, game, players = name.replace("-", "/").split("/")
    found = opinion(f"champion:{generation}", game, int(players))
    assert found == pytest.approx(expected, abs=1e-3)
