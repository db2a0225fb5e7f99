"""The search: a network's likeliest moves race each other in the same sampled worlds.

A move drops out of the race once it is unlikely to beat the leader by a margin that matters, so a
plain decision costs little, and a close one gets the rest of the budget.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...engine.batch import GameBatch
from ...engine.cards import ACTION_NAMES, ACTIONS
from ...engine.keys import mix, view_key
from ...engine.rules import MAX_PLAYERS
from ...engine.state import Array
from ...engine.view import deal_unseen, deduce, hide
from ...support.jit import jit
from .playouts import Playouts

_IMAGINED = 0.1  # a squared difference that is added, so that a few equal ones prove nothing
_CANDIDATES = 4
_UNLIKELY = -7.0  # a move whose log-probability is this far below the best is not tried
_PULL = 0.3  # of a move's log-probability, in rewards; it fades as worlds are added
_CAUTION = 2.0  # standard errors by which a move may trail, and stay in the race
_INDIFFERENCE = 0.25  # over the root of the budget: the gap in reward that is not worth resolving
_MOST = 3.0  # times the budget, for the closest decisions
_FIRST_ROUND = 1 / 8  # of the budget, for each move


@dataclass(frozen=True)
class MoveValue:
    """What search has found about one legal move.

    Attributes:
        move: The move's name.
        value: The mover's expected reward after the move, or None if it was not tried.
        error: The standard error of `value`, or None. It covers sampling, and not the network's
            own mistakes.
        prior: The network's probability for the move, at a temperature of 1.
        samples: The number of tries behind `value`.
        weight: The move's share of a policy to train on. It starts as the prior, and is divided
            by e for each standard error by which the move trails the chosen one. It never exceeds
            the chosen one's.
    """

    move: str
    value: float | None
    error: float | None
    prior: float
    samples: int
    weight: float


@dataclass(frozen=True, repr=False)
class Analysis:
    """What a search agent's `analyse(turn)` returns. It prints as a table.

    Attributes:
        moves: Every legal move, the chosen one first and then the rest by value. Each has `move`,
            `value`, `error`, `prior`, `samples` and `weight`, as `MoveValue` describes.
        evaluations: How many positions the network was asked about.
    """

    moves: tuple[MoveValue, ...]
    evaluations: int

    @property
    def best(self) -> str:
        """The name of the chosen move."""
        return self.moves[0].move

    @property
    def value(self) -> float:
        """The mover's expected reward after the chosen move."""
        return self.moves[0].value or 0.0

    def __repr__(self) -> str:
        lines = [f"move  {'value':>13}  prior  samples"]
        for each in self.moves:
            value = "" if each.value is None else f"{each.value:+.2f} +/- {each.error:.2f}"
            lines.append(f"{each.move:4} {value:>14}  {each.prior:5.0%}  {each.samples:7,}")
        return "\n".join(lines)


class Findings(NamedTuple):
    """What search has found for a batch of games. `analysis` gives one game's part by name."""

    best: Array  # (games,) actions
    evaluations: Array  # (games,)
    priors: Array  # (games, 37)
    values: Array  # (games, 37), as are the rest
    errors: Array
    samples: Array
    weights: Array

    @classmethod
    def blank(cls, games: int) -> "Findings":
        return cls(*np.zeros((2, games), np.int64), *np.zeros((5, games, ACTIONS)))

    def put(self, games: Array, found: "Findings") -> None:
        for whole, part in zip(self, found, strict=True):
            whole[games] = part

    def analysis(self, game: int, mask: Array) -> Analysis:
        values, samples = self.values[game], self.samples[game]

        def order(action: int) -> tuple[float, ...]:
            chosen, tried = action == self.best[game], samples[action] > 0
            return chosen, tried, values[action], self.priors[game, action]

        moves = (
            MoveValue(
                ACTION_NAMES[action],
                float(values[action]) if samples[action] else None,
                float(self.errors[game, action]) if samples[action] else None,
                float(self.priors[game, action]),
                int(samples[action]),
                float(self.weights[game, action]),
            )
            for action in sorted(np.flatnonzero(mask).tolist(), key=order, reverse=True)
        )
        return Analysis(tuple(moves), int(self.evaluations[game]))


class PairedMeans:
    """Means and standard errors, (games, moves), of moves that are tried in the same worlds.

    Moves that are still racing share all their worlds, so their gaps have small errors.
    """

    def __init__(self, games: int, moves: int) -> None:
        self.worlds = np.zeros((games, moves), np.int64)
        self._totals, self._products = np.zeros((games, moves)), np.zeros((games, moves, moves))

    def add(self, games: Array, tried: Array, returns: Array) -> None:
        """Add `returns` and `tried` (worlds, moves). `games` (worlds,) says whose each world is."""
        np.add.at(self.worlds, games, tried)
        np.add.at(self._totals, games, returns)
        np.add.at(self._products, games, returns[:, :, None] * returns[:, None])

    @property
    def means(self) -> Array:
        return self._totals / self.worlds.clip(1)  # type: ignore[no-any-return]

    @property
    def errors(self) -> Array:
        return self._error(np.einsum("gaa->ga", self._products), self.means)

    def gap_errors(self, others: Array) -> Array:
        """The standard error of each move's difference from one other move of its game."""
        games, squares = np.arange(len(others)), np.einsum("gaa->ga", self._products)
        squares = squares - 2 * self._products[games, others] + squares[games, others, None]
        return self._error(squares, self.means - self.means[games, others, None])

    def _error(self, squares: Array, means: Array) -> Array:
        spread = (squares - self.worlds * means**2).clip(0) + _IMAGINED
        return np.sqrt(spread) / self.worlds.clip(1)  # type: ignore[no-any-return]


