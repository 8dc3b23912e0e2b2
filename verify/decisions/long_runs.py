"""A bound on smooth functions, held against long runs on functions known to be hard."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from theory.catalogue import method_of
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import number
from theory.expressions import operations as op
from theory.expressions.algebra import folded
from theory.expressions.printing import written
from theory.settings import Statement, resolve, smooth
from verify.analysis import slow_runs
from verify.decisions import far_horizons, problems
from verify.decisions.float_runs import Sides, measure
from verify.decisions.instances import Instance
from verify.decisions.problems import Problem, Shape
from verify.decisions.targets import CLEAR, Target, against, is_gaining, strongest
from verify.decisions.witnesses import Envelope, Rounded, open_fields, rounded
from verify.kernel import interpolation, lines
from verify.kernel.exact_numbers import ZERO
from verify.kernel.fields import Fields
from verify.kernel.interpolation import Example
from verify.kernel.intervals import Unproved
from verify.measured.expectations import FALSE_ALARM, Sample
from verify.verdicts import Attempt, Finding, Verdict, inconclusive

ON_A_LINE, ON_DATA, WITH_NOISE = 2048, 256, 256
"""The lengths of the runs."""
_CANDIDATES = 6
"""How many breaches are played again exactly, before the floats' word is taken."""
_CANCELLATION = 1e-20
"""Below this share of its first value, a quantity may be the method's own rounding."""
_CYCLE_SEARCHES = 4
_NOISY_INSTANCES, _SCREENING_RUNS, _NOISY_PROBLEMS = 12, 64, 3
_GROUPS, _GROUP_SIZE = 512, 24
"""A breach by a tenth takes about 6,000 runs to show."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Runs without noise, each of which has a family, an instance and a problem."""

    families: Sequence[str]
    instances: Sequence[Instance]
    problems: Sequence[Shape | Problem]
    sides: Sides


def horizons(statement: Statement, last: int) -> list[int]:
    """Every early one, a few in each doubling after that, and any that an assumption names."""
    tuned = statement.graph.whole.has(op.HORIZON)
    every, each = (8, 1) if tuned else (64, 8)
    later = 2 ** (np.arange(each * np.log2(last) + 1) / each)
    parts = op.TOGETHER(*statement.assumptions.values()).parts()
    named = [n.integer + k for n in parts if n.integer for k in (-1, 0, 1)]
    return sorted({int(t) for t in (*range(every), *later.round(), *named) if 1 <= t <= last})


def _lanes(target: Target, chosen: Sequence[Instance]) -> list[tuple[Shape, Instance]]:
    statement = target.statement
    convex = statement.setting.name != smooth.NONCONVEX
    shapes = list(problems.shapes(convex, smooth.has_penalty(statement.graph)))
    return [(shape, instance) for instance in chosen for shape in shapes]


def _alone(target: Target, name: str, instance: Instance, problem: Problem, last: int) -> Batch:
    sides = measure(target.statement, problem, [instance], horizons(target.statement, last))
    return Batch([name], [instance], [problem], sides)


def on_lines(target: Target) -> Batch:
    lanes, times = _lanes(target, target.instances), horizons(target.statement, ON_A_LINE)
    shapes, chosen = zip(*lanes, strict=True)
    sides = measure(target.statement, problems.side_by_side(lanes), chosen, times)
    return Batch([shape.family for shape in shapes], chosen, shapes, sides)


def on_data(target: Target) -> Iterator[Batch]:
    instance, penalised = target.instances[0], smooth.has_penalty(target.statement.graph)
    for name in problems.DATA:
        yield _alone(target, name, instance, problems.on_data(name, instance, penalised), ON_DATA)


def _words(target: Target, batch: Batch, lane: int, place: int, broken: bool) -> str:
    sides = batch.sides
    quantity, bound = sides.quantity[lane, place], sides.bound[lane, place]
    numbers = against(quantity, bound) if broken else f"{quantity:.6g} against {bound:.6g}"
    where = target.where(batch.instances[lane], sides.horizons[place])
    return f"{target.claim.quantity} is {numbers} on {batch.families[lane]} {where}"


