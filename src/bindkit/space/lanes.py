"""A Numba type for one vector of labels, so that running sums stay in registers.

LLVM maps these operations onto whatever the processor has (AVX-512, AVX2, NEON). Loads and stores take a
C-contiguous array and an index into its flattened form, and do not check bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 32
# Callers leave out an intrinsic's first parameter, which no type checker can be told.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _compare(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
    greater = builder.fcmp_ordered if isinstance(lanes.dtype, types.Float) else builder.icmp_signed
    return greater(">", left, right)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *arguments), align=1)

    return (Lanes(array.dtype)(array, types.int64), generate) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, array, *arguments[:2]), align=1)

    return (types.void(array, types.int64, Lanes(array.dtype)), generate) if array.layout == "C" else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Starts bringing into the cache what a later `load` will want."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_pointer(context, builder, array, *arguments), cgutils.voidptr_t)
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # For reading, into every level, and as data.
        form = ir.FunctionType(ir.VoidType(), [address.type, *(hint.type for hint in hints)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], form), [address, *hints])

    return types.void(array, types.int64), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), None)
        first = builder.insert_element(empty, arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))

    return Lanes(value)(value), generate


@intrinsic
def convert(_: Any, lanes: Any, number_class: Any) -> Any:
    """To a wider integer, from integer to float, or from float to integer (towards zero)."""
    target = Lanes(number_class.instance_type)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(target.dtype, types.Float):
            cast = builder.sitofp
        else:
            cast = builder.fptosi if isinstance(lanes.dtype, types.Float) else builder.sext
        return cast(arguments[0], context.get_value_type(target))

    return target(lanes, number_class), generate


@intrinsic
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(_compare(builder, left, *arguments[:2]), *arguments[2:])

    return then(left, left, then, then), generate


@intrinsic
def greater_mask(_: Any, left: Any, right: Any) -> Any:
    """An integer whose bit `i` says whether lane `i` of `left` is the greater."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(_compare(builder, left, *arguments), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, left), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        name = "f" + instruction if isinstance(left.dtype, types.Float) else instruction
        return left(left, left), lambda context, builder, signature, pair: getattr(builder, name)(*pair)

    @overload(operation)
    def for_lanes(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, Lanes) else None


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")
