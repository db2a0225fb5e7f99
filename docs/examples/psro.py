"""PSRO on a tiny table, with its exact exploitability beside that of self-play PPO.

Each iteration trains a response to the Nash mixture of the population, and adds it.
A response starts from the weights of the one before.

    python psro.py [SEEDS [ITERATIONS [MOVES]]]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy import optimize, stats

import kozyri

TINY = {"ranks": 2, "hand_size": 2, "max_moves": 16}
SELF_PLAY = {"learn_from": 1}
# A response's run is short, so it takes small batches. It may stall, if that is what pays.
RESPONSE = {"learn_from": 1, "games": 256, "steps": 8, "minibatch": 512, "move_cost": 0}


def nash(gains):
    """The weights that gain most against their worst rival. `gains[a, b]` is a's against b."""
    # With all gains above 0, the least x for which x @ gains >= 1 is proportional to them.
    ones = np.ones(len(gains))
    weights = optimize.linprog(ones, -(gains.T + 1), -ones).x.clip(0)
    return weights / weights.sum()


def psro(seed, iterations, moves, deals=10_000, rules=TINY):
    """After each iteration: the moves of training so far, and the exploitability in points."""
    population, gains, mixed = ["random"], np.zeros((1, 1)), kozyri.mixture({"random": 1})
    curve, spent = [], 0
    for number in range(iterations):
        keys = {"pool": {"opponents": {mixed: 1}}, "start_from": population[-1] if number else None}
        run = train(f"psro-{seed}/{number}", 1000 * seed + number, moves, rules, RESPONSE, **keys)
        gains = np.pad(gains, (0, 1))
        for place, rival in enumerate(population):
            report = kozyri.rank({"new": run}, vs=rival, deals=deals, seed=seed)
            gains[-1, place] = 0.5 - report.blame["new"][0]
            gains[place, -1] = -gains[-1, place]
        population.append(run)
        mixed = kozyri.mixture(dict(zip(population, nash(gains), strict=True)))
        blame = kozyri.exploit(mixed, "kryt", method="exact", **rules).response_blame
        curve.append((spent := spent + run.moves, 100 * (0.5 - blame)))
    return np.array(curve)


def self_play(seed, iterations, moves, rules=TINY):
    """The same curve for one run of PPO, with as many moves as all the responses together."""
    evaluation = {"points": iterations, "deals": 1, "exploitability": True}
    run = train(f"ppo-{seed}", seed, iterations * moves, rules, SELF_PLAY, evaluation=evaluation)
    return run.metrics()["evaluation/exploitability"].dropna().reset_index().to_numpy()


def train(name, seed, moves, rules, ppo, **keys):
    config = {"evaluation": {"points": 1, "deals": 1}, "rules": rules, "ppo": ppo, **keys}
    return kozyri.fit("kryt", f"runs/{name}", seed=seed, total_moves=moves, **config)


def main(seeds=5, iterations=10, moves=200_000):
    axes = (figure := Figure(layout="constrained")).subplots()
    for name, method in {"PSRO": psro, "self-play PPO": self_play}.items():
        curves = np.array([method(seed, iterations, moves) for seed in range(seeds)])
        spent, points = curves.mean(axis=0).T  # Each is (iterations,).
        errors = stats.t.ppf(0.975, seeds - 1) * stats.sem(curves[:, :, 1])
        print(f"{name}: exploitability in points, with its 95% interval over {seeds} seeds")
        for row in zip(spent, points, errors, strict=True):
            print("{:12,.0f} moves  {:5.2f} +- {:.2f}".format(*row))
        axes.errorbar(spent, points, errors, marker="o", label=name)
    axes.set(xlabel="moves of training", ylabel="exploitability, points", ylim=(0, None))
    axes.legend()
    figure.savefig("psro.svg")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
