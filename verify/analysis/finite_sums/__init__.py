"""Whether a method converges on strongly convex finite sums, and how fast.

Without a loop, a Lyapunov function is sought: `forms` reads a step, `sectors` and `search`
pose the programs, and `derivations` writes the proof. A loop gets the ledger's `written_proofs`.
"""

import math
from dataclasses import replace
from functools import partial

from theory.claims import Claim
from theory.errors import InputError
from theory.expressions.evaluation import approximate
from theory.expressions.printing import readable
from verify.analysis.answers import (
    Answer,
    Question,
    proved,
    refuted,
    showing,
    undecided,
    with_lower,
)
from verify.analysis.finite_sums import derivations, slow_sums, written_proofs
from verify.analysis.finite_sums.classes import FINITE_SUM, Sums
from verify.analysis.finite_sums.forms import Forms
from verify.analysis.finite_sums.own_bounds import lacking, seek_proof
from verify.analysis.finite_sums.search import MeanLyapunov, SumSearch
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.contraction import Rate, rounder_rate
from verify.analysis.lyapunov.notation import numeral
from verify.kernel.expected_gap import MAX_POINTS
from verify.kernel.intervals import rounded_up
from verify.kernel.proofs.premises import cases
from verify.verdicts import Verdict

__all__ = ["answer", "lacking", "seek_proof"]

_DIGITS = 10
"""Of a factor a step that is worked out from that of a round."""


def answer(question: Question) -> Answer:
    sums = Sums(question)
    found = _with_a_loop(sums) if sums.graph.loop else _without_a_loop(sums)
    if "batch" in sums.texts and "batch" not in question.method.defaults:
        rows = f"g is the gradient of a mini-batch, with batch = {sums.texts['batch']}."
        return replace(found, details={"rows": rows, **found.details})
    return found


def _without_a_loop(sums: Sums) -> Answer:
    slow = slow_sums.slowest(sums)
    fails = slow and slow.factor >= 1
    found = _from_above(sums, float(slow.factor) if slow and not fails else 0)
    if slow and fails:
        why = f"on {slow.summary}, the mean square distance does not tend to 0"
        return _refuted(found, refuted(FINITE_SUM, slow.certificate, why, figures={"lower": 1.0}))
    if found.verdict != Verdict.PROVED and (failure := _failure(sums)):
        return _refuted(found, failure)
    return with_lower(found, slow)


def _refuted(found: Answer, failure: Answer) -> Answer:
    """The refutation, with any theorem about a neighbourhood."""
    reason = f"{failure.reason}. Still, {found.reason}" if found.files else failure.reason
    figures, files = {**found.figures, **failure.figures}, {**found.files, **failure.files}
    return replace(found, verdict=failure.verdict, reason=reason, figures=figures, files=files)


def _failure(sums: Sums) -> Answer | None:
    if not (found := slow_sums.failure(sums)) or not found.certificate:
        return None
    why = f"on a sum of {found.problem.n} quadratics, {found.failure.words}"
    return refuted(FINITE_SUM, found.certificate, why, figures={"lower": 1.0})


def _from_above(sums: Sums, low: float) -> Answer:
    try:
        for name, value in sums.settings.values.items():
            if value.value is None:
                raise OutOfReach(f"{name} = {readable(value)} is not one rational number")
        search = SumSearch(Forms(next(cases(sums.bounded("0")))))
        found = search.fastest(low)
    except InputError as obstacle:
        why = str(obstacle).partition("this method, since ")
        return undecided(FINITE_SUM, f"no linear rate was sought, since {why[2] or why[0]}")
    if not found:
        return undecided(FINITE_SUM, "no Lyapunov function and no counterexample was found")
    rate, sigma = found.rate.base, sums.question.sigma
    if found.floor:
        reason = f"the mean square distance falls to {numeral(found.floor)} σ*² or less"
        figures = {} if sigma is None else {"floor": float(found.floor * sigma**2)}
    else:
        reason = f"the root mean square distance shrinks by the factor {numeral(rate)} a step"
        reason, figures = f"{reason}, or faster", {"upper": float(rate)}
    own = proved(_theorem(sums, found), reason, **figures)
    if found.floor and own.files:
        own = replace(own, verdict=Verdict.INCONCLUSIVE, files={"floor": own.files[""]})
    larger = rounder_rate(rate, (weight for weight, *_ in found.terms))
    rounder = larger and search.exact(Rate(larger), simple=True)
    return showing(own, _theorem(sums, rounder), "rounder", "smaller numbers") if rounder else own


def _theorem(sums: Sums, found: MeanLyapunov) -> Claim:
    return replace(sums.bounded(derivations.bound(found)), proof=partial(derivations.proof, found))


def _with_a_loop(sums: Sums) -> Answer:
    details, files = {}, {}
    for own in written_proofs.applying(sums):
        name = own.original.id
        details[name] = (
            f"The proof of this theorem checks for the program, and its assumptions hold. After s "
            f"rounds the expected gap is at most {readable(own.bound)}."
        )
        if own.factor is not None and (steps := _steps(sums)):
            rate = math.ceil(own.factor ** (0.5 / steps) * 10**_DIGITS + 0.5) / 10**_DIGITS
            factor = rounded_up(own.factor, _DIGITS)
            reason = f"the expected gap shrinks by the factor {factor} a round, by {name}"
            found = Answer(Verdict.PROVED, reason, FINITE_SUM, {"upper": rate}, {"": own.file})
            return replace(found, details={name: details[name]})
        files[name.rpartition("/")[2]] = own.file
    reason = f"{', '.join(details)} bounds the gap" if details else "no written proof applies"
    found = Answer(Verdict.INCONCLUSIVE, reason, FINITE_SUM, files=files, details=details)
    if failure := _failure(sums):
        return _refuted(found, failure)
    if sums.question.rows > MAX_POINTS:
        reason += f", and a counterexample is sought only up to n = {MAX_POINTS}"
        return replace(found, reason=f"it has a loop, {reason}")
    return replace(found, reason=f"it has a loop, {reason}, and no counterexample was found")


def _steps(sums: Sums) -> float | None:
    """Those of every round."""
    loop = sums.graph.loop
    length = loop and loop.length.substitute(sums.constants | sums.settings.definitions)
    return approximate(length) if length and not length.variables else None
