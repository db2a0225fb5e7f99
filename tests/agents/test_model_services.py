"""Whose failure a bad reply is, how long it is waited out, and when an answer is used again."""

import asyncio
import contextlib
import email.utils
import multiprocessing
import shutil
import sqlite3
import sys
import time
import traceback
from pathlib import Path

import pytest
from fake_service import KEY, TABLE, legal_in, move, plays, rank, refusal, responding, said, serving
from helpers import DATA

import kozyri

pytestmark = pytest.mark.filterwarnings("ignore::kozyri.support.warning.KozyriWarning")


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def in_choice(answer, **more):
    answer[1]["choices"][0].update(more)
    return answer


@pytest.mark.parametrize(
    "answer",
    [
        *(said("Move: take\nBut", end) for end in ("error", "abort", "content_filter", None)),
        in_choice(said("Move: take"), error={"message": "lost"}),
        said("To find the best move: the opponent has", None),
        said(" "),
        said(None),
        refusal(429),
        refusal(503),
        refusal(200),
        (200, b"<html>"),
        (200, {"choices": ["Move: take"]}),
    ],
)
def test_failure_of_the_service_is_retried_after_a_pause_and_is_no_attempt(server, answer):
    server.script = [answer]
    assert move("llm:m,attempts=1") == "Ac"
    assert server.requests[0] == server.requests[1] and server.pauses[0] >= 0.5


def test_normal_endings_have_several_names(server):
    unsaid = 200, {"choices": [{"message": {"content": "Move: Kd\nGood luck!"}}]}
    for answer in (unsaid, *(said("Move: Kd", end) for end in ("eos", "eos_token", "STOP", None))):
        server.script = [answer]
        assert move() == "Kd"
    server.script = [said("Move: 6c"), unsaid]  # This server does give endings.
    assert move("llm:m,attempts=2") == "Ac"


def test_failures_change_no_result_and_only_those_paid_for_are_calls(server):
    smooth, calls = rank(), len(server.requests)
    failures = [refusal(429), refusal(200), None, said("Move: take", "abort"), said("")]
    server.script = failures.copy()
    rough = rank("llm:m,timeout=0.5", concurrency=1, max_calls=calls + 2)
    assert (rough.ranking, rough.interrupted) == (smooth.ranking, False)
    assert rough.usage["model"][:3] == (calls + 2, 5, 100 * (calls + 2))
    server.script = failures[:2] + failures[3:]
    assert rank(concurrency=1, max_calls=calls + 1).out_of_calls


@pytest.mark.parametrize(
    ("answer", "requests", "cause"),
    [
        (refusal(401, f"Incorrect key {KEY}"), 1, r"refused the key.*Incorrect key \[key\]"),
        (refusal(404), 1, "has no model m"),
        (refusal(400, "temperature is unsupported"), 1, "temperature is unsupported"),
        ((400, [{"error": {"message": "key not valid"}}]), 1, "key not valid"),
        ((422, {"detail": [{"msg": "too long"}]}), 1, "too long"),
        ((200, {"error": {"code": 402, "metadata": {"raw": "no credit"}}}), 1, "no credit"),
        ((429, {"error": "slow"}, {"Retry-After": "36000"}), 1, "a wait of 10.0 hours"),
        (refusal(429), 3, "rate limit"),
        ((502, b"<h1>Bad\r\nGateway</h1>"), 3, "failed.*Bad Gateway.*after 2 retries"),
        (in_choice(said("", "error"), error={"message": "disconnected"}), 3, "disconnected"),
        (said(None, refusal="No gambling."), 3, "refusal.*No gambling"),
        (said("Move: take", "abort"), 3, "not end normally.*abort"),
        (said(""), 3, "empty"),
    ],
)
def test_failure_that_lasts_stops_the_job_with_its_cause(server, answer, requests, cause):
    server.usual = lambda _: answer
    with pytest.raises(kozyri.KozyriError, match=cause) as caught:
        rank("llm:m,retries=2", concurrency=1)
    assert len(server.requests) == requests
    assert KEY not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("answer", [refusal(429), (503, {}, {"Retry-After": "1"})])
def test_two_minutes_of_outage_cost_time_alone(server, answer, capsys):
    server.usual = lambda request: answer if sum(server.pauses) < 120 else plays(request)
    assert move() == "Ac" and "Trying again in" in capsys.readouterr().err


def test_it_waits_as_long_as_it_is_asked_to(server):
    date = email.utils.formatdate(time.time() + 900, usegmt=True)
    server.script = [(429, {}, {"Retry-After": asked}) for asked in ("150", date, "soon")]
    move()
    assert server.pauses == pytest.approx([150, 900, 5], abs=30)