class Race:
    """The candidate `moves` (games, candidates) of several games, and which are still `racing`."""

    def __init__(
        self, playouts: Playouts, roots: GameBatch, seed: int, moves: Array, racing: Array
    ) -> None:
        self.playouts, self.roots, self.seed = playouts, roots, seed
        self.moves, self.racing = moves, racing
        self.values, self.utilities = PairedMeans(*moves.shape), PairedMeans(*moves.shape)

    def run(self, games: Array, widths: Array) -> None:
        """Try the racing moves of each of `games` in so many more worlds."""
        owners, firsts = np.repeat(games, widths), np.cumsum(widths) - widths
        done = self.values.worlds.max(axis=1)[games]
        numbers = np.repeat(done - firsts, widths) + np.arange(len(owners))
        _deal_again((worlds := self.roots[owners])._states, self.seed, numbers)
        world, column = np.nonzero(self.racing[owners])
        first = self.moves[owners[world], column]
        returns = self.playouts.returns(worlds[world], first, owners[world])
        for tally, found in zip((self.values, self.utilities), returns, strict=True):
            by_move = np.zeros((len(owners), self.moves.shape[1]))
            by_move[world, column] = found
            tally.add(owners, self.racing[owners], by_move)


@jit
def _deal_again(states: Array, seed: int, numbers: Array) -> None:
    """Deal each world anew, by the seed, its number and the observation, and not by its row."""
    sizes = np.zeros(MAX_PLAYERS, np.int64)
    for row, state in enumerate(states):
        unseen = hide(state, sizes)
        state.random = mix(mix(mix(view_key(state, 0), state.moves), seed), numbers[row])
        deal_unseen(state, sizes, deduce(state, sizes, unseen))


def search(
    playouts: Playouts, roots: GameBatch, seed: int, log_priors: Array, budget: int
) -> Findings:
    """Race the likeliest moves by `log_priors` (games, 37), for about `budget` evaluations each."""
    moves = np.argsort(-log_priors, axis=1, kind="stable")[:, :_CANDIDATES]
    odds = np.take_along_axis(log_priors, moves, axis=1) - log_priors.max(axis=1, keepdims=True)
    race = Race(playouts, roots, seed, moves, odds > _UNLIKELY)
    tally, racing = race.utilities, race.racing
    games, evidence = np.arange(len(moves)), np.zeros(moves.shape)
    running = games
    widths = np.full(len(moves), max(int(_FIRST_ROUND * budget / playouts.depth), 1))
    while len(running):
        race.run(running, widths[running])
        scores = tally.means + _PULL * odds / (tally.worlds + 4)
        leaders = np.where(racing, scores, -np.inf).argmax(axis=1)
        gaps, errors = scores - scores[games, leaders, None], tally.gap_errors(leaders)
        evidence[racing] = (gaps / errors)[racing]
        racing &= gaps + _CAUTION * errors > _INDIFFERENCE / budget**0.5
        racing[games, leaders] = True
        widths = _next_widths(race, _MOST * budget)
        running = running[((racing.sum(axis=1) > 1) & (widths > 0))[running]]

    found, tried = Findings.blank(len(moves)), np.nonzero(tally.worlds)
    place = tried[0], moves[tried]
    found.values[place], found.errors[place] = race.values.means[tried], race.values.errors[tried]
    found.best[:], found.samples[place] = moves[games, leaders], tally.worlds[tried]
    # The prior, divided by e for each standard error by which a move trailed when it left.
    logits = odds + evidence
    found.weights[place] = np.exp((logits - logits[games, leaders, None]).clip(max=0)[tried])
    found.weights[:] /= found.weights.sum(axis=1, keepdims=True)
    return found


def _next_widths(race: Race, limit: float) -> Array:
    """How many worlds each game gets in the next round, (games,).

    A round has a fixed cost, so each one triples the worlds, or else spends what is left.
    """
    worlds, played = race.values.worlds.max(axis=1), race.values.worlds.sum(axis=1)
    # A playout that meets only known positions is not free: it still takes time.
    spent = np.maximum(race.playouts.evaluator.spent, played * min(race.playouts.depth, 40) / 4)
    affordable = (limit - spent) // (spent / played * race.racing.sum(axis=1))
    widths = np.minimum(2 * worlds, affordable).astype(np.int64)
    return np.where(widths > worlds // 4, widths, 0)
