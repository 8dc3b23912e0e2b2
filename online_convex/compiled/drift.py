"""What an online round does to the coordinates that its row lacks, if that is linear.

With momentum, a penalty or a ball they all move, but by one small matrix: a coordinate's values in
x and in the rule's other vectors go from v to A v. Their part of a norm or an inner product then
follows from the Gram matrix of those vectors, which goes from G to A G Aᵀ.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from online_convex.compiled.combinations import Combination, Matrix, NotLinear, linear, sum_of
from online_convex.compiled.layouts import L2, ROW
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import folded, separated
from theory.expressions.nodes import in_order


@dataclass(frozen=True)
class Drift:
    new: dict[Expr, Expr]
    """Each variable's next value, in which a reduction goes over the row's coordinates only."""
    matrix: Matrix
    """A, with a row for each vector but the extremes."""
    extremes: dict[Expr, Expr]
    """Each peak and least of a vector, with the idle term. That is extreme where x is."""
    lengths: list[tuple[Combination, Expr]]
    """Each vector whose products are read from the Gram matrix, and its squared length."""
    left_out: list[Expr]
    """The terms that reductions pass over as 0, at a coordinate of zeros. One may be 0/0 there."""


def drift(new: Mapping[Expr, Expr], statistics: Mapping[Expr, Expr], measures_x: bool) -> Drift:
    """Read a round off its assignments, or raise `NotLinear`.

    `statistics` says which variables hold one, and `measures_x` that the loop itself needs ‖x‖.
    """
    lengths: dict[Expr, tuple[Combination, Expr]] = {}
    left_out: list[Expr] = []

    def total(term: Expr, u: Expr, v: Expr, factor: Expr = op.ONE) -> Expr:
        if not (_reads_row(u) or _reads_row(v)):
            return factor * bilinear("gram", _combination(u), _combination(v))
        return op.TOTAL(term) + factor * bilinear("rest", _combination(u), _combination(v))

    def split(node: Expr) -> Expr:
        if node.op.role != Role.REDUCTION:
            return node
        if _idle(term := node.args[0]) is op.ZERO:
            if (at_zero := _at_zero(term)) is not op.ZERO:
                left_out.append(at_zero)
            return node
        if node.op is not op.TOTAL:
            raise NotLinear
        factor, product = separated(term, lambda part: not part.shape)
        for u in (vectors := _two_factors(product)):
            lengths[u] = _combination(u), folded(total(u**2, u, u))
        return folded(total(term, *vectors, factor))

    if measures_x:
        split(op.TOTAL(op.ITERATE**2))
    values = op.expanded(op.TOGETHER(*new.values())).transform(split).args
    new = dict(zip(new, values, strict=True))
    extremes = {
        variable: _idle_extreme(statistic, new[variable].args[1])
        for variable, statistic in statistics.items()
        if variable.shape and statistic.op in (op.PEAK, op.LEAST)
    }
    matrix = {v: _combination(value) for v, value in new.items() if v.shape and v not in extremes}
    return Drift(new, matrix, extremes, list(lengths.values()), left_out)


def entry(name: str, v: Expr, w: Expr) -> Expr:
    """The variable for an entry of a symmetric matrix, whose rows and columns are vectors."""
    return op.LOCAL.named(" ".join([name, *(f"{u.op}:{u.label}" for u in in_order([v, w]))]))


def bilinear(name: str, first: Combination, second: Combination) -> Expr:
    """The inner product of two combinations, if that symmetric matrix is the Gram matrix."""
    rows = {v: sum_of([b * entry(name, v, w) for w, b in second.items()]) for v in first}
    return sum_of([a * rows[v] for v, a in first.items()])


def _two_factors(product: Expr) -> tuple[Expr, Expr]:
    if product.op is op.POWER and product.args[1].value == 2:
        return product.args[0], product.args[0]
    if product.op is op.MULTIPLY and len(product.args) == 2:
        return product.args[0], product.args[1]
    raise NotLinear


def _idle_extreme(statistic: Expr, term: Expr) -> Expr:
    term = _idle(term)
    convex = statistic.op is op.PEAK and term.op is op.ABS
    _combination(term.args[0] if convex else term)
    if not term.variables <= {op.ITERATE, L2}:
        raise NotLinear
    return statistic.op(term)


def _reads_row(vector: Expr) -> bool:
    return _without_row(vector) is not vector


def _without_row(vector: Expr) -> Expr:
    return vector.rewrite(lambda n: op.ZERO if n is ROW else None if n.shape else n)


def _at_zero(vector: Expr) -> Expr:
    """Its value at a coordinate where the row and all other vectors are 0."""
    return folded(vector.rewrite(lambda n: n if not n.shape else None if n.args else op.ZERO))


def _idle(vector: Expr) -> Expr:
    """Its value at a coordinate that the row lacks."""
    return folded(_without_row(vector), defined=True)


def _combination(vector: Expr) -> Combination:
    """The same in terms of the vector variables. Coefficients stay as they were written."""
    names: dict[Expr, Expr] = {}

    def hide(node: Expr) -> Expr | None:
        if node.shape > Shape.SCALAR or not node.variables:
            return None
        return names.setdefault(node, op.LOCAL.named(f"coefficient {len(names)}"))

    found = linear(_idle(vector).rewrite(hide))
    scalars = {name: node for node, name in names.items()}
    return {variable: weight.substitute(scalars) for variable, weight in found.items()}
