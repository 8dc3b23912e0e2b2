"""Formulas in LaTeX, within the part of it that Matplotlib can also draw."""

import re
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter, greek_letters_set
from sympy.printing.precedence import PRECEDENCE

from theory import nodes
from theory.claims import Claim
from theory.nodes import Expr

_NAMES = {
    "regret": "R(T)",
    "eps": r"\varepsilon",
    "step": r"\eta",
    "batch": "B",
    "inner": "k",
    "cap": "c",
    "sigma": r"\sigma_\ast",
    "inf": r"\infty",
}
_FORMS = {
    "Where": r"\left\{{ {1} \mathrm{{\ if\ }} {0}; \ {2} \mathrm{{\ otherwise}} \right\}}",
    "Absolute": r"\left| {0} \right|",
    "Maximum": r"\max\left({0}, {1}\right)",
    "Minimum": r"\min\left({0}, {1}\right)",
    "Floor": r"\left\lfloor {0} \right\rfloor",
    "Quotient": r"\frac{{{0}}}{{{1}}}",
    "Norm": r"\Vert {0} \Vert",
    "MaxNorm": r"\Vert {0} \Vert_\infty",
    "Inner": r"\langle {0}, {1} \rangle",
    "Sum": r"\sum_{{t=1}}^{{T}} {0}",
    "Peak": r"\max_{{t \leq T}}\, {0}",
    "Least": r"\min_{{t \leq T}}\, {0}",
    "Series": r"\sum_{{{1}=1}}^{{{2}}} {0}",
    "Constant": r"{0} \mathrm{{\ is\ constant}}",
}
_RUNNING = (nodes.Statistic, nodes.Series)
_VARYING = {"alpha", "beta", "beta1", "beta2", "gamma", "eta", "g", "x", "s", "l", "m"}


def _word(word: str) -> str:
    if word in _NAMES:
        return _NAMES[word]
    if word in greek_letters_set - {"omicron"}:
        return "\\" + word
    word = re.sub(r"[^A-Za-z0-9]", "?", word)
    return word if len(word) == 1 else rf"\mathrm{{{word}}}"


class _Printer(LatexPrinter):
    def __init__(self, when: str) -> None:
        super().__init__()
        self.when = when

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        name = re.sub(r"(?<=[a-z])(\d+)$", r"_\1", symbol.name)
        head, *tail = [part for part in name.split("_") if part] or ["_"]
        indices = [*map(_word, tail), *([self.when] if symbol.name in _VARYING else [])]
        index = ",".join(filter(None, indices))
        return f"{{{_word(head)}}}_{{{index}}}" if index else _word(head)

    def _print_Function(self, node: Expr, exp: Any = None) -> str:
        kind, outer = type(node).__name__, self.when
        if kind in ("Sum", "Peak", "Least"):
            self.when = "t"
        elif kind in ("At", "Constant"):
            self.when = self._print(node.args[1]) if kind == "At" else ""
        parts = [self._print(argument) for argument in node.args]
        if isinstance(node, _RUNNING) and node.args[0].is_Add:
            parts[0] = self._add_parens(parts[0])
        self.when = outer
        if kind == "At":
            text = parts[0]
        elif kind in _FORMS:
            text = _FORMS[kind].format(*parts)
        else:
            text = rf"\mathrm{{{kind.lower()}}}\left({', '.join(parts)}\right)"
        if exp is None:
            return text
        return f"{{{self._add_parens(text) if isinstance(node, _RUNNING) else text}}}^{{{exp}}}"

    def _as_ordered_terms(self, node: Expr, order: Any = None) -> list[Expr]:
        """Subtracted terms go last, as in x - u."""
        terms = super()._as_ordered_terms(node, order)
        return sorted(terms, key=lambda term: term.could_extract_minus_sign())

    def _print_Mul(self, node: Expr) -> str:
        """A lone sum or maximum goes last and outside the fraction, where it needs no brackets."""
        running = [factor for factor in node.args if isinstance(factor, _RUNNING)]
        if not running:
            return str(super()._print_Mul(node))
        rest, parts = node / sympy.Mul(*running), [self._print(factor) for factor in running]
        parts[:-1] = map(self._add_parens, parts[:-1])
        front = {1: "", -1: "-"}.get(
            rest, self.parenthesize(rest, PRECEDENCE["Add"] - (not rest.is_Add))
        )
        return r"\, ".join([front, *parts])

    def _print_Unequality(self, node: Expr) -> str:
        bare = isinstance(node.lhs, nodes.Constant) and node.rhs == 0
        return str(self._print(node.lhs) if bare else self._print_Relational(node))

    _print_Sum = _print_Series = _print_Function


def claim_lines(claim: Claim) -> list[str]:
    """The claim's conclusion, then each definition that it relies on."""
    if claim.limit:
        return [claim.limit]
    show = _Printer("T" if claim.online else "").doprint
    quantity, bound = claim.expression(claim.quantity), claim.expression(claim.bound)
    relation = "=" if claim.equality else r"\leq"
    definitions = [
        (show(sympy.Symbol(k)), show(claim.expression(v))) for k, v in claim.definitions.items()
    ]
    lines = [f"{name} = {formula}" for name, formula in definitions if name != formula]
    subject = show(quantity) if claim.online else r"\mathrm{E}\,\mathrm{gap}_s"
    lines.insert(0, f"{subject} {relation} {show(bound)}")
    return [line.replace(r"\frac", r"\dfrac") for line in lines]
