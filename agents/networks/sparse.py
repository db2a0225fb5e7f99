"""The built-in `mlp` in compiled code, for search, which asks about a few positions at a time.

Most inputs are 0, and so are most results of a ReLU. Adding up only the weights of the others is
faster than a matrix product, costs the same in any batch, and gives the same result in any batch.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...engine.cards import ACTIONS
from ...engine.state import Array
from ...support.jit import jit, jit_allocating
from ..encodings import Encoded
from .network import ILLEGAL
from .traits import weigh

_BLOCK = 64  # units whose sums are held in registers together
_kernel: Callable[[Any], Callable[..., None]] = intrinsic  # callers leave out its first argument


class SparseMlp:
    """`layers` are the weights and biases of linear layers that have a ReLU between them."""

    def __init__(self, layers: list[tuple[Any, Any]], players: int) -> None:
        blocks = [_in_blocks(w.detach().numpy(), b.detach().numpy()) for w, b in layers]
        flat = np.concatenate([block.ravel() for block in blocks])
        room = np.empty(len(flat) + 16, np.float32)
        start = -room.ctypes.data // 4 % 16  # on a cache line, or each load would touch two
        self._weights = room[start : start + len(flat)]
        self._weights[:] = flat
        self._widths, self._players = np.array([len(bias) for _, bias in layers]), players

    def __call__(self, view: Encoded) -> tuple[Array, Array]:
        """Log-probabilities and values, in the slots of `view`."""
        return _run(
            self._weights, self._widths, self._players, view.inputs, view.traits, view.legal
        )


def _in_blocks(weight: Array, bias: Array) -> Array:
    """(blocks, inputs + 1, units of a block), with the bias as the weight of one more input."""
    rows = np.pad(np.vstack([weight.T, bias]), [(0, 0), (0, -len(bias) % _BLOCK)])
    return rows.reshape(len(rows), -1, _BLOCK).swapaxes(0, 1)


@jit_allocating
def _run(
    weights: Array, widths: Array, players: int, inputs: Array, traits: Array, legal: Array
) -> tuple[Array, Array]:
    x, size, start = inputs, inputs.shape[1], 0
    for width in widths:
        active, scales, counts = _positives(x, size)
        x = np.empty((len(x), width + -width % _BLOCK), np.float32)
        for first in range(0, width, _BLOCK):
            for row in range(len(x)):
                _add_rows(weights[start:], active[row], scales[row], counts[row], x[row, first:])
            start += (size + 1) * _BLOCK
        size = width

    logits, trait_weights = x[:, :ACTIONS].copy(), x[:, ACTIONS : size - players].copy()
    if trait_weights.shape[1]:
        logits += weigh(traits, legal, trait_weights)
    for row in range(len(x)):
        _log_softmax(logits[row], legal[row])
    return logits, x[:, size - players : size].copy()


@jit_allocating
def _positives(x: Array, size: int) -> tuple[Array, Array, Array]:
    """A ReLU, which leaves the encodings' inputs as they are: where it keeps what."""
    active, scales = (
        np.empty((len(x), size + 1), np.int32),
        np.empty((len(x), size + 1), np.float32),
    )
    counts = np.empty(len(x), np.int64)
    for row in range(len(x)):
        found = np.uint64(0)  # unsigned indexes need no check for counting from the end
        for index in range(np.uint64(size)):
            active[row, found], scales[row, found] = index * _BLOCK, x[row, index]
            found += np.uint64(x[row, index] > 0)
        active[row, found], scales[row, found], counts[row] = size * _BLOCK, 1, found + 1
    return active, scales, counts


@_kernel
def _add_rows(context: Any, weights: Any, starts: Any, scales: Any, count: Any, out: Any) -> Any:
    """`out[:_BLOCK]` becomes the sum of `scale * weights[start : start + _BLOCK]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        weights, starts, scales, out = (
            context.make_array(signature.args[i])(context, builder, args[i]).data
            for i in (0, 1, 2, 4)
        )
        vector, index = ir.VectorType(ir.FloatType(), _BLOCK), ir.IntType(32)
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, args[3]) as loop:
            start, scale = (builder.load(builder.gep(a, [loop.index])) for a in (starts, scales))
            address = builder.bitcast(builder.gep(weights, [start]), vector.as_pointer())
            one = builder.insert_element(vector(None), scale, index(0))
            spread = builder.shuffle_vector(one, one, ir.VectorType(index, _BLOCK)(None))
            product = builder.fmul(spread, builder.load(address, align=4), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        builder.store(builder.load(total), builder.bitcast(out, vector.as_pointer()), align=4)

    return types.none(weights, starts, scales, types.intp, out), generate


@jit
def _log_softmax(logits: Array, legal: Array) -> None:
    top, total = np.float32(ILLEGAL), np.float32(0)
    for slot in range(ACTIONS):
        logits[slot] = logits[slot] if legal[slot] else ILLEGAL
        top = max(top, logits[slot])
    for slot in range(ACTIONS):
        if legal[slot]:
            total += np.exp(logits[slot] - top)
    shift = top + np.log(total)
    for slot in range(ACTIONS):
        logits[slot] -= shift
