import copy
import itertools
import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import TABLES, TINY, first_legal, positions, weights_of

import kozyri

SOURCE = """
import random

class Auditor:
    '''Checks its memory against the history, and answers by name.'''

    def move(self, turn):
        memory, history = turn.memory, turn.history
        assert len(history) == turn.position.moves
        assert all(card for (_, move), card in zip(history, turn.faced) if move == "take")
        assert memory.setdefault("seat", turn.seat) == turn.seat
        asked = memory.setdefault("asked", [])
        assert history[: len(memory.get("history", ()))] == memory.get("history", ())
        assert all(history[at] == (turn.seat, move) for at, move in asked)
        own = [at for at, (seat, _) in enumerate(history) if seat == turn.seat]
        assert own == [at for at, _ in asked]
        move = turn.legal_moves[len(asked) % max(len(turn.legal_moves) - 1, 1)]
        asked.append((len(history), move))
        memory["history"] = history
        return move

class Selfish(Auditor):
    def __init__(self, seed):
        self.seed, self.die, self.seen = seed, random.Random(seed), []

    def move(self, turn):
        super().move(turn)
        self.seen.append(self.die.random())
        move = turn.legal_moves[int(sum(self.seen) * 9 + self.seed) % len(turn.legal_moves)]
        turn.memory["asked"][-1] = len(turn.history), move
        return move

    def game_over(self, ending):
        assert ending.position.outcome and len(self.seen) == len(ending.memory.get("asked", ()))
        self.seen = None
        Selfish.told += 1

    told = 0

class Hoarder(Auditor):
    def move(self, turn):
        turn.memory["stream"] = (move for move in turn.legal_moves)
        return super().move(turn)

class Sloppy:
    slips = 0

    def move(self, turn):
        if len(turn.history) % 5:
            return turn.legal_moves[0].upper() + "."
        Sloppy.slips += 1
        return "I would play the best card"
"""


@pytest.fixture(autouse=True)
def source():
    Path("mine.py").write_text(SOURCE)


@pytest.mark.parametrize("table", TABLES)
def test_turn_is_what_the_mover_knows(table):
    history, faced = [], []
    for game in positions(*table, seed=0, old_pile="removed", max_moves=150):
        if history:
            history[-1] = history[-1], game.history[-1]
        if game.over:
            break
        turn = game.turn()
        assert (turn.seat, turn.legal_moves) == (game.mover, game.legal_moves)
        assert np.array_equal(turn.observation, game.observe()["observation"])
        turn.observation[:] = turn.action_mask[:] = 0
        assert turn.position == game.position(game.mover)
        assert turn.history == tuple(history)
        assert turn.faced == tuple(faced)
        history.append(game.mover)
        faced.append(game.pile[-1] if game.phase == "respond" else None)
    with pytest.raises(kozyri.KozyriError, match="over"):
        game.turn()


def test_text_says_what_is_needed_to_play():
    game = kozyri.Game("svoi", 2, ranks=2, deck="Kc Ac Kd Ad Kh Ah Ks As")
    game.play("Kc")
    assert game.turn().text == (
        "Svoi Kozyri, move 2 of at most 1000.\n"
        "You are seat 1. Your trump is diamonds (d).\n"
        "Your hand: Ac Kd Ad Ah As\n"
        "Of those, everyone knows: Kd\n"
        "Seat 0 (next to play) has the trump spades (s) and holds 2 cards. Known among them: Ks\n"
        "Pile, top card last: Kc\n"
        "Cards that you have not seen: Kh\n"
        "Latest moves, oldest first: seat 0 played Kc\n"
        "You are to respond: beat Kc, or take. A take picks up Kc, and seat 0 then leads.\n"
        "Legal moves: Ac Kd Ad take"
    )
    rules = kozyri.rules_text("kryt", 3, ranks=5, take=[2, 4, "all"], hand_size=4, max_moves=70)
    for fact in ("T J Q K A,", "2 cards if", "4 cards if", "up to 4", "70 moves", "3 players"):
        assert fact in rules


def test_memory_is_a_seats_own_for_one_game():
    env = kozyri.env("kryt")
    env.reset(seed=0)
    memory = env.turn().memory
    memory["seen"] = ["this"]
    env.game.turn().memory["seen"].append("only in the copy")
    assert pickle.loads(pickle.dumps(env)).turn().memory == {"seen": ["this"]}
    for name in env.agent_iter(30):
        assert (env.turn().memory is memory) == (name == "player_0")
        env.step(first_legal(env.turn().action_mask))
    assert memory == {"seen": ["this"]}
    env.reset()
    assert env.turn().memory == {}


