"""`regret`, `converge` and `simulate`: from names and options to a result."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from online_convex.finite_sums import FiniteSum
from online_convex.parallel import Progress
from online_convex.sequences import LossSequence
from online_convex.specification import finite_sum, loss_sequence, whole
from online_convex.step_sizes import finite_sum_settings, online_settings
from online_convex.sweeps import Simulation, sweep
from optaudit.progress import shown
from optaudit.results import ConvergenceResult, RegretResult
from theory.catalogue import claims_about, find_claim, find_finite_sum_method, find_rule
from theory.claims import Claim, require_distinct
from theory.errors import InputError
from theory.finite_sum import FiniteSumMethod
from theory.formulas import Formula
from theory.rule import Rule
from verify import convergence
from verify.regret import MAX_ROUNDS, log_horizons, measure_regret

MAX_RUNS = 100_000

Parameters: TypeAlias = Mapping[str, Formula]


def regret(
    method: str | Rule,
    losses: str | LossSequence | None = None,
    *,
    rounds: float | None = None,
    parameters: Parameters | None = None,
    runs: int = 1,
    seed: int = 0,
    bound: Formula | None = None,
    claims: Iterable[str | Claim] = (),
    horizons: Sequence[float] = (),
    progress: bool | Progress = True,
    **options: Any,
) -> RegretResult:
    """Play a method against a loss sequence, and check its regret against the claims about it.

    Args:
        method: A built-in name, `FILE.py:NAME`, or a rule.
        losses: A sequence from `loss_sequence`, or the first argument of that function.
        rounds: By default the sequence's own number, which for data is one pass.
        parameters: Numbers, readings, or formulas in t. Without `alpha` a step is derived.
        runs: How many times to draw a random sequence. Results are means.
        seed: Fixes those draws.
        bound: A bound on the regret to check, such as "2*G*D*sqrt(T)".
        claims: Further claims to check.
        horizons: Rounds at which to measure, besides the log-spaced ones.
        progress: Whether a long run shows its progress on standard error.
        options: The other arguments of `loss_sequence`, such as `data`, `loss` and `radius`.
    """
    rule = find_rule(method)
    sequence, last = _sequence(losses, options, rounds)
    (settings,) = online_settings(rule, [parameters or {}], sequence, last)
    extra = [whole("each horizon", horizon, 1, last) for horizon in np.ravel(horizons).tolist()]
    marks = sorted({*log_horizons(last, sequence.dimension), *extra})
    checked = _claims(rule, claims, bound, "regret")
    with shown(progress, rule.name) as report:
        measured = measure_regret(
            rule, settings, sequence, marks, checked, _seeds(seed, runs), report
        )
    derived = "alpha" not in (parameters or {})
    return RegretResult(rule.name, settings, derived, sequence, np.array(marks), tuple(measured))


def converge(
    method: str | Rule,
    problem: str | FiniteSum | None = None,
    *,
    rounds: float = 100,
    parameters: Parameters | None = None,
    runs: int | None = None,
    seed: int = 0,
    bound: Formula | None = None,
    claims: Iterable[str | Claim] = (),
    progress: bool | Progress = True,
    **options: Any,
) -> ConvergenceResult:
    """Run a method on a finite sum, say how its gap behaves, and check the claims about it.

    Args:
        method: A finite-sum method's name, or any online rule as for `regret`.
        problem: A problem from `finite_sum`, or the first argument of that function.
        rounds: Outer rounds, or passes over the data for a method that has none.
        parameters: Numbers, readings, or formulas such as "0.1/L". Without a step one is derived.
        runs: By default 10, or 1,000 on the mean problem, or 1 if the method is not random.
        seed: Fixes the sampling.
        bound: A bound on the expected gap to check, such as "gap_0*(1 - step*mu)**s".
        claims: Further claims to check.
        progress: Whether a long run shows its progress on standard error.
        options: The other arguments of `finite_sum`, such as `data`, `loss` and `l2`.
    """
    found = find_finite_sum_method(method)
    last = whole("rounds", rounds, 1, convergence.MAX_ROUNDS)
    task = (
        _built(problem, options)
        if isinstance(problem, FiniteSum)
        else finite_sum(problem, **options)
    )
    settings = finite_sum_settings(found, parameters or {}, task)
    if runs is None:
        runs = task.runs if convergence.is_random(found, settings, task) else 1
    checked, seeds = _claims(found, claims, bound, "gap"), _seeds(seed, runs)
    with shown(progress, found.name) as report:
        measured = convergence.measure_gaps(found, settings, task, last, checked, seeds, report)
    derived = found.step_name not in (parameters or {})
    return ConvergenceResult(found.name, settings, derived, task, last, measured)


def simulate(
    method: str | Rule,
    losses: str | LossSequence | None = None,
    *,
    rounds: float | None = None,
    parameters: Sequence[Parameters] = ({},),
    seed: int = 0,
    progress: bool | Progress = True,
    **options: Any,
) -> list[Simulation]:
    """Play a method once for each set of parameters, all on the same losses, as fast as possible.

    It finds no best point and checks no claim, so no sequence has a limit on its length. The other
    arguments are those of `regret`.
    """
    rule = find_rule(method)
    sequence, last = _sequence(losses, options, rounds)
    if isinstance(parameters, Mapping):
        raise InputError("parameters is a list with one dictionary for each run")
    grid = online_settings(rule, list(parameters), sequence, last)
    with shown(progress, rule.name) as report:
        return sweep(rule, grid, sequence, last, _seeds(seed, 1)[0], report)


def _sequence(
    losses: str | LossSequence | None, options: dict[str, Any], rounds: float | None
) -> tuple[LossSequence, int]:
    last = None if rounds is None else whole("rounds", rounds, 1, MAX_ROUNDS)
    if isinstance(losses, LossSequence):
        sequence = _built(losses, options)
    else:
        sequence = loss_sequence(losses, **options)
    return sequence, last or sequence.rounds


def _built(problem: Any, options: dict[str, Any]) -> Any:
    if options:
        raise InputError(f"{problem.name} is built already, so {', '.join(options)} cannot apply")
    return problem


def _seeds(seed: int, runs: int) -> list[np.random.SeedSequence]:
    return np.random.SeedSequence(whole("seed", seed, 0, 2**64)).spawn(
        whole("runs", runs, 1, MAX_RUNS)
    )


def _claims(
    method: Rule | FiniteSumMethod,
    given: Iterable[str | Claim],
    bound: Formula | None,
    quantity: str,
) -> list[Claim]:
    claims = claims_about(method)
    for claim in map(find_claim, [given] if isinstance(given, str | Claim) else given):
        about = claim.method_name
        if about != method.name and (":" not in about or find_rule(about).name != method.name):
            raise InputError(f"{claim.id} is about {about}, not {method.name}")
        for name, choice in claim.readings.items():
            if choice not in method.readings.get(name, ()):
                raise InputError(f"{claim.id}: {method.name} has no reading {name}={choice}")
        if claim not in claims:
            claims.append(claim)
    if bound is not None:
        claims.append(Claim(id="bound", method=method.name, quantity=quantity, bound=bound))
    require_distinct(claims)
    return claims
