"""What a proof in Lean starts from: the theorem's hypotheses, and laws that laws.lean proves."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from theory.expressions import Expr, Role, Shape
from theory.expressions import operations as op
from theory.expressions.algebra import conjuncts
from theory.settings.axioms import ALGEBRA, Sort
from verify.kernel.proofs import terms
from verify.kernel.proofs.facts import Known
from verify.kernel.proofs.language import statement
from verify.kernel.proofs.premises import Premises
from verify.lean.vocabulary import TEST, is_letter

POWER_LAW = "power_law"
"""The name of the proof that a power with a whole exponent is the ordinary one."""


@dataclass(frozen=True)
class Given:
    known: Known
    letters: tuple[Expr, ...]
    """In the order in which Lean takes them."""
    name: str = field(default="", compare=False)
    lemma: str = field(default="", compare=False)
    """Its proof, unless it is a hypothesis. `{}` stands for the hypothesis that it `needs`."""
    needs: "Given | None" = field(default=None, compare=False)

    def is_coordinate(self, letter: Expr) -> bool:
        """Whether only one coordinate of a letter counts, so that a number may stand for it."""
        whole = op.TOGETHER(self.known.formula, *self.known.conditions)
        return not any(node.has(letter) for node in whole.find(Role.REDUCTION, *terms.ENTRIES))


def hypothesis(known: Known, name: str = "") -> Given:
    found = filter(is_letter, op.TOGETHER(*known.conditions, known.formula).parts())
    return Given(known, tuple(found), name)


_LEMMAS = {
    "whole numbers": "whole_numbers",
    "reciprocal": "reciprocal",
    "max norm": "le_max_norm",
    "absolute value": "absolute_value",
    "maximum": "maximum",
    "minimum": "minimum",
    "where": "branches",
    "next power": f"next_power {POWER_LAW}",
    "coordinate": "coordinate {}",
}
_OF_WHOLE_POWERS = {"positive power": "positive_power", "order of powers": "order_of_powers"}


def _letters(sorts: Mapping[str, Sort]) -> dict[str, Expr]:
    def letter(name: str, sort: Sort) -> Expr:
        if sort in (Sort.TEST, Sort.WHOLE):
            return (TEST if sort == Sort.TEST else terms.WHOLE_LETTER).named(name)
        return terms.LETTER.named(name, Shape.SCALAR if sort == Sort.SCALAR else Shape.VECTOR)

    return {name: letter(name, sort) for name, sort in sorts.items()}


def axiom(name: str, premises: Premises, real_powers: bool) -> tuple[Given, tuple[Expr, ...]]:
    """An axiom for all values of its letters, and those letters."""
    sorts = dict(premises.statement.setting.axioms[name].letters)
    if name == "order of powers" and not real_powers:
        sorts |= {"i": Sort.WHOLE, "k": Sort.WHOLE}
    letters = tuple(_letters(sorts).values())
    known = premises.instance(name, letters)
    lemma = (_LEMMAS if real_powers else _LEMMAS | _OF_WHOLE_POWERS).get(name, "")
    indices = [letter for letter in hypothesis(known).letters if letter not in letters]
    needs = _NORM if "{}" in lemma else None
    return Given(known, (*indices, *letters), name, lemma, needs), letters


def _algebra(name: str) -> Given:
    letters = _letters(ALGEBRA[name].letters)
    return Given(Known((), statement(ALGEBRA[name].statement, letters)), (*letters.values(),), name)


def _law(lemma: str, names: str, premise: str, text: str, needs: Given | None = None) -> Given:
    letters = _letters({name: Sort.TEST if name == "p" else Sort.ANY for name in names})
    conditions = (statement(premise, letters),) if premise else ()
    known = Known(conditions, statement(text, letters))
    return Given(known, (*letters.values(),), lemma=lemma, needs=needs)


def literal_power(exponent: int) -> Given:
    a, b = _letters({"a": Sort.ANY, "b": Sort.ANY}).values()
    known = Known(conjuncts(op.EQUAL(b, exponent)), op.EQUAL(a**b, a**exponent))
    return Given(known, (a, b), lemma=f"literal_power {POWER_LAW} {exponent}")


_NORM, ROOT = _algebra("norm"), _algebra("square root")
SQUARED_NORM = _law("squared_norm {}", "v", "", "norm(v)**2 == dot(v, v)", _NORM)
ZERO_NORM = _law("zero_norm {}", "v", "dot(v, v) == 0", "norm(v) == 0", _NORM)
FIRST_BRANCH = _law("first_branch", "pab", "p or a == b", "where(p, a, b) == a")
SECOND_BRANCH = _law("second_branch", "pab", "not p", "where(p, a, b) == b")
_EITHER = "(a <= b and c == {}) or (b <= a and c == {})"
VALUES = {
    terms.RECIPROCAL: _law("value_of_reciprocal", "ab", "a*b == 1", "1/a == b"),
    op.MAXIMUM: _law("value_of_maximum", "abc", _EITHER.format("b", "a"), "max(a, b) == c"),
    op.MINIMUM: _law("value_of_minimum", "abc", _EITHER.format("a", "b"), "min(a, b) == c"),
    op.ABS: _law("value_of_abs", "ab", "0 <= b and (b == a or b == -a)", "abs(a) == b"),
    op.SQRT: _law("value_of_root {}", "ab", "0 <= b and a == b*b", "sqrt(a) == b", ROOT),
}
"""The letters are an operation's arguments, and then its value."""
