"""The search where cards are hidden: the likeliest moves race each other in sampled worlds.

A move drops out of the race once it is unlikely to beat the leader by a margin that matters, so a
plain decision costs little, and a close one gets the rest.
"""

import numpy as np

from ...engine.state import Array
from .findings import Findings
from .rollouts import Rollouts
from .tally import Tally
from .worlds import Knowledge

CANDIDATES = 4
UNLIKELY = -7.0  # a move whose log-probability is this far below the best is not tried
PULL = 0.3  # of a move's log-probability, in rewards; it fades as worlds are added
CAUTION = 2.0  # standard errors by which a move may trail, and stay in the race
INDIFFERENCE = 0.25  # over the root of the budget: the gap in reward that is not worth resolving
MOST = 3.0  # times the budget, for the closest decisions
FIRST = 8


def race(rollouts: Rollouts, known: Knowledge, log_priors: Array, budget: int) -> Findings:
    moves = np.argsort(-log_priors, axis=1, kind="stable")[:, :CANDIDATES]
    odds = np.take_along_axis(log_priors, moves, axis=1) - log_priors.max(axis=1, keepdims=True)
    tally, racing, spent = Tally(*moves.shape), odds > UNLIKELY, rollouts.evaluator.spent
    games = running = np.arange(len(moves))
    widths = np.full(len(moves), max(budget // (FIRST * rollouts.depth), 2))
    while len(running):
        try_moves(rollouts, known, moves, racing, running, widths[running], tally)
        scores = tally.means + PULL * odds / (tally.worlds + 4)
        leaders = np.where(racing, scores, -np.inf).argmax(axis=1)
        hopes = scores - scores[games, leaders, None] + CAUTION * tally.gap_errors(leaders)
        racing &= hopes > INDIFFERENCE / budget**0.5
        racing[games, leaders] = True

        # Each round doubles the worlds, as far as the budget goes: a round has a cost of its own.
        worlds, cost = tally.worlds.max(axis=1), (spent + 1) / tally.worlds.sum(axis=1)
        cost = np.maximum(cost, rollouts.depth / 4) * racing.sum(axis=1)  # repeats take time too
        affordable = (MOST * budget - np.maximum(spent, worlds * rollouts.depth / 2)) // cost
        widths = np.minimum(2 * worlds, affordable).astype(np.int64)
        running = running[((racing.sum(axis=1) > 1) & (widths > worlds // 4))[running]]

    found, tried = Findings.blank(len(moves)), np.nonzero(tally.worlds)
    place = tried[0], moves[tried]
    found.values[place], found.errors[place] = tally.means[tried], tally.errors[tried]
    found.best[:], found.samples[place] = moves[games, leaders], tally.worlds[tried]
    return found


def try_moves(
    rollouts: Rollouts,
    known: Knowledge,
    moves: Array,
    racing: Array,
    games: Array,
    widths: Array,
    tally: Tally,
) -> None:
    """Try the racing moves of each of `games` in so many more worlds."""
    owners, firsts = np.repeat(games, widths), np.cumsum(widths) - widths
    done = tally.worlds.max(axis=1)[games]
    worlds = known.worlds(owners, np.repeat(done - firsts, widths) + np.arange(len(owners)))
    world, column = np.nonzero(racing[owners])
    returns = np.zeros((len(owners), moves.shape[1]))
    first = moves[owners[world], column]
    returns[world, column] = rollouts.returns(worlds[world], first, owners[world])
    tally.add(owners, racing[owners], returns)
