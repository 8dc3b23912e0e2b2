"""A contradiction among formulas: by linear steps, then by products, and then by cases."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.algebra import conjuncts
from verify.kernel.proofs import terms
from verify.kernel.proofs.facts import without_not
from verify.kernel.proofs.polynomials import expression, polynomial
from verify.prover.arithmetic import algebra, linear, products, roots
from verify.prover.arithmetic.knowledge import Knowledge, atoms_in, derived
from verify.prover.arithmetic.linear import row
from verify.prover.arithmetic.reasons import (
    Held,
    Refutation,
    by_cases,
    clash,
    discharged,
    rests_on,
)

_MOST_BRANCHES = 200
_MOST_SIGNS = 3
"""How many signs a branch may guess, once no `or` is left."""


class Effort(IntEnum):
    """Each allows what those before it do."""

    LINEAR = 0  # Linear steps, and the signs of factors.
    PRODUCTS = 1  # A few products.
    CASES = 2  # Many products, and cases.


@lru_cache(maxsize=2**13)
def refute(denial: Expr, given: tuple[Expr, ...], effort: Effort) -> Refutation | None:
    """What a goal's denial leads to, and the formulas that this needs. None of them has `not`."""
    supposed = [Held(part, supposed=True) for part in conjuncts(denial)]
    try:
        found = _Search(denial, effort).branch(Knowledge(), [], [*map(Held, given), *supposed])
    except InputError:  # A product was too large.
        return None
    return found and discharged(found, *supposed)


class _Search:
    def __init__(self, denial: Expr, effort: Effort) -> None:
        self.denial, self.effort, self.branches = denial, effort, 0

    def branch(
        self, known: Knowledge, ors: list[Held], new: Sequence[Held], signs: int = _MOST_SIGNS
    ) -> Refutation | None:
        self.branches += 1
        ors = [*ors, *(held for held in new if held.formula.op is op.OR)]
        own = [held for held in new if held.formula.op is not op.OR]
        for held in own:
            known.add(held)
        if own and (found := known.linear([row(held) for held in own], signed=False)):
            return found
        denied = next((held for held in ors if held.formula is self.denial), None)
        if not denied and (found := self.without_cases(known, ors)):
            return found
        if self.branches > _MOST_BRANCHES or not (denied or self.effort == Effort.CASES):
            return None
        chosen = denied or self.next_or(known, ors)
        if chosen:
            on, cases = chosen.formula, chosen.formula.args
        elif signs and (guess := self.next_sign(known)):
            on, cases, signs = guess, (guess, without_not(guess, False)), signs - 1
        else:
            return None
        branches, others = [], [held for held in ors if held is not chosen]
        for case in cases:
            supposed = [Held(part, supposed=True) for part in conjuncts(case)]
            found = self.branch(known.copy(), others, supposed, signs)
            if not found or not rests_on(found, supposed):
                return found
            branches.append(discharged(found, *supposed))
        return by_cases(on, branches, *filter(None, [chosen]))

    def without_cases(self, known: Knowledge, ors: list[Held]) -> Refutation | None:
        if found := _propagate(known, ors):
            return found
        roots.compare(known)
        before = None
        while len(ors) != before:  # Until `_propagate` drops no more of them.
            before = len(ors)
            simplest = {held: known.simplest(held) for held in list(known.comparisons.values())}
            for held in simplest.values():
                known.add(held)
            for monomial in dict.fromkeys(m for held in simplest.values() for m in held.slack):
                roots.enclose(monomial, known)
            rows = [row(held) for held in simplest.values()]
            if found := known.linear(rows) or _propagate(known, ors):
                return found
        if self.effort and any(len(m) > 1 for held in simplest for m in held.slack):
            # A comparison with a divisor has been replaced by one without.
            given = [
                held
                for held in known.comparisons.values()
                if simplest.get(held, held) is held
                or not any(a.op is terms.RECIPROCAL for a in atoms_in([held.formula]))
            ]
            for rows in products.widening(given, known.signs, self.effort == Effort.CASES):
                if found := linear.contradiction(rows):
                    return found
        return None

    def next_or(self, known: Knowledge, ors: list[Held]) -> Held | None:
        """The one that is closest to the goal, of those that do not hold already."""
        goal = atoms_in([self.denial])
        near = goal | atoms_in(f for f in known.comparisons if atoms_in([f]) & goal)

        def closeness(held: Held) -> tuple[bool, bool, int]:
            own = atoms_in([held.formula])
            data = {atom for atom in own if not terms.is_whole(atom)}
            return not data & goal, not data & near, len(held.formula.args)

        for held in sorted(ors, key=closeness):
            parts = (part for part in held.formula.args if part.op in terms.RELATIONS)
            if not any(derived(part, known.excluded) for part in parts):
                return held
            ors.remove(held)
        return None

    def next_sign(self, known: Knowledge) -> Expr | None:
        """A divisor, or a factor of what was supposed, whose sign is not known."""
        supposed = [held for held in known.comparisons.values() if held.suppositions]
        atoms = algebra.atoms_of(m for held in known.comparisons.values() for m in held.slack)
        divisors = (a for a in atoms if a.op is terms.RECIPROCAL and known.definition(a))
        candidates = [polynomial(atom.args[0]) for atom in divisors]
        for held in supposed:
            _, factors = algebra.factored(held.slack)
            candidates += [factor for factor, _ in factors if len(factors) > 1]
            multiplied = algebra.atoms_of(m for m in held.slack if len(m) > 1)
            candidates += [algebra.coefficient(held.slack, atom) for atom in multiplied]
        unknown = next((poly for poly in candidates if poly and not known.sign(poly)), None)
        return op.LESS(0, expression(unknown)) if unknown else None


def _propagate(known: Knowledge, ors: list[Held]) -> Refutation | None:
    """Where all parts of an `or` but one are excluded, that one holds, and the `or` is dropped."""
    changed = True
    while changed:
        changed = False
        for held in list(ors):
            parts = held.formula.args
            if any(part in known.comparisons for part in parts):
                ors.remove(held)
                continue
            refuted: dict[Expr, Refutation] = {}
            for place, part in enumerate(parts):
                if place - len(refuted) < 2 and (found := _excluded(part, known)):
                    refuted[part] = found
            left = [part for part in parts if part not in refuted]
            if not left:
                return by_cases(held.formula, list(refuted.values()), held)
            if len(left) == 1 and all(c.op in terms.RELATIONS for c in conjuncts(left[0])):
                ors.remove(held)
                changed = True
                for comparison in conjuncts(left[0]):
                    branches = [refuted.get(part) or clashing(comparison) for part in parts]
                    new = Held(comparison, by_cases(held.formula, branches, held))
                    known.add(new)
                    if found := known.linear([row(new)], signed=False):
                        return found
    return None


def clashing(comparison: Expr) -> Refutation:
    return Refutation(clash(comparison), ())


def _excluded(part: Expr, known: Knowledge) -> Refutation | None:
    for comparison in conjuncts(part):
        supposed = Held(comparison, supposed=True)
        if comparison.op is not op.OR and (found := known.excluded(supposed)):
            return discharged(found, supposed)
    return None
