"""A proof's file, read with its types and limits.

It is a JSON object with the `format` `optaudit-proof`, the `version` 1, and these:

- `claim` is the id. `statement` has its `on`, `quantity`, `bound`, `equality`, `assumptions`,
  `definitions`, `readings` and `parameters`, as text.
- `method` has its `name`, `defaults`, what it `requires`, its `readings`, and one of its `graphs`
  for each choice of those.
- `terms` has each term once: an operation, the name and shape of a variable or a sequence, and then
  the places of its arguments in this list.
- `cases` has the steps of each case. A step names terms and earlier steps by their places, from 0.
"""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NoReturn

from theory.envelope import Format
from theory.errors import InputError
from theory.expressions import Expr, Operation, Role, Shape, number
from theory.expressions import operations as op
from theory.expressions.nodes import OPERATIONS
from verify.kernel.proofs import steps, terms, work
from verify.kernel.proofs.facts import Known

PROOF = Format("optaudit-proof", "proof", max_bytes=20_000_000)
MOST_TERMS = 500_000
MOST_DEPTH = 250
MOST_VARIABLES = 300

_NUMBER = re.compile(r"-?\d{1,4000}(/[1-9]\d{0,3999})?", re.ASCII)
_NAME = re.compile(r"[\w .]{1,80}")
_CONNECTIVES = op.AND, op.OR, op.NOT
_ANY_NUMBER = op.ADD, op.MULTIPLY, op.AND, op.OR
_ARITY = {op.NEGATIVE: 1, op.NOT: 1, op.PI.op: 0, terms.RECIPROCAL: 1, terms.EXTREME: 2}
_ARITY |= {op.LOG1P: 1, op.TENSOR_TOTAL: 1, op.TRUE.op: 0, op.FALSE.op: 0}
_ARITY |= dict.fromkeys([op.ROW_AT, op.BATCH_GRADIENT, op.BATCH_LOSS, op.TABLE, op.LOOKUP], 2)
_ARITY |= {op.STORE: 3, op.TABLE_SUM: 1}
_ONLY_IN_METHODS = {*op.COMPARISONS, op.TRUE.op, op.FALSE.op} - {*terms.RELATIONS}


def _malformed(what: str, found: Any) -> NoReturn:
    raise InputError(f"this is not {what}: {ascii(found)[:80]}")


def _earlier(items: Sequence[Any], place: Any, what: str) -> Any:
    if type(place) is not int or not 0 <= place < len(items):
        _malformed(f"the place of an earlier {what}", place)
    return items[place]


def _arity(kind: Operation) -> int | None:
    if kind.arguments:
        return len(kind.arguments.split(","))
    return _ARITY.get(kind, 2 if kind.sign else None)


class Table:
    """The file's terms. Each is an operation and the places of earlier terms."""

    def __init__(self, rows: Any) -> None:
        if not isinstance(rows, list) or len(rows) > MOST_TERMS:
            raise InputError(f"terms must be a list of at most {MOST_TERMS:,}")
        self._terms: list[Expr] = []
        self._free: dict[Expr, frozenset[Expr]] = {}
        self._for_steps: set[tuple[Expr, bool | None]] = set()
        for row in rows:
            node = self._node(row)
            work.spend(10 + sum(len(argument.variables) + 1 for argument in node.args))
            if node.depth > MOST_DEPTH or len(node.variables) > MOST_VARIABLES:
                raise InputError(
                    f"a term may nest {MOST_DEPTH} deep, and have {MOST_VARIABLES} variables"
                )
            if not _well_formed(node):
                _malformed("a term", row)
            self._terms.append(node)
            self._free[node] = self._free_indices(node)

    def _node(self, row: Any) -> Expr:
        match row:
            case ["number", str(digits)] if _NUMBER.fullmatch(digits):
                return number(Fraction(digits))
            case ["index", int(name)] if type(name) is int and 0 < name <= MOST_DEPTH:
                return Expr(op.INDEX, label=name)
            case [str(name), str(label), 0 | 1 | 2 as shape, *places] if name in OPERATIONS:
                kind = OPERATIONS[name]
                named = kind.role == Role.VARIABLE and kind is not op.INDEX and not places
                timed = kind is terms.ENTRY or (kind is terms.RANDOM_ENTRY and places)
                if (named or timed) and _NAME.fullmatch(label):
                    return Expr(kind, self._at(places), label, Shape(shape))
            case [str(name), *places] if name in OPERATIONS:
                kind = OPERATIONS[name]
                if len(places) == _arity(kind) or (kind in _ANY_NUMBER and places):
                    return kind(*self._at(places))
        _malformed("a term", row)

    def _at(self, places: Sequence[Any]) -> tuple[Expr, ...]:
        return tuple(_earlier(self._terms, place, "term") for place in places)

    def _free_indices(self, node: Expr) -> frozenset[Expr]:
        free = [self._free[argument] for argument in node.args]
        if node.op in terms.BINDERS:
            free = [free[0] - free[1], *free[2:]]
        return frozenset([node] if node.op is op.INDEX else []).union(*free)

    def quantity(self, place: Any, condition: bool | None = False) -> Expr:
        """With `condition` it must be a condition instead, and with None it may be either."""
        (node,) = self._at([place])
        if self._free[node]:
            _malformed("a term in which every index has its sum", place)
        if condition not in (None, node.op.role == Role.CONDITION):
            _malformed("a condition" if condition else "a quantity", place)
        return node

    def term(self, place: Any, condition: bool | None = False) -> Expr:
        """One that may stand in a step."""
        node: Expr = _earlier(self._terms, place, "term")
        if (node, condition) not in self._for_steps:
            if self.quantity(place, condition).has(*_ONLY_IN_METHODS):
                _malformed("a term whose only comparisons are ≤, < and =", place)
            self._for_steps.add((node, condition))
        return node

    def formula(self, place: Any) -> Expr:
        return self.term(place, condition=True)


