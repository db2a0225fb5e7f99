"""The user's code that the samples name. Runs and leagues know it by digests, so never edit it."""

import collections
import random
from pathlib import Path

import numpy as np
import torch

import kozyri


class Replaying(kozyri.Ppo):
    class Options(kozyri.Ppo.Options):
        guess: float = 0.5

    def setup(self):
        self.head = torch.nn.Linear(self.network.feature_size, 36)
        self.replay, self.latest, self.batches = collections.deque(maxlen=2), None, 0

    def rewards(self, batch):
        if self.latest is not None:
            self.log("earlier_return", self.latest.lambda_returns(1.0)[0, 0])
            self.log("replayed", sum(map(len, self.replay)))
        self.latest = batch
        self.replay.append(batch.only("inputs", "traits", "legal")[:3])
        return super().rewards(batch)

    def loss(self, batch, outputs):
        errors = (self.head(outputs.features) - batch.rival_hands[:, 0]).square()
        replayed = sum(self.network(old).values.square().mean() for old in self.replay)
        return super().loss(batch, outputs) + self.options.guess * batch.mean(errors) + replayed

    def after_batch(self):
        self.batches += 1
        self.log("batches", self.batches)
        self.log("head", self.head.weight.abs().sum())


def cards_of(turn):
    return [move for move in turn.legal_moves if move != "take"] or ["take"]


class Global:
    """It draws from Python's global generator."""

    def move(self, turn):
        return random.choice(cards_of(turn))


class Seeded:
    """It draws from a generator of its own."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def act(self, observation):
        legal = np.flatnonzero(observation["action_mask"])
        return self.random.choice(legal[:-1] if len(legal) > 1 and legal[-1] == 36 else legal)


def factory(seed):
    return Seeded(seed + 1)


class Batched:
    """It draws from NumPy's global generator."""

    def act(self, observation):
        return self.act_batch(None, observation["action_mask"][None])[0]

    def act_batch(self, observations, masks):
        return (masks * (np.random.random(masks.shape) + (np.arange(37) < 36))).argmax(axis=1)


class Sulking:
    """It changes its style after each loss."""

    def move(self, turn):
        cards = cards_of(turn)
        return random.choice(cards[-2:] if turn.series_memory.get("bold") else cards[:2])

    def game_over(self, ending):
        if ending.reward < 0:
            ending.series_memory["bold"] = not ending.series_memory.get("bold")


class Overlapping:
    """Its calls run at once, so a move depends on the turn alone."""

    concurrency = 3

    def move(self, turn):
        return random.Random(repr((turn.history, turn.legal_moves))).choice(cards_of(turn))


class Sloppy:
    def move(self, turn):
        return "6c" if random.random() < 0.2 else cards_of(turn)[0]


class Remembering:
    """It notes each call in a file, and fails if its memory has a gap."""

    identity = "remembering-1"

    def move(self, turn):
        with Path("calls.txt").open("a") as calls:
            calls.write(".")
        seen = turn.memory.setdefault("seen", [])
        assert seen == [at for at, (seat, _) in enumerate(turn.history) if seat == turn.seat]
        seen.append(len(turn.history))
        turn.series_memory["moves"] = turn.series_memory.get("moves", 0) + 1
        cards = cards_of(turn)
        return cards[(turn.series_memory["moves"] + random.randrange(2)) % len(cards)]
