"""Judging moves: how much blame each gave away, by search or by the solver."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..agents.loading import network_agent
from ..agents.search.agent import SearchAgent
from ..agents.solver import SolverAgent
from ..agents.specs import DEFAULT_BUDGET
from ..engine.cards import ACTION_NAMES
from ..engine.moves import blame_for
from ..engine.rules import Rules
from ..engine.turn import Turn

# A blunder is beyond so many standard errors, since few of a game's hundred decisions should be
# called one by chance. It also costs at least this share of the blame.
_SURE, _SERIOUS = 3.0, 0.05
# A cost within so many standard errors may be luck. One below this share may be the network's
# own mistake, which no error covers.
_LUCK, _SLIGHT = 2.0, 0.02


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
        close: Whether the cost is too small or too unsure to call the move worse than the best:
            under 2%, or within two standard errors. Behind a move that is not close, none is.
    """

    number: int
    seat: int
    move: str
    best: str
    cost: float
    error: float
    blunder: bool
    blame: float | None
    close: bool


@dataclass(frozen=True)
class Option:
    """A legal move, the blame to expect after it, and how it compares, as in a `Verdict`."""

    move: str
    blame: float
    cost: float
    error: float
    close: bool


def default_judge(rules: Rules) -> SearchAgent:
    """The judge of hints, of the page, and of a review that names no other agent or seed."""
    return SearchAgent(network_agent("champion", rules, False), DEFAULT_BUDGET, 0)


def appraise(agent: SearchAgent | SolverAgent, turn: Turn) -> list[Option]:
    """Every legal move, the best first. All hints, verdicts and exercises come from here.

    It does not depend on the move that is then made, so a hint and a review agree.
    """
    if isinstance(agent, SolverAgent):
        rewards, legal = agent.action_values(turn), np.flatnonzero(turn.action_mask)
        actions = legal[np.lexsort((legal != agent.move(turn), -rewards[legal]))]
        values, errors = rewards[actions], np.zeros(len(actions))
    else:
        actions, values, errors = agent.measure(turn.observation, turn.action_mask)
    players = turn.rules.players
    blames = [blame_for(value, players) for value in values.tolist()]
    errors = errors * (1 - 1 / players)  # One unit of reward is this much blame.
    options, close = [], True
    for action, blame, error in zip(actions, blames, [0.0, *errors[1:].tolist()], strict=True):
        cost = blame - blames[0]
        close = close and (cost < _SLIGHT or cost <= _LUCK * error)
        options.append(Option(ACTION_NAMES[action], blame, cost, error, close))
    return options


def ranked(options: Sequence[Option], made: str | None) -> list[Option]:
    """The options with the best first, which is the move that was `made` if none did better."""
    return sorted(options, key=lambda option: (option.cost, option.move != made))


def verdict(turn: Turn, move: str, options: Sequence[Option]) -> Verdict:
    best, made = ranked(options, move)[0], next(each for each in options if each.move == move)
    error = made.error if made.cost else 0.0
    blunder = made.cost >= _SERIOUS and made.cost > _SURE * error
    which = turn.position.moves + 1, turn.seat, move
    return Verdict(*which, best.move, made.cost, error, blunder, best.blame, made.close)


def judge(agent: SearchAgent | SolverAgent, turn: Turn, move: str) -> Verdict:
    """The verdict on the move that was made in a turn. A forced one needs no search."""
    if len(turn.legal_moves) > 1:
        return verdict(turn, move, appraise(agent, turn))
    return Verdict(turn.position.moves + 1, turn.seat, move, move, 0.0, 0.0, False, None, True)
