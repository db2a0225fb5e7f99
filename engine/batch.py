"""`GameBatch`: many positions as a value, which is dealt, sampled, indexed and stepped at once."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..linalg.cache import prefetch
from ..linalg.rows import clear
from ..support.arguments import as_count, whole
from ..support.errors import KozyriError, brief
from ..support.jit import inlined, jit
from ..support.machine import check_fits
from .bits import has, read_mask, write_plane
from .cards import ACTIONS, CARDS, SUIT_NAMES, TAKE
from .deal import redeal
from .game import Game
from .legality import checked_actions, legal_sets
from .moves import legal_actions, play, reward
from .observation import MOVES, flat_part, layout, observe, players_of, write_mask
from .rules import Rules
from .state import OVER, STATE, Array, Seed, new_states
from .view import seat_view
from .worlds import check_table, deal_worlds, foreign

_SURELY_FITS = 10**5  # Asking the system for its memory takes longer than dealing a small batch.
# Observations of more bytes than this do not stay in the cache, so their rows are fetched ahead.
_CACHED, _AHEAD = 3 * 2**20, 4


class GameBatch:
    """Many games at one table, a row for each. `deal`, `of` and `sample` make one.

    `games[rows]` is a copy of some rows, by a slice, a mask, or numbers, which may repeat. Each
    array is made anew when it is read, and is yours to keep or to change.

    Attributes:
        rules: The table: `game`, `players`, and the house rules as the dict `house`.
    """

    def __init__(self, rules: Rules, states: Array) -> None:
        if not isinstance(rules, Rules):
            raise KozyriError("make a GameBatch with GameBatch.deal, GameBatch.of or .sample")
        self.rules, self._states = rules, states
        self._legal = legal_sets(states)  # Each step renews these while it has the games at hand.

    @classmethod
    def deal(
        cls,
        game: str,
        players: int | None = None,
        *,
        size: int = 1024,
        seed: Seed = None,
        **rules: Any,
    ) -> "GameBatch":
        """New games. They are the first deals of a `batch_env` with the same seed.

        Args:
            game: `kryt` or `svoi`.
            players: 2 to 11 in `kryt`, where the default is 2. 2 to 4 in `svoi`, where it is 4.
            size: How many.
            seed: Fixes the deals.
            **rules: House rules.
        """
        table = Rules.of(game, players, **rules)
        _deal(states := new_states(table, _check_size(as_count("size", size, 1)), seed))
        return cls(table, states)

    @classmethod
    def of(cls, games: Iterable["Game | GameBatch"]) -> "GameBatch":
        """Copies of some `Game` objects at one table, in order. It joins batches too."""
        parts = [games] if isinstance(games, Game | GameBatch) else games
        if not isinstance(parts, Iterable) or not (parts := list(parts)):
            raise KozyriError(f"GameBatch.of takes a list of at least one Game, not {brief(games)}")
        for row, part in enumerate(parts):
            if not isinstance(part, Game | GameBatch):
                raise KozyriError(f"row {row} is {brief(part)}, and not a Game")
            if part.rules != parts[0].rules:
                tables = f"row {row} is {part.rules}, and row 0 is {parts[0].rules}"
                raise KozyriError(f"a batch has one table, but {tables}")
        # NumPy would compare the parts' fields one by one, which takes a hundred times as long.
        joined = bytearray().join(part._states.tobytes() for part in parts)
        return cls(parts[0].rules, np.frombuffer(joined, STATE))

    @classmethod
    def sample(
        cls,
        observations: Any,
        game: str,
        players: int | None = None,
        *,
        worlds: int = 1,
        seed: Seed = None,
        weights: Any = None,
        **rules: Any,
    ) -> "GameBatch":
        """*Worlds*: games that fit observations, with the unseen cards dealt at random.

        Row `i * worlds + k` is world `k` of observation `i`, and the observer is seat 0 in each.
        A card that was guessed stays hidden in the world's own observations.

        Args:
            observations: (rows, size), of games that are not over. One observation, PettingZoo's
                dict, or a list of either will do too.
            game: `kryt` or `svoi`.
            players: By default, the table size that the observations have.
            worlds: How many for each observation.
            seed: Fixes the worlds.
            weights: (rows, players, 36): how much likelier each seat, counted clockwise from the
                observer, is to hold each unseen card. 1 is no opinion, 0 rules it out, and the
                stock's weight is 1. A world's chance is exactly in proportion to the product of the
                weights of its unseen cards. By default all worlds are equally likely.
            **rules: House rules.

        Raises:
            KozyriError: An observation cannot arise at that table, or its weights allow no world.
                The message names the row.
        """
        seen, single = _observations(observations, game, players)
        table = Rules.of(game, players_of(seen) if players is None else players, **rules)
        if seen.shape[1] != layout(table.players).size:
            raise foreign(0, table)
        check_table(table, seen)
        belief = None if weights is None else _weights(weights, len(seen), table, single)
        games = cls._sampled(table, seen, worlds := as_count("worlds", worlds, 1), seed, belief)
        moves, limit = games._states["moves"][::worlds], table.max_moves
        for row in np.flatnonzero((np.float32(moves / limit) != seen[:, MOVES]) | (moves == limit)):
            raise foreign(int(row), table)
        return games

    @classmethod
    def _sampled(
        cls, rules: Rules, seen: Array, worlds: int, seed: Seed, weights: Array | None = None
    ) -> "GameBatch":
        """`sample` for checked arrays. It asks only that each card has a place, as agents do."""
        states = new_states(rules, 1, seed).repeat(_check_size(len(seen) * worlds))
        deal_worlds(rules, states.reshape(len(seen), worlds), seen, weights)
        return cls(rules, states)

    def step(self, actions: Any) -> None:
        """Play `actions` (rows,) in place. A finished game stays as it is, and ignores its action.

        Raises:
            IllegalActionError: An action is illegal. The message names its row, and no game
                changes.
        """
        _play(self._states, self._checked(actions), self._legal)

    def _checked(self, actions: Any) -> Array:
        return checked_actions(self._states, self._legal, actions)

    def _step_and_deal(self, actions: Array, start: int, stop: int, out: Sequence[Array]) -> None:
        """A step of `batch_env` in a range of rows, which fills the arrays of a `Step`.

        The actions have been checked. With none, all these rows are dealt.
        """
        _play_and_deal(self._states, actions, start, stop, self._legal, *out)

    @property
    def observation(self) -> Array:
        """(rows, size) float32: what the seat to move knows."""
        observations = np.empty((len(self), layout(self.rules.players).size), np.float32)
        _write_observations(self._states, observations)
        return observations

    @property
    def action_mask(self) -> Array:
        """(rows, 37) int8: 1 for each legal action. A finished game has none."""
        _write_masks(self._legal, masks := np.empty((len(self), ACTIONS), np.int8))
        return masks

    @property
    def seat(self) -> Array:
        """(rows,) int64: the seat to move. In a finished game, the one that would be next."""
        return self._states["mover"].astype(np.int64)

    @property
    def done(self) -> Array:
        """(rows,) bool: whether the game is over."""
        return self._legal == 0  # type: ignore[no-any-return]

    @property
    def rewards(self) -> Array:
        """(rows, players) float32: by seat number, and 0 until the game is over."""
        _write_rewards(
            self._states, rewards := np.empty((len(self), self.rules.players), "float32")
        )
        return rewards

    @property
    def hands(self) -> Array:
        """(rows, players, 36) int8: by seat number, 1 for each card held, hidden ones included."""
        hands = np.empty((len(self), self.rules.players, CARDS), np.int8)
        _write_hands(self._states, hands)
        return hands

    def __len__(self) -> int:
        return len(self._states)

    def __getitem__(self, rows: Any) -> "GameBatch":
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        numbers = np.atleast_1d(np.asarray(rows))
        if numbers.shape == (len(self),) and numbers.dtype == np.bool_:
            numbers = np.flatnonzero(numbers)
        if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            raise IndexError(f"pick rows by their numbers, a slice, or a mask of all {len(self)}")
        # Indexing would copy the states field by field, and `take` copies them whole.
        return GameBatch(self.rules, self._states.take(numbers.astype(np.intp, copy=False)))

    def __copy__(self) -> "GameBatch":
        return self[:]

    def __setstate__(self, fields: dict[str, Any]) -> None:
        # Numba recognises the one STATE object much faster than an equal copy of it.
        self.__dict__.update(fields, _states=fields["_states"].astype(STATE))

    def __repr__(self) -> str:
        return f"<GameBatch of {self.rules}: {len(self):,} games, {self.done.sum():,} over>"


def sample_game(
    observation: Any,
    game: str,
    players: int | None = None,
    *,
    seat: int | None = None,
    seed: int | None = None,
    **rules: Any,
) -> Game:
    """One world of `GameBatch.sample` as a `Game`, with the unseen cards dealt uniformly.

    The game has no `deck` and no `history`, since an observation does not hold them.

    Args:
        observation: One observation (size,), or PettingZoo's dict, of a game that is not over.
        game: `kryt` or `svoi`.
        players: By default, the table size that the observation has.
        seat: The observer's seat, which an observation does not name. By default it is found
            from the observer's trump in `svoi`, and is 0 in `kryt`, where it makes no difference.
        seed: Fixes the deal of the unseen cards.
        **rules: House rules.

    Raises:
        KozyriError: The observation cannot arise for that seat at that table.
    """
    if np.ndim(flat_part(observation)) != 1:
        raise KozyriError("sample_game takes one observation, and GameBatch.sample takes many")
    world = GameBatch.sample(observation, game, players, seed=seed, **rules)
    table, states = world.rules, world._states
    own = table.trumps.index(SUIT_NAMES[states["trumps"][0, 0]]) if table.trumps else 0
    seat = own if seat is None else whole("seat", seat, 0, table.players - 1)
    if table.trumps and seat != own:
        raise KozyriError(f"this is not an observation of seat {seat} in {table}")
    seat_view(states, seat)
    return Game._at(table, states)


def _check_size(rows: int) -> int:
    if rows > _SURELY_FITS:
        check_fits(f"{rows:,} games", 2 * rows * STATE.itemsize, "use fewer at a time")
    return rows


def _observations(given: Any, game: str, players: int | None) -> tuple[Array, bool]:
    """A user's observations as (rows, size) float32, and whether it was a single one."""
    given = flat_part(given)
    if isinstance(given, list | tuple):
        given = [flat_part(each) for each in given]
        sizes = [np.shape(each) for each in given]
        wanted = sizes[:1] if players is None else [(layout(Rules.of(game, players).players).size,)]
        for row, size in enumerate(sizes if any(sizes) else ()):
            if [size] != wanted:
                found = f"has the shape {size}, and not {wanted[0]}"
                raise KozyriError(f"row {row} is not an observation of this table: it {found}")
    try:
        seen = np.ascontiguousarray(given, np.float32)
    except (TypeError, ValueError) as error:
        raise KozyriError(f"observations are an array of numbers: {error}") from None
    if seen.ndim > 2:
        raise KozyriError(f"observations have the shape (rows, size), not {seen.shape}")
    return np.atleast_2d(seen), seen.ndim == 1


