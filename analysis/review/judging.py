"""The verdict on each move: by search, or by the solver."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...agents.scripted import SolverAgent
from ...agents.search import SearchAgent
from ...engine.cards import ACTION_NAMES
from ...engine.moves import blame_for
from ...engine.state import Array
from ...engine.turn import Turn

# A game has a hundred decisions or so, and few of them should be called blunders by chance.
_SURE = 3.0  # standard errors
_SERIOUS = 0.05  # of the blame


@dataclass(frozen=True)
class Verdict:
    number: int  # from 1
    seat: int
    move: str
    best: str
    cost: float  # the expected blame given away
    error: float  # its standard error
    blunder: bool
    blame: float | None  # that the mover could expect, with the best move; None for an only move


def judge(
    agent: SearchAgent | SolverAgent, played: Sequence[tuple[Turn, str]]
) -> Iterator[Verdict]:
    """A verdict on the move that was made in each turn."""
    choices = [(turn, move) for turn, move in played if len(turn.legal_moves) > 1]
    figures: Iterator[tuple[int, float, float, float]] = iter(())
    if choices:
        observations = np.array([turn.observation for turn, _ in choices])
        masks = np.array([turn.action_mask for turn, _ in choices])
        actions = np.array([ACTION_NAMES.index(move) for _, move in choices])
        columns = (
            _solved(agent, choices, actions)
            if isinstance(agent, SolverAgent)
            else _searched(agent, observations, masks, actions)
        )
        figures = zip(*(column.tolist() for column in columns), strict=True)

    scale = 1 - 1 / agent.rules.players  # of blame, for a unit of reward
    for turn, move in played:
        which = len(turn.history) + 1, turn.seat, move
        if len(turn.legal_moves) == 1:
            yield Verdict(*which, move, 0.0, 0.0, False, None)
            continue
        best, value, gap, error = next(figures)
        cost, blame = min(max(scale * gap, 0.0), 1.0), blame_for(value, agent.rules.players)
        blunder = cost >= _SERIOUS and gap > _SURE * error
        name = ACTION_NAMES[best] if cost else move
        yield Verdict(*which, name, cost, scale * error, blunder, blame)


def _searched(
    agent: SearchAgent, observations: Array, masks: Array, actions: Array
) -> tuple[Array, ...]:
    """The best action, its value, the gap to the action that was played, and the gap's error."""
    found, (gaps, errors) = agent.search(observations, masks), np.zeros((2, len(actions)))
    other, pairs = found.best != actions, np.column_stack([found.best, actions])
    gaps[other], errors[other] = agent.compare(observations[other], masks[other], pairs[other])
    return found.best, found.values[range(len(actions)), found.best], gaps, errors


def _solved(
    agent: SolverAgent, choices: Sequence[tuple[Turn, str]], actions: Array
) -> tuple[Array, ...]:
    values = np.array([agent.action_values(turn) for turn, _ in choices])
    best, top = np.array([agent.move(turn) for turn, _ in choices]), np.nanmax(values, axis=1)
    return best, top, top - values[range(len(actions)), actions], np.zeros(len(actions))
