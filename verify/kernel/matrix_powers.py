"""The kind `matrix-power`: a very long run of a linear method on a quadratic of one variable.

Once the method's rounds are all alike, each multiplies its state by one matrix. So the state after
T = 2^`doublings` steps is a power of that matrix, which takes as many squarings, in balls.

The function is (h/2)x². Its curvature h is 2^-`halvings` of the way from μ or 0 up to L, and
without that field it is μ or 0. A penalty is 0. The other fields are those of `line`.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from flint import arb_mat, ctx, fmpq

from theory.claims import Claim
from theory.errors import InputError
from theory.expressions import Expr, Operation, number
from theory.expressions import operations as op
from theory.process_state import exclusively
from theory.settings import Statement, smooth
from verify.kernel import exact_numbers as exact
from verify.kernel import interpolation
from verify.kernel.enclosures import enclose
from verify.kernel.exact_numbers import ZERO, Value
from verify.kernel.fields import Fields
from verify.kernel.intervals import Unproved, rounds
from verify.kernel.lines import Line
from verify.kernel.long_runs.maps import Method
from verify.kernel.long_runs.quadratics import closed_loop, first_rounds
from verify.kernel.smooth_runs import SmoothRun
from verify.kernel.subject import Subject

KIND = "matrix-power"
FIELDS = (*interpolation.OF_STATEMENT, "start", "doublings", "halvings")
MAX_DOUBLINGS = 1024
MAX_WORK = 2**28
"""The matrix's size cubed, times the square of the doublings."""
MAX_OPERATIONS = 20_000
"""In the claim's formulas, and in the rounds that are played one by one."""
_FIRST_DOUBLING = 3
SETTLED = 2**_FIRST_DOUBLING
"""The round from which all must be alike."""


class FarRun(SmoothRun):
    """Its claim may ask about the first rounds, and about rounds T and T + 1."""

    def __init__(
        self, statement: Statement, known: Mapping[Expr, Value], doublings: int, share: fmpq
    ) -> None:
        (start,), horizon = known[op.ITERATE], 2**doublings
        given = {k: v for k, v in known.items() if k is not op.ITERATE}
        given |= {smooth.RADIUS: abs(start), op.HORIZON: fmpq(horizon)}
        self._numbers = {name: number(exact.fraction(value)) for name, value in given.items()}
        graph = statement.graph.essential()
        fixed = {name: value.substitute(self._numbers) for name, value in statement.fixed.items()}
        filled = graph.rewritten(lambda formula: formula.substitute(self._numbers))
        method = Method(replace(statement, graph=filled, fixed=fixed | self._numbers))
        if method.size**3 * doublings**2 > MAX_WORK:
            raise InputError("it asks for too much work: use fewer doublings")
        least = method.least if statement.setting.name == smooth.STRONGLY_CONVEX else ZERO
        curvature = least + share * (method.most - least)
        origin = np.array([ZERO])
        line = Line(knots=[], curvatures=[curvature], optimum=origin, weight=ZERO, tilt=ZERO)
        known = {**known, smooth.OPTIMUM: origin, smooth.BEST: ZERO}
        super().__init__(replace(statement, graph=graph), line, known, horizon)

        step, _ = closed_loop(method.steady(SETTLED), curvature, False)
        state, _ = first_rounds(method, curvature, ZERO, start, SETTLED)
        once, late = arb_mat(step.tolist()), arb_mat(state[:, None].tolist())
        # From SETTLED to T are SETTLED + 2·SETTLED + ... + T/2 rounds.
        power = once**SETTLED
        for _ in range(doublings - _FIRST_DOUBLING):
            late, power = power * late, power * power
        self._late: dict[tuple[Expr, int], Value] = {}
        for t in (horizon, horizon + 1):
            entries = zip((op.ITERATE, *graph.remembered), late.entries(), strict=True)
            self._late |= {(entry, t): self._spread(value, entry.shape) for entry, value in entries}
            late = once * late

    def _computed(self, node: Expr, t: int) -> Value:
        if node.op is op.AT and self.value(node.args[1], t) == self.horizon + 1:
            return self.value(node.args[0], self.horizon + 1)
        if t <= SETTLED or not (node is op.ITERATE or node.op is op.MEMORY):
            return super()._computed(node, t)
        if (node, t) not in self._late:
            raise Unproved(f"this run passes over {node.label} in a round that the claim reads")
        return self._late[node, t]

    def _over_rounds(self, combine: Operation, term: Expr, last: int) -> Value:
        """Only a peak or a least of what surely never changes, as a requirement's truth."""
        ends = enclose(term.substitute(self._numbers), {op.ROUND: (rounds(1),)})
        if combine is op.ADD or not ends.low == ends.high:
            raise Unproved("this run passes over the rounds that a sum or an extreme reads")
        return self.value(term, 1)

    def _count(self, work: int) -> None:
        self._work += work
        if self._work > MAX_OPERATIONS:
            raise InputError(f"it asks for more than {MAX_OPERATIONS:,} operations")


def breach(
    claim: Claim,
    statement: Statement,
    known: Mapping[Expr, Value],
    doublings: int,
    halvings: int | None,
) -> str:
    """How the run breaks the claim. It stops unless it surely does."""
    share = ZERO if halvings is None else fmpq(1, 2**halvings)
    # With momentum, a ball loses up to some five bits in a squaring.
    with exclusively(), ctx.workprec(192 + 8 * doublings):
        sides = FarRun(statement, known, doublings, share).sides(statement)
        return interpolation.breach(claim, f"2^{doublings}", *sides)


def check(fields: Fields, subject: Subject) -> tuple[str, list[str]]:
    statement, known = interpolation.read_statement(fields, subject)
    known[op.ITERATE] = np.array([exact.rational(fields.number("start"))])
    doublings = fields.count("doublings", MAX_DOUBLINGS, least=_FIRST_DOUBLING + 1)
    halvings = None
    if "halvings" in fields.content:
        halvings = fields.count("halvings", 2 * MAX_DOUBLINGS, least=0)
    least = "μ" if statement.setting.name == smooth.STRONGLY_CONVEX else "0"
    curvature = least if halvings is None else f"2^-{halvings} of the way from {least} to L"
    return breach(subject.claim, statement, known, doublings, halvings), [
        f"The method was played on a line from {fields.text('start')}"
        f"{interpolation.described(subject.claim, known)}. The function is least at 0, and its "
        f"curvature is {curvature}. From round {SETTLED} on, each round multiplies the state by "
        "one matrix, whose power was taken in intervals."
    ]
