"""Loss rates against their targets: python benchmarks/strength.py [SECTION ...] [--workers N]

The deals come from a seed that no training run or choice of checkpoint has used.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import kozyri
from kozyri.engine.rules import Rules

SEED = 2026
BASELINES = Path(__file__).parent / "baselines"
MAIN = (("kryt", 2), ("svoi", 4))
# The trainer's defaults, with which every decision is learned from.
PLAIN = {"kryt": {"game": "kryt", "ppo": {"gae_lambda": 0.8}}, "svoi": {"game": "svoi"}}
workers = 1


def against(
    agent: Any, opponent: Any, table: tuple[str, int], games: int, target: str, **house: Any
) -> None:
    options = {"deals": games // table[1], "seed": SEED, "workers": workers}
    (row,) = kozyri.rank([agent], *table, vs=opponent, **options, **house).ranking
    print(
        f"{Rules.of(*table, **house)}: {Path(row.agent).name} against {Path(opponent).name}: "
        f"{row.loss_rate:.1%} ({row.low:.1%} to {row.high:.1%}), draws {row.draw_rate:.1%}, "
        f"unfinished {row.unfinished_rate:.1%}, {row.games:,} games; target {target}",
        flush=True,
    )


def baselines(game: str) -> list[Path]:
    return sorted(BASELINES.glob(f"{game}-*.safetensors"))


def bundled() -> None:
    """Trains the bundled configs into runs/, unless they are there already."""
    for table, target in zip(MAIN, ("22%", "14%"), strict=True):
        run = kozyri.fit(table[0], f"runs/benchmark-{table[0]}-bundled", resume=True)
        against(run, "greedy", table, 10_000 * table[1], target)


def outside() -> None:
    """MaskablePPO with its own defaults, but for the discount and a batch of the usual size."""
    import torch
    from sb3_contrib import MaskablePPO

    torch.set_num_threads(1)
    env = kozyri.sb3_env("kryt", num_envs=64, encoding="cards", seed=0)
    model = MaskablePPO("MlpPolicy", env, gamma=1.0, n_steps=128, batch_size=1024, seed=0)
    model.learn(1_200_000).save("runs/benchmark-outside.zip")
    against("runs/benchmark-outside.zip", "greedy", MAIN[0], 10_000, "28%")


def memory() -> None:
    """`gru` against `mlp` of the same seed, after the same number of moves."""
    for table in MAIN:
        for seed in range(2):
            gru, mlp = (
                kozyri.fit(
                    PLAIN[table[0]],
                    f"runs/benchmark-{table[0]}-{network}-{seed}",
                    resume=True,
                    seed=seed,
                    total_moves=2_000_000,
                    ppo={"network": network},
                    evaluation={"points": 1},
                )
                for network in ("gru", "mlp")
            )
            against(gru, mlp, table, 4000, "none")
            against(mlp, gru, table, 4000, "none")


def ladder() -> None:
    for table, targets in zip(MAIN, (("27%", "14%"), ("21%", "12%")), strict=True):
        against("greedy", "greedy", table, 10_000 * table[1], "none")
        against("counter", "greedy", table, 10_000 * table[1], targets[0])
        against("ismcts:1000", "greedy", table, 2000, targets[1])


def yardsticks() -> None:
    for table in MAIN:
        for path in baselines(table[0]):
            against(path, "greedy", table, 10_000 * table[1], "none")


def main(description: str, every: Sequence[Callable[..., None]]) -> None:
    global workers
    sections = {section.__name__: section for section in every}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"default: {' '.join(sections)}")
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    workers = arguments.workers
    for section in arguments.sections or sections:
        print(f"\n# {section}", flush=True)
        name, *rest = section.split(":")
        sections[name](*rest)


if __name__ == "__main__":
    main(__doc__, (bundled, outside, memory, ladder, yardsticks))
