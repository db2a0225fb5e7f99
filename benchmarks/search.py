"""Search and exploitability against their targets: python benchmarks/search.py [SECTION ...]

The deals come from a seed that the search was not tuned on. Time is CPU time on one core.
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from strength import MAIN, PLAIN, SEED

import kozyri
from kozyri.agents.search.agent import SearchAgent
from kozyri.arena.ranking import Standing
from kozyri.report.plots import svg

IMAGES = Path(__file__).parent.parent / "docs" / "images"
TARGETS = {("kryt", 2): 0.22, ("svoi", 2): 0.10, ("svoi", 4): 0.13}
TINY = {"ranks": 2, "hand_size": 2, "max_moves": 16}


def against(budget: int, opponent: str, table: tuple[str, int], games: int) -> Standing:
    """A budget of 0 stands for the network alone."""
    spent, real = np.zeros(3), SearchAgent.search

    def counted(agent, observations, masks):
        start, found = time.process_time(), real(agent, observations, masks)
        spent[:] += len(masks), found.evaluations.sum(), time.process_time() - start
        return found

    spec = f"search:{budget}" if budget else "champion"
    SearchAgent.search = counted
    (row,) = kozyri.rank([spec], *table, vs=opponent, deals=games // table[1], seed=SEED).ranking
    SearchAgent.search = real
    evaluations, seconds = spent[1:] / max(spent[0], 1)
    print(
        f"{table}: {spec} against {opponent}: {row.loss_rate:.1%} "
        f"({row.low:.1%} to {row.high:.1%}), unfinished {row.unfinished_rate:.1%}, "
        f"{row.games:,} games; {evaluations:,.0f} evaluations and {1000 * seconds:.1f} ms each",
        flush=True,
    )
    return row


def strength(*games: str) -> None:
    for table, target in TARGETS.items():
        if not games or table[0] in games:
            row = against(1500, "champion", table, 1000)
            met = row.loss_rate <= target and row.unfinished_rate <= 0.02
            print(f"target {target:.0%} with 2% unfinished: {'met' if met else 'MISSED'}; 15 ms")


def budgets() -> None:
    sizes = {30: 600, 100: 400, 300: 300, 1000: 160}
    rows = [against(budget, "champion", ("svoi", 2), games) for budget, games in sizes.items()]
    rates, lows, highs = np.array([(row.loss_rate, row.low, row.high) for row in rows]).T
    axes = plot("evaluations for a decision", "loss rate against champion")
    axes.errorbar(list(sizes), rates, (rates - lows, highs - rates), fmt="o-", capsize=4)
    (IMAGES / "budget.svg").write_bytes(svg(axes.figure))


def saturation() -> None:
    """Whether ten times the budget shows head to head."""
    agents = ["search:1000:champion:3", "search:100:champion:3"]
    for game, deals in (("kryt", 250), ("svoi", 300)):
        blame, low, high = kozyri.rank(agents, game, 2, deals=deals, seed=77).blame[agents[0]]
        print(f"{game}: {agents[0]} takes {blame:.1%} of the blame ({low:.1%} to {high:.1%})")


def strangers() -> None:
    for table, opponent in itertools.product(MAIN, ("greedy", "counter", "ismcts:200")):
        against(0, opponent, table, 1000)
        against(300, opponent, table, 300)


def alone() -> None:
    """One decision at a time, as in `play`, and a whole review."""
    for table in TARGETS:
        agent, champion = (kozyri.load_agent(s, *table, seed=0) for s in ("search", "champion"))
        seconds = []
        for seed in range(4):
            game = kozyri.Game(*table, seed=seed)
            while not game.over:
                turn, start = game.turn(), time.process_time()
                game.play((champion if game.mover else agent).move(turn))
                if seed and not turn.seat and len(turn.legal_moves) > 1:  # the first warms up
                    seconds.append(time.process_time() - start)
        print(f"{table}: {1000 * np.mean(seconds):.0f} ms a decision alone; target 50")

    champion = kozyri.load_agent("champion", seed=0)
    for seed in itertools.count():
        game = kozyri.Game("kryt", seed=seed)
        while not game.over and len(game.history) < 200:
            game.play(champion.move(game.turn()))
        if not game.over:
            start = time.process_time()
            kozyri.review(game)
            print(f"a review of 200 moves: {time.process_time() - start:.1f} s; target 20")
            return


def exact() -> None:
    for spec in ("random", "greedy", "counter"):
        print(
            spec, f"{kozyri.exploit(spec, method='exact', **TINY).response_blame:.2%}", flush=True
        )
    axes = plot("moves of self-play", "exploitability: par less the best response's blame")
    with tempfile.TemporaryDirectory() as folder:
        settings = {"total_moves": "2M", "checkpoint_every": "200K", "rules": TINY}
        evaluation = {"points": 50, "exploitability": True}
        run = kozyri.fit(PLAIN["kryt"], folder, evaluation=evaluation, progress=False, **settings)
        print(gains := run.metrics()["evaluation/exploitability"].dropna())
        start = time.process_time()
        mixed = kozyri.exploit(kozyri.mixture(dict.fromkeys(run.checkpoints, 1)), method="exact")
        seconds = time.process_time() - start
        print(f"{len(run.checkpoints)} checkpoints: {mixed.response_blame:.2%} in {seconds:.1f} s")
    axes.plot(gains / 100, ".-")
    (IMAGES / "exploitability.svg").write_bytes(svg(axes.figure))


def plot(xlabel: str, ylabel: str):
    axes = Figure((6.4, 3.8), layout="constrained").subplots()
    axes.set(xscale="log", xlabel=xlabel, ylabel=ylabel)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.axhline(0, color="gray", linewidth=0.5)
    axes.grid(alpha=0.25)
    return axes


if __name__ == "__main__":
    every = strength, budgets, saturation, strangers, alone, exact
    sections = {section.__name__: section for section in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"default: {' '.join(sections)}; or strength:kryt"
    )
    torch.set_num_threads(1)
    for section in parser.parse_args().sections or sections:
        print(f"\n# {section}", flush=True)
        name, *arguments = section.split(":")
        sections[name](*arguments)
