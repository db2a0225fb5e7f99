"""Whether a recurrent agent learns its rival during a series: python benchmarks/series.py

`gru` is trained in series of five against rivals with different habits, and is never told which it
meets. The loser deals, so the first and the last game differ for any player. The control is the
same network on the same deals, with its memory wiped between games.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
from scipy import stats

import kozyri
from kozyri.agents.neural import NetworkAgent
from kozyri.nn.building import load_network
from kozyri.nn.checkpoint import Checkpoint

SERIES, TAKE, DEAREST = 5, 36, 18
RULES = {"ranks": 2, "hand_size": 2, "max_moves": 16}
PPO = {"network": "gru", "encoding": "cards", "hidden": [64], "steps": 40, "minibatch": 5120}
MEASURING_SEED = 1000


class Thrifty:
    """It plays its cheapest card, and takes only when it must."""

    def costs(self, worth, responding):
        """(games, 36): what it thinks of playing each card. A take costs `DEAREST`."""
        return worth

    def act_batch(self, observations, masks):
        seen = kozyri.decode(observations)
        worth = np.arange(36) % 9 + 9 * seen["trumps"][:, 0].repeat(9, axis=1)
        costs = self.costs(worth, seen["phase"][:, 1:2] > 0)
        costs = np.column_stack([costs, np.full(len(masks), DEAREST)])
        return np.where(masks > 0, costs, np.inf).argmin(axis=1)

    def act(self, observation):
        return self.act_batch(observation["observation"][None], observation["action_mask"][None])[0]


class Lavish(Thrifty):
    """It plays its dearest card."""

    def costs(self, worth, responding):
        return -worth


class Hoarder(Thrifty):
    """It plays its cheapest card, and takes rather than beat with a trump."""

    def costs(self, worth, responding):
        return np.where(responding & (worth >= 9), DEAREST + 1, worth)


class Miser(Thrifty):
    """It takes rather than beat with a trump, and leads and loads its dearest card."""

    def costs(self, worth, responding):
        return np.where(responding, Hoarder().costs(worth, responding), -worth)


RIVALS = [
    f"{Path(__file__).resolve()}:{kind.__name__}" for kind in (Thrifty, Lavish, Hoarder, Miser)
]


def exact_blame(rival) -> float:
    return 100 * kozyri.exploit(rival, "kryt", method="exact", **RULES).response_blame


def blames(agent, rival: str, number: int, folder: Path) -> np.ndarray:
    """(number, SERIES): the agent's blame in each game of fresh series, in percent."""
    options = {
        "games": number * SERIES,
        "series": SERIES,
        "seed": MEASURING_SEED + RIVALS.index(rival),
    }
    file = kozyri.collect({"gru": agent, "rival": rival}, out=folder / "games.parquet", **options)
    rows = pandas.read_parquet(file, columns=["game", "agent", "reward"])
    rewards = rows[rows["agent"] == "gru"].groupby("game")["reward"].first()
    return 50 * (1 - rewards.to_numpy(float).reshape(number, SERIES))


def trial(seed: int, moves: int, number: int, folder: Path) -> dict[str, np.ndarray]:
    """Train one seed. Each figure has a value for each series, and all rivals count alike."""
    pool = {"opponents": {"self": 0, **dict.fromkeys(RIVALS, 1)}}
    config = {"rules": RULES, "series": SERIES, "ppo": PPO, "pool": pool, "total_moves": moves}
    run = kozyri.fit("kryt", folder / str(seed), seed=seed, evaluation={"points": 1}, **config)
    checkpoint = Checkpoint.load(run.checkpoints[-1])
    forgetful = load_network(checkpoint)
    forgetful.architecture = replace(forgetful.architecture, series=1)
    kept, wiped = (
        np.concatenate([blames(agent, rival, number, folder) for rival in RIVALS])
        for agent in (run, NetworkAgent(forgetful, checkpoint.rules))
    )
    return {
        "first game": kept[:, 0],
        "last game": kept[:, -1],
        "last game, memory wiped": wiped[:, -1],
        "last less first": kept[:, -1] - kept[:, 0],
        "last, kept less wiped": kept[:, -1] - wiped[:, -1],
    }


def show(name: str, values) -> None:
    mean = np.mean(values)
    low, high = stats.t.interval(0.95, len(values) - 1, mean, stats.sem(values))
    print(f"  {name}: {mean:.2f} ({low:.2f} to {high:.2f})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moves", type=int, default=12_000_000)
    parser.add_argument("--number", type=int, default=5000, help="series against each rival")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    told, blind = (
        np.mean([*map(exact_blame, RIVALS)]),
        exact_blame(kozyri.mixture(dict.fromkeys(RIVALS, 1))),
    )
    print(f"The best response in one game takes {blind:.2f}, or {told:.2f} if told its rival.")
    trials = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in options.seeds:
            trials.append(trial(seed, options.moves, options.number, Path(folder)))
            print(f"Seed {seed}, with intervals over the series:")
            for name, values in trials[-1].items():
                show(name, values)
    print("With intervals over the seeds:")
    for name in trials[0]:
        show(name, [each[name].mean() for each in trials])
