"""Products of a sparse left side and a dense right side. Matrices are contiguous float32.

The right side is *packed* into panels of columns, (panels, rows, columns of each), as float32 or
as `BFLOAT16`. With the latter, the left side is rounded too, and the sums stay float32. A result
is *padded*: it has the columns of whole panels, and can be the left side of the next product.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..support.jit import jit
from .rows import clear
from .simd import LANES, STEP, WIDEST, WORD, as_element, nonzero_lanes, row_product, transpose_tile

Array: TypeAlias = NDArray[Any]

FLOAT32, BFLOAT16 = np.dtype(np.float32), np.dtype(np.uint16)  # the latter needs `HAS_BFLOAT16`
_LINE = 64  # bytes in a cache line
_ROWS = 256  # rows of the left side that go through one part of a panel together
_CACHED = 2**15  # bytes of such a part, so that it stays in the first cache


@jit
def pack(matrix: Array, dtype: Any) -> Array:
    """The panels of a matrix (rows, columns), as `FLOAT32` or `BFLOAT16`."""
    panels = _blank_panels(matrix.shape[0], matrix.shape[1], dtype)
    _fill(panels, matrix)
    return panels


@jit
def pack_transposed(matrix: Array, dtype: Any) -> Array:
    """`pack(matrix.T)`, for weights as torch lays them out."""
    panels = _blank_panels(matrix.shape[1], matrix.shape[0], dtype)
    width = panels.shape[2]
    for number in range(len(panels)):
        _transpose(matrix[number * width : (number + 1) * width], panels[number])
    return panels


@jit
def padded(matrix: Array, panels: Array) -> Array:
    """A matrix (rows, columns), with zeros added up to the columns of these panels."""
    width = len(panels) * panels.shape[2]
    if matrix.shape[1] == width:
        return matrix
    out = np.empty((1, len(matrix), width), np.float32)
    clear(out)
    _fill(out, matrix)
    return out[0]  # type: ignore[no-any-return]


@jit
def matmul(x: Array, panels: Array, plus: Array, relu: bool) -> Array:
    """`x @ matrix + plus`, through a ReLU if asked, as (rows, padded columns).

    `x` is (rows, at least the matrix's rows), and `plus` is (1 or rows, columns).
    """
    out = np.empty((len(x), len(panels) * panels.shape[2]), np.float32)
    start = padded(plus, panels)
    _multiply(x, panels, start, out, relu, _nonzero_sets(len(x), panels.shape[1]))
    return out


@jit
def transposed_matmul(x: Array, y: Array, dtype: Any) -> Array:
    """`x.T @ y` for `x` (rows, m) and `y` (rows, n), as (m, n padded)."""
    panels = _blank_panels(_ROWS, y.shape[1], dtype)
    sums = np.empty((x.shape[1], len(panels) * panels.shape[2]), np.float32)
    clear(sums)
    columns = np.empty((x.shape[1], _ROWS + LANES), np.float32)  # 256 would share cache sets
    nonzeros = _nonzero_sets(len(columns), _ROWS)
    for first in range(0, len(x), _ROWS):
        if first + _ROWS > len(x):
            clear(columns)
        _transpose(x[first : first + _ROWS], columns)
        _fill(panels, y[first : first + _ROWS])
        _multiply(columns, panels, sums, sums, False, nonzeros)
    return sums


@jit
def transposed(x: Array) -> Array:
    out = np.empty((x.shape[1], x.shape[0]), np.float32)
    _transpose(x, out)
    return out


@jit
def _blank_panels(rows: int, columns: int, dtype: Any) -> Array:
    """Panels of zeros. They start on a cache line, or each load would touch two lines."""
    width = -(-columns // STEP) * STEP
    if width > WIDEST:
        width = WIDEST if width % WIDEST == 0 else 64
    number = -(-columns // width)
    size = number * rows * width
    room = np.empty(size + _LINE, dtype)
    clear(room)
    start = (_LINE - np.int64(room.ctypes.data) % _LINE) // room.itemsize
    return room[start : start + size].reshape(number, rows, width)


@jit
def _nonzero_sets(rows: int, columns: int) -> Array:
    """Room for a bit for each value in a block of rows: (rows of a block, words)."""
    return np.empty((min(rows, _ROWS), columns // WORD + 1), np.int64)


@jit
def _multiply(
    x: Array, panels: Array, plus: Array, out: Array, relu: bool, nonzeros: Array
) -> None:
    _, size, width = panels.shape
    words, step = -(-size // WORD), max(_CACHED // (WORD * width * panels.itemsize), 1)
    for first in range(0, len(x), _ROWS):
        rows, results = x[first : first + _ROWS], out[first : first + _ROWS]
        added = plus if len(plus) == 1 else plus[first : first + _ROWS]
        _note_nonzeros(rows, size, nonzeros)
        for number in range(len(panels)):
            for word in range(0, words, step):
                panel, start = panels[number], results if word else added
                floor = np.float32(0 if relu and word + step >= words else -np.inf)
                for row in range(len(rows)):
                    at = row, number * width, word, min(word + step, words)
                    row_product(rows, nonzeros, panel, start, results, at, floor)


@jit
def _fill(panels: Array, matrix: Array) -> None:
    """Copy a matrix into its panels."""
    width = panels.shape[2]
    for row in range(len(matrix)):
        for number in range(len(panels)):
            source, target = matrix[row][number * width : (number + 1) * width], panels[number, row]
            for column in range(len(source)):
                target[column] = as_element(source[column], target)


@jit
def _transpose(x: Array, out: Array) -> None:
    rows, columns = x.shape
    tiled_rows, tiled_columns = rows - rows % LANES, columns - columns % LANES
    for row in range(0, tiled_rows, LANES):
        for column in range(0, tiled_columns, LANES):
            transpose_tile(x, out, row, column)
    for row in range(rows):
        for column in range(tiled_columns if row < tiled_rows else 0, columns):
            out[column, row] = as_element(x[row, column], out)


@jit
def _note_nonzeros(x: Array, size: int, nonzeros: Array) -> None:
    """Set a bit for each of the first `size` columns that is not 0."""
    for row in range(len(x)):
        for word in range(size // WORD):
            found = 0
            for lane in range(0, WORD, LANES):
                found |= nonzero_lanes(x, row, word * WORD + lane) << lane
            nonzeros[row, word] = found
        found, whole = 0, size - size % LANES
        for column in range(size - size % WORD, whole, LANES):
            found |= nonzero_lanes(x, row, column) << column % WORD
        for column in range(whole, size):
            found |= int(x[row, column] != 0) << column % WORD
        nonzeros[row, size // WORD] = found
