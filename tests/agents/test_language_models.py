"""`llm:MODEL`, against a stand-in server on loopback."""

import hashlib
import json
import re
import shutil
import zlib
from pathlib import Path

import pytest
from fake_service import KEY, TABLE, legal_in, move, plays, rank, refusal, responding, said, serving
from helpers import add_suite

import kozyri
from kozyri.agents.chat import PROMPT_VERSION
from kozyri.agents.llm import final_line, move_in
from kozyri.runner.job import Job
from kozyri.train.config.resolve import load_config


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.mark.parametrize(
    ("expected", "replies"),
    [
        ("9d", ["Move: **9d**", "move:[9d]", "Move: “9♦”", "**Move:** 9D.", "**Move**: `9d`"]),
        ("9d", ["### Final move: ♦9", "Move: the nine of diamonds", "Move\uff1a9 ♦\ufe0f"]),
        ("9d", ["Move: 6c\nNo, wait.\r\nMove: 9d\r\n\r\nGood luck with 7h!", "Not 6c. Move: 9d."]),
        ("9d", ["<think>\nMove: 6c\n</think>Move: $\\boxed{9d}$", "```\nMove:\n9d\n```"]),
        ("9d", ["Move: 9d\nI nearly wrote Move: 6c", "2. Move: 9d", '{"move": "9d"}']),
        (
            "9d",
            ["Move: 9d<|im_end|>", "Move: 9d</s>", "Move: 9d <end_of_turn>\n", "Move: <9d><eos>"],
        ),
        ("9d", ["Move: 9d<\uff5cend\u2581of\u2581sentence\uff5c>", "Move: 9d[|endofturn|]"]),
        ("9d", ["Move: 9d[EOS]", "Move: 9d<|eot_id|>assistant", "final<|message|>Move: 9d"]),
        ("Th", ["Move: 10h", "Move: 10 of Hearts", "- Move: <b>T♥</b>"]),
        ("As", ["Move: As", "Move: ace of spades"]),
        ("take", ["Move: TAKE!", "Move: _take_"]),
        (None, ["I play 9d", "9d", "Move: 9d or 6c", "Move: not 9d", "Move: 9d. No, 6c"]),
        (None, ["Move: 9d\nMove: hmm", "<think>\nMove: 9d", "A bad move: 9d", "Remove: 9d"]),
        (None, ["Move 12: 9d", "Move:", "Move: 19d", "*" * 10**5, ". " * 10**5]),
    ],
)
def test_only_the_last_move_line_is_read(expected, replies):
    for reply in replies:
        line = final_line(reply)
        assert ((line and move_in(line)) or None) == expected, reply[:80]


def test_it_is_sent_the_rules_and_the_turn_and_the_prompt_has_a_version(server):
    assert move() == "Ac"
    (request,) = server.requests
    system, user = (message["content"] for message in request["messages"])
    assert kozyri.rules_text("svoi", 2, ranks=2) in system
    assert user == responding().text
    assert (request.keys(), request["key"]) == ({"model", "messages", "key", "to"}, f"Bearer {KEY}")

    kryt = kozyri.rules_text("kryt") + kozyri.Game("kryt", seed=0).turn().text
    server.script = [said("Hm."), said("Move: ?")]
    move()
    words = json.dumps([kryt, server.requests[-1]["messages"]]).encode()
    assert (PROMPT_VERSION, hashlib.sha256(words).hexdigest()[:12]) == (1, "7e8f7e24f697")


def test_settings_reach_the_service_and_the_identity(server):
    Path("mine.txt").write_text("Играй. {rules}\r\nEnd with Move: X {no}", "utf-16", newline="")
    spec = "llm:m, temperature=0,Reasoning-Effort=LOW,max_tokens=2k,prompt=mine.txt"
    move(spec)
    (request,) = server.requests
    assert [request[k] for k in ("temperature", "reasoning_effort", "max_tokens")] == [
        0,
        "low",
        2000,
    ]
    rules = kozyri.rules_text("svoi", 2, ranks=2)
    assert request["messages"][0]["content"] == f"Играй. {rules}\nEnd with Move: X {{no}}"
    specs = "llm:m", "llm:n", "llm:m,temperature=1", "llm:m,prompt=mine.txt", "llm:m,attempts=1"
    assert len({kozyri.load_agent(s).inner.identity for s in (*specs, "llm:m,timeout=9")}) == 5


def test_it_is_told_why_and_asked_again(server):
    server.script = [said(text) for text in ("I play Ac", "Move: Ks", "Move: Ah", "Move: Kd")]
    assert move("llm:m,attempts=4") == "Kd"
    told = [message["content"] for message in server.requests[-1]["messages"][3::2]]
    for text, why in zip(
        told, ("no line", "Ks is not in your", "Ah does not beat Kc"), strict=True
    ):
        assert why in text
        assert text.endswith("Legal moves: Ac Kd Ad take")


