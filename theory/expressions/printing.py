"""The one printer: an expression in the order in which it was written, in one of three styles.

`Printer` places the brackets and writes what `parse` reads back. `Text` and `Latex` change only
how a part looks.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple, Self

from theory.expressions import operations as op
from theory.expressions.evaluation import constant_value
from theory.expressions.letters import CLAIM_LETTERS, latex_letter, text_letter
from theory.expressions.nodes import Expr, Operation, Role

_LINE = 45
"""A formula with more LaTeX than this is cut into pieces, between which a line may break."""
_FLOAT_BITS = 1000
"""`parse` refuses a whole number that is too large for floating point, even above a line."""
_MANY_ZEROS = 10**5


class Binding(IntEnum):
    """How tightly a formula holds together. It gets brackets where more is asked for."""

    OR = 0
    AND = 1
    COMPARISON = 2
    SUM = 3
    RUNNING = 4  # A typeset sum or maximum, which reaches over every factor after it.
    PRODUCT = 5
    POWER = 6
    ATOM = 7


class Printed(NamedTuple):
    pieces: list[str]
    """The formula, cut at its outermost relations and terms."""
    binding: Binding


def _whole(text: str, binding: Binding = Binding.ATOM) -> Printed:
    return Printed([text], binding)


@dataclass(frozen=True)
class Printer:
    def __call__(self, node: Expr, least: Binding = Binding.OR) -> str:
        return " ".join(self._pieces(node, least))

    def _pieces(self, node: Expr, least: Binding) -> list[str]:
        return self._enclosed(self._print(node), least)

    def _enclosed(self, printed: Printed, least: Binding) -> list[str]:
        pieces, binding = printed
        return pieces if binding >= least else [self._bracketed(" ".join(pieces))]

    def _print(self, node: Expr) -> Printed:
        kind, args = node.op, node.args
        if node.value is not None:
            return self._constant(node)
        if kind.role == Role.VARIABLE:
            return self._variable(node)
        if node in (op.TRUE, op.FALSE):
            return self._print(op.EQUAL(0, int(node is op.FALSE)))
        if kind is op.UNEQUAL and args[1] is op.ZERO and args[0].op is op.CONSTANT:
            return self._print(args[0])
        if kind is op.AND and len(args) == 2 and _is_chain(*args):
            link = f"{self._sign(args[1].op)} {self(args[1].args[1], Binding.SUM)}"
            return Printed([*self._print(args[0]).pieces, link], Binding.COMPARISON)
        if kind in (op.AND, op.OR):
            binding = Binding.AND if kind is op.AND else Binding.OR
            return self._joined(node, binding, binding, Binding.COMPARISON)
        if kind in op.COMPARISONS:
            return self._joined(node, Binding.COMPARISON, Binding.SUM, Binding.SUM)
        if kind in (op.ADD, op.SUBTRACT):
            return self._joined(node, Binding.SUM, Binding.SUM, Binding.RUNNING)
        if kind is op.NOT:
            return _whole(f"{self._sign(kind)} {self(args[0], Binding.SUM)}", Binding.AND)
        if kind is op.NEGATIVE:
            return _whole(f"-{self(args[0], Binding.RUNNING)}", Binding.SUM)
        if kind in (op.MULTIPLY, op.DIVIDE) and (rest := negated(node)):
            return self._print(-rest)
        if kind is op.MULTIPLY:
            return self._product(op.MULTIPLY(*args[:-1]) if args[2:] else args[0], args[-1])
        if kind is op.DIVIDE:
            return self._quotient(*args)
        return self._power(*args) if kind is op.POWER else self._call(node)

    def _joined(self, node: Expr, binding: Binding, left: Binding, right: Binding) -> Printed:
        pieces = self._pieces(node.args[0], left)
        for argument in node.args[1:]:
            first, *others = self._pieces(argument, right)
            pieces = [*pieces, f"{self._sign(node.op)} {first}", *others]
        return Printed(pieces, binding)

    def _constant(self, node: Expr) -> Printed:
        value: Fraction = node.label
        if value < 0:
            return self._print(op.NEGATIVE(-value))
        decimal = repr(float(constant_value(node))).removesuffix(".0")
        if decimal != "inf" and Fraction(decimal) == value:
            return self._decimal(decimal)
        if value.denominator == 1:
            return _whole(str(value))
        if op.bits(value) > _FLOAT_BITS:
            shift = len(str(value.denominator)) - 1
            top, bottom = (f"{whole}e-{shift}" for whole in value.as_integer_ratio())
            ends = value.denominator == 10**shift
            return self._decimal(top) if ends else _whole(f"{top}/{bottom}", Binding.PRODUCT)
        # A third of 1e-16 is written so, and not with all its zeros.
        divisor = int(str(value.denominator).rstrip("0"))
        tiny = value * divisor
        if tiny.denominator > _MANY_ZEROS and divisor > 1 and Fraction(repr(float(tiny))) == tiny:
            return self._print(op.DIVIDE(tiny, divisor))
        return self._print(op.DIVIDE(value.numerator, value.denominator))

    def _bracketed(self, text: str) -> str:
        return f"({text})"

    def _sign(self, operation: Operation) -> str:
        return operation.text if operation in (op.AND, op.OR, op.NOT) else operation.sign

    def _decimal(self, digits: str) -> Printed:
        return _whole(digits)

    def _variable(self, node: Expr) -> Printed:
        return _whole(f"state.{node.label}" if node.op is op.MEMORY else node.label)

    def _product(self, a: Expr, b: Expr) -> Printed:
        return _whole(f"{self(a, Binding.PRODUCT)}*{self(b, Binding.POWER)}", Binding.PRODUCT)

    def _quotient(self, a: Expr, b: Expr) -> Printed:
        return _whole(f"{self(a, Binding.PRODUCT)}/{self(b, Binding.POWER)}", Binding.PRODUCT)

    def _power(self, a: Expr, b: Expr) -> Printed:
        return _whole(f"{self(a, Binding.ATOM)}**{self(b, Binding.ATOM)}", Binding.POWER)

    def _call(self, node: Expr) -> Printed:
        arguments = f"({', '.join(map(self, node.args))})" if node.args else ""
        return _whole(node.op.name + arguments)


def _is_chain(first: Expr, second: Expr) -> bool:
    """Whether two comparisons read as one, as in 1 <= t <= T."""
    compare = first.op in op.COMPARISONS and second.op in op.COMPARISONS
    return compare and first.args[1] is second.args[0] and not first.has(op.CONSTANT)


def negated(node: Expr) -> Expr | None:
    """What follows the minus sign, if a product begins with one."""
    if node.op in (op.MULTIPLY, op.DIVIDE):
        first = negated(node.args[0])
        return first and node.with_args(first, *node.args[1:])
    if node.value is not None and node.value < 0:
        return Expr(node.op, (), -node.value)
    return node.args[0] if node.op is op.NEGATIVE else None


class Text(Printer):
    """As a formula is read in a paper, for the terminal."""

    def _sign(self, operation: Operation) -> str:
        return operation.text or operation.sign

    def _variable(self, node: Expr) -> Printed:
        return _whole(text_letter(node.label))

    def _product(self, a: Expr, b: Expr) -> Printed:
        after = self(b, Binding.PRODUCT)
        # A fraction gets a dot after it, so that a/b · c is not taken for a/(b c).
        sign = " · " if self._ends_in_fraction(a) or after[0].isdigit() else " "
        return _whole(f"{self(a, Binding.PRODUCT)}{sign}{after}", Binding.PRODUCT)

    def _ends_in_fraction(self, node: Expr) -> bool:
        if node.op is op.MULTIPLY:
            return self._ends_in_fraction(node.args[-1])
        return node.op is op.DIVIDE or (node.value is not None and "/" in self(node))

    def _power(self, a: Expr, b: Expr) -> Printed:
        exponent = "²" if b.value == 2 else f"^{self(b, Binding.ATOM)}"
        return _whole(self(a, Binding.ATOM) + exponent, Binding.POWER)

    def _call(self, node: Expr) -> Printed:
        if not node.op.text or not node.args:
            return _whole(node.op.text) if node.op.text else super()._call(node)
        parts = list(map(self._print, node.args))
        first = " ".join(self._enclosed(parts[0], Binding.ATOM))
        return _whole(node.op.text.format(*(" ".join(part.pieces) for part in parts), a=first))


@dataclass(frozen=True)
class Latex(Printer):
    """With rounds as subscripts."""

    by_step: Collection[str] = ()
    """The names that depend on t, and so get it as a subscript."""
    by_round: Collection[str] = ()
    """Those that depend on s."""
    letters: Mapping[str, str] = field(default_factory=lambda: CLAIM_LETTERS)
    cases: bool = False
    """Whether a `where` takes two lines, which needs amsmath."""
    indices: Mapping[str, Printed] = field(default_factory=dict)
    """What t and s stand for, where they do not stand for themselves."""
    nesting: int = 0

    def lines(self, node: Expr, least: Binding = Binding.OR) -> list[str]:
        """The formula, cut at its outermost relations and terms if it is long."""
        first, *pieces = self._pieces(node, least)
        lines = [first]
        for piece in pieces:
            if len(lines[-1]) + len(piece) > _LINE:
                lines.append("{}")
            lines[-1] += f" {piece}"
        return lines

    def at(self, when: Expr, index: str = "t") -> Self:
        """The printer for what is said of another round."""
        return self._moved(index, self._print(when))

    def _moved(self, index: str, when: Printed) -> Self:
        return replace(self, indices={**self.indices, index: when})

    def _index(self, name: str) -> str:
        return " ".join(self.indices[name].pieces) if name in self.indices else name

    def _bracketed(self, text: str) -> str:
        return rf"\left({text}\right)"

    def _sign(self, operation: Operation) -> str:
        return operation.latex or operation.sign

    def _decimal(self, digits: str) -> Printed:
        mantissa, _, power = digits.partition("e")
        if not power:
            return _whole(digits)
        scale = "" if mantissa == "1" else rf"{mantissa} \cdot "
        return _whole(f"{scale}10^{{{int(power)}}}", Binding.PRODUCT if scale else Binding.POWER)

    def _variable(self, node: Expr) -> Printed:
        name, when = node.label, ""
        if node.op is op.MEMORY:
            when = "t-1"
        elif node.op is op.STATE or (name in self.by_step and name != "t"):
            moved = name in self.by_round and "s" in self.indices
            when = f"{self._index('s')}; {self._index('t')}" if moved else self._index("t")
        elif name in self.indices:
            return self.indices[name]
        elif name in self.by_round and name != "s":
            name, when = name.removesuffix("_s"), self._index("s")
        return _whole(latex_letter(name, when, self.letters))

    def _product(self, a: Expr, b: Expr) -> Printed:
        second = self._print(b)
        after = " ".join(self._enclosed(second, Binding.RUNNING))
        sign = (
            r" \cdot " if after.lstrip("{")[0].isdigit() or after.startswith(r"\frac") else r"\, "
        )
        running = second.binding == Binding.RUNNING
        text = self(a, Binding.PRODUCT) + sign + after
        return _whole(text, Binding.RUNNING if running else Binding.PRODUCT)

    def _quotient(self, a: Expr, b: Expr) -> Printed:
        while a.op is op.DIVIDE:  # a/b/c has one line, with b c below it.
            a, b = a.args[0], a.args[1] * b
        return _whole(rf"\frac{{{self(a)}}}{{{self(b)}}}", Binding.POWER)

    def _power(self, a: Expr, b: Expr) -> Printed:
        return _whole(f"{{{self(a, Binding.ATOM)}}}^{{{self(b)}}}", Binding.POWER)

    def _call(self, node: Expr) -> Printed:
        kind, args = node.op, node.args
        if kind in (op.PREVIOUS, op.NEXT):
            return self._print(op.expanded_once(node))
        if kind in (op.AT, op.AFTER):
            return self.at(args[1], "t" if kind is op.AT else "s")._print(args[0])
        if kind is op.UPTO:
            index = r"\tau" + "'" * self.nesting
            within = replace(self._moved("t", _whole(index)), nesting=self.nesting + 1)
            term = within(args[0], Binding.RUNNING)
            return _whole(op.SERIES.latex.format(term, index, self(args[1])), Binding.RUNNING)
        if kind is op.SERIES or kind.role == Role.STATISTIC:
            within = self if kind is op.SERIES else self._moved("t", _whole("t"))
            term = within(args[0], Binding.RUNNING)
            return _whole(kind.latex.format(term, *map(self, args[1:])), Binding.RUNNING)
        if kind is op.CONSTANT:
            return _whole(kind.latex.format(replace(self, by_step=())(args[0])), Binding.COMPARISON)
        parts = list(map(self, args))
        if kind is op.WHERE and self.cases:
            test, a, b = parts
            rows = rf"{a} & \text{{if }} {test} \\ {b} & \text{{otherwise}}"
            return _whole(rf"\begin{{cases}} {rows} \end{{cases}}", Binding.SUM)
        if kind.latex:
            return _whole(kind.latex.format(*parts, t=self._index("t")))
        name = kind.name.replace("_", r"\_")
        return _whole(rf"\mathrm{{{name}}}\left({', '.join(parts)}\right)")


written, readable = Printer(), Text()
