"""A proof of a given bound (a·distance_0² + b·gap_0)·q^(k t) + c·σ², for numbers a, b, c and q."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from theory.catalogue import method_of
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import number
from theory.expressions import operations as op
from theory.proofs.derivations import Derivation
from theory.settings import Statement, finite_sum
from verify.analysis.finite_sums import derivations
from verify.analysis.finite_sums.forms import Forms
from verify.analysis.finite_sums.search import SumSearch
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.contraction import Rate
from verify.analysis.lyapunov.notation import numeral
from verify.kernel.exact_numbers import fraction
from verify.kernel.proofs.language import quantity
from verify.kernel.proofs.polynomials import polynomial
from verify.kernel.proofs.premises import Premises, cases
from verify.kernel.proofs.terms import T


def seek_proof(statement: Statement) -> Claim | None:
    """The claim with a proof, if its assumptions make numbers of n, L, μ and the parameters."""
    claim = statement.claim
    if not claim.finite_sum or claim.limit or claim.equality or statement.graph.loop:
        return None
    with suppress(OutOfReach, InputError):
        every = list(cases(claim))
        return _sought(every[0]) if len(every) == 1 else None
    return None


def lacking(statement: Statement) -> list[str]:
    """The assumptions that the search needs and the claim does not make, as a user would write."""
    claim, method = statement.claim, method_of(statement.claim)
    if not claim.finite_sum or statement.graph.loop:
        return []
    varying = [name for name in method.defaults if name not in finite_sum.counts(method)]
    steady = {f"constant({name})": f"constant({name})" for name in varying}
    premises = next(cases(replace(claim, assumptions={**claim.assumptions, **steady})), None)
    if not premises:
        return []
    values = {name: premises.model.core[name] for name in ("n", "L", "mu")}
    values |= {name: premises.names[name] for name in method.defaults}
    tests = op.TOGETHER(*statement.assumptions.values()).find(op.CONSTANT)
    assumed = {test.args[0].label for test in tests}
    return [
        *(f"{name} == a number" for name, value in values.items() if value.value is None),
        *(f"constant({name})" for name in varying if name not in assumed),
    ]


def _sought(premises: Premises) -> Claim | None:
    core, bound = premises.model.core, premises.conclusion.formula.args[1]
    powers = [node for node in bound.find(op.POWER) if node.args[1].has(T)]
    if len(powers) != 1 or not all(core[name].value for name in ("n", "L", "mu")):
        return None
    base, exponent = (polynomial(part) for part in powers[0].args)
    if list(base) != [()] or list(exponent) != [(T,)] or not 0 < base[()] < 1:
        return None
    if (slope := fraction(exponent[T,])).denominator != 1 or slope < 1:
        return None

    left, weights = polynomial(bound), []
    for part in ("distance_0**2*power", "gap_0*power", "sigma**2"):
        own = quantity(part, {**core, "power": powers[0]})
        # No two parts share a term, so any one of its own tells its weight.
        monomial, size = next(iter(polynomial(own).items()))
        weights.append(weight := fraction(left.get(monomial, 0 * size) / size))
        bound = bound - number(weight) * own
    if polynomial(bound) or min(weights) < 0:
        return None

    of_distance, of_gap, of_noise = weights
    scale = core["L"].label / 2 if premises.claim.quantity == "gap" else Fraction(1)
    constant = (of_distance + of_gap * core["mu"].label / 2) / scale
    rate = Rate(fraction(base[()]), int(slope))
    found = constant and SumSearch(Forms(premises)).exact(rate, constant, of_noise / scale)
    if not found or len(found.start) > 1:
        return None

    def proof(p: Derivation) -> None:
        optimum, uses = p.axiom("optimum"), [numeral(scale) * derivations.write(found, p)]
        if premises.claim.quantity == "gap":
            uses.append(p.axiom("smoothness", v="u", w="at(x, T + 1)").mean())
            uses.append("-1" * optimum.inside("E(dot(_, at(x, T + 1) - u))"))
        if of_gap:
            weight = f"{numeral(of_gap)}*{rate.power('T')}"
            uses.append(weight * p.axiom("strong convexity", v="u", w="start"))
            uses.append(f"-{weight}" * optimum.inside("dot(_, start - u)"))
        p.conclude(*uses)

    return replace(premises.claim, proof=proof)
