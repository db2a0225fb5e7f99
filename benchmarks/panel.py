"""How the benchmark's panel is chosen and tested: python benchmarks/panel.py [choose] [test]

choose: the candidates play each other, and the panel is those that best predict the results.
test: how often each version's rating orders other agents as their own games do.

On two cores they take 10 and 40 minutes, after 25 for the training. What was played is
kept in `runs/panel`.
"""

import itertools
import sys
import warnings

import joblib
import numpy as np
from panel_agents import CANDIDATES, FOLDER, HELD_OUT, NETWORKS, spec, train
from reference import play
from scipy.special import expit, logit

import kozyri
from kozyri.arena.plan import games_per_deal
from kozyri.arena.suites import find_suite

TABLES = [*find_suite("standard").tables, *find_suite("rules").tables]
CHOSEN_AT = [TABLES[number] for number in (0, 4, 2, 5, 7, 9)]
REQUIRED = {"greedy", "counter", "{dmc}", "level:8"}  # Without these, a kind would be missing.
SIZE, SEED = 10, 2026
GAMES, SEARCH_GAMES = 1200, 240
CLEAR = 0.06  # A pair counts if their games put one of them so far from par.
MARGIN = 0.1  # In log-odds of blame, it is about twice the error of a gap between two ratings.
TARGET = 0.95
kept = joblib.Memory(FOLDER / "played", verbose=0).cache


def searches(*agents):
    return any(agent.startswith(("ismcts", "search")) for agent in agents)


@kept
def blame(table, agent, rival, alone):
    """The agent's blame, alone against copies of the rival or with as many seats as it has."""
    warnings.simplefilter("ignore")
    agents = {"agent": spec(agent, table.game), "rival": spec(rival, table.game)}
    lineups = table.players if alone else games_per_deal(2, table.players)
    deals = (SEARCH_GAMES if searches(agent, rival) else GAMES) // lineups
    vs = agents.pop("rival") if alone else None
    options = {"vs": vs, "deals": deals, "seed": SEED, "rules": table.house}
    return kozyri.rank(agents, table.game, table.players, **options).blame["agent"][0]


def in_parallel(function, tasks):
    return np.array(joblib.Parallel(2)(joblib.delayed(function)(*task) for task in tasks))


def head_to_head(table, agents):
    """(agents, agents): how much more than par the first takes, when two share the table."""
    pairs = [(table, *pair, False) for pair in itertools.combinations(agents, 2)]
    gaps = np.zeros((len(agents), len(agents)))
    gaps[np.triu_indices(len(agents), 1)] = in_parallel(blame, pairs) - 1 / table.players
    return gaps - gaps.T


def against_copies(table, agents):
    """(agents, agents): the blame of the first, alone against copies of the second."""
    if table.players == 2:
        return head_to_head(table, agents) + 1 / 2
    blames = np.full((len(agents), len(agents)), 1 / table.players)
    pairs = [(table, *pair, True) for pair in itertools.permutations(agents, 2)]
    blames[~np.eye(len(agents), dtype=bool)] = in_parallel(blame, pairs)
    return blames


def doubt(panel, gaps, blames):
    """The share of the clear pairs that a panel would put in the wrong order.

    A pair is judged by the panel's other members alone, as a newcomer would be. One that is ordered
    by a narrow margin counts in part, since other deals might swap it.
    """
    worse, better = np.nonzero(gaps >= CLEAR)
    judges = np.tile(np.isin(np.arange(len(gaps)), panel), (len(worse), 1))
    judges[np.arange(len(worse)), worse] = judges[np.arange(len(worse)), better] = False
    odds = [logit(np.mean(blames[each], axis=1, where=judges)) for each in (worse, better)]
    return expit((odds[1] - odds[0]) / MARGIN).mean()


def is_allowed(panel):
    """It has agents of each kind, and no more search than the time allows."""
    names = [CANDIDATES[number] for number in panel]
    return set(names) >= REQUIRED and sum(map(searches, names)) <= 2


def choose():
    played = [(head_to_head(t, CANDIDATES), against_copies(t, CANDIDATES)) for t in CHOSEN_AT]
    panels = filter(is_allowed, itertools.combinations(range(len(CANDIDATES)), SIZE))
    doubts = {panel: np.mean([doubt(panel, *each) for each in played]) for panel in panels}
    for panel in sorted(doubts, key=doubts.get)[:5]:
        print(f"{doubts[panel]:.2%}", *(CANDIDATES[number] for number in panel))


@kept
def rating(table, agent, suite):
    suite = find_suite(suite)
    return play(suite, table, spec(agent, table.game)).rating(suite.panel).rating


def test():
    for family in ("standard", "rules"):
        for table in find_suite(family).tables:
            worse, better = np.nonzero(head_to_head(table, HELD_OUT) >= CLEAR)
            print(f"{table}: {len(worse)} clear pairs")
            for suite in (f"{family}-1", f"{family}-2"):
                ratings = in_parallel(rating, [(table, agent, suite) for agent in HELD_OUT])
                wrong = np.flatnonzero(ratings[worse] >= ratings[better])
                pairs = [f"{HELD_OUT[worse[n]]} over {HELD_OUT[better[n]]}" for n in wrong]
                right = 1 - len(wrong) / len(worse)
                print(f"  {suite}: {right:.1%} right; target {TARGET:.0%}", *pairs, sep="; ")


if __name__ == "__main__":
    for game, name in itertools.product(("kryt", "svoi"), NETWORKS):
        train(name, game)
    for section in sys.argv[1:] or ["choose", "test"]:
        {"choose": choose, "test": test}[section]()
