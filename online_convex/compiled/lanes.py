"""Numba types for several floats in the lanes of a vector register.

The lanes hold the same value of different runs, or eight coordinates of one run. With such a type
in place of float64, the same generated source does many times the work in little more time.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

WIDTH = 8


class Vector(types.Type):
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"{width} x {element}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if types.unliteral(other) == self.element else None


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = ir.IntType(1) if kind.element == types.boolean else ir.DoubleType()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def _spread(builder: Any, value: Any, width: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, width)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), width)(None))


@lower_cast(types.Float, Vector)
@lower_cast(types.Boolean, Vector)
def _broadcast(context: Any, builder: Any, source: Any, target: Vector, value: Any) -> Any:
    return _spread(builder, value, target.width)


def as_wide(element: Any, operands: Any) -> Any:
    """The element's type, in as many lanes as any of the operands has."""
    widths = [operand.width for operand in operands if isinstance(operand, Vector)]
    return Vector(element, widths[0]) if widths else element


def _operator(function: Any, build: Callable[..., Any], result: Any, *elements: Any) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            if not any(isinstance(argument, Vector) for argument in arguments):
                return None
            return as_wide(result, arguments)(*(as_wide(kind, arguments) for kind in elements))

    lower = lower_builtin(function, *[Vector] * len(elements))
    lower(lambda _, builder, __, values: build(builder, *values))


@cache
def comparison(symbol: str) -> Callable[..., Any]:
    compare = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, a, b: compare(builder, symbol, a, b)


_FLOAT, _FLAG = types.float64, types.boolean
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operator(getattr(operator, _name), getattr(ir.IRBuilder, _instruction), _FLOAT, _FLOAT, _FLOAT)
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _operator(getattr(operator, _name), comparison(_symbol), _FLAG, _FLOAT, _FLOAT)
_operator(operator.and_, ir.IRBuilder.and_, _FLAG, _FLAG, _FLAG)
_operator(operator.or_, ir.IRBuilder.or_, _FLAG, _FLAG, _FLAG)
_operator(operator.not_, ir.IRBuilder.not_, _FLAG, _FLAG)


@intrinsic(prefer_literal=True)
def packed(context: Any, array: Any, width: Any) -> Any:
    """A view of a C-ordered array in which so many floats along the last axis are one element."""
    count = width.literal_value
    result = types.Array(Vector(_FLOAT, count), array.ndim, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(result)(context, builder)
        *outer, last = cgutils.unpack_tuple(builder, source.shape)
        strides = cgutils.unpack_tuple(builder, source.strides)
        context.populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=[*outer, builder.udiv(last, last.type(count))],
            strides=[*strides[:-1], last.type(8 * count)],
            itemsize=8 * count,
            meminfo=None,
        )
        return view._getvalue()

    return result(array, width), generate


@intrinsic
def existing(context: Any, dimension: Any, group: Any) -> Any:
    """Which of this group's eight coordinates exist: all of them, but in the last group."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (d, j), byte = arguments, ir.IntType(WIDTH)
        missing = builder.trunc(builder.and_(builder.neg(d), d.type(WIDTH - 1)), byte)
        is_last = builder.icmp_signed(
            "==", j, builder.sdiv(builder.sub(d, d.type(1)), d.type(WIDTH))
        )
        bits = builder.select(is_last, builder.lshr(byte(-1), missing), byte(-1))
        return builder.bitcast(bits, ir.VectorType(ir.IntType(1), WIDTH))

    return Vector(_FLAG, WIDTH)(types.int64, types.int64), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _prefetch(builder: Any, address: Any) -> None:
    hints = map(cgutils.int32_t, (0, 3, 1))  # To read, to keep, as data.
    _call(
        builder,
        "llvm.prefetch.p0",
        ir.VoidType(),
        builder.bitcast(address, cgutils.voidptr_t),
        *hints,
    )


@intrinsic
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element of the flattened array into the cache. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _prefetch(builder, _address(context, builder, array, *arguments))

    return types.void(array, types.int64), generate


@intrinsic
def one(context: Any, array: Any, index: Any, soon: Any) -> Any:
    """An element of a flattened array. As `eight` does, it starts to fetch the one at `soon`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        elements, place, ahead = arguments
        _prefetch(builder, _address(context, builder, array, elements, ahead))
        return builder.load(_address(context, builder, array, elements, place))

    return _FLOAT(array, types.int64, types.int64), generate


@intrinsic
def eight(context: Any, array: Any, index: Any, live: Any, soon: Any) -> Any:
    """Eight elements of a flattened array, from an index on. Those not `live` are not read.

    It also starts to fetch the element at `soon`, unless that is None. Spread over a pass, such
    requests keep the memory busy, where a burst of them would only wait.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        elements, first, mask, ahead = arguments
        if soon != types.none:
            _prefetch(builder, _address(context, builder, array, elements, ahead))
        floats = ir.VectorType(ir.DoubleType(), WIDTH)
        address = _address(context, builder, array, elements, first)
        values = builder.bitcast(address, floats.as_pointer()), cgutils.int32_t(8), mask
        return _call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", floats, *values, floats(None))

    return Vector(_FLOAT, WIDTH)(array, types.int64, live, soon), generate
