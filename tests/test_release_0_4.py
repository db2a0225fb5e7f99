"""What release 0.4 saved opens and goes on, and its seeded games are played the same today.

That release wrote the samples and the expected figures: never make them anew.
"""

import hashlib
import json
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
from helpers import COMMAND, DATA, assert_goes_on

import kozyri
from kozyri.study.groups import find_groups

SAMPLES = DATA / "release-0.4"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
RUNS = "ppo", "bundled", "overlap", "adam", "own", "tables"
SHORT = {"max_moves": 100, "ranks": 4}
JOURNAL = {"vs": "greedy", "deals": 6, "series": 2, "seed": 3, "journal": "journal.sqlite", **SHORT}

# Each has the user's agents, the other agents, and the options of `rank`.
RANKINGS = {
    "global": (["Global"], ["greedy", "random"], {}),
    "seeded": (["Seeded", "factory"], ["counter"], {"game": "svoi", "players": 3}),
    "batch": (["Batched"], ["random"], {"players": 3}),
    "many chunks": (["Batched"], ["random"], {"deals": 2500}),
    "versus": (["Global", "Batched"], ["level:2"], {"vs": "random"}),
    "series": (["Sulking", "Batched"], ["random"], {"series": 4}),
    "workers": (["Global", "Batched"], ["random"], {"workers": 2}),
    "illegal": (["Sloppy"], ["random"], {"on_illegal": "random"}),
    "declared concurrency": (["Overlapping", "Batched"], ["random"], {}),
    "concurrency": (["Overlapping"], ["random"], {"concurrency": 2}),
    "max_calls": (["Global", "Seeded", "Batched"], ["random"], {"max_calls": 10**6}),
    "journal": (["Global", "Seeded"], ["random"], {"journal": "new.sqlite"}),
    "journal of series": (["Sulking"], ["level:2"], {"journal": "new.sqlite", "series": 4}),
    "journal, illegal": (["Sloppy"], ["random"], {"journal": "new.sqlite", "on_illegal": "random"}),
}
DATASETS = {"plain": {}, "journal": {"journal": "new.sqlite"}}


@pytest.fixture(autouse=True)
def users_code():
    shutil.copy(SAMPLES / "mine.py", "mine.py")


def copy(name):
    return (shutil.copytree if (SAMPLES / name).is_dir() else shutil.copy)(SAMPLES / name, name)


def figures(report):
    return {
        r.agent: [r.loss_rate, r.draw_rate, r.unfinished_rate, r.illegal_moves, *r.by_seat]
        for r in report.ranking
    }


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, numbers in expected.items():
        assert found[name] == pytest.approx(numbers, abs=1e-6), name


def ranking(name):
    own, others, options = RANKINGS[name]
    agents = [*(f"mine.py:{agent}" for agent in own), *others]
    return figures(kozyri.rank(agents, **{"deals": 24, "seed": 7, **SHORT, **options}))


def dataset(name):
    agents = ["mine.py:Global", "mine.py:Batched", "random"]
    rows = kozyri.collect(agents, games=12, out="games.parquet", seed=7, **SHORT, **DATASETS[name])
    moves = rows.to_dataframe()[["game", "seat", "agent", "action"]].to_numpy().tolist()
    return hashlib.sha256(json.dumps(moves).encode()).hexdigest()[:16]


def scorecard():
    (table,) = kozyri.bench("mine.py:Batched", suite="quick-1", game="svoi", players=2).tables
    return {level.agent: level.loss_rate for level in table.opponents}


def ratings(board):
    return {row.agent: [row.rating, row.loss_rate, row.games] for row in board.ranking}


@pytest.mark.parametrize("name", RANKINGS)
def test_seeded_ranking_is_what_it_was(name):
    assert_same(ranking(name), EXPECTED["rankings"][name])


@pytest.mark.parametrize("name", DATASETS)
def test_seeded_dataset_is_what_it_was(name):
    assert dataset(name) == EXPECTED["datasets"][name]


