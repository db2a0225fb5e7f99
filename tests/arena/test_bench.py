"""The scorecard and its scale. `tests/agents/test_levels.py` holds the ladder itself."""

import dataclasses
import hashlib
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT

import kozyri
from kozyri.arena import suites
from kozyri.arena import suites as scale
from kozyri.arena.scorecard import REFERENCE_FILE
from kozyri.arena.suites import rate
from kozyri.engine.rules import Rules
from kozyri.train.config.resolve import load_config

KRYT = Rules.of("kryt")


class Paid:
    """It plays its first legal move, and counts the calls of all its copies."""

    identity, calls, fails_at = "paid-1", 0, None

    def move(self, turn):
        Paid.calls += 1
        if Paid.calls == Paid.fails_at:
            raise RuntimeError("the service is down")
        return turn.legal_moves[0]


@pytest.fixture(autouse=True)
def small_suites(monkeypatch):
    """Two more suites, which play as `quick` and `llm` do, but briefly."""
    tiny = dataclasses.replace(suites.SUITES["quick"], name="tiny-1", games=12)
    paid = dataclasses.replace(suites.SUITES["llm"], name="paid-1", calls=1300)
    monkeypatch.setitem(suites.SUITES, "tiny", tiny)
    monkeypatch.setitem(suites.SUITES, "paid", paid)
    monkeypatch.setattr(Paid, "calls", 0)


def test_each_level_rates_as_itself_against_any_levels():
    matrix = scale._scales()[str(KRYT)]
    for level in range(1, 9):
        for met in ([*range(1, 9)], [max(level - 1, 1), level]):
            found = rate(KRYT, {n: [matrix[level - 1, n - 1]] * 50 for n in met})
            assert found.low < found.rating == pytest.approx(level) and found.rating < found.high


def test_ratings_go_on_beyond_the_ladder():
    ratings = [rate(KRYT, {4: [blame] * 9}).rating for blame in (1, 0.99, 0.5, 0.01, 0)]
    assert ratings == sorted(ratings) and ratings[1] < 1 and ratings[3] > 8
    assert (ratings[0], ratings[-1]) == (scale.LOWEST, scale.HIGHEST)
    assert rate(Rules.of("kryt", 9), {4: [0.5]}) is rate(KRYT, {4: []}) is None


def test_the_interval_of_a_rating_holds_the_truth_19_times_in_20():
    random, chances = np.random.default_rng(0), scale._scales()[str(KRYT)][3]
    found = [
        rate(KRYT, {n: random.random(30) < chance for n, chance in enumerate(chances, 1)})
        for _ in range(400)
    ]
    assert 0.92 < np.mean([each.low <= 4 <= each.high for each in found]) < 0.99


def test_a_card_is_the_same_on_any_number_of_workers_and_its_command_repeats_it(cli):
    card = kozyri.bench("counter", "tiny", "svoi", 2)
    words = shlex.split(card.command)[1:]
    shown = cli(*words, "--workers", 2, "--json", "card.json", "--report", "out").out
    data = json.loads(Path("card.json").read_text())
    assert data == card.to_dict() == json.loads(Path("out/card.json").read_text())

    (table,) = data["tables"]
    assert (data["suite"], data["agent"], table["players"]) == ("tiny-1", "counter", 2)
    assert table["low"] < table["rating"] < table["high"] and "greedy" in table["reference"]
    assert [(o["agent"], o["games"]) for o in table["opponents"]] == [
        (f"level:{n}", 12) for n in range(1, 9)
    ]
    assert table["opponents"][0]["loss_rate"] < 0.5 < table["opponents"][-1]["loss_rate"]
    assert card.identity in shown and kozyri.__version__ in shown
    assert "svoi, 2 players &" in Path("out/tables.tex").read_text()
    cli(*words, "--report", "out")  # a report may replace an earlier one


