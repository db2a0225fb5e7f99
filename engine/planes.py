"""Between a set of cards and a *plane*: 36 neighbouring values of an array, one for each card.

Each way is a few vector instructions, where a loop over a set's cards would mispredict its end.
The array must be contiguous, and hold float32, int8 or bool.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..support.jit import jit
from .cards import TAKE

# First card and width. A vector of 36 makes LLVM abort on an x86 CPU without AVX-512.
_PIECES = (0, 32), (32, 4)
_SET = ir.IntType(64)

# Callers leave out the first argument.
_reader: Callable[[Any], Callable[[Any, int], int]] = intrinsic
_writer: Callable[[Any], Callable[[Any, int, int], None]] = intrinsic


@_reader
def read_plane(typing_context: Any, values: Any, start: Any) -> Any:
    """The set of cards whose value is not zero."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        compare = builder.fcmp_unordered if values.dtype == types.float32 else builder.icmp_signed
        cards = _SET(0)
        for first, width, address in _pieces(context, builder, values, *args):
            piece = builder.load(address, align=1)
            bits = builder.bitcast(compare("!=", piece, piece.type(None)), ir.IntType(width))
            cards = builder.or_(cards, builder.shl(builder.zext(bits, _SET), first))
        return cards

    return (types.int64(values, types.intp), generate) if values.is_c_contig else None


@_writer
def write_plane(typing_context: Any, values: Any, start: Any, cards: Any) -> Any:
    """Write 1 for each card of a set, and 0 for the others."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        convert = builder.uitofp if values.dtype == types.float32 else builder.zext
        for first, width, address in _pieces(context, builder, values, *args[:2]):
            bits = builder.trunc(builder.lshr(args[2], first), ir.IntType(width))
            flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), width))
            builder.store(convert(flags, address.type.pointee), address, align=1)

    return (types.none(values, types.intp, types.int64), generate) if values.is_c_contig else None


@jit
def read_mask(mask: Any) -> int:
    """The set of actions that a mask allows."""
    return read_plane(mask, 0) | int(mask[TAKE] != 0) << TAKE


def _pieces(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    """The first card, width and address of each vector of a plane."""
    plane = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    for first, width in _PIECES:
        vector = ir.VectorType(context.get_data_type(array_type.dtype), width)
        address = builder.bitcast(builder.gep(plane, [_SET(first)]), vector.as_pointer())
        yield _SET(first), width, address
