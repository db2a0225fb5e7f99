"""Telling the user, before the first call, how many calls a language model will get."""

import functools
import math
from collections.abc import Iterable

from ..agents.scripted import GreedyAgent, RandomAgent
from ..engine.game import Game
from ..engine.rules import Rules

_GAMES = 24
_LONGEST = 5000  # A stand-in's game is given up after so many moves.


def calls_in(games: Iterable[tuple[Rules, float]], more: float = 0) -> str:
    """In words, the calls that it takes to hold a seat in so many games at each table.

    `more` calls are added, for work whose length does not depend on the play.
    """
    games = list(games)
    usual = _rounded(more + sum(count * _decisions(rules) for rules, count in games))
    most = _rounded(more + sum(count * rules.max_moves / 2 for rules, count in games))
    longest = f", or up to {most:,} if weak players reach the move limit" * (most > 1.5 * usual)
    return f"about {usual:,} calls{longest}"


def calls_in_training(moves: int, batch: int, rivals: float) -> float:
    """A rival moves about as often as the learner, which plays whole batches."""
    return math.ceil(moves / batch) * batch * rivals


def _rounded(calls: float) -> int:
    """To two significant figures."""
    return int(round(calls, 1 - int(math.log10(calls)))) if calls >= 10 else math.ceil(calls)


@functools.cache
def _decisions(rules: Rules) -> float:
    """A seat's moves in a game that are not forced. `random` stands in, as most models are weak."""
    own, rival, decisions = RandomAgent(rules, 0), GreedyAgent(rules, 0), 0
    for number in range(_GAMES):
        game = Game(rules.game, rules.players, seed=number, **rules.house)
        for _ in range(_LONGEST):
            if game.over:
                break
            is_own = game.mover == number % rules.players
            decisions += is_own and len(game.legal_moves) > 1
            game.play((own if is_own else rival).act(game.observe()))
    return decisions / _GAMES
