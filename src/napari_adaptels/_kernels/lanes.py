"""Sixteen floats as one value, which LLVM keeps in the widest registers that the processor has.

Numba vectorises loops by itself, but would not keep a tile of sums in registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _Lanes("lanes")
_intrinsic: Any = intrinsic  # Kernels call one without its first parameter.


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """To the lanes in a contiguous array, the first argument, at a flat index, the second."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=4)

    return _lanes(array, types.intp), build


@_intrinsic
def store_above(_: Any, array: Any, index: Any, lanes: Any, floor: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, least = arguments[2], _in_every_lane(builder, arguments[3])
        values = builder.select(builder.fcmp_ordered(">", values, least), values, least)
        builder.store(values, _pointer(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _lanes, types.float32), build


@_intrinsic
def add_product(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(
            function, [_in_every_lane(builder, arguments[1]), arguments[2], arguments[0]]
        )

    return _lanes(_lanes, types.float32, _lanes), build
