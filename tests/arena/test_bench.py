"""The scorecard and its scale. `tests/agents/test_levels.py` holds the ladder itself."""

import dataclasses
import hashlib
import itertools
import json
import shlex
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, ROOT, add_suite

import kozyri
from kozyri.agents.specs import PANEL_NETWORKS
from kozyri.arena import suites
from kozyri.arena.panel import HIGHEST, LOWEST, Rating, Sums, load_panel
from kozyri.engine.rules import Rules
from kozyri.train.config.resolve import load_config

KRYT = Rules.of("kryt")
KEPT_OUT = {"hand_size=6", "ranks=5", "take=[2, 4, 'all']"}


class Paid:
    """It plays its first legal move, and counts the calls of all its copies."""

    identity, calls, fails_at = "paid-1", 0, None

    def move(self, turn):
        Paid.calls += 1
        if Paid.calls == Paid.fails_at:
            raise RuntimeError("the service is down")
        return turn.legal_moves[0]


class Restless:
    """Its moves depend on how many batches it has seen, imagined ones too."""

    identity, batches = "restless-1", 0

    def act(self, observation):
        return observation["action_mask"].argmax()

    def act_batch(self, observations, masks):
        self.batches += 1
        return masks.argmax(axis=1) if self.batches % 9 else 36 - masks[:, ::-1].argmax(axis=1)


@pytest.fixture(autouse=True)
def small_suites(monkeypatch):
    add_suite(monkeypatch, "tiny", "standard", games=4, exploit_games=2)
    add_suite(monkeypatch, "old", "quick-1", games=12)
    add_suite(monkeypatch, "paid", "llm", calls=1300)
    monkeypatch.setattr(Paid, "calls", 0)


def rate(rules, blames):
    """From the blame in each game against each level."""
    sums = {f"level:{n}": Sums(len(b), sum(b), sum(np.square(b))) for n, b in blames.items()}
    return load_panel(1).rating(rules, sums)


def test_each_level_rates_as_itself_against_any_levels():
    matrix = np.array(load_panel(1).scale[str(KRYT)])
    for level in range(1, 9):
        for met in ([*range(1, 9)], [max(level - 1, 1), level]):
            found = rate(KRYT, {n: [matrix[level - 1, n - 1]] * 50 for n in met})
            assert found.low < found.rating == pytest.approx(level) and found.rating < found.high


def test_each_level_rates_as_itself_against_the_panel_at_every_table():
    panel = load_panel(2)
    for rules in (*suites.find_suite("standard").tables, *suites.find_suite("rules").tables):
        for level, row in enumerate(panel.scale[str(rules)], 1):
            blames = {a: Sums(1, b, b * b) for a, b in zip(panel.opponents, row, strict=True)}
            assert panel.rating(rules, blames).rating == pytest.approx(level)


def test_the_reference_scores_are_in_the_order_of_their_own_games():
    found = load_panel(2).reference
    pairs = [(str(KRYT), "greedy", "counter")]
    pairs += [(f"{g}, 2 players", "champion:3", "search:100:champion:3") for g in ("kryt", "svoi")]
    for table, worse, better in pairs:
        assert Rating(*found[table][worse]).high < Rating(*found[table][better]).low


def test_ratings_go_on_beyond_the_ladder():
    ratings = [rate(KRYT, {4: [blame] * 9}).rating for blame in (1, 0.99, 0.5, 0.01, 0)]
    assert ratings == sorted(ratings) and ratings[1] < 1 and ratings[3] > 8
    assert (ratings[0], ratings[-1]) == (LOWEST, HIGHEST)


def test_the_interval_of_a_rating_holds_the_truth_19_times_in_20():
    random, chances = np.random.default_rng(0), load_panel(1).scale[str(KRYT)][3]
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
    assert (data["suite"], data["agent"], table["players"]) == ("tiny-2", "counter", 2)
    assert table["low"] < table["rating"] < table["high"] and "greedy" in table["reference"]
    opponents, exploit = table["opponents"], table["exploit"]
    assert [(o["agent"], o["games"]) for o in opponents] == [
        (name, 4) for name in load_panel(2).opponents
    ]
    losses = [each["loss_rate"] for each in opponents]
    assert table["loss_rate"] == pytest.approx(np.mean(losses)) and min(losses) < max(losses)
    assert table["worst"] in opponents and table["worst"]["loss_rate"] == max(losses)
    assert exploit["low"] <= exploit["blame"] <= exploit["high"] and exploit["games"] == 2
    assert exploit["method"] in shown and table["worst"]["agent"] in shown
    assert card.identity in shown and kozyri.__version__ in shown
    assert "svoi, 2 players &" in Path("out/tables.tex").read_text()
    cli(*words, "--report", "out")  # a report may replace an earlier one


