"""A hint to the processor's cache, for compiled code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LINE = 64  # bytes
_kernel: Callable[[Any], Callable[..., Any]] = intrinsic  # callers leave out its first argument


@_kernel
def prefetch(context: Any, values: Any) -> Any:
    """Begin to fetch an array that will soon be written."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        array = context.make_array(values)(context, builder, args[0])
        data = builder.bitcast(array.data, cgutils.voidptr_t)
        size = builder.mul(array.nitems, array.itemsize)
        options = [*map(cgutils.int32_t, (1, 3, 1))]  # for writing, into every level, as data
        kind = ir.FunctionType(ir.VoidType(), [data.type, *(each.type for each in options)])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(_LINE)) as (at, _):
            builder.call(fetch, [builder.gep(data, [at]), *options])

    return (types.none(values), generate) if values.is_c_contig else None
