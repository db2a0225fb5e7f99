"""Sets of cards, actions or seats as the bits of an int64, for compiled code."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic

from ..support.jit import jit
from .cards import RANKS

# Each of these compiles to one instruction. Callers leave out the first argument.
_instruction: Callable[[Any], Callable[[int], int]] = intrinsic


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
