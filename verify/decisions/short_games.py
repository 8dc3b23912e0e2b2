"""A bound on regret, held against the worst runs of a few rounds."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from theory.catalogue import find_rule, parameters_of
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import Formula
from theory.methods.parameters import Settings, choose_settings
from theory.methods.rule import Rule
from theory.settings import online, resolve
from verify.decisions.targets import CLEAR, against, ratios, strongest, survived
from verify.kernel import multipliers
from verify.kernel.multipliers import Game
from verify.measured.measurable import TUNED, Measurable, measurable
from verify.measured.replay import Hindsight
from verify.prover.bracketing import Replay, bracket
from verify.verdicts import Attempt, Verdict

NAME = "worst cases"
HORIZONS = (1, 2, 3, 5, 8, 14, 24)
_SEARCHED = 4
"""A rule that reads its gradients' norms takes many solves, and gets only so many horizons."""


def worst_cases(claim: Claim) -> Attempt:
    """With G = D = 1, on the domain that is worst. Such a run is in floats, and has no file."""
    return strongest(_worst_cases(claim, given) for given in parameters_of(claim))


def _worst_cases(claim: Claim, given: Mapping[str, Formula]) -> Attempt:
    rule, reached = find_rule(claim.method), {}
    try:
        for place, rounds in enumerate(HORIZONS):
            settings = _settings(rule, given, rounds)
            game = Game(rule, settings, rounds, Fraction(1), Fraction(1), projected=True)
            if place >= _SEARCHED and game.linear.reads_norms:
                break
            statement = measurable(resolve(claim, rule, settings.readings), settings)
            run, _ = bracket(game)
            if not (sides := run and _sides(statement, settings, run)):
                continue
            reached[rounds] = float(ratios(*sides, claim.equality))
            if reached[rounds] > 1 + CLEAR and abs(sides[0] - sides[1]) > CLEAR:
                reason = f"{claim.quantity} is {against(*sides)} at T = {rounds}"
                reason += f", on the worst linear losses and domain for G = D = 1 and {settings}"
                return Attempt(NAME, reason, Verdict.CONTRADICTED)
    except InputError as obstacle:
        return Attempt(NAME, f"they do not apply, since {obstacle}")
    if not reached:
        return Attempt(NAME, "none was found that meets the assumptions")
    return Attempt(NAME, survived(list(reached.items())))


def formulas_of(rule: Rule, given: Mapping[str, Formula]) -> Settings:
    """The settings with which `check` runs the rule, as formulas in t, d, G, D and T."""
    return choose_settings(rule, _with_step(rule, given), ["t", "d", "G", "D", "T"])


def _with_step(rule: Rule, given: Mapping[str, Formula]) -> Mapping[str, Formula]:
    return given if rule.regret_step is None else {"alpha": rule.regret_step, **given}


def _settings(rule: Rule, given: Mapping[str, Formula], rounds: int) -> Settings:
    given, formulas = _with_step(rule, given), formulas_of(rule, given)
    constants = {"G": Fraction(1), "D": Fraction(1), "T": Fraction(rounds)}
    multipliers.linear_rule(rule, formulas)
    named = {variable.label for variable in op.TOGETHER(*formulas.values.values()).variables}
    tuned = {name: float(value) for name, value in constants.items() if name in named}
    return replace(multipliers.exact_settings(rule, given, constants), tuned_to=tuned)


def _sides(statement: Measurable, settings: Settings, run: Replay) -> tuple[Any, Any] | None:
    """The quantity and the bound at the run's end, if it meets the assumptions."""
    assert run.vertices is not None
    (rounds, dimension), losses = run.gradients.shape, (run.gradients * run.iterates).sum(axis=1)
    known: dict[Expr, Any] = {
        **settings.definitions,
        **{TUNED[name]: value for name, value in settings.tuned_to.items()},
        **dict.fromkeys((op.HORIZON, op.ROUND), np.array([[rounds]], dtype=float)),
        op.DIMENSION: dimension,
        online.COMPARATOR: run.comparator[None],
        online.DIAMETER: pdist(run.vertices).max(),
        online.BOUNDED: 1,
        online.NON_NEGATIVE: 0,
    }
    tables = {op.ITERATE: run.iterates, op.GRADIENT: run.gradients, op.LOSS: losses[:, None]}
    tables[online.EXCESS] = (losses - run.gradients @ run.comparator)[:, None]
    remembered = statement.graph.remembered
    tables |= {e: np.zeros((rounds, dimension if e.shape else 1)) for e in remembered}
    for t in range(1, rounds):
        evaluate: Evaluator = Hindsight(known | {op.ROUND: t}, tables, [dimension])
        for entry, new in remembered.items():
            tables[entry][t] = np.ravel(evaluate(new))
    evaluate = Hindsight(known, tables, [dimension])
    if statement.unmet(evaluate, 1)[0]:
        return None
    quantity, bound = (
        statement.series(evaluate, side, 1) for side in (statement.quantity, statement.bound)
    )
    return quantity[0], bound[0]