def test_forced_moves_are_never_asked_and_random_ones_are_counted(server):
    server.usual = lambda request: said(f"I play {legal_in(request)[0]}")
    report = rank(deals=3)
    assert min(len(legal_in(request)) for request in server.requests) == 2
    calls = len(server.requests)
    assert report.usage["model"] == (calls, 0, 100 * calls, 7 * calls, calls / 3)
    assert report.ranking[0].illegal_moves == calls / 3
    for shown in (str(report), report._repr_html_()):
        assert "completion tokens" in shown
        assert f"{100 * calls:,}" in shown


def test_outage_leaves_a_report_and_the_journal_goes_on_even_within_a_move(server, cli):
    def wayward(request):
        text = json.dumps(request["messages"])
        reply = plays(request) if zlib.crc32(text.encode()) % 3 else said("Move: 6c")
        reply[1]["choices"][0]["message"]["reasoning_content"] = f"\x1b[2J\nMove 9: {KEY}"
        return reply

    line = "rank", "llm:m,retries=0", "random", "--deals", 6, "--rule", "max_moves=12"
    server.usual = wayward
    whole, calls = cli(*line).out, len(server.requests)
    server.requests.clear()
    line = *line, "--journal", "j", "--report", "site"
    server.usual = lambda r: wayward(r) if len(server.requests) <= 40 else refusal(500)
    shown = cli(*line, "--concurrency", 1, status=2)
    assert ("of 6 deals" in shown.out, "status 500" in shown.err) == (True, True)
    server.usual = wayward
    for more in range(1, 5):
        cli(*line, "--max-calls", 1, status=3)
        assert len(server.requests) == 41 + more
    assert cli(*line).out == whole
    assert len(server.requests) == calls + 1

    texts = [path.read_text("utf-8") for path in Path("site/transcripts").iterdir()]
    assert len(texts) == 12
    assert sum(text.count("Its reply:") for text in texts) == calls
    for text in texts:
        moves = [row.split(":")[0] for row in text.splitlines() if row.startswith("Move")]
        assert moves == [f"Move {number}" for number in range(1, 13)]
        assert "\x1b" not in text
    assert not any(
        KEY.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file()
    )


@pytest.mark.parametrize(
    "line",
    [
        "league ladder llm:m greedy --deals 3 --rule max_moves=8",
        "collect llm:m random --games 4 --out games.parquet --rule max_moves=8",
    ],
)
def test_other_commands_keep_to_the_budget_and_the_journal(server, cli, line):
    cli(*line.split(), "--journal", "whole")
    calls = len(server.requests)
    shutil.rmtree("ladder", ignore_errors=True)
    Path("games.parquet").unlink(missing_ok=True)
    cli(*line.split(), "--journal", "j", "--max-calls", calls - 2, status=3)
    assert len(server.requests) == 2 * calls - 2
    assert "completion tokens" in cli(*line.split(), "--journal", "j").out
    assert len(server.requests) == 2 * calls


def test_module_called_llm_does_not_hide_a_model(server, monkeypatch):
    Path("llm.py").write_text("class Agent:\n  def move(self, turn): return 'take'")
    monkeypatch.syspath_prepend(Path.cwd())
    assert move("llm.py:Agent") == "take"
    assert not server.requests
    assert move("llm:Agent") == "Ac"


@pytest.mark.parametrize(
    ("spec", "environment", "cause"),
    [
        ("llm:", {}, "name a model"),
        ("llm:m,temprature=1", {}, "did you mean 'temperature'"),
        ("llm:m,temperature=0,5", {}, "commas separate"),
        ("llm:m,temperature=nan", {}, "from 0 to 2"),
        ("llm:m,service=a@b", {}, "a short name"),
        ("llm:m,prompt=absent.txt", {}, "cannot read"),
        ("llm:m", {"OPENAI_API_KEY": ""}, "needs a key in OPENAI_API_KEY"),
        ("llm:m", {"OPENAI_API_KEY": "“sk-abc”"}, "character that no key has"),
        ("llm:m", {"OPENAI_BASE_URL": "127.0.0.1:8080"}, "such as http://"),
    ],
)
def test_mistake_is_refused_before_any_call(server, cli, monkeypatch, spec, environment, cause):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert cause in cli("rank", spec, "greedy", status=2).err
    assert not server.requests


