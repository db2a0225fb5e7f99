"""Compiling a kernel and all that it calls as one piece.

Numba optimises each function, makes machine code of it and wraps it for Python, and does it all
again inside each caller. Here a function is only translated, to a `_Part`. The rest is done once,
for the `_Whole` of a kernel that Python calls. That takes a third of the time.
"""
# mypy: disable-error-code="attr-defined, no-untyped-call, no-any-return"

import copy
import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

from llvmlite import binding as llvm
from numba import config, types
from numba.core import codegen, compiler, registry, typed_passes, typing, untyped_passes
from numba.core.compiler_machinery import PassManager
from numba.core.environment import Environment

from .shortcuts import TakeShortcuts


class Kernel(registry.CPUDispatcher):
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        super().__init__(function, {}, {"nopython": True, **options})
        self._parts: dict[tuple[Any, ...], Any] = {}
        self._compiler._compile_core = self._whole

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba asks this about a call from compiled code."""
        parameters, args = self._compiler.fold_argument_types(args, kws)
        args, name = tuple(map(_general, args)), self.py_func.__name__
        template = typing.make_concrete_template(name, name, [self._part(args).signature])
        return template, parameters, args, {}

    def get_overload(self, sig: Any) -> Any:
        return self._parts[tuple(sig)].fndesc

    def _part(self, args: tuple[Any, ...]) -> Any:
        if args not in self._parts:
            flags: Any = _Flags()
            self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            library = _Part(self.targetctx.codegen(), self.py_func.__qualname__)
            contexts = _with_memory(self.typingctx), self.targetctx
            part = self._parts[args] = compiler.compile_extra(
                *contexts, self.py_func, args, None, flags, {}, library, _Pipeline
            )
            self.targetctx.insert_user_function(part.fndesc, part.fndesc, library.with_callees())
        return self._parts[args]

    def _whole(self, args: Any, _: object) -> Any:
        part = self._part(tuple(args))
        context, function = part.target_context, copy.copy(part.fndesc)
        # The wrapper keeps constants there. A cached caller would put back the part's empty one.
        function.env_name += ".whole"
        constants = Environment.from_fndesc(function)
        library = _Whole(context.codegen(), function.llvm_cpython_wrapper_name)
        library.enable_object_caching()
        with context.push_code_library(library):
            context.create_cpython_wrapper(library, function, constants, part.call_helper, True)
        for needed in part.library.with_callees():
            library.add_linking_library(needed)
        entry = context.get_executable(library, function, constants)
        return part._replace(
            library=library, fndesc=function, environment=constants, entry_point=entry
        )


def _general(kind: Any) -> Any:
    """Or each constant argument, and each width of integer, would need a version of its own."""
    kind = types.unliteral(kind)
    return types.int64 if kind in types.signed_domain else kind


@functools.cache
def _with_memory(context: Any) -> Any:
    """A typing context that knows what an operator on numbers gives, once it has worked it out."""
    resolve, remembering = context.resolve_function_type, copy.copy(context)
    recall = functools.cache(lambda function, args: resolve(function, args, {}))

    def resolve_or_recall(function: Any, args: Any, kws: Any) -> Any:
        plain = not kws and all(isinstance(kind, types.Number | types.Boolean) for kind in args)
        known = plain and getattr(function, "__module__", None) == "_operator"
        return recall(function, tuple(args)) if known else resolve(function, args, kws)

    remembering.resolve_function_type = resolve_or_recall
    return remembering


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout


class _Part(_Library):
    def finalize(self) -> None:
        self._finalized = True

    def with_callees(self) -> list[Any]:
        """Each comes after all its callers, since the linker drops what is not yet called."""
        return [*dict.fromkeys(reversed([self, *self._linking_libraries]))][::-1]


class _Whole(_Library):
    """It is named after its one public function."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            mangled = function.name.startswith("_ZN") and not function.is_declaration
            if mangled and function.name != self.name:
                # LLVM may change a private function's arguments, so no other may have its name.
                function.name, function.linkage = f"{function.name}.{self.name}", "internal"
        tuning = llvm.create_pipeline_tuning_options(speed_level=config.OPT)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        tuning.loop_unrolling = False  # our loops are short, and measure no faster for it
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class _Flags(compiler.Flags):
    """Numba compares the flags at each operator that it types."""

    def values(self) -> dict[str, Any]:
        return _default_flags() | self._values


_default_flags = functools.cache(lambda: compiler.Flags().values())


class _Pipeline(compiler.CompilerBase):
    """Numba's passes, less those for what no kernel has: `with`, array arithmetic, `literally`."""

    def define_pipelines(self) -> list[Any]:
        nested = any(isinstance(c, CodeType) for c in self.state.func_id.code.co_consts)
        passes = PassManager("kozyri")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            *([untyped_passes.InlineClosureLikes] if nested else []),
            untyped_passes.GenericRewrites,
            TakeShortcuts,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            *([typed_passes.IRLegalization] if self.state.flags.nrt else []),  # it frees arrays
            typed_passes.AnnotateTypes,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]
