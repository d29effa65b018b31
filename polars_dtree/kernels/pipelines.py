"""Changes to Numba's compiler. This is the only module that reaches into it.

Numba optimises and emits every function together with all that it calls, so a helper five
calls deep is compiled six times. Here a helper stays as plain LLVM IR, and is optimised only
as part of a kernel. That makes the first fit several times quicker.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen, compiler, compiler_machinery, typed_passes, untyped_passes

_UNUSED_PASSES = (
    # Kernels have no array expressions, closures, `with`, `raise` or constants to specialise on.
    typed_passes.NopythonRewrites,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.WithLifting,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    # It marks where each variable dies, and with no reference counts nothing happens there.
    typed_passes.IRLegalization,
)


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only shrink Numba's wordy code. The rest is done once it is all in one module."""
        module.data_layout = self._codegen._data_layout
        builder = llvm.create_pass_builder(self._codegen._tm, llvm.create_pipeline_tuning_options())
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, builder)


class _HelperLibrary(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Numba would store the function's environment in machine code, and there is none."""
        return SimpleNamespace(set_env=lambda *_: None)


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        # A private helper can drop the many fields of its tuples that it does not read.
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        # Unrolling doubles the time to compile, and the hot loops wait on memory, not on branches.
        tuning.loop_unrolling = tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _InferenceAllowingViews(typed_passes.NopythonTypeInference):
    """Without its runtime Numba refuses to return a slice, lest the array be freed meanwhile.

    Here every array belongs to the Python caller, and outlives the kernel.
    """

    _name = "polars_dtree_type_inference"

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx
        state.targetctx = context.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        finally:
            state.targetctx = context


class _Flags(compiler.Flags):
    """Numba compares flags at every call that it types, and would list their defaults to do so."""

    def __hash__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and self._values == other._values


class KernelCompiler(compiler.CompilerBase):
    _library: type = _KernelLibrary

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.state.flags = _Flags(self.state.flags)

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self._library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (_InferenceAllowingViews if step is typed_passes.NopythonTypeInference else step, name)
            for step, name in pipeline.passes
            if step not in _UNUSED_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


class HelperCompiler(KernelCompiler):
    _library = _HelperLibrary
