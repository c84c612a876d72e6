"""Numba decorators.

A *kernel* is called from Python; subroutines are called only from compiled code. All are serial and release
the GIL, so `threads.map_parallel` runs them concurrently. They allocate nothing, and are compiled without
reference counting, whose atomic updates would make threads contend for shared arrays.

Only this module, `jit_cache` and `jit_pipeline` use Numba's internals. `pyproject.toml` bounds Numba to the
versions that they are tested with.
"""

import contextlib
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from coldlink.utils.jit_cache import KernelCache
from coldlink.utils.jit_pipeline import KernelCompiler, SubroutineCompiler
from coldlink.utils.logging import log_info

_JIT_OPTIONS = frozendict(nogil=True, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and cache its machine code on disk."""
    dispatcher = numba.njit(function, pipeline_class=KernelCompiler, **_JIT_OPTIONS)
    with contextlib.suppress(RuntimeError):  # No directory is writable: compile in every process.
        dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def compile_slow_kernel[F: Callable[..., Any]](function: F) -> F:
    """As `compile_kernel`, and log a status line when the compilation starts."""
    dispatcher = compile_kernel(function)
    event.register("numba:compile", _CompilationLogger(dispatcher))
    return dispatcher


def compile_subroutine[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code calls."""
    return _compile_for_int64(function)


def compile_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a subroutine that LLVM always inlines, where passing its arrays costs more than its body."""
    return _compile_for_int64(function, forceinline=True)


def compile_macro[F: Callable[..., Any]](function: F) -> F:
    """Expand a function at each call site before type inference.

    Use it for a function that mostly calls others: Numba optimizes callees again at each level of nesting.
    """
    return cast(F, numba.njit(function, inline="always", **_JIT_OPTIONS))


def register_inline_functions(*functions: Callable[..., Any]) -> None:
    """Make plain Python functions callable from compiled code, so that their module need not import Numba."""
    for function in functions:
        register_jitable(forceinline=True, pipeline_class=SubroutineCompiler, **_JIT_OPTIONS)(function)


class _CompilationLogger(event.Listener):
    def __init__(self, dispatcher: object) -> None:
        self.dispatcher = dispatcher

    def on_start(self, compile_event: event.Event) -> None:
        if compile_event.data["dispatcher"] is self.dispatcher:
            log_info("Compiling for this machine, which takes up to a minute, once.")

    def on_end(self, compile_event: event.Event) -> None:
        pass


def _compile_for_int64[F: Callable[..., Any]](function: F, **options: bool) -> F:
    """Compile with integer arguments as int64, and not once more for each integer width and literal."""
    dispatcher = numba.njit(
        function, no_cpython_wrapper=True, pipeline_class=SubroutineCompiler, **options, **_JIT_OPTIONS
    )
    get_template = dispatcher.get_call_template

    def get_widened_template(argument_types: tuple[Any, ...], keywords: Any) -> Any:
        widened = [
            numba.int64 if isinstance(type_, numba.types.Integer) else type_ for type_ in argument_types
        ]
        return get_template(widened, keywords)

    dispatcher.get_call_template = get_widened_template
    return cast(F, dispatcher)
