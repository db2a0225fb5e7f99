import itertools
import json
import shutil
from pathlib import Path

import filelock
import numpy as np
import pandas
import pytest
from helpers import TINY

import kozyri
from kozyri.study.comparison import Mean, gap_interval


@pytest.fixture(scope="module")
def swept(tmp_path_factory, worker_id):
    """The processes of the tests share it, so the second finds it trained."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "compared"
    keys = {"total_moves": 30_000, "rules": {"ranks": 4}, "evaluation": {"points": 3}}
    with filelock.FileLock(f"{folder}.lock"):
        return kozyri.sweep(TINY, folder, vary={"ppo.learning_rate": [0, 0.02]}, **keys)


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (2, 8), (3, 3, 3, 3, 3), (10, 10, 10)])
def test_one_setting_is_called_different_from_itself_at_most_one_time_in_twenty(sizes):
    random, alarms, covered = np.random.default_rng(0), 0, 0
    for _ in range(1500):
        rates = random.normal(0.4, 0.03, sum(sizes))
        # In cross-play, what one run gains the others lose.
        field = np.split(rates - rates.mean() + 0.4, np.cumsum(sizes)[:-1])
        pairs = list(itertools.combinations(map(Mean.of, field), 2))
        alarms += any(
            low > 0 or high < 0 for low, high in (gap_interval(*p, len(pairs)) for p in pairs)
        )
        low, high = Mean.of(rates[: sizes[0]]).interval()
        covered += low <= 0.4 <= high
    assert alarms / 1500 < 0.06
    assert covered / 1500 > 0.935


def test_real_gap_is_found_and_reported(cli, swept):
    out = cli("compare", swept.path, "--deals", 100, "--json", "c.json", "--report", "r").out
    result = json.loads(Path("c.json").read_text())
    (better, worse), (gap,) = result["groups"], result["gaps"]
    assert (
        (better["name"], worse["name"])
        == (gap["a"], gap["b"])
        == ("ppo.learning_rate=0.02", "ppo.learning_rate=0")
    )
    assert better["keys"] == {"ppo.learning_rate": [0.02, 0.02]}
    assert better["low"] < better["loss_rate"] < better["high"]
    assert better["loss_rate"] == pytest.approx(np.mean(list(better["runs"].values())))
    assert gap["low"] < gap["high"] < 0
    assert "the first loses less" in out
    assert pandas.read_csv("r/groups.csv")["seeds"].tolist() == [3, 3]
    assert r"ppo.learning\_rate=0.02 & 3 &" in Path("r/tables.tex").read_text()
    assert Path("r/curves-cpu.pdf").read_bytes().startswith(b"%PDF")
    cli("compare", swept.path, "--deals", 2, "--report", "r")  # each file may replace its own kind


def test_groups_of_any_runs(swept):
    first, second = swept.runs[1].path, swept.runs[3].path
    few = kozyri.compare({"<b>|$x$": first, "_other": [second]}, deals=5)
    assert "too few seeds" in str(few)
    assert (few.gaps[0].low, few.gaps[0].high, few.gaps[0].distinct) == (-1, 1, False)
    assert "<b>" not in few._repr_html_()
    assert r"\<b\>\|\$x\$" in few.to_markdown()
    assert {t.get_text() for t in few.plot().legends[0].get_texts()} == {"<b>|$x$", "_other"}

    for name in ("before", "after"):
        shutil.copytree(first.parent, name)
    kozyri.fit("after/seed-2", resume=True, total_moves=99_000, callback=lambda _: False)
    same = kozyri.compare(["before", "after"], deals=20)
    assert {group.name: group.seeds for group in same.groups} == {"before": 3, "after": 2}
    assert "cannot be told apart" in str(same)
    assert "seed-2 is not finished" in same.warnings[0]


def test_mistakes(cli, swept, tiny_run):
    assert "does not exist" in cli("compare", "absent", status=2).err
    assert "holds no run folder" in cli("compare", ".", status=2).err
    assert "only one finished run" in cli("compare", tiny_run, status=2).err
    assert (
        "write --rule max_moves=1000 --rule ranks=9"
        in cli("compare", swept.path, tiny_run, status=2).err
    )


def test_groups_may_hold_any_agents(swept):
    class First:
        def move(self, turn):
            return turn.legal_moves[0]

    files = [str(run.checkpoints[-1]) for run in swept.runs[1::2]]
    groups = {
        "runs": swept.runs[0].path.parent,
        "files": files,
        "mixed": ["counter", kozyri.load_agent("counter", ranks=4, max_moves=100), First],
    }
    result = kozyri.compare(groups, deals=20)
    found = {group.name: group for group in result.groups}
    assert result.rules.ranks == 4
    assert [found[name].seeds for name in groups] == [3, 3, 2]  # counter is there twice
    assert list(found["files"].runs) == files
    assert found["files"].loss_rate < found["runs"].loss_rate
    result.save("report")

    alone = kozyri.compare({"a": ["greedy"] * 2, "b": "random"}, game="svoi", players=2, deals=2)
    assert (alone.rules.game, list(alone.groups[0].runs)) == ("svoi", ["greedy", "greedy #2"])
    alone.save("report")
    assert kozyri.compare({"a": files[0], "b": "greedy"}, deals=2).rules.ranks == 4
    with pytest.raises(kozyri.KozyriError, match="did you mean 'greedy'"):
        kozyri.compare({"a": files, "b": "gredy"})