def _well_formed(node: Expr) -> bool:
    """Conditions and quantities each stand where they belong, and what counts is a scalar."""
    tests = [argument.op.role == Role.CONDITION for argument in node.args]
    if node.op in _CONNECTIVES:
        return all(tests)
    if node.op in terms.BINDERS and node.args[1].op is not op.INDEX:
        return False
    if node.op in (terms.WHOLE, terms.WHOLE_LETTER):
        return node.shape == Shape.SCALAR
    return tests == [True, False, False] if node.op is op.WHERE else not any(tests)


def read_steps(rows: Any, table: Table) -> list[steps.Step]:
    found: list[steps.Step] = []

    def fact(place: Any) -> int:
        return _earlier(range(len(found)), place, "step")

    def known(conditions: list[Any], formula: Any) -> Known:
        return Known(_each(table.formula, conditions), table.formula(formula))

    def pair(row: Any) -> tuple[Expr, Expr]:
        match row:
            case [variable, value]:
                return table.term(variable), table.term(value)
        _malformed("a letter and its value", row)

    def step(row: Any) -> steps.Step:
        match row:
            case ["premise", int(place)]:
                return steps.Premise(place)
            case ["axiom", str(name), list(values)]:
                return steps.Instance(name, _each(lambda v: table.term(v, None), values))
            case ["substitution", of, list(values)]:
                return steps.Substitution(fact(of), _each(pair, values))
            case ["congruence", of, letter, context]:
                return steps.Congruence(fact(of), table.term(letter), table.term(context))
            case ["summation", of, "E" | "total" as kind]:
                return steps.Summation(fact(of), OPERATIONS[kind])
            case ["induction", list(conditions), formula, index, start, base, later]:
                parts = table.term(index), table.term(start), fact(base), fact(later)
                return steps.Induction(known(conditions, formula), *parts)
            case ["deduction", list(conditions), formula, list(uses), argument]:
                why = _contradiction(argument, table, MOST_DEPTH)
                return steps.Deduction(known(conditions, formula), _each(fact, uses), why)
        _malformed("a step", row)

    for row in rows if isinstance(rows, list) else _malformed("a list of steps", rows):
        found.append(step(row))
    return found


def _each(read: Callable[[Any], Any], rows: list[Any]) -> tuple[Any, ...]:
    work.spend(5 * len(rows))
    return tuple(map(read, rows))


def _contradiction(row: Any, table: Table, depth: int) -> steps.Contradiction:
    def product(part: Any) -> steps.Product:
        match part:
            case [weight, *comparisons]:
                return steps.Product(table.term(weight), _each(table.formula, comparisons))
        _malformed("a product", part)

    match row:
        case ["sum", *products]:
            return steps.Combination(_each(product, products))
        case ["cases", on, *branches] if depth:
            inner = _each(lambda branch: _contradiction(branch, table, depth - 1), branches)
            return steps.Cases(table.formula(on), inner)
    _malformed(f"a contradiction with at most {MOST_DEPTH} cases within each other", row)
