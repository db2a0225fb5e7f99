"""The champions against their targets: python benchmarks/champions.py [SECTION ...] [--workers N]

A section may name its tables, as in `generations:kryt-2:svoi-4`.
"""

import strength
from strength import SEED, against

import kozyri
from kozyri.agents.locate import champion_tables

TARGETS = {"kryt": ("33%", "24%", "19%"), "svoi": ("30%", "24%", "20%")}
GENERATIONS = "champion", "champion:1"


def tables(names: tuple[str, ...], generation: str = "1") -> list[tuple[str, int]]:
    return [t for t in champion_tables(generation) if not names or f"{t[0]}-{t[1]}" in names]


def generations(*names: str) -> None:
    for game, players in tables(names):
        against("champion", "champion:1", (game, players), 6000, TARGETS[game][players - 2])


def stalling(*names: str) -> None:
    for table in tables(names, "*"):
        against("champion", "champion", table, 3000, "1% unfinished")


def yardsticks(*names: str) -> None:
    for table in tables(names):
        for opponent, games in (("greedy", 4000), ("counter", 4000), ("ismcts", 120)):
            for spec in GENERATIONS:
                against(spec, opponent, table, games, "no worse than champion:1")


def first(*names: str) -> None:
    """Alone against copies of a yardstick. Each `ismcts` costs a millisecond a move."""
    for table in tables(names, "*"):
        for opponent, games in (("counter", 3000), ("ismcts", 60 * table[1])):
            if table[0] == "kryt":
                against("champion", opponent, table, games, f"clearly below {1 / table[1]:.1%}")


def exploit(*names: str) -> None:
    for table in tables(names or ("kryt-2", "svoi-4")):
        for spec in GENERATIONS:
            options = {"deals": 400 // table[1], "seed": SEED}
            found = kozyri.exploit(spec, *table, method="search", budget=300, **options)
            print(
                f"{table}: search against {spec}: {found.response_blame:.1%} of the blame "
                f"({found.low:.1%} to {found.high:.1%})",
                flush=True,
            )


if __name__ == "__main__":
    strength.main(__doc__, (generations, stalling, yardsticks, first, exploit))
