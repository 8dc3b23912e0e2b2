"""A method's settings for a problem, with a step derived from the problem where none is set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from online_convex.problems.finite_sums import FiniteSum
from online_convex.problems.sequences import LossSequence
from online_convex.simulator.schedules import Schedules
from theory.errors import InputError
from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded, separated
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import Formula, built_ins, parse_number, substituted
from theory.expressions.printing import written
from theory.methods.parameters import Settings, choose_settings
from theory.methods.rule import Rule, require_online
from theory.settings.losses import LABEL, PREDICTION

STEP_DIGITS = 4
"""A derived online step is rounded down to this many digits, so that it is short to print."""


def online_settings(
    rule: Rule, grid: Sequence[Mapping[str, Formula]], sequence: LossSequence, rounds: int
) -> list[Settings]:
    """Settings for each entry of the grid. Values may be formulas in t, T, d, D and G."""
    names = ["t", "T", "d", "D", "G"]
    chosen = [choose_settings(rule, given, names) for given in grid]
    for readings in {tuple(s.readings.values()): s.readings for s in chosen}.values():
        require_online(rule, readings)
    usual_step = parse_number(
        0 if rule.regret_step is None else rule.regret_step, "regret_step", names
    )
    lacking = [rule.has_step and "alpha" not in given for given in grid]
    formulas = [
        {**settings.values, **({"alpha": usual_step} if derive else {})}
        for settings, derive in zip(chosen, lacking, strict=True)
    ]
    used = [{s.label for value in own.values() for s in value.variables} for own in formulas]
    diameter = sequence.domain.diameter(sequence.dimension) if sequence.domain.bounded else 1.0
    constants = {"T": rounds, "d": sequence.dimension, "D": diameter}
    if any("G" in own for own in used):
        constants["G"] = _steepest(sequence, diameter)
    numbers = _numbers(built_ins(constants), constants)
    derived = {}
    if any(lacking):
        derived["alpha"] = _filled(usual_step, numbers, STEP_DIGITS)

    def with_numbers(name: str, value: Expr) -> Expr:
        if value.variables.isdisjoint(numbers):
            return value
        return folded(substituted(value, numbers, f"parameter {name}"))

    def completed(settings: Settings, derive: bool, own: set[str]) -> Settings:
        values = {name: with_numbers(name, value) for name, value in settings.values.items()}
        tuned_to = {name: constants[name] for name in sorted(own & {"T", "G", "D"})}
        values = values | derived if derive else values
        return replace(settings, values=values, tuned_to=tuned_to)

    return list(map(completed, chosen, lacking, used))


def finite_sum_settings(method: Rule, given: Mapping[str, Formula], problem: FiniteSum) -> Settings:
    """Values may be formulas in t and s, in the problem's constants and in earlier parameters."""
    constants = problem.constants
    settings = choose_settings(method, given, ["t", "s", *constants], chained=True)
    known, values = _numbers(built_ins(constants), constants), {}
    scheduled: dict[Expr, Expr] = {}
    for name, formula in settings.values.items():
        if math.isinf(problem.smoothness) and {v.label for v in formula.variables} & {"L", "L_P"}:
            raise InputError(
                f"the curvature of {problem.loss.name} has no bound, so there is no L from which "
                f"to work out {name}. Give a number, as in --set {name}=0.01"
            )
        values[name] = value = _filled(formula.substitute(scheduled), known)
        (scheduled if value.variables else known)[op.PARAMETER.named(name)] = value
    settings = replace(settings, values=values)
    # This checks the first round, so that the sizes of a round can be relied on from here.
    Schedules(settings, 1, {"n": problem.n})
    return settings


def _numbers(names: Mapping[str, Expr], values: Mapping[str, float]) -> dict[Expr, Expr]:
    return {names[name]: _number(value) for name, value in values.items()}


def _number(value: float) -> Expr:
    """kappa is infinite without strong convexity, and a bad value must reach its own message."""
    if math.isfinite(value):
        return number(value)
    return (op.ZERO if math.isnan(value) else number(math.copysign(1, value))) / op.ZERO


def _filled(formula: Expr, known: Mapping[Expr, Expr], digits: int | None = None) -> Expr:
    """The formula with the constants put in, and their factor rounded down to `digits`."""
    factor, rest = separated(formula, lambda part: part.variables <= known.keys())
    value = float(Evaluator(known)(factor))
    if digits and factor.variables and 0 < value < math.inf:
        unit = 10.0 ** (math.floor(math.log10(value)) + 1 - digits)
        value = float(f"{math.floor(value / unit + 1e-9) * unit:.{digits}g}")
    rest = folded(substituted(rest, known, f"the value {written(formula)}"))
    if rest.op is op.DIVIDE and rest.args[0] is op.ONE:
        return _number(value) / rest.args[1]
    return _number(value) if rest is op.ONE else folded(_number(value) * rest)


def _steepest(sequence: LossSequence, diameter: float) -> float:
    """The largest gradient of the first rows, within half a diameter of the start."""
    rows = sequence.first_rows()
    with np.errstate(all="ignore"):
        norms = np.sqrt(rows.squared_norms())
        reach = 0 if sequence.domain.kind == "simplex" else diameter / 2
        predictions = rows.features @ sequence.start + np.outer([-reach, 0, reach], norms)
        slopes = Evaluator({PREDICTION: predictions, LABEL: rows.labels})(sequence.loss.slope)
        sizes = np.abs(slopes) * norms * rows.weights + sequence.l2 * diameter
    return float(sizes[np.isfinite(sizes)].max(initial=0)) or 1.0
