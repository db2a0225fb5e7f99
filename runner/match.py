"""Playing a set of dealt games to the end."""

from collections.abc import Sequence

import numpy as np

from ..agents.base import Agent
from ..engine.cards import names
from ..engine.deal import deal_shuffled
from ..engine.moves import next_dealer
from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.state import OVER, Array
from ..support.jit import jit
from .loop import NOBODY, Runner, play_logged


class Match(Runner):
    """Deals one game in each row of `states`, to be played by the agents in its line-up.

    Every game is played out: stopping early would favour short games.
    """

    def __init__(
        self,
        rules: Rules,
        agents: Sequence[Agent],
        states: Array,
        lineups: Array,
        deal_numbers: Array,
        keep_moves: bool = False,
    ) -> None:
        super().__init__(rules, agents, states, keep_moves)
        self.lineups, self.deal_numbers = np.ascontiguousarray(lineups, np.int64), deal_numbers
        self.decks = np.empty((len(states), len(rules.cards)), np.int8)
        self._deal()

    def record(self, row: int, labels: Sequence[str]) -> Record:
        """The record of one game, if the moves were kept."""
        state, seated = self.states[row], tuple(labels[agent] for agent in self.lineups[row])
        moves = names(self.log[row, : state["moves"], -1])
        return Record(self.rules, names(self.decks[row]), int(state["dealer"]), moves, seated)

    def next_in_series(self) -> None:
        """Deal again, with each loser as the dealer."""
        _pass_deal(self.states)
        self._deal()

    def _deal(self) -> None:
        deal_shuffled(self.states, self.decks)
        self.deals += 1
        self.waiting_for[:] = self.lineups[self.rows, self.states["mover"]]

    def _play(self, rows: Array, actions: Array) -> None:
        _play(self.states, rows, actions, self.lineups, self.waiting_for, self.log)

    def _name(self, row: int) -> str:
        state, deck = self.states[row], " ".join(names(self.decks[row]))
        number = self.deal_numbers[row] + self.deals[row] - 1
        return f"deal {number}, seat {state['mover']} (dealer {state['dealer']}, deck {deck})"


@jit
def _play(
    states: Array, rows: Array, actions: Array, lineups: Array, waiting_for: Array, log: Array
) -> None:
    for index, row in enumerate(rows):
        state = states[row]
        play_logged(state, actions[index], log, row)
        waiting_for[row] = NOBODY if state.phase == OVER else lineups[row, state.mover]


@jit
def _pass_deal(states: Array) -> None:
    for row in range(len(states)):
        states[row].dealer = next_dealer(states[row])
