"""Matrix products that skip the zeros of their left side, in compiled code.

Most inputs of a network are 0, and so are most results of a ReLU and most of their gradients.
Adding up only the rows of weights that the others select beats a dense product on a CPU, and a
row's result does not depend on its batch. Nothing here checks its arguments.

The right side is kept in *blocks* of columns, as float32 or as `BFLOAT16`. With the latter, the
left side is rounded too, and the sums stay float32.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .jit import jit
from .vectors import (
    HAS_BFLOAT16,
    LANES,
    NARROW,
    WIDE,
    WORD,
    as_cell,
    as_float,
    gather_narrow,
    gather_wide,
    nonzero_lanes,
    transpose_square,
)

__all__ = [
    "BFLOAT16",
    "HAS_BFLOAT16",
    "add_outer_products",
    "aligned",
    "blank_blocks",
    "padded",
    "pick",
    "product",
    "scratch",
    "transpose",
    "write",
]

Array: TypeAlias = NDArray[Any]

BFLOAT16 = np.uint16  # for a CPU that `HAS_BFLOAT16`
_ROWS = 256  # that go through one part of a block together
_CACHED = 2**15  # bytes of such a part, so that it stays in the first cache


def padded(columns: int) -> int:
    return columns + -columns % NARROW


def aligned(*shape: int, dtype: type = np.float32) -> Array:
    """Zeros that start on a cache line, or each load would touch two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def blank_blocks(rows: int, columns: int, dtype: type = np.float32) -> Array:
    """Room for the right side of a product: (blocks, rows, columns of each)."""
    width = NARROW if padded(columns) % WIDE else WIDE
    return aligned(padded(columns) // width, rows, width, dtype=dtype)


def scratch(widest: int) -> Array:
    """The `bits` that a product needs, for a left side of at most so many columns."""
    return np.empty((_ROWS, widest // WORD + 1), np.int64)


@jit
def product(x: Array, blocks: Array, plus: Array, out: Array, relu: bool, bits: Array) -> None:
    """Write `x @ matrix + plus`, through a ReLU if asked.

    `plus` has one row, or one for each. It and `out` are `padded`.
    """
    _, size, width = blocks.shape
    words, step = -(-size // WORD), _CACHED // (WORD * width * blocks.itemsize)
    for first in range(0, len(x), _ROWS):
        rows, results = x[first : first + _ROWS], out[first : first + _ROWS]
        added = plus if len(plus) == 1 else plus[first : first + _ROWS]
        _note_nonzeros(rows, size, bits)
        for number in range(len(blocks)):
            for word in range(0, words, step):
                block, start = blocks[number], results if word else added
                floor = np.float32(0 if relu and word + step >= words else -np.inf)
                for row in range(len(rows)):
                    at = row, number * width, word, min(word + step, words)
                    if width == WIDE:
                        gather_wide(rows, bits, block, start, results, at, floor)
                    else:
                        gather_narrow(rows, bits, block, start, results, at, floor)


@jit
def write(matrix: Array, blocks: Array) -> None:
    """Copy a matrix into blocks."""
    width = blocks.shape[2]
    for row in range(len(matrix)):
        for number in range(len(blocks)):
            source, target = matrix[row][number * width : (number + 1) * width], blocks[number, row]
            for column in range(len(source)):
                target[column] = as_cell(source[column], target)


@jit
def transpose(x: Array, out: Array) -> None:
    """Write as much of `x.T` as fits in `out`."""
    rows, columns = min(len(x), out.shape[1]), min(len(out), x.shape[1])
    square_rows, square_columns = rows - rows % LANES, columns - columns % LANES
    for row in range(0, square_rows, LANES):
        for column in range(0, square_columns, LANES):
            transpose_square(x, out, row, column)
    for row in range(rows):
        for column in range(square_columns if row < square_rows else 0, columns):
            out[column, row] = x[row, column]


@jit
def add_outer_products(
    x: Array, y: Array, sums: Array, columns: Array, blocks: Array, bits: Array
) -> None:
    """Add `x.T @ y` to `sums`. `columns` is room for `x.T`, and `blocks` for `y`."""
    transpose(x, columns[: len(sums)])
    write(y, blocks)
    product(columns[: len(sums)], blocks, sums, sums, False, bits)


@jit
def pick(source: Array, rows: Array, out: Array) -> None:
    """Copy these rows of float32 or of `BFLOAT16` to the start of `out`."""
    for at, row in enumerate(rows):
        cells, values = source[row], out[at]
        for column in range(len(cells)):
            values[column] = as_float(cells[column])


@jit
def _note_nonzeros(x: Array, size: int, bits: Array) -> None:
    """Set a bit for each of the first `size` columns that is not 0."""
    for row in range(len(x)):
        for word in range(size // WORD):
            found = 0
            for lane in range(0, WORD, LANES):
                found |= nonzero_lanes(x, row, word * WORD + lane) << lane
            bits[row, word] = found
        found, whole = 0, size - size % LANES
        for column in range(size - size % WORD, whole, LANES):
            found |= nonzero_lanes(x, row, column) << column % WORD
        for column in range(whole, size):
            found |= int(x[row, column] != 0) << column % WORD
        bits[row, size // WORD] = found
