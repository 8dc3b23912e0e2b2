"""A combination that a program found, as steps of a derivation."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.printing import negated, written
from theory.proofs.derivations import Derivation, Fact
from theory.proofs.lemmas import citable
from verify.analysis.lyapunov.combinations import Combination
from verify.analysis.lyapunov.gains import Gain, decays
from verify.analysis.lyapunov.notation import Notation, in_units, numeral, operand
from verify.analysis.lyapunov.premises import Premise
from verify.analysis.lyapunov.vectors import (
    Form,
    Ratio,
    Scalar,
    Sum,
    added,
    atom,
    coefficient,
    dot,
    substituted,
)
from verify.analysis.lyapunov.windows import Reason, Window
from verify.analysis.semidefinite import VARIABLE, Polynomial
from verify.analysis.semidefinite import polynomial as exact
from verify.kernel.exact_numbers import fraction

Function: TypeAlias = list[tuple[Expr, tuple[Sum, ...]]]
"""A Lyapunov function's terms in round t: each a coefficient, and a value or two vectors."""


class Writer(Notation):
    """For the combinations of one window."""

    def __init__(self, p: Derivation, window: Window, enclosed: dict[str, Fact]) -> None:
        """All the writers of a derivation share `enclosed`, which starts empty."""
        super().__init__(p, window.method.taken)
        self.window, self._enclosed, clock = window, enclosed, window.clock
        self.rounds = [f"t >= {clock.first}"] if clock.time else []
        self.variable = f"({clock.base} - {numeral(clock.least)})"
        self._relations: dict[str, Fact] = {}
        p.define(**window.definitions)
        if clock.time and clock.roots:
            self.variable = self.named("w", self.variable)
            with p.given(*self.rounds):
                lower = [p.axiom("root", b=b, c=root) for root, b in clock.least_roots().items()]
                p.remember(p.show(f"{self.variable} >= 0", *lower))
        # A bias correction divides by 1 - β^t.
        for power in (power for gain in window.gains.values() for power in decays(gain.node)):
            if (text := written(power)) not in enclosed and power.args[1] is op.ROUND:
                with p.given("t >= 1"):
                    enclosed[text] = p.remember(p.show(f"1 - {text} > 0", *_of_powers(p, power, 1)))

    def from_the_start(self, weights: Mapping[str, Expr]) -> list[Fact]:
        """With noise x₁ counts as random, and R² and gap_0 do not. These facts tie them."""
        method = self.window.method
        objective = "P({0}) + penalty({0})" if method.penalised else "P({0})"
        least = "best" if method.nonconvex else f"({objective.format('u')})"
        meanings = {
            "R**2": "norm(at(x, 1) - u)**2",
            "gap_0": f"{objective.format('at(x, 1)')} - {least}",
        }
        tied = [name for name in meanings if name in weights and method.statement.noisy]
        return [written(weights[k]) * self.p.rule(f"E({meanings[k]}) == {k}") for k in tied]

    def show(
        self,
        statement: str,
        found: Combination,
        unit: int,
        given: Sequence[str],
        note: str = "",
        more: Sequence[Fact] = (),
    ) -> Fact:
        """The statement's right side less its left must be the form times L to the `unit`.

        With noise that is the form's expectation. `more` has weighted facts that make up the rest.
        """
        uses, rest = [], [found.form]

        def use(weight: Scalar, fact: Fact, own: int = 0, is_mean: bool = False) -> None:
            fact = fact.mean() if self.window.method.statement.noisy and not is_mean else fact
            uses.append(in_units(self.ratio(weight), unit + own) * fact)

        for weight, premise in found.premises:
            fact = self._premise(premise, given)
            use(weight * coefficient(premise.factor), fact, premise.unit, premise.is_mean)
            rest.append(premise.form * -weight)
        for weight, vector in found.squares:
            with self.p.given(*self.rounds):
                use(weight, self.p.axiom("squared norm", v=self.sum(vector)))
            rest.append(dot(vector, vector) * -weight)
        for name, weight, partner in self._reduced(added(rest)):
            context = f"dot(_, {self.sum(partner)})" if partner else "_"
            use(weight, self._relation(name).inside(context))
        self.p.say(note)
        with self.p.given(*given):
            return self.p.show(statement, *uses, *more)

    def _reduced(self, rest: Form) -> Iterator[tuple[str, Scalar, Sum | None]]:
        """A form or a vector that is 0 in the window, as multiples of the window's relations.

        Each is a number times an atom's relation, or its inner product with a partner.
        """
        for name, (value, *_) in reversed(self.window.relations.items()):
            if name in rest:
                yield name, -rest[name], None
            pairs = {
                key: own for key, own in rest.items() if isinstance(key, tuple) and name in key
            }
            parts = [{key[key[0] == name]: own} for key, own in pairs.items()]
            if partner := added([*parts, value * pairs.get((name, name), 0)]):
                yield name, -1, partner
            if pairs or name in rest:
                rest = substituted(rest, {name: value})
        assert not rest

    def _relation(self, name: str) -> Fact:
        if name not in self._relations:
            self._relations[name] = self._new_relation(name)
        return self._relations[name]

    def _new_relation(self, name: str) -> Fact:
        p, (value, reason, offset, details) = self.p, self.window.relations[name]
        if reason is Reason.OPTIMUM:
            return p.axiom("optimum").inside("_/L")
        if reason is Reason.SAME_POINT:
            point, first, function = details
            apart = self._reduced(atom(first) - atom(point))
            uses = [self.ratio(weight) * self._relation(atom) for atom, weight, _ in apart]
            with p.given(*self.rounds):
                return p.show(f"{point} == {first}", *uses).inside(function)
        clock, sides = self.window.clock, (name, self.sum(value))
        with p.given("t >= 1"):
            uses = [p.axiom("step")] if reason is Reason.STEP else []
        uses += self._counters_put_in(*details) if details else []
        if not clock.time:
            return p.rule(" == ".join(sides), *(use.at(t=str(offset)) for use in uses))
        # A proof unfolds round t, so a later round is spoken of as that.
        with p.given(f"t >= {clock.first + offset}"):
            fact = p.rule(" == ".join(clock.at(side, -offset) for side in sides), *uses)
        return fact.at(t=clock.index(offset)) if offset else fact

    def _counters_put_in(self, name: str) -> list[Fact]:
        """That the rule's formula for x or for an entry may have each counter's closed form."""
        method, graph = self.window.method, self.window.method.statement.graph
        node = dict(graph.assigned).get(name, graph.step)
        waiting = {own: f"prev({own.label})" for own in method.counters if node.has(own)}
        facts = []
        for counter in list(waiting):
            context = method.text(node, {**waiting, counter: "_"}, method.statement.noisy)
            is_own = counter.label == name
            before = self.p.previous if is_own else self._closed_form(counter).at(t="t - 1")
            facts.append(before.inside(context))
            del waiting[counter]
        return facts

    def _closed_form(self, counter: Expr) -> Fact:
        p, method, name = self.p, self.window.method, counter.label
        if name not in self._relations:
            new = dict(method.statement.graph.assigned)[name]
            written_out = {own: f"prev({own.label})" for own in method.counters}
            with p.given("t >= 1"):
                rule = p.rule(f"{name} == {method.text(new, written_out, False)}")
            uses = [rule, 0 * p.previous, *self._counters_put_in(name)]
            start = p.rule(f"at({name}, 0) == 0")
            with p.given("t >= 0"):
                value = written(method.counters[counter])
                self._relations[name] = p.induct(f"{name} == {value}", *uses, base=[start])
        return self._relations[name]

    def _premise(self, premise: Premise, given: Sequence[str]) -> Fact:
        if premise.gain:
            return self._within(premise.gain)
        if premise.axiom not in citable(self.window.method.statement.setting):
            with self.p.given(*given):
                return self.p.show(premise.axiom)
        with self.p.given(*(["t >= 1"] if premise.round else self.rounds)):
            fact = self.p.axiom(premise.axiom, **premise.letters)
        return fact.at(t=premise.round) if premise.round else fact

    def _within(self, gain: Gain) -> Fact:
        p, (product, node, factor, within, vector, name, first, offset) = self.p, gain
        reach, own = operand(within.radius / within.scale), self.sum(vector)
        if name not in self._enclosed:
            with p.given(*([f"t >= {first}"] if first else [])):
                low, high = (operand(within.middle + k * within.radius) for k in (-1, 1))
                powers = list(_of_powers(p, node, first))
                ends = p.rule(f"{low} <= {factor}", *powers), p.rule(f"{factor} <= {high}", *powers)
                above, below = (p.show(f"{sign}{name} <= {reach}", *ends) for sign in ("", "-"))
                self._enclosed[name] = p.show(f"{name}**2 <= {reach}**2", above, below)
        small = self._enclosed[name]
        small = small.at(t=self.window.clock.index(offset)) if first else small
        with p.given(*self.rounds):
            # A reader is spared the steps by the rule.
            step, use = p.rule if within.is_narrow else p.show, f"norm({own})**2" * small
            if node.shape:
                # A gain for each tensor is bounded coordinate by coordinate.
                each = f"({product})**2 <= {reach}**2*({own})**2"
                use = p.show(each, f"({own})**2" * small).total()
            return step(f"norm({product})**2 <= {reach}**2*norm({own})**2", use)

    def sum(self, vector: Sum) -> str:
        """A vector or a form."""
        names = (key if isinstance(key, str) else f"dot({', '.join(key)})" for key in vector)
        return self.added(map(self.times, map(self.ratio, vector.values()), names))

    def function(self, function: Function, unit: int) -> str:
        """A Lyapunov function times L to the `unit`, with each vector's power of L taken out."""
        terms = []
        for weight, parts in function:
            power, texts = unit, []
            for part in parts:
                for divisor, exponent in (("/L", 1), ("/L**2", 2)):
                    if all(isinstance(name, str) and name.endswith(divisor) for name in part):
                        part = Sum({name.removesuffix(divisor): own for name, own in part.items()})
                        power -= exponent
                texts.append(self.sum(part))
            body = f"({texts[0]})"
            if texts[1:]:
                body = f"norm{body}**2" if texts[0] == texts[1] else f"dot({', '.join(texts)})"
            size = negated(weight)
            term = self.times(in_units(written(size or weight), power), body)
            terms.append(f"-{term}" if size else term)
        return self.added(terms)

    def ratio(self, value: Scalar) -> str:
        """Each divisor stands alone, so that equal ones are seen to be equal."""
        if not isinstance(ratio := coefficient(value), Ratio):
            return numeral(fraction(ratio))
        if self.window.clock.radicand:
            return self._polynomial(self.window.clock.at_the_root(ratio))
        factors = [f / f[f.degree()] for f, power in ratio.below.factor()[1] for _ in range(power)]
        texts = [self._polynomial(part) for part in (ratio.above, *factors)]
        return "/".join(f"({text})" if " " in text and factors else text for text in texts)

    def _polynomial(self, polynomial: Polynomial) -> str:
        """In the clock's base, unless it takes the variable to show that it is positive."""
        clock, variable = self.window.clock, self.variable
        in_base = polynomial(VARIABLE - exact(clock.least))
        if min(in_base.coeffs(), default=0) >= 0 or min(polynomial.coeffs()) < 0:
            polynomial, variable = in_base, clock.base
        powers = ["1", variable, *(f"{variable}**{k}" for k in range(2, len(polynomial)))]
        terms = [
            (own, power) for own, power in zip(polynomial.coeffs(), powers, strict=False) if own
        ]
        # In the variable the constant comes first, so that each partial sum is plainly positive.
        terms = terms if variable == self.variable else terms[::-1]
        return self.weighted((fraction(a), b) for a, b in terms)


def _of_powers(p: Derivation, factor: Expr, first: int) -> Iterator[Fact]:
    """That each power such as 0.9**t in a factor is positive, and at most its first value."""
    for base, exponent in (node.args for node in decays(factor)):
        texts = map(written, (base, exponent.substitute({op.ROUND: number(first)}), exponent))
        yield p.axiom("order of powers", **dict(zip("bik", texts, strict=True)))
        yield p.show(f"{written(base**exponent)} > 0")
