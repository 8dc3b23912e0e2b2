"""The functions that generated loops call, on one float or on lanes of them.

The C library's take one number at a time, and some branch on it. So exp and log are series here,
within a few units in the last place, which leave extreme arguments to the library. They are written
straight into LLVM's language, which takes Numba no time to compile. No lane affects another.
"""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from online_convex.compiled.lanes import WIDTH, Vector, as_wide, comparison
from theory.expressions.nodes import OPERATIONS

__all__ = ["absolute", "accumulate", "exp", "largest", "log", "log1p", "maximum", "minimum"]
__all__ += ["power", "quick_power", "select", "sign", "summed"]

# ln 2 in two parts, of which the first has so few bits that its multiples are exact.
_LN2_HIGH = math.ldexp(round(math.ldexp(math.log(2), 32)), -32)
_LN2_LOW = float(Decimal(2).ln() - Decimal(_LN2_HIGH))
_EXP_SERIES = [1 / math.factorial(k) for k in range(2, 14)]
_ATANH_SERIES = [2 / k for k in range(3, 23, 2)]
_ROUNDER = 1.5 * 2**52
"""Adding it leaves the nearest whole number in a float's last bits."""


def _instruction(build: Callable[..., Any]) -> Callable[..., "_Value"]:
    return lambda self, other: self.like(build(self.builder, self.ir, self.like(other).ir))


class _Value:
    """A value in LLVM's language, with arithmetic that writes instructions."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.ir, self.width = builder, value, getattr(value.type, "count", 0)

    def _of(self, element: Any) -> Any:
        return ir.VectorType(element, self.width) if self.width else element

    def like(self, value: Any) -> "_Value":
        if isinstance(value, int | float):
            kind = self._of(ir.DoubleType() if isinstance(value, float) else ir.IntType(64))
            value = kind([value] * self.width if self.width else value)
        return value if isinstance(value, _Value) else _Value(self.builder, value)

    __add__, __sub__ = _instruction(ir.IRBuilder.fadd), _instruction(ir.IRBuilder.fsub)
    __mul__, __truediv__ = _instruction(ir.IRBuilder.fmul), _instruction(ir.IRBuilder.fdiv)
    __lt__, __gt__ = _instruction(comparison("<")), _instruction(comparison(">"))
    __and__, __or__ = _instruction(ir.IRBuilder.and_), _instruction(ir.IRBuilder.or_)
    __lshift__, __rshift__ = _instruction(ir.IRBuilder.shl), _instruction(ir.IRBuilder.ashr)
    differs = _instruction(comparison("!="))
    plus, minus = _instruction(ir.IRBuilder.add), _instruction(ir.IRBuilder.sub)

    def call(self, name: str, *others: Any) -> "_Value":
        values = [self.ir, *(self.like(other).ir for other in others)]
        kind = ir.FunctionType(self.ir.type, [self.ir.type] * len(values))
        full_name = f"llvm.{name}.v{self.width}f64" if self.width else f"llvm.{name}.f64"
        function = cgutils.get_or_insert_function(self.builder.module, kind, full_name)
        return self.like(self.builder.call(function, values))

    def fused(self, factor: Any, term: Any) -> "_Value":
        return self.call("fmuladd", factor, term)

    def bits(self) -> "_Value":
        return self.like(self.builder.bitcast(self.ir, self._of(ir.IntType(64))))

    def floats(self, convert: Callable[..., Any] = ir.IRBuilder.bitcast) -> "_Value":
        return self.like(convert(self.builder, self.ir, self._of(ir.DoubleType())))

    def choose(self, a: Any, b: Any) -> "_Value":
        return self.like(self.builder.select(self.ir, self.like(a).ir, self.like(b).ir))

    def or_else(self, usual: "_Value", slow: Callable[[], "_Value"]) -> "_Value":
        """This value where the argument is usual. `slow` runs only if some lane's is not."""
        builder, before, flags = self.builder, self.builder.block, ir.IntType(self.width or 1)
        unusual = builder.icmp_signed("!=", builder.bitcast(usual.ir, flags), flags(-1))
        with builder.if_then(unusual, likely=False):
            mended, inside = usual.choose(self, slow()), builder.block
        either = builder.phi(self.ir.type)
        either.add_incoming(self.ir, before)
        either.add_incoming(mended.ir, inside)
        return self.like(either)


