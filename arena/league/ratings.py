"""Ratings from who lost: a seat's chance of the blame is in proportion to `10 ** (-rating / 400)`.

With two players that is Elo's model. A draw or an unfinished game shares the blame.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import log_softmax

from ...engine.state import Array
from .store import Outcomes

_ELO = 400 / math.log(10)
_PRIOR = 1 / 5.0**2  # A weak pull to the mean gives a rating to an agent that never lost.
_FEW_DEALS = 10  # With fewer, the spread of the deals is too uncertain to go by alone.


class Ratings(NamedTuple):
    """The fitted `values` (members,), and their `covariance` (members, members)."""

    values: Array
    covariance: Array

    def errors(self) -> Array:
        """The standard error of the difference between each two."""
        own = self.covariance.diagonal()
        return np.sqrt((own[:, None] + own - 2 * self.covariance).clip(0))  # type: ignore[no-any-return]


def blames_by_place(results: Outcomes) -> Array:
    """(deals, rotations, places): the share of the blame of each place in a line-up."""
    players = results.lineups.shape[1]
    seats = (np.arange(players)[:, None] + np.arange(players)) % players
    blamed = results.blamed[:, :, None] >> seats & 1
    return blamed / blamed.sum(axis=2, keepdims=True)  # type: ignore[no-any-return]


def groups_of(results: Outcomes, members: int, together: Collection[int] = ()) -> Array:
    """(members,): a label that is the same for those whom games link, directly or through others.

    Ratings compare only within a group. Those in `together` count as linked.
    """
    met = np.zeros((members, members), bool)
    met[results.lineups[:, :1], results.lineups] = met[np.ix_([*together], [*together])] = True
    labels: Array = connected_components(met, directed=False)[1]
    return labels


def fit(results: Outcomes, members: int) -> Ratings:
    """The likeliest ratings, around 0. The deal is the sample, by a sandwich estimate."""
    players, blames = results.lineups.shape[1], blames_by_place(results).sum(axis=1)
    lineups, kinds, deals = np.unique(
        results.lineups, axis=0, return_inverse=True, return_counts=True
    )
    kinds, totals = kinds.ravel(), np.zeros(lineups.shape)
    np.add.at(totals, kinds, blames)
    games = players * deals[:, None]

    def misfit(skills: Array) -> tuple[float, Array]:
        logs = log_softmax(-skills[lineups], axis=1)
        slopes = np.bincount(lineups.ravel(), (totals - games * np.exp(logs)).ravel(), members)
        return _PRIOR * skills @ skills / 2 - (totals * logs).sum(), _PRIOR * skills + slopes

    def curvature(skills: Array, weights: Array | float = 1.0) -> Array:
        chances = np.exp(log_softmax(-skills[lineups], axis=1))
        each = (
            (players * deals * weights)[:, None, None]
            * chances[:, :, None]
            * (np.eye(players) - chances[:, None])
        )
        return _PRIOR * np.eye(members) + _by_members(lineups, each, members)

    skills = minimize(misfit, np.zeros(members), jac=True, hess=curvature, method="trust-exact").x
    misses = blames - players * np.exp(log_softmax(-skills[results.lineups], axis=1))
    spread = _by_members(results.lineups, misses[:, :, None] * misses[:, None], members)
    expected = curvature(skills)
    # A member's games say little of their own spread if they are few, or if it hardly ever lost.
    doubt = _FEW_DEALS / (_FEW_DEALS + 4 * expected.diagonal())
    inverse = np.linalg.inv(expected)
    covariance = inverse @ (spread + curvature(skills, doubt[lineups].max(axis=1))) @ inverse
    return Ratings(_ELO * skills, _ELO**2 * covariance)


def _by_members(lineups: Array, by_places: Array, members: int) -> Array:
    total = np.zeros((members, members))
    np.add.at(total, (lineups[:, :, None], lineups[:, None]), by_places)
    return total
