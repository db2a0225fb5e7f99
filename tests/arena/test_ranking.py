import csv
import dataclasses
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import first_legal

import kozyri
from kozyri.arena.plan import Chunk, Plan
from kozyri.arena.ranking import Ranking
from kozyri.arena.scores import ScoreSheet, losses, tally
from kozyri.engine.rules import Rules
from kozyri.engine.state import DRAW, LOSS, STATE, UNFINISHED
from kozyri.runner.job import Job


def test_loss_counts_a_draw_as_nothing_and_an_unfinished_game_as_its_share():
    states = np.zeros(3, STATE)
    states["outcome"], states["blamed"] = [LOSS, DRAW, UNFINISHED], [0b010, 0b011, 0b101]
    assert losses(states, 3).tolist() == [[0, 1, 0], [0, 0, 0], [0.5, 0, 0.5]]


def test_agent_against_itself_is_at_par_less_the_draws():
    (row,) = kozyri.rank(["greedy"], "svoi", vs="greedy", deals=300).ranking
    assert row.games == 1200
    assert row.draw_rate > 0
    assert row.loss_rate == pytest.approx((1 - row.draw_rate) / 4)
    assert row.loss_rate == pytest.approx(np.mean(row.by_seat))


def test_rates_match_the_recorded_games():
    report = kozyri.rank(["counter", "greedy"], ranks=4, deals=30, keep_losses=60)
    for row in report.ranking:
        records = report.lost_games[row.label]
        assert all(record.names[record.game().loser] == row.agent for record in records)
        assert row.loss_rate == pytest.approx(len(records) / 60 + row.unfinished_rate / 2)
        (other,) = {"counter", "greedy"} - {row.label}
        assert report.cross_play[row.label] == {
            other: pytest.approx(row.loss_rate),
            row.label: None,
        }


def test_series_passes_the_deal_to_the_loser():
    report = kozyri.rank(["greedy"], players=3, deals=12, series=12, keep_losses=12)
    games = [record.game() for record in report.lost_games["greedy"]]
    assert len({game.deck for game in games}) == len(games) > 8
    losers, dealers = [game.loser for game in games], [game.dealer for game in games]
    assert dealers == [2, *losers[:-1]]


@pytest.mark.parametrize("spec", ["greedy", "random"])
def test_two_copies_of_one_agent_tie(spec):
    report = kozyri.rank([spec, spec], deals=300, ranks=4)
    assert [row.agent for row in report.ranking] == [spec, spec]
    assert not report.gaps[0].distinct
    assert "cannot be told apart" in str(report)


def test_order_of_arguments_does_not_matter_but_the_seed_does():
    specs = ["random", "greedy", "counter", "ismcts:2", "random"]
    options = {"game": "svoi", "deals": 6, "ranks": 4, "max_moves": 60}
    assert kozyri.rank(specs, **options) == kozyri.rank(specs[::-1], **options)
    assert kozyri.rank(specs, **options).ranking != kozyri.rank(specs, seed=1, **options).ranking


DICE = """
import random
import numpy as np

class Dice:  # it takes no seed, and draws from a stream of its own and from the global one
    def __init__(self):
        self.own = random.Random(0)

    def act(self, observation):
        legal = observation["action_mask"].nonzero()[0]
        return self.own.choice([legal[0], np.random.choice(legal)])
"""


def test_workers_do_not_change_the_result(tiny_run):
    Path("dice.py").write_text(DICE)
    specs = ["ismcts:2", "dice.py:Dice", tiny_run]
    options = {"deals": 18, "keep_losses": 2}  # two chunks
    alone, shared = (kozyri.rank(specs, workers=workers, **options) for workers in (1, 2))
    assert (alone, alone.lost_games) == (shared, shared.lost_games)
    assert alone.checkpoints == {str(tiny_run): str(tiny_run.checkpoints[-1])}


def test_ctrl_c_reports_the_deals_completed(monkeypatch):
    real = Chunk.matches

    def matches(chunk):
        if chunk.samples.start:
            raise KeyboardInterrupt
        return real(chunk)

    monkeypatch.setattr(Chunk, "matches", matches)
    report = kozyri.rank(["counter", "greedy"], deals=100_000, ranks=3)
    assert report.interrupted
    assert "Interrupted" in report.warnings[0]
    assert report.ranking == kozyri.rank(["counter", "greedy"], deals=report.deals, ranks=3).ranking


def test_warnings_of_unfinished_games_and_cycles():
    assert "unfinished" in kozyri.rank(["random", "greedy"], deals=5, max_moves=20).warnings[0]

    names, sheet = ["paper", "rock", "scissors"], ScoreSheet(50, 3, 2)
    states = np.zeros(150, STATE)
    states["outcome"], states["blamed"] = LOSS, 0b10
    sheet.add(np.arange(150) // 3, np.tile([[0, 1], [1, 2], [2, 0]], (50, 1)), tally(states, 2))
    job, rules = Job(), Rules.of("kryt")
    plan = Plan(rules, [job.enter("greedy", rules)] * 3, names, 50, 0)
    with np.errstate(invalid="ignore"):
        assert (
            "cycle among paper, rock, scissors"
            in Ranking.of(job, plan, names, sheet.scores()).warnings[0]
        )


def test_names_stay_text_everywhere():
    class First:
        def act(self, observation):
            return first_legal(observation["action_mask"])

    name = '=1+1,"<script>x</script>$\\frac$ [red]\x1b[2J'
    report = kozyri.rank({name: First(), "greedy": "greedy"}, deals=3)
    report.save("out")
    page = Path("out/index.html").read_text()
    for html in (page, report._repr_html_()):
        assert "<script>" not in html
        assert "&lt;script&gt;" in html
        assert "\x1b" not in html
    escaped = "'" + name.replace("\x1b", "\\x1b")
    for file in ("ranking.csv", "cross_play.csv"):
        with Path("out", file).open(newline="") as stream:
            assert {row[0] for row in csv.reader(stream)} == {"agent", escaped, "greedy"}
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 2
    assert "[red]\\x1b[2J" in str(report)
    saved = json.loads(Path("out/ranking.json").read_text())
    assert [row["agent"] for row in saved["ranking"]] == report.to_dataframe()["agent"].tolist()


def test_the_command_in_a_report_reproduces_it(cli):
    report = kozyri.rank(["random"], "svoi", 2, vs="counter", deals=8, seed=3, series=2, ranks=3)
    assert cli(*shlex.split(report._command())[1:]).out.strip() == str(report)
    assert dataclasses.asdict(report.ranking[0])["games"] == 16
