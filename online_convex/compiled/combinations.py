"""Vectors as linear combinations of others, whose scalar coefficients are expressions."""

from functools import reduce

from online_convex.compiled.row_walks import COSTLY
from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import folded, simplified

Combination = dict[Expr, Expr]
"""The coefficient of each vector."""
Matrix = dict[Expr, Combination]


class NotLinear(Exception):
    pass


def coefficient(node: Expr) -> Expr:
    if node.shape > Shape.SCALAR or node.has(Role.REDUCTION, *COSTLY):
        raise NotLinear
    return node


def combined(*terms: tuple[Expr, Combination]) -> Combination:
    """The sum of these multiples of combinations."""
    found: Combination = {}
    for factor, combination in terms:
        for vector, weight in combination.items():
            found[vector] = folded(found.get(vector, op.ZERO) + factor * weight, defined=True)
    return {vector: weight for vector, weight in found.items() if weight is not op.ZERO}


def linear(node: Expr) -> Combination:
    """The node in terms of vector variables, gradients of rows and entries of tables."""
    kind, args = node.op, node.args
    if node is op.ZERO:
        return {}
    if node.shape == Shape.VECTOR and (not args or kind in (op.BATCH_GRADIENT, op.LOOKUP)):
        return {node: op.ONE}
    if kind in (op.ADD, op.SUBTRACT, op.NEGATIVE):
        signs = {op.SUBTRACT: [1, -1], op.NEGATIVE: [-1]}.get(kind, [1] * len(args))
        terms = [(folded(sign * op.ONE), linear(a)) for sign, a in zip(signs, args, strict=True)]
    elif kind is op.MULTIPLY:
        *factors, vector = sorted(args, key=lambda factor: factor.shape)
        terms = [(coefficient(op.MULTIPLY(*factors)), linear(vector))]
    elif kind is op.DIVIDE:
        terms = [(1 / coefficient(args[1]), linear(args[0]))]
    elif kind is op.WHERE and not node.has(*COSTLY):
        test, chosen, otherwise = coefficient(args[0]), linear(args[1]), linear(args[2])
        both = {v: (chosen.get(v, op.ZERO), otherwise.get(v, op.ZERO)) for v in chosen | otherwise}
        return {vector: op.WHERE(test, *weights) for vector, weights in both.items()}
    else:
        raise NotLinear
    found = {vector: simplified(weight) for vector, weight in combined(*terms).items()}
    return {vector: weight for vector, weight in found.items() if weight is not op.ZERO}


def variables_of(combination: Combination) -> Combination:
    return {vector: weight for vector, weight in combination.items() if not vector.args}


def times(combination: Combination, matrix: Matrix) -> Combination:
    """The combination with each vector replaced by its row, if the matrix has one for it."""
    return combined(
        *((w, matrix.get(v, {v: op.ONE})) for v, w in variables_of(combination).items())
    )


def sum_of(terms: list[Expr]) -> Expr:
    return folded(reduce(op.ADD, terms, op.ZERO))


def reachable(matrix: Matrix) -> dict[Expr, list[Expr]]:
    """For each row, the columns in which some power of the matrix can have an entry."""
    reach = {vector: [vector, *row] for vector, row in matrix.items()}
    for _ in matrix:
        reach = {
            v: [*{k: None for w in row for k in reach.get(w, [w])}] for v, row in reach.items()
        }
    return reach
