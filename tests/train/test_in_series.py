"""Training in series: what lasts, what a move is credited with, and what the network does later."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import SMALLEST, first_legal, weights_of

import kozyri
from kozyri.agents.neural import NetworkAgent
from kozyri.agents.search.agent import SearchAgent
from kozyri.engine.rules import Rules
from kozyri.nn.checkpoint import Checkpoint
from kozyri.nn.modules import Mlp
from kozyri.runner.practice import LEARNER, Practice
from kozyri.train.config.resolve import load_config
from kozyri.train.distributed import Distributed
from kozyri.train.fit import prepare

SHORT = {"ranks": 2, "hand_size": 2, "max_moves": 14}
GRU = {"network": "gru", "network_args": {"memory_size": 3}}
CONFIG = {**SMALLEST, "rules": SHORT, "series": 3}
RIVALS = """
class Diarist:
    games = 0

    def move(self, turn):
        turn.series_memory["moves"] = moves = turn.series_memory.get("moves", 0) + 1
        return turn.legal_moves[(moves + self.games) % len(turn.legal_moves)]

    def game_over(self, ending):
        self.games += 1

class Batched:
    def __init__(self, seed):
        self.calls = 0

    def act(self, observation):
        return observation["action_mask"].argmax()

    def act_batch(self, observations, masks):
        self.calls += 1
        return masks.argmax(axis=1) if self.calls % 3 else 36 - masks[:, ::-1].argmax(axis=1)
