"""A dry run runs no code that a config names, and still prints one that trains the same run."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import DATA, ROOT

from kozyri.support.yaml_text import parse_assignments
from kozyri.train.config.resolve import load_for_training

MAGNET = "algorithm=magnet.py:Magnet"


@pytest.mark.parametrize(
    "command",
    [
        "train theirs.yaml",
        "train run --resume --trust-code",
        "train theirs.yaml --seeds 2",
        "sweep theirs.yaml --out s --vary ppo.pull=[1,2]",
    ],
)
def test_no_code_is_run_and_what_is_unchecked_is_named(cli, command):
    Path("run").mkdir()
    shutil.copy(DATA / "checkpoint-4/own.safetensors", ".")
    for name in ("theirs.py", "nets.py"):
        Path(name).write_text("open('ran', 'w')")
    config = {"game": "kryt", "algorithm": "theirs.py:A", "start_from": "own.safetensors"}
    config["ppo"] = {"network": "nets.py:Net", "pull": 3}
    config["pool"] = {"opponents": {"theirs:B": 1, "search:5:own.safetensors": 1, "greedy": 1}}
    for name in ("theirs.yaml", "run/config.yaml"):
        Path(name).write_text(json.dumps(config))
    before = sorted(Path().rglob("*"))

    shown = cli(*command.split(), "--dry-run")
    assert sorted(Path().rglob("*")) == before
    assert shown.out.count("algorithm: theirs.py:A") == 1 + ("sweep" in command)
    for part in ("theirs.py:A", "ppo.pull", "nets.py:Net", "theirs:B", "start_from own"):
        assert part in shown.err
    assert "greedy" not in shown.err


@pytest.mark.parametrize(
    "words",
    [
        [MAGNET, "ppo.games=1k", "ppo.pull=2"],
        [MAGNET, "start_from=champion:3"],
        ["algorithm=nfsp.py:Nfsp"],
        ["algorithm=nfsp.py:Nfsp", "learner.updates=1", "start_from=champion"],
    ],
)
def test_printed_config_trains_the_same_run(cli, words):
    for name in ("magnet.py", "nfsp.py"):
        shutil.copy(ROOT / "docs" / "examples" / name, ".")
    Path("mine.yaml").write_text(cli("train", "kryt", *words, "--dry-run").out)
    expected = load_for_training("kryt", parse_assignments(words))
    assert load_for_training("mine.yaml").as_data() == expected.as_data()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ppo.clip=2", "ppo.clip: should be less"),
        ("pool.opponents.gredy=1", "unknown agent"),
        ("rules.max_moves=0", "max_moves"),
    ],
)
def test_our_own_keys_are_still_checked(cli, override, message):
    assert message in cli("train", "kryt", MAGNET, override, "--dry-run", status=2).err


def test_config_that_names_nothing_else_has_no_note(cli):
    assert not cli("train", "kryt", "--dry-run").err
