"""Whether the page's advice is sound: python benchmarks/advice.py levels, or hints"""

import argparse
import itertools
from collections.abc import Callable

import numpy as np

import kozyri
from kozyri.agents.search.agent import SearchAgent
from kozyri.engine.rules import Rules
from kozyri.play.web.rating import Progress
from kozyri.study.verdicts import appraise, default_judge

Mover = Callable[[kozyri.Turn], int | str]
PEOPLE, GAMES, SETTLED = 5, 100, 50


def blame(game: kozyri.Game, seat: int, own: Mover, rivals: Mover) -> float:
    while game.hands[seat] and not game.over:
        forced, mover = len(game.legal_moves) == 1, own if game.mover == seat else rivals
        game.play(game.legal_moves[0] if forced else mover(game.turn()))
    blamed = game.position().blamed
    return (seat in blamed) / max(len(blamed), 1)


def levels() -> None:
    """Each level plays as a person who starts at level 1, and always takes the advice."""
    for table in (("kryt", 2), ("svoi", 4), ("kryt", 11)):
        agents = {n: kozyri.load_agent(f"level:{n}", *table, seed=n) for n in range(1, 9)}
        misses, held, seeds = [], [], itertools.count()
        for strength, _ in itertools.product(agents, range(PEOPLE)):
            progress, advice = Progress(Rules.of(*table)), []
            game = kozyri.Game(*table, seed=next(seeds))
            for _ in range(GAMES):
                level = progress.advised
                progress.add(level, blame(game, 0, agents[strength].move, agents[level].move))
                advice.append(progress.advised)
                while not game.over:  # The loser deals next.
                    game.play(agents[level].move(game.turn()))
                game = game.next_game()
            misses.append(np.abs(np.array(advice) - strength))
            held.append(progress.rating.low <= strength <= progress.rating.high)
        late = np.array(misses)[:, SETTLED:]
        print(
            f"{table}: within one level after 20 games {np.mean(np.array(misses)[:, 19] <= 1):.0%};"
            f" from game {SETTLED + 1} on {np.mean(late <= 1):.0%}, exact {np.mean(late == 0):.0%},"
            f" changed in {np.mean(np.diff(late) != 0):.0%}; in the interval {np.mean(held):.0%}",
            flush=True,
        )


def hints() -> None:
    """The blame of one who follows every hint, alone against the champion."""
    for table in (("kryt", 2), ("svoi", 2), ("svoi", 4)):
        judge, champion = (
            default_judge(Rules.of(*table)),
            kozyri.load_agent("champion", *table, seed=0),
        )

        def hinted(turn: kozyri.Turn, judge: SearchAgent = judge) -> str:
            return appraise(judge, turn)[0].move

        deals = itertools.product(range(400 // table[1]), range(table[1]))
        blames = [blame(kozyri.Game(*table, seed=d), s, hinted, champion.move) for d, s in deals]
        error = np.std(blames) / len(blames) ** 0.5
        print(f"{table}: {np.mean(blames):.1%} +/- {error:.1%}; par {1 / table[1]:.0%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["levels", "hints"])
    globals()[parser.parse_args().part]()
