"""The saver puts state back exactly, refuses it by name, and lets files name no other code."""

import collections
import dataclasses
import enum
import functools
import itertools
import json
import random
import sys
import threading
import types
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import run_python

import kozyri
from kozyri.support.saver import Saver, UnsavableError

Step = collections.namedtuple("Step", "slot reward")


class Phase(enum.Enum):
    EARLY, LATE = range(2)


@dataclasses.dataclass(slots=True, frozen=True)
class Slotted:
    items: list


class Ledger(dict):
    def __init__(self, owner):
        self.owner = owner


class Stream:
    """Only its state dict can save it."""

    def __init__(self):
        self.load_state_dict({"seen": []})

    def __call__(self):
        self.seen.append(next(self.numbers))
        return sum(self.seen)

    def state_dict(self):
        return {"seen": self.seen}

    def load_state_dict(self, state):
        self.seen = getattr(self, "seen", [])
        self.seen.clear()
        self.seen.extend(state["seen"])
        self.numbers = (n for n in itertools.count(len(self.seen)))


def counter():
    calls = 0

    def tick():
        nonlocal calls
        return (calls := calls + 1)

    return tick


def growing(items, read=len):
    return lambda: (items.append(1), read(items))[1]


def aliased():
    array = np.zeros((2, 3), np.float32)
    row, tensor = array[1], torch.from_numpy(array).T
    return lambda: (row.__iadd__(1), tensor.sum().item(), tensor.stride())[1:]


def trained():
    module = torch.nn.GRU(2, 2)
    module.seen = []
    optimizer = torch.optim.Adam(module.parameters())
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.5**step)

    def step():
        module(torch.ones(1, 2))[0].sum().backward()  # The gradient accumulates.
        optimizer.step()
        schedule.step()
        module.seen.append(module.weight_hh_l0.sum().item())
        return [*module.seen]

    return step


def teacher():
    agent, turn = kozyri.load_agent("random", seed=0), kozyri.Game("kryt", seed=0).turn()
    seen = agent._one(turn)
    return lambda: [agent.act_batch(*seen).item() for _ in range(9)]


def searching():
    batches = [kozyri.GameBatch.deal("kryt", size=2, seed=0)]

    def step():
        batches.append(games := batches[-1][[1, 0]])
        games.step(games.action_mask.argmax(axis=1))
        return games.observation.tolist()

    return step


# Each makes a function whose answer depends on the calls before.
KINDS = {
    "closure": counter,
    "wrapped closure": lambda: torch.no_grad()(counter()),
    "state dict": Stream,
    "bound method": lambda: Stream().__call__,
    "partial": lambda: functools.partial(lambda tick: tick(), counter()),
    "slots": lambda: (lambda box: lambda: (box.items.append(1), repr(box)))(Slotted([])),
    "deque": lambda: growing(collections.deque([7, 8, 9], maxlen=4), lambda items: sum(items)),
    "numpy": lambda: np.random.default_rng(0).random,
    "spawn": lambda: (lambda g: lambda: g.spawn(1)[0].random())(np.random.default_rng(0)),
    "random": lambda: random.Random(0).random,
    "torch": lambda: (lambda g: lambda: torch.rand((), generator=g))(torch.Generator()),
    "views": aliased,
    "training": trained,
    "agent": teacher,
    "games": searching,
}


class Holder:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def knows(self):
        return Step, Phase, Ledger, Slotted, Stream


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("error")
def test_state_goes_on_exactly(kind):
    one, other = (Holder(next=KINDS[kind]()) for _ in range(2))
    saver, loader = Saver(one), Saver(other)
    one.next(), one.next()
    loader.load(saver.save())
    assert [other.next(), other.next()] == [one.next(), one.next()]


