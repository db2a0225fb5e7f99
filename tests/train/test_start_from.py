"""What a run takes from its parent."""

import re
import shlex
import shutil
import warnings

import pytest
from helpers import TINY

import kozyri
from kozyri.support.yaml_text import parse_assignments
from kozyri.train.config.parents import built_in_shape, find_parent
from kozyri.train.config.resolve import load_for_training

BRIEF = {"total_moves": 1, "evaluation.deals": 1, "ppo.games": 8, "ppo.steps": 4}


def parent_of(config):
    return find_parent(config, built_in_shape(config))


@pytest.mark.parametrize(
    ("name", "more", "generation", "encoding"),
    [
        ("kryt", {}, "2", "matchups"),
        ("svoi", {}, "3", "general"),
        ("svoi", {"players": 2}, "2", "matchups"),
        ("kryt", {"ppo.encoding": "general"}, "2", "general"),
        ("kryt", {"rules.hand_size": 6}, "3", "general"),
        ("kryt", {"start_from": "champion:1"}, "1", "matchups"),
        ("kryt", {"start_from": "champion:3"}, "3", "general"),
        ("kryt-dmc", {}, "2", "matchups"),
    ],
)
def test_bundled_config_takes_the_shape_that_a_champion_needs(name, more, generation, encoding):
    config = load_for_training(name, {"start_from": "champion", **more})
    parent = parent_of(config)
    assert (parent.path.parent.name, config.learner.encoding) == (generation, encoding)
    assert list(config.learner.hidden) == parent.architecture.args["hidden"]


def test_grown_network_plays_as_its_cold_parent_did():
    still = {"hidden": [260] * 4, "learning_rate": 0}
    run = kozyri.fit("kryt", start_from="champion", ppo=still, **BRIEF)
    turn = kozyri.Game("kryt", seed=1).turn()
    ours, theirs = (kozyri.load_agent(spec).assess(turn)[0] for spec in (run, "champion"))
    assert ours == pytest.approx(theirs, abs=1e-4)
    assert run.config.ppo.temperature == 0.3


def test_refusal_names_overrides_that_work():
    small = {"start_from": "champion:3", "ppo.hidden": [8], "ppo.encoding": "cards"}
    with pytest.raises(kozyri.KozyriError, match="cannot grow into; set ") as refusal:
        parent_of(load_for_training("kryt", small))
    advice = parse_assignments(shlex.split(re.split("; set ", str(refusal.value))[1]))
    assert advice == {"ppo.encoding": "general", "ppo.hidden": [384, 256, 256]}
    assert parent_of(load_for_training("kryt", small | advice))


def test_other_generation_of_champion_is_named_when_it_stands_in():
    old = {"start_from": "champion", "ppo.encoding": "cards", "ppo.hidden": [512] * 4}
    with pytest.warns(UserWarning, match="starts from champion:1"):
        assert parent_of(load_for_training("kryt", old)).path.parent.name == "1"


def test_same_command_resumes_when_the_parent_has_gone():
    shape = {"network": "gru", "hidden": [8], "network_args": {"memory_size": 4}}
    kozyri.fit("kryt", "parent", ppo={**shape, "temperature": 0.5}, **BRIEF)
    run = kozyri.fit("kryt", "child", start_from="parent", **BRIEF)
    assert run.config.ppo == kozyri.Run("parent").config.ppo
    shutil.rmtree("parent")
    longer = BRIEF | {"total_moves": run.moves + 1}
    kozyri.fit("kryt", "child", start_from="parent", resume=True, **longer)
    assert len(run.checkpoints) == 2


@pytest.mark.parametrize("game", ["kryt", "svoi"])
def test_other_house_rules_are_told_from_another_table_size(game):
    parent = kozyri.fit(TINY, game=game, players=2, total_moves=1)
    larger = {"game": game, "players": 3, "start_from": parent, "start_players": 2}
    with warnings.catch_warnings(action="error"):
        parent_of(load_for_training(TINY, larger))
    with pytest.warns(UserWarning, match="other house rules"):
        parent_of(load_for_training(TINY, larger | {"rules.max_moves": 1000}))


def test_parent_may_be_from_any_table_of_a_mixture(tiny_run):
    mixture = {"tables": [{"players": 3}, {"players": 2}], "ppo.encoding": "general"}
    with warnings.catch_warnings(action="error"):
        assert parent_of(load_for_training(TINY, {"start_from": tiny_run, **mixture}))
