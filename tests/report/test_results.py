"""What holds for every kind of result: its parts, its warnings and its users' text."""

import json
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pandas
import pytest
from helpers import add_suite, positions
from pyarrow import parquet

import kozyri
from kozyri.report.tables import Table, as_latex

AGENTS = """
import warnings

class First:
    identity = "first"

    def move(self, turn):
        return turn.legal_moves[0]

class Worried(First):
    def move(self, turn):
        warnings.warn("I worry")
        return super().move(turn)
"""
SHORT = {"deals": 2, "max_moves": 8}


@pytest.fixture(autouse=True)
def users_files(monkeypatch):
    Path("mine.py").write_text(AGENTS)
    add_suite(monkeypatch, "tiny", "llm", games=2, calls=None)


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    "make",
    [
        lambda name: kozyri.rank({name: "greedy", "b": "counter"}, **SHORT),
        lambda name: replace(kozyri.bench("greedy", "tiny"), agent=name),
        lambda name: kozyri.compare({name: ["greedy"], "b": ["counter"]}, game="kryt", deals=2),
    ],
)
def test_every_file_of_a_part_says_so_and_holds_no_control_character(make):
    name = "a\x1b[2J\x07\x9b\u202e"
    part = replace(make(name), interrupted=True, warnings=(name,))
    for _ in range(2):  # A part replaces a part.
        assert part.save("out") == Path("out")
    for file, content in (files_in("out") | {"text": str(part).encode()}).items():
        assert b"incomplete" in content, file
        assert file.endswith(".pdf") or not set(content.decode()) & set(name[1] + name[-3:]), file


def test_part_goes_beside_a_whole_and_its_command_exits_with_3(cli):
    line = "rank mine.py:First greedy --deals 9 --rule max_moves=8 --json r.json --report out"
    cli(*line.split())
    whole = files_in("out"), Path("r.json").read_bytes()
    assert not any(b"incomplete" in content for content in whole[0].values())

    Path("r.part.json").write_text("my notes")
    shown = cli(*line.split(), "--max-calls", 20, status=3)
    assert "r.part-2.json" in shown.err and "out.part" in shown.err
    assert (files_in("out"), Path("r.json").read_bytes()) == whole
    assert json.loads(Path("r.part-2.json").read_text())["incomplete"]
    assert pandas.read_csv("out.part/ranking.csv")["incomplete"].all()


def test_drafts_of_a_long_ranking_leave_the_earlier_whole_and_then_go(cli, monkeypatch):
    line = "rank mine.py:First greedy --rule max_moves=2 --json r.json --deals"
    cli(*line.split(), 2)
    monkeypatch.setattr("kozyri.arena.rank._INTERIM_SECONDS", -1)
    seen, remove = [], Path.unlink
    monkeypatch.setattr("kozyri.cli.output.remove", lambda path: (seen.append(path), remove(path)))
    cli(*line.split(), 60)
    assert seen == [Path("r.part.json")] and json.loads(Path("r.json").read_text())["deals"] == 60


def test_error_in_exploit_leaves_a_part_of_its_own_kind():
    class Tires:
        games = 0

        def act(self, observation):
            return observation["action_mask"].argmax()

        def game_over(self, ending):
            Tires.games += 1
            assert Tires.games < 150

    with pytest.raises(kozyri.AgentError) as caught:
        kozyri.exploit(Tires, method="search", budget=2, deals=99, max_moves=2)
    saved = caught.value.report.to_dict()
    assert (saved["format"], saved["incomplete"]) == ("kozyri-exploit", True)


def test_dataset_says_in_its_metadata_that_it_is_a_part():
    with pytest.warns(UserWarning, match="I worry"):
        part = kozyri.collect(["mine.py:Worried"], games=9, out="g", max_moves=4, max_calls=10)
    for metadata in (parquet.read_schema("g").metadata, parquet.read_metadata("g").metadata):
        about = json.loads(metadata[b"kozyri"])
        assert (about["incomplete"], about["warnings"]) == (True, ["I worry"])
    assert len(part.to_dataframe()) == part.moves and "I worry" in part.warnings


def test_our_warnings_are_in_every_result_whatever_the_filters_say(tiny_run):
    *_, game = positions("kryt", 2, 0, max_moves=2)
    table = {"game": "kryt", "players": 2, "rules": {"max_moves": 8}}
    with warnings.catch_warnings(action="ignore"):
        results = [
            kozyri.rank([tiny_run], deals=1, **table),
            kozyri.bench(tiny_run, "tiny"),
            kozyri.league("league", [tiny_run, "greedy"], deals=1, **table),
            kozyri.collect([tiny_run], games=1, out="games", **table),
            kozyri.compare({"a": [tiny_run], "b": ["greedy"]}, deals=1, **table),
            kozyri.exploit(tiny_run, "kryt", 2, method="search", budget=2, deals=1, max_moves=2),
            kozyri.review(game, agent=f"search:2:{tiny_run.path}"),
        ]
    for result in results:
        assert sum("other house rules" in text for text in result.to_dict()["warnings"]) == 1
        assert "other house rules" in result._html([], page=False)


def test_users_warning_is_kept_from_workers_and_threads_and_printed_once(cli):
    line = "rank mine.py:Worried greedy --rule max_moves=2 --deals 60 --json r.json"
    for more in ([], ["--workers", 2], ["--concurrency", 2]):
        shown = cli(*line.split(), *more)
        assert (shown.out + shown.err).count("I worry") == 1
        assert "I worry" in json.loads(Path("r.json").read_text())["warnings"]


def test_jobs_in_threads_keep_their_own_warnings():
    together = threading.Barrier(3, timeout=60)

    def job(text):
        texts = [text]

        def build():
            if texts:
                together.wait()
                warnings.warn(texts.pop(), stacklevel=1)
            return kozyri.load_agent("greedy", max_moves=8)

        return {"mine", "yours"} & set(kozyri.rank([build], **SHORT).warnings)

    with ThreadPoolExecutor(3) as pool, warnings.catch_warnings(record=True):
        before = warnings.showwarning, list(warnings.filters)
        assert [*pool.map(job, ["mine", "mine", "yours"])] == [{"mine"}, {"mine"}, {"yours"}]
        assert (warnings.showwarning, warnings.filters) == before


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Свои козыри", "Svoi kozyri"),
        ("λ=0.9 ± Δ", r"$\lambda$=0.9 $\pm$ $\Delta$"),
        ("Dvořák_2", r"Dvo\v{r}\'{a}k\_2"),
        ("--\uff05 模型", r"-{}-\% MoXing"),
    ],
)
def test_latex_has_only_what_needs_no_package(text, expected):
    latex = as_latex(Table("", [text], [[f"[{text}]"]], note=text))
    assert latex.count(expected) == 3 and latex.isascii() and "\n[" not in latex
