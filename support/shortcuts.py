"""The commonest library calls of kernels, as instructions.

Numba has each of them as a function of its own, which it compiles for every mix of types.
"""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, compiler_machinery, errors, ir, ir_utils
from numba.core.typing import npydecl
from numba.extending import intrinsic
from numba.np import arrayobj


def _extreme(better: Callable[[Any, Any], bool]) -> Any:
    def extreme(context: Any, first: Any, second: Any) -> Any:
        kind = context.unify_types(first, second)

        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            compare = context.get_function(better, types.boolean(kind, kind))
            return builder.select(compare(builder, args[::-1]), args[1], args[0])

        return (kind(kind, kind), generate) if isinstance(kind, types.Number) else None

    return intrinsic(extreme)


def _integer(context: Any, value: Any) -> Any:
    kind = value if isinstance(value, types.Integer) else types.intp
    return kind(value), lambda context, builder, _, args: context.cast(builder, *args, value, kind)


def _allocation(zeroed: bool) -> Any:
    def allocate(context: Any, shape: Any, dtype: Any) -> Any:
        def generate(context: Any, builder: Any, typed: Any, args: Any) -> Any:
            array = _new_array(context, builder, typed, args)
            if zeroed:
                cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)
            return array._getvalue()

        return _array_type(shape, dtype)(shape, dtype), generate

    return intrinsic(allocate)


def _full(context: Any, shape: Any, value: Any, dtype: Any) -> Any:
    def generate(context: Any, builder: Any, typed: Any, args: Any) -> Any:
        array = _new_array(context, builder, typed, args)
        element = context.cast(builder, args[1], value, kind.dtype)
        with cgutils.for_range(builder, array.nitems) as loop:
            context.pack_value(builder, kind.dtype, element, builder.gep(array.data, [loop.index]))
        return array._getvalue()

    kind = _array_type(shape, dtype)
    return kind(shape, value, dtype), generate


def _array_type(shape: Any, dtype: Any) -> Any:
    return types.Array(npydecl.parse_dtype(dtype), npydecl.parse_shape(shape), "C")


def _new_array(context: Any, builder: Any, typed: Any, args: Any) -> Any:
    sides = arrayobj._parse_empty_args(context, builder, typed, args)
    return arrayobj._empty_nd_impl(context, builder, *sides)


# By the function and its number of arguments.
_SHORTCUTS = {
    (min, 2): _extreme(operator.lt),
    (max, 2): _extreme(operator.gt),
    (int, 1): intrinsic(_integer),
    (np.empty, 2): _allocation(zeroed=False),
    (np.zeros, 2): _allocation(zeroed=True),
    (np.full, 3): intrinsic(_full),
}


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class TakeShortcuts(compiler_machinery.FunctionPass):
    _name = "kozyri_shortcuts"

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        assignments = [a for block in code.blocks.values() for a in block.find_insts(ir.Assign)]
        sources = {a.target.name: a for a in assignments}
        for call in (a.value for a in assignments if getattr(a.value, "op", None) == "call"):
            if call.kws or call.vararg or not call.func.is_temp:
                continue
            with contextlib.suppress(errors.ConstantInferenceError, KeyError):
                shortcut = _SHORTCUTS[code.infer_constant(call.func), len(call.args)]
                sources[call.func.name].value = ir.Global("shortcut", shortcut, call.loc)
        code._definitions = ir_utils.build_definitions(code.blocks)
        return True
