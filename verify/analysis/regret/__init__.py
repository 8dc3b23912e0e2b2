"""Regret bounds for all T, on any convex domain, for linear rules and those with a gain that fades.

`units` scales the rule, `rounds` gives a round as numbers, `search` seeks a Lyapunov function,
and `derivations` writes the proof, with `rule_steps` and `notation`. `stated` writes and reads a
claim's assumptions. Where there is no proof, `counterexamples` asks the falsifier.
"""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from online_convex.simulator.schedules import Schedules
from theory.catalogue import claims_about, find_rule
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded, separated
from theory.expressions.evaluation import approximate
from theory.expressions.formulas import Formula, parse
from theory.expressions.printing import Text, written
from theory.ledger import rates
from theory.methods.graph import ORACLES, SAMPLING
from theory.methods.parameters import choose_readings, choose_settings
from theory.methods.rule import Rule, require_online
from theory.settings import ONLINE, Statement, online
from verify.analysis.answers import ROUNDS_VETTED, Answer, Question, proved, undecided
from verify.analysis.linear_form import NotLinear
from verify.analysis.lyapunov.clocks import OutOfReach
from verify.analysis.lyapunov.notation import numeral, unused
from verify.analysis.regret import counterexamples, derivations, search
from verify.analysis.regret.notation import taken_by
from verify.analysis.regret.search import RegretLyapunov
from verify.analysis.regret.stated import ALPHA, assumptions_of, read_off
from verify.analysis.regret.units import SCALE, OnlineMethod, rescaled
from verify.analysis.renaming import with_free_names
from verify.kernel.intervals import rounded_up
from verify.verdicts import Verdict

_CONSTANTS = "t", "T", "d", "D", "G"
_TAKEN = {*online.INPUTS, *online.CONSTANTS, "step", "j"}
_DIGITS = 6
"""The constant is rounded up to so many."""


def answer(question: Question) -> Answer:
    rule, readings = question.method, question.readings
    if (graph := rule.graph(readings)).loop or graph.whole.has(*SAMPLING, *ORACLES):
        raise InputError(f"{rule.name} calls f or prox, and online it gets only a round's gradient")
    values = _values(rule, question.parameters)
    try:
        own = with_free_names(_theorem, question, _TAKEN, _CONSTANTS)
    except (NotLinear, OutOfReach) as obstacle:
        own = undecided(ONLINE.name, str(obstacle))
    if own.verdict == Verdict.PROVED:
        return own
    return counterexamples.refutation(rule, readings, values) or _with_ledger(own, rule)


def _theorem(question: Question) -> Answer:
    values = _values(question.method, question.parameters)
    scaled, size = _with_scale(values)
    method = _most_general(question.method, question.readings, scaled, values, Fraction(1))
    size = size if method.scales else op.ONE
    if found := search.best(method, _weights(size)):
        return _judged(found, size)
    return undecided(ONLINE.name, "no Lyapunov function was found, which is no sign that it fails")


def seek_proof(statement: Statement) -> Claim | None:
    """The claim with a proof, if one is found for its own bound.

    Its assumptions must give each parameter's value, apart from the step's factor.
    """
    claim = statement.claim
    if claim.equality or claim.limit or statement.quantity is not online.REGRET:
        return None
    rule = find_rule(claim.method)
    try:
        stated = read_off(statement, _values(rule, claim.parameters))
        readings = choose_readings(rule, claim.readings)
        method = _most_general(rule, readings, stated.scaled, stated.values, stated.steepest)
        found = search.best(method, *stated.goal(method.scales))
    except InputError:
        return None
    if not found:
        return None
    scale = stated.scale if method.scales else ""
    return replace(claim, proof=partial(derivations.write, found, scale, claim.definitions))


