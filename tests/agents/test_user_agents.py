import zipfile
from pathlib import Path

import pytest

import kozyri

SOURCE = """
import sys

class First:
    def act(self, observation):
        return observation["action_mask"].argmax()

class Told(First):
    def __init__(self, players, rules, seed, unrelated=1):
        assert (players, rules["max_moves"], type(seed)) == (3, 50, int)

def factory(**keywords):
    assert set(keywords) == {"game", "players", "rules", "seed"}
    return First()

class Vandal:
    def act(self, observation):
        observation["action_mask"][:] = 1
        return 36

class Crashes:
    def act(self, observation):
        return 1 / 0

class Exits:
    def act(self, observation):
        sys.exit(0)

class Fractional(First):
    def act(self, observation):
        return float(super().act(observation))

class BadBatch(First):
    def act_batch(self, observations, masks):
        return [-1] * len(masks)

class Mute:
    pass
"""


@pytest.fixture(autouse=True)
def source():
    Path("own_agents.py").write_text(SOURCE)


def test_every_way_of_naming_an_agent_gives_the_same_games():
    class First:
        def act(self, observation):
            return int(observation["action_mask"].argmax())

    agents = ["own_agents.py:First", "own_agents:Told", "own_agents.py:factory", First, First()]
    report = kozyri.rank(agents, "kryt", 3, vs="greedy", deals=5, max_moves=50)
    assert len(report.ranking) == 5
    assert len({row.by_seat for row in report.ranking}) == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Vandal", r"illegal action 36 \(take\)"),
        ("Crashes", r"ZeroDivisionError.*own_agents\.py, line"),
        ("Exits", "SystemExit"),
        ("Fractional", r"illegal action \d+\.0"),
        ("BadBatch", "illegal action -1"),
    ],
)
def test_a_bug_stops_the_run_and_names_agent_deal_and_position(name, cause):
    with pytest.raises(kozyri.AgentError, match=f"(?s)own_agents.py:{name}.*{cause}.*deal 0.*Pile"):
        kozyri.rank([f"own_agents.py:{name}", "greedy"], deals=3)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("absent.py:A", "no file absent.py"),
        ("absent_module:A", "ModuleNotFoundError"),
        ("own_agents.py:Frist", "has no 'Frist'"),
        ("own_agents.py", "name the class"),
        ("own_agents.py:Mute", "no method act"),
        ("own_agents.py:Told", "could not be built"),
    ],
)
def test_agent_that_cannot_be_loaded_says_why(spec, message):
    with pytest.raises(kozyri.KozyriError, match=message):
        kozyri.load_agent(spec)


def test_file_from_torch_save_is_called_that():
    with zipfile.ZipFile("plain.pt", "w") as archive:
        archive.writestr("plain/data.pkl", "")
    with pytest.raises(kozyri.KozyriError, match=r"written by torch\.save.*save_network"):
        kozyri.load_agent("plain.pt")


@pytest.mark.parametrize(
    "answer", ["“9d”", "[9d]", "(9d)", "_9d_", "9d,", "9\u202f♦", "«9D»", "\u200b9d\n", "\uff19d"]
)
def test_one_word_is_read_amid_any_punctuation(answer):
    game = kozyri.Game("kryt", seed=0)
    assert game.why_not(f"{answer} or 9h") is not None
    game.play(answer)
    assert game.history == ("9d",)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kozyri.rank(["greedy"], wokers=2), "rank has no argument 'wokers'.*'workers'"),
        (lambda: kozyri.league("l", ["greedy"], dals=2), "league has no argument.*'deals'"),
        (lambda: kozyri.load_agent("greedy", device="cpu"), "load_agent has no argument 'device'"),
        (lambda: kozyri.Game("kryt", deler=0), "Game has no argument.*'dealer'"),
        (lambda: kozyri.env("kryt", rendermode="ansi"), "env has no argument.*'render_mode'"),
        (lambda: kozyri.rank(["greedy"], max_move=2), "no house rule.*'max_moves'"),
        (lambda: kozyri.rank(["greedy"], rules={"wokers": 2}), "no house rule 'wokers'"),
        (lambda: kozyri.Game("svoi", hand_size=4), "no house rule.*belongs to kryt"),
    ],
)
def test_unknown_keyword_is_a_house_rule_only_if_it_looks_like_one(call, message):
    with pytest.raises(kozyri.KozyriError, match=message):
        call()
