"""The kind `smooth-multipliers`: a bound after T steps, on every function of a class.

The bound less the quantity is a sum of interpolation inequalities with the file's weights, of each
point's height above the least that it can be, and of a quadratic form that is positive definite.

The claim is stated in full, with an assumption such as `T == 10`. `function` and `penalty` list
`[i, j, weight]` for the inequality that bounds the value at point i by the tangent at point j.
Points are numbered as they are asked about, from the optimum if there is one. `shares` weighs the
points among which the least gradient is taken.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx, fmpq

from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.algebra import conjuncts, factors
from theory.settings import Statement, smooth
from verify.kernel.exact_numbers import ONE, ZERO, Value, rational
from verify.kernel.fields import Fields, items, number
from verify.kernel.interpolation import MAX_POINTS, open_constants
from verify.kernel.intervals import Unproved
from verify.kernel.spans import Span, span_of
from verify.kernel.subject import Subject

KIND = "smooth-multipliers"
FIELDS = ("function", "penalty", "shares")
MAX_STEPS = 100

Weights = Mapping[tuple[int, int], fmpq]
"""That of the inequality which bounds the value at one point by the tangent at another."""


class Multipliers(NamedTuple):
    function: Weights
    penalty: Weights
    shares: Sequence[fmpq]
    """The least of several squared lengths is at most their mean with these weights."""


def precision(horizon: int) -> Any:
    """The context in which a span is made and a form is factored. Each step loses some bits."""
    return ctx.workprec(128 + 8 * horizon)


def require_bound(span: Span, multipliers: Multipliers, factor: fmpq, convex: bool) -> None:
    """Stop unless the quantity is at most `factor` times R², or times gap_0 if not `convex`."""
    function, penalty, shares = multipliers
    if min(*function.values(), *penalty.values(), *shares, factor) < 0 or not sum(shares) > 0:
        raise Unproved("no multiplier may be negative, and the shares must not all be 0")
    if len(shares) != max(len(span.measured), 1):
        raise Unproved("each point that is measured needs one share")
    x, g = _matrix(span.points), _matrix(span.gradients)
    slopes, softness = g - x * arb(span.least), arb(1 / (span.most - span.least))
    form, net = _combined(function, slopes, slopes * softness - x)
    # What the bound less the quantity and the inequalities leaves of each value.
    left, of_gap = -net, not len(span.measured)
    left[span.output[0]] -= ONE if of_gap else ZERO
    left[span.start] += ZERO if convex else factor
    # On a convex function the first point is the optimum, whose value is 0 whatever its weight.
    if min(left[1:] if convex else left, default=0) < 0:
        raise Unproved("the multipliers leave a value of the function with a negative weight")
    # A value is at least μ/2 ‖x‖² + softness/2 ‖g - μx‖² if convex, and otherwise ‖g‖²/2L.
    weights = net + left if convex else net
    form += _squares(x, weights * span.least / 2) + _squares(slopes, weights * softness / 2)
    if convex:
        form[0, 0] += factor
    else:
        form += _squares(g, left / (2 * span.most))
    if not of_gap:
        form -= _squares(_matrix(span.measured), np.array(shares) / sum(shares))
    if len(span.corners):
        more, net = _combined(penalty, _matrix(span.subgradients), -_matrix(span.corners))
        net[span.output[1]] += ONE if of_gap else ZERO
        if max(net[1:], default=0) > 0:
            raise Unproved("the multipliers leave a value of the penalty with a negative weight")
        form += more
    _require_definite((form + form.transpose()) / 2)


def _matrix(rows: Value) -> arb_mat:
    return arb_mat(*rows.shape, rows.ravel().tolist())


def _squares(rows: arb_mat, weights: Value) -> arb_mat:
    diagonal = arb_mat(len(weights), len(weights))
    for place, weight in enumerate(weights):
        diagonal[place, place] = weight
    return rows.transpose() * (diagonal * rows)


def _combined(weights: Weights, slopes: arb_mat, shifted: arb_mat) -> tuple[arb_mat, Value]:
    """Of Σ weight × (p_i - p_j + ⟨g_j, z_i - z_j⟩): minus its form, and the weight of each p."""
    count = slopes.nrows()
    net, towards = np.full(count, ZERO), arb_mat(count, count)
    for (i, j), weight in weights.items():
        if not (0 <= i < count and 0 <= j < count):
            raise Unproved(f"the run has only {count} such points")
        net[i] += weight
        net[j] -= weight
        towards[j, i] -= weight
        towards[j, j] += weight
    return slopes.transpose() * (towards * shifted), net


def _require_definite(form: arb_mat) -> None:
    """Every pivot of Gaussian elimination is positive."""
    size = form.nrows()
    for k in range(size):
        if not (pivot := form[k, k]) > 0:
            raise Unproved("the quadratic form cannot be shown to be positive definite")
        row = arb_mat(1, size, [form[k, j] if j > k else 0 for j in range(size)])
        form -= row.transpose() * (row / pivot)


def measures(statement: Statement) -> tuple[Expr, ...]:
    """Those that have a worst case. With a penalty, the gradient need not tend to 0."""
    if statement.setting.name == smooth.NONCONVEX:
        return smooth.LEAST_SQUARED_GRADIENT, smooth.GAP
    gradient = () if smooth.has_penalty(statement.graph) else (smooth.LEAST_SQUARED_GRADIENT,)
    return smooth.GAP, smooth.SQUARED_DISTANCE, *gradient


def initial_size(statement: Statement) -> Expr:
    """What the worst case is measured against."""
    return smooth.INITIAL_GAP if statement.setting.name == smooth.NONCONVEX else smooth.RADIUS**2


def check(fields: Fields, subject: Subject) -> tuple[str, list[str]]:
    statement, parameters = subject.on_one_function()
    convex = statement.setting.name != smooth.NONCONVEX
    if parameters or open_constants(statement) or statement.noisy or statement.claim.equality:
        raise Unproved("this kind proves a bound with fixed constants and parameters, and no noise")
    penalised = smooth.has_penalty(statement.graph)
    if statement.quantity not in measures(statement):
        raise Unproved("this kind bounds the gap, the squared distance or the least gradient")
    factor, powers = factors(statement.bound)
    if powers != factors(initial_size(statement))[1]:
        raise Unproved("the bound must be a number times R**2, or for nonconvex times gap_0")
    horizon = _horizon(statement)
    multipliers = Multipliers(
        _weights(fields.get("function")),
        _weights(fields.get("penalty")) if penalised else {},
        [rational(share) for share in fields.numbers("shares", MAX_STEPS + 1)],
    )
    with precision(horizon):
        span = span_of(statement, {}, horizon, statement.quantity, not convex)
        require_bound(span, multipliers, rational(factor), convex)
    return "the bound less the quantity is a sum of non-negative terms", []


def _horizon(statement: Statement) -> int:
    for test in conjuncts(op.AND(op.TRUE, *statement.assumptions.values())):
        if test.op is op.EQUAL and test.args[0] in (op.ROUND, op.HORIZON) and test.args[1].integer:
            if not 1 <= test.args[1].integer <= MAX_STEPS:
                raise InputError(f"T must be from 1 to {MAX_STEPS}")
            return test.args[1].integer
    raise Unproved("the claim must assume one number of steps, as in T == 10")


def _weights(entries: Any) -> Weights:
    found = {}
    for entry in items(entries, "the list of multipliers", MAX_POINTS**2):
        if len(items(entry, "a multiplier", 3)) < 3 or {type(entry[0]), type(entry[1])} != {int}:
            raise InputError("a multiplier is the places of two points, and a weight")
        found[entry[0], entry[1]] = rational(number(entry[2], "a weight"))
    return found
