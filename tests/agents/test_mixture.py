"""Mixtures: one member has a seat for a whole game, wherever the game is played."""

import copy
import itertools
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import SMALLEST, TINY, weights_of

import kozyri
from kozyri.agents.identity import identity_of
from kozyri.agents.search.playouts import Evaluator, Playouts
from kozyri.agents.specs import Spec

SOURCE = """
import random


class First:
    '''It must be shown each move of one seat, from the start of the game, and no others.'''

    pick, endings = 0, []

    def __init__(self):
        self.moves = self.games = 0

    def move(self, turn):
        own = sum(seat == turn.seat for seat, _ in turn.history)
        assert self.moves == own == turn.memory.pop("moves", 0)
        assert not turn.memory
        turn.memory.clear()
        self.moves = turn.memory["moves"] = own + 1
        return turn.legal_moves[self.pick]

    def game_over(self, ending):
        assert self.moves == sum(seat == ending.seat for seat, _ in ending.history)
        assert self.games == ending.series_memory.get("games", 0)
        self.moves, self.games = 0, self.games + 1
        ending.series_memory["games"] = self.games
        First.endings.append(self.pick)


class Last(First):
    pick = -1


class Restless:
    calls = 0

    def __init__(self):
        self.moves = 0

    def move(self, turn):
        Restless.calls, self.moves = Restless.calls + 1, self.moves + 1
        turn.memory["moves"] = turn.memory.get("moves", 0) + random.randrange(3)
        number = Restless.calls + self.moves + turn.memory["moves"]
        return turn.legal_moves[number % len(turn.legal_moves)]


class Low:
    def act(self, observation):
        return int(observation["action_mask"].argmax())


class Cheat:
    calls = 0

    def act(self, observation):
        Cheat.calls += 1
        return int(observation["action_mask"].argmin())
"""
SHORT = {"game": "kryt", "max_moves": 20}
PAIR = "mix:3=mine.py:First,1=mine.py:Last"


@pytest.fixture(autouse=True)
def mine(scratch_folder):
    Path("mine.py").write_text(SOURCE)
    first = type(kozyri.load_agent("mine.py:First").inner)
    first.endings.clear()
    return first


def test_each_seat_draws_by_the_weights_and_keeps_its_member():
    mixed = kozyri.mixture({"greedy": 3, "random": 1})
    moves = kozyri.collect([mixed], games=800, out="d.parquet", policy=True, **SHORT).to_dataframe()
    moves = moves[moves.action_mask.map(sum) > 1]
    moves["sure"] = moves.probabilities.map(max) == 1
    seats = moves.groupby(["game", "seat"]).sure.mean().unstack().to_numpy()
    assert set(seats.flat) == {0, 1}
    assert seats.mean() == pytest.approx(0.75, abs=0.03)
    assert seats.prod(axis=1).mean() == pytest.approx(0.75**2, abs=0.05)


def test_a_series_draws_anew_and_only_the_drawn_member_hears_the_ending(mine):
    kozyri.rank([PAIR], vs="greedy", deals=100, series=50, **SHORT)
    assert len(mine.endings) == 200
    assert mine.endings.count(0) == pytest.approx(150, abs=20)


def test_a_seat_that_never_moves_hears_one_ending(mine):
    kozyri.rank([kozyri.mixture({mine: 1, mine(): 1})], vs=PAIR, deals=3, game="kryt", max_moves=1)
    assert len(mine.endings) == 12


def test_workers_give_the_same_ranking(monkeypatch):
    monkeypatch.setattr("kozyri.arena.plan._SLOW_CHUNK_GAMES", 8)
    mixed = kozyri.mixture({kozyri.fit(SMALLEST, out="run"): 1, "random": 1, "mine.py:First": 1})
    one, two = (
        kozyri.rank([mixed], vs="greedy", deals=12, workers=n, max_moves=10) for n in (1, 2)
    )
    assert one.to_dict() == two.to_dict()
    assert one.checkpoints == {mixed.name: str(mixed)}


def test_games_are_the_same_however_a_rivals_calls_are_made():
    mixed = "mix:1=random,1=level:3,1=champion"
    free, journaled = (
        kozyri.collect(["mine.py:First", mixed], games=6, out=out, **SHORT, **more).to_dataframe()
        for out, more in (("a.parquet", {}), ("b.parquet", {"journal": "j.sqlite"}))
    )
    assert free.action.equals(journaled.action)


