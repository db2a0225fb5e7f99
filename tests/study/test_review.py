import dataclasses
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, positions, redealt

import kozyri
from kozyri.study import review as records
from kozyri.study.review import GameReview, Review
from kozyri.study.verdicts import appraise, judge
from kozyri.study.verdicts import verdict as verdict_on

pytestmark = pytest.mark.filterwarnings("ignore:.*other house rules")


def played(*table, seed=0, **rules):
    *_, game = positions(*table, seed, **rules)
    return game


def test_solver_marks_exactly_the_moves_that_lose_value():
    solver, marked = kozyri.load_agent("solver", "svoi", 2, ranks=2), 0
    for seed in range(20):
        record = kozyri.Record.of(played("svoi", 2, seed=seed, ranks=2))
        verdicts = kozyri.review(record, agent="solver").moves
        for verdict, game in zip(verdicts, record.positions(), strict=False):
            values = solver.action_values(game.observe())
            lost = np.nanmax(values) - values[kozyri.ACTION_NAMES.index(verdict.move)]
            assert (verdict.cost, verdict.blunder) == (lost / 2, lost > 0)
            assert values[kozyri.ACTION_NAMES.index(verdict.best)] == np.nanmax(values)
            marked += verdict.blunder
    assert marked > 10


def test_search_finds_a_thrown_game():
    game = kozyri.Game("svoi", 2, ranks=2, deck="Kc Ac Kd Ad Kh Ah Ks As")
    for move in ("Kc", "take", "Kh", "Ah", "Kc", "take"):  # Ks would have beaten Kc, and gone out
        game.play(move)
    last = kozyri.review(game).moves[-1]
    assert (last.number, last.seat, last.best, last.blunder) == (6, 0, "Ks", True)


def test_verdict_rests_on_what_the_mover_knew_and_noise_is_no_blunder():
    agent, rng, verdicts = (
        kozyri.load_agent("search:300:champion:1", "svoi", seed=0),
        random.Random(0),
        [],
    )
    champion, game = kozyri.load_agent("champion:1", "svoi", seed=0), kozyri.Game("svoi", seed=0)
    while not game.over and len(verdicts) < 40:
        move = kozyri.ACTION_NAMES[champion.move(game.turn())]
        one, other = (judge(agent, g.turn(), move) for g in (game, redealt(game, game.mover, rng)))
        assert one == other
        verdicts.append(one)
        game.play(move)
    noisy = [verdict for verdict in verdicts if 0 < verdict.cost < 2 * verdict.error]
    assert noisy
    assert all(verdict.close and not verdict.blunder for verdict in noisy)


def test_worst_moves_are_in_order_of_cost_and_none_is_too_close_to_call(monkeypatch):
    game, agent = played("svoi", 2, max_moves=5), kozyri.load_agent("search:1", "svoi", 2)
    turns = [each.turn() for each in [*kozyri.Record.of(game).positions()][:-1]]
    costs, errors = iter([0.3, 0.1, 0.01, 0.2, 0.15]), iter([0.2, 0.01, 0.001, 0.08, 0.01])

    def measure(*_):
        made = kozyri.ACTION_NAMES.index(turn.legal_moves[-1])
        return [0, made], np.array([0, -2 * next(costs)]), np.array([0, 2 * next(errors)])

    monkeypatch.setattr(agent, "measure", measure)
    moves = []
    for turn in turns:
        moves.append(verdict_on(turn, turn.legal_moves[-1], appraise(agent, turn)))
    result = Review((GameReview("it", kozyri.Record.of(game), moves),), "search", None, False)
    worst, _, every = str(result).partition("Players")
    found = re.findall(r"player_\d +(\d).* (\w+)$", worst, re.MULTILINE)
    assert found == [("4", "mistake"), ("5", "blunder"), ("2", "blunder")]
    assert every.count("too close to call") == 2


