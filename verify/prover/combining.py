"""A goal as the weighted sum of the facts that its step cites, and whatever is left over."""

import random
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from flint import fmpq

from theory.expressions import Expr
from theory.expressions import operations as op
from verify.kernel.proofs import terms
from verify.kernel.proofs.polynomials import (
    Monomial,
    Polynomial,
    added,
    expression,
    polynomial,
    slack,
    times,
)
from verify.kernel.proofs.steps import Product
from verify.prover.arithmetic import algebra
from verify.prover.arithmetic.algebra import atoms_of, scaled
from verify.prover.arithmetic.reasons import Held
from verify.prover.inference import Inference
from verify.prover.transcript import Conditions

_MOST_EQUATIONS = 8
"""Both signs are tried for the weight of each of so many equations."""


class Balance(NamedTuple):
    """The goal's slack is the weighted facts, the multiples of definitions, and the remainder."""

    weights: list[Expr]
    multiples: list[tuple[Polynomial, Expr]]
    """Each with the reciprocal or the root whose defining equation it multiplies."""
    remainder: Polynomial


def balance(goal: Expr, weights: Sequence[Expr], facts: Sequence[Expr]) -> Balance | None:
    """None if a goal of this kind cannot be a combination of facts of those kinds."""
    kinds = terms.RELATIONS if goal.op is op.AT_MOST else (op.EQUAL,)
    if goal.op not in (op.AT_MOST, op.EQUAL) or not all(fact.op in kinds for fact in facts):
        return None
    slacks = [times(polynomial(w), slack(fact)) for w, fact in zip(weights, facts, strict=True)]
    rest = added([slack(goal), *(scaled(each, -1) for each in slacks)])
    free = [place for place, fact in enumerate(facts) if fact.op is op.EQUAL][:_MOST_EQUATIONS]
    turned = [free[k] for k in _best_turned(rest, [slacks[place] for place in free])]
    rest = added([rest, *(scaled(slacks[place], 2) for place in turned)])
    signed = [-weight if place in turned else weight for place, weight in enumerate(weights)]
    return Balance(signed, *_without_what_cancels(rest))


def _best_turned(rest: Polynomial, slacks: Sequence[Polynomial]) -> list[int]:
    """The equations whose signs to turn, so that the fewest terms are left at a random point."""
    involved = _involved(atoms_of(m for poly in (rest, *slacks) for m in poly), terms.RECIPROCAL)

    @cache
    def value(atom: Expr) -> fmpq:
        divisor = at_the_point(polynomial(atom.args[0])) if atom.op is terms.RECIPROCAL else {}
        return 1 / divisor[()] if divisor else fmpq(random.Random(atom.digest).getrandbits(40))

    def at_the_point(poly: Polynomial) -> Polynomial:
        parts = []
        for monomial, coefficient in poly.items():
            for atom in filter(involved.__contains__, monomial):
                coefficient = coefficient * value(atom)
            parts.append({tuple(atom for atom in monomial if atom not in involved): coefficient})
        return added(parts)

    if not slacks or not (start := at_the_point(rest)):
        return []
    changes = [scaled(at_the_point(each), 2) for each in slacks]
    choices = product((False, True), repeat=len(slacks))
    subsets = ([k for k, chosen in enumerate(choice) if chosen] for choice in choices)
    return min(subsets, key=lambda subset: len(added([start, *(changes[k] for k in subset)])))


def _involved(atoms: Sequence[Expr], *kinds: op.Operation) -> set[Expr]:
    """The atoms of these kinds, and those in their definitions."""
    pending = [atom for atom in atoms if atom.op in kinds]
    for atom in pending:
        if atom.op in kinds and (equation := algebra.defining_equation(atom)):
            pending += [other for other in atoms_of(slack(equation)) if other not in pending]
    return set(pending)


def _without_what_cancels(poly: Polynomial) -> tuple[list[tuple[Polynomial, Expr]], Polynomial]:
    """Drop each group of terms that is 0 by the definitions of its reciprocals and roots."""
    squared = [a for m in poly for a in m if a.op is not op.NORM or m.count(a) > 1]
    involved = _involved(list(dict.fromkeys(squared)), terms.RECIPROCAL, *algebra.ROOTS)
    groups: dict[Monomial, dict[Monomial, fmpq]] = defaultdict(dict)
    for monomial, coefficient in poly.items():
        groups[tuple(atom for atom in monomial if atom not in involved)][monomial] = coefficient
    defined: dict[Held, Expr] = {}

    @cache
    def definition(atom: Expr) -> Held | None:
        defined[held := Held(algebra.defining_equation(atom) or op.TRUE)] = atom
        return held

    multiples: dict[Expr, list[Polynomial]] = defaultdict(list)
    left = []
    for group in groups.values():
        found = algebra.rewritten(group, definition)
        if found.rest:
            left.append(group)
            continue
        for multiple, equation in found.multiples:
            multiples[defined[equation]].append(multiple)
    return [(added(parts), atom) for atom, parts in multiples.items()], added(left)


def combination(
    inference: Inference, goal: Expr, found: Balance, uses: Sequence[int], conditions: Conditions
) -> int | None:
    """The goal, if the weights have their signs, the divisors are not 0 and the remainder fits."""
    facts = inference.transcript.facts
    products, needed = [], list(uses)

    def take(formula: Expr, fact: int | None, weight: Expr = op.ONE, *others: Expr) -> bool:
        if fact is not None:
            products.append(Product(weight, (formula, *others)))
            needed.append(fact)
        return fact is not None

    for weight, use in zip(found.weights, uses, strict=True):
        formula, signed = facts[use].formula, op.AT_MOST(0, weight)
        if formula.op is op.EQUAL:
            products.append(Product(weight, (formula,)))
        elif sign := inference.sign(weight, conditions):
            products += sign.product(formula)
            needed += sign.uses
        else:
            shown = inference.show(signed, conditions)
            shown = inference.show(signed, conditions, uses) if shown is None else shown
            if not take(signed, shown, op.ONE, formula):
                return None
    for multiple, atom in found.multiples:
        equation = algebra.defining_equation(atom) or op.TRUE
        reasons = inference.divisor_facts(atom, conditions) if atom.op is terms.RECIPROCAL else []
        if not take(equation, inference.show(equation, conditions, reasons), expression(multiple)):
            return None
    left = goal.op(0, expression(found.remainder))
    if found.remainder and not take(left, inference.show(left, conditions)):
        return None
    whole = dict.fromkeys([*conditions, *(c for use in uses for c in facts[use].conditions)])
    return inference.combined(goal, tuple(whole), products, needed)
