"""The third champions, and the levels: python benchmarks/champions.py [SECTION ...] [--workers N]

A section may name its game, as in `generations:kryt`.
"""

import contextlib
import random
import warnings

import strength
from strength import SEED, against

import kozyri
from kozyri.agents.locate import champion_tables
from kozyri.agents.specs import LEVELS
from kozyri.arena.suites import SUITES
from kozyri.engine.rules import GAMES, Rules

THIRD, GAMES_EACH = "champion:3", 4000


def usual(games: tuple[str, ...]) -> list[tuple[str, int]]:
    return [table for table in champion_tables("3") if table[0] in (games or GAMES)]


def sampled(games: tuple[str, ...]) -> list[Rules]:
    """Thirty tables of any size, on which each house rule is changed half of the time."""
    draw, tables = random.Random(SEED), {}
    while len(tables) < 30:
        game = draw.choice([*GAMES])
        players, plain = draw.randint(2, GAMES[game].max_players), draw.randint(1, 4)
        take = [plain, plain + draw.randint(0, 4), draw.choice(["all", "all", plain + 5])]
        house = {"ranks": draw.randint(3, 8), "take": take, "old_pile": "removed"}
        house |= {"hand_size": draw.choice([2, 4, 5, 6, 7, 8])} if game == "kryt" else {}
        changed = {rule: value for rule, value in house.items() if draw.random() < 0.5}
        with contextlib.suppress(kozyri.KozyriError):  # it cannot be dealt
            tables |= {Rules.of(game, players, **changed): None} if changed else {}
    return [table for table in tables if table.game in (games or GAMES)]


def under(rules: Rules, agent: str, opponent: str, games: int, target: str) -> None:
    against(agent, opponent, (rules.game, rules.players), games, target, **rules.house)


def kept_out(*games: str) -> None:
    for rules in SUITES["rules"].tables:
        if rules.game in (games or GAMES):
            under(rules, THIRD, "counter", GAMES_EACH, "10% in two-player kryt")
            under(rules, "champion:2", "counter", GAMES_EACH, "none")


def house_rules(*games: str) -> None:
    for rules in sampled(games):
        under(rules, THIRD, "counter", GAMES_EACH, f"{0.5 / rules.players:.1%}")
        under(rules, THIRD, "champion:2", 1000, f"{1 / rules.players:.1%}, to be `champion` here")
        under(rules, THIRD, THIRD, 1000, "1% unfinished")


def generations(*games: str) -> None:
    for game, players in usual(games):
        target = (1 if players <= 4 else 0.8) / players
        against(THIRD, "champion:2", (game, players), GAMES_EACH, f"{target:.1%}")
        against(THIRD, "counter", (game, players), GAMES_EACH, "none")
        against(THIRD, THIRD, (game, players), GAMES_EACH, "1% unfinished")
        if players == 2:
            against(
                THIRD, "champion:1", (game, 2), GAMES_EACH, {"kryt": "33%", "svoi": "30%"}[game]
            )


def levels(*games: str) -> None:
    """The blame of each level, alone against the one below, as a share of par."""
    for game, players in usual(games):
        options = {"deals": 1000 // players, "seed": SEED, "workers": strength.workers}
        steps = zip([*LEVELS][1:], LEVELS, strict=False)
        reports = [
            kozyri.rank([upper], game, players, vs=lower, **options) for upper, lower in steps
        ]
        blames = [blame for report in reports for blame in report.blame.values()]
        unfinished = max(report.ranking[0].unfinished_rate for report in reports)
        print(
            f"{game}-{players}:",
            *(f"{mean * players:.2f} (up to {high * players:.2f})" for mean, _, high in blames),
            f"unfinished at most {unfinished:.1%}",
            flush=True,
        )


def exploit(*games: str) -> None:
    for game in games or GAMES:
        for spec in (THIRD, "champion:2"):
            found = kozyri.exploit(spec, game, 2, method="search", deals=200, seed=SEED)
            print(
                f"{game}-2: search against {spec}: {found.response_blame:.1%} of the blame "
                f"({found.low:.1%} to {found.high:.1%}); higher is harder to exploit",
                flush=True,
            )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*other house rules")
    strength.main(__doc__, (kept_out, house_rules, generations, levels, exploit))