def test_rate_limit_that_lets_others_through_uses_up_no_retries(server):
    model = kozyri.load_agent("llm:m,retries=1", "svoi", 2, ranks=2).inner
    waiting = next(model.dialogue(responding()))
    for _ in range(3):
        server.script = [refusal(429)]
        assert waiting.run().text is None
        assert next(model.dialogue(responding())).run().text


def test_this_machine_is_asked_directly_and_a_proxy_is_named(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.address.replace("//", "//me:secret@"))
    assert (move(), server.requests[0]["to"]) == ("Ac", "/v1/chat/completions")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://model.invalid/v1")  # The stand-in is its proxy.
    server.script = [(403, b"blocked")]
    with pytest.raises(kozyri.KozyriError, match=r"proxy in http_proxy.*blocked") as caught:
        move()
    monkeypatch.setenv("http_proxy", server.address.replace("http://", "gopher://me:secret@"))
    with pytest.raises(kozyri.KozyriError, match="proxy cannot be used") as unusable:
        move()
    assert "secret" not in f"{caught.value} {unusable.value}"


@pytest.mark.parametrize("status", [400, 500])
def test_model_with_no_system_role_gets_the_rules_with_the_position(server, status):
    usual, sent = rank(concurrency=1), server.requests.copy()
    server.requests.clear()
    refused = refusal(status, "System role not supported")
    server.usual = lambda r: refused if r["messages"][0]["role"] == "system" else plays(r)
    report = rank(concurrency=1)
    assert report.ranking == usual.ranking and "no system message" in report.warnings[-1]
    joined = ["\n\n".join(each["content"] for each in r["messages"]) for r in sent]
    assert [r["messages"][0]["content"] for r in server.requests[1 + (status == 500) :]] == joined


def test_thinking_in_parts_is_kept_and_counted_but_not_played(server):
    def thinks(request):
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm.\nMove: 6c"}]}
        status, body = said([{"type": "text", "text": f"Move: {legal_in(request)[0]}"}, thought])
        return status, body | {"usage": body["usage"] | {"total_tokens": 1100}}

    server.usual = thinks
    usage, calls = rank(deals=1, transcripts="t").usage["model"], len(server.requests)
    assert usage == (calls, 0, 100 * calls, 1000 * calls, 0)
    assert sum(f.read_text().count("reasoning:\n    Hm.") for f in Path("t").iterdir()) == calls


def test_running_out_of_tokens_is_an_attempt(server):
    server.usual = lambda request: said(f"Move: {legal_in(request)[0]}\nWait, but", "length")
    report, calls = rank("llm:m,attempts=2", deals=1), len(server.requests)
    assert report.usage["model"][::4] == (calls, calls / 2) and not server.pauses
    assert any("raise max_tokens" in warning for warning in report.warnings)
    assert "Wait, but" not in str(server.requests) and "too long" in str(server.requests)


@pytest.mark.parametrize("counts", [True, False])
def test_another_limit_buys_only_the_answers_that_it_could_change(server, counts):
    def rambles_once(request):
        if request["messages"] == server.requests[0]["messages"] and request["max_tokens"] < 500:
            return said("Well", "length")
        status, body = said("Move: Kd") if request["max_tokens"] < 7 else plays(request)
        return status, body if counts else {"choices": body["choices"]}

    def calls(limit):
        before = len(server.requests)
        report = rank(f"llm:m,max_tokens={limit}", journal="j", concurrency=1)
        return len(server.requests) - before, report.ranking

    server.usual = rambles_once
    first, ranking = calls(100)
    assert [calls(limit) for limit in (100, 900, 900, 100)] == [(n, ranking) for n in (0, 1, 0, 0)]
    assert calls(50)[0] == (0 if counts else first)
    assert calls(5)[0] > first


def test_limits_that_are_ranked_side_by_side_share_their_answers(server):
    def calls(*limits):
        before, specs = len(server.requests), {str(n): f"llm:m,max_tokens={n}" for n in limits}
        kozyri.rank(specs, vs="random", deals=2, journal="j", **TABLE)
        return sum(request["max_tokens"] > 100 for request in server.requests[before:])

    server.usual = lambda r: plays(r) if r["max_tokens"] > 100 else said("Well", "length")
    first = calls(100, 1000)
    assert (first > 0, calls(2000), calls(1000, 100), calls(50, 1000)) == (True, 0, 0, 0)


def test_job_whose_server_has_moved_is_told_how_to_go_on(server, monkeypatch, capsys):
    with pytest.raises(kozyri.KozyriError, match="same command again"):
        rank("llm:m", max_calls=3)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.address}/moved")
    with pytest.raises(kozyri.KozyriError, match="same command again"):
        rank("llm:m", max_calls=0)
    setting = capsys.readouterr().err.partition("add the setting ")[2].split()[0]
    assert rank(f"llm:m,{setting}").usage["model"].calls == len(server.requests)


