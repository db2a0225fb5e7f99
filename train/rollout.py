"""Batches of decisions: their columns, each seat's returns, and cutting them into minibatches."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor

from ..engine.cards import CARDS
from ..engine.state import Array
from ..support.errors import KozyriError
from ..support.jit import jit

Minibatches = list[tuple[Array, list[int] | None]]  # rows, and their widths if they are packed


class Batch:
    """Decisions of the learner, with a row for each and a tensor for each column.

    Cards and seats are in the slots of the encoding: seat 0 is the mover, seat 1 the next player,
    and slot 36 is `take`. Under the encoding `general`, a column with a place for each seat has 11
    places at any table. Those past `players` hold no cards, get no reward, and their values mean
    nothing.

    `batch[rows]` picks rows by their numbers, a mask or a slice, and `batch[rows] = other` writes
    them. `batch.name = tensor` adds a column, which goes into its minibatches too.

    Attributes:
        inputs: (rows, inputs). The position as the network reads it.
        traits: (rows, 37, traits). What the network is told about the card in each slot.
        memory: (rows, memory size). A recurrent network's memory before the decision.
        history: (rows, history size, 3). The latest moves, only if the network reads them.
        legal: (rows, 37). Whether each slot is legal.
        actions: (rows, 37). The number of the action in each slot.
        seats: (rows, players). The number of each seat.
        hand_sizes: (rows, players). How many cards each seat holds.
        secrets: (rows, 36 * players). The top six cards of the stock as 1 / depth, and then
            `rival_hands`. The mover cannot see these.
        table: (rows,). The place of the row's table in the learner's `tables`.
        players: (rows,). The size of that table.
        sequences: (rows,). A number that is the same for the decisions of one seat in one game,
            or in one series.
        games_left: (rows,). The games of its series that follow this one. Only with `series`.
        slots: (rows,). The slot that was played. `Games.observe` lacks this and those below.
        log_probabilities: (rows, 37). The policy when it was played.
        values: (rows, players). What each seat was expected to get; in PPO, by the critic.
        rewards: (rows, players). What was paid before the learner's next decision in that game.
        done: (rows,). Whether the game ended before that decision; with `series`, the last game.
        returns: (rows, players). Each seat's λ-return. Only in PPO's `loss`.
        advantages: (rows,). The mover's, normalised. Only in PPO's `loss`.
        weights: (rows,). The sample weights that `mean` uses. Only in PPO's `loss`.
    """

    def __init__(self, **columns: Any) -> None:
        vars(self).update(columns)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"this batch has no column {name!r}, only {', '.join(self._columns())}"
        )

    if TYPE_CHECKING:

        def __setattr__(self, name: str, value: Any) -> None: ...

    def __len__(self) -> int:
        return next(v for v in vars(self).values() if isinstance(v, Tensor)).shape[0]

    def __getitem__(self, rows: Any) -> Self:
        """Some rows, by their numbers, a mask or a slice."""
        if isinstance(rows, int | str) or getattr(rows, "ndim", 1) != 1:
            raise TypeError("pick a batch's rows as in batch[3:4], and a column as in batch.slots")
        if not _is_numbers(rows):
            return type(self)(**{name: column[rows] for name, column in self._columns().items()})
        columns = self._columns().items()
        return type(self)(
            **{n: c.index_select(0, torch.as_tensor(rows, device=c.device)) for n, c in columns}
        )

    def __setitem__(self, rows: Any, other: "Batch") -> None:
        for name, column in self._columns().items():
            if _is_numbers(rows):
                column.index_copy_(
                    0, torch.as_tensor(rows, device=column.device), getattr(other, name)
                )
            else:
                column[rows] = getattr(other, name)

    def join(self, *others: "Batch") -> Self:
        """A batch with the rows of this one, and then those of the others."""
        parts = self, *others
        return type(self)(**{n: torch.cat([getattr(p, n) for p in parts]) for n in self._columns()})

    def only(self, *names: str) -> Self:
        """A batch with these columns alone.

        A network needs `inputs`, `traits` and `legal`, and `memory` or `history` if it uses them.
        """
        return type(self)(**{name: getattr(self, name) for name in names})

    def mean(self, terms: Tensor) -> Tensor:
        """The mean of (rows, ...) terms of a loss, by the sample `weights` if there are any."""
        weights: Tensor | None = getattr(self, "weights", None)
        if weights is None:
            return terms.float().mean()
        if terms.shape[:1] != weights.shape:
            raise ValueError(f"mean needs {len(weights)} rows, and got the shape {[*terms.shape]}")
        return (terms * weights.view(-1, *[1] * (terms.dim() - 1))).mean()

    @property
    def rival_hands(self) -> Tensor:
        """(rows, players - 1, 36): 1 for each card that a rival holds, hidden or not."""
        hands: Tensor = self.secrets[:, CARDS:].unflatten(1, (-1, CARDS))
        return hands

    def _columns(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def __repr__(self) -> str:
        return f"<Batch of {len(self):,} rows: {', '.join(self._columns())}>"


def _is_numbers(rows: Any) -> bool:
    """Whether these are row numbers, which torch can follow faster than a general index."""
    kinds = (torch.int64,) if isinstance(rows, Tensor) else (np.dtype(np.int64),)
    return isinstance(rows, Tensor | np.ndarray) and rows.ndim == 1 and rows.dtype in kinds


class Rollout(Batch):
    """A whole batch from `Games.play`. Its rows go step by step, and within a step game by game."""

    beyond: Array  # (games, players): each seat's value in the position that follows the batch

    def lambda_returns(self, gae_lambda: float) -> Tensor:
        """What each seat can expect after each decision, by the batch's `rewards` and `values`.

        The mover's return less its value is the generalised advantage estimate.

        Args:
            gae_lambda: With 1, a return is the game's result, or the value where the batch stops.

        Returns:
            (rows, players), the mover first.
        """
        seats, values, done = self._by_step("seats", "values", "done")
        returns = seat_returns(seats, values, self._rewards(seats), done, self.beyond, gae_lambda)
        return torch.from_numpy(returns).flatten(0, 1).to(self.seats.device)

    def transitions(self) -> tuple[Batch, Batch]:
        """Each decision and the same seat's next one, for one-step methods such as DQN.

        Returns:
            Two batches of equal length. The first has two more columns: the seat's `reward`
            between the two decisions, and `final` if its game ended first. A decision is left out
            if the batch stops before either.
        """
        seats, done = self._by_step("seats", "done")
        found = seat_successors(seats, self._rewards(seats), done)
        following, rewards = (torch.from_numpy(a).flatten().to(self.seats.device) for a in found)
        rows = (following >= 0).nonzero()[:, 0]
        before = self[rows]
        before.reward, before.final = rewards[rows], following[rows] == rows
        return before, self[following[rows]]

    def _by_step(self, *names: str) -> list[Array]:
        """These columns as arrays of (steps, games, ...)."""
        if "beyond" not in vars(self):
            raise KozyriError("this needs a whole batch, as games.play gives it, and not a part")
        shape = len(self) // len(self.beyond), len(self.beyond)
        columns = (getattr(self, name).detach().unflatten(0, shape) for name in names)
        return [column.cpu().contiguous().numpy() for column in columns]

    def _rewards(self, seats: Array) -> Array:
        """The rewards by step. Users may change any column, and compiled code checks no bounds."""
        shapes = [
            tuple(getattr(getattr(self, name), "shape", ())) for name in ("rewards", "values")
        ]
        if shapes != [tuple(self.seats.shape)] * 2:
            raise KozyriError(
                f"rewards and values must be (rows, players), {tuple(self.seats.shape)}, "
                f"and they have the shapes {shapes[0]} and {shapes[1]}"
            )
        if (
            seats.shape[1:] != self.beyond.shape
            or not 0 <= seats.min() <= seats.max() < seats.shape[2]
        ):
            raise KozyriError("the batch's seats have been changed")
        return self._by_step("rewards")[0].astype(np.float32, copy=False)


@jit
def seat_returns(
    seats: Array, values: Array, rewards: Array, done: Array, beyond: Array, gae_lambda: float
) -> Array:
    """The λ-return of every seat after every move.

    A seat's trajectory is its own decisions alone, however many moves of others lie between
    them, and it ends in that seat's reward, whoever made the last move. There is no discount: it
    would pay a losing seat to stall.

    `seats`, `values`, `rewards` and the result are (steps, games, players), the mover first. `done`
    is (steps, games), and `beyond` is (games, players) by seat number.
    """
    returns = np.empty_like(rewards)
    ahead = beyond.copy()
    steps, games, players = rewards.shape
    for step in range(steps - 1, -1, -1):
        for game in range(games):
            for slot in range(players):
                seat = seats[step, game, slot]
                if done[step, game]:
                    ahead[game, seat] = 0
                ahead[game, seat] += rewards[step, game, slot]
                returns[step, game, slot] = ahead[game, seat]
            mover = seats[step, game, 0]
            ahead[game, mover] += (1 - gae_lambda) * (values[step, game, 0] - ahead[game, mover])
    return returns


@jit
def seat_successors(seats: Array, rewards: Array, done: Array) -> tuple[Array, Array]:
    """The row of the mover's next decision and its reward until then, each as (steps, games).

    That row is the decision's own if the game ends first, and -1 if the batch does.
    """
    steps, games, players = rewards.shape
    following, earned = np.empty((steps, games), np.int64), np.empty((steps, games), np.float32)
    for game in range(games):
        rows, sums, ended = np.full(players, -1), np.zeros(players, np.float32), False
        for step in range(steps - 1, -1, -1):
            if done[step, game]:
                rows[:], sums[:], ended = -1, 0, True
            for slot in range(players):
                sums[seats[step, game, slot]] += rewards[step, game, slot]
            row, mover = step * games + game, seats[step, game, 0]
            following[step, game] = row if ended and rows[mover] < 0 else rows[mover]
            earned[step, game] = sums[mover]
            rows[mover], sums[mover] = row, 0
    return following, earned


def squared_error(values: Tensor, batch: Batch) -> Tensor:
    """(rows,): the mean over the seats, between (rows, players) values and the `returns`."""
    if values.shape != batch.returns.shape:  # Broadcasting would give a wrong loss in silence.
        shapes = tuple(values.shape), tuple(batch.returns.shape)
        raise ValueError(f"the values and the returns must have one shape, not {shapes}")
    errors: Tensor = (values - batch.returns).square().sum(dim=1) / batch.players
    return errors


def shuffled(rows: Array, size: int, random: np.random.Generator) -> Minibatches:
    """Random minibatches of these rows. Each is sorted, which makes it quicker to gather."""
    order = random.permutation(rows)
    return [(np.sort(order[start : start + size]), None) for start in range(0, len(rows), size)]


def packed(sequences: Array, number: int, random: np.random.Generator) -> Minibatches:
    """`number` minibatches of whole sequences, packed as `Network.forward` takes them.

    `sequences` is (rows,): the sequence of each decision, in order of time.
    """
    _, owner, lengths = np.unique(sequences, return_inverse=True, return_counts=True)
    depth = np.empty_like(owner)
    firsts = np.repeat(np.cumsum(lengths) - lengths, lengths)
    depth[np.argsort(owner, kind="stable")] = np.arange(len(owner)) - firsts
    minibatch = (random.permutation(len(lengths)) % number)[owner]
    order = np.lexsort((owner, -lengths[owner], depth, minibatch))
    parts = np.split(order, np.cumsum(np.bincount(minibatch))[:-1])
    return [(rows, np.bincount(depth[rows]).tolist()) for rows in parts]