def _weights(given: Any, rows: int, rules: Rules, single: bool) -> Array:
    """A user's weights as (rows, players, 36) float64, fit for compiled code."""
    try:
        weights = np.ascontiguousarray(given, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise KozyriError(f"weights are an array of numbers: {error}") from None
    shape = rows, rules.players, CARDS
    if weights.shape != shape and not (single and weights.shape == shape[1:]):
        raise KozyriError(
            f"weights need the shape (observations, players, 36), {shape}, not {weights.shape}"
        )
    weights = weights.reshape(shape)
    if not 0 <= weights.min(initial=0) <= weights.max(initial=0) < np.inf:
        row, seat, card = np.argwhere(~np.isfinite(weights) | (weights < 0))[0]
        raise KozyriError(
            f"weights are finite and at least 0, but row {row} has {weights[row, seat, card]} for "
            f"seat {seat} and card {card}"
        )
    return weights


@jit
def _deal(states: Array) -> None:
    for state in states:
        redeal(state)


@jit
def _play(states: Array, actions: Array, legal: Array) -> None:
    for row in range(len(states)):
        if legal[row]:
            play(states[row], actions[row])
            legal[row] = legal_actions(states[row])


@jit
def _play_and_deal(
    states: Array,
    actions: Array,
    start: int,
    stop: int,
    legal: Array,
    observations: Array,
    masks: Array,
    seats: Array,
    rewards: Array,
    done: Array,
) -> None:
    """All in one pass, which takes a fifth less time than a pass for each array."""
    clear(rewards[start:stop])
    for row in range(start, stop):
        _fetch_ahead(observations, row)
        state = states[row]
        if len(actions):
            play(state, actions[row])
        done[row] = len(actions) > 0 and state.phase == OVER
        if done[row]:
            for seat in range(state.players):
                rewards[row, seat] = reward(state, seat)
        if done[row] or not len(actions):
            redeal(state)
        seats[row] = state.mover
        observe(state, state.mover, observations[row])
        write_mask(state, state.mover, masks[row])
        legal[row] = read_mask(masks[row])


@inlined
def _fetch_ahead(observations: Array, row: int) -> None:
    if observations.nbytes > _CACHED:
        prefetch(observations[min(row + _AHEAD, len(observations) - 1)])


@jit
def _write_observations(states: Array, observations: Array) -> None:
    for row, state in enumerate(states):
        _fetch_ahead(observations, row)
        observe(state, state.mover, observations[row])


@jit
def _write_masks(legal: Array, masks: Array) -> None:
    for row in range(len(legal)):
        write_plane(masks[row], 0, legal[row])
        masks[row, TAKE] = has(legal[row], TAKE)


@jit
def _write_rewards(states: Array, rewards: Array) -> None:
    for row, state in enumerate(states):
        for seat in range(rewards.shape[1]):
            rewards[row, seat] = reward(state, seat) if state.phase == OVER else 0


@jit
def _write_hands(states: Array, hands: Array) -> None:
    for row, state in enumerate(states):
        for seat in range(state.players):
            write_plane(hands[row, seat], 0, state.hands[seat])