def _polynomial(coefficients: Sequence[float], v: _Value) -> _Value:
    """By Estrin's scheme, in which few operations wait for each other."""
    terms = [v.like(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [high.fused(v, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, v = pairs + terms[2 * len(pairs) :], v * v
    return terms[0]


def _usual_exp(v: _Value) -> _Value:
    shifted = v.fused(1 / math.log(2), _ROUNDER)
    twos = shifted - _ROUNDER
    rest = twos.fused(-_LN2_LOW, twos.fused(-_LN2_HIGH, v))
    scale = (shifted.bits().plus(1023) << 52).floats()
    return (rest * rest).fused(_polynomial(_EXP_SERIES, rest), rest).fused(scale, scale)


def _usual_log(v: _Value) -> _Value:
    count = v.bits().minus(v.like(math.sqrt(0.5)).bits()) >> 52
    twos, rest = count.floats(ir.IRBuilder.sitofp), v.bits().minus(count << 52).floats()
    ratio = (rest - 1.0) / (rest + 1.0)
    square = ratio * ratio
    lead = ratio.fused(2.0, twos * _LN2_LOW)
    return twos.fused(_LN2_HIGH, (ratio * square).fused(_polynomial(_ATANH_SERIES, square), lead))


def _is_usual(v: _Value) -> _Value:
    return (v > 1e-300) & (v < 1e300)


def _exp(v: _Value) -> _Value:
    return _usual_exp(v).or_else(v.call("fabs") < 700.0, lambda: v.call("exp"))


def _log(v: _Value) -> _Value:
    return _usual_log(v).or_else(_is_usual(v), lambda: v.call("log"))


def _log1p(v: _Value) -> _Value:
    rounded = v + 1.0
    return _log(rounded) + (v - (rounded - 1.0)) / rounded


def _power(base: _Value, raised: _Value) -> _Value:
    """The library's, which is exact where it can be: 2³ is not just under 8."""
    return base.call("pow", raised)


def _quick_power(base: _Value, raised: _Value) -> _Value:
    """For a scalar of runs side by side, whose whole round would wait on the library."""
    if not base.width:
        return _power(base, raised)
    logarithm = raised * _usual_log(base)
    usual = _is_usual(base) & (logarithm.call("fabs") < 100.0)
    return _usual_exp(logarithm).or_else(usual, lambda: _power(base, raised))


def _maximum(a: _Value, b: _Value) -> _Value:
    """NaN if either is. The inner choice is one instruction, which gives b for any NaN."""
    return a.differs(a).choose(math.nan, (a > b).choose(a, b))


def _elementwise(build: Callable[..., _Value], *elements: Any) -> Any:
    def define(*operands: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return build(*(_Value(builder, value) for value in values)).ir

        kinds = (as_wide(element, operands) for element in elements)
        return as_wide(types.float64, operands)(*kinds), generate

    by_arity = (
        lambda _, a: define(a),
        lambda _, a, b: define(a, b),
        lambda _, a, b, c: define(a, b, c),
    )
    return intrinsic(by_arity[len(elements) - 1])


def _across(fold: Callable[[_Value, _Value], _Value]) -> Any:
    """One float from eight lanes, always in the same order."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (value,) = values
        for half in (4, 2, 1):
            picks = (ir.VectorType(ir.IntType(32), half)([*range(s, s + half)]) for s in (0, half))
            value = fold(
                *(_Value(builder, builder.shuffle_vector(value, value, p)) for p in picks)
            ).ir
        return builder.extract_element(value, ir.IntType(32)(0))

    return intrinsic(lambda _, v: (types.float64(Vector(types.float64, WIDTH)), generate))


def _accumulate(total: _Value, term: _Value) -> _Value:
    """A sum of single floats may be taken in any order. `fastmath` would rearrange the rule too."""
    flags = () if total.width else ("reassoc", "nsz")
    return total.like(total.builder.fadd(total.ir, term.ir, flags=flags))


_ONE, _TWO = [types.float64], [types.float64] * 2
exp, log, log1p = (_elementwise(build, *_ONE) for build in (_exp, _log, _log1p))
absolute = _elementwise(lambda v: v.call("fabs"), *_ONE)
sign = _elementwise(lambda v: (v > 0.0).choose(1.0, (v < 0.0).choose(-1.0, v)), *_ONE)
power, maximum, accumulate = (_elementwise(f, *_TWO) for f in (_power, _maximum, _accumulate))
quick_power = _elementwise(_quick_power, *_TWO)
minimum = _elementwise(lambda a, b: a.differs(a).choose(math.nan, (a < b).choose(a, b)), *_TWO)
select = _elementwise(_Value.choose, types.boolean, *_TWO)
summed, largest = _across(_Value.__add__), _across(_maximum)

# Every other function of one number in the table of operations is LLVM's of the same name.
for _name in (found.library for found in OPERATIONS.values() if found.arguments == "a"):
    if _name not in ("", "abs", *__all__):
        globals()[_name] = _elementwise(lambda v, name=_name: v.call(name), *_ONE)
        __all__ += [_name]
