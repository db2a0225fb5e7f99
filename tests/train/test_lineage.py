"""What checkpoints record of their training, and what a card makes of it."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors
from helpers import DATA, ROOT, SMALLEST, add_suite

import kozyri
from kozyri.agents.influences import cores_of, lineage_of
from kozyri.nn.checkpoint import Checkpoint
from kozyri.nn.lineage import Lineage

HUNTER = ROOT / "agents" / "panel" / "hunter-kryt.safetensors"


class Pupil(kozyri.Ppo):
    def setup(self):
        self.teachers = {"first": kozyri.load_agent("panel:hunter", "kryt")}


class Wrapper:
    def __init__(self):
        self.inner = kozyri.load_agent("counter")

    def act(self, observation):
        return self.inner.act(observation)

    def act_batch(self, observations, masks):
        return self.inner.act_batch(observations, masks)


def fit(out, opponents=(), **keys):
    pool = {"opponents": dict.fromkeys(["self", *opponents], 1)}
    return kozyri.fit(SMALLEST, out, pool=pool, progress=False, **keys)


def recorded(run):
    lineage = Checkpoint.load(run.checkpoints[-1]).lineage
    return {(each.role, each.name) for each in lineage.agents}, lineage.complete


def has_met(agent, other):
    met = {each.core for each in lineage_of(kozyri.load_agent(agent)).agents}
    return bool(met & cores_of(kozyri.load_agent(other, "kryt", usual=True)))


def test_opponents_and_rules_pass_through_parents_that_are_gone():
    first = fit("first", ["mix:1=greedy,1=level:4", "past"], rules={"hand_size": 6})
    met = {("opponent", "greedy"), ("opponent", "level:4")}
    assert recorded(first) == (met, True)

    with pytest.warns(UserWarning, match="other house rules"):
        second = fit("second", ["counter"], start_from=str(first.path.resolve()))
    shutil.rmtree("first")
    second = kozyri.fit(second, resume=True, total_moves=second.moves + 1)
    assert recorded(second) == (met | {("opponent", "counter"), ("parent", "first")}, True)
    assert "hand_size=6" in Checkpoint.load(second.checkpoints[-1]).lineage.rules

    with safetensors.safe_open(second.checkpoints[-1], "np") as file:
        assert Path.cwd().name not in file.metadata()["kozyri"]


def test_an_opponent_is_known_by_its_weights_and_passes_nothing_on():
    assert has_met("panel:hunter", "greedy")
    shutil.copy(HUNTER, "copy")
    run = fit("run", ["search:2:./copy"])
    assert has_met(run, "panel:hunter") and has_met(run, "search:16:panel:hunter")
    assert not has_met(run, "greedy") and not has_met(run, "panel:ppo")


@pytest.mark.parametrize("hidden", [[96, 96], [128, 96]])
def test_a_parent_is_known_whether_it_is_copied_or_grown(hidden):
    run = fit("run", start_from=str(HUNTER), ppo={"hidden": hidden, "encoding": "general"})
    assert has_met(run, "panel:hunter") and has_met(run, "greedy") and recorded(run)[1]


def test_users_code_may_use_anything_and_the_agents_that_it_holds_are_noted():
    pupil = fit("pupil", algorithm=Pupil)
    assert ("teacher", "panel:hunter") in recorded(pupil)[0] and has_met(pupil, "greedy")
    rival = fit("rival", [f"{__file__}:Wrapper"])
    assert recorded(rival) == ({("opponent", "Wrapper"), ("opponent", "counter")}, False)
    assert not recorded(pupil)[1]


def test_kickstarting_names_its_teachers():
    keys = {"algorithm": "kozyri.train.kickstart:Kickstart", "ppo": {"encoding": "general"}}
    run = fit("run", rules={"max_moves": 1000}, **keys)
    assert ("teacher", "champion:2") in recorded(run)[0] and has_met(run, "champion:2")


def test_a_trained_response_has_met_its_target():
    kozyri.exploit("counter", moves=1, deals=1, out="response.safetensors", max_moves=4)
    assert has_met("response.safetensors", "counter")


def test_a_lineage_is_plain_data():
    lineage = lineage_of(kozyri.load_agent("panel:hunter"))
    assert Lineage.from_dict(json.loads(json.dumps(lineage.to_dict()))) == lineage


def test_the_card_marks_what_was_met_in_every_form(monkeypatch):
    add_suite(monkeypatch, "tiny", "rules", games=2)
    tables = [{"players": 2, "rules": {"hand_size": [4, 6]}}]
    keys = {"tables": tables, "ppo": {"encoding": "general"}}
    card = kozyri.bench(fit("run", ["level:2"], **keys), "tiny", "kryt", 2)
    levels = tuple(o.agent for o in card.tables[0].opponents if o.agent.startswith("level"))
    assert [t.trained_on for t in card.tables] == [(*levels, "hand_size=6"), levels, levels]
    assert all(table.training_known for table in card.tables)
    plot = card.plot().axes[0]
    for text in (str(card), card._repr_html_(), card.to_latex(), plot.get_xlabel()):
        assert "* It trained on" in text and "known" not in text
    assert card.to_markdown().count("It trained on") == 3
    assert all(label.get_text().endswith("*") for label in plot.get_yticklabels())


@pytest.mark.filterwarnings("ignore:.*other house rules")
def test_the_card_tells_a_clean_training_from_an_unknown_one(monkeypatch, tiny_run):
    add_suite(monkeypatch, "tiny", "quick-1", games=2)
    old = DATA / "release-0.4" / "ppo"
    for agent, is_known in ((tiny_run, True), ("greedy", True), (old, False), (Wrapper, False)):
        card = kozyri.bench(agent, "tiny", "kryt", 2)
        assert (card.tables[0].trained_on, card.tables[0].training_known) == ((), is_known)
        for text in (str(card), card.to_markdown(), card.plot().axes[0].get_xlabel()):
            assert ("not known" in text) != is_known
