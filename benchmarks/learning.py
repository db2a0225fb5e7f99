"""How far the learners get in a given time: python benchmarks/learning.py [SECTION ...]

Runs are kept in runs/benchmark-*, so a second call trains only what is missing.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import releases
import strength
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from search import TINY
from strength import MAIN, SEED, against
from timing import spread

import kozyri
from kozyri.report.plots import svg

IMAGES = Path(__file__).parent.parent / "docs" / "images"
EXAMPLES = IMAGES.with_name("examples")
FIRST_KRYT = str(Path(__file__).parent / "recipes" / "1" / "kryt.yaml")
RUNS, SEEDS = Path("runs").absolute(), 3


def trained(
    config: str, name: str, points: int = 5, seeds: int = SEEDS, **overrides
) -> list[kozyri.Run]:
    folder = RUNS / f"benchmark-{name}"
    options = {"seeds": seeds, "workers": strength.workers, "evaluation": {"points": points}}
    return kozyri.sweep(config, folder, **options, **overrides).runs


def show(groups: dict[str, list[kozyri.Run]], deals: int):
    print(comparison := kozyri.compare(groups, deals=deals, seed=SEED, workers=strength.workers))
    for name, runs in groups.items():
        seconds = [round(run.metrics()["process/cpu_seconds"].iloc[-1]) for run in runs]
        print(f"{name}: {runs[0].moves:,} moves in {seconds} s of CPU", flush=True)
    return comparison


def release(*games: str) -> None:
    """The bundled configs as trained today and by the latest release, on six seeds each."""
    for game, players in (table for table in MAIN if not games or table[0] in games):
        then = [RUNS / f"benchmark-{releases.LATEST}-{game}" / f"seed-{seed}" for seed in range(6)]
        with releases.checkout(releases.LATEST) as folder:
            for seed, out in enumerate(then):
                options = [f"seed={seed}", "evaluation.points=1", "--resume", "--out", out]
                command = [sys.executable, "-m", "kozyri", "train", game, *options]
                if not out.exists() or kozyri.Run(out).moves < kozyri.Run(out).config.total_moves:
                    subprocess.run(command, cwd=folder, check=True)
        groups = {"now": trained(game, game, 1, len(then)), "then": [*map(kozyri.Run, then)]}
        show(groups, 400 // players**2)


def algorithms() -> None:
    """The two example algorithms beside PPO, against an exact best response at a tiny table."""
    whole, lengths = {"ppo": {"learn_from": 1}}, (250_000, 1_000_000)
    tuned = {"anticipation": 0.3, "epsilon": [0.02, 0], "steps": 4}  # the best of five, on seed 100
    ways = {
        "PPO": whole,
        "Magnet": {"algorithm": f"{EXAMPLES / 'magnet.py'}:Magnet", **whole},
        "NFSP": {"algorithm": f"{EXAMPLES / 'nfsp.py'}:Nfsp", "learner": tuned},
    }
    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for number, (name, keys) in enumerate(ways.items()):
        means, places = [], np.array(lengths) * 1.05 ** (number - 1)
        for moves, place in zip(lengths, places, strict=True):
            runs = trained("kryt", f"{name}-{moves}", 1, 5, total_moves=moves, rules=TINY, **keys)
            gains = [100 * exploitability(run) for run in runs]
            seconds = [run.metrics()["process/cpu_seconds"].iloc[-1] for run in runs]
            print(f"{name}, {moves:,} moves, {spread(seconds)} s:", np.round(gains, 2), flush=True)
            axes.plot([place] * len(gains), gains, "o", color=f"C{number}", alpha=0.5)
            means.append(np.mean(gains))
        axes.plot(places, means, color=f"C{number}", label=name)
    axes.set(xscale="log", yscale="log", xticks=lengths, xlabel="moves in the run")
    axes.set(ylabel="gain of a best response, points")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_yticks([0.1, 0.3, 1, 3, 10], ["0.1", "0.3", "1", "3", "10"])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    (IMAGES / "algorithms.svg").write_bytes(svg(figure))


def exploitability(run: kozyri.Run) -> float:
    return 0.5 - kozyri.exploit(run, method="exact", **TINY).response_blame


def learners() -> None:
    """The three learners on two-player `kryt`, with moves chosen for about the same CPU time."""
    moves = {"PPO": ("kryt", 5e6), "DMC": ("kryt-dmc", 1.6e6), "MaskablePPO": ("kryt-sb3", 1e6)}
    groups = {}
    for name, (config, total) in moves.items():
        groups[name] = trained(config, f"short-{config}", 6, total_moves=total)
    (IMAGES / "learners.svg").write_bytes(svg(show(groups, 100).plot("cpu")))


def exact() -> None:
    """Whether the bundled settings gain against a true best response too, at a tiny table."""
    ways = {"kryt": ("kryt", {}), "whole": ("kryt", {"learn_from": 1}), "kryt-1": (FIRST_KRYT, {})}
    for name, (config, ppo) in ways.items():
        runs = trained(config, f"tiny-{name}", 1, total_moves=1e6, rules=TINY, ppo=ppo)
        gains = map(exploitability, runs)
        print(config, ppo, "is exploitable by", *(f"{gain:.2%}" for gain in gains), flush=True)


def dmc() -> None:
    for table in MAIN:
        run = kozyri.fit(f"{table[0]}-dmc", RUNS / f"benchmark-{table[0]}-dmc", resume=True)
        against(run, "counter", table, 4000, "below par in ten minutes")
        print(f"{run.metrics()['process/cpu_seconds'].iloc[-1]:.0f} s of CPU")


if __name__ == "__main__":
    strength.main(__doc__, (release, algorithms, learners, exact, dmc))