def test_seeded_scorecard_is_what_it_was():
    assert_same(scorecard(), EXPECTED["scorecard"])


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.filterwarnings("error::UserWarning")
def test_run_opens_whole_and_goes_on(name):
    run, expected = kozyri.Run(copy(name)), EXPECTED["runs"][name]
    assert run.metrics().index.tolist() == expected["logged"]
    assert (run.moves, run.loss_rate) == (expected["logged"][-1], expected["loss_rate"])
    assert_goes_on(run)
    if name != "overlap":  # That release played two batches in the place of this one.
        assert run.moves == expected["next"]["moves"]


def test_users_algorithm_has_its_batches_and_its_head_back():
    last = assert_goes_on(copy("own")).metrics().iloc[-1]
    expected = EXPECTED["runs"]["own"]["next"]
    for key in ("ppo/batches", "ppo/replayed", "ppo/earlier_return"):
        assert last[key] == pytest.approx(expected[key], abs=1e-6)
    assert last["ppo/head"] == pytest.approx(expected["ppo/head"], rel=1e-3)


def test_run_at_many_tables_plays_them_as_it_did():
    run = kozyri.Run(copy("tables"))
    assert [str(table) for table in run.config.mixture] == EXPECTED["tables"]
    report = kozyri.rank([run], vs="greedy", deals=10, rules=run.config.table.house)
    assert_same(figures(report), EXPECTED["ranking of tables"])


def test_metric_of_each_table_is_one_curve_across_a_resume():
    def curves(run):
        return run.metrics().filter(like="loss_rate_vs_greedy/").dropna(how="all")

    stored = json.loads((SAMPLES / "tables/metrics.jsonl").read_text().splitlines()[-1])
    old = curves(run := kozyri.Run(copy("tables")))
    assert [*old.iloc[-1]] == [rate for name, rate in stored.items() if "greedy/" in name]
    new = curves(kozyri.fit(run, resume=True, total_moves=run.moves + 1))
    assert ([*new], len(new), new.isna().sum().sum()) == ([*old], len(old) + 1, 0)


def test_sweep_gets_only_its_missing_runs(cli):
    copy("sweep-clip")
    copy("sweep.yaml")
    vary = "--vary", "ppo.clip=[0.1, 0.3]"
    said = cli("sweep", "sweep.yaml", *vary, "--seeds", 2, "--out", "sweep-clip").out
    assert "4 of 4 runs in sweep-clip are finished, 2 of them just now" in said
    compared = kozyri.compare("sweep-clip", deals=2)
    groups = compared.groups
    assert "ppo.clip=0.1 #2" in said and "ppo.choose_by=advantage" in compared.warnings[0]
    assert [group.seeds for group in groups] == [1] * 4


@pytest.mark.parametrize(
    ("digests", "seeds"), [(["a", "a"], [2]), (["a", "b"], [1, 1]), ([None, None], [1, 1])]
)
def test_runs_without_a_copy_of_their_code_are_pooled_only_by_equal_digests(digests, seeds):
    for seed, digest in enumerate(digests):
        run = Path(shutil.copytree(SAMPLES / "own", f"s/seed-{seed}"))
        config = (run / "config.yaml").read_text()
        about = json.loads((run / "run.json").read_text())
        about["sources"] = dict.fromkeys(about["sources"], digest) if digest else {}
        (run / "config.yaml").write_text(config.replace("seed: 0", f"seed: {seed}"))
        (run / "run.json").write_text(json.dumps(about))
    for places, expected in (("s", seeds), ({"mine": "s"}, [2])):
        groups, warnings = find_groups(places)
        assert [*map(len, groups.values())] == expected
        assert "kept no copy of the code of the algorithm" in warnings[0]


