"""One analysis of one position, to which any move can be added later."""

from collections.abc import Iterable

import numpy as np

from ...agents.search import SearchAgent
from ...engine.cards import ACTION_NAMES
from ...engine.state import Array
from .judging import Option, as_options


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
        """Of search's choice, and then of the others among these legal moves."""
        best, *others = wanted = dict.fromkeys([self.candidates[0], *moves])
        if wanted.keys() - self._options.keys():
            fresh = [best, *(move for move in others if move not in self._options)]
            actions = np.array([ACTION_NAMES.index(move) for move in fresh])
            (values,), (errors,) = self._agent.measure(*self._seen, actions[None])
            for option in as_options(self._agent.rules.players, actions, values, errors):
                self._options.setdefault(option.move, option)
        return [self._options[move] for move in wanted]
