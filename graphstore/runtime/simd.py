"""SIMD (single instruction, multiple data) operations for numba kernels.

A vector is sixteen floats, its lanes, that a kernel treats as one value and LLVM keeps in whatever vector registers the
processor has. numba vectorises loops by itself, but it cannot hold a tile of sums in registers across a loop, as a fast
matrix product needs. In a kernel, `+`, `-`, `*`, `/`, `max` and `min` work on two vectors lane by lane.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from graphstore.columns import Array

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)


def aligned(size: int, dtype: type = np.float32) -> Array:
    """Return an array of zeros that starts on a cache line."""
    padded: Array = np.zeros(size + LANES, dtype)
    start = -padded.ctypes.data % 64 // padded.itemsize
    return padded[start : start + size]


class _VectorType(types.Type):  # type: ignore[misc]
    """This is numba's type for a vector."""


_vector = _VectorType("Vector")
register_model(_VectorType)(partial(models.PrimitiveModel, be_type=_VECTOR))


def _on_values(signature: Any, emit: Callable[..., Any]) -> Any:
    """Define an intrinsic whose code is written by `emit(builder, *arguments)`."""
    return signature, lambda context, builder, _, arguments: emit(builder, *arguments)


def _on_element(signature: Any, element_type: Any, emit: Callable[..., Any]) -> Any:
    """Define an intrinsic of (array, index, …) whose code is written by `emit(builder, address, …)`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, index, *others = arguments
        first = context.make_array(signature.args[0])(context, builder, array).data
        return emit(builder, builder.bitcast(builder.gep(first, [index]), element_type.as_pointer()), *others)

    return signature, generate


def _call_llvm(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def _emit_splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


def _emit_store(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, address, align=4)


def _emit_prefetch(to_write: int, builder: Any, address: Any) -> None:
    _call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(to_write), _INT(3), _INT(1))


def _emit_fma(builder: Any, *vectors: Any) -> Any:
    return _call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", _VECTOR, *vectors)


def _emit_sum(builder: Any, vector: Any) -> Any:
    total = _call_llvm(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType(), ir.FloatType()(0), vector)
    total.fastmath.add("reassoc")
    return total


def _reader(result: Any, element_type: Any, emit: Callable[[Any, Any], Any]) -> Any:
    """Return an intrinsic that takes an array and an index."""
    return intrinsic(lambda _, array, index: _on_element(result(array, types.intp), element_type, emit))


def _overload_by_lane(operation: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    by_lane = intrinsic(lambda _, a, b: _on_values(_vector(a, b), emit))
    overload(operation)(lambda a, b: (lambda a, b: by_lane(a, b)) if a == b == _vector else None)


load = _reader(_vector, _VECTOR, partial(ir.IRBuilder.load, align=4))
"""load(array, i) returns sixteen floats from index i of a flat array. Bounds are not checked."""
load_one = _reader(_vector, ir.FloatType(), lambda builder, address: _emit_splat(builder, builder.load(address)))
"""load_one(array, i) returns the float at index i in every lane."""
prefetch = _reader(types.void, ir.IntType(8), partial(_emit_prefetch, 0))
"""prefetch(array, i) starts to load index i into the cache, counted as if the array were flat. It need not exist."""
prefetch_to_write = _reader(types.void, ir.IntType(8), partial(_emit_prefetch, 1))
store = intrinsic(lambda _, array, i, value: _on_element(types.void(array, types.intp, _vector), _VECTOR, _emit_store))
"""store(array, i, vector) writes sixteen floats from index i of a flat array. Bounds are not checked."""
splat = intrinsic(lambda _, value: _on_values(_vector(types.float32), _emit_splat))
"""splat(x) returns x in every lane."""
fma = intrinsic(lambda _, a, b, c: _on_values(_vector(_vector, _vector, _vector), _emit_fma))
"""fma(a, b, c) returns a·b + c."""
vsum = intrinsic(lambda _, value: _on_values(types.float32(_vector), _emit_sum))
"""vsum(vector) returns the sum of the lanes."""

_overload_by_lane(operator.add, ir.IRBuilder.fadd)
_overload_by_lane(operator.sub, ir.IRBuilder.fsub)
_overload_by_lane(operator.mul, ir.IRBuilder.fmul)
_overload_by_lane(operator.truediv, ir.IRBuilder.fdiv)
_overload_by_lane(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_overload_by_lane(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
