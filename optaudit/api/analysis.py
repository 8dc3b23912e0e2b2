"""`analyze`: what can be proved of a method in each setting, and where it fails."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optaudit.render import answers
from optaudit.render.pages import Page, Plotted
from theory.arguments import explains_arguments, whole_number
from theory.catalogue import find_method
from theory.errors import InputError, unknown
from theory.expressions.formulas import Formula
from theory.methods.parameters import choose_readings
from theory.methods.rule import Rule
from theory.output_files import unused, write_whole
from verify.analysis.answers import Answer, Question
from verify.analysis.finite_sums.classes import FINITE_SUM, as_written
from verify.analysis.searches import SEARCHES, search
from verify.decisions.witnesses import function_of
from verify.kernel import encoded, is_proof
from verify.lean import NotForLean, Theorems
from verify.verdicts import Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Plotted):
    """What `analyze` found.

    Its JSON has `settings`, with one object for each. Their keys are `on`, `verdict`, `reason`, the
    texts `theorem`, `proof` and `latex`, `details`, and these figures, or null:

    - `upper` is the proved factor ρ a step on the distance to the optimum, or on a finite sum its
      root mean square. `lower` is a factor that some problem attains.
    - `floor` is the mean square distance that noise of size `sigma` may leave.
    - `order` p and `constant` C bound the gap by C L R²/T^p, the least ‖∇f‖² by C L gap₀/T^p, or
      the regret by C G D T^p.
    """

    question: Question
    settings: Mapping[str, Answer]

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {on: found.verdict for on, found in self.settings.items()}

    def to_latex(self) -> str:
        """The theorems and their proofs in outline, for a paper that uses amsmath and amsthm."""
        return answers.latex(self.question, self.settings.values())

    def save(self, file: str | PathLike[str]) -> list[Path]:
        """Write the kernel's files, for `optaudit recheck`. No other file is replaced.

        The first verdict's goes to `file`. Each other goes beside it, with its setting or its
        figure added to the name.
        """
        found, path = self.settings.values(), Path(file)
        deciding = {answer.on: answer.files[""] for answer in found if "" in answer.files}
        others = {f"{a.on}-{k}": content for a in found for k, content in a.files.items() if k}
        contents = {
            path if deciding and not place else path.with_stem(f"{path.stem}-{name}"): content
            for place, (name, content) in enumerate((deciding | others).items())
        }
        for target in [unused(target) for target in contents]:
            write_whole(target, encoded(contents[target]))
        return list(contents)

    def save_lean(self, file: str | PathLike[str]) -> list[str]:
        """Write the theorems as one new file that Lean checks, and say why any is left out."""
        path, theorems, left_out = unused(file), Theorems(), []
        added: list[dict[str, Any]] = []
        for on, answer in self.settings.items():
            proofs = list(filter(is_proof, answer.files.values()))
            if not proofs:
                left_out.append(f"{on} has no proof for Lean to check: it is {answer.verdict}")
            for content in (content for content in proofs if content not in added):
                added.append(content)
                try:
                    theorems.add(content)
                except NotForLean as obstacle:
                    left_out.append(str(obstacle))
        if not theorems:
            raise InputError(f"there is nothing for {path}. {'. '.join(left_out)}")
        write_whole(path, theorems.text().encode())
        return left_out

    @property
    def witnessed(self) -> Answer | None:
        """The first answer that has a run to plot."""
        return next((answer for answer in self.settings.values() if answer.witness), None)

    def worst_function(self) -> Any:
        """The function of the first counterexample on smooth functions, to replay it yourself."""
        if not self.witnessed or self.witnessed.on == "online":
            raise InputError("no counterexample was found on smooth functions")
        return function_of(self.witnessed.files[""])

    def _figure(self) -> "Figure":
        if not self.witnessed:
            raise InputError("no counterexample was found, and so there is nothing to plot")
        return answers.figure(self.question, self.witnessed)

    def _page(self) -> Page:
        return answers.page(self.question, self.settings.values())

    def _json(self) -> dict[str, Any]:
        question = self.question
        return {
            "method": question.method.name,
            "parameters": answers.parameter_texts(question),
            "L": float(question.smoothness),
            "mu": float(question.convexity),
            "sigma": None if question.sigma is None else float(question.sigma),
            "settings": [answers.as_json(question, found) for found in self.settings.values()],
        }

    def _repr_html_(self) -> None:
        """A notebook gets Markdown instead, which typesets the formulas."""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        brief = "\n".join(f"{on}: {verdict}" for on, verdict in self.verdicts.items())
        typeset = answers.notebook(self.question, self.settings.values())
        return {"text/markdown": typeset, "text/plain": brief}


@explains_arguments
def analyze(
    method: str | Rule,
    on: str | None = None,
    *,
    mu: float | None = None,
    L: float = 1,
    n: int = 100,
    each: bool = False,
    sigma: float | None = None,
    parameters: Mapping[str, Formula] = {},
) -> Analysis:
    """Seek a theorem or a counterexample for "the method converges on every problem of a class".

    Args:
        method: A built-in name, `FILE.py:NAME`, or a rule.
        on: The class of problems. By default every one is tried.
        mu: The strong convexity, by default L/10.
        L: The smoothness.
        n: The number of losses in a finite sum.
        each: Whether each of those is strongly convex, and not only their mean.
        sigma: The gradients' noise. A theorem then gains a term for it.
        parameters: Values and readings. A value is a formula in t and the setting's constants.
    """
    if on is not None and on not in SEARCHES:
        raise unknown("setting", str(on), SEARCHES)
    smoothness, convexity = smooth_constants(L, mu)
    noise = None if sigma is None else Fraction(0) if sigma == 0 else exact_size("sigma", sigma)
    rule, rows = find_method(method), whole_number("n", n, 1, 10**12)
    if on == FINITE_SUM and "batch" in parameters:
        rule = as_written(rule)
    choose_readings(rule, parameters)
    if on == "online" and rule.regret_step:
        parameters = {"alpha": rule.regret_step, **parameters}
    question = Question(rule, dict(parameters), smoothness, convexity, rows, bool(each), noise)
    return Analysis(question, search(question, on))


def smooth_constants(L: float | None, mu: float | None) -> tuple[Fraction, Fraction]:
    smoothness = exact_size("L", 1 if L is None else L)
    convexity = smoothness / 10 if mu is None else exact_size("mu", mu)
    if not convexity < smoothness:
        given = f"mu = {float(convexity):g} and L = {float(smoothness):g}"
        raise InputError(f"mu must be less than L, but {given}")
    return smoothness, convexity


def exact_size(name: str, value: float | Fraction, digits: int = 15) -> Fraction:
    """A constant as the decimal that its user meant, so that 0.1 is 1/10."""
    if not (isinstance(value, numbers.Real) and 1e-9 <= value <= 1e9):
        raise InputError(f"{name} must be a number from 1e-9 to 1e9, not {value!r}")
    return value if isinstance(value, Fraction) else Fraction(f"{float(value):.{digits}g}")
