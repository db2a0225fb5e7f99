"""Sums over the games of a ranking. Their size does not grow with the number of deals."""

from dataclasses import dataclass

import numpy as np

from ..agents.calls import Usage
from ..engine.record import Record
from ..engine.state import DRAW, UNFINISHED, Array


def blames(states: Array, players: int) -> Array:
    """(games, players): each seat's share of the blame in each finished game."""
    blamed = states["blamed"][:, None] >> np.arange(players) & 1
    return blamed / blamed.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def losses(states: Array, players: int) -> Array:
    """The blames, but 0 in a draw."""
    return blames(states, players) * (states["outcome"] != DRAW)[:, None]  # type: ignore[no-any-return]


def tally(states: Array, players: int) -> Array:
    """(games, players, 4): each seat's loss and blame, and whether it drew or did not finish."""
    counts = np.empty((len(states), players, 4))
    counts[..., 0], counts[..., 1] = losses(states, players), blames(states, players)
    counts[..., 2:] = states["outcome"][:, None, None] == (DRAW, UNFINISHED)
    return counts


@dataclass(frozen=True)
class Scores:
    """Sums over samples. A sample is a deal or a series, and gives each agent one mean loss.

    Attributes:
        total: (agents,) the sum of the samples.
        products: (agents, agents) the sum of the products of each two agents' samples.
        blame: (2, agents) the sum and the squares of the samples, with draws shared as blame.
        draws: (agents,) games, as in `unfinished`.
        usage: (agents, the fields of `Usage`).
        seat_games: (agents, players), as in `seat_losses`.
        after: (3, agents, agents) the number, sum and squares of a's samples just after b.
    """

    samples: int
    total: Array
    products: Array
    blame: Array
    draws: Array
    unfinished: Array
    usage: Array
    seat_games: Array
    seat_losses: Array
    after: Array
    lost_games: list[list[Record]]

    def plus(self, other: "Scores", keep: int) -> "Scores":
        """The scores of both, with at most `keep` lost games for an agent."""
        sums = {name: value + getattr(other, name) for name, value in vars(self).items()}
        pairs = zip(self.lost_games, other.lost_games, strict=True)
        return Scores(**{**sums, "lost_games": [(mine + more)[:keep] for mine, more in pairs]})


class ScoreSheet:
    """Collects the games of some samples."""

    def __init__(self, samples: int, agents: int, players: int) -> None:
        self.players = players
        self.losses, self.games = np.zeros((2, samples, agents, agents))  # By who sat before.
        self.blames = np.zeros((samples, agents))
        self.seat_losses, self.seat_games = np.zeros((2, agents, players))
        self.draws, self.unfinished = np.zeros((2, agents))
        self.usage = np.zeros((agents, len(Usage._fields)), np.int64)
        self.lost_games: list[list[Record]] = [[] for _ in range(agents)]

    def add(self, samples: Array, lineups: Array, tallies: Array, games: int = 1) -> None:
        """Each row of `tallies` is the sum of `tally` over so many games of one line-up."""
        lost, blamed, drawn, unfinished = np.moveaxis(tallies, 2, 0)
        pairs = samples[:, None], lineups, np.roll(lineups, 1, axis=1)
        seats = lineups, np.arange(self.players)
        np.add.at(self.losses, pairs, lost)
        np.add.at(self.blames, pairs[:2], blamed)
        np.add.at(self.games, pairs, games)
        np.add.at(self.seat_losses, seats, lost)
        np.add.at(self.seat_games, seats, games)
        np.add.at(self.draws, lineups, drawn)
        np.add.at(self.unfinished, lineups, unfinished)

    def scores(self) -> Scores:
        means = self.losses.sum(axis=2) / self.games.sum(axis=2).clip(1)
        blame = self.blames / self.games.sum(axis=2).clip(1)
        after = self.losses / self.games.clip(1)
        return Scores(
            samples=len(means),
            total=means.sum(axis=0),
            products=np.einsum("sa,sb->ab", means, means),
            blame=np.stack([blame, blame**2]).sum(axis=1),
            draws=self.draws,
            unfinished=self.unfinished,
            usage=self.usage,
            seat_games=self.seat_games,
            seat_losses=self.seat_losses,
            after=np.stack([self.games > 0, after, after**2]).sum(axis=1),
            lost_games=self.lost_games,
        )
