"""Judging moves: how much blame each gave away, by search or by the solver."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..agents.search.agent import SearchAgent
from ..agents.solver import SolverAgent
from ..engine.cards import ACTION_NAMES
from ..engine.moves import blame_for
from ..engine.state import Array
from ..engine.turn import Turn

# A blunder is beyond so many standard errors, since few of a game's hundred decisions should be
# called one by chance. It also costs at least this share of the blame.
_SURE, _SERIOUS = 3.0, 0.05


@dataclass(frozen=True)
class Verdict:
    """The judgement of one move, on what its mover knew.

    Attributes:
        number: The move's place in the game, from 1.
        best: The best move. It is the one that was made if no other did better.
        cost: The expected blame that the move gave away.
        error: The standard error of the cost.
        blunder: Whether the cost is at least 5%, and more than three standard errors.
        blame: What the mover could expect with the best move, or None if there was only one move.
    """

    number: int
    seat: int
    move: str
    best: str
    cost: float
    error: float
    blunder: bool
    blame: float | None


@dataclass(frozen=True)
class Option:
    """A move, the blame to expect after it, and the error of its gap to the best."""

    move: str
    blame: float
    error: float


def judge(
    agent: SearchAgent | SolverAgent, played: Sequence[tuple[Turn, str]]
) -> Iterator[Verdict]:
    """A verdict on the move that was made in each turn."""
    choices = [(turn, move) for turn, move in played if len(turn.legal_moves) > 1]
    pairs = _solved(agent, choices) if isinstance(agent, SolverAgent) else _searched(agent, choices)
    for turn, move in played:
        which = turn.position.moves + 1, turn.seat
        if len(turn.legal_moves) == 1:
            yield Verdict(*which, move, move, 0.0, 0.0, False, None)
        else:
            yield verdict(*which, *next(pairs))


def verdict(number: int, seat: int, best: Option, made: Option) -> Verdict:
    cost = max(made.blame - best.blame, 0.0)
    blunder = cost >= _SERIOUS and cost > _SURE * made.error
    better = best.move if cost else made.move
    return Verdict(number, seat, made.move, better, cost, made.error, blunder, best.blame)


def as_options(players: int, actions: Array, values: Array, errors: Array) -> list[Option]:
    """Options from the rewards of some actions, of which the first is the best."""
    scale = 1 - 1 / players  # One unit of reward is this much blame.
    errors = np.where(actions == actions[0], 0, scale * errors)
    return [
        Option(ACTION_NAMES[action], blame_for(value, players), error)
        for action, value, error in zip(actions, values.tolist(), errors.tolist(), strict=True)
    ]


def _searched(agent: SearchAgent, choices: Sequence[tuple[Turn, str]]) -> Iterator[list[Option]]:
    """For each choice, the best move and the one that was made."""
    observations = np.array([turn.observation for turn, _ in choices])
    masks = np.array([turn.action_mask for turn, _ in choices])
    found = agent.search(observations, masks)
    pairs = np.column_stack([found.best, [ACTION_NAMES.index(move) for _, move in choices]])
    values, errors = np.take_along_axis(found.values, pairs, axis=1), np.zeros(pairs.shape)
    other = pairs[:, 0] != pairs[:, 1]
    values[other], errors[other] = agent.measure(observations[other], masks[other], pairs[other])
    for row in zip(pairs, values, errors, strict=True):
        yield as_options(agent.rules.players, *row)


def _solved(agent: SolverAgent, choices: Sequence[tuple[Turn, str]]) -> Iterator[list[Option]]:
    for turn, move in choices:
        pair = np.array([agent.move(turn), ACTION_NAMES.index(move)])
        yield as_options(agent.rules.players, pair, agent.action_values(turn)[pair], np.zeros(2))


class Appraisal:
    """Search's choice, beside other moves that are measured in the same worlds.

    A figure never changes once it is given, so all who ask about the position see the same ones.
    """

    def __init__(self, agent: SearchAgent, observation: Array, mask: Array) -> None:
        self._agent, self._seen = agent, (observation[None], mask[None])
        analysis = agent.search(*self._seen).analysis(0, mask)
        self.candidates = [each.move for each in analysis.moves if each.samples]  # the best first
        self._options: dict[str, Option] = {}

    def options(self, moves: Iterable[str] = ()) -> list[Option]:
        """The option that search chose, and then those of the others among these legal moves."""
        best, *others = wanted = dict.fromkeys([self.candidates[0], *moves])
        if wanted.keys() - self._options.keys():
            fresh = [best, *(move for move in others if move not in self._options)]
            actions = np.array([ACTION_NAMES.index(move) for move in fresh])
            (values,), (errors,) = self._agent.measure(*self._seen, actions[None])
            for option in as_options(self._agent.rules.players, actions, values, errors):
                self._options.setdefault(option.move, option)
        return [self._options[move] for move in wanted]
