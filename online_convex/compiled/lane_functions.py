"""The functions that generated loops call, for eight runs at once.

The C library's take one number at a time, so exp and log are series here. They are within a few
units in the last place, and leave extreme arguments to the library. No lane affects another.
"""

import math
from decimal import Decimal
from typing import Any

import numba
import numpy as np

from online_convex.compiled import helpers
from online_convex.compiled.cache import jit
from online_convex.compiled.lanes import (
    WIDTH,
    accumulate,
    cos,
    every,
    exponent,
    floor,
    fused,
    packed,
    select,
    sin,
    slow_exp,
    slow_log,
    slow_power,
    sqrt,
    tanh,
    two_to,
)
from online_convex.rows import Array

__all__ = ["accumulate", "cos", "exp", "floor", "log", "log1p", "maximum", "minimum", "packed"]
__all__ += ["power", "project", "select", "sign", "sin", "sqrt", "tanh"]

_inline = numba.njit(
    error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)

# ln 2 in two parts, of which the first has so few bits that its multiples are exact.
_LN2_HIGH = math.ldexp(round(math.ldexp(math.log(2), 32)), -32)
_LN2_LOW = float(Decimal(2).ln() - Decimal(_LN2_HIGH))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 0, -2))


@_inline
def _polynomial(coefficients: Any, v: Any) -> Any:
    total = 0.0
    for coefficient in coefficients:
        total = fused(total, v, coefficient)
    return total


@_inline
def exp(v: Any) -> Any:
    usual = abs(v) < 700.0
    twos = floor(fused(v, 1 / math.log(2), 0.5))
    rest = fused(twos, -_LN2_LOW, fused(twos, -_LN2_HIGH, v))
    value = _polynomial(_EXP_SERIES, rest) * two_to(twos)
    return value if every(usual) else select(usual, value, slow_exp(v))


@_inline
def log(v: Any) -> Any:
    usual = (v > 1e-300) & (v < 1e300)
    twos = exponent(v * math.sqrt(2))
    rest = v * two_to(0.0 - twos)
    ratio = (rest - 1.0) / (rest + 1.0)
    small = fused(ratio, _polynomial(_ATANH_SERIES, ratio * ratio), twos * _LN2_LOW)
    value = fused(twos, _LN2_HIGH, small)
    return value if every(usual) else select(usual, value, slow_log(v))


@_inline
def log1p(v: Any) -> Any:
    rounded = 1.0 + v
    return log(rounded) + (v - (rounded - 1.0)) / rounded


@_inline
def power(base: Any, raised: Any) -> Any:
    logarithm = raised * log(base)
    usual, value = abs(logarithm) < 100.0, exp(logarithm)
    return value if every(usual) else select(usual, value, slow_power(base, raised))


@_inline
def maximum(a: Any, b: Any) -> Any:
    return select((a > b) | (a != a), a, b)


@_inline
def minimum(a: Any, b: Any) -> Any:
    return select((a < b) | (a != a), a, b)


@_inline
def sign(v: Any) -> Any:
    return select(v > 0.0, 1.0, select(v < 0.0, -1.0, v))


@jit
def project(x: Array, domain: int, radius: float, metric: Array) -> None:
    """Project each run's column of x in turn."""
    point, weights = np.empty(len(x)), np.empty(len(metric))
    for lane in range(WIDTH):
        for j in range(len(x)):
            point[j] = x[j, lane]
        for j in range(len(metric)):
            weights[j] = metric[j, lane]
        helpers.project(point, domain, radius, weights)
        for j in range(len(x)):
            x[j, lane] = point[j]