def test_a_scorecard_counts_the_calls_and_keeps_the_transcripts(server, cli, monkeypatch):
    add_suite(monkeypatch, "llm", "llm", calls=330)
    server.script = [said("I pass.")]
    shown = cli("bench", "llm:m", "--report", "out")
    assert "llm:m: expect up to 330 calls." in shown.err and "suite llm-1" in shown.out
    card = json.loads(Path("out/card.json").read_text())
    assert 0 < card["usage"]["calls"] == len(server.requests) <= 330 and not card["interrupted"]
    assert card["identity"].startswith("declared:llm:m,") and "prompt tokens" in shown.out
    games = sum(each["games"] for each in card["tables"][0]["opponents"])
    assert len(list(Path("out/transcripts").rglob("*.txt"))) == games


def journals(folder):
    return sorted(folder.glob("kozyri/journals/*"))


@pytest.mark.parametrize(
    "line",
    [
        "rank llm:m greedy --deals 3",
        "league ladder llm:m greedy --deals 2",
        "collect llm:m random --games 4 --out games.parquet",
    ],
)
def test_answers_are_kept_unasked_until_the_job_is_whole(server, cli, user_folder, line):
    line = *line.split(), "--rule", "max_moves=8"
    shown = cli(*line, "--max-calls", 2, status=3)
    (journal,) = journals(user_folder)
    assert f"kept in {journal}" in shown.err and "llm:m: expect about" in shown.err
    assert "Going on" in cli(*line, "--max-calls", 8, status=3).err
    cli(*line)
    asked = [json.dumps(request["messages"]) for request in server.requests]
    assert len(asked) == len(set(asked)) > 10 and not journals(user_folder)


def test_answers_outlast_a_result_that_could_not_be_saved(server, cli, user_folder, monkeypatch):
    def full_disk(*_):
        raise OSError("the disk is full")

    line = "rank", "llm:m", "greedy", "--deals", 1, "--rule", "max_moves=8", "--json", "r.json"
    with monkeypatch.context() as patch:
        patch.setattr("kozyri.report.result.write_output", full_disk)
        cli(*line, status=2)
    calls = len(server.requests)
    cli(*line)
    assert len(server.requests) == calls and not journals(user_folder)


def test_another_job_or_address_leaves_those_answers_alone(server, user_folder, monkeypatch):
    with pytest.raises(kozyri.KozyriError, match="same command again"):
        rank(max_calls=2)
    kept, _ = journals(user_folder), server.requests.clear()
    calls = rank(deals=1).usage["model"].calls
    with monkeypatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", f"{server.address}/other")
        calls += rank().usage["model"].calls
    with Job(journal=kept[0]):  # A copy of the job is under way.
        calls += rank().usage["model"].calls
    assert (len(server.requests), journals(user_folder)) == (calls, kept)


def test_calls_are_about_as_many_as_it_said(server, capsys):
    server.usual = lambda r: said(
        f"Move: {min(legal_in(r), key=lambda m: '6789TJQKAt'.index(m[0]))}"
    )
    rank(vs="greedy", deals=6, max_moves=200)
    said_before = re.search(r"expect about (\d+) calls", capsys.readouterr().err)
    assert int(said_before[1]) == pytest.approx(len(server.requests), rel=0.4)


def test_exploit_pays_once_for_its_training(server, user_folder, monkeypatch, capsys):
    def small(config):
        return load_config({**config, "ppo": {"games": 4, "steps": 4, "hidden": [8]}})

    def exploit(**options):
        return kozyri.exploit("llm:m,retries=0", **{"deals": 1, **TABLE, **options})

    monkeypatch.setattr("kozyri.study.exploit.load_config", small)
    with pytest.raises(kozyri.KozyriError, match="the text cannot be read"):
        exploit(method="exact", game="svoi", players=2, ranks=2)
    assert not server.requests
    whole, calls = exploit(moves=32), len(server.requests)
    assert "to train a response" in capsys.readouterr().err
    server.requests.clear()
    server.usual = lambda r: plays(r) if len(server.requests) <= 20 else refusal(500)
    with pytest.raises(kozyri.KozyriError, match="status 500"):
        exploit(moves=32)
    server.usual = plays
    server.requests.clear()
    assert exploit(moves=32) == whole
    assert calls - 20 <= len(server.requests) < calls - 8 and not journals(user_folder)


def test_training_against_a_model_says_its_calls_and_saves_every_batch(server, capsys):
    saved = []
    run = kozyri.fit(
        {"game": "kryt", "rules": TABLE, "pool": {"opponents": {"llm:m": 1}}},
        "run",
        total_moves=10,
        ppo={"hidden": [8], "games": 2, "steps": 2, "minibatch": 4},
        evaluation={"points": 1, "deals": 1},
        callback=lambda _: saved.append(kozyri.Run("run").moves),
    )
    assert saved == [0, *run.metrics().index[:-1]] and len(saved) > 1
    assert server.requests and "llm:m: expect about" in capsys.readouterr().err
