"""A resolved claim, in the terms that a run can measure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from online_convex.data.rows import Array
from online_convex.problems.sequences import LossSequence
from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Expr, Role
from theory.expressions import operations as op
from theory.expressions.algebra import derivative, folded
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import built_ins
from theory.ledger import in_ledger
from theory.methods.parameters import Settings
from theory.methods.tracing import Graph
from theory.settings import ONLINE, Statement, finite_sum, online
from theory.settings.history import with_history
from theory.settings.online import BEST_LOSS, COMPARATOR, LEARNER_LOSS, REGRET
from verify.measured.rounding import magnitudes, statistics_in

CONSTANTS = {
    name: online.CONSTANTS[name].substitute(online.MEASURED)
    for name in ("G", "G_inf", "D", "D_inf", "trivial")
}
"""Those that every online run reports."""
TUNED = {name: op.LOCAL.named(f"{name} in the step") for name in ("T", "G", "D")}
_NAMED = built_ins(["G", "G_inf", "D", "D_inf"])
"""The constants that a step may be tuned to, where a claim calls them by name."""
_LENIENCE = 1e-13
_PER_ROUND = (op.GRADIENT, op.ITERATE, op.LOSS, online.EXCESS)
_OVER_ROUNDS = (Role.STATISTIC, Role.STATEMENT)


@dataclass(frozen=True)
class Measurable:
    claim: Claim
    quantity: Expr
    bound: Expr
    assumptions: Mapping[str, Expr]
    floor: Expr | None
    other_reading: str
    understated: Mapping[str, Expr]
    """For each constant that the bound shares with the step, the run's value over the step's."""
    graph: Graph
    """The method's, with whatever the claim needs of earlier rounds."""

    @cached_property
    def magnitudes(self) -> dict[Expr, Expr]:
        return magnitudes(self.quantity, self.bound)

    @property
    def whole(self) -> Expr:
        others = (*self.magnitudes.values(), *self.assumptions.values())
        return op.TOGETHER(self.quantity, self.bound, *others)

    def unmet(self, evaluate: Evaluator, count: int) -> tuple[str, NDArray[np.bool_]]:
        """Why the whole run is outside the claim, if it is, and the horizons that are inside."""
        if self.other_reading:
            return self.other_reading, np.zeros(count, dtype=bool)
        met = {k: self.series(evaluate, v, count) != 0 for k, v in self.assumptions.items()}
        failed = "; ".join(words for words, holds in met.items() if not holds[-1])
        reason = failed and f"this run does not meet: {failed}"
        return reason, np.all([np.ones(count), *met.values()], axis=0)

    def series(self, evaluate: Evaluator, expr: Expr, count: int) -> Array:
        """One number for each horizon."""
        values = evaluate(expr)
        if np.ndim(values) and values.shape[-1] > 1:
            raise InputError(f"{self.claim.id}: a vector stands where a number is needed. Use norm")
        return np.broadcast_to(values, (count, 1))[:, 0].astype(float)


def measurable(statement: Statement, settings: Settings) -> Measurable:
    # The ledger's claims are stated for any step, however it was arrived at.
    return _measurable(statement, () if in_ledger(statement.claim) else tuple(settings.tuned_to))


@lru_cache(maxsize=256)
def _measurable(statement: Statement, tuned: tuple[str, ...]) -> Measurable:
    if statement.setting is ONLINE:
        statement = statement.with_constants(_NAMED)
    tests = {k: statement.stand_ins.get(k, test) for k, test in statement.assumptions.items()}
    if "T" in tuned:
        tests["the settings are tuned to this horizon"] = op.AT_LEAST(op.HORIZON, TUNED["T"])
    sides = statement.quantity, statement.bound, statement.floor or op.ZERO
    whole = op.TOGETHER(*sides, *(test.transform(_lenient) for test in tests.values()))
    graph, understated = statement.graph, {}
    if statement.setting is ONLINE:
        shared = _shared_with_step(statement.bound, tuned)
        understated = {name: CONSTANTS[name] / value for name, value in shared.items()}
        values = CONSTANTS | {k: op.MAXIMUM(CONSTANTS[k], v) for k, v in shared.items()}
        whole = whole.substitute({named: values[name] for name, named in _NAMED.items()})
        graph, whole = with_history(graph, whole, hindsight=[online.EXCESS])
        whole = whole.rewrite(_at_the_horizon)
    _require_measurable(statement, whole)
    quantity, bound, floor, *conditions = whole.args
    return Measurable(
        statement.claim,
        quantity,
        bound,
        dict(zip(tests, conditions, strict=True)),
        statement.floor and floor,
        statement.other_reading,
        understated,
        graph,
    )


def _require_measurable(statement: Statement, whole: Expr) -> None:
    of_steps = [op.AFTER, op.EXPECTATION, op.OBJECTIVE, op.FULL_GRADIENT, op.ROW_LOSS]
    beyond = whole.find(*of_steps, op.ROW_GRADIENT)
    if statement.setting is not ONLINE:
        beyond += whole.find(Role.STATISTIC, op.UPTO, op.EARLIER)
        others = op.TOGETHER(*whole.args[1:]).variables - {finite_sum.OUTER_ROUND, op.ROUND}
        beyond += [name for name in finite_sum.INPUTS.values() if name in others]
    if beyond:
        name = beyond[0].label or beyond[0].op
        raise InputError(
            f"{statement.claim.id}: a run in the {statement.setting.name} setting has no {name}"
        )


