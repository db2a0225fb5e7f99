"""An agent that keeps its game on `self` plays as one that keeps it in the turn's memory."""

import collections
import contextlib
import copy
import functools
import pickle
import random
import threading
import zlib
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
import torch
from helpers import first_legal

import kozyri
from kozyri.agents.identity import identity_of
from kozyri.runner.monitor import OutOfCalls

TABLE = {"game": "kryt", "ranks": 4, "max_moves": 30}


def pick(notes, turn):
    notes.append((turn.seat, len(turn.history)))
    cards = [move for move in turn.legal_moves if move != "take"] or ["take"]
    return cards[zlib.crc32(repr(list(notes)).encode()) % len(cards)]


class InMemory:
    identity = "notes"

    def move(self, turn):
        return pick(turn.series_memory.setdefault("notes", []), turn)


class OnSelf:
    identity = "notes"

    def __init__(self):
        self.notes, self.lock = [], threading.Lock()

    def move(self, turn):
        return pick(self.notes, turn)


class Late:
    identity = "notes"

    def move(self, turn):
        return pick(vars(self).setdefault("notes", []), turn)


class Slotted:
    __slots__ = ("notes",)
    identity = "notes"

    def __init__(self):
        self.notes = collections.deque()

    move = OnSelf.move


class Wrapping:
    """Its notes are behind a function, in an object that holds a model and a lock too."""

    identity = "notes"

    def __init__(self):
        self.inner = OnSelf()
        self.inner.weights = np.ones(10**6)
        self.ask = lambda turn: self.inner.move(turn)

    def move(self, turn):
        return self.ask(turn)

    def __del__(self):
        self.inner.weights[0] = 0


class Forwarding:
    identity = "notes"

    def __init__(self):
        self.inner = OnSelf()

    def __getattr__(self, name):
        return getattr(self.inner, name)


def closing_over():
    notes = []
    members = {"identity": "notes", "move": lambda _, turn: pick(notes, turn)}
    return type("Closed", (), members)()


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.notes = torch.nn.Linear(2, 2), []

    def __del__(self):
        self.notes.clear()


class InModule:
    identity = "notes"

    def __init__(self):
        self.module, self.library = Recurrent(), np

    def move(self, turn):
        return pick(self.module.notes, turn)


class Tidy(OnSelf):
    """It is written for a loop over `Game`."""

    def game_over(self, ending):
        self.notes.clear()


class Learner:
    """Its moves depend on all the games that it has played."""

    identity = "learner"

    def __init__(self):
        self.key, self.calls, self.rewards = "a secret", 0, []

    def move(self, turn):
        self.calls += 1
        turn.memory["asked"] = turn.memory.get("asked", 0) + 1
        return pick([self.calls, sum(self.rewards), turn.memory["asked"]], turn)

    def game_over(self, ending):
        self.rewards.append(ending.reward)


class Reseeded(Learner):
    identity = "reseeded"

    def reseed(self, seed):
        self.calls = seed % 100


def rank(agent, **options):
    return kozyri.rank({"it": agent, "greedy": "greedy"}, **{"deals": 4, **TABLE, **options})


def until_whole(agent, **options):
    """The result of a job that is stopped again and again. `agent` gives the one for each go."""
    while True:
        with contextlib.suppress(OutOfCalls):
            if not (found := rank(agent(), journal="j", **options)).interrupted:
                return found


@pytest.mark.parametrize(
    "agent", [OnSelf, Late, Slotted, Wrapping, Forwarding, InModule, closing_over]
)
def test_class_scores_the_same_in_several_seats_and_however_it_is_called(agent):
    options = {"players": 3, "deals": 2, "series": 2, "keep_losses": 99}
    expected = rank(InMemory, **options)
    found = [rank(agent, **options), rank(agent, **options, concurrency=3)]
    if agent is not closing_over:
        found.append(until_whole(lambda: agent, **options, max_calls=100))
    for each in found:
        assert (each, each.lost_games) == (expected, expected.lost_games)


