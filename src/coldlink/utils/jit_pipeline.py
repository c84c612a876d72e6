"""Numba compilation pipelines that optimize each kernel once.

Numba optimizes every function together with all that it calls, and generates machine code for it. So a nested
subroutine is processed again for each level above it, although only the kernel's copy ever runs.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler

_WRAPPER_PREFIX = "_ZN7cpython"


class _SubroutineLibrary(codegen.JITCodeLibrary):
    """LLVM IR that is only ever linked into a kernel."""

    @property
    def codegen(self) -> Any:
        """A stand-in that ignores the function's Python environment, which needs machine code to be set."""
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _KernelLibrary(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """Leave the wrapper that Python calls unoptimized. It is long, and only calls other functions."""
        for function in module.functions:
            if function.name.startswith(_WRAPPER_PREFIX):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        """Omit the first of Numba's two pipelines. It prunes reference counts, and kernels have none."""
        pass_manager, pass_builder = self._codegen._module_pass_manager()
        pass_manager.run(self._final_module, pass_builder)


class SubroutineCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _SubroutineLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
