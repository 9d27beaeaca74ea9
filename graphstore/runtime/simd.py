"""Sixteen floats as one value in a kernel, which LLVM keeps in whatever vector registers the processor has.

numba vectorises loops by itself, but cannot hold a tile of sums in registers across one, as a fast product needs.
"""

import operator
from collections.abc import Callable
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


def aligned(size: int, kind: type = np.float32) -> Array:
    """Zeros that start on a cache line."""
    space: Array = np.zeros(size + LANES, kind)
    start = -space.ctypes.data % 64 // space.itemsize
    return space[start : start + size]


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), pointee.as_pointer())


def _spread(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


def _call(builder: Any, name: str, result: Any, arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _load(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _VECTOR), align=4)

    return _lanes(array, types.intp), build


def _load_one(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, builder.load(_address(context, builder, signature, arguments, ir.FloatType())))

    return _lanes(array, types.intp), build


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, _VECTOR), align=4)

    return types.void(array, types.intp, _lanes), build


def _prefetch(to_write: bool) -> Any:
    def hint(_: Any, array: Any, index: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            address = _address(context, builder, signature, arguments, ir.IntType(8))
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _INT(int(to_write)), _INT(3), _INT(1)])

        return types.void(array, types.intp), build

    return intrinsic(hint)


def _splat(_: Any, value: Any) -> Any:
    return _lanes(types.float32), lambda context, builder, signature, arguments: _spread(builder, arguments[0])


def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", _VECTOR, arguments)

    return _lanes(_lanes, _lanes, _lanes), build


def _total(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        summed = _call(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType(), [ir.FloatType()(0), *arguments])
        summed.fastmath.add("reassoc")
        return summed

    return types.float32(_lanes), build


def _binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def binary(_: Any, a: Any, b: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda context, builder, signature, arguments: emit(builder, *arguments)

    return intrinsic(binary)


def _define(operation: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    lanewise = _binary(emit)
    overload(operation)(lambda a, b: (lambda a, b: lanewise(a, b)) if a == b == _lanes else None)


load = intrinsic(_load)
"""load(array, i): sixteen floats from place i of a flat array, unchecked."""
load_one = intrinsic(_load_one)
"""load_one(array, i): the float at place i, in every lane."""
store = intrinsic(_store)
prefetch = _prefetch(to_write=False)
"""prefetch(array, i): start to load place i, counted as if the array were flat. It need not exist."""
prefetch_to_write = _prefetch(to_write=True)
splat = intrinsic(_splat)
fma = intrinsic(_fma)
"""fma(a, b, c): a·b + c."""
total = intrinsic(_total)
larger = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))

_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