@pytest.mark.parametrize("options", [{}, {"max_calls": 10**6}])
def test_instance_that_clears_its_notes_scores_as_its_class_does(options):
    expected = rank(InMemory, players=3)
    assert rank(Tidy(), players=3, **options) == expected
    (wrapper := Forwarding()).inner = Tidy()
    assert rank(wrapper, players=3, **options) == expected
    assert rank(kozyri.load_agent(Tidy(), players=3, **TABLE), players=3, **options) == expected


def test_instance_plays_itself_as_in_a_loop_over_game():
    class Watched(Learner):
        def move(self, turn):
            seen.append((len(self.rewards), len(turn.history)))
            return super().move(turn)

    seen = []
    report = rank(learner := Watched())
    assert (len(learner.rewards), learner.calls) == (8, report.usage["it"].calls)
    assert seen == sorted(set(seen))


def test_instance_in_a_file_plays_itself_in_spite_of_workers():
    source = "class It:\n    calls = 0\n    def move(self, turn):\n        self.calls += 1\n"
    Path("it.py").write_text(source + "        return turn.legal_moves[0]\nit = It()")
    report = rank("it.py:it", deals=50, max_moves=4, workers=2)
    assert kozyri.load_agent("it.py:it").inner.calls == report.usage["it"].calls


def test_instance_whose_calls_overlap_plays_all_games_itself():
    class Spy:
        identity, concurrency = "spy", 3

        def __init__(self):
            self.calls = []

        def move(self, turn):
            self.calls.append(None)
            return InMemory.move(self, turn)

    spy = Spy()
    report = until_whole(lambda: spy, players=3, deals=2, max_calls=100)
    assert (report, len(spy.calls)) == (
        rank(InMemory, players=3, deals=2),
        report.usage["it"].calls,
    )


def test_trial_games_leave_an_instance_as_it_is():
    agent = type("Unnamed", (Learner,), {"identity": None})()
    assert identity_of(kozyri.load_agent(agent, **TABLE)).startswith("moves:")
    assert vars(agent) == vars(Learner())


