"""What `analyze` asks of a search, and what a search gives back for one class of problems."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from theory.catalogue import find_smooth_method
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import number
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import Formula, parse, with_letters
from theory.expressions.printing import readable, written
from theory.methods.parameters import choose_readings
from theory.methods.rule import Rule
from theory.settings import Statement, resolve, smooth
from verify.analysis.lyapunov.notation import numeral
from verify.kernel import recheck_content
from verify.prover import check_proof
from verify.verdicts import Evidence, Verdict

FIGURES = ("upper", "lower", "floor", "order", "constant")
ROUNDS_VETTED = 1000
"""A method's requirements are tried in so many rounds, to catch a slip. No theorem rests on it."""


@dataclass(frozen=True)
class Question:
    """Whether a method converges on every problem of a class that has these constants."""

    method: Rule
    parameters: Mapping[str, Formula] = field(default_factory=dict)
    """The values and readings that the user gave."""
    smoothness: Fraction = Fraction(1)
    convexity: Fraction = Fraction(1, 10)
    """These two are L and μ."""
    rows: int = 100
    each: bool = False
    """On a finite sum, whether each loss is strongly convex, and not only their mean."""
    sigma: Fraction | None = None

    @property
    def readings(self) -> dict[str, str]:
        return choose_readings(self.method, self.parameters)

    def claim(self, on: str, bound: Formula, noisy: bool = False, **more: Any) -> Claim:
        """A claim about one smooth function, with the question's constants and parameters."""
        constants = {"L": self.smoothness}
        if on == smooth.STRONGLY_CONVEX:
            constants["mu"] = self.convexity
        if noisy and self.sigma is not None:
            constants["sigma"] = self.sigma
        equations = [f"{name} == {numeral(value)}" for name, value in constants.items()]
        given = {k: v for k, v in self.parameters.items() if k not in self.method.readings}
        # A step may be tuned to the noise, which is then no unknown.
        sigma = {op.NAME.named("sigma"): number(self.sigma or 0)}
        for name, formula in {**self.method.defaults, **given}.items():
            if (value := parse(formula, f"parameter {name}")).has(*sigma):
                given[name] = written(value.substitute(sigma))
        return Claim(
            id=f"{self.method.name}/{on}",
            method=self.method,
            on=on,
            bound=bound,
            assumptions={equation.replace("==", "is"): equation for equation in equations},
            parameters=given,
            readings=self.readings,
            **more,
        )

    def statement(self, on: str, noisy: bool = False) -> Statement:
        """Such a claim without a bound, resolved. Its `fixed` has every constant and parameter."""
        stated = resolve(self.claim(on, 0, noisy), find_smooth_method(self.method), self.readings)
        evaluate = Evaluator({**stated.fixed, op.ROUND: np.arange(1.0, ROUNDS_VETTED + 1)})
        for need in self.method.requirements:
            known = need.condition.substitute(stated.fixed).variables <= {op.ROUND}
            if known and not np.all(evaluate(need.condition)):
                raise InputError(f"{self.method.name} needs {need}")
        return stated


@dataclass(frozen=True, eq=False)
class Answer(Evidence):
    """A verdict on "the method converges on every problem of this class", with its evidence."""

    on: str
    figures: Mapping[str, float] = field(default_factory=dict)
    """Those of `FIGURES` that apply. Each rests on one of the files."""
    files: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """What the kernel accepted: the verdict's file under "", and any other under its figure."""
    theorem: Claim | None = None
    """With its proof. A reader is shown each step that has a note, and what that step cites."""
    details: Mapping[str, str] = field(default_factory=dict)
    """Further things to say, each under a heading of a word or two."""
    witness: Any = None
    """For a refutation, the problem and the method's run on it."""

    def to_json(self) -> dict[str, Any]:
        return {"on": self.on, **super().to_json(), **dict.fromkeys(FIGURES), **self.figures}


@dataclass(frozen=True)
class SlowProblem:
    """One on which the distance is not o(factor^t), by a certificate that the kernel accepted."""

    certificate: dict[str, Any]
    factor: Fraction
    summary: str
    details: dict[str, str] = field(default_factory=dict)
    orbit: Any = None


def undecided(on: str, reason: str) -> Answer:
    return Answer(Verdict.INCONCLUSIVE, reason, on)


def proved(theorem: Claim, reason: str, **figures: float) -> Answer:
    """The answer that a theorem gives, if the kernel accepts its proof."""
    checked = check_proof(theorem)
    if not checked.file:
        fault = checked.shortfall or f"{checked.on_trust[0]} rests on z3"
        return undecided(theorem.setting, f"a proof was found, but it does not check: {fault}")
    return Answer(Verdict.PROVED, reason, theorem.setting, figures, {"": checked.file}, theorem)


def refuted(on: str, certificate: dict[str, Any], reason: str, **more: Any) -> Answer:
    """The answer that a counterexample gives, if the kernel accepts it."""
    checked = recheck_content(certificate)
    if checked.verdict != Verdict.REFUTED:
        return undecided(on, f"a counterexample was found. {checked.reason}")
    return Answer(Verdict.REFUTED, reason, on, files={"": certificate}, **more)


def showing(found: Answer, theorem: Claim, name: str, gain: str = "", **more: Any) -> Answer:
    """The answer with another theorem to show, and with `more`, if the kernel accepts that too.

    If that theorem gives up some of the factor, `gain` says what for.
    """
    if not found.theorem or not (file := check_proof(theorem).file):
        return found
    bound = readable(with_letters(found.theorem.bound, {"t": "T", "distance_0": "R"}))
    measure = "The mean square" if theorem.finite_sum else "The squared"
    sharpest = (
        f"{'Without noise, the squared' if name == 'floor' else measure} distance after T steps is "
        f"at most {bound}. The theorem below gives up some of that for {gain}."
    )
    files, details = {**found.files, name: file}, {"sharpest": sharpest} if gain else {}
    return replace(found, theorem=theorem, files=files, details=details, **more)


def with_lower(found: Answer, slow: SlowProblem | None) -> Answer:
    if not slow:
        return found
    # What it refutes is a faster rate, and not the theorem beside it.
    certificate = {**slow.certificate, "claim": f"{slow.certificate['claim']}/faster-rate"}
    return replace(
        found,
        reason=f"{found.reason}. On {slow.summary} the factor is {numeral(slow.factor)} or more",
        figures={**found.figures, "lower": float(slow.factor)},
        files={**found.files, "lower": certificate},
    )
