"""Rows of decisions, as named tensors.

Credit for each seat, in a batch that was played. Its rows go step by step, game by game.
"""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor

from ..engine.cards import CARDS
from ..engine.state import Array
from ..support.errors import KozyriError
from ..support.jit import jit


class Batch:
    """Each tensor among its attributes is a column, and more may be set. Actions and seats are in
    the slots of the encoding, so seat 0 is the mover. `docs/algorithms.md` lists the columns.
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
        """Its rows, and then theirs."""
        parts = self, *others
        return type(self)(**{n: torch.cat([getattr(p, n) for p in parts]) for n in self._columns()})

    def only(self, *names: str) -> Self:
        """These columns alone, as for a replay buffer."""
        return type(self)(**{name: getattr(self, name) for name in names})

    def mean(self, terms: Tensor) -> Tensor:
        """The mean of a loss that has these rows, by their sample `weights` if they have any."""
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
    """Torch copies whole rows several times as fast as it follows a general index."""
    kinds = (torch.int64,) if isinstance(rows, Tensor) else (np.dtype(np.int64),)
    return isinstance(rows, Tensor | np.ndarray) and rows.ndim == 1 and rows.dtype in kinds


class Played(Batch):
    """A batch from `Games.play`, which also knows the order of its rows."""

    beyond: Array  # (games, players): each seat's value in the position that follows the batch

    def lambda_returns(self, gae_lambda: float) -> Tensor:
        """(rows, players): what each seat can expect after each decision, by the batch's `rewards`
        and `values`. The mover's return less its value is the generalised advantage estimate.
        """
        seats, values, done = self._by_step("seats", "values", "done")
        returns = seat_returns(seats, values, self._rewards(seats), done, self.beyond, gae_lambda)
        return torch.from_numpy(returns).flatten(0, 1).to(self.seats.device)

    def transitions(self) -> tuple[Batch, Batch]:
        """Each decision, and the same seat's next one, for learning from single steps.

        The first batch has that seat's `reward` in between, and `final` where its game ended
        first. A decision is left out if the batch stops before either.
        """
        seats, done = self._by_step("seats", "done")
        found = seat_successors(seats, self._rewards(seats), done)
        following, rewards = (torch.from_numpy(a).flatten().to(self.seats.device) for a in found)
        rows = (following >= 0).nonzero()[:, 0]
        before = self[rows]
        before.reward, before.final = rewards[rows], following[rows] == rows
        return before, self[following[rows]]

    def _by_step(self, *names: str) -> list[Array]:
        if "beyond" not in vars(self):
            raise KozyriError("this needs a whole batch, as games.play gives it, and not a part")
        shape = len(self) // len(self.beyond), len(self.beyond)
        columns = (getattr(self, name).detach().unflatten(0, shape) for name in names)
        return [column.cpu().contiguous().numpy() for column in columns]

    def _rewards(self, seats: Array) -> Array:
        """A user may have changed any column, and compiled code checks no bounds."""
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

    seats, values, rewards and the result: (steps, games, players), with the mover's first.
    done: (steps, games). beyond: (games, players), by seat number.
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
    """The row of the mover's next decision, and its reward until then.

    That is the row itself if the game ends first, and -1 if the batch does.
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
