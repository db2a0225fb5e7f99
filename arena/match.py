"""Playing a set of dealt games to the end."""

from collections.abc import Sequence

import numpy as np

from ..agents.base import Agent
from ..engine.cards import names
from ..engine.deal import deal_shuffled
from ..engine.errors import AgentError
from ..engine.jit import jit
from ..engine.moves import next_dealer, play
from ..engine.observation import new_buffers, observe_movers
from ..engine.position import Position
from ..engine.record import Record
from ..engine.rules import Rules
from ..engine.state import OVER, Array
from ..render.text import describe

_NOBODY = -1


class Match:
    """Deals one game in each row of `states`, to be played by the agents in its line-up."""

    def __init__(self, rules: Rules, states: Array, lineups: Array, deal_numbers: Array) -> None:
        self.rules, self.states, self.deal_numbers = rules, states, deal_numbers
        self.lineups = np.ascontiguousarray(lineups, np.int64)
        self.decks = np.empty((len(states), len(rules.cards)), np.int8)
        deal_shuffled(states, self.decks)
        self._log: list[tuple[Array, Array]] = []

    def play(self, agents: Sequence[Agent], keep_moves: bool = False) -> None:
        """Play every game out: stopping early would favour short games."""
        states, lineups = self.states, self.lineups
        observations, masks = new_buffers(self.rules, len(states))
        waiting_for = lineups[np.arange(len(states)), states["mover"]]
        seated = np.unique(lineups).tolist()
        while waiting_for.max() != _NOBODY:
            for index in seated:
                rows = np.flatnonzero(waiting_for == index)
                if not len(rows):
                    continue
                observe_movers(states, rows, observations, masks)
                try:
                    actions = agents[index].choose(observations[: len(rows)], masks[: len(rows)])
                except AgentError as error:
                    raise self._located(error, rows) from error.__cause__
                _play(states, rows, actions, lineups, waiting_for)
                if keep_moves:
                    self._log.append((rows.astype(np.int32), actions.astype(np.int8)))

    def records(self, rows: Sequence[int], labels: Sequence[str]) -> list[Record]:
        """The records of some games, if their moves were kept."""
        all_rows, actions = map(np.concatenate, zip(*self._log, strict=True))
        return [
            Record(
                self.rules,
                names(self.decks[row]),
                int(self.states["dealer"][row]),
                names(actions[all_rows == row]),
                tuple(labels[agent] for agent in self.lineups[row]),
            )
            for row in rows
        ]

    def next_in_series(self) -> "Match":
        _pass_deal(self.states)
        return Match(self.rules, self.states, self.lineups, self.deal_numbers + 1)

    def _located(self, error: AgentError, rows: Array) -> AgentError:
        row = rows[error.row or 0]
        state = self.states[row]
        where = "It happened in" if error.row is not None else "The first game of the batch was"
        return AgentError(
            f"{error}\n{where} deal {self.deal_numbers[row]}, seat {state['mover']} "
            f"(dealer {state['dealer']}, deck {' '.join(names(self.decks[row]))}), "
            f"in this position:\n{describe(Position.of(self.rules, state))}"
        )


@jit
def _play(states: Array, rows: Array, actions: Array, lineups: Array, waiting_for: Array) -> None:
    for index, row in enumerate(rows):
        state = states[row]
        play(state, actions[index])
        waiting_for[row] = _NOBODY if state.phase == OVER else lineups[row, state.mover]


@jit
def _pass_deal(states: Array) -> None:
    for row in range(len(states)):
        states[row].dealer = next_dealer(states[row])
