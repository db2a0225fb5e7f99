"""Sets of cards, actions or seats as the bits of an int64, for compiled code.

In an array, a set of cards is a *plane*: 36 neighbouring values, one for each card. Such an array
must be contiguous, and hold float32, int8 or bool. A plane is read or written by a few vector
instructions, since the CPU would mispredict the end of a loop over the cards.

The functions that are written in LLVM's instructions are called without their first argument.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..support.jit import jit
from .cards import RANKS, TAKE

# A plane is split into two vectors, since one of 36 makes LLVM abort on x86 without AVX-512.
_PIECES = (0, 32), (32, 4)  # the first card and the width of each
_SET = ir.IntType(64)

_instruction: Callable[[Any], Callable[[int], int]] = intrinsic
_reader: Callable[[Any], Callable[[Any, int], int]] = intrinsic
_writer: Callable[[Any], Callable[[Any, int, int], None]] = intrinsic


@_instruction
def count(typing_context: Any, bits: Any) -> Any:
    """The number of members."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@_instruction
def lowest(typing_context: Any, bits: Any) -> Any:
    """The lowest member, or 64 if there is none."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


@_instruction
def highest(typing_context: Any, bits: Any) -> Any:
    """The highest member, or -1 if there is none."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        zeros = builder.ctlz(args[0], context.get_constant(types.boolean, False))
        return builder.sub(context.get_constant(types.int64, 63), zeros)

    return types.int64(types.int64), generate


@jit
def has(bits: int, member: int) -> bool:
    return (bits >> member) & 1 == 1


@jit
def nth(bits: int, index: int) -> int:
    """The member that has `index` members below it."""
    for _ in range(index):
        bits &= bits - 1
    return lowest(bits)


@jit
def whole_suit(suit: int) -> int:
    return ((1 << RANKS) - 1) << (RANKS * suit)


@jit
def pack(flags: Any) -> int:
    """The set of positions at which an array is not zero."""
    bits = 0
    for position in range(len(flags)):
        bits |= int(flags[position] != 0) << position
    return bits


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