def test_moves_before_a_game_was_played_on_go_to_those_who_made_them(cli):
    record = kozyri.Record.of(played("kryt", 2, max_moves=6), ["you", "greedy"])
    dataclasses.replace(record, played_by=("level:6", "\x1b[2J")).save("game.json")
    assert kozyri.Record.load("game.json").played_by == ("level:6", "\x1b[2J")
    for command, line in (
        (["review", "--agent", "search:10"], r"level:6 +1 +\w\w "),
        (["replay"], "Move 1, level:6: "),
    ):
        shown = cli(*command, "game.json").out
        assert re.search(line, shown) and "\x1b" not in shown
    dataclasses.replace(record, played_by=("a",) * 7).save("game.json")
    assert "more names than there are moves" in cli("replay", "game.json", status=2).err


def test_command_writes_json_and_a_page_in_which_names_stay_text(cli):
    game = played("kryt", 2, ranks=3, max_moves=30)
    kozyri.Record.of(game, ["<script>$x^$", "\x1b[2J"]).save("game.json")
    options = "--agent", "search:100", "--json", "r.json", "--report", "site"
    shown = cli("review", "game.json", *options).out
    assert shown.index("Worst moves") < shown.index("Every move")
    assert "\x1b" not in shown
    moves = json.loads(Path("r.json").read_text())["moves"]
    assert [(m["number"], m["move"]) for m in moves] == list(enumerate(game.history, 1))
    assert all(0 <= m["cost"] <= 1 and (m["cost"] > 0) == (m["best"] != m["move"]) for m in moves)
    page = Path("site/index.html").read_text()
    assert "<script>" not in page
    assert all(f"data:image/{kind}" in page for kind in ("png", "svg"))
    cli("review", "game.json", *options, "--seat", 1)
    assert {m["seat"] for m in json.loads(Path("r.json").read_text())["moves"]} == {1}


def test_folder_of_saved_losses_gives_a_summary(cli):
    table = "--game", "svoi", "--players", 2, "--rule", "ranks=2"
    cli(
        "rank", "random", "greedy", *table, "--deals", 9, "--save-losses", "lost", "--max-losses", 2
    )
    Path("lost/notes.json").write_text("{}")
    shown = cli("review", "lost", "--agent", "solver", "--report", "site")
    assert all(word in shown.out for word in ("4 games", "Players", "greedy-2.json"))
    assert "notes.json" in shown.err


def test_ctrl_c_keeps_the_moves_reviewed(monkeypatch):
    def judge_once(agent, turn, move):
        if len(turn.history) == 5:
            raise KeyboardInterrupt
        return judge(agent, turn, move)

    monkeypatch.setattr(records, "judge", judge_once)
    result = kozyri.review(played("svoi", 4, max_moves=90), agent="search:10")
    assert (result.interrupted, len(result.moves)) == (True, 5)


def test_bad_input_names_the_cause(cli):
    for_kryt = ROOT / "agents" / "champions" / "1" / "kryt-2.safetensors"
    kozyri.Record.of(kozyri.Game("kryt")).save("empty.json")
    kozyri.Record.of(played("svoi", 4, max_moves=5)).save("svoi.json")
    Path("nothing").mkdir()
    for arguments, message in (
        (["empty.json"], "no moves"),
        (["nothing"], "no game records"),
        (["svoi.json", "--agent", for_kryt], "trained for kryt"),
        (["svoi.json", "--agent", "greedy"], "needs a network"),
        (["svoi.json", "--agent", "solver"], "two-player svoi"),
        (["svoi.json", "--seat", 4], "seat"),
        (["svoi.json", "--json", "svoi.json"], "already exists"),
    ):
        assert message in cli("review", *arguments, status=2).err


def test_work_for_a_move_does_not_grow_with_the_moves_before_it(monkeypatch):
    for whole_log in ("history", "faced"):
        monkeypatch.setattr(kozyri.Turn, whole_log, property(lambda _: pytest.fail("log read")))
    verdicts = kozyri.review(played("svoi", 2, max_moves=70), agent="search:1").moves
    assert [verdict.number for verdict in verdicts] == list(range(1, 71))
