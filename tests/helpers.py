"""What several test files need."""

import dataclasses
import functools
import itertools
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import kozyri
from kozyri.arena import suites

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).parent / "data"
TABLES = [("kryt", n) for n in range(2, 12)] + [("svoi", n) for n in (2, 3, 4)]
COMMAND = [sys.executable, "-P", "-m", "kozyri"]

WINDOWS = sys.platform == "win32"
# For `os.kill`, and the status that it leaves. On Windows, any signal but Ctrl-C's just kills.
KILL, KILLED = (9, 9) if WINDOWS else (int(signal.SIGKILL), -signal.SIGKILL)
posix_only = pytest.mark.skipif(WINDOWS, reason="Windows has no such thing")

# A config that trains in a moment.
SMALLEST = {
    "game": "kryt",
    "total_moves": 20,
    "device": "cpu",
    "ppo": {"games": 4, "steps": 4, "hidden": [4], "epochs": 1},
    "evaluation": {"deals": 1, "points": 1},
    "rules": {"max_moves": 10},
}
TINY = {
    "game": "kryt",
    "total_moves": 4000,
    "checkpoint_every": 1000,
    "device": "cpu",
    "ppo": {"hidden": [16], "games": 32, "steps": 16, "minibatch": 256},
    "sb3": {"hidden": [16], "games": 16, "steps": 16, "minibatch": 128, "epochs": 1},
    "dmc": {"hidden": [16], "games": 16, "steps": 16, "minibatch": 128},
    "evaluation": {"points": 1, "deals": 2},
    "rules": {"max_moves": 100},
}


def add_suite(monkeypatch, family, like, **changes):
    """A suite that plays as a real one does, but more briefly."""
    added = dataclasses.replace(suites.find_suite(like), family=family, **changes)
    monkeypatch.setattr(suites, "SUITES", [*suites.SUITES, added])


def pick(legal, rng):
    """Mostly a card and sometimes a take: uniform play would rarely finish a game."""
    cards = [move for move in legal if move != "take"]
    return rng.choice(cards if cards and rng.random() < 0.9 else legal)


def positions(game, players, seed, **rules):
    """A game before each move and at its end. It is the same object each time."""
    table, rng = kozyri.Game(game, players, seed=seed, **rules), random.Random(seed)
    yield table
    while not table.over:
        table.play(pick(table.legal_moves, rng))
        yield table


def first_legal(masks):
    return np.asarray(masks).argmax(axis=-1)


def run_python(code, cwd=None, **environment):
    result = subprocess.run(
        [sys.executable, "-P", "-c", code],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **environment},
        timeout=240,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def weights_of(run):
    weights = safetensors.numpy.load_file(kozyri.Run(run).checkpoints[-1])
    return np.concatenate([weights[name].ravel() for name in sorted(weights)])


def assert_goes_on(path):
    """Resume a finished run for one batch. It must keep its log, and have its weights back."""
    run = kozyri.Run(path)
    logged, before = run.metrics(), weights_of(run)
    run.checkpoints[-1].unlink()  # A resume writes it again, from the state that it has restored.
    assert np.array_equal(weights_of(kozyri.fit(run, resume=True)), before)
    kozyri.fit(run, resume=True, total_moves=run.moves + 1)
    assert run.metrics()[:-1][logged.columns].equals(logged)
    assert not np.array_equal(weights_of(run), before)
    return run


def redealt(game, seat, rng):
    """A copy in which the cards hidden from `seat` have changed places, without the sampler."""
    twin = game.copy()
    state = twin._states[0]
    hidden = {
        other: [c for c in range(36) if (state["hands"][other] & ~state["known"]) >> c & 1]
        for other in range(state["players"])
        if other != seat
    }
    stock = slice(1, max(state["stock_size"], 1))
    cards = [*itertools.chain(*hidden.values()), *state["stock"][stock].tolist()]
    rng.shuffle(cards)
    for other, held in hidden.items():
        state["hands"][other] &= state["known"]
        state["hands"][other] |= sum(1 << cards.pop() for _ in held)
    state["stock"][stock] = cards
    return twin


def deal_only(monkeypatch, decks, game="kryt", **rules):
    """Make the exact best response deal these decks to two players, and no others."""
    from kozyri.arena.exact import graph, policies

    states = np.concatenate([kozyri.Game(game, 2, deck=deck, **rules)._states for deck in decks])
    for module in (graph, policies):
        monkeypatch.setattr(module, "all_deals", lambda _: states)
    # What is kept for these deals must not be mixed up with what is kept for all.
    for name in ("whole_graph", "_questions_for"):
        monkeypatch.setattr(policies, name, functools.cache(getattr(policies, name).__wrapped__))


def agreement_with_solver(run):
    """The chance of a value-preserving move, where not all moves are, against two opponents."""
    table = {"game": "svoi", "players": 2, "ranks": 2, "max_moves": 60}
    policy, solver, random = (
        kozyri.load_agent(s, seed=0, **table) for s in (run, "solver", "random")
    )
    games, chances = {seed: kozyri.Game(seed=seed, **table) for seed in range(600)}, []
    while games := {seed: game for seed, game in games.items() if not game.over}:
        seen = [game.observe() for game in games.values()]
        batch = [np.array([each[key] for each in seen]) for key in ("observation", "action_mask")]
        seeds, movers = np.array([(seed, game.mover) for seed, game in games.items()]).T
        mine, values = movers == seeds % 2, solver._look_ahead(batch[0])[0]
        best = values == np.nanmax(values, axis=1, keepdims=True)
        telling = mine & (best != batch[1]).any(axis=1)
        chances += [*(policy.probabilities(*batch) * best).sum(axis=1)[telling]]
        answers = [agent.act_batch(*batch) for agent in (solver, random, policy)]
        actions = np.choose(np.where(mine, 2, seeds // 2 % 2), answers)
        for game, action in zip(games.values(), actions, strict=True):
            game.play(action)
    assert len(chances) > 300
    return np.mean(chances)
