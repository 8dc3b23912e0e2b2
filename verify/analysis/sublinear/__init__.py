"""Rates such as 1/t and 1/t², for all t, on smooth functions that are convex or bounded below."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.algebra import simplified
from theory.expressions.formulas import parse
from theory.expressions.printing import Text, written
from theory.settings import Statement, resolve, smooth
from verify.analysis import slow_runs
from verify.analysis.answers import Answer, Question, proved, undecided
from verify.analysis.linear_form import NotLinear
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.induction import Lyapunov, T, conclude, in_round
from verify.analysis.lyapunov.scaled import Scaled, scaled
from verify.analysis.sublinear import ladder, own_bounds
from verify.kernel.proofs.premises import cases
from verify.verdicts import Verdict


def answer(question: Question, on: str) -> Answer:
    if on == smooth.NONCONVEX and smooth.has_penalty(question.method.graph(question.readings)):
        return undecided(on, "it calls prox, which is analysed only on convex functions")
    statement = question.statement(on)
    try:
        found = _theorem(question, on)
    except InputError as obstacle:
        found = undecided(on, str(obstacle))
    # The theorem is sought first, since a vain search for a cycle can take longer.
    return found if found.verdict == Verdict.PROVED else slow_runs.refutation(statement) or found


def seek_proof(statement: Statement) -> Claim | None:
    """The claim with a proof, if one is found for its own bound."""
    measures = {smooth.CONVEX: smooth.GAP, smooth.NONCONVEX: smooth.LEAST_SQUARED_GRADIENT}
    if statement.claim.equality or measures.get(statement.setting.name) is not statement.quantity:
        return None
    with suppress(OutOfReach, NotLinear):
        if proof := own_bounds.proof_for(scaled(statement)):
            return replace(statement.claim, proof=proof)
    return None


def _theorem(question: Question, on: str) -> Answer:
    # This refuses a rule that has a name of the proofs' own, before any work is done.
    next(cases(question.claim(on, 0)))
    found = ladder.best_rate(_most_general(question, on, noisy=False))
    if not found:
        return undecided(on, "no Lyapunov function was found, which is no sign that it diverges")
    quiet = _judged(ladder.tidied(found), found.order)
    if not question.sigma or quiet.verdict != Verdict.PROVED:
        return quiet
    noisy = ladder.with_noise(_most_general(question, on, noisy=True), found)
    loud = _judged(ladder.tidied(noisy), found.order) if noisy else None
    if not loud or loud.verdict != Verdict.PROVED:
        return replace(quiet, details={"noise": loud.reason if loud else "no bound was found"})
    files = {**quiet.files, **{f"{key}noise": content for key, content in loud.files.items()}}
    return replace(quiet, theorem=loud.theorem, files=files, details={"noise": loud.reason})


def _most_general(question: Question, on: str, noisy: bool) -> Scaled:
    """For every L and σ if the method's steps allow it, and otherwise for those of the question."""
    claim = question.claim(on, "sigma" if noisy else 0, noisy=True)
    only_l = {words: test for words, test in claim.assumptions.items() if test.startswith("L")}
    for assumptions in ({}, only_l):
        with suppress(OutOfReach):
            general = replace(claim, assumptions=assumptions)
            return scaled(resolve(general, question.method, question.readings))
    return scaled(resolve(claim, question.method, question.readings))


def _judged(found: Lyapunov, order: Fraction) -> Answer:
    bound = _bound(found)
    theorem = replace(
        found.method.statement.claim,
        bound=written(bound),
        proof=partial(conclude, found),
    )
    measure = "the least ‖∇f‖²" if found.method.nonconvex else "the gap"
    shown = bound.substitute({op.NAME.named("sigma"): op.NAME.named("σ")})
    reason = f"after T steps {measure} is at most {Text()(shown)}"
    return proved(theorem, reason, order=float(order), constant=float(found.constant))


def _bound(found: Lyapunov) -> Expr:
    """That on the measure after T steps."""
    start, weight, noise = parse(found.decay(T), "the bound"), found.goal.weight, found.goal.noise
    if noise.op is op.UPTO:
        return in_round((start + found.noise(found.floor, op.SUM(noise.args[0]))) / weight, T)
    part = noise / weight if (noise / weight).has(op.SQRT) else simplified(noise / weight)
    return in_round(start / weight + found.noise(found.floor, part), T)
