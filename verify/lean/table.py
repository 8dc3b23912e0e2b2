"""The terms of a proof as data for the checker in Lean. Each is defined once, and then named."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from theory.expressions import Expr, number
from theory.expressions import operations as op
from verify.kernel.proofs import terms
from verify.kernel.proofs.facts import Known
from verify.lean.vocabulary import (
    INDEX,
    TEST,
    Symbol,
    body_of,
    is_letter,
    is_vector,
    literal_exponent,
    symbol_of,
)

_NAME = re.compile(r"\be_\d+")
_OPERATIONS = {
    op.ADD: "add",
    op.SUBTRACT: "sub",
    op.MULTIPLY: "mul",
    op.NEGATIVE: "neg",
    terms.RECIPROCAL: "inv",
    op.MINIMUM: "min",
    op.MAXIMUM: "max",
    op.AT_MOST: "le",
    op.LESS: "lt",
    op.EQUAL: "eq",
    op.TOTAL: "total",
}


def family(symbol: Symbol) -> str:
    """The field of the checker's `Model` that gives it a meaning."""
    return "pointwiseFn" if symbol.is_pointwise else "vectorFn" if symbol.is_vector else "scalarFn"


def halves(joined: Expr) -> tuple[Expr, Expr]:
    """The two sides of an `and` or an `or`, as the checker has them."""
    first, *rest = joined.args
    return first, joined.op(*rest)


@dataclass
class Table:
    definitions: dict[str, str] = field(default_factory=dict)
    """The name of each term, under its text."""
    symbols: dict[Symbol, int] = field(default_factory=dict)
    _variables: dict[Expr, int] = field(default_factory=dict)
    _names: dict[Expr, str] = field(default_factory=dict)

    def term(self, node: Expr) -> str:
        """Its name. Terms that the checker cannot tell apart have the same one."""
        if node not in self._names:
            if (simpler := _simpler(node)) is not None:
                self._names[node] = self.term(simpler)
            else:
                text = self._text(node)
                self._names[node] = self.definitions.setdefault(text, f"e_{len(self.definitions)}")
        return self._names[node]

    def terms(self, nodes: Iterable[Expr]) -> str:
        return f"[{', '.join(map(self.term, nodes))}]"

    def fact(self, known: Known) -> str:
        return f"⟨{self.terms(known.conditions)}, {self.term(known.formula)}⟩"

    def variable(self, letter: Expr) -> int:
        return self._variables.setdefault(letter, len(self._variables))

    def defined(self, text: str) -> str:
        """The text after its terms. One that is used once is written in place, which is faster."""
        uses = Counter(_NAME.findall(text))
        for definition, name in reversed(self.definitions.items()):
            uses.update(_NAME.findall(definition) if uses[name] else ())
        lines, inline = [], dict[str, str]()

        def filled(part: str) -> str:
            return _NAME.sub(lambda found: inline.get(found[0], found[0]), part)

        for definition, name in self.definitions.items():
            if uses[name] == 1:
                inline[name] = f"({filled(definition)})"
            elif uses[name]:
                lines.append(f"noncomputable def {name} : Term := {filled(definition)}")
        return "\n".join([*lines, filled(text)])

    def _text(self, node: Expr) -> str:
        kind, args = node.op, node.args
        if node.value is not None:
            return f"Term.num {node.value}"
        if node is INDEX:
            return "Term.index"
        if is_letter(node):
            wide = is_vector(node) or kind is TEST
            sort = "whole" if terms.is_whole(node) else "any" if wide else "scalar"
            return f"Term.var Kind.{sort} {self.variable(node)}"
        if kind in terms.BINDERS:
            adds, last = ("true", args[2]) if kind is op.SERIES else ("false", terms.T)
            return f"Term.over {adds} {self.term(body_of(node))} {self.term(last)}"
        if kind in (op.AND, op.OR):
            both = " ".join(map(self.term, halves(node)))
            return f"Term.join {'true' if kind is op.AND else 'false'} {both}"
        if kind in (op.WHERE, op.NOT):
            return f"Term.{'ite' if kind is op.WHERE else 'not'} {' '.join(map(self.term, args))}"
        if (exponent := literal_exponent(node)) is not None:
            head, args = f"Term.app Op.pow {exponent}", args[:1]
        elif symbol := symbol_of(node):
            place = self.symbols.setdefault(symbol, len(self.symbols))
            head = f"Term.app Op.{family(symbol)} {place}"
        else:
            name = _OPERATIONS.get(kind, "horizon" if node is terms.T else "dimension")
            head = f"binary Op.{name}"
        padding = [op.ZERO] * (2 - len(args))  # In the checker every operation takes two.
        return " ".join([head, *map(self.term, (*args, *padding))])


def _simpler(node: Expr) -> Expr | None:
    """The same term in the checker's fewer forms. Where nothing is random, E changes nothing."""
    kind, args, value = node.op, node.args, node.value
    if value is not None and value < 0:
        return -number(-value)
    if value is not None and value.denominator > 1:
        return value.numerator * terms.RECIPROCAL(value.denominator)
    if kind in (op.EXPECTATION, op.ADD, op.MULTIPLY, op.AND, op.OR) and len(args) == 1:
        return args[0]
    if kind in (op.ADD, op.MULTIPLY) and len(args) > 2:
        return kind(kind(*args[:-1]), args[-1])
    return op.TOTAL(args[0] * args[1]) if kind is op.DOT else None
