"""Regret, measured at log-spaced horizons and held against claims."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from online_convex.comparator import Best, best_point
from online_convex.comparator.past_losses import History
from online_convex.data.rows import Array
from online_convex.jobs.parallel import HERE, Advance, Place, Prepared, Progress, run_all
from online_convex.problems.convexity import require_convex
from online_convex.problems.sequences import LossSequence
from online_convex.simulator.play import play
from online_convex.simulator.player import Player
from online_convex.simulator.schedules import Schedules
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.ledger import without_code
from theory.methods.parameters import Settings
from theory.methods.rule import Rule
from theory.methods.traced import traced
from theory.settings import resolve
from theory.settings.online import LEARNER_LOSS
from verify.measured import replay, scanning
from verify.measured.bounds import judge
from verify.measured.measurable import CONSTANTS, joint_graph, measurable, online_values, streamed
from verify.measured.rounding import statistics_in
from verify.verdicts import Finding, Verdict, before_overflow, inconclusive

MAX_ROUNDS = 10**12
MAX_KEPT = 10**9
"""The most for runs × dimension, since each run keeps its last point and its comparator."""


@dataclass(frozen=True, eq=False)
class OnlineRun:
    """One run. Arrays have an entry for each horizon that it reached."""

    learner_losses: Array
    best_losses: Array
    gaps: Array
    """The least loss in hindsight is at most this far below `best_losses`."""
    iterate: Array | None
    comparator: Array | None
    constants: dict[str, float]
    findings: tuple[Finding, ...]
    diverged_at: int | None


def log_horizons(rounds: int, dimension: int) -> list[int]:
    """Six horizons a decade, or fewer where each would hold very long vectors."""
    spaced = np.unique(np.round(10 ** np.arange(0, np.log10(rounds) - 0.02, 1 / 6))).astype(int)
    horizons = [*spaced[spaced < rounds].tolist(), rounds]
    stride = -(-len(horizons) * dimension // 10**7)
    return horizons[::-stride][::-1]


def measure_regret(
    rule: Rule,
    settings: Settings,
    sequence: LossSequence,
    horizons: Sequence[int],
    claims: Sequence[Claim],
    seeds: Sequence[np.random.SeedSequence],
    progress: Progress | None = None,
    place: Place = HERE,
) -> list[OnlineRun]:
    """One run for each seed."""
    if len(seeds) * sequence.dimension > MAX_KEPT:
        most = MAX_KEPT // sequence.dimension
        raise InputError(f"in dimension {sequence.dimension:,}, runs may be at most {most:,}")
    rule, sent = traced(rule, [settings.readings]), list(map(without_code, claims))
    run = Prepared(_prepare, rule, settings, sequence, horizons, sent)
    runs = run_all(run, seeds, horizons[-1] * len(seeds), progress, place=place)

    def with_whole_claims(run: OnlineRun) -> OnlineRun:
        pairs = zip(run.findings, claims, strict=True)
        return replace(run, findings=tuple(replace(found, claim=claim) for found, claim in pairs))

    return list(map(with_whole_claims, runs))


def _prepare(
    rule: Rule,
    settings: Settings,
    sequence: LossSequence,
    horizons: Sequence[int],
    claims: Sequence[Claim],
) -> Callable[[np.random.SeedSequence, Advance], OnlineRun]:
    schedules = Schedules(settings, horizons[-1])
    statements = [measurable(resolve(c, rule, settings.readings), settings) for c in claims]
    graph = joint_graph(rule.graph(settings.readings), statements)
    formulas = [*CONSTANTS.values(), *(s.whole for s in statements)]
    statistics = streamed(formulas)
    replayed = statistics_in(formulas) - statistics
    replay.require_room(replayed, horizons[-1], sequence.dimension)

    def measure(
        seed: np.random.SeedSequence, advance: Advance, horizons: Sequence[int]
    ) -> tuple[OnlineRun, list[Array]]:
        """A run judged at these horizons, and the best points that they have."""
        history = History(sequence, horizons)
        player = Player(graph, schedules, sequence, statistics)
        records: list[dict[Expr, Array]] = []
        bests: list[Best] = []
        for horizon in play([player], sequence, horizons, seed, advance, history.add):
            records.append(player.statistics())
            guesses = [b.point for b in bests[-1:] if b.point is not None]
            paid = float(records[-1][LEARNER_LOSS][0])
            bests.append(_comparator(sequence, history, horizon, guesses, paid))
        learner = np.array([record[LEARNER_LOSS][0] for record in records])
        best, gaps = np.array([[b.loss for b in bests], [b.gap for b in bests]], dtype=float)
        (diverged_at,) = player.diverged_at
        points = [found.point for found in bests if found.point is not None]
        why = f"the run diverged at round {diverged_at or 0:,}"
        if not bests:
            findings = tuple(inconclusive(claim, why) for claim in claims)
            return OnlineRun(learner, best, gaps, None, None, {}, findings, diverged_at), points
        if sequence.cycle is None:
            # The labels that a run meets may be ones that could not be tried before it.
            require_convex(sequence, history.rows())

        reached = np.array(horizons[: len(bests)], dtype=float)
        values = _values(sequence, settings, reached, records, bests)
        if replayed:
            record = replay.Record(graph, schedules, sequence, replayed, int(reached[-1]), seed)
            values |= {statistic: record.measure(statistic, values) for statistic in replayed}
        evaluate = _with_earlier(values, reached, formulas)
        certified = np.where([found.point is None for found in bests], np.nan, gaps)
        findings = tuple(judge(s, evaluate, reached, certified) for s in statements)
        if diverged_at:
            findings = tuple(before_overflow(found, why) for found in findings)
            return OnlineRun(learner, best, gaps, None, None, {}, findings, diverged_at), points
        constants = {k: float(np.ravel(evaluate(v))[-1]) for k, v in CONSTANTS.items()}
        ending = player.iterate(), bests[-1].point, constants
        return OnlineRun(learner, best, gaps, *ending, findings, None), points

    def run(seed: np.random.SeedSequence, advance: Advance) -> OnlineRun:
        """Measure at the horizons, and then wherever a scan suspects a breach between them."""
        first, points = measure(seed, advance, horizons)
        unbroken = [
            statement
            for statement, found in zip(statements, first.findings, strict=True)
            if found.verdict != Verdict.CONTRADICTED and scanning.is_scanned(statement, settings)
        ]
        last = first.diverged_at - 1 if first.diverged_at else horizons[-1]
        ends = scanning.stretches(last, sequence.dimension)
        if not (unbroken and points and ends):
            return first

        def quietly(rounds: int) -> None:
            advance(0)

        player = Player(graph, schedules, sequence, statistics, logged_rounds=ends[0])
        scan = scanning.Scan(player, sequence, settings, unbroken, points)
        list(play([player], sequence, ends, seed, quietly, scan.add))
        suspects = [t for t in scan.suspects if t not in horizons]
        second = measure(seed, quietly, suspects)[0] if suspects else first
        findings = {found.claim: found for found in first.findings}
        for statement in unbroken:
            closer = second.findings[claims.index(statement.claim)]
            findings[statement.claim] = _after_scan(findings[statement.claim], closer, ends[-1])
        return replace(first, findings=tuple(findings.values()))

    return run


def _comparator(
    sequence: LossSequence,
    history: History,
    horizon: int,
    guesses: Sequence[Array],
    learner_loss: float,
) -> Best:
    """The point that the user named, or else the best one for the rounds up to the horizon."""
    if sequence.comparator is None:
        problem = history.rows(), sequence.loss, sequence.l2 * horizon, sequence.domain
        return best_point(*problem, *guesses, sequence.start, learner_loss=learner_loss)
    with np.errstate(all="ignore"):
        loss = history.comparator_loss()
    if not np.isfinite(loss):
        raise InputError(f"by round {horizon:,} the comparator's loss overflows or has no value")
    return Best(sequence.comparator, loss, 0)


def _after_scan(found: Finding, closer: Finding, scanned: int) -> Finding:
    if closer.verdict == Verdict.CONTRADICTED:
        return replace(found, verdict=closer.verdict, reason=closer.reason, ratio=closer.ratio)
    if found.verdict == Verdict.SUPPORTED:
        words = f"A scan of every round up to {scanned:,} found no breach"
        return replace(found, reason=f"{found.reason}. {words}")
    return found


def _values(
    sequence: LossSequence,
    settings: Settings,
    horizons: Array,
    records: list[dict[Expr, Array]],
    bests: list[Best],
) -> dict[Expr, Any]:
    """All that is known of a run, with a row for each horizon."""
    statistics = {node: np.array([record[node] for record in records]) for node in records[0]}
    nowhere = np.full(sequence.dimension, np.nan)
    losses = np.array([found.loss for found in bests], dtype=float)
    points = np.array([nowhere if found.point is None else found.point for found in bests])
    return online_values(sequence, settings, horizons, statistics, losses, points)


def _with_earlier(known: dict[Expr, Any], horizons: Array, formulas: list[Expr]) -> Evaluator:
    tenth = np.maximum(np.searchsorted(horizons, horizons / 10, side="right") - 1, 0)
    for node in op.TOGETHER(*formulas).find(op.EARLIER):
        known[node] = (Evaluator(known)(node.args[0]) + np.zeros((len(horizons), 1)))[tenth]
    return Evaluator(known)
