"""Whether a formula follows from some facts and the background, and the steps that show it."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from theory.expressions import Expr, number
from theory.expressions import operations as op
from verify.kernel.proofs import terms
from verify.kernel.proofs.facts import Known, without_not
from verify.kernel.proofs.polynomials import MOST_WRITTEN_OUT, normal
from verify.kernel.proofs.steps import Cases, Combination, Product
from verify.prover import solver
from verify.prover.arithmetic.search import Effort, refute
from verify.prover.background import Background
from verify.prover.transcript import (
    Conditions,
    Offer,
    Transcript,
    Unchecked,
    clauses,
    clauses_under,
)


class Sign(NamedTuple):
    """A term as a number that is not negative times the slacks of comparisons, with their facts."""

    weight: Fraction
    comparisons: tuple[Expr, ...] = ()
    uses: tuple[int, ...] = ()

    @property
    def strict(self) -> bool:
        return self.weight > 0 and all(c.op is op.LESS for c in self.comparisons)

    def times(self, other: "Sign") -> "Sign":
        return Sign(
            self.weight * other.weight, self.comparisons + other.comparisons, self.uses + other.uses
        )

    def product(self, *more: Expr) -> list[Product]:
        return [Product(number(self.weight), (*self.comparisons, *more))] if self.weight else []


class _Problem(NamedTuple):
    denial: Expr
    given: tuple[Expr, ...]
    offers: dict[Expr, Offer]
    """The fact behind each of `given` that is not a condition."""
    stated: list[Expr]
    """The conditions, the cited facts and the denial."""
    near: list[Offer]
    """The background that stays within their atoms."""


class Inference:
    def __init__(self, transcript: Transcript) -> None:
        self.transcript, self.background = transcript, Background(transcript)
        self.trusts_z3 = False
        """Whether z3's word is taken where the search finds no steps."""
        self.on_trust: set[int] = set()
        self.lemmas: dict[tuple[str, tuple[Expr, ...]], int] = {}
        self._shown: dict[tuple[Expr, Conditions, tuple[int, ...]], int] = {}
        self._attempts: set[tuple[object, ...]] = set()
        self._written: dict[Expr, Expr] = {}

    def for_a_lemma(self) -> "Inference":
        """One that writes to the same transcript, and knows only what is true of every run."""
        other = Inference(self.transcript)
        other.lemmas = self.lemmas
        other.background.offers = self.background.offers[
            : len(self.transcript.premises.model.facts)
        ]
        return other

    def show(
        self, goal: Expr, conditions: Conditions, uses: Sequence[int] = (), thorough: bool = True
    ) -> int | None:
        """A fact that has the goal as its formula, and some of the conditions as its own."""
        key = goal, conditions, tuple(uses)
        attempt = *key, thorough, thorough and self.trusts_z3, len(self.background.offers)
        if key not in self._shown and attempt not in self._attempts:
            self._attempts.add(attempt)
            found = self._by_its_form(goal, conditions)
            found = self._search(goal, conditions, uses, thorough) if found is None else found
            if found is not None:
                self._shown[key] = found
        return self._shown.get(key)

    def briefly(self, goal: Expr, conditions: Conditions, uses: Sequence[int]) -> int | None:
        """As `show`, for formulas so long that a search for products could take minutes."""
        found = self.show(goal, conditions, uses, thorough=False)
        return self._on_z3s_word(goal, conditions, uses) if found is None else found

    def _problem(self, goal: Expr, conditions: Conditions, uses: Sequence[int]) -> _Problem:
        denial = without_not(goal, False)
        own = [clause for condition in conditions for clause in clauses(condition)]
        cited = self._offered([self.transcript.offer(use) for use in uses], conditions)
        stated = [*own, *cited, denial]
        near, every = self.background.bearing_on(stated)
        tests = (offer.known.formula for offer in near if offer.known.formula.has(op.WHERE))
        counted = self.background.whole_numbers([*stated, *map(without_not, tests)])
        offers = self._offered([*every, *counted], conditions)
        # The cited facts come first, and are preferred to any others that say the same.
        offers = cited | {clause: offer for clause, offer in offers.items() if clause not in cited}
        offers = {clause: offer for clause, offer in offers.items() if clause not in own}
        return _Problem(denial, (*dict.fromkeys(own), *offers), offers, stated, near)

    def _search(
        self, goal: Expr, conditions: Conditions, uses: Sequence[int], thorough: bool
    ) -> int | None:
        denial, given, offers, *_ = self._problem(goal, conditions, uses)
        found = refute(denial, given, Effort.PRODUCTS if thorough else Effort.LINEAR)
        if thorough and not found:
            # z3 tells where a longer search is hopeless, and which cases matter.
            answer, core = solver.core([denial, *given])
            if answer == "sat":
                return None
            kept = tuple(f for f in given if f.op is not op.OR or f in core)
            found = refute(denial, kept, Effort.CASES)
        if found:
            return self.transcript.from_refutation(Known(conditions, goal), found, offers)
        return self._on_z3s_word(goal, conditions, uses) if thorough else None

    def _on_z3s_word(self, goal: Expr, conditions: Conditions, uses: Sequence[int]) -> int | None:
        if not self.trusts_z3:
            return None
        problem = self._problem(goal, conditions, uses)
        few = [*problem.stated, *self._offered(problem.near, conditions)]
        if not solver.has_no_solution(few, [problem.denial, *problem.given]):
            return None
        self.on_trust.add(fact := self.transcript.add(Unchecked(Known(conditions, goal))))
        return fact

    def _offered(self, offers: Sequence[Offer], conditions: Conditions) -> dict[Expr, Offer]:
        return {c: offer for offer in offers for c in clauses_under(offer.known, conditions)}

    def satisfiable(
        self, conditions: Conditions, uses: Sequence[int] = (), linear: bool = False
    ) -> str:
        """What z3 says of the conditions and the facts together with the background."""
        always = [offer for offer in self.background.offers if not offer.known.conditions]
        cited = self._offered([*always, *map(self.transcript.offer, uses)], conditions)
        problem = [*conditions, *cited]
        every = self._offered(self.background.bearing_on(problem)[1], conditions)
        return solver.solve([*every, *problem], linear)

    def under(self, fact: int, conditions: Conditions, uses: Sequence[int] = ()) -> int | None:
        """The fact with no conditions but these, if they and the facts in `uses` imply its own."""
        own = self.transcript.facts[fact].conditions
        if set(own) <= set(conditions):
            return fact
        needs = [self.show(need, conditions, uses) for need in own if need not in conditions]
        shown = [need for need in needs if need is not None]
        return self.transcript.restated(fact, conditions, shown) if shown == needs else None

    def combined(
        self, goal: Expr, conditions: Conditions, products: Sequence[Product], uses: Sequence[int]
    ) -> int:
        """The comparison, whose slack is the sum of the products."""
        denial = without_not(goal, False)

        def against(way: Expr, others: Sequence[Product]) -> Combination:
            return Combination((Product(op.ONE, (way,)), *others))

        known = Known(conditions, goal)
        if goal.op is not op.EQUAL:
            return self.transcript.deduced(known, uses, against(denial, products))
        opposite = [Product(-weight, comparisons) for weight, comparisons in products]
        ways = against(denial.args[0], opposite), against(denial.args[1], products)
        return self.transcript.deduced(known, uses, Cases(denial, ways))

    def _by_its_form(self, goal: Expr, conditions: Conditions) -> int | None:
        """That a sum, product or quotient of positive terms is positive, and so is not 0."""
        if goal.op is op.NOT and goal.args[0].op is op.EQUAL and goal.args[0].args[1] is op.ZERO:
            term = goal.args[0].args[0]
            if not (sign := self.sign(term, conditions)) or not sign.strict:
                return None
            products = *sign.product(), Product(op.ONE, (goal.args[0],))
            return self.transcript.deduced(
                Known(conditions, goal), sign.uses, Combination(products)
            )
        if goal.op not in (op.AT_MOST, op.LESS) or goal.args[0] is not op.ZERO:
            return None
        term = goal.args[1]
        if term.op is terms.RECIPROCAL:
            return self._reciprocal_sign(goal, conditions)
        if term.op not in (op.ADD, op.MULTIPLY, op.POWER) or _is_leaf(term):
            return None
        signs = []
        for part in term.args if term.op is op.ADD else [term]:
            if not (sign := self.sign(part, conditions)):
                return None
            signs.append(sign)
        if goal.op is op.LESS and not any(sign.strict for sign in signs):
            return None
        parts = [product for sign in signs for product in sign.product()]
        return self.combined(goal, conditions, parts, [u for sign in signs for u in sign.uses])

    def _reciprocal_sign(self, goal: Expr, conditions: Conditions) -> int | None:
        reciprocal = goal.args[1]
        sign = self.sign(reciprocal.args[0], conditions)
        if not sign or not sign.strict:
            return None
        equation = op.EQUAL(reciprocal.args[0] * reciprocal, 1)
        defined = self.show(equation, conditions, self.divisor_facts(reciprocal, conditions))
        if defined is None:
            return None
        denial = without_not(goal, False)
        products = *sign.product(denial), Product(-op.ONE, (equation,)), Product(op.ONE, ())
        uses = [*sign.uses, defined]
        return self.transcript.deduced(Known(conditions, goal), uses, Combination(products))

    def divisor_facts(self, reciprocal: Expr, conditions: Conditions) -> list[int]:
        """That its divisor is not 0, shown for the divisor as a step has written it."""
        divisor = self._written.get(normal(reciprocal), reciprocal).args[0]
        found = self.show(op.NOT(op.EQUAL(divisor, 0)), conditions)
        return [] if found is None else [found]

    def note_divisors(self, *formulas: Expr) -> None:
        for node in op.TOGETHER(*formulas).find(terms.RECIPROCAL):
            if not node.has(op.INDEX):
                self._written.setdefault(normal(node), node)

    def sign(self, term: Expr, conditions: Conditions) -> Sign | None:
        """Why a term is not negative, going by its form and the cheapest deductions alone."""
        if term.value is not None:
            return Sign(term.value) if term.value >= 0 else None
        if not _is_leaf(term) and term.op in (op.MULTIPLY, op.POWER):
            whole = Sign(Fraction(1))
            exponent = term.args[1].integer if term.op is op.POWER else None
            if exponent == 2 and term.args[0].op is op.NORM:  # It is a total, and not a product.
                return Sign(Fraction(1), (op.AT_MOST(0, term),))
            for factor in term.args if exponent is None else term.args[:1] * exponent:
                if not (sign := self.sign(factor, conditions)):
                    return Sign(Fraction(1), (op.AT_MOST(0, term),)) if exponent == 2 else None
                whole = whole.times(sign)
            return whole
        if (weak := self.show(op.AT_MOST(0, term), conditions, thorough=False)) is None:
            return None
        strict = self.show(op.LESS(0, term), conditions, thorough=False)
        fact = weak if strict is None else strict
        return Sign(Fraction(1), (self.transcript.facts[fact].formula,), (fact,))


def _is_leaf(term: Expr) -> bool:
    return term.op is op.POWER and term.args[1].integer not in range(MOST_WRITTEN_OUT + 1)
