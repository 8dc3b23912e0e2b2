"""`worst_case` on smooth functions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from optaudit.api.analysis import smooth_constants
from optaudit.render import brackets
from optaudit.render.pages import Page, Plotted
from theory.arguments import whole_number
from theory.catalogue import find_smooth_method
from theory.errors import InputError, unknown
from theory.expressions.formulas import Formula
from theory.methods.rule import Rule
from theory.output_files import unused
from theory.settings import resolve, smooth
from verify.analysis.answers import Question
from verify.analysis.linear_form import linear_form
from verify.analysis.worst_cases import SmoothBracket, bracket
from verify.decisions.witnesses import WorstFunction, decimal
from verify.kernel import recheck_content, smooth_multipliers
from verify.kernel.fields import CERTIFICATE
from verify.kernel.intervals import Unproved
from verify.kernel.subject import about

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class SmoothWorstCase(Plotted, SmoothBracket):
    """What `worst_case` found on smooth functions.

    Its JSON has `lower`, `upper`, `method`, `parameters`, `rounds`, `on`, `quantity`, `L` and `mu`.
    """

    @property
    def function(self) -> WorstFunction | None:
        """The one on which the method comes to `lower`."""
        return WorstFunction(self.statement, self.example) if self.example else None

    def write_certificate(self, file: str | PathLike[str]) -> None:
        """Save the proof of `upper`, for `optaudit recheck`."""
        if not self.certified:
            raise InputError("there is no upper bound, and so no certificate")
        claim, (function, penalty, shares) = self.statement.claim, self.certified.multipliers
        steps = {f"it takes {self.rounds} steps": f"T == {self.rounds}"}
        bound = f"{self.certified.bound}*{self.size}"
        claim = replace(claim, bound=bound, assumptions={**claim.assumptions, **steps})
        content = {"kind": smooth_multipliers.KIND, **about(claim, {})}
        for name, weights in {"function": function, "penalty": penalty}.items():
            content[name] = [[*pair, decimal(float(weight))] for pair, weight in weights.items()]
        content["shares"] = [decimal(float(share)) for share in shares]
        if not (checked := recheck_content(CERTIFICATE.wrap(content))).holds:
            raise InputError(f"these multipliers do not fit in a certificate. {checked.reason}")
        CERTIFICATE.write(unused(file), content)

    def _figure(self) -> "Figure":
        *earlier, _ = brackets.horizons_to(self.rounds)
        return brackets.smooth_figure([*(bracket(self.statement, at) for at in earlier), self])

    def _json(self) -> dict[str, Any]:
        claim, constants = self.statement.claim, self.statement.fixed
        sizes = {
            c.label: constants[c].value if c in constants else None for c in (smooth.L, smooth.MU)
        }
        return {
            "lower": self.lower,
            "upper": self.upper,
            "method": claim.method_name,
            "parameters": brackets.values_of(self, True) | {**claim.readings},
            "rounds": self.rounds,
            "on": claim.setting,
            "quantity": claim.quantity,
            **{name: value and float(value) for name, value in sizes.items()},
        }

    def _page(self) -> Page:
        return brackets.smooth_page(self)


def smooth_worst_case(
    method: str | Rule,
    rounds: float,
    on: str,
    mu: float | None,
    L: float | None,
    quantity: str | None,
    parameters: Mapping[str, Formula],
) -> SmoothWorstCase:
    if mu is not None and on != smooth.STRONGLY_CONVEX:
        raise InputError(f"mu applies only on {smooth.STRONGLY_CONVEX} functions")
    rule = find_smooth_method(method)
    count = whole_number("rounds", rounds, 1, smooth_multipliers.MAX_STEPS)
    question = Question(rule, dict(parameters), *smooth_constants(L, mu))
    measures = [measure.label for measure in smooth_multipliers.measures(question.statement(on))]
    if quantity not in (None, *measures):
        raise unknown("quantity for this method and setting", str(quantity), measures)
    statement = resolve(question.claim(on, 0, quantity=quantity or ""), rule, question.readings)
    linear_form(rule, question.readings)  # It names the line that is not linear.
    try:
        return SmoothWorstCase(**vars(bracket(statement, count)))
    except Unproved as error:
        raise InputError(f"cannot bound {rule.name}: {error}") from None
