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
from .text import RECENT_MOVES, briefing
from .view import read_view, seat_view

Memory: TypeAlias = dict[Any, Any]

# The bytes of a move in a log. The faced card is counted from 1, so that 0 is none.
SEAT, FACED, ACTION, LOG_WIDTH = range(4)

# Every turn may list the whole game, so the items are made once and only looked up.
_PAIRS = itertools.product(range(MAX_PLAYERS), ACTION_NAMES)
_MADE = np.fromiter(_PAIRS, object).reshape(MAX_PLAYERS, ACTIONS)
_FACED_NAMES = np.array([None, *ACTION_NAMES], object)


class _Recollection:
    """What a turn and an ending share: the moves so far, and the seat's memories."""

    def __init__(
        self, rules: Rules, seat: int, log: bytes, memory: Memory, series_memory: Memory
    ) -> None:
        self.rules, self.seat, self.memory, self._log = rules, seat, memory, log
        self.series_memory = series_memory

    @functools.cached_property
    def history(self) -> tuple[tuple[int, str], ...]:
        """Each move of the game so far with the seat that made it, forced moves included."""
        return _history(self._log)

    @functools.cached_property
    def faced(self) -> tuple[str | None, ...]:
        """For each move of `history`, the card that was beaten or taken, or else None."""
        return _faced(self._log)


class Turn(_Recollection):
    """All that the seat to move knows, and no hidden card. An agent's `move` is given one.

    `Game.turn()` and the PettingZoo environment's `turn()` hand one out too. The seat's own cards
    are `turn.position.hands[turn.seat]`.

    Attributes:
        seat: The number of the seat.
        rules: The table: `game`, `players`, and the house rules as the dict `house`.
        observation: The seat's observation, (size,) float32.
        action_mask: 1 for each legal action, (37,) int8.
        history: Every move so far with its seat, forced ones included, as in
            `((0, "Kc"), (1, "take"))`.
        faced: For each of those moves, the card that was beaten or taken, or None for a lead or
            a load.
        memory: A dict for this seat, which lasts for the game.
        series_memory: A dict for this seat, which lasts for the series.
    """

    def __init__(
        self,
        rules: Rules,
        seat: int,
        observation: Array,
        mask: Array,
        log: bytes,
        memory: Memory,
        series_memory: Memory,
    ) -> None:
        super().__init__(rules, seat, log, memory, series_memory)
        self.observation, self.action_mask = observation.copy(), mask.copy()
        self._seen = observation.tobytes(), mask.tobytes()  # An agent may change the arrays.

    @functools.cached_property
    def legal_moves(self) -> tuple[str, ...]:
        """The names of the legal moves."""
        return tuple(itertools.compress(ACTION_NAMES, self._seen[1]))

    @functools.cached_property
    def position(self) -> Position:
        """The table by name. Other seats' `hands` list only the cards that everyone knows."""
        states, sizes = blank_state(self.rules).copy(), np.zeros(self.rules.players, np.int64)
        read_view(self._batch().observations[0], states[0], sizes)
        seat_view(states, self.seat)
        hand_sizes = tuple(np.roll(sizes, self.seat).tolist())
        return replace(Position.of(self.rules, states[0], self.seat), hand_sizes=hand_sizes)

    @property
    def text(self) -> str:
        """The position, the latest moves and the question in words, to go with `rules_text`."""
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
    """How a game ended for one seat. An agent's `game_over` is given one.

    Attributes:
        reward: The seat's reward.
        position: The last position, with the `outcome` and the seats that are `blamed`. The cards
            that were hidden in a rival's hand stay hidden.
        seat: The number of the seat.
        rules: The table: `game`, `players`, and the house rules as the dict `house`.
        history: Every move of the game with its seat, as in a `Turn`.
        faced: For each of those moves, the card that was beaten or taken, or else None.
        memory: The seat's dict for the game that has ended.
        series_memory: The seat's dict for the series, which the next game's turns get.
    """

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
    # Each of these takes the number of a row.
    seat_and_log: Callable[[int], tuple[int, bytes]]
    memory: Callable[[int], Memory]
    series_memory: Callable[[int], Memory] = lambda _: {}

    def __iter__(self) -> Iterator[Turn]:
        for row, (observation, mask) in enumerate(zip(self.observations, self.masks, strict=True)):
            seat, log = self.seat_and_log(row)
            memories = self.memory(row), self.series_memory(row)
            yield Turn(self.rules, seat, observation, mask, log, *memories)


def copied(memories: Mapping[int, Memory]) -> dict[int, Memory]:
    """A deep copy of each seat's memory. What cannot be copied, such as a socket, is shared."""
    twins = {seat: memory.copy() for seat, memory in memories.items()}
    for memory in twins.values():
        seen: dict[int, Any] = {}  # Two keys that share a list will share its copy.
        for key, value in memory.items():
            with contextlib.suppress(Exception):
                memory[key] = copy.deepcopy(value, seen)
    return twins


def _history(log: bytes) -> tuple[tuple[int, str], ...]:
    moves = np.frombuffer(log, np.uint8)
    return tuple(_MADE[moves[SEAT::LOG_WIDTH], moves[ACTION::LOG_WIDTH]].tolist())


def _faced(log: bytes) -> tuple[str | None, ...]:
    return tuple(_FACED_NAMES[np.frombuffer(log, np.uint8)[FACED::LOG_WIDTH]].tolist())