def test_a_name_does_not_change_a_card_and_stays_text(tiny_run):
    copy = Path("&lt_$x$.safetensors")
    copy.write_bytes(tiny_run.checkpoints[-1].read_bytes())
    first, second = kozyri.bench(tiny_run, "old"), kozyri.bench(copy, "old")
    assert first.tables == second.tables and first.identity == second.identity
    assert [table.name for table in first.tables] == [str(KRYT)] and len(first.left_out) == 6
    assert "&amp;lt_" in second._repr_html_() and r"\&lt\_\$x\$" in second.to_latex()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["greedy", "--suite", "quick-3"], "unknown suite"),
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


def test_no_bundled_network_trains_on_the_rules_that_test_it():
    for game in ("kryt", "svoi"):
        for table in load_config(f"champion-{game}").mixture:
            assert table.hand_size != 6 and table.ranks != 5 and table.take != (2, 4, "all")
    for table in suites.find_suite("rules").tables:
        assert set(table.unusual) & KEPT_OUT == set(table.unusual) != set()
    for game, name in itertools.product(("kryt", "svoi"), PANEL_NETWORKS):
        lineage = kozyri.load_agent(name, game).lineage
        assert lineage.complete and lineage.rules and not lineage.rules & KEPT_OUT


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("version", "expected"), [(1, "477c947074ad7ce5"), (2, "20e4225dbb2f8a40")]
)
def test_the_suites_and_their_scale_never_change(version, expected):
    released = [s for s in suites.SUITES[:7] if s.version == version]
    plans = [(s.name, [*map(str, s.tables)], s.games, s.seed, s.calls) for s in released]
    assert digest((plans, load_panel(version)[:2])) == expected


def test_the_reference_scores_were_played_on_the_same_deals():
    (table,) = kozyri.bench("greedy", "llm").tables
    assert table.rating == pytest.approx(table.reference["greedy"].rating, abs=1e-4)


@pytest.mark.parametrize("game", ["kryt", "svoi"])
def test_the_panel_plays_as_it_always_did(game):
    """Its scripts and searches are as frozen as its weights. Another CPU may flip one move."""
    batch = kozyri.batch_env(game, players=2, num_envs=60, seed=0)
    step = batch.reset()
    for _ in range(10):
        step = batch.step(step.action_mask.argmax(axis=1))
    expected = json.loads((DATA / "panel-2.json").read_text())[game]
    for name in (*load_panel(2).opponents, "search:100:champion:3"):
        agent = kozyri.load_agent(name, game, 2, seed=0)
        moves = agent.act_batch(step.observation, step.action_mask)
        assert (moves != expected[name]).sum() <= 1, name
    files = sorted((ROOT / "agents" / "panel").glob(f"*-{game}.safetensors"))
    assert digest([zlib.crc32(file.read_bytes()) for file in files]) == expected["weights"]


def test_the_response_asks_the_agent_and_is_no_part_of_the_rating(monkeypatch):
    add_suite(monkeypatch, "two", "standard", games=2, exploit_games=2)
    add_suite(monkeypatch, "plain", "standard", games=2, exploit_games=0)
    sizes, answer = [], Restless.act_batch
    monkeypatch.setattr(Restless, "act_batch", lambda *a: sizes.append(len(a[1])) or answer(*a))
    agent = kozyri.mixture({Restless: 1, "greedy": 1})
    (plain,) = kozyri.bench(agent, "plain", "svoi", 2).tables
    assert max(sizes) <= 12
    (table,) = kozyri.bench(agent, "two", "svoi", 2).tables
    assert max(sizes) > 12 and table.exploit.games == 2
    assert plain == dataclasses.replace(table, exploit=None)


@pytest.mark.parametrize(("agent", "players"), [(Paid, 2), ("ismcts:2", 2), ("greedy", 3)])
def test_a_response_needs_two_players_and_quick_batches(monkeypatch, agent, players):
    add_suite(monkeypatch, "two", "standard", games=players)
    card = kozyri.bench(agent, "two", "svoi", players)
    assert card.to_dict()["tables"][0]["exploit"] is None and "search-1" not in str(card)


def test_the_manual_has_the_reference_scores():
    manual = (ROOT / "docs" / "benchmark.md").read_text("utf-8").partition("## Reference")[2]
    (short,) = map(str, suites.find_suite("llm").tables)
    current = load_panel(2).reference | {short: load_panel(1).reference[short]}
    for name, ratings in current.items():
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
        kozyri.bench(Picky, "old", "svoi")
    assert not Paid.calls

    def pair_only(players):
        return Picky(min(players, 3))

    card = kozyri.bench(pair_only, "old", "svoi")
    assert len(card.tables) == 1 and "svoi, 4 players (three is a crowd)" in str(card)