"""


class First:
    def act(self, observation):
        return observation["action_mask"].argmax()

    def act_batch(self, observations, masks):
        return first_legal(masks)


def trainer_for(**changes):
    return prepare(load_config(CONFIG, changes), Distributed(), None, trust_code=False)


def game_in(practice, row):
    """A copy of the game that waits in a row, with its random stream."""
    return kozyri.Game._at(practice.rules, practice.states[row : row + 1].copy())


def test_games_without_a_decision_count_and_their_rewards_add_up():
    rules = Rules.of("kryt", 3, **SHORT)
    rival, lineups = kozyri.load_agent(First, "kryt", 3, **SHORT), np.array([[LEARNER, 0, 0]])
    practice, most = Practice(rules, [rival], lineups, 0, skip_forced=True, series=4), 0
    for seed in range(10):
        practice.reset(seed)
        game, expected = game_in(practice, 0), []
        for _ in range(4):
            while not game.over:
                if game.mover == 0 and len(game.legal_moves) > 1:
                    expected.append([])
                game.play(game.legal_moves[0])
            expected[-1].append(game.rewards[0])
            game = game.next_game()
        for number, rewards in enumerate(expected, 1):
            practice.step(first_legal(practice.observe()[1]))
            assert (practice.rewards[0, 0], *practice.done) == (
                sum(rewards),
                number == len(expected),
            )
            most = max(most, np.count_nonzero(rewards))
    assert most > 1
    assert practice.seating["outcomes"].sum() == 40


def test_returns_and_sequences_run_to_the_end_of_the_series():
    trainer = trainer_for(pool={"opponents": {"greedy": 1}})
    batch = trainer.games.play(trainer.policy(), 60)
    batch.returns = batch.lambda_returns(1)
    for sequence in batch.sequences[batch.done].tolist():
        own = batch[batch.sequences == sequence]
        assert own.done.tolist() == [False] * (len(own) - 1) + [True]
        assert own.games_left[0] == 2
        assert (own.games_left.diff() <= 0).all()
        assert own.returns[:, 0].tolist() == own.rewards[:, 0].flip(0).cumsum(0).flip(0).tolist()
    assert batch.returns[:, 0].abs().max() == 3


def test_dmc_credits_a_move_with_the_games_that_follow_it_alone():
    dmc = {"games": 1, "steps": 200, "hidden": [4], "move_cost": 0}
    trainer = trainer_for(algorithm="dmc", dmc=dmc, series=8)
    step, paid = trainer.games.step, []

    def noting(*arguments):
        mover, (rewards, done) = trainer.practice.states["mover"][0], step(*arguments)
        paid.append((mover, rewards[0]))
        return rewards, done

    trainer.games.step = noting
    returns = trainer.learner.play_out(0.5).returns[:, 0].tolist()
    assert returns == [sum(r[mover] for _, r in paid[at:]) for at, (mover, _) in enumerate(paid)]
    assert trainer.practice.seating["outcomes"].sum() == 8
    assert sum(rewards.any() for _, rewards in paid) > 1


@pytest.mark.parametrize("series", [1, 3])
def test_memory_in_play_is_the_memory_in_training(series):
    """Three games of self-play are played again on `Game`, as one series."""
    trainer = trainer_for(ppo=GRU | {"games": 1}, series=series)
    network, practice = trainer.policy(), trainer.practice
    agent, game, played = NetworkAgent(network, trainer.rules), game_in(practice, 0), 1
    with torch.no_grad():
        network.module.head.weight.mul_(100)  # so that the values show the memory
    agent.network = network.for_play()
    while True:
        batch = trainer.games.play(network, 1)
        assert agent.assess(game.turn())[1] == pytest.approx(batch.values[0, 0].item(), abs=0.01)
        _, before, _ = game.turn().memory[agent._key]
        assert before == pytest.approx(batch.memory[0].numpy(), abs=0.01)
        game.play(batch.actions[0, batch.slots[0]].item())
        while game.over or len(game.legal_moves) == 1:
            if not game.over:
                game.play(game.legal_moves[0])
            elif (played := played + 1) > 3:
                assert batch.done
                assert not trainer.games.observe().memory.any()
                return
            else:
                game = game.next_game()
                if series == 1:  # In training, the first dealer has dealt again.
                    game._states = practice.states[:1].copy()


def test_ranking_keeps_the_memory_for_a_series_alone(monkeypatch):
    trainer, starts = trainer_for(ppo=GRU), []
    agent = NetworkAgent(trainer.policy(), trainer.rules)
    answer = NetworkAgent._answer

    def noting(self, turns):
        fresh = [row for row in range(len(turns.masks)) if not turns.memory(row)]
        carried = [turns.series_memory(row).get(self._key, np.zeros(3)) for row in fresh]
        actions = answer(self, turns)
        for row, memory in zip(fresh, carried, strict=True):
            if kept := turns.memory(row).get(self._key):
                assert (kept[1] == memory).all()
                starts.append(memory.any())
        return actions

    monkeypatch.setattr(NetworkAgent, "_answer", noting)
    kozyri.rank([agent], vs="greedy", deals=6, series=3, ranks=9, max_moves=6, hand_size=3)
    assert sorted(starts) == [False] * 4 + [True] * 8


def test_past_stays_one_network_for_each_series(monkeypatch):
    pool = {"opponents": {"past": 1, "self": 1}, "snapshot_every": 1, "snapshots": 2}
    tables = [{"rules": SHORT | {"max_moves": [12, 14]}}]
    trainer = trainer_for(pool=pool, rules=None, tables=tables, ppo={"games": 8, "steps": 2})
    ask, met = Practice._ask, defaultdict(set)

    def noting(self, agent, rows):
        for row in rows.tolist():
            met[row, self.series_in(row)].add(agent.network.weights()["head.bias"].tobytes())
        return ask(self, agent, rows)

    monkeypatch.setattr(Practice, "_ask", noting)
    for _ in range(40):
        trainer.train_batch(0)
    assert {len(networks) for networks in met.values()} == {1}
    assert len(set().union(*met.values())) > 2


def test_users_opponent_is_not_built_anew_for_each_batch():
    Path("mine.py").write_text(RIVALS)
    trainer = trainer_for(pool={"opponents": {"mine.py:Batched": 1}})
    rival = trainer.pool.agents[0].inner
    trainer.train_batch(0)
    assert trainer.pool.agents[0].inner is rival


@pytest.mark.parametrize(("algorithm", "moves"), [("ppo", 1000), ("sb3", 300)])
def test_run_resumes_exactly_in_the_middle_of_series(algorithm, moves):
    Path("mine.py").write_text(RIVALS)
    opponents = {"self": 1, "past": 4, "mine.py:Diarist": 2, "mine.py:Batched": 1}
    pool = {"opponents": opponents, "snapshot_every": 1, "snapshots": 1}
    options = {"games": 8, "steps": 5, "hidden": [4], "epochs": 1, "learning_rate": 0.3}
    config = CONFIG | {"algorithm": algorithm, "ppo": options | GRU, "sb3": options}
    config |= {"pool": pool, "series": 2, "total_moves": moves}
    whole = kozyri.fit(config, "whole", progress=False)
    kozyri.fit(config, "parts", progress=False, callback=lambda row: row["moves"] < 0.6 * moves)
    assert np.array_equal(weights_of(kozyri.fit("parts", resume=True)), weights_of(whole))
    assert Checkpoint.load(whole.checkpoints[-1]).architecture.series == 2


def test_what_follows_a_run_heeds_its_series(cli):
    in_series = kozyri.fit(CONFIG, "a", progress=False)
    single = kozyri.fit(CONFIG, "b", progress=False, series=1, start_from="a")
    saved = kozyri.save_network(Mlp(368, 2), "c.safetensors", "kryt", series=3)
    for run, has_values in ((in_series, False), (single, True), (saved, False)):
        agent = kozyri.load_agent(run, trust_code=True)
        assert SearchAgent(agent, 10)._playouts(np.arange(1))[2] == has_values

    alike = kozyri.compare({"mine": in_series, "greedy": "greedy"}, deals=4)
    assert (alike.series, alike.deals, "6 deals in series of 3" in str(alike)) == (3, 6, True)
    mixed = kozyri.compare([in_series, single], deals=4)
    assert (mixed.series, "different lengths" in mixed.warnings[0]) == (1, True)
    cli("compare", "a", "b", "--series", 2, "--deals", 2, "--json", "c.json")
    assert json.loads(Path("c.json").read_text())["series"] == 2
    assert "series" in cli("train", "kryt", "series=2.5", status=2).err