def test_what_is_made_later_is_built_again():
    one, other = Holder(), Holder()
    saver, loader = Saver(one), Saver(other)
    one.stream, one.gru, one.array = Stream(), torch.nn.GRU(2, 2), np.zeros((2, 3), np.float32)
    one.own, one.view = torch.optim.Adam(one.gru.parameters()), torch.from_numpy(one.array[1])
    one.draws = np.random.default_rng(1), random.Random(1), torch.Generator().manual_seed(1)

    def step(each):
        each.gru(torch.ones(2, 2))[0].sum().backward()
        each.own.step()
        each.view += torch.rand((), generator=each.draws[2]) + each.draws[0].random()
        return each.stream(), each.array.sum() + each.draws[1].random(), each.gru.bias_hh_l0.sum()

    step(one), step(one)
    loader.load(saver.save())
    assert step(other) == step(one)


def test_data_comes_back_the_same():
    inner = [0, float("nan")]
    memory = {
        (0, "a"): [{1, 2}, frozenset([3]), (None, True), np.float32(2), b"\0"],
        3: collections.defaultdict(set, {1: {"Kc"}}),
        "counts": (collections.Counter("aab"), collections.OrderedDict(b=1, a=2), Ledger(inner)),
        "arrays": [
            np.tri(2, dtype=np.int8),
            np.tri(3).T,
            np.array(1.5),
            np.zeros((0, 2)),
        ],
        "tensors": [torch.ones(2, dtype=torch.bfloat16), torch.tensor(True), torch.empty(0, 2)],
        "values": [Step(1, 2), Phase.LATE, Slotted([1]), torch.float16],
        "more": [types.SimpleNamespace(a=1), torch.Size([2]), inner],
    }
    inner.append(memory)
    back = Saver(Holder()).load(Saver(Holder()).save(memory))
    assert repr(back) == repr(memory)
    assert back["counts"][2].owner is back["more"][2] and back["more"][2][2] is back


def test_loading_takes_back_what_has_happened_since():
    holder = Holder(kept=[1], gone=0, weight=torch.nn.Parameter(torch.zeros(2)))
    saver, kept = Saver(holder), holder.kept
    before = saver.save()
    holder.kept, holder.new, holder.weight.data = [], 1, torch.ones(3)
    del holder.gone
    after = saver.save()
    saver.load(before)
    assert (holder.kept, holder.gone, hasattr(holder, "new")) == ([1], 0, False)
    assert holder.kept is kept and holder.weight.tolist() == [0, 0]
    saver.load(after)
    assert not hasattr(holder, "gone") and holder.weight.tolist() == [1, 1, 1]


@pytest.mark.parametrize("hidden", [(n for n in "ab"), iter([1]), lambda: 0, iter("ab").__next__])
def test_outlets_are_left_alone_and_hidden_state_is_refused_by_its_path(hidden):
    with Path("log").open("w") as file:
        holder = Holder(file=file, lock=threading.Lock(), out=sys.stdout, act=torch.tanh, maths=np)
        saver, holder.later = Saver(holder), sys.stderr
        saver.load(saver.save())
        assert holder.file is file
    holder.streams = {"next": hidden}
    with pytest.raises(
        UnsavableError, match=r"self\.streams\['next'\] cannot be saved.*state_dict"
    ):
        saver.save()
    holder.unsaved = ["streams"]
    assert saver.save()


@pytest.mark.parametrize(
    "node",
    [
        {"name": "os:system"},
        {"name": "builtins:eval"},
        {"name": "torch:load"},
        {"name": "torch.nn.functional:importlib"},
        {"fill": None, "class": "subprocess:Popen", "fields": {}},
        {"fill": None, "class": "kozyri.runner.journal:Journal", "state": None},
        {"class": "builtins:str", "of": []},
        {"method": "__class__"},
        {"array": 0},
    ],
)
def test_file_cannot_name_other_code(node):
    data = json.dumps([node, [], []]).encode()
    with pytest.raises(kozyri.KozyriError):
        Saver(Holder()).load(data + b"\0")


def test_plain_state_needs_no_torch():
    code = "from kozyri.support.saver import Saver; import sys, numpy; s = Saver([numpy.ones(2)])"
    assert run_python(f"{code}; s.load(s.save()); print('torch' in sys.modules)") == "False"
