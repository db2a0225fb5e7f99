import json
import signal
from pathlib import Path

import numpy as np
import pandas
import pytest
from pyarrow import parquet

import kozyri
from kozyri.arena import dataset


class Noting:
    def __init__(self):
        self.seen = []

    def move(self, turn):
        self.seen.append(
            (
                turn.seat,
                len(turn.history) + 1,
                turn.observation.tobytes(),
                turn.action_mask.tobytes(),
            )
        )
        return turn.legal_moves[0]


def test_rows_are_what_the_agents_saw_and_did(monkeypatch):
    monkeypatch.setattr(dataset, "_ROWS", 50)  # so that games span row groups
    agents = {"mine": Noting(), "greedy": "greedy"}
    result = kozyri.collect(agents, "svoi", 3, games=20, out="d.parquet", seed=4, ranks=4)
    rows = pandas.read_parquet(result)
    assert len(rows) == result.moves
    mine = rows[rows["agent"] == "mine"]
    saved = [
        (r.seat, r.number, r.observation.tobytes(), r.action_mask.tobytes())
        for r in mine.itertuples()
    ]
    assert sorted(saved) == sorted(agents["mine"].seen)
    assert (mine["action"] == np.stack(mine["action_mask"]).argmax(axis=1)).all()
    assert set(mine["seat"]) == {0, 1, 2}
    for number, game in rows.groupby("game"):
        assert game["number"].tolist() == list(range(1, len(game) + 1)), number
        by_seat = game.groupby("seat")["reward"].first()
        assert by_seat.sum() == pytest.approx(0, abs=1e-6)
        assert by_seat[game["seat"].iloc[-1]] > -1 or len(game) == 1000
    about = json.loads(parquet.read_metadata("d.parquet").metadata[b"kozyri"])
    assert (about["game"], about["players"], about["rules"]["ranks"]) == ("svoi", 3, 4)
    assert (about["seed"], about["observation_version"]) == (4, 0)


def test_seed_decides_and_only_a_dataset_is_replaced(cli):
    def collected(seed):
        cli(
            "collect",
            "random",
            "--games",
            5,
            "--seed",
            seed,
            "--rule",
            "max_moves=30",
            "--out",
            "d.parquet",
        )
        return Path("d.parquet").read_bytes()

    assert collected(1) == collected(1) != collected(2)
    pandas.DataFrame({"a": [1]}).to_parquet("theirs.parquet")
    refused = cli("collect", "random", "--games", 5, "--out", "theirs.parquet", status=2)
    assert "not an earlier dataset" in refused.err


@pytest.mark.parametrize("crashes", [False, True])
def test_file_is_valid_after_a_signal_or_a_crash(crashes):
    class Stopping(Noting):
        def move(self, turn):
            if len(self.seen) == 700:
                assert not crashes
                signal.raise_signal(signal.SIGTERM)
            return super().move(turn)

    def run():
        return kozyri.collect(Stopping(), games=10**6, out="d.parquet", max_moves=20)

    if crashes:
        with pytest.raises(kozyri.AgentError, match="The first 32 games are in"):
            run()
    else:
        assert run().interrupted
    lengths = pandas.read_parquet("d.parquet").groupby("game").size()
    assert lengths.tolist() == [20] * (32 if crashes else 48)
