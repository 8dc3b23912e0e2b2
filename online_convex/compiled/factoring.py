"""Scalar factors moved out of norms and inner products.

The gradient of a loss is slope·a, so ‖g‖ becomes |slope|·‖a‖, which needs no pass of its own and
does not have to wait for the slope.
"""

from functools import lru_cache

from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import folded

_SIGNED = (op.TOTAL, op.MEAN, op.DOT)


def factored(expr: Expr) -> Expr:
    """The same value, with no reduction left that has a scalar factor inside."""
    return folded(expr).transform(_factored)


def _factored(node: Expr) -> Expr:
    if node.op.role != Role.REDUCTION or any(a.shape < Shape.VECTOR for a in node.args):
        return node
    scalars, vectors = zip(*(_split(argument, node.shape) for argument in node.args), strict=True)
    if any(vector.shape < Shape.VECTOR for vector in vectors):
        return node  # In total(2*g**0), only g says how many terms there are.
    if node.op is op.NORM and vectors[0].op is op.ABS:
        vectors = vectors[0].args
    factor = op.MULTIPLY(*scalars)
    return folded((factor if node.op in _SIGNED else op.ABS(factor)) * node.op(*vectors))


@lru_cache(maxsize=4096)
def _split(node: Expr, shape: Shape) -> tuple[Expr, Expr]:
    """Two factors of a node, of which the first is no wider than `shape`."""
    if node.shape <= shape:
        return node, op.ONE
    if node.op is op.POWER and (node.args[1].integer or 0) > 0:
        scalar, vector = _split(node.args[0], shape)
        return folded(scalar ** node.args[1]), vector ** node.args[1]
    if node.op is op.ABS:
        scalar, vector = _split(node.args[0], shape)
        return folded(op.ABS(scalar)), op.ABS(vector)
    if node.op in (op.MULTIPLY, op.DIVIDE, op.ADD, op.SUBTRACT, op.NEGATIVE):
        scalars, vectors = zip(*(_split(part, shape) for part in node.args), strict=True)
        if node.op in (op.MULTIPLY, op.DIVIDE):
            return folded(node.op(*scalars)), folded(node.op(*vectors))
        if len(set(vectors)) == 1:
            return folded(node.op(*scalars)), vectors[0]
    return op.ONE, node
