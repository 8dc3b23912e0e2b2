"""A finite sum: P is the mean of n convex L-smooth losses, and is μ-strongly convex.

With a loop, round s starts from a snapshot and t counts its steps. Without one, t counts all steps.

L, `L_P`, μ and `mu_each` are bounds on curvatures, and a claim is about all bounds that are valid.
So a proof may assume of none that it is attained, and a run or a counterexample may take any.

A proof may use `x`, the optimum `u`, the mean loss `P(v)`, one row's `f(v)`, their gradients
`grad_P(v)` and `grad_f(v)`, and the expectation `E(e)`. The state's entries are as before step t.

With a loop of `inner` steps, f is step t's row, `snap` the snapshot, and `after(e, r)` is e in
round r. `a` is the direction that step t would take from the snapshot, and `move` is
`-step*(grad_f(x) - grad_f(snap) + a)`. `stored` rows are drawn before the loop, or else n, and
`size` are left at step t. `slope` is ∇P at the snapshot, and `variance` the expected variance of
the rows' gradients there. `p.rule` writes out `a`, and the loop's variables in steps t + 1 and 1.

Without a loop, `start` is the first x, and f's row is uniform and independent of the run. `table`
is the table's vector at that row, and `table_mean` the mean of all. The axioms `first step` and
`later step` take the place of `p.rule`, and an assumption such as `n == 100` puts that number into
every formula. An entry whose name is taken gets a `_` after it.
"""

from theory.expressions import Shape
from theory.expressions import operations as op
from theory.expressions.formulas import built_ins
from theory.methods.parameters import Configurable
from theory.settings import axioms
from theory.settings.axioms import TWO_VECTORS, Axiom, letters_of

CONSTANTS = built_ins(
    ["n", "d", "L", "L_P", "mu", "mu_each", "kappa", "sigma", "gap_0", "distance_0"]
)
INPUTS = built_ins(
    ["s", "t", "gap", "squared_distance", "variance", "stored", "size", "in_order"]
) | {
    name: op.BUILT_IN.named(name, Shape.VECTOR) for name in ("x", "u", "a", "snap", "slope", "move")
}
ROWS, GAP, OUTER_ROUND = CONSTANTS["n"], INPUTS["gap"], INPUTS["s"]

FACTS = (("n >= 1 and L > 0 and 0 <= mu_each <= mu <= L", ""),)
"""What every step of a proof may use."""

_STEP = "t >= 1"
_UNIFORM = f"{_STEP} and (t == 1 or in_order == 0)"
_FOUR_ROWS = " and ".join(f"1 <= {index} <= n" for index in "tjik")

AXIOMS = axioms.ALGEBRA | {
    "optimum": Axiom("grad_P(u) == 0"),
    "strong convexity": Axiom(
        "P(w) >= P(v) + dot(grad_P(v), w - v) + mu/2*norm(w - v)**2", letters=TWO_VECTORS
    ),
    "convex loss": Axiom(
        "f(w) >= f(v) + dot(grad_f(v), w - v) + mu_each/2*norm(w - v)**2", letters=TWO_VECTORS
    ),
    "smooth loss": Axiom(
        "f(w) <= f(v) + dot(grad_f(v), w - v) + L/2*norm(w - v)**2", letters=TWO_VECTORS
    ),
    "other losses": Axiom(
        "n*P(w) - f(w) <= n*P(v) - f(v) + dot(n*grad_P(v) - grad_f(v), w - v)"
        " + (n - 1)*L/2*norm(w - v)**2",
        letters=TWO_VECTORS,
    ),
    "unbiased loss": Axiom("E(f(v)) == E(P(v))", _UNIFORM, letters_of(known="v")),
    "unbiased gradient": Axiom(
        "E(dot(grad_f(v), w)) == E(dot(grad_P(v), w))", _UNIFORM, letters_of(known="vw")
    ),
    "noise at the optimum": Axiom("E(norm(grad_f(u))**2) == sigma**2", _STEP),
    "exchangeable rows": Axiom(
        "E(dot(grad_f(snap), at(grad_f(snap), j)))"
        " == E(dot(at(grad_f(snap), i), at(grad_f(snap), k)))",
        f"s >= 1 and {_FOUR_ROWS} and (t == j and i == k or t != j and i != k)",
        letters_of(whole="ik"),
        needs="in order",
    ),
    "all rows": Axiom("upto(grad_f(snap), n) == n*slope", "s >= 1", needs="in order"),
    "sample size": Axiom(
        "upto(drawn, n) == stored", "s >= 1 and 0 <= stored <= n", needs="in order"
    ),
    "last snapshot": Axiom("after(snap, s + 1) == kept", "s >= 1", needs="last"),
    "random snapshot": Axiom(
        "gap == upto(E(P(kept) - P(u)), choices)/choices", "s >= 1 and choices >= 1", needs="random"
    ),
    "unbiased table": Axiom(
        "E(dot(table, w)) == E(dot(table_mean, w))", _STEP, letters_of(known="w"), needs="table"
    ),
    "first step": Axiom(
        "at(E(dot(v, w)), 2) == E(stepped)", "lawful", TWO_VECTORS, needs="no loop"
    ),
    "later step": Axiom(
        "next(E(dot(v, w))) == E(stepped)", "t >= 2 and lawful", TWO_VECTORS, needs="no loop"
    ),
}


def counts(method: Configurable) -> list[str]:
    """The parameters that it requires to be whole. A theorem takes each to be one number."""
    required = op.TOGETHER(*(need.condition for need in method.requirements))
    parts = list(required.args)
    for part in parts:
        parts += part.args if part.op is op.AND else ()
    parameters = map(op.PARAMETER.named, method.defaults)
    return [p.label for p in parameters if op.EQUAL(p, op.FLOOR(p)) in parts]