@pytest.mark.parametrize(("kind", "players"), [(Learner, 2), (Learner, 3), (Reseeded, 3)])
@pytest.mark.parametrize("is_same_object", [False, True])
def test_journal_keeps_what_an_instance_carries(kind, players, is_same_object, monkeypatch):
    monkeypatch.setattr("kozyri.arena.plan._SLOW_CHUNK_GAMES", 2)
    options, agents = {"players": players, "deals": 3, "max_moves": 12}, [kind()]
    whole = rank(unbroken := kind(), **options)

    def agent():
        agents.append(agents[-1] if is_same_object else kind())
        return agents[-1]

    assert until_whole(agent, **options, max_calls=17) == whole
    assert len(agents) - 1 == -(-whole.usage["it"].calls // 17)
    assert vars(agents[-1]) == vars(unbroken)
    assert rank(unasked := kind(), **options, journal="j", max_calls=1) == whole
    assert kind is Reseeded or vars(unasked) == vars(kind())
    assert b"a secret" not in Path("j").read_bytes()


def test_instance_that_the_user_has_changed_is_new_to_the_journal():
    first = rank(agent := Learner(), journal="j")
    assert rank(agent, journal="j", max_calls=1) == first
    agent.calls = 5
    with pytest.raises(OutOfCalls):
        rank(agent, journal="j", max_calls=1)


def test_instance_that_has_played_keeps_its_place_in_a_league():
    agents = [Learner(), InModule()]
    first, again = (kozyri.league("l", agents, deals=2, **TABLE) for _ in range(2))
    assert agents[0].rewards and first.games_played
    assert (len(again.ranking), again.games_played) == (2, 0)


def test_it_does_so_with_act_and_in_a_dataset():
    class Counting:
        asked = 0

        def act(self, observation):
            self.asked += 1
            legal = observation["action_mask"].nonzero()[0]
            return legal[self.asked % len(legal)]

    rows = kozyri.collect([Counting], games=5, out="games.parquet", **TABLE).to_dataframe()
    for _, own in rows.groupby(["game", "seat"]):
        for asked, (mask, action) in enumerate(zip(own.action_mask, own.action, strict=True), 1):
            assert action == (legal := np.flatnonzero(mask))[asked % len(legal)]


def test_what_is_large_or_named_elsewhere_is_shared_and_built_once():
    built, seen, log = [], set(), []

    class Heavy:
        def __init__(self):
            built.append(None)
            self.net, self.weights = torch.nn.Linear(2, 2), np.ones(10**6)
            self.book, self.log = {n: [n] for n in range(10**4)}, log

        def move(self, turn):
            seen.add((id(self.net), id(self.weights), id(self.book)))
            self.log.append(None)
            return turn.legal_moves[0]

    assert rank(Heavy, deals=20).usage["it"].calls == len(log)
    assert (len(built), len(seen)) == (2, 1)


def test_own_generator_draws_anew_in_each_game_and_repeats_however_calls_overlap():
    draws = []

    class Dice:
        def __init__(self):
            self.parts = {"die": random.Random(0)}

        def move(self, turn):
            draws.append(draw := self.parts["die"].random())
            return turn.legal_moves[int(draw * len(turn.legal_moves))]

    rank(Dice)
    assert len(set(draws)) == len(draws)
    assert rank(Dice, concurrency=4) == rank(Dice, concurrency=1)


def test_what_cannot_be_kept_apart_is_refused():
    class Scribbler:
        identity = "v1"

        def __init__(self, blank):
            self.sheet = blank(10**6)

        def move(self, turn):
            self.sheet[len(turn.history)] = 1
            return turn.legal_moves[0]

    class Trained(InMemory):
        identity = "v1"

        def __init__(self):
            self.net = torch.nn.Linear(2, 2)

        def game_over(self, ending):
            self.net.bias.data += 1

    for blank in (np.zeros, torch.zeros, lambda size: [0] * size):
        with pytest.raises(kozyri.AgentError, match=r"writes into self\.sheet"):
            rank(functools.partial(Scribbler, blank))
    rank(Scribbler(np.zeros))
    rank(Wrapping())
    rank(InModule(), players=3)
    for agent, options, cause in [
        (Scribbler(np.zeros), {"players": 3}, r"writes into self\.sheet"),
        (Scribbler(np.zeros), {"journal": "j"}, r"writes into self\.sheet"),
        (Wrapping(), {"players": 3}, "cannot be copied"),
        (Trained(), {"journal": "k"}, "trains a torch module"),
        (closing_over, {"journal": "l"}, "variables of its factory"),
    ]:
        with pytest.raises(kozyri.KozyriError, match=cause):
            rank(agent, **options)


def test_exact_exploit_refuses_notes_on_self_and_not_a_count():
    class Counts:
        calls = 0

        def act(self, observation):
            self.calls += 1
            return observation["action_mask"].argmax()

    class Settles(Counts):
        def act(self, observation):
            self.first = getattr(self, "first", observation["action_mask"].argmax())
            legal = observation["action_mask"].nonzero()[0]
            return legal[self.first % len(legal)]

    tiny = {"game": "svoi", "players": 2, "ranks": 2, "max_moves": 3, "method": "exact"}
    kozyri.exploit(Counts, **tiny)
    with pytest.raises(kozyri.KozyriError, match="notes on self"):
        kozyri.exploit(Settles, **tiny)


class Witness:
    """It fails unless it is asked for each of one seat's moves, and then hears that game's end."""

    heard: ClassVar = []

    def __init__(self):
        self.asked, self.endings = [], []

    def move(self, turn):
        self.check(turn)
        self.asked.append(len(turn.history))
        return turn.legal_moves[0]

    def check(self, seen):
        assert self.asked == [at for at, (seat, _) in enumerate(seen.history) if seat == seen.seat]

    def game_over(self, ending):
        self.check(ending)
        assert ending.position.outcome
        self.asked = []
        self.endings.append(ending.reward)
        self.heard.append(self)


@pytest.mark.parametrize("players", [2, 4])
def test_opponents_in_environments_hear_each_game_once_though_the_learner_is_out(players):
    table = {"players": players, "ranks": 3, "max_moves": 60}
    for make in (
        lambda agent: gymnasium.make_vec("kozyri/Svoi-v0", 3, opponents=agent, **table),
        lambda agent: kozyri.sb3_env("svoi", num_envs=3, opponents=agent, seed=0, **table),
    ):
        Witness.heard.clear()
        env = make(witness := Witness())
        env.reset(seed=0) if isinstance(env, gymnasium.vector.VectorEnv) else env.reset()
        episodes = sum(env.step(first_legal(env.action_masks()))[2].sum() for _ in range(60))
        assert len(Witness.heard) == episodes * (players - 1) > 5
        assert len(witness.endings) == Witness.heard.count(witness) > 0


def test_instance_plays_itself_in_the_latest_environment_and_sees_no_game_that_is_dropped():
    witness, table = Witness(), {"players": 2, "ranks": 3, "max_moves": 20}
    envs = [gymnasium.make("kozyri/Svoi-v0", opponents=witness, **table) for _ in range(2)]
    masks = [env.reset(seed=0)[1]["action_mask"] for env in envs]
    episodes = [0, 0]
    for step in range(200):
        at = step % 2
        _, _, done, _, info = envs[at].step(masks[at].argmax())
        masks[at] = (envs[at].reset()[1] if done else info)["action_mask"]
        episodes[at] += done
    assert len(witness.endings) == episodes[1] > 5


@pytest.mark.parametrize("agent", [Late, Learner()])
def test_copy_of_an_environment_goes_on_as_the_environment_does(agent):
    env = gymnasium.make_vec("kozyri/Kryt-v0", 2, opponents=agent, ranks=4, max_moves=30)
    env.reset(seed=0)
    env.step(first_legal(env.action_masks()))
    ends = []
    for each in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env):
        ends.append([each.step(first_legal(each.action_masks()))[0].tolist() for _ in range(40)])
    assert ends[0] == ends[1] == ends[2]


