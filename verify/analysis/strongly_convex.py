"""Whether a method converges on smooth strongly convex functions, and how fast."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from theory.claims import Claim
from theory.settings import Statement, resolve
from theory.settings.smooth import STRONGLY_CONVEX
from verify.analysis import rates, slow_runs
from verify.analysis.answers import (
    Answer,
    Question,
    SlowProblem,
    proved,
    showing,
    undecided,
    with_lower,
)
from verify.analysis.linear_form import Oracle, line_of, linear_form
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.contraction import tolerance
from verify.analysis.lyapunov.gains import UnboundedGain
from verify.analysis.lyapunov.induction import Lyapunov
from verify.analysis.lyapunov.notation import numeral, operand
from verify.kernel.intervals import rounded_up
from verify.verdicts import Verdict


def answer(question: Question) -> Answer:
    statement = question.statement(STRONGLY_CONVEX)
    gains = linear_form(question.method, question.readings).of(Oracle.GAIN)
    # Quadratics are quick, and for many methods no function is slower.
    quadratic = slow_runs.slowest(statement, proved=0)
    if failure := slow_runs.refutation(statement):
        grows = quadratic if quadratic and quadratic.factor > 1 else None
        return with_lower(replace(failure, figures={"lower": 1.0}), grows)
    try:
        found = _from_above(question, quadratic)
    except UnboundedGain as obstacle:
        line = line_of(gains[0].factor, question.method, question.readings)
        found = undecided(STRONGLY_CONVEX, f"{obstacle}, in {line}")
    except OutOfReach as obstacle:
        found = undecided(STRONGLY_CONVEX, f"no search was made, since {obstacle}")
    return with_lower(found, slow_runs.slowest(statement, found.figures.get("upper")))


def verdict(question: Question) -> Answer:
    """The verdict and `upper` alone, for a map."""
    statement = question.statement(STRONGLY_CONVEX)
    if failure := slow_runs.refutation(statement):
        return failure
    with suppress(OutOfReach):
        if sharp := rates.sharpest(statement, slow_runs.spectral_radius(statement)):
            return _proved(rates.theorem(sharp), sharp.rate)
    return undecided(STRONGLY_CONVEX, "nothing was found")


def from_convex(own: Answer, convex: Answer) -> Answer:
    """A theorem for convex functions, where there is no linear rate."""
    if own.verdict != Verdict.INCONCLUSIVE or convex.verdict != Verdict.PROVED:
        return own
    reason = f"as on every convex function, {convex.reason}. As for a linear rate, {own.reason}"
    files = {**own.files, "": convex.files[""]}
    return replace(
        own,
        verdict=Verdict.PROVED,
        reason=reason,
        files=files,
        theorem=convex.theorem,
        details=convex.details,
    )


def _from_above(question: Question, quadratic: SlowProblem | None) -> Answer:
    statement = _stated(question, "0")
    if not (sharp := rates.sharpest(statement, float(quadratic.factor) if quadratic else 0)):
        return undecided(STRONGLY_CONVEX, "no Lyapunov function and no counterexample was found")
    found = _attained(question, sharp, quadratic) or _proved(rates.theorem(sharp), sharp.rate)
    if found.verdict != Verdict.PROVED:
        return found
    if question.sigma and (noisy := _with_noise(question, sharp.rate)):
        floor = noisy.floor * (question.sigma / question.smoothness) ** 2
        shown = f"{rounded_up(floor, 4):.4g}"
        reason = f"{found.reason}. With noise, its mean square falls to {shown} or less"
        figures = {**found.figures, "floor": float(floor)}
        gain = "a lower floor" if float(noisy.rate) > found.figures["upper"] else ""
        return showing(found, rates.theorem(noisy), "floor", gain, reason=reason, figures=figures)
    if question.sigma:
        found = replace(found, reason=f"{found.reason}. No bound with noise was found")
    elif question.sigma == 0:
        found = replace(found, figures={**found.figures, "floor": 0.0})
    rounder = rates.rounder(sharp)
    return (
        showing(found, rates.theorem(rounder), "rounder", "smaller numbers") if rounder else found
    )


def _proved(theorem: Claim, rate: Fraction) -> Answer:
    shown = numeral(rate)
    reason = f"the distance to the optimum shrinks by the factor {shown} a step, or faster"
    return proved(theorem, reason, upper=float(rate))


def _attained(question: Question, near: Lyapunov, quadratic: SlowProblem | None) -> Answer | None:
    """The theorem with a quadratic's own factor, for a method whose distance never grows."""
    factor = quadratic.factor if quadratic else Fraction(0)
    if near.constant != 1 or not 0 < near.rate - factor < 3 * tolerance(float(near.rate)):
        return None
    bound = f"{operand(factor)}**(2*T)*R**2"
    theorem = rates.seek_proof(_stated(question, bound))
    found = theorem and _proved(theorem, factor)
    return found if found and found.verdict == Verdict.PROVED else None


def _with_noise(question: Question, rate: Fraction) -> Lyapunov | None:
    with suppress(OutOfReach):
        # A claim that names sigma is about every σ.
        return rates.with_noise(_stated(question, "sigma"), rate)
    return None


def _stated(question: Question, bound: str) -> Statement:
    """A bound on the squared distance: for every L with this κ, if the method's steps allow it."""
    claim = question.claim(STRONGLY_CONVEX, bound, quantity="squared_distance")
    kappa = numeral(question.smoothness / question.convexity)
    general = replace(claim, assumptions={f"kappa is {kappa}": f"kappa == {kappa}"})
    statement = resolve(general, question.method, question.readings)
    if rates.is_free_of_scale(statement):
        return statement
    return resolve(claim, question.method, question.readings)