def test_illegal_moves_are_counted_or_named():
    mixed = "mix:7=greedy,1=mine.py:Cheat"
    options = {"games": 24, "out": "d.parquet", **SHORT}
    with pytest.raises(kozyri.AgentError, match="Cheat chose the illegal action") as caught:
        kozyri.collect([mixed], **options)
    legal = str(caught.value).partition("Legal actions: ")[2].splitlines()[0]
    hands = str(caught.value).partition("in this position")[2]
    assert all(card in hands for card in kozyri.ACTION_NAMES[:36] if card in legal)
    cheat = type(kozyri.load_agent("mine.py:Cheat").inner)
    cheat.calls = 0
    slips = kozyri.collect([mixed], on_illegal="random", **options).usage[mixed].illegal_moves
    assert 0 < slips == cheat.calls < 160


def test_it_is_flat_and_brings_its_members_table():
    run = kozyri.fit({**SMALLEST, "players": 3}, out="odd,name=1:2")
    inner = kozyri.load_agent("mix:1=counter,3=ismcts:1 000,0=solver", players=3, max_moves=10)
    mixed = kozyri.mixture({kozyri.mixture({run: 1, "greedy": 1}): 4, inner: np.float32(4)})
    agent = kozyri.load_agent(mixed)
    assert agent.rules == run.config.table
    assert agent.weights == pytest.approx([1 / 4, 1 / 4, 1 / 8, 3 / 8])
    Path("made.py").write_text("import kozyri\nBoth = kozyri.mixture({'greedy': 1, 'random': 3})")
    assert kozyri.load_agent("made.py:Both").weights.tolist() == [0.25, 0.75]
    assert agent.members[3].iterations == 1000
    text = str(kozyri.mixture({run: 1 / 3, "search:5": 1e-7}))
    assert [(weight, spec.exact) for weight, spec in Spec.parse(text).value] == [
        (1 / 3, str(run.checkpoints[-1])),
        (1e-7, "search:5"),
    ]


def test_it_can_be_called_with_turns_alone(mine):
    mixed, game = kozyri.mixture({mine: 1, "mine.py:Last": 1}), kozyri.Game(seed=0, **SHORT)
    for refuse in (mixed.act, kozyri.load_agent(mixed).act, kozyri.load_agent(mixed).assess):
        with pytest.raises(kozyri.KozyriError, match="give it turns"):
            refuse(game.observe())
    while not game.over:
        twin = copy.deepcopy(game)
        game.play(move := mixed.move(game.turn()))
        assert len(game.history) < 4 or mixed.move(twin.turn()) == move
    mixed.game_over(game.ending(0))
    assert len(mine.endings) == 1


def test_a_recurrent_member_plays_as_it_does_alone():
    run = kozyri.fit({**SMALLEST, "ppo": {**SMALLEST["ppo"], "network": "gru"}}, out="run")
    alone, mixed = kozyri.load_agent(run, seed=0), kozyri.load_agent(kozyri.mixture({run: 1}))
    game = kozyri.Game("kryt", seed=0, max_moves=10)
    while not game.over:
        chances, value = alone.assess(game.turn())
        assert mixed.assess(game.turn()) == (pytest.approx(chances), pytest.approx(value))
        game.play(alone.move(game.turn()))


def test_environments_and_play_seat_it(mine, cli):
    env = gymnasium.make("kozyri/Kryt-v0", opponents=Spec.parse(PAIR), max_moves=6)
    for seed in range(12):
        env.reset(seed=seed)
        while not any(env.step(env.unwrapped.action_masks().argmax())[2:4]):
            pass
    assert set(mine.endings) == {0, -1}
    typed = "\n".join([*kozyri.ACTION_NAMES, "y"] * 4)
    assert (
        "Unfinished" in cli("play", "kryt", "--vs", PAIR, "--rule", "max_moves=6", stdin=typed).out
    )


