"""Rules and claims in LaTeX."""

from collections.abc import Mapping
from enum import Enum
from typing import Protocol

from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.formulas import Formula, parse
from theory.expressions.letters import RULE_LETTERS
from theory.expressions.printing import Binding, Latex
from theory.methods.equations import Traceable, equations
from theory.methods.graph import ORACLES, SAMPLING
from theory.typeset.programs import program_lines

_VARYING = {"alpha", "beta", "beta1", "beta2", "gamma", "eta", "g", "x", "s", "l", "m"}
_GAP = r"\mathrm{E}\,\mathrm{gap}_s"
_LIMITS = {
    "NO_REGRET": r"R(T)/T \to 0",
    "ROOT_REGRET": r"R(T)/T = O(1/\sqrt{T})",
    "NO_GAP": rf"{_GAP} \to 0",
    "LINEAR_RATE": rf"{_GAP} \leq C \rho^s \mathrm{{\ for\ some\ }} \rho < 1",
}


class Stated(Protocol):
    """What is read of a `Claim` to write it down."""

    @property
    def id(self) -> str: ...
    @property
    def statement(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def caveat(self) -> str: ...
    @property
    def quantity(self) -> str: ...
    @property
    def bound(self) -> Formula: ...
    @property
    def equality(self) -> bool: ...
    @property
    def limit(self) -> Enum | None: ...
    @property
    def assumptions(self) -> Mapping[str, str]: ...
    @property
    def definitions(self) -> Mapping[str, str]: ...
    @property
    def readings(self) -> Mapping[str, str]: ...
    @property
    def parameters(self) -> Mapping[str, Formula]: ...
    @property
    def method_name(self) -> str: ...
    @property
    def finite_sum(self) -> bool: ...
    @property
    def smooth(self) -> bool: ...
    def expression(self, formula: Formula) -> Expr: ...


def rule_lines(rule: Traceable, readings: Mapping[str, str]) -> list[str]:
    """One round of the rule, as an equation for each line of it."""
    if rule.graph(readings).whole.has(*SAMPLING, *ORACLES):
        return program_lines(rule, readings)
    lines, step = equations(rule, readings)
    time = op.ROUND, op.NAME.named("t")
    scheduled = [name for name, value in rule.defaults.items() if parse(value, name).has(*time)]
    show = Latex({"g", "x", "loss", "alpha", *scheduled}, letters=RULE_LETTERS, cases=True)
    move = show(step, Binding.SUM)
    move = f"- {move[1:]}" if move.startswith("-") else f"+ {move}"
    return [
        *(f"{show(name)} = {show(value)}" for name, value in lines.items()),
        rf"x_{{t+1}} = \Pi\left(x_t {move}\right)",
    ]


def setting(name: str, value: Formula) -> str:
    return Latex(letters=RULE_LETTERS)(op.EQUAL(op.NAME.named(name), parse(value, name)))


def claim_printer(claim: Stated) -> Latex:
    return Latex() if claim.finite_sum else Latex(_VARYING).at(op.HORIZON)


def claim_lines(claim: Stated) -> list[str]:
    """The claim's conclusion, then each definition that it relies on."""
    if claim.limit:
        return [_LIMITS[claim.limit.name]]
    show = claim_printer(claim)
    relation = "=" if claim.equality else r"\leq"
    definitions = [
        (show(op.NAME.named(k)), show(claim.expression(v))) for k, v in claim.definitions.items()
    ]
    lines = [f"{name} = {formula}" for name, formula in definitions if name != formula]
    is_gap = claim.finite_sum and claim.quantity == "gap"
    subject = _GAP if is_gap else show(claim.expression(claim.quantity))
    lines.insert(0, f"{subject} {relation} {show(claim.expression(claim.bound))}")
    return [line.replace(r"\frac", r"\dfrac") for line in lines]
