"""The inner loops of `products`, in LLVM's vectors: Numba would not keep the sums in registers.

Each works on a *group* of rows at once, from `row` on. Past the last row, that one is repeated.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

GROUP = 4
_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
# Columns whose sums for a group fit in the registers.
BLOCK = (
    64
    if "+avx512f" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES)
    else 16
)
_INDEX = ir.IntType(64)
_kernel: Callable[[Any], Callable[..., Any]] = intrinsic  # callers leave out its first argument


@_kernel
def sixteen_bits(context: Any, x: Any, row: Any, at: Any) -> Any:
    """The set of the 16 columns from `at` on in which a row of the group is not 0."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        found = ir.IntType(16)(0)
        for address in _group(context, builder, x, args[0], args[1], args[2], 16):
            values = builder.load(address, align=4)
            flags = builder.fcmp_unordered("!=", values, values.type(None))
            found = builder.or_(found, builder.bitcast(flags, found.type))
        return builder.zext(found, _INDEX)

    return (types.int64(x, types.intp, types.intp), generate) if _are_plain(x) else None


@_kernel
def gather(
    context: Any,
    bits: Any,
    tile: Any,
    row: Any,
    x: Any,
    at: Any,
    y: Any,
    to: Any,
    start: Any,
    floor: Any,
) -> Any:
    """A block of y from column `to` on becomes `x[at + i] * tile[i]`, summed over the i in `bits`,
    plus that of `start`, and no less than `floor`.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        firsts = _group(context, builder, start, args[7], args[2], args[6], BLOCK)
        sums = [cgutils.alloca_once_value(builder, builder.load(a, align=4)) for a in firsts]
        with _each_term(context, builder, tile, x, args) as (scales, address):
            weights = builder.load(address, align=4)
            for scale, held in zip(scales, sums, strict=True):
                builder.store(_plus(builder, builder.load(held), scale, weights), held)
        least = _spread(builder, args[8])
        for held, address in zip(
            sums, _group(context, builder, y, args[5], args[2], args[6], BLOCK), strict=True
        ):
            total = builder.load(held)
            builder.store(
                builder.select(builder.fcmp_ordered("<", total, least), least, total), address, 4
            )

    typed = types.none(
        types.int64, tile, types.intp, x, types.intp, y, types.intp, start, types.float32
    )
    return (typed, generate) if _are_plain(tile, x, y, start) else None


@_kernel
def scatter(context: Any, bits: Any, tile: Any, row: Any, x: Any, at: Any, y: Any, to: Any) -> Any:
    """For each i in `bits`, add `x[at + i]` times a block of y from column `to` on to `tile[i]`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        terms = [
            builder.load(a, align=4)
            for a in _group(context, builder, y, args[5], args[2], args[6], BLOCK)
        ]
        with _each_term(context, builder, tile, x, args) as (scales, address):
            total = builder.load(address, align=4)
            for scale, term in zip(scales, terms, strict=True):
                total = _plus(builder, total, scale, term)
            builder.store(total, address, 4)

    typed = types.none(types.int64, tile, types.intp, x, types.intp, y, types.intp)
    return (typed, generate) if _are_plain(tile, x, y) else None


@contextlib.contextmanager
def _each_term(context: Any, builder: Any, tile: Any, x: Any, args: Any) -> Iterator[Any]:
    """A loop over the members of `bits`, with the group's values of x and a row of the tile."""
    rows = _group(context, builder, x, args[3], args[2], args[4], None)
    start = context.make_array(tile)(context, builder, args[1]).data
    start = builder.bitcast(start, ir.VectorType(ir.FloatType(), BLOCK).as_pointer())
    left = cgutils.alloca_once_value(builder, args[0])
    with cgutils.for_range(builder, builder.ctpop(args[0])):
        bits = builder.load(left)
        builder.store(builder.and_(bits, builder.sub(bits, _INDEX(1))), left)
        index = builder.cttz(bits, cgutils.true_bit)
        yield [builder.load(builder.gep(row, [index])) for row in rows], builder.gep(start, [index])


def _group(
    context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any, size: int | None
) -> list[Any]:
    """The address of a column in each row of the group, as of vectors of this size."""
    matrix = context.make_array(kind)(context, builder, array)
    rows, width = cgutils.unpack_tuple(builder, matrix.shape)
    last, found = builder.sub(rows, _INDEX(1)), []
    for offset in range(GROUP):
        at = builder.add(row, _INDEX(offset))
        at = builder.select(builder.icmp_signed("<", at, last), at, last)
        address = builder.gep(matrix.data, [builder.add(builder.mul(at, width), column)])
        found.append(
            builder.bitcast(address, ir.VectorType(ir.FloatType(), size).as_pointer())
            if size
            else address
        )
    return found


def _plus(builder: Any, total: Any, scale: Any, vector: Any) -> Any:
    term = builder.fmul(_spread(builder, scale), vector, flags=["contract"])
    return builder.fadd(total, term, flags=["contract"])


def _spread(builder: Any, value: Any) -> Any:
    lane = ir.IntType(32)
    one = builder.insert_element(ir.VectorType(value.type, BLOCK)(None), value, lane(0))
    return builder.shuffle_vector(one, one, ir.VectorType(lane, BLOCK)(None))


def _are_plain(*kinds: Any) -> bool:
    return all(kind.is_c_contig and kind.dtype == types.float32 for kind in kinds)