def _values(rule: Rule, given: Mapping[str, Formula]) -> dict[Expr, Expr]:
    """Each parameter's, as a formula in t, T and d, for G = D = 1."""
    require_online(rule, choose_readings(rule, given))
    usual = {"alpha": rule.regret_step} if rule.regret_step else {}
    settings = choose_settings(rule, {**usual, **given}, _CONSTANTS)

    def at(**constants: int) -> dict[str, Expr]:
        known = {op.BUILT_IN.named(name): number(value) for name, value in constants.items()}
        return {name: folded(value.substitute(known)) for name, value in settings.values.items()}

    Schedules(replace(settings, values=at(D=1, G=1, d=1, T=ROUNDS_VETTED)), ROUNDS_VETTED)
    values = replace(settings, values=at(D=1, G=1)).definitions
    return {name: value.transform(_root_below) for name, value in values.items()}


def _root_below(node: Expr) -> Expr:
    """√(c/t) as √c/√t, for a number c > 0."""
    if node.op is op.SQRT and node.args[0].op is op.DIVIDE:
        above, below = node.args[0].args
        if (above.value or 0) > 0:
            return folded(op.SQRT(above)) / op.SQRT(below)
    return node


def _with_scale(values: Mapping[Expr, Expr]) -> tuple[dict[Expr, Expr], Expr]:
    """With a in place of the step's constant factor, and that factor."""
    if ALPHA not in values:
        return dict(values), op.ONE
    size, schedule = separated(values[ALPHA], lambda part: not part.variables)
    is_inverse = schedule.op is op.DIVIDE and schedule.args[0] is op.ONE
    return {**values, ALPHA: SCALE / schedule.args[1] if is_inverse else SCALE * schedule}, size


def _most_general(
    rule: Rule,
    readings: Mapping[str, str],
    scaled: Mapping[Expr, Expr],
    values: Mapping[Expr, Expr],
    steepest: Fraction | None,
) -> OnlineMethod:
    """For every factor of the step and every G, as far as the rule allows."""
    ways = [(own, most) for most in (None, steepest) for own in (scaled, values)]
    for own, most in ways[:-1]:
        try:
            return rescaled(rule, readings, own, most)
        except OutOfReach:
            continue
    return rescaled(rule, readings, values, steepest)


def _weights(size: Expr) -> search.Cost:
    near = folded(size).value or Fraction(f"{approximate(size):.12g}")
    return np.array([1 / near, near])


def _judged(found: RegretLyapunov, size: Expr) -> Answer:
    method = found.search.method
    a = unused("a", taken_by(method)) if method.scales else ""
    assumptions, definitions = assumptions_of(method, a)
    first, second = map(numeral, found.constants)
    over, times = (f"/{a}", f"*{a}") if a else ("", "")
    bound = folded(parse(f"({first}*D**2{over} + {second}{times}*G**2)*sqrt(T)", "the bound"))
    theorem = Claim(
        id=f"{method.rule.name}/{ONLINE.name}",
        method=method.rule,
        bound=written(bound),
        assumptions=assumptions,
        definitions=definitions,
        readings=method.readings,
        proof=partial(derivations.write, found, a, definitions),
    )
    exact = sum(found.constants * _weights(size), Fraction(0))
    constant = rounded_up(exact, _DIGITS)
    reason = f"regret is at most {Text()(bound)}{', if G ≤ 1' if method.steepest else ''}"
    if a:
        step = method.values[ALPHA].substitute({SCALE: op.NAME.named(a)})
        tuned = Text()(folded(size * op.NAME.named("D")) / op.NAME.named("G"))
        reason = f"with the step {Text()(step)}, {reason}. At {a} = {tuned} that is"
        reason += f" {constant:g} G D √T"
    else:
        reason += f". At G = D = 1 that is {constant:g} √T"
    return proved(theorem, reason, order=0.5, constant=constant)


def _with_ledger(found: Answer, rule: Rule) -> Answer:
    """With the regret rates that have written proofs, under assumptions of their own."""
    theorems = [claim for claim in claims_about(rule) if claim in rates.CLAIMS]
    if not theorems:
        return found
    names = " and ".join(claim.id for claim in theorems)
    details = {c.id: f"{c.statement} `optaudit prove {c.id}` checks the proof." for c in theorems}
    return replace(
        found,
        reason=f"{found.reason}. Under assumptions of its own, the ledger proves {names}",
        details=details,
    )