def findings(target: Target, batch: Batch, refuted: bool) -> Iterator[tuple[str, Finding]]:
    """What each family of problems shows.

    A breach must be `refuted` too, unless it is of a usual measure, whose rounding is known, and on
    a function that the kernel cannot play as it is.
    """
    sides, claim = batch.sides, target.claim
    is_usual = target.statement.quantity in smooth.MEASURES
    every = sides.ratios(_CANCELLATION)
    for name in dict.fromkeys(batch.families):
        own = np.where(np.equal(batch.families, name)[:, None], every, -np.inf)
        lane, place = divmod(int(own.argmax()), own.shape[1])
        if own[lane, place] == -np.inf:
            yield name, inconclusive(claim, "no run meets the assumptions and has a value")
            continue
        broken = own[lane] > 1 + CLEAR
        place = int(broken.argmax()) if broken.any() else place
        verdict = Verdict.CONTRADICTED if broken.any() else Verdict.SUPPORTED
        reason = _words(target, batch, lane, place, bool(broken.any()))
        is_sure = refuted or (is_usual and not isinstance(batch.problems[lane], Shape))
        if broken.any() and not is_sure:
            verdict = Verdict.INCONCLUSIVE
            reason += ", but an exact run does not confirm it"
        arrays = sides.quantity[lane], sides.bound[lane]
        yield name, Finding(verdict, reason, claim, *arrays, float(own[lane, place]))


def _certificate(target: Target, batch: Batch, lane: int, horizon: int) -> Mapping[str, Any] | None:
    statement, instance, problem = target.statement, batch.instances[lane], batch.problems[lane]
    if isinstance(problem, Shape):
        fields = {"kind": lines.KIND, **open_fields(statement, instance.known), "horizon": horizon}
        return target.certified(fields | problem.fields(instance))
    if horizon < interpolation.MAX_POINTS and not smooth.has_penalty(statement.graph):
        with suppress(Unproved, InputError):
            ends = {op.ITERATE: problem.start, smooth.OPTIMUM: problem.optimum + 0 * problem.start}
            known = instance.known | {k: rounded(v) for k, v in ends.items()} | {smooth.BEST: ZERO}
            _, attempt = target.tried("", "", Example(Rounded(problem), known, horizon))
            return attempt.file if attempt else None
    return None


