"""Between a set of cards and a *plane*: 36 neighbouring values of an array, one for each card.

Each way is a few vector instructions, where a loop over a set's cards would mispredict its end.
The array must be contiguous, and hold float32, int8 or bool.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .cards import CARDS, TAKE
from .jit import jit

_SET, _FLAGS = ir.IntType(CARDS), ir.VectorType(ir.IntType(1), CARDS)

# Callers leave out the first argument.
_reader: Callable[[Any], Callable[[Any, int], int]] = intrinsic
_writer: Callable[[Any], Callable[[Any, int, int], None]] = intrinsic


@_reader
def read_plane(typing_context: Any, values: Any, start: Any) -> Any:
    """The set of cards whose value is not zero."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        plane = builder.load(_address(context, builder, values, *args), align=1)
        compare = builder.fcmp_unordered if values.dtype == types.float32 else builder.icmp_signed
        flags = compare("!=", plane, plane.type(None))
        return builder.zext(builder.bitcast(flags, _SET), ir.IntType(64))

    return (types.int64(values, types.intp), generate) if values.is_c_contig else None


@_writer
def write_plane(typing_context: Any, values: Any, start: Any, cards: Any) -> Any:
    """Write 1 for each card of a set, and 0 for the others."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, values, *args[:2])
        flags = builder.bitcast(builder.trunc(args[2], _SET), _FLAGS)
        convert = builder.uitofp if values.dtype == types.float32 else builder.zext
        builder.store(convert(flags, address.type.pointee), address, align=1)

    return (types.none(values, types.intp, types.int64), generate) if values.is_c_contig else None


@jit
def read_mask(mask: Any) -> int:
    """The set of actions that a mask allows."""
    return read_plane(mask, 0) | int(mask[TAKE] != 0) << TAKE


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    plane = ir.VectorType(context.get_data_type(array_type.dtype), CARDS)
    return builder.bitcast(first, plane.as_pointer())