@pytest.mark.parametrize("spec", ["random", "greedy", "counter", "ismcts:20", "solver", "champion"])
@pytest.mark.filterwarnings("ignore:.*other house rules")
def test_built_in_agent_answers_a_turn_as_it_does_an_observation(spec):
    one, other = (kozyri.load_agent(spec, "svoi", 2, seed=0, ranks=2) for _ in range(2))
    for game in itertools.takewhile(lambda g: not g.over, positions("svoi", 2, 1, ranks=2)):
        assert one.move(copy.deepcopy(game.turn())) == other.act(game.observe())
    with pytest.raises(kozyri.KozyriError, match="the turn is from kryt"):
        one.move(kozyri.Game("kryt").turn())


def test_turns_in_the_arena_with_series_and_workers():
    options = {"players": 3, "deals": 36, "series": 2, "max_moves": 40}  # two chunks
    alone, shared = (
        kozyri.rank(["mine.py:Auditor", "greedy"], workers=n, **options) for n in (1, 2)
    )
    assert alone == shared


def test_turns_for_the_opponents_of_gymnasium_and_sb3():
    vector = gymnasium.make_vec("kozyri/Svoi-v0", 3, opponents="mine.py:Auditor", ranks=3)
    sb3 = kozyri.sb3_env("kryt", num_envs=3, opponents="mine.py:Auditor", max_moves=150)
    for env in (vector, sb3):
        env.reset()
        assert sum(env.step(first_legal(env.action_masks()))[2].sum() for _ in range(200)) > 5


def test_turns_in_play_and_replay(cli):
    moves = "\n".join(kozyri.ACTION_NAMES * 40)
    cli("play", "kryt", "--vs", "mine.py:Auditor", "--record", "g.json", "--seed", 0, stdin=moves)
    shown = cli("replay", "g.json", "--agent", "mine.py:Auditor", "--seat", 1).out
    assert shown.count("would play") > 5


def test_opponent_with_memories_and_self_resumes_exactly_or_is_refused_at_the_start():
    config = {**TINY, "pool": {"opponents": {"self": 1, "mine.py:Selfish": 1}}}
    kozyri.fit(config, "halved", callback=lambda row: row["moves"] < 2000)
    whole = weights_of(kozyri.fit(config))
    assert np.array_equal(weights_of(kozyri.fit("halved", resume=True)), whole)

    assert kozyri.load_agent("mine.py:Selfish").inner.told > 0

    with pytest.raises(kozyri.KozyriError, match=r"turn\.memory\['stream'\] cannot be saved"):
        kozyri.fit(TINY, "run", pool={"opponents": {"mine.py:Hoarder": 1}})
    assert not Path("run").exists()


def test_act_comes_before_move_and_both_may_answer_by_name():
    class Both:
        def act(self, observation):
            return kozyri.ACTION_NAMES[observation["action_mask"].argmax()]

        def move(self, turn):
            raise AssertionError

    class Batched(Both):
        def act_batch(self, observations, masks):
            return [kozyri.ACTION_NAMES[action] for action in masks.argmax(axis=1)]

    report = kozyri.rank([Both, Batched], vs="greedy", deals=3)
    assert report.ranking[0].by_seat == report.ranking[1].by_seat
    game = kozyri.Game("kryt", seed=0)
    assert kozyri.load_agent(Both).move(game.turn()) == first_legal(game.turn().action_mask)
    with pytest.raises(kozyri.KozyriError, match=r"game\.turn\(\)"):
        kozyri.load_agent("mine.py:Auditor").act(game.observe())


def test_slips_stop_a_ranking_or_are_counted(cli):
    arguments = "rank", "mine.py:Sloppy", "greedy", "--deals", 60, "--rule", "max_moves=40"
    assert "'I would play the best card'" in cli(*arguments, status=2).err
    sloppy = type(kozyri.load_agent("mine.py:Sloppy")._agent)
    sloppy.slips = 0
    shown = cli(*arguments, "--on-illegal", "Random", "--json", "r.json").out
    rows = json.loads(Path("r.json").read_text())["ranking"]
    assert {r["agent"]: r["illegal_moves"] for r in rows} == {
        "mine.py:Sloppy": sloppy.slips,
        "greedy": 0,
    }
    assert f"chose {sloppy.slips} illegal moves" in shown
