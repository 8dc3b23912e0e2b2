"""A Numba type for eight runs side by side, in the lanes of one vector register.

A round of one run is a chain of dependent operations, which leaves most of a core idle. With this
type in place of float64, the same generated source plays eight runs for little more.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

WIDTH = 8

_FLOATS, _INTEGERS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)


class _Vector(types.Type):
    def __init__(self, element: Any, machine: ir.Type) -> None:
        self.element, self.machine = element, machine
        super().__init__(f"{WIDTH} x {element}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if types.unliteral(other) == self.element else None


_lanes = _Vector(types.float64, _FLOATS)
_mask = _Vector(types.boolean, ir.VectorType(ir.IntType(1), WIDTH))


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, kind.machine)


@lower_cast(types.Float, _Vector)
@lower_cast(types.Boolean, _Vector)
def _broadcast(context: Any, builder: Any, source: Any, target: _Vector, value: Any) -> Any:
    one = builder.insert_element(target.machine(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _operator(function: Any, build: Callable[..., Any], result: Any, *operands: Any) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            return result(*operands) if operands[0] in arguments else None

    lower_builtin(function, *operands)(lambda _, builder, __, values: build(builder, *values))


def _function(build: Callable[..., Any], result: Any, *operands: Any) -> Any:
    def define(*arguments: Any) -> Any:
        return result(*operands), lambda _, builder, __, values: build(builder, *values)

    by_arity = (lambda _, a: define(), lambda _, a, b: define(), lambda _, a, b, c: define())
    return intrinsic(by_arity[len(operands) - 1])


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
        full_name = f"llvm.{name}.v{WIDTH}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), values)

    return call


def _comparison(symbol: str) -> Callable[..., Any]:
    compare = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, a, b: compare(builder, symbol, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operator(getattr(operator, _name), getattr(ir.IRBuilder, _instruction), _lanes, _lanes, _lanes)
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _operator(getattr(operator, _name), _comparison(_symbol), _mask, _lanes, _lanes)
_operator(operator.and_, ir.IRBuilder.and_, _mask, _mask, _mask)
_operator(operator.or_, ir.IRBuilder.or_, _mask, _mask, _mask)
_operator(operator.not_, ir.IRBuilder.not_, _mask, _mask)
_operator(abs, _llvm("fabs"), _lanes, _lanes)

select = _function(ir.IRBuilder.select, _lanes, _mask, _lanes, _lanes)
accumulate = _function(ir.IRBuilder.fadd, _lanes, _lanes, _lanes)
fused = _function(_llvm("fmuladd"), _lanes, _lanes, _lanes, _lanes)
sqrt, floor, sin, cos, tanh, slow_exp, slow_log = (
    _function(_llvm(name), _lanes, _lanes)
    for name in ("sqrt", "floor", "sin", "cos", "tanh", "exp", "log")
)
slow_power = _function(_llvm("pow"), _lanes, _lanes, _lanes)


def _every(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed(
        "==", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(-1)
    )


def _two_to(builder: Any, power: Any) -> Any:
    biased = builder.add(builder.fptosi(power, _INTEGERS), _INTEGERS([1023] * WIDTH))
    return builder.bitcast(builder.shl(biased, _INTEGERS([52] * WIDTH)), _FLOATS)


def _exponent(builder: Any, value: Any) -> Any:
    biased = builder.lshr(builder.bitcast(value, _INTEGERS), _INTEGERS([52] * WIDTH))
    return builder.sitofp(builder.sub(biased, _INTEGERS([1023] * WIDTH)), _FLOATS)


every = _function(_every, types.boolean, _mask)
two_to = _function(_two_to, _lanes, _lanes)
exponent = _function(_exponent, _lanes, _lanes)


@intrinsic
def packed(context: Any, array: Any) -> Any:
    """A view of a C-ordered array in which the last axis, of eight floats, is one element."""
    result = types.Array(_lanes, array.ndim - 1, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(result)(context, builder)
        context.populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=8 * WIDTH,
            meminfo=None,
        )
        return view._getvalue()

    return result(array), generate
