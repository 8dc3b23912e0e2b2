"""One L-smooth function P on all of space: μ-strongly convex, convex, or only bounded below.

A run has these sequences. x in round 1 is any point, and the rule's state is 0 before round 1.
In each round t ≥ 1, and also after round T:

- `loss` is P(x). The rule's `g` is grad_f(x), and its `f.grad(v)` is grad_f(v).
- Each entry of the state, and `step`, is what the statement's graph gives.
- x in round t + 1 is x + step. Nothing is projected, and so a `metric` means nothing.
- `output` is the rule's `state.output` if it assigns one, and otherwise x in round t + 1.

grad_f is grad_P, and nothing is random, unless the claim names `sigma`. Then grad_f(v) is the
noisy gradient that round t is given at v, and x is random from round 2 on. A vector is known in
round t if it is made of u, x in rounds up to t, the state in rounds before t, and grad_P and prox.

A proof adds up expectations as if all were finite, so it holds for noise with finitely many
outcomes in each round. That is enough. By Richter's theorem, any other noise can be replaced, round
by round, with such noise that has the same mean and variance at the points asked about, and gives
the same value to any few finite expectations. So a theorem holds whenever the expectations in the
claim itself are finite. A quantity E(q) with q ≥ 0 need not be known to be: apply this to
min(q, M), and let M grow.

If the rule calls `prox`, the objective is P + penalty, for any convex penalty, and otherwise it is
P. In the convex settings u is a point at which the objective is least. It is not random.

A claim speaks of the last round T, for every T ≥ 1, and the constants do not change in a run.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache

from theory.expressions import Expr, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import (
    STEP_SIZE,
    conjuncts,
    factors,
    folded,
    is_positive,
    product,
    simplified,
)
from theory.expressions.evaluation import approximate
from theory.expressions.formulas import built_ins, parse, resolve
from theory.methods import tracing
from theory.methods.tracing import Graph
from theory.settings import axioms
from theory.settings.axioms import TWO_VECTORS, Axiom, letters_of
from theory.settings.online import STEP

STRONGLY_CONVEX, CONVEX, NONCONVEX = NAMES = "strongly-convex", "convex", "nonconvex"

L, MU, RADIUS, SIGMA, INITIAL_GAP = map(op.BUILT_IN.named, ("L", "mu", "R", "sigma", "gap_0"))
BEST = op.BUILT_IN.named("best")
"""The objective's greatest lower bound."""
GAP, SQUARED_DISTANCE = map(op.BUILT_IN.named, ("gap", "squared_distance"))
LEAST_SQUARED_GRADIENT = op.BUILT_IN.named("least_squared_gradient")
"""The least E‖∇P(x)‖² in rounds 1 to T + 1. Proofs hold for any lower bound on those."""
MEASURES = GAP, SQUARED_DISTANCE, LEAST_SQUARED_GRADIENT
"""The usual quantities. Each is an expectation, never negative, and of second order near u."""
OPTIMUM, OUTPUT = (op.BUILT_IN.named(name, Shape.VECTOR) for name in ("u", "output"))


def _named(*variables: Expr) -> dict[str, Expr]:
    return {variable.label: variable for variable in variables}


_CONSTANTS = built_ins(["T"]) | _named(L, SIGMA, INITIAL_GAP, BEST, LEAST_SQUARED_GRADIENT)
_INPUTS = {**tracing.INPUTS, **_named(op.DIMENSION, OUTPUT, GAP)}
_CONVEX_INPUTS = _INPUTS | _named(OPTIMUM, SQUARED_DISTANCE)

CONSTANTS = {
    STRONGLY_CONVEX: _CONSTANTS | _named(RADIUS, MU) | {"kappa": L / MU},
    CONVEX: _CONSTANTS | _named(RADIUS),
    NONCONVEX: _CONSTANTS,
}
INPUTS = {STRONGLY_CONVEX: _CONVEX_INPUTS, CONVEX: _CONVEX_INPUTS, NONCONVEX: _INPUTS}
KNOWN_BEFOREHAND = ("t", "T", "L", "mu", "kappa", "R", "gap_0", "sigma")
"""The names that a parameter's formula may use."""
LEAST_CURVATURE = {STRONGLY_CONVEX: MU, CONVEX: op.ZERO, NONCONVEX: -L}

_FACTS = (
    ("T >= 1 and d >= 1 and L > 0 and sigma >= 0", ""),
    ("least_squared_gradient <= E(norm(grad_P(x))**2)", "1 <= t <= T + 1"),
)
FACTS = {STRONGLY_CONVEX: (*_FACTS, ("0 < mu < L", "")), CONVEX: _FACTS, NONCONVEX: _FACTS}
"""What every step of a proof may use, each with the rounds in which it holds, unless all."""

_ABOVE_TANGENT = "(P(v) - P(w) - dot(grad_P(w), v - w))"
_CHANGE = "norm(grad_P(v) - grad_P(w))**2"
_ALIGNMENT = "dot(grad_P(v) - grad_P(w), v - w)"
_INTERPOLATION = {
    STRONGLY_CONVEX: (
        f"2*(L - mu)*{_ABOVE_TANGENT} >= {_CHANGE} + mu*L*norm(v - w)**2 - 2*mu*{_ALIGNMENT}"
    ),
    CONVEX: f"2*L*{_ABOVE_TANGENT} >= {_CHANGE}",
    NONCONVEX: f"4*L*{_ABOVE_TANGENT} >= {_CHANGE} - L**2*norm(v - w)**2 + 2*L*{_ALIGNMENT}",
}
"""Taylor, Hendrickx and Glineur (2017). Points, values and gradients that meet it in pairs belong
to some function of the class, so it is also the whole check of a counterexample."""

