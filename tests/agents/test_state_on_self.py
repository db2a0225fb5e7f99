"""An agent that keeps its game on `self` plays as one that keeps it in the turn's memory."""

import collections
import copy
import functools
import pickle
import random
import threading
import zlib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from helpers import first_legal

import kozyri
from kozyri.agents.identity import identity_of, without_source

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


FORMS = {
    "class": lambda: OnSelf,
    "instance": OnSelf,
    "loaded": lambda: kozyri.load_agent(OnSelf(), players=3, **TABLE),
    "factory": lambda: functools.partial(lambda game: OnSelf()),
    "late": Late,
    "slots": Slotted,
    "wrapping": lambda: Wrapping,
}


def rank(agent, **options):
    return kozyri.rank({"it": agent, "greedy": "greedy"}, **{"deals": 4, **TABLE, **options})


@pytest.mark.parametrize("form", FORMS)
def test_it_scores_the_same_in_any_form_in_several_seats_and_however_it_is_called(form):
    options = {"players": 3, "series": 2, "keep_losses": 99}
    expected, agent = rank(InMemory, **options), FORMS[form]()
    for more in ({}, {"concurrency": 3}, {"journal": "j", "max_calls": 100}, {"journal": "j"}):
        try:
            found = rank(agent, **options, **more)
        except kozyri.KozyriError as error:
            assert "No deal is complete" in str(error)
        else:
            assert (found, found.lost_games) == (expected, expected.lost_games)


def test_trial_games_know_it_by_the_same_moves_before_and_after_it_has_played():
    class Unnamed(OnSelf):
        identity = None

    def who(agent):
        return identity_of(kozyri.load_agent(agent, **TABLE))

    before = who(agent := Unnamed())
    rank(agent)
    assert who(agent) == before
    assert without_source(before) == without_source(
        who(type("It", (InMemory,), {"identity": None}))
    )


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


def test_instance_gets_the_counts_of_all_its_games_and_its_own_changes_are_seen():
    class Spy:
        def __init__(self, log):
            self.calls, self.log, self.by_seat, self.place = 0, log, collections.Counter(), 0

        def move(self, turn):
            self.calls += 1
            self.by_seat[turn.seat] += 1
            return turn.legal_moves[self.place]

        def game_over(self, ending):
            self.log.append(self.calls)

    spy = Spy(log := [])
    first = rank(spy, players=3)
    assert spy.calls == sum(log) == spy.by_seat.total() == first.usage["it"].calls
    assert len(log) == 4 * 9
    assert rank(spy, players=3) == first
    assert log[36:] == log[:36]
    spy.place = -1
    assert rank(spy, players=3) != first


def test_what_a_copy_points_at_is_never_added_into_what_it_pointed_at_before():
    calm, bold = {"place": 0}, {"place": -1}

    class Moody:
        def __init__(self):
            self.style, self.net, self.nets = (
                calm,
                (net := torch.nn.ReLU()),
                [net, torch.nn.ReLU(1)],
            )
            self.log = self.alias = []

        def move(self, turn):
            self.style, self.net = bold, self.nets[1]
            self.log.append(None)
            return turn.legal_moves[self.style["place"]]

    assert rank(moody := Moody()).usage["it"].calls == len(moody.log)
    assert (calm, moody.nets[0].inplace, moody.alias) == ({"place": 0}, False, moody.log)


def test_what_is_large_or_named_elsewhere_is_shared_and_built_once():
    built, seen, log = [], set(), []

    class Heavy:
        model = None

        def __init__(self):
            built.append(None)
            self.net, self.weights = torch.nn.Linear(2, 2), np.ones(10**6)
            self.book, self.log = {n: [n] for n in range(10**4)}, log

        def move(self, turn):
            if self.model is None:
                built.append(None)
                self.model = np.ones(10**6)
            seen.add((id(self.net), id(self.weights), id(self.book)))
            self.log.append(None)
            return turn.legal_moves[0]

    assert rank(Heavy, deals=20).usage["it"].calls == len(log)
    assert (len(built), len(seen)) == (4, 1)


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
        def __init__(self, blank):
            self.sheet = blank(10**6)

        def move(self, turn):
            self.sheet[len(turn.history)] = 1
            return turn.legal_moves[0]

    class Opaque(random.Random):
        move = InMemory.move

    def factory():
        notes = []
        return type("Closed", (), {"move": lambda _, turn: pick(notes, turn)})()

    with pytest.raises(kozyri.AgentError, match="changes notes, a variable of its factory"):
        rank(factory)
    for blank in (np.zeros, torch.zeros, lambda size: [0] * size):
        with pytest.raises(kozyri.AgentError, match=r"writes into self\.sheet"):
            rank(Scribbler(blank))
    with pytest.raises(kozyri.AgentError, match="cannot be copied"):
        kozyri.load_agent(Opaque())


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

    def __init__(self):
        self.asked, self.endings = [], []

    def move(self, turn):
        self.check(turn)
        self.asked.append(len(turn.history))
        return turn.legal_moves[0]

    def check(self, seen):
        assert not self.endings
        assert self.asked == [at for at, (seat, _) in enumerate(seen.history) if seat == seen.seat]

    def game_over(self, ending):
        self.check(ending)
        assert ending.position.outcome
        self.endings.append(ending.reward)


@pytest.mark.parametrize("players", [2, 4])
def test_opponents_in_environments_hear_each_game_once_though_the_learner_is_out(players):
    table = {"players": players, "ranks": 3, "max_moves": 60}
    for make in (
        lambda agent: gymnasium.make_vec("kozyri/Svoi-v0", 3, opponents=agent, **table),
        lambda agent: kozyri.sb3_env("svoi", num_envs=3, opponents=agent, seed=0, **table),
    ):
        env = make(witness := Witness())
        env.reset(seed=0) if isinstance(env, gymnasium.vector.VectorEnv) else env.reset()
        episodes = sum(env.step(first_legal(env.action_masks()))[2].sum() for _ in range(60))
        assert len(witness.endings) == episodes * (players - 1) > 5


def test_copy_of_an_environment_goes_on_as_the_environment_does():
    env = gymnasium.make_vec("kozyri/Kryt-v0", 2, opponents=Late, ranks=4, max_moves=30)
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


def test_journal_grows_with_the_length_of_a_series_and_not_with_its_square():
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
        rank(Hoarder, deals=games, series=games, journal=f"{games}")
    assert Path("16").stat().st_size < 4 * Path("4").stat().st_size
