"""Rows of decisions, as named tensors."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor

from ...engine.cards import CARDS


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
