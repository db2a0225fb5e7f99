import dataclasses
import random
import threading

import numpy as np
import pytest

import kozyri
from kozyri.agents.bytecode import code_of
from kozyri.agents.identity import caveat, identity_of


def who(spec, name="", **table):
    return identity_of(kozyri.load_agent(spec, **table), name)


@dataclasses.dataclass
class Settings:
    pick: int = 0


class Picker:
    def __init__(self, choose=lambda turn: 0):
        self.choose, self.calls = choose, 0

    def move(self, turn):
        self.calls += 1
        return turn.legal_moves[self.choose(turn)]


def test_settings_count_wherever_they_are_kept_and_however_late_they_show():
    settings, likes = Settings(-1), {"take"}
    choices = [
        lambda turn: 0,
        lambda turn: settings.pick,
        lambda turn: -(turn.legal_moves[-1] in likes),
        lambda turn: -(not turn.position.stock_size),
        lambda turn: -(len(turn.history) > 100),
        lambda turn: -(turn.seat == 1),
        lambda turn: -(turn.legal_moves[0] == "Qd"),
        lambda turn: -(turn.memory.setdefault("first", turn.legal_moves[0])[1] == "c"),
    ]
    assert len({who(Picker(choose)) for choose in choices}) == len(choices)


def test_identity_is_that_of_the_moves_alone_and_never_changes():
    class Other:
        def act(self, observation):
            return observation["action_mask"].argmax()

    # Leagues and journals store these.
    assert who(Picker) == who(Picker(), seed=5) == who(Other) == "moves:ebb2f29122abbf8d97003ffa"
    assert who("champion:2") == "weights:6c99a2cf58b617bf267a7b59"


def test_asking_disturbs_nothing():
    class Drawing(Picker):
        def reseed(self, seed):
            self.own = random.Random(seed)

        def move(self, turn):
            self.calls += 1
            return turn.legal_moves[self.own.randrange(2) * random.randrange(2) - 1]

    for agent in (kozyri.load_agent("random", seed=1), kozyri.load_agent(mine := Drawing())):

        def streams(agent=agent):
            return agent.random.bit_generator.state, mine.own.getstate(), random.getstate()

        before = streams()
        assert identity_of(agent).startswith("moves:")
        assert (streams(), mine.calls) == (before, 0)


def test_declared_and_costly_agents_are_never_asked(monkeypatch):
    class Paid:
        identity = "model-2"

        def move(self, turn):
            raise AssertionError

    monkeypatch.setattr("kozyri.agents.identity.probe", None)
    assert who(Paid) == "declared:model-2"
    specs = "search:50", "search:51", "search:50:champion:1", "ismcts", "ismcts:999", "champion"
    assert len({*map(who, specs)}) == len(specs)


def test_attribute_of_that_name_for_another_use_declares_nothing():
    (agent := Picker()).identity, agent.lock = np.eye(3), threading.Lock()
    assert who(agent) == who(Picker)


@pytest.mark.parametrize("share", [1, 0.05])
def test_agent_that_does_not_repeat_is_known_by_its_name_with_a_warning(share):
    own, calls = random.Random(0), []
    agent = Picker(lambda turn: calls.append(1) or -(own.random() < share / 2))
    first = who(agent, "a")
    assert len(calls) < 50 or share < 1
    assert first == who(agent, "a") != who(agent, "b")
    assert "does not repeat" in caveat("a", first)
    assert caveat("a", who(Picker)) is None


def test_agent_that_does_not_repeat_is_still_known_by_the_network_that_it_uses():
    def wrapping(spec):
        network = kozyri.load_agent(spec)

        class Wrapper:
            def move(self, turn):
                return network.move(turn)

        return who(Wrapper)

    assert wrapping("champion:1") == wrapping("champion:1") != wrapping("champion:2")


def test_probabilities_count_but_their_rounding_does_not():
    class Soft:
        def __init__(self, lean, error=0.0):
            self.lean, self.error = lean, error

        def act(self, observation):
            return observation["action_mask"].argmax()

        def probabilities(self, observations, masks):
            weights = masks * (1 + self.lean * np.arange(37))
            errors = np.random.default_rng(0).normal(0, self.error, masks.shape)
            return weights / weights.sum(axis=1, keepdims=True) * (1 + errors)

    assert who(Soft(0.1)) == who(Soft(0.1, error=1e-6)) != who(Soft(0.15))


def test_failure_names_its_position():
    with pytest.raises(kozyri.AgentError, match=r"(?s)IndexError.*trial games.*player_0 to"):
        who(Picker(lambda turn: 99))


SOURCE = """
SCALE, runs = 2, 0

def helper(x):
    return x * SCALE

class Base:
    def step(self, x):
        return x + 1

class Mine(Base):
    floor = 0

    @staticmethod
    def forward(x, shift=1):
        global runs
        runs += 1
        y = helper(x)
        return [max(y, shift) for _ in range(3)]
"""


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("global runs", '"""Words."""\n        # More.\n\n        global runs', True),
        ("y = helper(x)\n        return [", "y = helper(x)\n\n        return [", True),
        ("class Base:", "class Unused: ...\nclass Base:", True),
        ("= 2, 0", "= 2, 7", True),
        ("= 2, 0", "= 3, 0", False),
        ("x * SCALE", "x / SCALE", False),
        ("x + 1", "x + 2", False),
        ("floor = 0", "floor = 1", False),
        ("shift=1", "shift=2", False),
        ("max(", "min(", False),
    ],
)
def test_code_is_what_the_class_uses(old, new, same):
    def digest(source):
        exec(source, names := {"__name__": "mine"})
        return code_of(names["Mine"])

    assert old in SOURCE
    assert (digest(SOURCE) == digest(SOURCE.replace(old, new))) == same
