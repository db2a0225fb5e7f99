"""Matrix products that skip the zeros of their left side, in compiled code.

Most inputs of a network are 0, and so are most results of a ReLU and most of their gradients.
Adding up only the rows of weights that the others select beats a dense product on a CPU, and a
row's result does not depend on its batch. Nothing here checks its arguments.

Widths are `padded`. A *tile* is 64 rows of a block of weights, and stays in the first cache.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .jit import jit
from .vectors import BLOCK, GROUP, gather, scatter, sixteen_bits

__all__ = [
    "GROUP",
    "add_outer_products",
    "aligned",
    "blank_blocks",
    "padded",
    "product",
    "scratch",
    "take",
    "write",
]

Array: TypeAlias = NDArray[Any]

_WORD = 64  # columns whose being 0 is noted in one integer
_ROWS = 32  # that go through a tile together


def padded(columns: int) -> int:
    return columns + -columns % BLOCK


def aligned(*shape: int) -> Array:
    """Zeros that start on a cache line, or each load would touch two."""
    room = np.zeros(math.prod(shape) + 16, np.float32)
    start = -room.ctypes.data // 4 % 16
    return room[start : start + len(room) - 16].reshape(shape)


def blank_blocks(rows: int, columns: int) -> Array:
    """Room for the right side of a product: (blocks, rows, BLOCK)."""
    return aligned(padded(columns) // BLOCK, rows, BLOCK)


def scratch(widest: int) -> Array:
    """The `bits` that a product needs, for a left side of at most so many columns."""
    return np.empty((_ROWS, widest // _WORD + 1), np.int64)


@jit
def product(x: Array, weights: Array, plus: Array, out: Array, relu: bool, bits: Array) -> None:
    """Write `x @ matrix + plus`, through a ReLU if asked. `plus` has one row, or one for each."""
    for first in range(0, len(x), _ROWS):
        stop, words = _note_nonzeros(x, first, weights.shape[1], bits)
        for block in range(len(weights)):
            for word in range(words):
                tile, start = weights[block, word * _WORD], out if word else plus
                floor = np.float32(0 if relu and word == words - 1 else -np.inf)
                for row in range(first, stop, GROUP):
                    found = bits[row - first, word]
                    gather(found, tile, row, x, word * _WORD, out, block * BLOCK, start, floor)


@jit
def add_outer_products(x: Array, y: Array, weights: Array, bits: Array) -> None:
    """Add `x.T @ y` to blocks of weights. The rows must make whole groups."""
    for first in range(0, len(x), _ROWS):
        stop, words = _note_nonzeros(x, first, weights.shape[1], bits)
        for block in range(len(weights)):
            for word in range(words):
                tile = weights[block, word * _WORD]
                for row in range(first, stop, GROUP):
                    scatter(bits[row - first, word], tile, row, x, word * _WORD, y, block * BLOCK)


@jit
def take(weights: Array, matrix: Array, scale: float) -> None:
    """Move blocks of weights into a matrix, times `scale`, and leave zeros."""
    for block in range(len(weights)):
        source, target = weights[block], matrix[:, block * BLOCK : (block + 1) * BLOCK]
        for row in range(target.shape[0]):
            for column in range(target.shape[1]):
                target[row, column], source[row, column] = scale * source[row, column], 0


@jit
def write(matrix: Array, weights: Array) -> None:
    """Copy a matrix into blocks."""
    for block in range(len(weights)):
        source, target = matrix[:, block * BLOCK : (block + 1) * BLOCK], weights[block]
        for row in range(source.shape[0]):
            for column in range(source.shape[1]):
                target[row, column] = source[row, column]


@jit
def _note_nonzeros(x: Array, first: int, size: int, bits: Array) -> tuple[int, int]:
    """Set a bit for each column that a group of the next rows uses.

    Returns where those rows stop, and the number of words.
    """
    stop, words = min(first + _ROWS, len(x)), -(-size // _WORD)
    for row in range(first, stop, GROUP):
        for word in range(words):
            found, at, left = 0, word * _WORD, min(size - word * _WORD, _WORD)
            for step in range(0, left - 15, 16):
                found |= sixteen_bits(x, row, at + step) << step
            tail = left % 16
            if tail:  # the last 16 overlap those before, if there are so many
                last = (
                    sixteen_bits(x, row, size - 16) >> 16 - tail if size > 16 else (1 << tail) - 1
                )
                found |= last << left - tail
            bits[row - first, word] = found
    return stop, words
