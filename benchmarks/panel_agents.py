"""The agents of `panel.py`: the candidates for the panel, and the others that it is tested on.

Each network is for all the tables of one game, and none trains on the rules that the suite `rules`
keeps out. The files in `agents/panel` are the last checkpoints of the first four.
"""

import re
from pathlib import Path

import numpy as np

import kozyri

FOLDER = Path("runs/panel")
TAKES = [[1, 3, "all"], [2, 3, "all"], [3, 5, "all"]]
TABLES = {
    "kryt": [
        {"players": 2, "weight": 6},
        {"players": 3, "weight": 3},
        {"players": 4, "weight": 2},
        {"players": 6, "weight": 2},
        {"players": "2..3", "rules": {"hand_size": [4, 5, 7, 8], "take": TAKES}, "weight": 3},
        {"players": 2, "rules": {"ranks": [4, 6]}, "weight": 1},
    ],
    "svoi": [
        {"players": 2, "weight": 6},
        {"players": 3, "weight": 3},
        {"players": 4, "weight": 3},
        {"players": "2..4", "rules": {"ranks": [4, 6, 9], "take": TAKES}, "weight": 3},
    ],
}
PPO = {"games": 768, "steps": 24, "learn_from": 0.5, "gae_lambda": 0.85, "value_weight": 2}
PPO_BY_GAME = {
    "kryt": {"entropy": [0.07, 0.003], "move_cost": 0.003},
    "svoi": {"entropy": [0.05, 0.003], "move_cost": 0.002},
}
DMC = {"games": 384, "steps": 96}

# Each has its seed, its millions of moves, its layers, and whom it plays. None stands for DMC.
NETWORKS = {
    "ppo": (101, 36, [128, 128], ["self"]),
    "novice": (102, 2.5, [64, 64], ["self"]),
    "hunter": (103, 12, [96, 96], ["greedy", "counter"]),
    "dmc": (104, 12, [128, 128], None),
    "first-steps": (201, 0.7, [96], ["self"]),
    "short": (202, 6, [64, 64, 64], ["self"]),
    "long": (203, 18, [160, 96], ["self"]),
    "with-past": (204, 8, [96, 96], ["self", "past"]),
    "other-dmc": (205, 4, [96, 96], None),
    "against-levels": (206, 8, [96, 96], ["level:2", "level:4", "level:6"]),
    "against-random": (207, 4, [64, 64], ["random"]),
}

# A name in braces is one of the networks, and a name with a capital is one of the classes below.
CANDIDATES = (
    *("random", "greedy", "counter", "ismcts:100", "search:16:{novice}", "search:16:{ppo}"),
    *("{novice}", "{hunter}", "{dmc}", "{ppo}"),
    *("level:3", "level:5", "level:7", "level:8"),
)
HELD_OUT = (
    *("Spender", "Hoarder", "LongSuit", "ismcts:60", "search:10:{short}"),
    *("{first-steps}", "{short}", "{long}", "{with-past}", "{other-dmc}"),
    *("{against-levels}", "{against-random}", "mix:1={long},1={first-steps}"),
    *("champion:2", "level:2", "level:4", "level:6"),
)


def spec(agent, game):
    """What Kozyri knows one of the agents above by."""
    if agent[0].isupper():
        return globals()[agent]
    return re.sub(r"\{(.*?)\}", lambda found: str(FOLDER / f"{found[1]}-{game}"), agent)


def train(name, game):
    """A run that is finished already is left as it is."""
    seed, millions, hidden, opponents = NETWORKS[name]
    config = {"game": game, "seed": seed, "total_moves": int(millions * 1e6)}
    config |= {"tables": TABLES[game], "evaluation": {"points": 1}}
    shape = {"encoding": "general", "hidden": hidden}
    if opponents is None:
        config |= {"algorithm": "dmc", "dmc": DMC | shape}
    else:
        config |= {"ppo": PPO | PPO_BY_GAME[game] | shape}
        config |= {"pool": {"opponents": dict.fromkeys(opponents, 1)}}
    kozyri.fit(config, FOLDER / f"{name}-{game}", resume=True, progress=False)


class Scripted:
    """Plays its legal action of the lowest cost. It takes only when it must, by default."""

    def act(self, observation):
        return self.act_batch(observation["observation"][None], observation["action_mask"][None])[0]

    def act_batch(self, observations, masks):
        seen = kozyri.decode(observations)
        is_trump = seen["trumps"][:, 0].repeat(9, axis=1)
        costs = np.c_[self.costs(seen, np.arange(36) % 9, is_trump), self.take_cost(seen)]
        return np.where(masks, costs, np.inf).argmin(axis=1)

    def take_cost(self, seen):
        return np.full(len(seen["hand"]), 1000)


class Spender(Scripted):
    """Beats cheaply, but leads and loads its highest plain card."""

    def costs(self, seen, ranks, is_trump):
        return np.where(seen["phase"][:, [1]], ranks, 8 - ranks) + 20 * is_trump


class Hoarder(Scripted):
    """Takes rather than spend a high trump, early in a game."""

    def costs(self, seen, ranks, is_trump):
        return ranks + 20 * is_trump

    def take_cost(self, seen):
        return np.where(seen["moves"][:, 0] < 0.04, 23.5, 1000)


class LongSuit(Scripted):
    """Plays low from its longest plain suit."""

    def costs(self, seen, ranks, is_trump):
        lengths = seen["hand"].reshape(-1, 4, 9).sum(axis=2).repeat(9, axis=1)
        return ranks - 2 * lengths + 30 * is_trump