def _shared_with_step(bound: Expr, tuned: Collection[str]) -> dict[str, Expr]:
    """The step's own value of each constant that it shares with the bound.

    A theorem such as "the step D/(G√t) has regret 1.5 G D √T" means one G in both places, and not
    the largest gradient so far. A bound that names the step holds for any, and shares nothing.
    """
    values = {name: TUNED[name] for name in ("G", "D") if name in tuned}
    values |= {f"{name}_inf": value / op.SQRT(op.DIMENSION) for name, value in values.items()}
    if bound.has(op.PARAMETER.named("alpha")):
        return {}
    return {name: value for name, value in values.items() if bound.has(_NAMED[name])}


def _at_the_horizon(node: Expr) -> Expr | None:
    """Outside a statistic, whatever belongs to one round is taken in the last."""
    if node.op.role == Role.STATISTIC:
        return _without_comparator(node)
    if node.op is op.UPTO or (node.op is op.AT and not op.is_schedule(node.args[0])):
        return op.LAST(node)
    plain = node.op.role != Role.CONDITION and not node.has(op.TOGETHER, *_OVER_ROUNDS)
    return op.LAST(node) if plain and node.has(op.MEMORY, *_PER_ROUND) else None


def _without_comparator(statistic: Expr) -> Expr:
    """Move u out of Σ⟨v, w - u⟩, so that one pass measures it: u is known only afterwards."""
    (term,) = statistic.args
    if statistic.op is op.SUM and term.op is op.DOT and term.has(COMPARATOR):
        free, other = sorted(term.args, key=lambda side: side.has(COMPARATOR))
        linear = not other.has(Role.REDUCTION, Role.STATISTIC, Role.STATEMENT, Role.CONDITION)
        linear = linear and not other.has(op.SIGN, op.FLOOR, op.CEIL, op.MODULO)
        if linear and not free.has(COMPARATOR):
            factor = derivative(other, COMPARATOR)
            rest = folded(other.substitute({COMPARATOR: op.ZERO}))
            if not factor.variables:
                return folded(
                    op.SUM(op.DOT(free, rest)) + factor * op.DOT(op.SUM(free), COMPARATOR)
                )
    return statistic


def _lenient(node: Expr) -> Expr:
    """Let ≤ and ≥ pass by a rounding error, so that a step of exactly 1/(4L) is within 1/(4L)."""
    if node.op not in (op.AT_MOST, op.AT_LEAST):
        return node
    low, high = node.args if node.op is op.AT_MOST else reversed(node.args)
    return op.AT_MOST(low, high + _LENIENCE * op.ABS(high))


def joint_graph(graph: Graph, statements: Sequence[Measurable]) -> Graph:
    """The rule, remembering all that any of the claims needs."""
    entries = (entry for each in (graph, *(s.graph for s in statements)) for entry in each.assigned)
    return Graph(graph.step, tuple(dict(entries).items()))


def needs_replay(statistic: Expr) -> bool:
    """Whether its term uses what is known only afterwards, such as u, T or another statistic."""
    (term,) = statistic.args
    of_other_rounds = any(not op.is_schedule(node) for node in term.find(Role.STATEMENT))
    afterwards = term.has(COMPARATOR, online.EXCESS, op.HORIZON, op.UPTO, Role.STATISTIC)
    others = term.variables & {
        online.BOUNDED,
        online.DIAMETER,
        online.NON_NEGATIVE,
        online.CONVEXITY,
    }
    return bool(of_other_rounds or afterwards or others or term.has(op.LOCAL))


def streamed(formulas: Collection[Expr]) -> set[Expr]:
    """The statistics that the loop keeps as it runs."""
    return {statistic for statistic in statistics_in(formulas) if not needs_replay(statistic)}


def online_values(
    sequence: LossSequence,
    settings: Settings,
    horizons: Array,
    statistics: Mapping[Expr, Array],
    best_losses: Array,
    comparators: Array,
) -> dict[Expr, Any]:
    """What the variables in an online claim stand for, with a row for each horizon."""
    return {
        **settings.definitions,
        **statistics,
        **{TUNED[name]: value for name, value in settings.tuned_to.items()},
        op.HORIZON: horizons[:, None],
        op.ROUND: horizons[:, None],
        op.DIMENSION: sequence.dimension,
        COMPARATOR: comparators,
        REGRET: statistics[LEARNER_LOSS] - best_losses[:, None],
        BEST_LOSS: best_losses[:, None],
        online.NON_NEGATIVE: sequence.loss.non_negative,
        online.CONVEXITY: sequence.l2,
        online.DIAMETER: sequence.domain.diameter(sequence.dimension),
        online.BOUNDED: sequence.domain.bounded,
    }
