"""Numbers, sums and names, as a derivation writes them."""

from collections.abc import Collection, Iterable
from fractions import Fraction
from functools import lru_cache

from theory.expressions import number
from theory.expressions.formulas import MAX_LENGTH
from theory.expressions.printing import written
from theory.proofs.derivations import Derivation
from verify.analysis.lyapunov.vectors import Vector
from verify.kernel.exact_numbers import fraction

_LONGEST_PART = MAX_LENGTH // 3
"""A longer part of a formula gets a name, so that two parts and their signs stay short enough."""
_MOST_TERMS = 12
"""A longer sum is written as two, since each term nests it more deeply."""


@lru_cache(maxsize=1024)
def numeral(value: Fraction | int) -> str:
    return written(number(value))


def operand(value: Fraction | int) -> str:
    """A number that may stand anywhere in a formula."""
    text = numeral(value)
    return f"({text})" if "/" in text or value < 0 else text


def product(a: str, b: str) -> str:
    """The second factor is a product, or has its own brackets."""
    if "1" in (a, b):
        return a if b == "1" else b
    if a == "-1":
        return f"-{b}"
    return f"({a})*{b}" if " " in a else f"{a}*{b}"


def short_sum(terms: Iterable[tuple[Fraction, str]]) -> str:
    """A few multiples, with the negative ones last."""
    ordered = sorted(terms, key=lambda term: term[0] < 0)
    return _joined(product(numeral(weight), text) for weight, text in ordered if weight)


def written_sum(vector: Vector) -> str:
    """One whose few coefficients are numbers."""
    return short_sum((fraction(vector[name]), name) for name in sorted(vector))


def _joined(terms: Iterable[str]) -> str:
    return " + ".join(terms).replace("+ -", "- ") or "0"


def in_units(formula: str, power: int) -> str:
    """The formula times a power of L."""
    if not power:
        return formula
    unit = "L" if abs(power) == 1 else f"L**{abs(power)}"
    return f"({formula}){'*' if power > 0 else '/'}{unit}"


def unused(name: str, taken: Collection[str]) -> str:
    """A name like this one that means nothing yet."""
    while name in taken:
        name += "_"
    return name


class Notation:
    """Sums of any length in a derivation. It defines a name for each part that is too long."""

    def __init__(self, p: Derivation, taken: Collection[str]) -> None:
        self.p, self._taken = p, taken

    def define(self, letter: str, formula: str) -> str:
        name = unused(letter, self._taken)
        self.p.define(**{name: formula})
        return name

    def named(self, letter: str, formula: str) -> str:
        """The name that the formula has, or else the letter with a new number."""
        names = (name for name, own in self.p.definitions.items() if own == formula)
        return next(names, None) or self.define(f"{letter}_{len(self.p.definitions)}", formula)

    def number(self, value: Fraction) -> str:
        return self._short(operand(value))

    def times(self, a: str, b: str) -> str:
        return product(self._short(a), b)

    def weighted(self, terms: Iterable[tuple[Fraction, str]]) -> str:
        return self.added(self.times(numeral(weight), text) for weight, text in terms if weight)

    def added(self, terms: Iterable[str]) -> str:
        terms = list(map(self._short, terms))
        whole = _joined(terms)
        if len(terms) > _MOST_TERMS or (len(whole) > _LONGEST_PART and terms[2:]):
            halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
            whole = " + ".join(f"({self.added(half)})" for half in halves)
        return self._short(whole)

    def _short(self, text: str) -> str:
        return self.named("c", text) if len(text) > _LONGEST_PART else text
