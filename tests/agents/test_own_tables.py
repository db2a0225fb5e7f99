"""What a command is not told about its table, it takes from the checkpoints."""

import json
import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pytest

import kozyri
from kozyri.engine.rules import Rules
from kozyri.nn.architecture import built_in_architecture
from kozyri.nn.checkpoint import save_checkpoint
from kozyri.nn.network import Network
from kozyri.play.web.offer import Offer
from kozyri.play.web.playing import new_series

HOUSE = {"ranks": 3, "take": [2, 4, "all"], "max_moves": 30}
HOME = Rules.of("kryt", 3, **HOUSE)


def saved(name, first, *others, encoding="cards"):
    network = Network(built_in_architecture("mlp", {}, encoding, [8]), first.players)
    save_checkpoint(Path(file := f"{name}.safetensors"), network, first, 1, others)
    return file


def table_of(*agents, **named):
    return kozyri.rank(agents, deals=1, **named).rules


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["cards", "general"])
def test_every_function_plays_at_the_checkpoints_table(encoding):
    file = saved("a", HOME, encoding=encoding)
    loaded, search = kozyri.load_agent(file), kozyri.load_agent(f"search:2:{file}")
    champion = kozyri.load_agent("champion:3")
    for agent in (file, f"search:2:{file}", loaded, search):
        assert table_of("champion", "level:2", champion, agent) == HOME
    found = [
        loaded,
        kozyri.rank(["greedy"], vs=file, deals=1),
        kozyri.league("league", ["champion", file], deals=1),
        kozyri.collect([file], "kryt", games=1, out="games.parquet"),
        kozyri.compare({"a": [file], "b": ["greedy"]}, players=3, deals=2),
        kozyri.exploit(file, method="search", budget=2, deals=1),
        new_series(Offer([file], False), {"game": "kryt", "seats": [None, file, "greedy"]}),
    ]
    assert {each.rules for each in found} == {HOME}


@pytest.mark.parametrize("encoding", ["cards", "general"])
def test_what_is_named_changes_alone_and_the_result_says_so(encoding, cli):
    file = saved("a", HOME, encoding=encoding)
    for words, house in {
        "--rule max_moves=20": {**HOUSE, "max_moves": 20},
        "--rule usual --rule max_moves=20": {"max_moves": 20},
    }.items():
        cli("rank", file, "greedy", "--deals", 1, "--json", "out.json", *words.split())
        result = json.loads(Path("out.json").read_text())
        assert Rules.from_dict(result) == Rules.of("kryt", 3, **house)
        assert "trained under other house rules" in " ".join(result["warnings"])
    with pytest.warns(UserWarning, match="other house rules"):
        assert kozyri.load_agent(file, usual=True).rules == Rules.of("kryt", 3)
    assert str(HOME) in cli("play", "--vs", file, "--plain", stdin="quit\n").out


def test_disagreement_is_refused_with_options_that_settle_it(cli):
    other = Rules.of("kryt", 3, max_moves=30, hand_size=2)
    files = saved("a", HOME), saved("b", other)
    error = cli("league", "league", *files, status=2).err
    assert not Path("league").exists()
    for options, table in zip(re.findall(r"write (.*?) \(in", error), (HOME, other), strict=True):
        assert str(table) in cli("rank", *files, "--deals", 1, *shlex.split(options)).out
    for table in Rules.of("svoi", 3), Rules.of("kryt", 2):
        with pytest.raises(kozyri.KozyriError, match="cannot meet"):
            table_of(files[0], saved("c", table))


def test_runs_on_many_tables_meet_at_the_first_that_they_share():
    small, large = (Rules.of("kryt", n, ranks=n + 1, max_moves=20) for n in (2, 4))
    mixed = saved("mixed", small, HOME, large, encoding="general")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert table_of(mixed, "greedy") == small
        assert table_of(mixed, saved("a", HOME)) == HOME
        assert table_of(mixed, "greedy", players=4, max_moves=9).ranks == large.ranks
        assert table_of(mixed, "greedy", players=11, max_moves=9).ranks == 9


@pytest.mark.filterwarnings("ignore:.*other house rules")
@pytest.mark.parametrize("spec", ["counter", "level:7", "champion:2", "search:8:champion:2"])
def test_loaded_agent_plays_by_the_rules_of_the_table_that_it_is_at(spec):
    game = kozyri.Game("kryt", seed=3, **HOUSE)
    away, home = kozyri.load_agent(spec, seed=0), kozyri.load_agent(spec, seed=0, **HOUSE)
    np.testing.assert_equal(away.assess(game.turn()), home.assess(game.turn()))
    agents = away, home, lambda seed: kozyri.load_agent(spec, seed=seed)
    found = [kozyri.rank({"a": agent}, vs="greedy", deals=8, **HOUSE) for agent in agents]
    assert len({report.ranking[0].loss_rate for report in found}) == 1
    assert table_of(home, "greedy") == game.rules
    with pytest.raises(kozyri.KozyriError, match="not in that deck"):
        home.act(kozyri.Game("kryt", seed=0).observe())