def test_journal_that_is_kept_unasked_outlives_a_change_of_limits(server):
    with pytest.raises(kozyri.KozyriError, match="same command again"):
        kozyri.rank(["llm:m,max_tokens=50"], vs="random", deals=2, max_calls=3, **TABLE)
    report = kozyri.rank(["llm:m, Max-Tokens=2k,timeout=9"], vs="random", deals=2, **TABLE)
    assert len(server.requests) == next(iter(report.usage.values())).calls


def test_another_service_starts_anew_unless_it_is_named_as_the_same(server, monkeypatch, capsys):
    first, calls = rank(journal="j"), len(server.requests)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.address}/moved")
    server.usual = lambda request: said(f"Move: {legal_in(request)[-1]}")
    shutil.copy("j", "k")
    assert rank(journal="k").usage["model"].calls == len(server.requests) - calls
    setting = capsys.readouterr().err.partition("add the setting ")[2].split()[0]
    server.requests.clear()
    assert rank(f"llm:org/model:8b,{setting}", journal="j").ranking == first.ranking
    assert not server.requests


@pytest.mark.parametrize("store", ["journal", "league"])
def test_another_model_at_one_address_is_refused(server, store):
    def play(deals, spec="llm:local"):
        if store == "journal":
            return rank(spec, deals=deals, journal="j")
        return kozyri.league("l", {"model": spec, "random": "random"}, deals=deals, **TABLE)

    server.model = "big.gguf"
    play(1)
    server.listed = ["/models/big.gguf"]
    play(1)
    server.model, calls = "big.gguf-small.gguf", len(server.requests)
    server.listed = [server.model]
    with pytest.raises(kozyri.KozyriError, match=r"was big\.gguf.*now reports big.*small\.gguf"):
        play(1)
    assert len(server.requests) == calls
    server.listed = ["big.gguf", "small.gguf"]  # Now only a reply can tell.
    for _ in range(2):
        with pytest.raises(kozyri.KozyriError, match=r"small\.gguf.*service=second"):
            play(2)
    server.model = "big.gguf"
    assert not any("more than one" in warning for warning in play(2).warnings)
    server.model = "small.gguf"
    assert any(usage.calls for usage in play(2, "llm:local,service=second").usage.values())
    assert any("a mix" in warning for warning in play(3, "llm:local,models=any").warnings)


def test_model_at_another_service_is_another_member_of_a_league(server, monkeypatch):
    kozyri.league("l", ["llm:m", "random"], deals=1, **TABLE)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.address}/other")
    warning = kozyri.league("l", ["llm:m"]).warnings[0]
    assert "enters anew as llm:m #2" in warning
    board = kozyri.league("l", [f"llm:m,{warning.split()[-1][:-1]}"], remove=["llm:m #2"])
    assert (len(board.ranking), board.games_played) == (2, 0)


def test_service_that_routes_among_models_is_noted_and_goes_on(server):
    def routes(request):
        status, body = plays(request)
        return status, body | {"model": f"model-{len(server.requests)}"}

    server.usual = routes
    for deals in (1, 1, 2):
        assert any("a mix" in warning for warning in rank(deals=deals, journal="j").warnings)


def test_models_journal_and_league_of_release_0_4_go_on(server, capsys):
    shutil.copytree(DATA / "release-0.4" / "llm", "old")
    for limit in (100, 200):
        report = rank(f"llm:m,max_tokens={limit}", deals=1, journal="old/journal.sqlite")
        assert report.usage["model"].calls and not server.requests
    assert "does not say which service" in capsys.readouterr().err
    with contextlib.closing(sqlite3.connect("old/journal.sqlite")) as db:
        assert db.execute("SELECT DISTINCT token_limit FROM answers").fetchall() == [(100,)]
    board = kozyri.league("old/league", ["llm:m,service=lab"])
    assert (len(board.ranking), board.games_played) == (2, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_async_agent_may_ask_a_model_and_plays_on_after_a_fork():
    model = kozyri.load_agent("llm:m,timeout=20,retries=0", "svoi", 2, ranks=2)

    class Wrapper:
        async def move(self, turn):
            await asyncio.sleep(0)
            return model.move(turn)

    def play():
        agent = kozyri.load_agent(Wrapper, "svoi", 2, ranks=2)
        assert kozyri.ACTION_NAMES[agent.move(responding())] == "Ac"

    play()
    (child := multiprocessing.get_context("fork").Process(target=play)).start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