def test_sweep_over_a_key_of_that_release_keeps_its_settings_apart():
    copy("sweep-choose_by")
    assert [group.seeds for group in kozyri.compare("sweep-choose_by", deals=2).groups] == [1, 1]
    for method in ("advantage", "gradient"):
        assert_goes_on(f"sweep-choose_by/ppo.choose_by={method}/seed-0")


def test_league_that_was_stopped_within_a_round_ends_as_it_would_have():
    own = ["mine.py:Global", "mine.py:Remembering"]
    board = kozyri.league(copy("league"), own)
    assert board.games_played == EXPECTED["league"]["games_played"]
    assert_same(ratings(board), EXPECTED["league"]["ratings"])
    longer = kozyri.league("league", own, deals=40)
    assert_same(ratings(longer), EXPECTED["league"]["after more deals"])


def test_journal_is_asked_for_no_answer_twice():
    copy("journal.sqlite")
    report, expected = kozyri.rank(["mine.py:Remembering"], **JOURNAL), EXPECTED["journal"]
    assert len(Path("calls.txt").read_text()) == expected["calls"] - expected["kept"]
    assert_same(figures(report), expected["ranking"])
    kozyri.rank(["mine.py:Remembering"], **JOURNAL)
    assert len(Path("calls.txt").read_text()) == expected["calls"] - expected["kept"]


def test_journal_is_not_given_to_a_subclass():
    copy("journal.sqlite")
    child = (
        "from mine import Remembering\nclass Child(Remembering):\n    def move(self, turn): 1 / 0"
    )
    Path("child.py").write_text(child)
    with pytest.raises(kozyri.AgentError, match="trial games"):
        kozyri.rank(["child.py:Child"], **JOURNAL)


def test_run_that_holds_an_environment_goes_on():
    copy("env"), copy("playing.py")
    seen = kozyri.fit("env", resume=True).metrics()["ppo/seen"].round(2).tolist()
    assert seen[:6] == [21.95, 20.45, 24.73, 23.45, 27.98, 26.98]


def test_web_series_goes_on():
    copy("web")
    command = [*COMMAND, "web", "mine.py:Remembering", "--no-browser", "--port", "0"]
    with subprocess.Popen(
        [*command, "--games", "web"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url, token = server.stdout.readline().split()[-1].split("?")
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def ask(path, **body):
                data = json.dumps(body).encode() if body else None
                with opener.open(f"{url}api/games{path}?{token}", data, timeout=200) as response:
                    return json.load(response)

            (row,) = ask("")
            view = ask(f"/{row['id']}")
            then = EXPECTED["web"]["games"][0]
            view["games"] = [{key: game[key] for key in then} for game in view["games"]]
            assert {key: view[key] for key in EXPECTED["web"]} == EXPECTED["web"]
            for _ in range(2):
                position, revision = view["position"], view["revision"]
                if position["mover"]:
                    view = ask(f"/{row['id']}/step", revision=revision)
                else:
                    view = ask(f"/{row['id']}/move", revision=revision, move=position["legal"][0])
            assert len(view["moves"]) == len(EXPECTED["web"]["moves"]) + 2
        finally:
            server.kill()


def test_opponents_that_hid_a_built_in_name_are_still_the_users_own():
    copy("ppo")
    shutil.copytree("ppo", "search")
    shutil.copy("mine.py", "level.py")
    saved = Path("ppo/config.yaml")
    opponents = "search: 1\n    level:Global: 1\n    llm:model: 1"
    saved.write_text(saved.read_text().replace("self: 2.0", opponents))
    assert [*kozyri.Run("ppo").config.pool.opponents][:3] == [
        "./search",
        "level.py:Global",
        "llm:model",
    ]


def test_removed_key_in_an_algorithms_options_is_refused_with_the_step():
    class Mine(kozyri.Ppo):
        class Options(kozyri.Ppo.Options):
            critic_optimizer: str = "muon"

    with pytest.raises(kozyri.KozyriError, match="critic_optimizer, which PPO no longer reads"):
        kozyri.fit("quick", algorithm=Mine, out="run", total_moves=1)
