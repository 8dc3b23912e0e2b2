"""Formulas from text. The text is parsed into a syntax tree and never run as Python."""

import ast
import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import Any, TypeAlias

from theory.errors import InputError, unknown
from theory.expressions import operations as op
from theory.expressions import terms
from theory.expressions.algebra import folded
from theory.expressions.nodes import OPERATIONS, Expr, Operation, Role, number
from theory.expressions.terms import Term, checked

Formula: TypeAlias = str | float | Term
Names: TypeAlias = Mapping[str, Expr]

MAX_LENGTH = 2000
MAX_DEPTH = 40
MAX_NODES = 20_000
"""Of a formula with its definitions written out."""
_LARGEST_EXPONENT = op.MAX_BITS // 3
"""Enough for any constant that folding gives, since a digit takes more than three bits."""

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.invert,
    ast.Invert: operator.invert,
    ast.And: terms.method(op.AND),
    ast.Or: terms.method(op.OR),
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def _series(*values: Term) -> Term:
    term, index, last = terms.function(op.SERIES)(*values).expr.args
    if index.op is not op.NAME:
        raise TypeError("write series(term, index, last), with a name as the index")
    bound = op.INDEX.named(index.label)
    return Term(op.SERIES(term.substitute({index: bound}), bound, last))


def _extreme(of_two: Callable[..., Term], *values: Term) -> Term:
    if len(values) < 2:
        raise TypeError("max and min compare two or more values. Over rounds, use peak or least")
    return reduce(of_two, values)


_FUNCTIONS: dict[str, Callable[..., Term]] = {
    **{name: terms.function(found) for name, found in OPERATIONS.items() if found.arguments},
    "max": partial(_extreme, terms.maximum),
    "min": partial(_extreme, terms.minimum),
    "upto": lambda term, *last: terms.function(op.UPTO)(term, *(last or [terms.t])),
    "series": _series,
}


def _asking(operation: Operation, count: int, *values: Term) -> Term:
    if len(values) != count:
        raise TypeError(f"{operation} takes {count} arguments")
    return terms.method(operation)(*values)


_OF_TWO = (op.ROW_AT, op.BATCH_GRADIENT, op.BATCH_LOSS, op.TABLE, op.LOOKUP)
_OF_ROWS = _FUNCTIONS | {
    found.name: partial(_asking, found, count)
    for found, count in (dict.fromkeys(_OF_TWO, 2) | {op.STORE: 3, op.TABLE_SUM: 1}).items()
}
"""With what a method for finite sums may ask, where a file states one."""


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Turns a fault in a formula into an error that begins with `what`."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise InputError(f"{what}: {error}") from None


def parse(formula: Formula, what: str, of_rows: bool = False) -> Expr:
    """The formula as it is written. Its names mean nothing until they are resolved."""
    with refusing(what):
        if isinstance(formula, str):
            return _parsed(formula, of_rows)
        return _number(formula) if type(formula) is float else checked(terms.expression(formula))


@lru_cache(maxsize=4096)
def _number(value: float) -> Expr:
    """A sweep reads each default again for every run."""
    return checked(terms.expression(value))


def resolve(expr: Expr, names: Names) -> Expr:
    """The formula with each name replaced by what it stands for."""
    for name in sorted({node.label for node in expr.find(op.NAME)} - set(names)):
        raise unknown("name", name, names)
    return expr.rewrite(lambda node: names[node.label] if node.op is op.NAME else None)


def with_letters(formula: Formula, letters: Mapping[str, str]) -> Expr:
    """The formula as written, with other formulas in place of some of its names."""
    values = {op.NAME.named(name): parse(text, name) for name, text in letters.items()}
    return parse(formula, "a formula").substitute(values)


def built_ins(names: Collection[str]) -> dict[str, Expr]:
    return {name: op.BUILT_IN.named(name) for name in names}


def parse_number(formula: Formula, what: str, names: Collection[str] = ()) -> Expr:
    """A formula for one number. `names` are built in, unless they map to what they stand for."""
    scope = names if isinstance(names, Mapping) else built_ins(names)
    expr = op.as_number(parse(formula, what))
    if not expr.args and not expr.variables:
        return expr
    with refusing(what):
        if expr.has(Role.REDUCTION):
            raise ValueError("norms and inner products apply to vectors, and there is none")
        for node in expr.find(Role.STATISTIC, Role.STATEMENT):
            raise ValueError(f"{node.op} has a meaning only in a claim")
        for node in expr.variables - set(scope.values()):
            if node.op is not op.NAME and node.label not in scope:
                raise unknown("name", node.label, scope)
        return folded(resolve(expr, scope))


def substituted(expr: Expr, values: Mapping[Expr, Expr], what: str) -> Expr:
    """A formula with values put in, held to the limits that `parse` sets."""
    new = expr.substitute(values)
    if new is expr:
        return expr
    with refusing(what):
        return _of_moderate_size(new).transform(checked)


def _of_moderate_size(expr: Expr) -> Expr:
    """A short text can be long written out: a < b < c holds b twice."""
    if expr.size > MAX_NODES:
        raise ValueError(f"a formula may have at most {MAX_NODES:,} nodes once written out")
    return expr


@lru_cache(maxsize=4096)
def _parsed(text: str, of_rows: bool) -> Expr:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a formula may have at most {MAX_LENGTH} characters")
    line = " ".join(text.replace("^", "**").split())
    try:
        tree = ast.parse(line, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"cannot read {text!r} as a formula, such as 0.5/sqrt(t)") from None
    return _of_moderate_size(
        _build(tree, line.encode(), 0, _OF_ROWS if of_rows else _FUNCTIONS).expr
    )


def _build(node: ast.expr, source: bytes, depth: int, functions: Mapping[str, Any]) -> Term:
    def build(part: ast.expr) -> Term:
        return _build(part, source, depth + 1, functions)

    if depth > MAX_DEPTH:
        raise ValueError(f"a formula may nest at most {MAX_DEPTH} operations")
    match node:
        case ast.Constant(value=int() as whole):
            return Term(checked(number(whole)))
        case ast.Constant(value=float()):
            # From its digits, of which a float would lose some.
            digits = Decimal(source[node.col_offset : node.end_col_offset].decode())
            if digits and abs(digits.adjusted()) > _LARGEST_EXPONENT:
                raise ValueError(f"{digits} is too large or too small for floating point")
            return Term(checked(number(Fraction(digits or 0))))
        case ast.Name(id=name):
            return Term(op.PI if name == "pi" else op.NAME.named(name))
        case ast.UnaryOp(op=sign) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](build(node.operand))
        case ast.BinOp(op=sign) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](build(node.left), build(node.right))
        case ast.BoolOp(op=logic):
            return reduce(_OPERATORS[type(logic)], map(build, node.values))
        case ast.Compare(ops=signs) if all(type(sign) in _OPERATORS for sign in signs):
            sides = [build(side) for side in (node.left, *node.comparators)]
            links = [_OPERATORS[type(sign)](*sides[i : i + 2]) for i, sign in enumerate(signs)]
            return reduce(operator.and_, links)
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            if name not in functions:
                raise unknown("function", name, functions)
            if not node.args:
                raise ValueError(f"{name}() has no argument")
            return functions[name](*map(build, node.args))
    raise ValueError(f"{ast.unparse(node)!r} is not arithmetic")
