"""Operations on short contiguous rows of floats and bytes, in LLVM's vectors.

Numba would take their values one by one. Their lengths are multiples of `LANES`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..support.jit import inlined
from .simd import LANES, VECTOR, load, spread, store

_BYTES = ir.VectorType(ir.IntType(8), LANES)
_kernel: Callable[[Any], Callable[..., Any]] = intrinsic  # callers leave out its first argument


@_kernel
def clear(context: Any, values: Any) -> Any:
    """Fill an array of any shape with zeros."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        array = context.make_array(values)(context, builder, args[0])
        cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)

    return (types.none(values), generate) if values.is_c_contig else None


@_kernel
def record(context: Any, values: Any, start: Any, kind: Any, index: Any) -> Any:
    """`values[start:].view(kind)[index]`, without the cost of making the views."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = builder.gep(context.make_array(values)(context, builder, args[0]).data, [args[1]])
        return builder.gep(builder.bitcast(first, context.get_value_type(kind.dtype)), [args[3]])

    typed = kind.dtype(values, types.intp, kind, types.intp)
    return (typed, generate) if values.is_c_contig else None


@inlined
def store_bytes(values: NDArray[Any], scale: float, out: NDArray[Any]) -> None:
    """Fill `out` with scaled values, rounded towards 0."""
    for at in range(0, len(out), LANES):
        _store(values, out, at, np.float32(scale))


@inlined
def dot(values: NDArray[Any], small: NDArray[Any]) -> np.float32:
    """The dot product of floats (n,) with the first n of some bytes."""
    total = np.float32(0)
    for at in range(0, len(values), LANES):
        total += _dot(values, small, at, np.float32(0))
    return total


@inlined
def add_scaled(values: NDArray[Any], small: NDArray[Any], scale: float) -> None:
    """Add `scale` times the first n of some bytes to floats (n,)."""
    for at in range(0, len(values), LANES):
        _add(values, small, at, np.float32(scale))


def _operation(result: Any, body: Callable[..., Any]) -> Callable[..., Any]:
    """A function of contiguous floats, contiguous bytes, a place in both, and a scale."""

    @_kernel
    def operation(context: Any, values: Any, small: Any, at: Any, scale: Any) -> Any:
        def generate(context: Any, builder: Any, typed: Any, args: Any) -> Any:
            starts = (context.make_array(typed.args[i])(context, builder, args[i]) for i in (0, 1))
            return body(builder, *(builder.gep(s.data, [args[2]]) for s in starts), args[3])

        fits = values.is_c_contig and small.is_c_contig and values.dtype == types.float32
        return (result(values, small, types.intp, types.float32), generate) if fits else None

    return operation


def _storing(builder: Any, values: Any, small: Any, scale: Any) -> None:
    scaled = builder.fmul(load(builder, values), spread(builder, scale))
    whole = builder.fptosi(scaled, ir.VectorType(ir.IntType(32), LANES))
    store(builder, builder.trunc(whole, _BYTES), small)


def _dotting(builder: Any, values: Any, small: Any, _: Any) -> Any:
    terms = builder.fmul(load(builder, values), _widened(builder, small))
    for step in (4, 8, 1, 2):
        order = ir.VectorType(ir.IntType(32), LANES)([lane ^ step for lane in range(LANES)])
        terms = builder.fadd(terms, builder.shuffle_vector(terms, terms, order))
    return builder.extract_element(terms, ir.IntType(32)(0))


def _adding(builder: Any, values: Any, small: Any, scale: Any) -> None:
    terms = builder.fmul(_widened(builder, small), spread(builder, scale))
    store(builder, builder.fadd(load(builder, values), terms), values)


def _widened(builder: Any, small: Any) -> Any:
    return builder.sitofp(load(builder, small, kind=_BYTES), VECTOR)


_store, _add = _operation(types.none, _storing), _operation(types.none, _adding)
_dot = _operation(types.float32, _dotting)
