"""Arrays whose memory is used again once nobody holds them, since fresh memory is slow."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Recycler:
    """A source of arrays with the shapes and types of those that it is given.

    An array is held as long as anything refers to its memory: a view, a slice or a tensor. Each is
    lent by itself, so a caller who keeps one does not use up the others.
    """

    def __init__(self, like: Iterable[NDArray[Any]]) -> None:
        # There are two of each, because `step = env.step(...)` holds one while the next is made.
        self._pairs = [[np.empty_like(array), np.empty_like(array)] for array in like]
        self._unheld = sys.getrefcount(self._pairs[0][0])

    def take(self) -> list[NDArray[Any]]:
        """Arrays that nobody else holds, with any content."""
        arrays, unheld, references = [], self._unheld, sys.getrefcount
        for pair in self._pairs:
            if references(pair[0]) > unheld:
                pair.reverse()
                if references(pair[0]) > unheld:
                    pair[0] = np.empty_like(pair[0])
            arrays.append(pair[0][...])  # A view, which the caller may reshape or lock.
        return arrays

    def __reduce__(self) -> tuple[Any, ...]:
        """An unpickled array may not own its memory, and its holders could not be counted."""
        return Recycler, ([pair[0] for pair in self._pairs],)
