"""Loss rates against their targets: python benchmarks/strength.py [SECTION ...] [--workers N]

The deals come from a seed that no training run or choice of checkpoint has used.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import kozyri
from kozyri.agents.locate import champion_tables

SEED = 2026
BASELINES = Path(__file__).parent / "baselines"
MAIN = (("kryt", 2), ("svoi", 4))
# The trainer's defaults, with which every decision is learned from.
PLAIN = {"kryt": {"game": "kryt", "ppo": {"gae_lambda": 0.8}}, "svoi": {"game": "svoi"}}
workers = 1


def against(agent: Any, opponent: Any, table: tuple[str, int], games: int, target: str) -> None:
    options = {"deals": games // table[1], "seed": SEED, "workers": workers}
    (row,) = kozyri.rank([agent], *table, vs=opponent, **options).ranking
    print(
        f"{table[0]}-{table[1]}: {Path(row.agent).name} against {Path(opponent).name}: "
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


def champions() -> None:
    targets = ("15%", "12%", "33%", "2% unfinished"), ("9%", "10%", "15%", "1% unfinished")
    for table, (greedy, search, baseline, itself) in zip(MAIN, targets, strict=True):
        against("champion:1", "greedy", table, 10_000 * table[1], greedy)
        against("champion:1", "ismcts:1000", table, 2000, search)
        for path in baselines(table[0]):
            against("champion:1", path, table, 4000, baseline)
        against("champion:1", "champion:1", table, 4000, itself)


def deep_search() -> None:
    for table in MAIN:
        against("champion:1", "ismcts:10000", table, 500, "none")


def leaderboard() -> None:
    specs = ["champion:1", "ismcts", "counter", "greedy", "random"]
    print(f"| Table | {' | '.join(f'`{spec}`' for spec in specs)} |\n|{'---|' * (len(specs) + 1)}")
    for game, players in champion_tables("1"):
        report = kozyri.rank(specs, game, players, deals=100, seed=SEED, workers=workers)
        cells = {
            r.agent: f"{r.loss_rate:.1%} ({100 * r.low:.1f} to {100 * r.high:.1f})"
            for r in report.ranking
        }
        print(f"| `{game}`, {players} | {' | '.join(cells[spec] for spec in specs)} |", flush=True)


def habits() -> None:
    """What a champion does in games against itself, beside what `greedy` would do there."""
    for table in MAIN:
        champion, greedy = (
            kozyri.load_agent(s, *table, seed=SEED) for s in ("champion:1", "greedy")
        )
        batch = kozyri.batch_env(*table, num_envs=1024, seed=SEED)
        step, rows, counts = batch.reset(), np.arange(1024), {}
        for _ in range(400):
            seen, choice = kozyri.decode(step.observation), step.action_mask.sum(axis=1) > 1
            own, plain = (
                a.act_batch(step.observation, step.action_mask) for a in (champion, greedy)
            )
            trump, stock = seen["trumps"][:, 0].argmax(axis=1), seen["stock_size"][:, 0] > 0
            responds, loads = (choice & (seen["phase"][:, phase] == 1) for phase in (1, 2))
            needs_trump = plain // 9 == trump
            rival = (seen["hand_sizes"][:, 1:] > 0).argmax(axis=1) + 1
            theirs = seen["trumps"][rows, rival].argmax(axis=1)
            for name, (among, happens) in {
                "takes though it could beat": (responds, own == 36),
                "... with a plain card": (responds & ~needs_trump, own == 36),
                "... only with a trump": (responds & needs_trump, own == 36),
                "... only with a trump, while the stock lasts": (
                    responds & needs_trump & stock,
                    own == 36,
                ),
                "loads another card than its cheapest": (loads, own != plain),
                "loads a trump while it has a plain card": (
                    loads & ~needs_trump,
                    own // 9 == trump,
                ),
                "loads the next player's trump": (loads, own // 9 == theirs),
                "... where greedy would": (loads, plain // 9 == theirs),
            }.items():
                counts[name] = counts.get(name, 0) + np.array(
                    [(among & happens).sum(), among.sum()]
                )
            step = batch.step(own)
        for name, (times, chances) in counts.items():
            if chances:
                print(f"{table[0]}: {name}: {times / chances:.0%} of {chances:,}")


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
    every = (
        bundled,
        outside,
        memory,
        ladder,
        yardsticks,
        champions,
        deep_search,
        leaderboard,
        habits,
    )
    main(__doc__, every)
