"""The inner loops of `matrices`, in LLVM's vectors: Numba would not keep the sums in registers.

An *element* is a float32, or a bfloat16: the upper half of one, held as a uint16.
Callers leave out the first argument of each function.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..support.jit import cpu_features

HAS_BFLOAT16 = "+avx512bf16" in cpu_features()
LANES, WORD = 16, 64  # values in a vector, and bits in a set
STEP, WIDEST = (
    32,
    128 if "+avx512f" in cpu_features() else 96,
)  # columns whose sums fit in registers

_FLOAT, _HALF, _BITS, _INDEX = ir.FloatType(), ir.IntType(16), ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(_FLOAT, LANES)
_kernel: Callable[[Any], Callable[..., Any]] = intrinsic

# One cheap instruction pairs up two rows of 32 elements, but only four neighbours of each eight.
_PAIRED = [[column for column in range(2 * LANES) if column // 4 % 2 == odd] for odd in (0, 1)]


@_kernel
def as_element(context: Any, value: Any, elements: Any) -> Any:
    """A float32 as the array `elements` would hold it."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return args[0] if elements.dtype == types.float32 else _halved(builder, args[0])

    return elements.dtype(types.float32, elements), generate


@_kernel
def nonzero_lanes(context: Any, x: Any, row: Any, column: Any) -> Any:
    """The set of the 16 columns from this one on that are not 0."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = load(builder, _address(context, builder, x, *args))
        flags = builder.fcmp_unordered("!=", values, VECTOR(None))
        return builder.zext(builder.bitcast(flags, _HALF), _INDEX)

    return (types.int64(x, types.intp, types.intp), generate) if x.is_c_contig else None


@_kernel
def transpose_tile(context: Any, x: Any, out: Any, row: Any, column: Any) -> Any:
    """Write the 16 by 16 values of `x` from this place on to the mirrored place of `out`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        source, target, top, left = args
        lines = [
            load(builder, _address(context, builder, x, source, builder.add(top, _INDEX(i)), left))
            for i in range(LANES)
        ]
        for _ in range(4):  # Four perfect shuffles swap the four bits of row and column.
            lines = [
                _shuffled(builder, lines[i], lines[i + 8], _zipped(range(half, half + 8), LANES))
                for i in range(8)
                for half in (0, 8)
            ]
        for i, line in enumerate(lines):
            place = builder.add(left, _INDEX(i)), top
            kept = line if out.dtype == types.float32 else _halved(builder, line)
            store(builder, kept, _address(context, builder, out, target, *place))

    typed = types.none(x, out, types.intp, types.intp)
    return (typed, generate) if x.is_c_contig and out.is_c_contig else None


@_kernel
def row_product(
    context: Any, x: Any, bits: Any, panel: Any, start: Any, out: Any, at: Any, floor: Any
) -> Any:
    """Compute one panel's columns of one row of a product, from that row's nonzero values.

    `at` is the row, the panel's first column, and a range of words in the row's `bits`. Those
    columns of `out` become `start` plus `x[row, i] * panel[i]` for each i in those words, and at
    least `floor`. A `start` of one row serves all rows.
    """
    paired = panel.dtype == types.uint16

    def generate_for(width: int, context: Any, builder: Any, args: Any) -> None:
        row, column, first, stop = cgutils.unpack_tuple(builder, args[5])
        many = _shape(context, builder, start, args[3])[0]
        own = builder.select(builder.icmp_signed(">", many, _INDEX(1)), row, _INDEX(0))
        source = _address(context, builder, start, args[3], own, column)
        vectors = [load(builder, source, lane) for lane in range(0, width, LANES)]
        vectors = _regrouped(builder, vectors, _PAIRED) if paired else vectors
        sums = [cgutils.alloca_once_value(builder, vector) for vector in vectors]

        with cgutils.for_range(builder, stop, first) as loop:
            offset = builder.mul(loop.index, _INDEX(WORD))
            found = builder.load(_address(context, builder, bits, args[1], row, loop.index))
            scales = _address(context, builder, x, args[0], row, offset)
            rows = _address(context, builder, panel, args[2], offset, _INDEX(0))
            (_add_pairs if paired else _add_singly)(builder, found, scales, rows, sums)

        vectors = [builder.load(held) for held in sums]
        if paired:
            order = [[*_PAIRED[0], *_PAIRED[1]].index(column) for column in range(2 * LANES)]
            vectors = _regrouped(builder, vectors, [order[:LANES], order[LANES:]])
        least = spread(builder, args[6])
        target = _address(context, builder, out, args[4], row, column)
        for index, total in enumerate(vectors):
            kept = builder.select(builder.fcmp_ordered("<", total, least), least, total)
            store(builder, kept, target, index * LANES)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        columns = _shape(context, builder, panel, args[2])[1]
        for width in range(STEP, WIDEST + 1, STEP):
            with builder.if_then(builder.icmp_signed("==", columns, _INDEX(width))):
                generate_for(width, context, builder, args)

    typed = types.none(x, bits, panel, start, out, at, types.float32)
    return (typed, generate) if all(a.is_c_contig for a in (x, panel, start, out)) else None