def test_search_imagines_one_member_in_each_world():
    judge, size = kozyri.load_agent("champion"), 600

    def values(rivals):
        worlds = kozyri.GameBatch.deal("kryt", size=size, seed=0)
        evaluator = Evaluator(judge.rules, judge.judge, size)
        playouts = Playouts(evaluator, 8, True, kozyri.load_agent(rivals))
        return playouts.returns(worlds, worlds.action_mask.argmax(axis=1), np.arange(size)).values

    mixed, *pure = map(values, ["mix:3=greedy,1=counter", "greedy", "counter"])
    as_greedy, as_counter = np.isclose(pure, mixed, atol=1e-5)
    assert (as_greedy | as_counter).all()
    assert as_greedy[as_greedy != as_counter].mean() == pytest.approx(0.75, abs=0.06)


@pytest.mark.parametrize(
    "options", [{"method": "search", "budget": 8}, {"method": "train", "moves": 1}]
)
def test_exploit_takes_it(options):
    loaded = kozyri.load_agent("champion", max_moves=6)
    mixed = kozyri.mixture({loaded: 2, "mine.py:Low": 1, "random": 1})
    assert kozyri.exploit(mixed, deals=2, **options).report.deals == 2


def test_its_identity_is_its_members_and_their_weights(tiny_run):
    def identity(*pairs):
        return identity_of(kozyri.load_agent(kozyri.mixture(dict(pairs))))

    first = identity((tiny_run, 1), ("solver", 0), ("ismcts:5", 3))
    assert first == identity(("ismcts:5", 0.75), (tiny_run.checkpoints[-1], 0.25))
    others = [
        identity((tiny_run, 3), ("ismcts:5", 1)),
        identity((tiny_run, 1), ("ismcts:6", 3)),
        identity(("champion", 1), ("ismcts:5", 3)),
    ]
    assert all(a != b for a, b in itertools.combinations([first, *others], 2))


def test_a_league_knows_it_again():
    kozyri.league("league", ["greedy", "mix:1=greedy,3=counter"], deals=8, **SHORT)
    board = kozyri.league("league", [kozyri.mixture({"counter": 6, "greedy": 2})], deals=8)
    assert len(board.to_dataframe()) == 2
    assert "sat out" not in str(kozyri.league("league", ["random"], deals=8))


def test_training_against_it_resumes_exactly():
    mixed = kozyri.mixture({"random": 1, "mine.py:Restless": 1, "mine.py:First": 1})
    config = {**TINY, "total_moves": 1500, "pool": {"opponents": {mixed: 1}}}
    config |= {"ppo": {"hidden": [4], "games": 12, "steps": 8}, "rules": {"max_moves": 30}}
    whole = kozyri.fit(config, out="whole")
    assert whole.config.pool.opponents == {str(mixed): 1}
    restless = type(kozyri.load_agent("mine.py:Restless").inner)
    restless.calls = 0
    kozyri.fit(config, out="parts", callback=lambda row: row["moves"] < 500)
    restless.calls = 0
    assert np.array_equal(weights_of(kozyri.fit("parts", resume=True)), weights_of(whole))


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({}, "needs a member"),
        ({"greedy": 0}, "needs a member"),
        ({"greedy": -1, "random": 2}, "weight of greedy"),
        ({"greedy": np.nan}, "weight of greedy"),
        ({"greedy": np.inf}, "weight of greedy"),
        ({"greedy": "1"}, "weight of greedy"),
        (["greedy"], "takes a dict"),
        ({"gredy": 1}, "unknown agent"),
        ({"mix:greedy,random": 1}, "write a mixture as"),
        ({"mix:1=mix:1=greedy,1=random": 1}, "no other mixture"),
    ],
)
def test_bad_weights_are_refused(weights, cause):
    with pytest.raises(kozyri.KozyriError, match=cause):
        kozyri.mixture(weights)


def test_what_cannot_be_kept_is_refused(mine):
    with pytest.raises(kozyri.KozyriError, match="cannot be in a mixture"):
        kozyri.load_agent("mix:1=llm:any")
    with pytest.raises(kozyri.KozyriError, match="First is in a mixture"):
        kozyri.rank([PAIR, "greedy"], deals=1, max_calls=5)
    with pytest.raises(kozyri.KozyriError, match="search cannot imagine"):
        kozyri.exploit(PAIR, method="search")
    with pytest.raises(kozyri.KozyriError, match="name each member by text"):
        kozyri.fit(SMALLEST, pool={"opponents": {kozyri.mixture({mine: 1}): 1}})
