"""Scalar factors moved out of norms and inner products.

The gradient of a loss is slope·a, so ‖g‖ becomes |slope|·‖a‖, which needs no pass of its own and
does not have to wait for the slope.
"""

import sympy

from theory import nodes
from theory.nodes import Expr, Level

_ONE = sympy.Integer(1)


def factored(node: Expr, levels: dict[Expr, Level]) -> Expr:
    """The same value, with no reduction left that has a scalar factor inside."""
    if not node.has(nodes.Reduction):
        return node
    arguments = [factored(argument, levels) for argument in node.args]
    if not isinstance(node, nodes.Reduction):
        return node.func(*arguments)
    scalars, vectors = zip(
        *(_split(argument, node.level, levels) for argument in arguments), strict=True
    )
    factor = sympy.Mul(*scalars)
    signed = isinstance(node, nodes.Total | nodes.Inner) or factor == 1
    return (factor if signed else nodes.Absolute(factor)) * node.func(*vectors)


def _split(node: Expr, level: Level, levels: dict[Expr, Level]) -> tuple[Expr, Expr]:
    """Two factors of a node, of which the first is no wider than `level`."""
    if nodes.level_of(node, levels) <= level:
        return node, _ONE
    if node.is_Pow and node.exp.is_Integer and node.exp > 0:
        scalar, vector = _split(node.base, level, levels)
        return scalar**node.exp, vector**node.exp
    if node.is_Mul or node.is_Add:
        scalars, vectors = zip(*(_split(part, level, levels) for part in node.args), strict=True)
        if node.is_Mul:
            return sympy.Mul(*scalars), sympy.Mul(*vectors)
        if len(set(vectors)) == 1:
            return sympy.Add(*scalars), vectors[0]
    return _ONE, node