def _add_singly(builder: Any, bits: Any, scales: Any, rows: Any, sums: list[Any]) -> None:
    left = cgutils.alloca_once_value(builder, bits)
    with cgutils.for_range(builder, builder.ctpop(bits)):
        index = _pop(builder, left)
        scale = spread(builder, builder.load(builder.gep(scales, [index])))
        row = builder.gep(rows, [builder.mul(index, _INDEX(len(sums) * LANES))])
        for number, held in enumerate(sums):
            term = builder.fmul(scale, load(builder, row, number * LANES), flags=["contract"])
            builder.store(builder.fadd(builder.load(held), term, flags=["contract"]), held)


def _add_pairs(builder: Any, bits: Any, scales: Any, rows: Any, sums: list[Any]) -> None:
    """The bfloat16 instruction adds two terms at once. An odd one out is paired with a zero."""
    elements, pairs = ir.VectorType(_HALF, 2 * LANES), ir.VectorType(_BITS, LANES)
    kind = ir.FunctionType(VECTOR, [VECTOR, pairs, pairs])
    dot = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512bf16.dpbf16ps.512")

    def add(*indices: Any) -> None:
        halves = [_halved(builder, builder.load(builder.gep(scales, [i]))) for i in indices]
        scale = builder.zext(halves[0], _BITS)
        for half in halves[1:]:
            scale = builder.or_(scale, builder.shl(builder.zext(half, _BITS), _BITS(16)))
        starts = [builder.gep(rows, [builder.mul(i, _INDEX(len(sums) * LANES))]) for i in indices]
        for number in range(0, len(sums), 2):
            loaded = [load(builder, start, number * LANES, elements) for start in starts]
            for held, columns in zip(sums[number:], _PAIRED, strict=False):
                both = _shuffled(builder, loaded[0], loaded[-1], _zipped(columns, 2 * LANES))
                terms = spread(builder, scale), builder.bitcast(both, pairs)
                builder.store(builder.call(dot, [builder.load(held), *terms]), held)

    left, terms = cgutils.alloca_once_value(builder, bits), builder.ctpop(bits)
    with cgutils.for_range(builder, builder.lshr(terms, _INDEX(1))):
        add(_pop(builder, left), _pop(builder, left))
    with builder.if_then(builder.trunc(terms, ir.IntType(1))):
        add(_pop(builder, left))


def _pop(builder: Any, held: Any) -> Any:
    bits = builder.load(held)
    builder.store(builder.and_(bits, builder.sub(bits, _INDEX(1))), held)
    return builder.cttz(bits, cgutils.true_bit)


def _halved(builder: Any, value: Any) -> Any:
    """One float32, or a vector of them, rounded to bfloat16."""
    bits, half = (ir.VectorType(k, LANES) if value.type == VECTOR else k for k in (_BITS, _HALF))
    rounded = builder.add(builder.bitcast(value, bits), bits(1 << 15))
    return builder.trunc(builder.lshr(rounded, bits(16)), half)


def _array(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array)


def _shape(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return cgutils.unpack_tuple(builder, _array(context, builder, kind, array).shape)


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any) -> Any:
    matrix = _array(context, builder, kind, array)
    return cgutils.get_item_pointer(context, builder, kind, matrix, [row, column])


def load(builder: Any, address: Any, offset: int = 0, kind: Any = VECTOR) -> Any:
    address = builder.gep(address, [_INDEX(offset)])
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def store(builder: Any, vector: Any, address: Any, offset: int = 0) -> None:
    address = builder.gep(address, [_INDEX(offset)])
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), 1)


def _shuffled(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_BITS, len(order))(list(order)))


def _zipped(lanes: Sequence[int], size: int) -> list[int]:
    """The order that takes these lanes from two vectors of this size in turn."""
    return [lane + second for lane in lanes for second in (0, size)]


def _regrouped(builder: Any, vectors: list[Any], orders: Sequence[Sequence[int]]) -> list[Any]:
    twos = zip(vectors[::2], vectors[1::2], strict=True)
    return [_shuffled(builder, *two, order) for two in twos for order in orders]


def spread(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _BITS(0))
    return _shuffled(builder, one, one, [0] * LANES)
