"""Closed intervals of real numbers. Every operation rounds outward, with Arb.

The ends are kept apart, since a ball cannot say that 1/t is never negative on [1, ∞). An infinite
end means that there is no bound: the number enclosed is always finite. A condition is an interval
too: [1, 1] if it surely holds, [0, 0] if it surely fails, and [0, 1] otherwise.
"""

from collections.abc import Callable
from decimal import ROUND_CEILING, Context
from fractions import Fraction

from flint import arb

_ZERO, INFINITY = arb(0), arb.pos_inf()


class Unproved(Exception):
    """A step of a certificate's argument fails, or cannot be decided. The message says which."""


class Interval:
    __slots__ = ("high", "low")

    def __init__(self, low: arb, high: arb) -> None:
        """From the lowest point of one ball to the highest of another."""
        self.low, self.high = low.lower(), high.upper()
        if not self.low <= self.high:
            raise Unproved("a value is not a number")

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Interval") -> "Interval":
        return Interval(self.low - other.high, self.high - other.low)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __mul__(self, other: "Interval") -> "Interval":
        a, b, c, d = self.low, self.high, other.low, other.high
        if a == b == _ZERO or c == d == _ZERO:
            return ZERO
        if a >= _ZERO:
            return Interval((a if c >= _ZERO else b) * c, (b if d > _ZERO else a) * d)
        if b <= _ZERO:
            return Interval((a if d > _ZERO else b) * d, (b if c >= _ZERO else a) * c)
        if c >= _ZERO or d <= _ZERO:
            return other * self
        return hull(Interval(a * d, a * c), Interval(b * c, b * d))

    def __abs__(self) -> "Interval":
        if self.low >= _ZERO:
            return self
        return -self if self.high <= _ZERO else Interval(_ZERO, max(-self.low, self.high))

    def within(self, other: "Interval") -> bool:
        return bool(other.low <= self.low and self.high <= other.high)

    @property
    def bounded(self) -> bool:
        return bool(self.low.is_finite() and self.high.is_finite())

    def __str__(self) -> str:
        return f"[{below(self)}, {above(self)}]"


def exactly(numerator: int, denominator: int = 1) -> Interval:
    ball = arb(numerator) / denominator
    return Interval(ball, ball)


def rational(number: Fraction) -> Interval:
    return exactly(number.numerator, number.denominator)


def rounds(first: int, last: int | None = None) -> Interval:
    """Every t from `first` to `last`, or from `first` on."""
    return Interval(arb(first), INFINITY if last is None else arb(last))


def between(low: Fraction | None, high: Fraction | None) -> Interval:
    """From one rational number to another. None is no bound."""
    return Interval(
        -INFINITY if low is None else rational(low).low,
        INFINITY if high is None else rational(high).high,
    )


def halves(a: Interval) -> tuple[Interval, Interval]:
    middle = ((a.low + a.high) / 2).mid()
    return Interval(a.low, middle), Interval(middle, a.high)


def widened(before: Interval, after: Interval) -> bool:
    """Whether a bounded interval has grown by more than rounding explains. It is only a hint."""
    low, high = float(before.low), float(before.high)
    allowed = 1.01 * (high - low) + 1e-12 * (abs(float(after.low)) + abs(float(after.high)))
    return high > low and float(after.high) - float(after.low) > allowed


ZERO, ONE, UNIT = exactly(0), exactly(1), rounds(0, 1)
ANYTHING = Interval(arb.neg_inf(), INFINITY)
PI = Interval(arb.pi(), arb.pi())


def hull(*parts: Interval) -> Interval:
    return Interval(min(part.low for part in parts), max(part.high for part in parts))


def maximum(a: Interval, b: Interval) -> Interval:
    return Interval(max(a.low, b.low), max(a.high, b.high))


def minimum(a: Interval, b: Interval) -> Interval:
    return Interval(min(a.low, b.low), min(a.high, b.high))


def increasing(function: Callable[[arb], arb]) -> Callable[[Interval], Interval]:
    return lambda a: Interval(function(a.low), function(a.high))


def on_ball(function: Callable[[arb], arb]) -> Callable[[Interval], Interval]:
    def apply(a: Interval) -> Interval:
        ball = function(a.low.union(a.high))
        return Interval(ball, ball)

    return apply


exp = increasing(arb.exp)


def log(a: Interval) -> Interval:
    if not a.low > _ZERO:
        raise Unproved("a logarithm's argument may not be positive")
    return Interval(a.low.log(), a.high.log() if a.high.is_finite() else INFINITY)


def sqrt(a: Interval) -> Interval:
    if not a.low >= _ZERO:
        raise Unproved("a root's argument may be negative")
    return Interval(a.low.sqrt(), a.high.sqrt() if a.high.is_finite() else INFINITY)


def reciprocal(a: Interval) -> Interval:
    if not (a.low > _ZERO or a.high < _ZERO):
        raise Unproved("a divisor may be zero")
    high, low = (1 / end if end.is_finite() else _ZERO for end in (a.low, a.high))
    return Interval(low, high)


def quotient(a: Interval, b: Interval) -> Interval:
    """Exact where it can be, so that t/3 has a known floor at t = 3."""
    if b.low == b.high and b.low > _ZERO:
        return Interval(a.low / b.low, a.high / b.low)
    return a * reciprocal(b)


def whole_power(exponent: int, base: Interval) -> Interval:
    if exponent < 0:
        return reciprocal(whole_power(-exponent, base))
    if exponent <= 1:
        # The base is looked at even for the exponent 0, since it may have no value.
        return base if exponent else base * ZERO + ONE
    half = abs(whole_power(exponent // 2, base))
    return half * half * base if exponent % 2 else half * half


def power(base: Interval, exponent: Interval) -> Interval:
    if base.low == _ZERO and exponent.low > _ZERO:
        top = Interval(base.high, base.high)
        return ZERO if base.high == _ZERO else hull(ZERO, exp(exponent * log(top)))
    return exp(exponent * log(base))


def less(a: Interval, b: Interval) -> Interval:
    return ONE if a.high < b.low else ZERO if a.low >= b.high else UNIT


def at_most(a: Interval, b: Interval) -> Interval:
    return ONE - less(b, a)


def equal(a: Interval, b: Interval) -> Interval:
    return minimum(at_most(a, b), at_most(b, a))


def surely(condition: Interval) -> bool:
    return bool(condition.low > _ZERO)


def where(condition: Interval, a: Interval, b: Interval) -> Interval:
    return a if condition.low > _ZERO else b if condition.high == _ZERO else hull(a, b)


def rounded_up(value: Fraction | float, digits: int) -> float:
    """For a sentence that gives an upper bound, which the nearest number could make false."""
    return float(Context(digits, ROUND_CEILING).divide(*value.as_integer_ratio()))


def rounded_down(value: Fraction | float, digits: int) -> float:
    return -rounded_up(-value, digits) or 0.0


def below(a: Interval) -> str:
    """The lower end to five digits, rounded down."""
    return _digits(a.low, upward=False)


def above(a: Interval) -> str:
    return _digits(a.high, upward=True)


def _digits(end: arb, upward: bool) -> str:
    if not end.is_finite():
        return f"{float(end)}"
    if end != 0 and not 1e-300 < abs(float(end)) < 1e300:
        # No float holds it, and Arb rounds to the nearest, so it is first moved outward.
        outward = abs(end) / (10**4 if upward else -(10**4))
        return str((end + outward).str(5, radius=False))
    return f"{(rounded_up if upward else rounded_down)(float(end), 5):.5g}"
