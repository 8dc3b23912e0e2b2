"""The class of finite sums that a question asks about, with the method's parameters as numbers."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from theory.catalogue import find_finite_sum_method
from theory.claims import Claim, Limit
from theory.errors import InputError
from theory.expressions import Expr, number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.evaluation import Evaluator, approximate
from theory.expressions.formulas import substituted
from theory.expressions.printing import written
from theory.methods.graph import Graph
from theory.methods.parameters import Settings, choose_settings
from theory.methods.rule import Rule
from theory.settings import finite_sum
from verify.analysis.answers import Question
from verify.analysis.lyapunov.notation import numeral

FINITE_SUM = "finite-sum"


def as_written(rule: Rule) -> Rule:
    """The rule on finite sums, with its own step and not the one that `converge` would give it."""
    method = find_finite_sum_method(rule)
    return (
        method if method is rule else replace(method, defaults={**method.defaults, **rule.defaults})
    )


def _whole(node: Expr) -> Expr:
    """floor(sqrt(10)) as a number. The kernel is given that number, and not the formula."""
    is_plain = node.op in (op.FLOOR, op.CEIL) and not node.variables
    return number(int(approximate(node))) if is_plain and folded(node).value is None else node


@dataclass(frozen=True)
class Sums:
    question: Question

    @cached_property
    def method(self) -> Rule:
        return as_written(self.question.method)

    @property
    def graph(self) -> Graph:
        return self.method.graph(self.settings.readings)

    @cached_property
    def numbers(self) -> dict[str, Fraction]:
        own = self.question
        each = {"mu_each": own.convexity} if own.each else {}
        return {"n": Fraction(own.rows), "L": own.smoothness, "mu": own.convexity, **each}

    @cached_property
    def constants(self) -> dict[Expr, Expr]:
        """Those that a parameter may name."""
        own = self.numbers
        values = {"mu_each": 0, **own, "L_P": own["L"], "kappa": own["L"] / own["mu"]}
        return {finite_sum.CONSTANTS[name]: number(value) for name, value in values.items()}

    @cached_property
    def settings(self) -> Settings:
        names = ["t", "s", *(constant.label for constant in self.constants)]
        chosen = choose_settings(self.method, self.question.parameters, names, chained=True)
        known = dict(self.constants)
        for parameter, formula in chosen.definitions.items():
            value = substituted(formula, known, f"parameter {parameter.label}")
            known[parameter] = folded(value.transform(_whole))
        first = Evaluator(known | {op.ROUND: 1, op.OUTER_ROUND: 1})
        for need in self.method.requirements:
            if not first(need.condition):
                raise InputError(f"{self.method.name} needs {need}")
        return replace(chosen, values={k: known[op.PARAMETER.named(k)] for k in chosen.values})

    @property
    def texts(self) -> dict[str, str]:
        return {name: written(value) for name, value in self.settings.values.items()}

    def _claim(self, assumed: list[str], **more: object) -> Claim:
        return Claim(
            id=f"{self.method.name}/{FINITE_SUM}",
            method=self.question.method,
            on=FINITE_SUM,
            assumptions={test.replace("==", "is"): test for test in assumed},
            readings=self.settings.readings,
            **more,  # type: ignore[arg-type]
        )

    def bounded(self, bound: str) -> Claim:
        """A bound on the mean square distance. Any valid L and μ may stand in a theorem."""
        values = {k: numeral(v) for k, v in self.numbers.items()} | self.texts
        free = [name for name in self.texts if name not in finite_sum.counts(self.method)]
        assumed = [f"{k} == {v}" for k, v in values.items()] + [f"constant({k})" for k in free]
        return self._claim(assumed, bound=bound, quantity="squared_distance")

    @property
    def converges(self) -> Claim:
        """What a counterexample refutes. There L and μ are the problem's own."""
        signs = {"n": "==", "L": "<="}
        assumed = [f"{k} {signs.get(k, '>=')} {numeral(v)}" for k, v in self.numbers.items()]
        return self._claim(assumed, bound=0, limit=Limit.NO_GAP)