def test_a_name_does_not_change_a_card_and_stays_text(tiny_run):
    copy = Path("&lt_$x$.safetensors")
    copy.write_bytes(tiny_run.checkpoints[-1].read_bytes())
    first, second = kozyri.bench(tiny_run, "tiny"), kozyri.bench(copy, "tiny")
    assert first.tables == second.tables and first.identity == second.identity
    assert [table.name for table in first.tables] == [str(KRYT)] and len(first.left_out) == 6
    assert "&amp;lt_" in second._repr_html_() and r"\&lt\_\$x\$" in second.to_latex()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["greedy", "--suite", "quick-2"], "unknown suite"),
        (["greedy", "--players", "9"], "has no such table"),
        (["level:9"], "level:1 to level:8"),
        (["solver", "--game", "kryt"], "solver"),
    ],
)
def test_mistakes_are_named(cli, arguments, message):
    assert message in cli("bench", *arguments, status=2).err


def test_a_paid_agent_stays_within_the_calls_and_goes_on_from_its_journal(monkeypatch):
    whole = kozyri.bench(Paid, "paid")
    spent = Paid.calls
    assert 1300 - 300 < spent == whole.usage.calls <= 1300 and not whole.interrupted
    (table,) = whole.tables
    most_met = max(table.opponents, key=lambda each: each.games)
    assert abs(int(most_met.agent[-1]) - np.clip(table.rating, 1, 8)) < 1.5

    Paid.calls = 0
    part = kozyri.bench(Paid, "paid", journal="journal", max_calls=500)
    assert part.out_of_calls and "incomplete" in str(part) and Paid.calls == 500
    monkeypatch.setattr(Paid, "fails_at", 800)
    with pytest.raises(kozyri.AgentError, match="service is down") as failure:
        kozyri.bench(Paid, "paid", journal="journal")
    assert failure.value.report.interrupted
    assert kozyri.bench(Paid, "paid", journal="journal", concurrency=4) == whole
    assert Paid.calls == spent + 1


def test_no_champion_trains_on_the_rules_that_test_it():
    for game in ("kryt", "svoi"):
        for table in load_config(f"champion-{game}").mixture:
            assert table.hand_size != 6 and table.ranks != 5 and table.take != (2, 4, "all")
    for table in suites.SUITES["rules"].tables:
        assert table.hand_size == 6 or table.ranks == 5 or table.take == (2, 4, "all")


def test_the_suites_and_their_scale_never_change():
    released = [suites.find_suite(f"{name}-1") for name in ("standard", "quick", "rules", "llm")]
    scales = [scale._scales()[str(table)].tolist() for suite in released for table in suite.tables]
    assert hashlib.sha256(repr((released, scales)).encode()).hexdigest()[:16] == "0d4e81f2ed5256c7"

    # The reference scores were played on the same deals, and by the same levels.
    (table,) = kozyri.bench("greedy", "llm").tables
    assert table.rating == pytest.approx(table.reference["greedy"].rating, abs=1e-4)


def test_the_manual_has_the_reference_scores():
    manual = (ROOT / "docs" / "benchmark.md").read_text("utf-8")
    for name, ratings in json.loads(REFERENCE_FILE.read_bytes()).items():
        row = next(line for line in manual.splitlines() if line.startswith(f"| {name} |"))
        assert row.replace("|", " ").split()[-len(ratings) :] == [
            f"{rating:.1f}" for rating, _, _ in ratings.values()
        ]


def test_a_bug_in_a_constructor_stops_it_and_a_table_can_be_declined():
    class Picky(Paid):
        def __init__(self, players):
            if players == 3:
                raise NotImplementedError("three is a crowd")
            self.weight = {2: 1}[players]

    with pytest.raises(
        kozyri.AgentError, match=r"(?s)KeyError: 4 .*test_bench.py, line.*4 players"
    ):
        kozyri.bench(Picky, "tiny", "svoi")
    assert not Paid.calls

    def pair_only(players):
        return Picky(min(players, 3))

    card = kozyri.bench(pair_only, "tiny", "svoi")
    assert len(card.tables) == 1 and "svoi, 4 players (three is a crowd)" in str(card)
