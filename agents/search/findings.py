"""What a search has found: as arrays for a batch, and by name for one turn."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...engine.cards import ACTION_NAMES, ACTIONS
from ...engine.state import Array


@dataclass(frozen=True)
class MoveValue:
    move: str
    value: float | None  # the mover's expected reward; None if the move was not tried
    error: float | None  # the standard error of `value`, from sampling alone
    prior: float  # the network's probability
    samples: int  # the worlds or visits behind `value`
    weight: float = 0.0  # its share of the policy that search has found, as a target to train on


@dataclass(frozen=True, repr=False)
class Analysis:
    """Every legal move of a turn: the chosen one first, and then the rest by value."""

    moves: tuple[MoveValue, ...]
    evaluations: int

    @property
    def best(self) -> str:
        return self.moves[0].move

    @property
    def value(self) -> float:
        return self.moves[0].value or 0.0

    def __repr__(self) -> str:
        lines = [f"move  {'value':>13}  prior  samples"]
        for each in self.moves:
            value = "" if each.value is None else f"{each.value:+.2f} +/- {each.error:.2f}"
            lines.append(f"{each.move:4} {value:>14}  {each.prior:5.0%}  {each.samples:7,}")
        return "\n".join(lines)


class Findings(NamedTuple):
    best: Array  # (games,) actions
    evaluations: Array  # (games,)
    priors: Array  # (games, 37)
    values: Array  # (games, 37), and so on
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
