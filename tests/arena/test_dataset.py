import itertools
import json
import signal
from pathlib import Path

import numpy as np
import pandas
import pytest
from pyarrow import parquet

import kozyri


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
    monkeypatch.setattr("kozyri.arena.dataset._ROWS", 50)  # so that games span row groups
    agents = {"mine": Noting(), "greedy": "greedy", "counter": "counter"}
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
        calls = itertools.count()  # Each seat has its own copy of what is on `self`.

        def move(self, turn):
            call = next(self.calls)
            assert call < 700 or not crashes
            if call == 700:
                signal.raise_signal(signal.SIGTERM)
            return super().move(turn)

    def run():
        return kozyri.collect(Stopping, games=1000, out="d.parquet", max_moves=20)

    if crashes:
        with pytest.raises(kozyri.AgentError, match="The first 32 games are in"):
            run()
    else:
        assert run().interrupted
    lengths = pandas.read_parquet("d.parquet").groupby("game").size()
    assert lengths.tolist() == [20] * (32 if crashes else 48)


class Failing(Noting):
    left = 0

    def move(self, turn):
        Failing.left -= 1
        assert Failing.left >= 0
        return super().move(turn)


def games_in(file):
    return pandas.read_parquet(file)["game"].nunique()


def test_part_replaces_only_a_smaller_part():
    def fail(calls, place):
        with pytest.raises(kozyri.AgentError, match=f"games are in {place}"):
            Failing.left = calls
            kozyri.collect(Failing, games=100, out="d.parquet", max_moves=4)
        return games_in(place)

    assert fail(70, "d.parquet") == 16
    assert fail(140, "d.parquet") == 32
    assert fail(70, "d.part.parquet") == 16
    kozyri.collect("greedy", games=2, out="d.parquet", max_moves=4)
    assert fail(140, "d.part-2.parquet") == 32
    assert games_in("d.parquet") == 2
    assert len(list(Path().iterdir())) == 3


def test_second_collect_to_one_file_is_refused():
    class Meddling(Noting):
        def move(self, turn):
            with pytest.raises(kozyri.KozyriError, match="another collect is writing it"):
                kozyri.collect("greedy", games=9, out="d.parquet")
            return super().move(turn)

    kozyri.collect(Meddling, games=1, out="d.parquet", max_moves=2)
    assert games_in("d.parquet") == 1


def test_workers_change_nothing(monkeypatch):
    monkeypatch.setattr("kozyri.runner.job._AHEAD", 1)
    options = {"games": np.int64(1100), "take": np.array([1, 2, 3]), "max_moves": 6, "policy": True}
    for workers in (1, 2):
        kozyri.collect(["random", "greedy"], out=f"{workers}.parquet", workers=workers, **options)
    assert Path("1.parquet").read_bytes() == Path("2.parquet").read_bytes()


