"""A Lyapunov function for a linear rate on finite sums.

V is a mean quadratic form in x, the state, and the gradients at the points that the state holds.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations_with_replacement

from theory.expressions import Expr
from verify.analysis.finite_sums.forms import Forms, is_of_a_row
from verify.analysis.finite_sums.sectors import SectorCone
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.combinations import Combination
from verify.analysis.lyapunov.contraction import (
    CONSTANT,
    FLOOR,
    SPARE,
    Contraction,
    Need,
    Rate,
    V,
    just_above,
    meet,
)
from verify.analysis.lyapunov.notation import written_sum
from verify.analysis.lyapunov.vectors import Form, added, atom, dot
from verify.analysis.semidefinite.rounding import shortest_decimal


@dataclass(frozen=True)
class MeanLyapunov:
    """After t ≥ 1 steps the mean square distance is at most constant·start·rate^t + floor·σ²."""

    rate: Rate
    factor: Fraction
    """That of V in a step, which is at most the factor of `rate`."""
    constant: Fraction
    floor: Fraction
    start: dict[str, Fraction]
    """The weight of R², and of ‖u‖² and σ² if a state that begins at 0 needs them."""
    terms: list[tuple[Fraction, str, str]]
    """V's inner products, each with its weight."""
    falls: Combination
    bounds: Combination
    begins: Combination


class SumSearch:
    def __init__(self, forms: Forms) -> None:
        self._forms, vectors = forms, list(_vectors(forms))
        kinds = ([vector for vector in vectors if is_of_a_row(vector) == own] for own in (0, 1))
        pairs = [pair for kind in kinds for pair in combinations_with_replacement(kind, 2)]
        self._pairs = [
            (1 / (forms.unit(v) * forms.unit(w)), forms.centred(v), forms.centred(w))
            for v, w in pairs
        ]
        """V's inner products, each with the weight that makes it about 1."""
        before, after = [dot(v, w) * c for c, v, w in self._pairs], self._after("later step")
        step = SectorCone(forms, [*before, *after])
        resting = step.resting([*before, *after])
        if atom("u") in resting:
            raise OutOfReach("it does not come to rest at the optimum")
        self.is_noisy = bool(resting)
        """Whether its steps go on at the optimum, so that it can only near a neighbourhood."""
        # A term that a step changes little needs a large weight to pay for anything.
        self._sizes = [1 / forms.size(a - b) for a, b in zip(before, after, strict=True)]
        now = SectorCone(forms, before, self._sizes)
        self.contraction = Contraction(step, before, after, now, before)

    def _after(self, axiom: str) -> list[Form]:
        return [self._forms.after(axiom, v, w) * c for c, v, w in self._pairs]

    def fastest(self, low: float) -> MeanLyapunov | None:
        """`low` is a factor that no V proves. With noise it gives up half, for a lower floor."""
        if not (least := self.contraction.least_rate(low)):
            return None
        if self.is_noisy:
            return self.exact(Rate(shortest_decimal((1 + 3 * least) / 4, (1 + least) / 2)))
        return next(filter(None, (self.exact(Rate(rate)) for rate in just_above(least))), None)

    def exact(
        self,
        rate: Rate,
        constant: Fraction | None = None,
        floor: Fraction | None = None,
        simple: bool = False,
    ) -> MeanLyapunov | None:
        """V for this factor, with the given constant and floor or else with small ones."""
        forms, factor, unit = self._forms, rate.factor, self._forms.smoothness**-2
        if floor and (faster := self.fastest(0)):  # That leaves less of the noise.
            factor = min(factor, faster.rate.factor)
        begun, away = self._after("first step"), forms.linear("x - u")
        radius, noise = forms.linear("start - u"), dot(forms.noise, forms.noise)
        first = SectorCone(forms, [dot(radius, radius), *begun], self._sizes)
        start, sizes, resting = {"distance_0**2": Fraction(1)}, [radius], first.resting(begun)
        if atom("u") in resting:
            start["norm(u)**2"], sizes = Fraction(1), [*sizes, atom("u")]
        if forms.noise in resting and not self.is_noisy:
            start["sigma**2"], sizes = unit, [*sizes, forms.noise]
        opening = Need(first, [added(dot(v, v) for v in sizes) * rate.factor, *begun])
        fixed = {SPARE: Fraction(0)} | ({CONSTANT: constant} if constant else {})
        if floor is not None or not self.is_noisy:
            fixed[FLOOR] = (floor or Fraction(0)) / unit
        needs = self.contraction.needs(factor, noise, dot(away, away), opening)
        if not (found := meet(needs, fixed, simple)):
            return None
        values, steps = found
        weighted = zip(values[V:], self._pairs, strict=True)
        terms = [(k * c, written_sum(v), written_sum(w)) for k, (c, v, w) in weighted if k]
        figures = values[CONSTANT], values[FLOOR] * unit
        return MeanLyapunov(rate, factor, *figures, start, terms, *steps)


def _vectors(forms: Forms) -> Iterator[Expr]:
    state = [forms.linear(name) for name in ("x", *forms.state)]
    yield from map(forms.vector, ("x", *forms.state))
    for gradient in forms.gradients_in(forms.after("later step", v, v) for v in state):
        with suppress(OutOfReach):
            forms.after("later step", *[atom(forms.text(gradient))] * 2)
            yield gradient
