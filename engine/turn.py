"""What a seat knows when it is asked for a move, and when the game is over.

Both are built from its view and the move log alone, so they cannot hold a hidden card.
"""

import contextlib
import copy
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from .cards import ACTION_NAMES, ACTIONS, names
from .moves import reward
from .observation import decode
from .position import Position
from .rules import MAX_PLAYERS, Rules
from .state import Array, State, blank_state
from .story import RECENT_MOVES, briefing
from .view import read_view, seat_view

Memory: TypeAlias = dict[Any, Any]

# The bytes of a move in a log. The faced card is counted from 1, so that 0 is none.
SEAT, FACED, ACTION, LOG_WIDTH = range(4)

# Every turn may list the whole game, so the items are made once and only looked up.
_MADE = np.fromiter(itertools.product(range(MAX_PLAYERS), ACTION_NAMES), object).reshape(
    -1, ACTIONS
)
_FACED_NAMES = np.array([None, *ACTION_NAMES], object)


class _Recollection:
    """What one seat recalls: the moves so far, and whatever it has noted.

    `memory` lasts for the game, and `series_memory` for the series.
    """

    def __init__(
        self, rules: Rules, seat: int, log: bytes, memory: Memory, series_memory: Memory | None
    ) -> None:
        self.rules, self.seat, self.memory, self._log = rules, seat, memory, log
        self.series_memory = {} if series_memory is None else series_memory

    @functools.cached_property
    def history(self) -> tuple[tuple[int, str], ...]:
        """Each move of the game so far with the seat that made it, forced moves included."""
        return _history(self._log)

    @functools.cached_property
    def faced(self) -> tuple[str | None, ...]:
        """For each move of `history`, the card that was beaten or taken, or else None."""
        return _faced(self._log)


class Turn(_Recollection):
    """All that the seat to move knows."""

    def __init__(
        self,
        rules: Rules,
        seat: int,
        observation: Array,
        mask: Array,
        log: bytes,
        memory: Memory,
        series_memory: Memory | None = None,
    ) -> None:
        super().__init__(rules, seat, log, memory, series_memory)
        self.observation, self.action_mask = observation.copy(), mask.copy()
        self._seen = observation.tobytes(), mask.tobytes()  # an agent may change its arrays

    @functools.cached_property
    def legal_moves(self) -> tuple[str, ...]:
        return tuple(itertools.compress(ACTION_NAMES, self._seen[1]))

    @functools.cached_property
    def position(self) -> Position:
        """The table by name: hand sizes, the cards known in each hand, the pile, the trumps."""
        states, sizes = blank_state(self.rules).copy(), np.zeros(self.rules.players, np.int64)
        read_view(self._batch().observations[0], states[0], sizes)
        seat_view(states, self.seat)
        hand_sizes = tuple(np.roll(sizes, self.seat).tolist())
        return replace(Position.of(self.rules, states[0], self.seat), hand_sizes=hand_sizes)

    @property
    def text(self) -> str:
        """The position in words, for a person or a language model that has read `rules_text`."""
        recent = self._log[-RECENT_MOVES * LOG_WIDTH :]
        return briefing(self.position, _history(recent), _faced(recent), self._exposed())

    def _exposed(self) -> tuple[str, ...]:
        """The mover's cards that everyone knows it to hold."""
        return names(np.flatnonzero(decode(self._batch().observations[0])["known"][0]))

    def _batch(self) -> "Turns":
        observation, mask = map(bytearray, self._seen)
        arrays = np.frombuffer(observation, np.float32)[None], np.frombuffer(mask, np.int8)[None]
        memories = (lambda _: self.memory), (lambda _: self.series_memory)
        return Turns(self.rules, *arrays, lambda _: (self.seat, self._log), *memories)

    def __repr__(self) -> str:
        moves, legal = self.position.moves, " ".join(self.legal_moves)
        return f"<Turn of seat {self.seat} in {self.rules}, after move {moves}: {legal}>"


class Ending(_Recollection):
    """How a game ended for one seat. The cards that were hidden from it stay hidden."""

    def __init__(
        self,
        rules: Rules,
        seat: int,
        state: State,
        log: bytes,
        memory: Memory,
        series_memory: Memory,
    ) -> None:
        super().__init__(rules, seat, log, memory, series_memory)
        self.reward, self.position = float(reward(state, seat)), Position.of(rules, state, seat)

    def __repr__(self) -> str:
        outcome = f"{self.position.outcome}, reward {self.reward:+.2f}"
        return f"<Ending for seat {self.seat} in {self.rules}: {outcome}>"


@dataclass(frozen=True)
class Turns:
    """The turns of many games. A `Turn` is built only for an agent that iterates over them."""

    rules: Rules
    observations: Array  # (games, size)
    masks: Array  # (games, 37)
    seat_and_log: Callable[[int], tuple[int, bytes]]
    memory: Callable[[int], Memory]
    series_memory: Callable[[int], Memory] = lambda _: {}

    def __iter__(self) -> Iterator[Turn]:
        for row, (observation, mask) in enumerate(zip(self.observations, self.masks, strict=True)):
            seat, log = self.seat_and_log(row)
            memories = self.memory(row), self.series_memory(row)
            yield Turn(self.rules, seat, observation, mask, log, *memories)


def copied(memories: Mapping[int, Memory]) -> dict[int, Memory]:
    """Each seat's memory anew. What cannot be copied, such as a socket, is shared."""
    twins = {seat: memory.copy() for seat, memory in memories.items()}
    for memory in twins.values():
        seen: dict[int, Any] = {}  # so that two names for one list stay so
        for key, value in memory.items():
            with contextlib.suppress(Exception):
                memory[key] = copy.deepcopy(value, seen)
    return twins


def _history(log: bytes) -> tuple[tuple[int, str], ...]:
    moves = np.frombuffer(log, np.uint8)
    return tuple(_MADE[moves[SEAT::LOG_WIDTH], moves[ACTION::LOG_WIDTH]].tolist())


def _faced(log: bytes) -> tuple[str | None, ...]:
    return tuple(_FACED_NAMES[np.frombuffer(log, np.uint8)[FACED::LOG_WIDTH]].tolist())
