"""From a formula to the terms of a proof, in which each name is a term of a sequence."""

from collections.abc import Callable, Mapping

from theory.errors import InputError, unknown
from theory.expressions import Expr, Operation, Role, Shape, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.formulas import Formula, Names, parse
from verify.kernel.proofs import terms
from verify.kernel.proofs.terms import T, s, t

_TRUTHS = {op.TRUE: op.AT_MOST(0, 0), op.FALSE: op.LESS(0, 0)}


def quantity(formula: Formula, names: Names) -> Expr:
    return bind(op.as_number(parse(formula, repr(formula))), {}, names)


def statement(text: str, names: Names) -> Expr:
    return bind(op.as_condition(parse(text, repr(text))), {}, names)


def bind(expr: Expr, meanings: Mapping[Expr, Expr], names: Mapping[str, Expr] = {}) -> Expr:
    """The expression with each variable and name replaced by what a proof takes it for.

    `names` has each `constant(p)` as that text, which no name of a user's can be.
    """

    def meaning(node: Expr) -> Expr | None:
        if node in meanings:
            return meanings[node]
        if node.op in (op.NAME, op.CONSTANT):
            name = node.label or f"constant({node.args[0].label})"
            if name not in names:
                raise unknown("name", name, filter(str.isidentifier, names))
            return names[name]
        if node.op is op.EARLIER:
            raise InputError("a proof cannot speak of `earlier`")
        return None

    whole = _lowered((expr.transform(_opened) if expr.has(op.SERIES) else expr).rewrite(meaning))
    return whole.substitute(_TRUTHS) if whole.has(Role.CONDITION) else whole


def _opened(node: Expr) -> Expr:
    """A written series over a letter that nothing else can name, until `_series` binds it."""
    if node.op is not op.SERIES or not isinstance(node.args[1].label, str):
        return node
    letter = Expr(terms.WHOLE_LETTER, label=node.depth)
    return op.SERIES(terms.term_at(node, letter), letter, node.args[2])


@terms.remembered  # The formulas of a proof share most of their parts.
def _lowered(node: Expr) -> Expr:
    node = folded(node.with_args(*map(_lowered, node.args)))
    if node.op in _REWRITTEN:
        return _REWRITTEN[node.op](*node.args)
    if node.op in (op.CLIP, op.CEIL, op.MEAN, op.MODULO, op.PREVIOUS, op.NEXT):
        return _lowered(op.expanded_once(node))
    return node


def _raised(base: Expr, exponent: Expr) -> Expr:
    if (exponent.value or 0) < 0:
        return _over(_raised(base, number(-exponent.label)))
    return op.SQRT(base) if exponent is number(0.5) else base**exponent


def _over(divisor: Expr) -> Expr:
    if divisor is op.ZERO:
        raise InputError("it divides by zero")
    return number(1 / divisor.value) if divisor.value else terms.RECIPROCAL(divisor)


def _index(value: Expr) -> Expr:
    if not terms.is_plain(value):
        raise InputError("an index must be one number, and must not be random")
    return value


def _series(term: Expr, index: Expr, last: Expr) -> Expr:
    if index.op is op.INDEX:
        return op.SERIES(term, index, last)
    return terms.bound(op.SERIES, term, index, _index(last))


def _function(label: str, shape: Shape, *indices: Expr) -> Callable[..., Expr]:
    """One that depends on the round is that of a random draw."""

    def apply(point: Expr, *others: Expr) -> Expr:
        if point.shape != Shape.VECTOR and point is not op.ZERO:
            raise InputError(f"{label} takes a vector")
        return terms.entry(label, shape, point, *others, *indices, random=bool(indices))

    return apply


_REWRITTEN: dict[Operation, Callable[..., Expr]] = {
    op.DIVIDE: lambda a, b: folded(a * _over(b)),
    op.POWER: _raised,
    op.AT_LEAST: lambda a, b: op.AT_MOST(b, a),
    op.GREATER: lambda a, b: op.LESS(b, a),
    # A name that stands for a test was read as `name != 0`.
    op.UNEQUAL: lambda a, b: a if a.op.role == Role.CONDITION else op.NOT(op.EQUAL(a, b)),
    op.AT: lambda e, value: e.substitute({t: _index(value)}),
    op.AFTER: lambda e, value: e.substitute({s: _index(value)}),
    op.SERIES: _series,
    op.UPTO: lambda e, last: _series(e, t, last),
    op.SUM: lambda e: _series(e, t, T),
    op.PEAK: lambda e: terms.bound(terms.EXTREME, e, t),
    op.LEAST: lambda e: -terms.bound(terms.EXTREME, -e, t),
    op.OBJECTIVE: _function("P", Shape.SCALAR),
    op.FULL_GRADIENT: _function("grad_P", Shape.VECTOR),
    op.PENALTY: _function("penalty", Shape.SCALAR),
    op.PROX: _function("prox", Shape.VECTOR),
    op.ROW_LOSS: _function("f", Shape.SCALAR, s, t),
    op.ROW_GRADIENT: _function("grad_f", Shape.VECTOR, s, t),
}

UNREAD = (
    *(k for k in _REWRITTEN if k.role in (Role.STATISTIC, Role.STATEMENT) and k is not op.SERIES),
    op.PREVIOUS,
    op.NEXT,
)
"""What `bind` turns into terms. Until then nothing shows which rounds and draws these read."""
