"""How far the learners get in a given time: python benchmarks/learning.py [SECTION ...]

Runs are kept in runs/benchmark-*, so a second call trains only what is missing.
"""

import subprocess
import sys
from pathlib import Path

import first_release
import strength
from search import TINY
from strength import MAIN, SEED, against
from timing import spread

import kozyri
from kozyri.render.pages import svg

IMAGES = Path(__file__).parent.parent / "docs" / "images"
RUNS, SEEDS = Path("runs").absolute(), 3


def trained(config: str, name: str, points: int = 5, **overrides) -> list[kozyri.Run]:
    folder = RUNS / f"benchmark-{name}"
    options = {"seeds": SEEDS, "workers": strength.workers, "evaluation": {"points": points}}
    return kozyri.sweep(config, folder, **options, **overrides).runs


def show(groups: dict[str, list[kozyri.Run]], deals: int):
    print(comparison := kozyri.compare(groups, deals=deals, seed=SEED, workers=strength.workers))
    for name, runs in groups.items():
        seconds = [round(run.metrics()["process/cpu_seconds"].iloc[-1]) for run in runs]
        print(f"{name}: {runs[0].moves:,} moves in {seconds} s of CPU", flush=True)
    return comparison


def release(*games: str) -> None:
    """The bundled configs against those of the first release, trained by that release."""
    for game, players in (table for table in MAIN if not games or table[0] in games):
        then = [RUNS / f"benchmark-first-{game}" / f"seed-{seed}" for seed in range(SEEDS)]
        with first_release.checkout() as folder:
            for seed, out in enumerate(then):
                options = [f"seed={seed}", "evaluation.points=1", "--resume", "--out", out]
                command = [sys.executable, "-m", "kozyri", "train", game, *options]
                if not out.exists() or kozyri.Run(out).moves < kozyri.Run(out).config.total_moves:
                    subprocess.run(command, cwd=folder, check=True)
            rates = first_release.side_by_side(folder, game, same_config=False)
        groups = {"now": trained(game, game, 1), "then": [*map(kozyri.Run, then)]}
        show(groups, 1000 // players)
        moves = groups["now"][0].moves / groups["then"][0].moves
        share = spread([moves * old / new for new, old in zip(*rates, strict=True)], ".2f")
        print(f"share of the time, side by side: {share}; target: a tie, in a third of the time")


def learners() -> None:
    """The three learners on two-player `kryt`, with moves chosen for about the same CPU time."""
    moves = {"PPO": ("kryt", 5e6), "DMC": ("kryt-dmc", 1.6e6), "MaskablePPO": ("kryt-sb3", 1e6)}
    groups = {}
    for name, (config, total) in moves.items():
        groups[name] = trained(config, f"short-{config}", 6, total_moves=total)
    (IMAGES / "learners.svg").write_bytes(svg(show(groups, 100).plot("cpu")))


def exact() -> None:
    """Whether the bundled settings gain against a true best response too, at a tiny table."""
    ways = {"kryt": ("kryt", {}), "whole": ("kryt", {"learn_from": 1}), "kryt-1": ("kryt:1", {})}
    for name, (config, ppo) in ways.items():
        runs = trained(config, f"tiny-{name}", 1, total_moves=1e6, rules=TINY, ppo=ppo)
        gains = [0.5 - kozyri.exploit(run, method="exact", **TINY).response_blame for run in runs]
        print(config, ppo, "is exploitable by", *(f"{gain:.2%}" for gain in gains), flush=True)


def dmc() -> None:
    for table in MAIN:
        run = kozyri.fit(f"{table[0]}-dmc", RUNS / f"benchmark-{table[0]}-dmc", resume=True)
        against(run, "counter", table, 4000, "below par in ten minutes")
        print(f"{run.metrics()['process/cpu_seconds'].iloc[-1]:.0f} s of CPU")


if __name__ == "__main__":
    strength.main(__doc__, (release, learners, exact, dmc))