def test_paid_collection_stops_in_time_and_asks_nothing_twice():
    def collect(out, **options):
        (agent := Noting()).identity = "paid"
        result = kozyri.collect([agent, "random"], games=40, out=out, max_moves=10, **options)
        return result, len(agent.seen)

    whole, calls = collect("whole.parquet")
    part, spent = collect("d.parquet", journal="j", max_calls=calls // 2, concurrency=4)
    assert (part.out_of_calls, spent) == (True, calls // 2)
    assert 0 < part.games == games_in("d.parquet") < 40
    rest, spent = collect("d.parquet", journal="j")
    assert spent == calls - calls // 2
    assert parquet.read_table(rest).equals(parquet.read_table(whole))


@pytest.mark.parametrize("encoding", ["matchups", "raw"])
def test_inputs_and_policy_are_those_of_each_mover(encoding, monkeypatch):
    monkeypatch.setattr("kozyri.arena.dataset._ROWS", 50)
    agents, table = ["champion:1", "greedy", "random"], {"game": "svoi", "players": 3}
    plain = kozyri.collect(agents, **table, games=3, out="plain.parquet").to_dataframe()
    more = {"encoding": encoding, "policy": True}
    rows = kozyri.collect(agents, **table, games=3, out="d.parquet", **more).to_dataframe()
    assert rows["action"].equals(plain["action"])

    seen = np.stack(rows["observation"]), np.stack(rows["action_mask"])
    view = kozyri.encode(*seen, **table, encoding=encoding)
    for name in ("inputs", "legal", "actions", "traits")[: 3 + (encoding != "raw")]:
        assert np.array_equal(np.stack(rows[name]), getattr(view, name).reshape(len(rows), -1))
    assert np.array_equal(view.actions[rows.index, rows["slot"]], rows["action"])
    for name in agents:
        agent = kozyri.load_agent(name, **table)
        for row in rows[rows["agent"] == name].itertuples():
            chances, value = agent.assess(row._asdict())
            assert row.probabilities == pytest.approx(chances, abs=1e-6)
            assert row.value == pytest.approx(np.nan if value is None else value, nan_ok=True)


@pytest.mark.filterwarnings("ignore:.*other house rules")
def test_search_gives_a_policy_to_learn_from(cli):
    options = "--games", 1, "--rule", "max_moves=40", "--out", "d.parquet"
    cli("collect", "search:200", *options, "--policy", "--encoding", "cards")
    rows = pandas.read_parquet("d.parquet")
    weights, masks = np.stack(rows["probabilities"]), np.stack(rows["action_mask"])
    assert (weights * masks).sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(weights[rows.index, rows["action"]], weights.max(axis=1))
    assert weights.max(axis=1).min() < 0.9
    assert rows["value"].between(-1.1, 1.1).all()
    assert rows["value"].nunique() > 30


class Counting:
    """Plays its first card, and counts the games of its series on itself and in its memory."""

    def __init__(self):
        self.games = 0

    def move(self, turn):
        assert self.games == turn.series_memory.get("games", 0) < 3
        return turn.legal_moves[0]

    def game_over(self, ending):
        self.games = ending.series_memory["games"] = self.games + 1


def test_series_keep_their_seats_and_the_loser_deals(monkeypatch):
    monkeypatch.setattr("kozyri.arena.collect._MOST_GAMES", 9)  # so that there are several tasks
    agents = {"mine": Counting, "greedy": "greedy", "random": "random"}
    options = {"games": 22, "series": 3, "policy": True, "encoding": "cards", "ranks": 3}
    result = kozyri.collect(agents, "kryt", 3, out="d.parquet", **options)
    rows = result.to_dataframe()
    assert not result.interrupted
    assert "24 games in series of 3" in str(result)
    assert rows["game"].is_monotonic_increasing
    assert (rows["game"] == 3 * rows["series"] + rows["game_in_series"]).all()
    assert (rows.groupby(["series", "seat"])["agent"].nunique() == 1).all()
    played = np.stack(rows["probabilities"])[np.arange(len(rows)), rows["action"]]
    assert (played[rows["agent"] != "random"] == 1).all()
    dealers = []
    for _, series in rows.groupby("series"):
        dealer = 2
        for _, game in series.groupby("game"):
            assert game["seat"].iloc[0] == (dealer + 1) % 3
            dealers.append(dealer)
            dealer = next(iter(game["seat"][game["reward"] == -1]), dealer)
    assert (len(dealers), set(dealers)) == (24, {0, 1, 2})


def test_part_has_whole_series(cli):
    Path("mine.py").write_text("class A:\n def move(self, turn): return turn.legal_moves[0]")
    command = "collect", "mine.py:A", "--games", 30, "--series", 3, "--rule", "max_moves=4"
    cli(*command, "--out", "whole.parquet")
    cli(*command, "--out", "part.parquet", "--max-calls", 30, status=3)
    whole, part = (pandas.read_parquet(f"{name}.parquet") for name in ("whole", "part"))
    assert part.astype(str).equals(whole[whole["series"] < 2].astype(str))
    assert json.loads(parquet.read_metadata("part.parquet").metadata[b"kozyri"])["series"] == 3
