"""The steps which show that the rule, with its parameters' values, plays a `UnitRound`."""

from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded, simplified
from theory.expressions.evaluation import approximate
from theory.expressions.operations import GRADIENT, ONE, ROUND
from theory.expressions.printing import written
from theory.proofs.derivations import Fact
from theory.proofs.momentum import ROUNDS
from theory.settings.online import STEP
from verify.analysis.lyapunov.clocks import Clock, OutOfReach
from verify.analysis.regret.notation import RegretNotation, Vectors
from verify.analysis.regret.rounds import Deviation, UnitRound
from verify.analysis.regret.search import Magnified
from verify.analysis.regret.units import SCALE, affine, schedule_of, steady_decays
from verify.analysis.semidefinite.rounding import root_between
from verify.kernel.exact_numbers import fraction

_DIGITS = 8
"""Those of a bound on a power, which are many more than an approach has."""


class Played(NamedTuple):
    rows: dict[Expr, str]
    equations: dict[Expr, Fact]
    """That the step and each entry, in their units, equal their rows."""
    sectors: dict[Hashable, Fact]
    """That each deviation lies between two multiples of its leaf."""


class RuleSteps:
    def __init__(self, notation: RegretNotation) -> None:
        self.notation, self.p, self.method = notation, notation.p, notation.method
        self._values = {name: self._value(name, own) for name, own in self.method.values.items()}
        self._decay = cache(self._new_decay)
        terms = [term for row in self.method.rows.values() for term in row]
        is_named = {term.gain for term in terms} <= {ONE, *notation.state.values()}
        is_plain = is_named and not any(term.coefficient.has(op.POWER) for term in terms)
        self.show = self.p.show if is_plain else self.p.rule
        """For a statement with a deviation. Only the rule may know that its divisors are not 0."""

    def _value(self, parameter: Expr, value: Expr) -> Fact:
        p, name, a, uses = self.p, parameter.label, self.notation.a, []
        with p.given(ROUNDS):
            if value.has(SCALE):
                schedule = written(schedule_of(value))
                uses = [f"1/({schedule})" * p.show(f"{name}*({schedule}) == {a}")]
            fact = p.remember(p.show(f"{name} == {self.notation.text(value)}", *uses))
        if uses:
            p.remember(p.show(f"{a} > 0", fact.at(t="1")))
        return fact

    def played(self, this: UnitRound, vectors: Vectors, magnified: bool) -> Played:
        """`vectors` has the leaves, and gains the deviations, if `magnified` also times r."""
        n, found = self.notation, Played({}, {}, {})
        with self.p.given(f"{this.first} <= t <= T"):
            for own in this.deviations:
                found.sectors.update(self._sectors(own, this.first, vectors, magnified))
            for name, parts in this.parts.items():
                uses = []
                for exact, weight, (factor, leaf, approach) in parts:
                    if exact.value is None:
                        context = f"_*({n.text(factor)})*{vectors[leaf]}"
                        uses.append(self._equal(exact, weight).inside(context))
                    if factor is not ONE and approach.is_exact:
                        same = self._equal_on(factor, approach.limit, leaf, vectors[leaf])
                        uses.append(n.number(weight) * same)
                found.rows[name] = row = n.weighted(
                    (v, vectors[k]) for k, v in this.row(name).items()
                )
                left = "step" if name is STEP else n.vectors([name], later=True)[name]
                left = f"{n.r}*{left}" if this.rooted and self.method.units[name].root else left
                found.equations[name] = self._by_the_rule(left, row, uses, this.first)
        return found

    def _by_the_rule(self, left: str, right: str, uses: Sequence[Fact], first: int) -> Fact:
        """A point is x in round 1, and so that round is unfolded by itself."""
        p, equation = self.p, f"{left} == {right}"
        if not self.method.points or first > 1:
            return p.rule(equation, *uses)
        start = p.rule(f"at({left}, 1) == at({right}, 1)", *(use.at(t="1") for use in uses))
        with p.given("t >= 2"):
            later = p.rule(equation, *uses)
        return p.induct(equation, 0 * p.previous, later, start="1", base=[start])

    def _equal(self, factor: Expr, value: Fraction) -> Fact:
        p, sides = self.p, (self.notation.text(factor), self.notation.number(value))
        uses = list(self._with_values(factor))
        if not op.is_schedule(factor.substitute({SCALE: ONE})):
            uses = [p.rule(sign.join(sides), *uses) for sign in (" <= ", " >= ")]
        return p.rule(" == ".join(sides), *uses)

    def _equal_on(self, gain: Expr, value: Fraction, leaf: Expr, vector: str) -> Fact:
        """That the gain multiplies a leaf as the number does, even if it divides by ‖g‖ = 0."""
        if leaf is not GRADIENT or not gain.has(op.NORM(GRADIENT)):
            return self._equal(gain, value).inside(f"_*{vector}")
        p, own, limit = self.p, self.notation.text(gain), self.notation.number(value)
        equation = f"({own})*{vector} == {limit}*{vector}"
        with p.given("norm(g) > 0"):
            p.remember(p.rule(equation, vector * self._equal(gain, value)))
        with p.given("norm(g) <= 0"):
            flat = p.show("norm(g)**2 <= 0", "norm(g)" * p.show("norm(g) <= 0"))
            nothing = p.axiom("zero vector", flat, v="g")
            p.remember(p.rule(equation, self.notation.scaled(f"({own} - {limit})") * nothing))
        return p.rule(equation)

    def _with_values(self, factor: Expr) -> Iterator[Fact]:
        """Steps that put the parameters' values into a factor, one after the other."""
        for name, value in self.method.values.items():
            if factor.has(name):
                hole = factor.substitute({name: op.NAME.named("_")})
                yield self._values[name].inside(self.notation.text(hole))
                factor = factor.substitute({name: value})

    def _sectors(
        self, deviation: Deviation, first: int, vectors: Vectors, magnified: bool
    ) -> Iterator[tuple[Hashable, Fact]]:
        n, (factor, leaf, (limit, apart, fading)) = self.notation, deviation
        ranges: dict[Hashable, tuple[Expr, Sequence[Fraction]]] = {deviation: (ONE, apart)}
        if magnified and fading:
            ranges[Magnified(deviation)] = self.method.root, fading
        for name, (unit, (low, high)) in ranges.items():
            size, square = folded(unit * _less(factor, limit)), f"({vectors[leaf]})**2"
            vectors[name] = f"({n.text(size)})*{vectors[leaf]}"
            sides = [_less(size, low), folded(high - size)]
            inside = "*".join(f"({n.text(side)})" for side in sides)
            within = self.show(f"0 <= {inside}", *(self._sign(side, first) for side in sides))
            yield name, self.show(f"0 <= {inside}*{square}", square * within).total()

    def _sign(self, size: Expr, first: int) -> Fact:
        """That it is not negative. Plain arithmetic needs help with roots and powers."""
        p, text = self.p, self.notation.text
        known = size.substitute(self.method.values).substitute({SCALE: ONE})
        if falls := [fact for power in steady_decays(known) for fact in self._decay(power, first)]:
            hints = [p.rule(f"0 <= {text(simplified(known))}", *falls)]
        else:
            hints = self._by_coefficients(known, first) or list(self._other_roots(known, first))
        return p.rule(f"0 <= {text(size)}", *self._with_values(size), *hints)

    def _by_coefficients(self, known: Expr, first: int) -> list[Fact]:
        """The formula in r or t less its least value, if its coefficients then show its sign."""
        p, n, (slope, shift) = self.p, self.notation, affine(self.method.root.args[0])
        has_root = (known := simplified(known)).has(op.SQRT, op.POWER) and slope == 1
        clock = Clock.with_next_root(first, shift - 1) if has_root else Clock.since(first)
        try:
            ratio = clock.ratio(known)
        except OutOfReach:
            return []
        above, below = (list(map(fraction, own.coeffs())) for own in (ratio.above, ratio.below))
        if not ratio.degree or min(above + below) < 0 or not below[0]:
            return []
        least = n.number(clock.least)
        w = f"({n.r if has_root else 't'} - {least})"
        if has_root:
            p.remember(p.show(f"0 <= {w}", p.axiom("root", b=least, c=n.r)))
        sums = (n.weighted((c, f"{w}**{k}") for k, c in enumerate(own)) for own in (above, below))
        return [p.show("0 <= ({})/({})".format(*sums))]

    def _other_roots(self, known: Expr, first: int) -> Iterator[Fact]:
        """How large r can be against each of them."""
        p, n, (slope, shift) = self.p, self.notation, affine(self.method.root.args[0])
        for root in known.find(op.SQRT):
            own, more = affine(root.args[0])
            if root is not self.method.root and own > 0 and more >= 0:
                square = max(slope / own, (slope * first + shift) / (own * first + more))
                most, other = n.number(root_between(square)[1]), written(root)
                near = f"1/{other}" * p.axiom("root", b=n.r, c=f"{most}*{other}")
                yield p.show(f"{n.r}/{other} <= {most}", near)

    def _new_decay(self, power: Expr, first: int) -> list[Fact]:
        """That a power such as 0.9^t falls, and once the method has settled so does r times it."""
        p, n, r = self.p, self.notation, self.notation.r
        text, (base, exponent) = n.text(power), (f"({written(part)})" for part in power.args)
        start = _just_above(power.substitute({ROUND: number(first)}))
        with p.given(f"t >= {first + 1}"):
            last = p.axiom("next power", a=base, k=f"{exponent} - 1")
        p.remember(p.show(f"0 < {text}"))
        small = f"{text} <= {n.number(start)}"
        facts = [p.remember(p.induct(small, base * p.previous, last, start=str(first)))]
        if first >= self.method.settled:
            with p.given(f"t >= {first + 1}"):
                slower = f"prev({text})" * p.axiom("root", b=f"{base}*{r}", c=f"prev({r})")
            high = _just_above(self.method.root.substitute({ROUND: number(first)}))
            opening = text * p.axiom("root", b=f"at({r}, {first})", c=n.number(high))
            bound = f"{r}*{text} <= {n.number(start * high)}"
            facts.append(p.induct(bound, r * last, slower, start=str(first), base=[opening]))
        return facts


def _just_above(constant: Expr) -> Fraction:
    """The number itself, if it is short."""
    value, exact = max(approximate(constant), 1e-30), folded(constant).value
    near = Fraction(f"{value:.{_DIGITS}g}")
    return near if near == exact else near * (1 + Fraction(10) ** (1 - _DIGITS))


def _less(formula: Expr, value: Fraction) -> Expr:
    return folded(formula + -value if value < 0 else formula - value)