_VECTOR = letters_of(vector="v")
_RUN = {
    "step": Axiom("next(x) == x + step", "t >= 1"),
    "unbiased noise": Axiom(
        "E(dot(grad_f(v) - grad_P(v), w)) == 0", "t >= 1", letters_of(known="vw")
    ),
    "variance": Axiom(
        "E(norm(grad_f(v) - grad_P(v))**2) <= sigma**2", "t >= 1", letters_of(known="v")
    ),
}
_OPTIMUM = {
    "optimum": Axiom("grad_P(u) == 0", needs="no penalty"),
    "penalised optimum": Axiom(
        "penalty(v) >= penalty(u) - dot(grad_P(u), v - u)", letters=_VECTOR, needs="penalty"
    ),
    "prox": Axiom(
        "c*penalty(w) >= c*penalty(prox(v, c)) + dot(v - prox(v, c), w - prox(v, c))",
        "c > 0",
        letters_of(scalar="c", vector="vw"),
        needs="penalty",
    ),
}
_BOUNDED_BELOW = {"lower bound": Axiom("2*L*(P(v) - best) >= norm(grad_P(v))**2", letters=_VECTOR)}

AXIOMS = {
    name: axioms.ALGEBRA
    | {"interpolation": Axiom(_INTERPOLATION[name], letters=TWO_VECTORS)}
    | (_BOUNDED_BELOW if name == NONCONVEX else _OPTIMUM)
    | _RUN
    for name in NAMES
}


def has_penalty(graph: Graph) -> bool:
    return graph.whole.has(op.PROX)


@cache
def meanings(setting: str, penalised: bool, noisy: bool) -> dict[Expr, Expr]:
    """What the measures of a run stand for, in terms of its sequences and of none of each other."""

    def objective(point: str) -> str:
        return f"P({point}) + penalty({point})" if penalised else f"P({point})"

    mean = "E" if noisy else ""
    best = "best" if setting == NONCONVEX else f"({objective('u')})"
    texts = {
        INITIAL_GAP: f"{objective('at(x, 1)')} - {best}",
        GAP: f"{mean}({objective('output')} - {best})",
    }
    if setting != NONCONVEX:
        texts[BEST] = best
        texts[RADIUS] = "norm(at(x, 1) - u)"
        texts[SQUARED_DISTANCE] = f"{mean}(norm(output - u)**2)"
    names = {**CONSTANTS[setting], **INPUTS[setting], "step": STEP}
    return {name: resolve(parse(text, name.label), names) for name, text in texts.items()}


def fixed_constants(assumptions: Iterable[Expr]) -> tuple[dict[Expr, Expr], list[Expr]]:
    """What equations such as L == 1, mu == L/10 or kappa == 25 fix, and the equations so used up.

    No value holds a constant that has one itself.
    """
    values: dict[Expr, Expr] = {}
    used = []
    for equation in (part for test in assumptions for part in conjuncts(test)):
        if equation.op is op.EQUAL and equation.variables <= {L, MU, SIGMA}:
            sides = (folded(side.substitute(values)) for side in equation.args)
            if solved := _solved(*sides):
                values = {k: folded(v.substitute(solved)) for k, v in values.items()} | solved
                used.append(equation)
    return values, used


def _solved(left: Expr, right: Expr) -> dict[Expr, Expr]:
    """One constant in terms of the rest, if both sides are products."""
    if left is SIGMA and not right.variables:
        return {SIGMA: right}
    (above, powers), (below, others) = factors(left), factors(right)
    # L and μ are positive, so they cancel.
    exponents: dict[Expr, Fraction] = defaultdict(Fraction)
    for base, exponent in [*powers, *((base, -exponent) for base, exponent in others)]:
        exponents[base] += exponent
    if above * below > 0 and all(base in (L, MU) or is_positive(base) for base in exponents):
        for constant in (MU, L):
            if (own := exponents.pop(constant, 0)) in (1, -1):
                rest = tuple((base, -e / own) for base, e in exponents.items() if e)
                return {constant: product((below / above) ** int(own), rest)}
            if own:
                break
    return {}


def with_constants(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """The formula with values put in. If they fix κ, that is written as a number too."""
    if not expr.has(L, MU):
        return expr.substitute(values)
    kappa = simplified((L / MU).substitute(values).substitute({L: STEP_SIZE}))
    ratios = {} if kappa.variables else {L / MU: kappa, MU / L: folded(1 / kappa)}
    return expr.substitute({**values, **ratios})


def is_empty(values: Mapping[Expr, Expr]) -> bool:
    """Whether these values plainly break 0 < μ < L or σ ≥ 0."""
    tests = (op.LESS(1, L / MU), op.LESS(0, L), op.LESS(0, MU), op.AT_MOST(0, SIGMA))
    filled = (with_constants(test, values) for test in tests)
    return any(not test.variables and not approximate(test) for test in filled)
