import json
from pathlib import Path

import pytest
from helpers import TINY, WINDOWS, run_python
from ruamel.yaml import YAML

import kozyri


def test_help_and_list_import_neither_torch_nor_numba():
    code = """
import sys
from kozyri.cli.app import app
for arguments in (["--help"], ["train", "--help"], ["list"]):
    app(arguments, standalone_mode=False)
print({"torch", "numba", "stable_baselines3"} & set(sys.modules))
"""
    output = run_python(code)
    assert output.endswith("set()")
    assert all(word in output for word in ("exploit", "Svoi Kozyri", "ismcts", "svoi-sb3"))


def test_environments_and_scripted_agents_do_without_torch():
    code = (
        "import sys, kozyri; kozyri.env('kryt'); kozyri.load_agent('counter'); print(sys.modules)"
    )
    assert "'torch'" not in run_python(code)


def test_dry_run_prints_the_resolved_config_and_writes_nothing(cli):
    printed = cli("train", "svoi", "players=3", "rules.take=[1,2,all]", "seed=1e3", "--dry-run").out
    config = YAML().load(printed)
    assert (config["seed"], config["rules"]["take"]) == (1000, [1, 2, "all"])
    assert config["rules"]["trumps"] == ["s", "d", "h"]
    assert not list(Path().iterdir())


def test_train_then_rank_with_the_table_from_the_checkpoint(cli):
    Path("tiny.yaml").write_text(json.dumps({**TINY, "game": "svoi", "players": 3}))
    assert f"Saved in {Path('runs/svoi')}" in cli("train", "tiny.yaml").out
    shown = cli("rank", "runs/svoi/", "greedy", "--vs", "counter", "--deals", 4, "--json", "r.json")
    assert "svoi, 3 players, max_moves=100; 4 deals" in shown.out
    ranking = json.loads(Path("r.json").read_text())["ranking"]
    assert [(row["agent"], row["games"]) for row in ranking] == [("greedy", 12), ("runs/svoi/", 12)]
    assert all(row["low"] <= row["loss_rate"] <= row["high"] for row in ranking)


def test_several_seeds_report_their_spread(cli, monkeypatch):
    monkeypatch.setattr("kozyri.cli.train._DEALS", 10)
    Path("tiny.yaml").write_text(json.dumps(TINY))
    assert "standard deviation" in cli("train", "tiny.yaml", "--seeds", 2, "--out", "many").out
    assert [kozyri.Run(f"many/seed-{seed}").config.seed for seed in (0, 1)] == [0, 1]
    assert (
        "already exists" in cli("train", "tiny.yaml", "--seeds", 3, "--out", "many", status=2).err
    )
    assert "Over 3" in cli("train", "tiny.yaml", "--seeds", 3, "--out", "many", "--resume").out
    assert "absent" in cli("train", "tiny.yaml", "start_from=absent", "--seeds", 2, status=2).err


def test_rank_enters_every_checkpoint_and_saves_losses(cli, tiny_run):
    arguments = ["rank", tiny_run, "--checkpoints", "--vs", "greedy", "--deals", 3]
    for times in (1, 2):
        shown = cli(*arguments, "--save-losses", "lost", "--max-losses", 1).out
        assert all(path.name in shown for path in tiny_run.checkpoints)
        assert len(list(Path("lost").iterdir())) == 4 * times
    record = kozyri.Record.load(next(Path("lost").iterdir()))
    assert record.names[record.game().loser].endswith(".safetensors")


def test_counts_and_names_as_people_type_them(cli):
    assert "seed: 42" in cli("train", "kryt", "--seed", 42, "--dry-run").out
    assert "10 deals" in cli("rank", "ISMCTS:1e1", "--deals", "1e1", "--rule", "Ranks=3").out
    start = "start_from=Champion", "ppo.hidden=[256, 256, 256]", "ppo.games=8", "evaluation.deals=1"
    cli("train", "kryt", "total_moves=1", *start)


@pytest.mark.parametrize(
    ("environment", "message"), [({}, "MASTER_ADDR"), ({"MASTER_ADDR": "127.0.0.1"}, "MASTER_PORT")]
)
def test_half_a_team_is_explained(cli, monkeypatch, environment, message):
    for name, value in {"RANK": "0", "WORLD_SIZE": "2", **environment}.items():
        monkeypatch.setenv(name, value)
    assert message in cli("train", "kryt", status=2).err


def test_exploit(cli, tiny_run):
    assert "lower bound" in cli("exploit", tiny_run, "--moves", "1e0", "--deals", 3).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train krit", "did you mean 'kryt'"),
        ("train kryt seed", "KEY=VALUE"),
        ("train kryt --resume", "needs the run folder"),
        ("train kryt ppo.gmes=3", "did you mean 'games'"),
        ("train kryt pool.opponents.gredy=1 --dry-run", "pool.opponents: unknown agent 'gredy'"),
        ("train kryt-sb3 ppo.games=8", "algorithm is sb3"),
        ("train kryt seed=!!int", "the value of seed"),
        (f"train {'x' * 300}", "no config file" if WINDOWS else "too long"),
        ("rank greedy --players 12", "from 2 to 11"),
        ("rank greedy --deals 0", "deals"),
        ("rank greedy --deals 1,000", "ambiguous"),
        ("rank greedy --deals many", "deals must be a whole number"),
        ("rank greedy --series 1000000000000", "series"),
        ("rank greedy --on-illegal skip", "stop, random"),
        ("train kryt --seeds 1000000000", "--seeds"),
        ("train kryt --seed 1 seed=2", "disagree"),
        ("train kryt evaluation.deals=2e9", "evaluation.deals"),
        ("exploit greedy --deals 2000000000", "deals"),
        ("rank greedy --rule seed=1", "no house rule 'seed'"),
        ("rank greedy --rule take=[1", "the value of take"),
        ("rank greedy --json .", "is a folder"),
        ("rank \x1b[2J", "\\x1b[2J"),
        ("exploit greedy --minutes 0", "minutes"),
        ("play durak", "unknown game"),
        ("play svoi --vs greedy --vs random", "once for each of the 3"),
        ("replay absent.json", "cannot read absent.json"),
    ],
)
def test_mistake_exits_with_2_and_names_the_cause(cli, arguments, message):
    shown = cli(*arguments.split(" "), status=2)
    assert message in shown.err
    assert not shown.out
