"""What the mover knows when it is asked for a move.

A turn is built from an observation and the move log alone, so it cannot hold a hidden card.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from .cards import ACTION_NAMES, names
from .observation import decode
from .position import Position
from .rules import Rules
from .state import Array, blank_state
from .story import briefing
from .view import read_view, seat_view

Memory: TypeAlias = dict[Any, Any]

# The bytes of a move in a log. The faced card is counted from 1, so that 0 is none.
SEAT, FACED, ACTION, LOG_WIDTH = range(4)


class Turn:
    """All that the seat to move knows, and a `memory` of its own that lasts for the game."""

    def __init__(
        self, rules: Rules, seat: int, observation: Array, mask: Array, log: bytes, memory: Memory
    ) -> None:
        self.rules, self.seat, self.memory = rules, seat, memory
        self.observation, self.action_mask = observation.copy(), mask.copy()
        self._seen = observation.tobytes(), mask.tobytes()  # an agent may change its arrays
        self._log = log

    @functools.cached_property
    def legal_moves(self) -> tuple[str, ...]:
        return tuple(name for name, legal in zip(ACTION_NAMES, self._seen[1], strict=True) if legal)

    @functools.cached_property
    def history(self) -> tuple[tuple[int, str], ...]:
        """Each move of the game so far with the seat that made it, forced moves included."""
        return tuple(
            zip(self._log[SEAT::LOG_WIDTH], names(self._log[ACTION::LOG_WIDTH]), strict=True)
        )

    @functools.cached_property
    def faced(self) -> tuple[str | None, ...]:
        """For each move of `history`, the card that was beaten or taken, or else None."""
        return tuple(ACTION_NAMES[n - 1] if n else None for n in self._log[FACED::LOG_WIDTH])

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
        return briefing(self.position, self.history, self.faced, self._exposed())

    def _exposed(self) -> tuple[str, ...]:
        """The mover's cards that everyone knows it to hold."""
        return names(np.flatnonzero(decode(self._batch().observations[0])["known"][0]))

    def _batch(self) -> "Turns":
        observation, mask = map(bytearray, self._seen)
        arrays = np.frombuffer(observation, np.float32)[None], np.frombuffer(mask, np.int8)[None]
        return Turns(self.rules, *arrays, lambda _: (self.seat, self._log), lambda _: self.memory)

    def __repr__(self) -> str:
        moves, legal = self.position.moves, " ".join(self.legal_moves)
        return f"<Turn of seat {self.seat} in {self.rules}, after move {moves}: {legal}>"


@dataclass(frozen=True)
class Turns:
    """The turns of many games. A `Turn` is built only for an agent that iterates over them."""

    rules: Rules
    observations: Array  # (games, size)
    masks: Array  # (games, 37)
    seat_and_log: Callable[[int], tuple[int, bytes]]
    memory: Callable[[int], Memory]

    def __iter__(self) -> Iterator[Turn]:
        for row, (observation, mask) in enumerate(zip(self.observations, self.masks, strict=True)):
            seat, log = self.seat_and_log(row)
            yield Turn(self.rules, seat, observation, mask, log, self.memory(row))
