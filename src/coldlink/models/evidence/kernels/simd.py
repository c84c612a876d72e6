"""A vector of 16 float32 values as a Numba type, so that kernels can keep sums in SIMD registers.

Each lane is summed separately and in program order. Unlike with BLAS, the result of a row therefore never
depends on its position in a batch. Arrays must be contiguous float32, and an `offset` counts their elements.

An intrinsic takes Numba types, and returns its signature and a function that emits its LLVM instructions.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 16

type Vector = Any
"""The annotation of a `Float32x16` value, which exists only in compiled code."""

_LLVM_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_LLVM_INDEX = ir.IntType(32)
_FLOAT32_ALIGNMENT = 4
# For reading, into all cache levels, and as data.
_PREFETCH_OPTIONS = (0, 3, 1)


class Float32x16(types.Type):
    """The Numba type of a vector."""


_VECTOR = Float32x16("float32x16")
register_model(Float32x16)(lambda manager, type_: models.PrimitiveModel(manager, type_, _LLVM_VECTOR))


@intrinsic
def zeros(typing_context: Any) -> Any:
    """Return a vector of zeros."""
    return _VECTOR(), lambda *_: ir.Constant(_LLVM_VECTOR, None)


@intrinsic
def load(typing_context: Any, array: Any, offset: Any) -> Any:
    """Return `array.flat[offset : offset + WIDTH]`."""

    def emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, array, *arguments), align=_FLOAT32_ALIGNMENT)

    return _VECTOR(array, types.int64), emit_load


@intrinsic
def store(typing_context: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector` to `array.flat[offset : offset + WIDTH]`."""

    def emit_store(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _emit_pointer(context, builder, array, *arguments[:2])
        builder.store(arguments[2], pointer, align=_FLOAT32_ALIGNMENT)

    return types.void(array, types.int64, _VECTOR), emit_store


@intrinsic
def prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    """Start to load the cache line of `array.flat[offset]`. Any dtype and any offset is valid."""

    def emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _emit_pointer(context, builder, array, *arguments)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, *[_LLVM_INDEX] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, *map(_LLVM_INDEX, _PREFETCH_OPTIONS)])

    return types.void(array, types.int64), emit_prefetch


@intrinsic
def fma(typing_context: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend` for three vectors."""

    def emit_fma(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_call(builder, "fmuladd", *arguments)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), emit_fma


@intrinsic
def fma_scalar(typing_context: Any, scalar: Any, vector: Any, addend: Any) -> Any:
    """Return `scalar * vector + addend`, with `scalar` as float32."""

    def emit_fma(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first_lane = builder.insert_element(_LLVM_VECTOR(None), arguments[0], _LLVM_INDEX(0))
        broadcast = _emit_shuffle(builder, first_lane, [0] * WIDTH)
        return _emit_call(builder, "fmuladd", broadcast, *arguments[1:])

    return _VECTOR(types.float32, _VECTOR, _VECTOR), emit_fma


@intrinsic
def reduce_sum(typing_context: Any, vector: Any) -> Any:
    """Return the sum of all lanes, added pairwise."""

    def emit_sum(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for distance in (8, 4, 2, 1):
            swapped = _emit_shuffle(builder, sums, [lane ^ distance for lane in range(WIDTH)])
            sums = builder.fadd(sums, swapped)
        return builder.extract_element(sums, _LLVM_INDEX(0))

    return types.float32(_VECTOR), emit_sum


@intrinsic
def sqrt(typing_context: Any, vector: Any) -> Any:
    """Return the square root of each lane."""

    def emit_sqrt(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_call(builder, "sqrt", *arguments)

    return _VECTOR(_VECTOR), emit_sqrt


@intrinsic
def hardswish(typing_context: Any, vector: Any) -> Any:
    """Return `x * clip(x / 6 + 0.5, 0, 1)` for each lane x."""

    def emit_hardswish(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        gate = _emit_call(builder, "fmuladd", arguments[0], _make_constant(1 / 6), _make_constant(0.5))
        gate = _emit_clamp(builder, gate, ">", 0.0)
        gate = _emit_clamp(builder, gate, "<", 1.0)
        return builder.fmul(arguments[0], gate)

    return _VECTOR(_VECTOR), emit_hardswish


def _make_constant(value: float) -> Any:
    return _LLVM_VECTOR([value] * WIDTH)


def _emit_pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _LLVM_VECTOR.as_pointer())


def _emit_call(builder: Any, name: str, *vectors: Any) -> Any:
    """Emit a call of the lane-wise LLVM intrinsic `name`."""
    function_type = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, vectors)


def _emit_shuffle(builder: Any, vector: Any, source_lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_LLVM_INDEX, WIDTH), source_lanes)
    return builder.shuffle_vector(vector, vector, mask)


def _emit_clamp(builder: Any, vector: Any, comparison: str, limit: float) -> Any:
    """Emit code that replaces each lane with `limit` unless `lane <comparison> limit` holds."""
    limits = _make_constant(limit)
    return builder.select(builder.fcmp_ordered(comparison, vector, limits), vector, limits)