def judged(target: Target, batch: Batch, name: str, survived: str) -> Attempt:
    """The earliest breaches go to the kernel. Without any, a trend may still cast doubt."""
    sides, every = batch.sides, batch.sides.ratios()
    broken = every > 1 + (1e3 * CLEAR if every.max() > 1 + 1e3 * CLEAR else CLEAR / 1e3)
    places = broken.argmax(axis=1)
    # Of those that are about as early, the first have the plainest numbers.
    order = sorted(np.flatnonzero(broken.any(axis=1)).tolist(), key=lambda lane: places[lane] // 16)
    for lane in order[:_CANDIDATES]:
        if content := _certificate(target, batch, lane, int(sides.horizons[places[lane]])):
            reason = _words(target, batch, lane, places[lane], broken=True)
            return Attempt(name, reason, Verdict.REFUTED, content)
    for _, finding in findings(target, batch, refuted=False):
        if (finding.ratio or 0) > 1 + CLEAR:
            return Attempt(name, finding.reason, finding.verdict)
    worst = np.maximum.accumulate(every.max(axis=0))
    last = sides.horizons[-1]
    marks = [worst[np.searchsorted(sides.horizons, last // share)] for share in (16, 4, 1)]
    # A ratio that nears a limit as 1/√t rises half as much each time, and a logarithm 0.8.
    if not set(batch.families) <= set(problems.DATA) and is_gaining(marks, pace=0.6):
        reason = f"the quantity gains on the bound, though {last:,} steps are too few to pass it"
        return Attempt(name, reason, Verdict.INCONCLUSIVE)
    return Attempt(name, survived)


def cycles(target: Target, on_a_line: Batch) -> Attempt:
    """Runs on the functions on which the method does not converge at all."""
    name, closest = "cycles", on_a_line.sides.ratios()[:, -1].argsort()[::-1]
    widest = min(target.instances, key=lambda instance: instance.least / instance.most)
    likely = chain([target.instances[0], widest], (on_a_line.instances[lane] for lane in closest))
    chosen = list({_shape(target, instance): instance for instance in [*likely][::-1]}.values())

    def attempts() -> Iterator[Attempt]:
        for instance in chosen[::-1][:_CYCLE_SEARCHES]:
            if problem := _failure(target, instance):
                batch = _alone(target, "a function with a cycle", instance, problem, ON_A_LINE)
                yield judged(target, batch, name, "the method can fail, but within the bound")
                if doubt := far_horizons.after_a_cycle(target, instance, batch.sides):
                    yield doubt
        yield Attempt(name, "no function was found on which the method cycles or diverges")

    return strongest(attempts())


def _shape(target: Target, instance: Instance) -> tuple[object, ...]:
    """What tells one search for cycles from another."""
    parameters = [value for k, value in instance.values.items() if k.op is op.PARAMETER]
    return round(instance.least / instance.most, 9), *parameters


def _failure(target: Target, instance: Instance) -> Problem | None:
    """It is sought in a slightly smaller class, so that rounding keeps it within the claim's."""
    statement, room = target.statement, problems.INSIDE
    claim, values = statement.claim, {**instance.values, **statement.fixed}
    parameters = {
        name.label: written(folded(value.substitute(instance.values)))
        for name, value in values.items()
        if name.op is op.PARAMETER
    }
    limits = {"L": instance.most * (1 - room), "mu": instance.least * (1 + room)}
    equations = {
        k: f"{k} == {written(number(float(f'{v:.9g}')))}" for k, v in limits.items() if v > 0
    }
    with suppress(InputError, Unproved):
        pinned = Claim(
            id=claim.id,
            method=claim.method,
            on=claim.on,
            bound=0,
            assumptions=equations,
            parameters=parameters,
            readings=target.readings,
        )
        if found := slow_runs.counterexample(resolve(pinned, method_of(pinned), target.readings)):
            f = Envelope(Fields(found.certificate, "the certificate"))
            scale = instance.radius / (float(np.linalg.norm(f.start - f.optimum)) or 1)
            return problems.Rescaled(
                start=scale * f.start,
                optimum=float(f"{scale * f.optimum[0]:.9g}"),
                resolution=1e-12,
                function=lambda away: (f.value(f.optimum + away), f.gradient(f.optimum + away)),
                scale=scale,
            )
    return None


def with_noise(target: Target) -> Attempt:
    """A few runs on each line pick those that come nearest, and many runs then test these."""
    name, statement, claim = "noise", target.statement, target.claim
    lanes = _lanes(target, target.instances[:_NOISY_INSTANCES])
    times, chosen = horizons(statement, WITH_NOISE), [instance for _, instance in lanes]
    every = problems.side_by_side(lanes)
    rough = measure(statement, every, chosen, times, _SCREENING_RUNS).ratios()
    nearest = np.sort(rough, axis=1)[:, -len(times) // 8 :].clip(min=0).mean(axis=1).argsort()[::-1]
    # The bet needs a quantity that is not negative, and that a group's mean does not overstate.
    testable = statement.quantity in smooth.MEASURES and not claim.equality
    testable = testable and not statement.bound.has(op.EXPECTATION)
    found = Attempt(name, f"within the bound on average, with noise for up to {WITH_NOISE} steps")
    for lane in nearest[:_NOISY_PROBLEMS]:
        group = problems.side_by_side([lanes[lane]] * _GROUPS)
        sides = measure(statement, group, [chosen[lane]] * _GROUPS, times, _GROUP_SIZE, seed=1)
        usable = np.isfinite(sides.quantity + sides.bound).all(axis=0)
        quantity, bound = sides.quantity[:, usable], sides.bound[:, usable].mean(axis=0)
        sample = Sample(sides.horizons[usable], quantity, 0, random=True)
        broken = sample.exceeds(bound) if testable else np.zeros(len(bound), dtype=bool)
        above = sample.mean * (1 - sample.error(FALSE_ALARM)) > bound * (1 + CLEAR)
        if above.any():
            place = (broken if broken.any() else above).argmax()
            reason = (
                f"{claim.quantity} averages {sample.mean[place]:.4g} against {bound[place]:.4g}"
                f" on {lanes[lane][0].family} {target.where(chosen[lane], sample.rounds[place])}"
            )
            if broken.any():
                return Attempt(name, reason, Verdict.CONTRADICTED)
            reason += ", which only just passes sampling error"
            found = Attempt(name, reason, Verdict.INCONCLUSIVE)
    return found
