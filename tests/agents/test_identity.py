import dataclasses
import functools
import random
import threading
from pathlib import Path

import numpy as np
import pytest

import kozyri
from kozyri.agents.identity import earlier_identities, identity_of, without_source


def who(spec, **table):
    return identity_of(kozyri.load_agent(spec, **table))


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


def test_agents_that_move_alike_differ_by_their_source_and_values():
    class Other:
        def act(self, observation):
            return observation["action_mask"].argmax()

    used, rare = Picker(), Picker()
    rare.settings = Settings(7)
    kozyri.rank([used], vs="greedy", deals=1, max_moves=9)
    assert who(Picker) == who(Picker(), seed=5) == who(used)
    found = {*map(who, (Picker, Other, rare))}
    assert len(found) == 3
    # Leagues and journals store these.
    assert {*map(without_source, found)} == {"moves:ebb2f29122abbf8d97003ffa"}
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

    assert without_source(who(Paid)) == "declared:model-2"
    specs = "search:50", "search:51", "search:50:champion:1", "ismcts", "ismcts:999", "champion"
    assert len({*map(who, specs)}) == len(specs)


def test_attribute_of_that_name_for_another_use_declares_nothing():
    (agent := Picker()).identity, agent.lock = np.eye(3), threading.Lock()
    assert without_source(who(agent)) == without_source(who(Picker))


class Remote:
    identity = "v1"

    def __init__(self, model="a"):
        self.model, self.calls, self.said = model, 0, [model]

    def use(self, model):
        self.model = model

    def move(self, turn):
        self.calls += 1
        self.said.append(turn.seat)
        return turn.legal_moves[0]


def test_declared_identity_speaks_for_its_own_class_alone():
    class Child(Remote): ...

    class Stranger:
        identity, move = "v1", Remote.move

    class Wrapper:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

    agents = Remote("a"), Remote("b"), Child, Stranger, Wrapper(Remote()), Wrapper(Remote("b"))
    agents += functools.partial(Remote, "c"), lambda: Remote("d")
    assert len({*map(who, agents)}) == len(agents)
    assert who(Remote("b")) == who(lambda: Remote("b"))

    first, second = Remote("port 1"), Remote("port 2")
    first.identity = second.identity = "v1"
    assert who(first) == who(second)


def test_journal_refuses_two_classes_with_one_name_and_identity():
    def class_for(pick):
        class Made:
            identity = "v1"

            def move(self, turn):
                return turn.legal_moves[pick]

        return Made

    with pytest.raises(kozyri.KozyriError, match="an identity of its own"):
        kozyri.rank([class_for(0), class_for(-1)], deals=1, journal="j")


PAID = """
class Paid:
    identity = "v1"

    def __init__(self):
        self.timeout = 1

    def move(self, turn):
        return turn.legal_moves[0]

class Child(Paid):
    def move(self, turn):
        return turn.legal_moves[-1]
"""


def test_edit_keeps_a_declared_identity_but_not_an_inherited_one():
    Path("paid.py").write_text(PAID)
    Path("other.py").write_text(PAID)
    paid, child = who("paid.py:Paid"), who("paid.py:Child")
    assert who("other.py:Paid") != paid
    Path("paid.py").write_text(PAID.replace("= 1", "= 2").replace("[0]", "[-1]"))
    assert who("paid.py:Paid") == paid
    assert who("paid.py:Child") != child and child.startswith("moves:")


def test_subclass_gets_neither_the_journal_nor_the_rating_of_its_parent():
    Path("paid.py").write_text(PAID)
    table = {"deals": 4, "ranks": 4, "max_moves": 30}
    kozyri.rank(["paid.py:Paid"], vs="greedy", journal="j", **table)
    alone = kozyri.rank(["paid.py:Child"], vs="greedy", **table)
    kept = kozyri.rank(["paid.py:Child"], vs="greedy", journal="j", **table)
    assert kept.ranking == alone.ranking
    assert len(kozyri.league("l", ["paid.py:Paid", "paid.py:Child"], **table).ranking) == 2


def test_agent_with_a_generator_of_its_own_is_seeded_for_the_trial():
    class Own:
        def __init__(self):
            self.random = np.random.default_rng()

        def move(self, turn):
            return turn.legal_moves[-(self.random.random() < float(Path("share").read_text()))]

    def with_share(share):
        Path("share").write_text(share)
        return who(Own)

    assert with_share("0.5") == with_share("0.5") != with_share("0.9")


DICE = """
import secrets

class Dice:
    def move(self, turn):
        return secrets.choice(turn.legal_moves)
"""


def test_agent_that_does_not_repeat_is_never_taken_for_an_earlier_one():
    Path("dice.py").write_text(DICE)
    table = {"deals": 1, "max_moves": 9}
    with pytest.raises(kozyri.KozyriError, match=r"does not repeat.*identity = "):
        kozyri.rank(["dice.py:Dice"], vs="greedy", journal="j", **table)
    kozyri.league("l", ["greedy", "dice.py:Dice"], **table)
    board = kozyri.league("l", ["dice.py:Dice"])
    assert len(board.ranking) == 3 and "cannot know it again" in board.warnings[0]
    agent = kozyri.load_agent("dice.py:Dice")
    earlier = earlier_identities(agent, "dice", identity_of(agent))
    assert "unrepeatable:b2237cdc20642cf7a48b4d7e" in earlier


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

    same, rounded, other = map(without_source, map(who, (Soft(0.1), Soft(0.1, 1e-6), Soft(0.15))))
    assert same == rounded != other


def test_failure_names_its_position():
    with pytest.raises(kozyri.AgentError, match=r"(?s)IndexError.*trial games.*player_0 to"):
        who(Picker(lambda turn: 99))
