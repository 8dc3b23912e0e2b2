"""A Lyapunov function for a linear rate on one function.

V is quadratic in the state before a round and in what the next `depth` rounds learn, and linear in
their values.
"""

from fractions import Fraction
from itertools import combinations_with_replacement

from theory.expressions import number
from theory.expressions import operations as op
from verify.analysis.lyapunov.clocks import Clock, OutOfReach
from verify.analysis.lyapunov.combinations import Combination
from verify.analysis.lyapunov.contraction import (
    CONSTANT,
    FLOOR,
    SPARE,
    Contraction,
    Need,
    Rate,
    V,
    meet,
)
from verify.analysis.lyapunov.induction import Goal, Lyapunov
from verify.analysis.lyapunov.premises import VARIANCE
from verify.analysis.lyapunov.vectors import Form, Sum, added, combined, dot, form_of
from verify.analysis.lyapunov.windows import Measure
from verify.analysis.rates.steady import Steady, SteadyWindow


class RateSearch:
    def __init__(self, method: Steady, depth: int) -> None:
        self.method, self.depth = method, depth
        step, now = method.late(depth + 1), (method.early or method).late(max(depth, 1))
        if step.has_unknown_noise or now.has_unknown_noise:
            raise OutOfReach("the noise of one of its gradients depends on that of another")
        before, after, held = self._v(step, 0), self._v(step, 1), self._v(now, 0)
        self.contraction = Contraction(step.cone, before, after, now.cone, held)

    def _terms(self, window: SteadyWindow, offset: int) -> list[tuple[Sum, ...]]:
        learnt = [own for k in range(offset, offset + self.depth) for own in window.learnt(k)]
        vectors = [*window.state(offset), *(own.slope for own in learnt)]
        return [*((own.value,) for own in learnt), *combinations_with_replacement(vectors, 2)]

    def _v(self, window: SteadyWindow, offset: int) -> list[Form]:
        return list(map(form_of, self._terms(window, offset)))

    def exact(self, rate: Fraction, simple: bool = False) -> Lyapunov | None:
        """V with the least constant, or the least floor. If `simple`, it has small numbers too."""
        method, factor, nothing = self.method.early or self.method, rate**2, Sum()
        lag, noisy = int(method.is_measured_in_state), method.scaled.statement.noisy
        now = self.contraction.now.window

        whole = method.window(Clock.literal(), range(1, method.first + max(self.depth, 1)))
        begun = self._v(whole, method.first)
        others = whole.cone.resting(begun)
        size = added([whole.sizes["R**2"], *(dot(vector, vector) for vector in others)])
        start = Need(whole.cone, [size * factor ** (method.first - lag), *begun])
        needs = self.contraction.needs(factor, VARIANCE, now.measure(Measure.DISTANCE, -lag), start)
        for k in range(1, method.first - lag):
            early = method.window(Clock.literal(), range(1, k + 1))
            forms = [-early.measure(Measure.DISTANCE, k), size * factor**k, VARIANCE, nothing]
            needs.append(Need(early.cone, forms + [nothing] * len(begun)))

        fixed = {} if noisy else {FLOOR: Fraction(0), SPARE: Fraction(0)}
        # If V is the squared distance, it is all that the theorem needs.
        if is_plain := len(begun) == 1 and method.first == lag == 1 and not others:
            fixed |= {CONSTANT: Fraction(1), SPARE: Fraction(0), V: Fraction(1)}
        if not (found := meet(needs, fixed, simple and not is_plain, is_plain)):
            return None
        values, (falls, bounds, begins, *firsts) = found
        rises = self._rises(factor, values[V:]) if self.method.early else None
        if self.method.early and not rises:
            return None
        parts = ["R**2", *(f"norm({name})**2" for vector in others for name in vector)]
        goal = Goal(Measure.DISTANCE, dict.fromkeys(parts, Fraction(1)), op.ONE, rate=Rate(rate))
        terms = zip(values[V:], self._terms(now, 0), strict=True)
        function = [(number(value), term) for value, term in terms if value]
        steps = falls, bounds, begins, firsts
        constant, floor, spare = values[CONSTANT:V]
        return Lyapunov(goal, constant, floor, function, *steps, spare, lag, rises=rises)

    def _rises(self, factor: Fraction, v: list[Fraction]) -> tuple[Fraction, Combination] | None:
        """A G ≥ 1 for which no early round multiplies V by more than G times the factor."""
        assert self.method.early
        window = self.method.early.late(self.depth + 1)
        if window.has_unknown_noise:
            return None
        before, after = (combined(zip(v, self._v(window, k), strict=True)) for k in (0, 1))
        needs = [Need(window.cone, [-after, before * factor, Sum()])]
        found = meet(needs, {FLOOR: Fraction(0)})
        if found and found[0][CONSTANT] < 1:
            found = meet(needs, {FLOOR: Fraction(0), CONSTANT: Fraction(1)})
        return found and (found[0][CONSTANT], found[1][0])
