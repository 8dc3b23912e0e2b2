"""The least factor ρ for which some Lyapunov function V shrinks by ρ² a round, and that V exactly.

V is an unknown combination of given forms (Taylor, Van Scoy and Lessard 2018). The searches for
linear rates on one function and on finite sums each say which.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from online_convex.data.rows import Array
from verify.analysis.lyapunov.combinations import Combination
from verify.analysis.lyapunov.cones import Cone
from verify.analysis.lyapunov.notation import operand, product
from verify.analysis.lyapunov.vectors import Form, Sum, combined
from verify.analysis.semidefinite.floats import Packed, widest_margin
from verify.analysis.semidefinite.margins import MarginProgram, joined
from verify.analysis.semidefinite.rounding import shortest_decimal

MOST_SOLVES = 60
"""Newton's method takes about five, and halving the bracket alone at most twenty-five."""
SLOWEST = 1 - 1e-10
"""No factor above this is sought, since the solver could not tell it from 1."""
WIDENINGS = 1, 8, 64, 512
"""Where rounding leaves no margin, the factor gives way by so many tolerances in turn."""
CONSTANT_SLACK, FLOOR_SLACK, ROOMY_FLOOR = 0.02, 0.002, 0.1
"""How far above its least value each is put. Small numbers need more room under the floor."""
SMALL_DIGITS = 4
ROUNDER = 0.01, 0.05
"""The part of 1 - ρ that is given up for small numbers, at least and at most."""

ONE, CONSTANT, FLOOR, SPARE, V = range(5)
"""The places of the unknowns. V's coefficients come last. With noise of variance σ², the squared
distance tends to at most FLOOR·σ², and exceeds V by at most SPARE·σ²."""


class Rate(NamedTuple):
    """A round multiplies the squared distance, or the gap, by base^slope."""

    base: Fraction
    slope: int = 2

    @property
    def factor(self) -> Fraction:
        return self.base**self.slope

    def power(self, rounds: str) -> str:
        return f"{operand(self.base)}**({product(str(self.slope), rounds)})"


class Need(NamedTuple):
    """That the sum of each unknown times its form lies in the cone."""

    cone: Cone
    forms: list[Form]


def tolerance(rate: float) -> float:
    """How closely a factor is sought: to five decimals, and to three digits of 1 - ρ."""
    return min(4e-6, max((1 - rate) / 1000, 1e-10))


def just_above(rate: float) -> Iterator[Fraction]:
    """Short factors that leave ever more room for rounding."""
    for widening in WIDENINGS:
        room = min(widening * tolerance(rate), (1 - rate) / 2)
        yield shortest_decimal(rate + room / 2, rate + room * 1.25)


def rounder_rate(rate: Fraction, coefficients: Iterable[Fraction]) -> Fraction | None:
    """A slightly larger factor that leaves room for small numbers, if V has long ones."""
    decimals = (Decimal(f"{float(own):.15g}").normalize() for own in coefficients)
    if all(len(decimal.as_tuple().digits) <= SMALL_DIGITS for decimal in decimals):
        return None
    return shortest_decimal(*(float(rate + (1 - rate) * share) for share in ROUNDER))


@dataclass(frozen=True)
class Contraction:
    """V's terms before and after a round, and again in the cone in which V must be positive."""

    step: Cone
    before: list[Form]
    after: list[Form]
    now: Cone
    held: list[Form]

    @cached_property
    def _pencil(self) -> tuple[Packed, Array]:
        """The blocks that say that V is positive and falls: at ρ = 0, and their slope in ρ²."""
        count, positive = len(self.held), Packed.of(self.now.blocks(self.held))
        both = Packed.of(self.step.blocks([*self.before, *self.after], resting=False))
        before, after, premises = np.split(both.rows, [count, 2 * count])
        blocks = joined(count, [positive, Packed(np.vstack([-after, premises]), both.sizes)])
        slope = np.zeros_like(blocks.rows)
        slope[:count, -before.shape[1] :] = before
        return blocks, slope

    def margin(self, rate: float) -> tuple[float, float]:
        """It is positive if some V proves the factor. Then comes its slope in ρ."""
        at_zero, slope = self._pencil
        blocks = Packed(at_zero.rows + rate**2 * slope, at_zero.sizes)
        if not (guess := widest_margin(blocks, refined=False)):
            return -math.inf, 0
        holds = guess.value < 0 or blocks.is_definite(guess.point)
        return guess.value if holds else 0, 2 * rate * float(guess.point @ slope @ guess.duals)

    def least_rate(self, low: float, to_beat: float | None = None) -> float | None:
        """A factor that some V proves, within the tolerance of the least. None lies below `low`."""
        high, found = SLOWEST if to_beat is None else to_beat - tolerance(to_beat), None
        rate = low + tolerance(low) / 2 if to_beat is None else high
        moves = [math.inf, math.inf]
        while low < rate <= high and len(moves) < MOST_SOLVES:
            margin, slope = self.margin(rate)
            low, high, found = (low, rate, rate) if margin > 0 else (rate, high, found)
            root = rate - margin / slope if slope > 0 and margin else math.nan
            step = tolerance(high if found else rate)
            if high - low <= step or (margin > 0 and rate - root < step * 0.8):
                break
            # Newton's method aims just above the root, so that the next answer may be the last.
            aim = root + step * 0.3
            if not (low < aim < high and abs(aim - rate) < moves[-2] / 2):
                # It strays or stalls. 1 - ρ may be of any order, but is seldom tiny at once.
                aim = 1 - max(math.sqrt((1 - low) * (1 - high)), (1 - low) ** 3 / 2)
            moves, rate = [*moves, abs(aim - rate)], aim
        return found

    def needs(self, factor: Fraction, noise: Form, distance: Form, start: Need) -> list[Need]:
        """That V falls, that it bounds the distance, and that it starts small.

        The forms of `start` are what the constant multiplies, and then V's terms.
        """
        nothing, added = Sum(), noise * (1 - factor)
        falling = (a * factor - b for a, b in zip(self.before, self.after, strict=True))
        size, *begun = start.forms
        return [
            Need(self.step, [nothing, nothing, added, -added, *falling]),
            Need(self.now, [-distance, nothing, nothing, noise, *self.held]),
            Need(start.cone, [nothing, size, noise, -noise, *(-form for form in begun)]),
        ]


def meet(
    needs: Sequence[Need], fixed: Mapping[int, Fraction], simple: bool = False, plain: bool = False
) -> tuple[list[Fraction], list[Combination]] | None:
    """The unknowns, with the floor and then the constant near their least, and each need's sum.

    If `simple`, V has small numbers. If `plain`, squares alone must meet each need but the first.
    """
    groups = []
    for cone, forms in needs[:1] if plain else needs:
        # A form that counts 0 times must not bring its vectors in, since they would have no margin.
        counted = [Sum() if fixed.get(place) == 0 else form for place, form in enumerate(forms)]
        groups.append(Packed.of(cone.blocks(counted)))
    program = MarginProgram(len(needs[0].forms), groups)
    slacks = {FLOOR: ROOMY_FLOOR if simple else FLOOR_SLACK, CONSTANT: CONSTANT_SLACK}
    lowered = {place: slack for place, slack in slacks.items() if place not in fixed}
    for values, *own in program.solutions(
        {ONE: Fraction(1), **fixed}, lowered, V if simple else None
    ):
        found = [
            need.cone.combination(combined(zip(values, need.forms, strict=True)), multipliers)
            for need, multipliers in zip(needs, chain(own, repeat([])), strict=False)
        ]
        if all(found):
            return values, list(filter(None, found))
    return None
