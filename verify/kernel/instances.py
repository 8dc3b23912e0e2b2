"""A rule and a claim about it, with every parameter written out."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from theory.errors import InputError
from theory.expressions import Expr, Role, number
from theory.expressions import operations as op
from theory.expressions.algebra import STEP_SIZE, derivative, factors, folded, offset, simplified
from theory.expressions.formulas import substituted
from theory.expressions.operations import ROUND
from theory.methods.parameters import Settings, positive_step
from theory.settings import Statement, online
from theory.settings.history import with_history
from verify.kernel.enclosures import SOMEWHERE, enclose, require
from verify.kernel.intervals import Unproved, rounds

ALPHA = op.PARAMETER.named("alpha")
_SMOOTH = {op.ADD, op.SUBTRACT, op.NEGATIVE, op.MULTIPLY, op.DIVIDE, op.POWER}
_SMOOTH |= {op.SQRT, op.EXP, op.LOG, op.SIN, op.COS, op.TANH}
_HOMOGENEOUS = (op.ADD, op.SUBTRACT, op.NEGATIVE, op.MAXIMUM, op.MINIMUM, op.ABS, op.CLIP)


@dataclass(frozen=True)
class Instance:
    """Two settings whose instances are equal have one and the same run."""

    dimension: int
    alpha: Expr
    """The step size, which is a/t^p with a > 0 and p ≥ 0."""
    direction: Expr
    """The rule's step, divided by alpha."""
    memory: tuple[tuple[Expr, int, Expr], ...]
    """Each entry that the rule remembers, with its length and its next value."""
    quantity: Expr
    bound: Expr
    assumptions: tuple[tuple[str, Expr], ...]

    @property
    def statement(self) -> Expr:
        return op.TOGETHER(self.quantity, self.bound, *(test for _, test in self.assumptions))


def instantiate(statement: Statement, settings: Settings, dimension: int) -> Instance:
    check_parameters(settings)
    alpha = simplified(settings.values["alpha"])
    factor, shift, power = as_power_law(alpha) or (0, 0, 0)
    if not (factor > 0 and shift == 0 and power >= 0):
        raise Unproved("the step must be a/t^p, with fractions a > 0 and p ≥ 0")
    bound = op.ZERO if statement.claim.limit else statement.bound
    whole = op.TOGETHER(statement.quantity, bound, *statement.assumptions.values())
    # No certificate projects, so the domain is all of space and its diameter has no value.
    whole = folded(whole.substitute(online.MEASURED).substitute({online.BOUNDED: op.ZERO}))
    graph, whole = with_history(statement.graph, whole)
    whole = with_schedules(whole, settings, dimension)
    # Outside a statistic, t is the horizon.
    horizon = {op.HORIZON: ROUND} | {node: node for node in whole.find(Role.STATISTIC)}
    quantity, bound, *tests = simplified(whole.substitute(horizon)).args
    return Instance(
        dimension,
        alpha,
        written_out(over_alpha(graph.step), settings, dimension),
        tuple(
            (entry, dimension if entry.shape else 1, written_out(new, settings, dimension))
            for entry, new in graph.remembered.items()
        ),
        quantity,
        bound,
        tuple(zip(statement.assumptions, tests, strict=True)),
    )


def with_schedules(expr: Expr, settings: Settings, dimension: int) -> Expr:
    """A part of a claim, with the parameters put in, also where it speaks of other rounds."""
    expr = simplified(expr.transform(lambda node: _in_another_round(node, settings)))
    return written_out(expr, settings, dimension).transform(_of_a_constant)


def as_power_law(step: Expr) -> tuple[Fraction, Fraction, Fraction] | None:
    """The fractions a, s and p, if the step is a/(t + s)^p."""
    factor, powers = factors(simplified(step))
    (base, exponent), *others = powers or [(ROUND, Fraction(0))]
    shift = offset(base, ROUND)
    return None if others or shift is None else (factor, shift, -exponent)


def over_alpha(expr: Expr) -> Expr:
    """The quotient by alpha, which is positive. It is taken inside sums, so that alpha cancels."""

    @cache
    def over(node: Expr) -> Expr:
        args = list(node.args)
        holders = [place for place, argument in enumerate(args) if argument.has(STEP_SIZE)]
        if node.op in _HOMOGENEOUS:
            return node.op(*map(over, args))
        if node.op is op.WHERE:
            return op.WHERE(args[0], *map(over, args[1:]))
        in_one_factor = node.op is op.MULTIPLY and len(holders) == 1
        in_the_numerator = node.op is op.DIVIDE and holders == [0]
        if in_one_factor or in_the_numerator:
            args[holders[0]] = over(args[holders[0]])
            return node.op(*args)
        return node / STEP_SIZE

    return simplified(over(expr.substitute({ALPHA: STEP_SIZE}))).substitute({STEP_SIZE: ALPHA})


def written_out(expr: Expr, settings: Settings, dimension: int) -> Expr:
    """A part of a rule or a claim, with its parameters and the dimension put in."""

    def on_a_line(node: Expr) -> Expr:
        return op.ABS(*node.args) if node.op in (op.NORM, op.TENSOR_NORM) else node

    values = settings.definitions | {op.DIMENSION: number(dimension)}
    expr = substituted(expr, values, "with these settings")
    return simplified(expr.transform(on_a_line) if dimension == 1 else expr)


def check_parameters(settings: Settings) -> None:
    """Every parameter has a value in every round, and keeps to the rule's requirements."""
    if "alpha" not in settings.values:
        raise InputError("parameters must give the step, alpha")
    always = {ROUND: (rounds(1),)}
    for name, value in settings.values.items():
        if value.variables - {ROUND}:
            raise InputError(f"parameter {name} must be a number or a formula in t")
        enclose(simplified(value), always)
    for needed in settings.requirements:
        if needed.formula != positive_step("alpha").formula:
            test = simplified(needed.condition.substitute(settings.definitions))
            require(f"the requirement {needed.formula}", test, always)


def _of_a_constant(node: Expr) -> Expr:
    if node.op in (op.PEAK, op.LEAST, op.CONSTANT) and not node.args[0].has(
        Role.VARIABLE, Role.STATISTIC, Role.STATEMENT
    ):
        return op.ONE if node.op is op.CONSTANT else node.args[0]
    return node


def _in_another_round(node: Expr, settings: Settings) -> Expr:
    """`at` of a schedule, without the `at`.

    For a smooth parameter f, the mean value theorem gives f(t + 1) = f(t) + f'(t + θ) with θ in
    [0, 1]. Then f(t) cancels in f(t + 1) - f(t), whose sign intervals could not otherwise show.
    """
    if node.op is not op.AT:
        return node
    schedule, when = node.args
    value = schedule.substitute(settings.definitions)
    if value.variables - {ROUND, op.HORIZON} or value.has(Role.STATISTIC, Role.STATEMENT):
        raise Unproved("this checker evaluates `at` only for a formula in t, or a few rounds back")
    smooth = all(part.op in _SMOOTH for part in value.parts() if part.args)
    if schedule.op is op.PARAMETER and smooth and offset(when, ROUND) == 1:
        slope = simplified(derivative(value, ROUND))
        return schedule + slope.substitute({ROUND: ROUND + SOMEWHERE(value)})
    return value.substitute({ROUND: when})
