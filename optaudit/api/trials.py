"""A method with its settings on a problem: all that `regret` or `converge` needs but a seed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from online_convex.comparator.past_losses import History
from online_convex.jobs.blas import one_thread
from online_convex.jobs.parallel import HERE, Place, Progress
from online_convex.problems.finite_sums import FiniteSum
from online_convex.problems.sequences import LossSequence
from online_convex.problems.specification import finite_sum, loss_sequence
from online_convex.simulator.schedules import Schedules
from online_convex.simulator.sizes import Sizes
from online_convex.simulator.step_sizes import finite_sum_settings, online_settings
from optaudit.api.results import ConvergenceResult, RegretResult
from theory.arguments import whole_number
from theory.catalogue import claims_about, find_claim, find_method
from theory.claims import Claim, require_distinct
from theory.errors import InputError
from theory.expressions import operations as op
from theory.expressions.formulas import Formula
from theory.methods.parameters import Settings
from theory.methods.rule import Rule
from theory.methods.traced import traced
from theory.settings import require_setting, resolve
from verify.measured import convergence
from verify.measured.measurable import measurable
from verify.measured.regret import MAX_ROUNDS, log_horizons, measure_regret

MAX_RUNS = 100_000

Parameters: TypeAlias = Mapping[str, Formula]
Seeds: TypeAlias = Sequence[np.random.SeedSequence]


@dataclass(frozen=True, eq=False)
class RegretTrial:
    method: Rule
    settings: Settings
    step_derived: bool
    problem: LossSequence
    horizons: Sequence[int]
    claims: Sequence[Claim]

    @classmethod
    def of(
        cls,
        method: Rule,
        parameters: Parameters,
        problem: LossSequence,
        rounds: int,
        claims: Sequence[Claim],
        horizons: Sequence[float] = (),
    ) -> "RegretTrial":
        (settings,) = online_settings(method, [parameters], problem, rounds)
        extra = [whole_number("each horizon", at, 1, rounds) for at in np.ravel(horizons).tolist()]
        marks = sorted({*log_horizons(rounds, problem.dimension), *extra})
        derived = method.has_step and "alpha" not in parameters
        return cls(method, settings, derived, problem, marks, claims)

    def check(self) -> None:
        """Refuse the settings now, if a run would at its start."""
        Schedules(self.settings, self.horizons[-1])
        History(self.problem, self.horizons)

    def run(self, seeds: Seeds, progress: Progress | None, place: Place = HERE) -> RegretResult:
        trial = replace(self, method=traced(self.method, [self.settings.readings]))
        head = (trial.method, self.settings, self.problem, self.horizons, self.claims)
        runs = tuple(measure_regret(*head, seeds, progress, place))
        return RegretResult(*_what_ran(trial), self.problem, np.array(self.horizons), runs)


@dataclass(frozen=True, eq=False)
class ConvergenceTrial:
    method: Rule
    settings: Settings
    step_derived: bool
    problem: FiniteSum
    rounds: int
    claims: Sequence[Claim]

    @classmethod
    def of(
        cls,
        method: Rule,
        parameters: Parameters,
        problem: FiniteSum,
        rounds: int,
        claims: Sequence[Claim],
    ) -> "ConvergenceTrial":
        settings = finite_sum_settings(method, parameters, problem)
        if problem.l1 and not method.graph(settings.readings).essential().whole.has(op.PROX):
            raise InputError(
                f"{method.name} never calls prox, so it would ignore --l1. Take a method that "
                "does, such as fista, or have your own return prox(x - step*g, step) - x"
            )
        derived = method.step_name not in (None, *parameters)
        return cls(method, settings, derived, problem, rounds, claims)

    def check(self) -> None:
        """Refuse the settings now, if a run would at its start."""
        graph = self.method.graph(self.settings.readings)
        sizes = Sizes(graph, self.settings, self.problem.n, self.rounds)
        Schedules(self.settings, int(sizes.steps.sum()), {"n": self.problem.n})
        if self.problem.convex:
            # The problem keeps its optimum, which is found once and on all cores.
            _ = self.problem.optimum

    def run(
        self, seeds: Seeds, progress: Progress | None, place: Place = HERE
    ) -> ConvergenceResult:
        trial = replace(self, method=traced(self.method, [self.settings.readings]))
        trial.check()
        head = (trial.method, self.settings, self.problem, self.rounds, self.claims)
        with one_thread():
            measured = convergence.measure_gaps(*head, seeds, progress, place)
        return ConvergenceResult(*_what_ran(trial), self.problem, self.rounds, measured)


Trial: TypeAlias = RegretTrial | ConvergenceTrial


def _what_ran(trial: Trial) -> tuple[str, Settings, bool, bool]:
    has_output = trial.method.graph(trial.settings.readings).output is not None
    return trial.method.name, trial.settings, trial.step_derived, has_output


def check_claims(trial: Trial) -> None:
    """Refuse a claim now, if a run could not measure it."""
    for claim in trial.claims:
        measurable(resolve(claim, trial.method, trial.settings.readings), trial.settings)


def sequence_of(
    losses: str | LossSequence | None, options: dict[str, Any], rounds: float | None
) -> tuple[LossSequence, int]:
    last = None if rounds is None else whole_number("rounds", rounds, 1, MAX_ROUNDS)
    if isinstance(losses, LossSequence):
        return _built(losses, options), last or losses.rounds
    sequence = loss_sequence(losses, **options)
    return sequence, last or sequence.rounds


def finite_sum_of(
    problem: str | FiniteSum | None, options: dict[str, Any], rounds: float | None
) -> tuple[FiniteSum, int]:
    last = 100 if rounds is None else whole_number("rounds", rounds, 1, convergence.MAX_ROUNDS)
    if isinstance(problem, FiniteSum):
        return _built(problem, options), last
    return finite_sum(problem, **options), last


def _built(problem: Any, options: dict[str, Any]) -> Any:
    if options:
        raise InputError(f"{problem.name} is built already, so {', '.join(options)} cannot apply")
    return problem


def seeds_of(seed: int, runs: int) -> list[np.random.SeedSequence]:
    return np.random.SeedSequence(whole_number("seed", seed, 0, 2**64)).spawn(
        whole_number("runs", runs, 1, MAX_RUNS)
    )


def found_claims(given: Iterable[str | Claim]) -> list[Claim]:
    return list(map(find_claim, [given] if isinstance(given, str | Claim) else given))


def is_about(claim: Claim, method: Rule) -> bool:
    about = claim.method_name
    return about == method.name or (":" in about and find_method(about).name == method.name)


def claims_of(
    method: Rule,
    given: Iterable[str | Claim],
    bound: Formula | None,
    quantity: str,
) -> list[Claim]:
    claims = claims_about(method)
    for claim in found_claims(given):
        if not is_about(claim, method):
            raise InputError(f"{claim.id} is about {claim.method_name}, not {method.name}")
        require_setting(claim, "finite-sum" if quantity == "gap" else "online")
        claim.covered_readings(method)  # It refuses a reading that the method lacks.
        if claim not in claims:
            claims.append(claim)
    if bound is not None:
        claims.append(Claim(id="bound", method=method.name, quantity=quantity, bound=bound))
    require_distinct(claims)
    return claims
