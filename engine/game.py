"""One game with named cards and moves, over the compiled engine."""

import copy
import importlib
from typing import Any

import numpy as np

from ..support.arguments import as_integer, whole
from ..support.errors import KozyriError
from ..support.jit import holding_gil, jit
from .cards import ACTIONS, as_action, members, names
from .deal import deal_exact, deal_shuffled, parse_deck
from .legality import is_legal, refusal, why_illegal
from .moves import faced_card, legal_actions, next_dealer, play, reward
from .observation import layout, observe, write_mask
from .position import Position, describe
from .rules import Rules
from .state import LOSS, OVER, STATE, Array, new_states
from .turn import ACTION, FACED, LOG_WIDTH, SEAT, Ending, Memory, Turn, copied

GAME_OVER = _REFUSED = -1
_FLOAT, _BYTE = np.dtype(np.float32), np.dtype(np.int8)  # This spares a look-up at each move.


class Game:
    """One deal of `kryt` or `svoi`, played by the names of the cards.

    A card's name is its rank and then its suit, as in `Td`. `10d`, `td` and `10♦` mean the same.
    A game shows itself as a picture in a notebook, and as text in `print`. It can be pickled.

    ```python
    game = kozyri.Game("kryt", seed=7)
    game.play(game.legal_moves[0])
    ```

    Args:
        game: `kryt` or `svoi`.
        players: 2 to 11 in `kryt`, where the default is 2. 2 to 4 in `svoi`, where it is 4.
        seed: Fixes the shuffle, and those of the series that follows.
        deck: An exact deck in place of a shuffle, top card first, with each card in use once.
        dealer: The seat that deals, by default the last. The next seat leads.
        **rules: House rules.

    Attributes:
        rules: The table: `game`, `players`, and the house rules as the dict `house`.
    """

    def __init__(
        self,
        game: str,
        players: int | None = None,
        *,
        seed: int | None = None,
        deck: Any = None,
        dealer: int | None = None,
        **rules: Any,
    ) -> None:
        table = Rules.of(game, players, **rules)
        self._start(table, new_states(table, 1, seed), deck, dealer)

    @classmethod
    def _dealt(cls, rules: Rules, states: Array, deck: Any, dealer: int | None) -> "Game":
        game = cls.__new__(cls)
        game._start(rules, states, deck, dealer)
        return game

    @classmethod
    def _at(cls, rules: Rules, states: Array) -> "Game":
        """A game in the middle of play, whose deal and earlier moves are not known."""
        game = cls.__new__(cls)
        game._adopt(rules, states, None)
        return game

    def _start(self, rules: Rules, states: Array, deck: Any, dealer: int | None) -> None:
        if dealer is not None:
            states["dealer"] = whole("dealer", dealer, 0, rules.players - 1)
        if deck is None:
            decks = np.empty((1, 4 * rules.ranks), np.int8)
            deal_shuffled(states, decks)
        else:
            decks = parse_deck(deck, rules)[None]
            deal_exact(states, decks)
        self._adopt(rules, states, decks[0])

    def _adopt(self, rules: Rules, states: Array, deck: Array | None) -> None:
        self.rules = rules
        self._states = states
        self._deck = deck
        self._log = bytearray()
        self._memories: dict[int, Memory] = {}
        self._series_memories: dict[int, Memory] = {}
        self._size = layout(rules.players).size

    def play(self, move: str | int) -> None:
        """Make a move, by name (`"Td"`, `"take"`) or by action number.

        Raises:
            IllegalActionError: The rules forbid the move. The game is left as it was.
        """
        action = as_action(move)
        self._step(move if action is None else action)

    def why_not(self, move: str | int) -> str | None:
        """The rule that forbids a move, or None if it is legal."""
        action = as_action(move)
        if action in members(legal_actions(self._states[0])):
            return None
        return why_illegal(self._states[0], move if action is None else action)

    def _step(self, action: object) -> int:
        """Play an action number. Returns the next mover, or GAME_OVER."""
        number = action if type(action) is int else as_integer(action)
        if number is not None and 0 <= number < ACTIONS:
            entry = _try_move(self._states, number)
            if entry != _REFUSED:
                self._log += (entry >> 8).to_bytes(LOG_WIDTH, "little")
                return (entry & 255) + GAME_OVER
        raise refusal(self._states[0], action)

    def observe(self, seat: int | None = None) -> dict[str, Array]:
        """What a seat knows, by default the mover, as PettingZoo's dict of two new arrays.

        `observation` is (size,) float32, and `action_mask` is (37,) int8. The mask is all zeros
        unless the seat is to move.
        """
        return self._observe(int(self._states["mover"][0]) if seat is None else self._seat(seat))

    def _observe(self, seat: int) -> dict[str, Array]:
        observation, mask = np.empty(self._size, _FLOAT), np.empty(ACTIONS, _BYTE)
        _observe(self._states, seat, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def turn(self) -> Turn:
        """All that the mover knows, and nothing more, for an agent's `move`."""
        if (seat := self.mover) is None:
            raise KozyriError("the game is over, so nobody has a turn")
        observation, mask = self._observe(seat).values()
        return Turn(self.rules, seat, observation, mask, *self._recalled_by(seat))

    def ending(self, seat: int) -> Ending:
        """How the game ended, as far as a seat knows, for an agent's `game_over`."""
        if not self.over:
            raise KozyriError("the game is not over, so it has no ending yet")
        seat = self._seat(seat)
        return Ending(self.rules, seat, self._states[0], *self._recalled_by(seat))

    def _recalled_by(self, seat: int) -> tuple[bytes, Memory, Memory]:
        memories = self._memories.setdefault(seat, {}), self._series_memories.setdefault(seat, {})
        return bytes(self._log), *memories

    def position(self, seat: int | None = None) -> Position:
        """The table by name, as `seat` knows it, or with all hands open if no seat is given."""
        return Position.of(self.rules, self._states[0], None if seat is None else self._seat(seat))

    def copy(self) -> "Game":
        """An independent game in the same position, with copies of the seats' memories."""
        twin = copy.copy(self)
        twin._states, twin._log = self._states.copy(), self._log.copy()
        twin._memories = copied(self._memories)
        twin._series_memories = copied(self._series_memories)
        return twin

    def next_game(self) -> "Game":
        """The next deal of a series, which keeps each seat's `series_memory`.

        The loser deals. After a draw or an unfinished game, the same seat deals again.
        """
        game = self._dealt(self.rules, self._states.copy(), None, next_dealer(self._states[0]))
        game._series_memories = self._series_memories
        return game

    @property
    def legal_moves(self) -> tuple[str, ...]:
        """The names of the mover's legal moves. There are none once the game is over."""
        return self.position().legal

    @property
    def hands(self) -> tuple[tuple[str, ...], ...]:
        """The cards of each seat, hidden ones included."""
        return self.position().hands

    @property
    def pile(self) -> tuple[str, ...]:
        """The cards of the pile, bottom card first."""
        return self.position().pile

    @property
    def stock(self) -> tuple[str, ...]:
        """The cards of the stock, in the order in which they will be drawn."""
        return names(self._states["stock"][0, : self._states["stock_size"][0]][::-1])

    @property
    def mover(self) -> int | None:
        """The seat to move, or None once the game is over."""
        return None if self.over else int(self._states["mover"][0])

    @property
    def phase(self) -> str:
        """`lead`, `respond`, `load` or `over`."""
        return self.position().phase

    @property
    def over(self) -> bool:
        """Whether the game has ended."""
        return bool(self._states["phase"][0] == OVER)

    @property
    def outcome(self) -> str | None:
        """`loss`, `draw` or `unfinished`, or None while the game runs."""
        return self.position().outcome

    @property
    def loser(self) -> int | None:
        """The seat that lost, or None unless the outcome is a loss."""
        return self.position().blamed[0] if self._states["outcome"][0] == LOSS else None

    @property
    def rewards(self) -> tuple[float, ...]:
        """The reward of each seat. They sum to 0, and are all 0 until the game is over."""
        return tuple(_rewards(self._states).tolist())

    @property
    def dealer(self) -> int:
        """The seat that dealt."""
        return int(self._states["dealer"][0])

    @property
    def deck(self) -> tuple[str, ...]:
        """The deck as it was dealt, top card first. A game from `sample_game` has none."""
        if self._deck is None:
            raise KozyriError("this game was sampled in the middle of play, so it has no deck")
        return names(self._deck)

    @property
    def history(self) -> tuple[str, ...]:
        """The names of the moves made so far."""
        return names(self._log[ACTION::LOG_WIDTH])

    @property
    def movers(self) -> tuple[int, ...]:
        """The seat that made each move of `history`."""
        return tuple(self._log[SEAT::LOG_WIDTH])

    def _seat(self, seat: int) -> int:
        return whole("seat", seat, 0, self.rules.players - 1)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        # Numba recognises the one STATE object much faster than an equal copy of it.
        self.__dict__.update(fields, _states=fields["_states"].astype(STATE))

    def __repr__(self) -> str:
        status = self.outcome or f"seat {self.mover} to {self.phase}"
        return f"<Game of {self.rules}: {status}>"

    def __str__(self) -> str:
        return describe(self.position())

    def _repr_png_(self) -> bytes:
        # Only a notebook calls this. The engine itself depends on no later folder.
        png: bytes = importlib.import_module("kozyri.report.picture").png(self.position())
        return png


@holding_gil
def _try_move(states: Array, action: int) -> int:
    """Play an action if it is legal, and else return `_REFUSED`.

    The result's lowest byte is the next mover plus 1, or 0 at the end of the game. The bytes above
    it are the move's entry in the log. Returning a tuple would be slower.
    """
    state = states[0]
    if not is_legal(state, action):
        return _REFUSED
    entry = state.mover << 8 * SEAT | faced_card(state) + 1 << 8 * FACED | action << 8 * ACTION
    play(state, action)
    return int(entry << 8 | (0 if state.phase == OVER else state.mover + 1))


@holding_gil
def _observe(states: Array, seat: int, observation: Array, mask: Array) -> None:
    observe(states[0], seat, observation)
    write_mask(states[0], seat, mask)


@jit
def _rewards(states: Array) -> Array:
    rewards = np.zeros(states[0].players)
    if states[0].phase == OVER:
        for seat in range(len(rewards)):
            rewards[seat] = reward(states[0], seat)
    return rewards