def test_hearing_the_ending_changes_nothing_for_the_learner():
    def episodes(agent):
        env, seen = gymnasium.make("kozyri/Svoi-v0", opponents=agent, ranks=3), []
        for seed in range(8):
            (_, info), done = env.reset(seed=seed), False
            while not done:
                observation, reward, done, _, info = env.step(info["action_mask"].argmax())
                seen.append((observation.tobytes(), reward))
        return seen

    assert episodes(Witness) == episodes(type("Deaf", (Witness,), {"game_over": None}))


def test_journal_keeps_objects_and_what_has_two_names():
    class Diary:
        def __init__(self):
            self.pages = []

    class Writer:
        identity = "notes"

        def move(self, turn):
            self.last = turn
            self.diary = turn.memory.setdefault("diary", getattr(self, "diary", Diary()))
            turn.series_memory.setdefault("pages", self.diary.pages)
            assert turn.series_memory["pages"] is self.diary.pages
            Diary()
            return pick(self.diary.pages, turn)

    whole = rank(Writer, series=2)
    with pytest.raises(kozyri.KozyriError, match="No deal is complete"):
        rank(Writer, series=2, journal="j", max_calls=20)
    assert rank(Writer, series=2, journal="j", max_calls=whole.usage["it"].calls - 20) == whole


@pytest.mark.parametrize("is_instance", [False, True])
def test_journal_grows_with_the_number_of_games_and_not_with_its_square(is_instance):
    class Hoarder:
        identity = "notes"

        def __init__(self):
            self.text, self.lengths = "", np.zeros(0)

        def move(self, turn):
            self.text += repr(turn.legal_moves)
            self.lengths = np.append(self.lengths, len(turn.history))
            turn.series_memory.setdefault("seen", []).append(turn.history[-1:])
            return turn.legal_moves[0]

    for games in (4, 16):
        agent, series = (Hoarder(), 1) if is_instance else (Hoarder, games)
        rank(agent, deals=games, series=series, journal=f"{games}")
    assert Path("16").stat().st_size < 4 * Path("4").stat().st_size
