"""Statements evaluated on very small runs. These can break a step, and never pass one.

An array has an axis of equally likely outcomes, and then one of coordinates.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import permutations, product
from typing import Any

import numpy as np

from theory.expressions import Expr, Operation, Shape, number
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.expressions.formulas import parse_number
from theory.expressions.nodes import in_order
from theory.expressions.operations import ROUND
from theory.expressions.printing import written
from theory.settings.online import CONVEXITY
from verify.kernel.proofs import terms
from verify.kernel.proofs.facts import Known
from verify.kernel.proofs.premises import Premises

_MARGIN = 1e-9
_ROWS, _MOST_FREE_STEPS, _SIZES_TO_TRY = 4, 2, 50
"""With more rows, or more steps that draw their own, two rounds have too many outcomes to list."""
_SCHEDULES = ("0.5/sqrt(t)", "0.9**t", "0.5**t", "0.5", "0.1", "1")
_FUNCTIONS: dict[Operation, Any] = {
    terms.RECIPROCAL: np.reciprocal,
    op.EXPECTATION: lambda a: np.atleast_2d(a).mean(axis=0, keepdims=True),
    op.AT_MOST: lambda a, b: ~(a - b > _slack(a, b)),
    op.LESS: lambda a, b: ~(a >= b),
    op.EQUAL: lambda a, b: ~(abs(a - b) > _slack(a, b)),
    op.TENSOR_TOTAL: lambda a: a,  # Each coordinate is a tensor of its own.
}


def _slack(a: Any, b: Any) -> Any:
    return _MARGIN * (abs(a) + abs(b)) + _MARGIN**1.5


@cache
def _with(node: Expr, *values: tuple[Expr, int]) -> Expr:
    return node.substitute({index: number(value) for index, value in values})


_term_at = cache(terms.term_at)


class SmallRun(Evaluator):
    summary: str
    changes: int
    """How many parameters differ from the method's defaults."""
    ranges: Mapping[Expr, range]
    """The values to try for each index."""

    def entry(self, name: str, *arguments: Any) -> Any:
        raise NotImplementedError

    def _compute(self, node: Expr) -> Any:
        if node.op in terms.BINDERS:
            count = int(self._value(node.args[2] if node.op is op.SERIES else terms.T))
            values = [self._value(_term_at(node, number(k))) for k in range(1, count + 1)]
            if node.op is terms.EXTREME:
                return np.max(np.broadcast_arrays(*values), axis=0)
            return sum(values, np.float64(0))
        if node.op in terms.ENTRIES:
            return self.entry(node.label, *map(self._value, node.args))
        if node.op is op.TOTAL:
            coordinates = np.zeros((1, int(self._value(op.DIMENSION))))
            return (self._value(node.args[0]) + coordinates).sum(axis=-1, keepdims=True)
        if node.op in _FUNCTIONS:
            return _FUNCTIONS[node.op](*map(self._value, node.args))
        return super()._compute(node)

    def breaks(self, known: Known) -> Iterator[tuple[dict[Expr, int], Expr]]:
        """The indices at which the conditions hold and the formula does not, and its instance."""
        whole = op.TOGETHER(known.formula, *known.conditions)
        free = [i for i in terms.INDICES if whole.has(i)] + whole.find(terms.WHOLE_LETTER)
        for values in product(*(self.ranges.get(index, self.ranges[ROUND]) for index in free)):
            pairs = list(zip(free, values, strict=True))
            if all(np.all(self(_with(condition, *pairs))) for condition in known.conditions):
                instance = _with(known.formula, *pairs)
                if not np.all(self(instance)):
                    yield dict(pairs), instance


class OnlineRun(SmallRun):
    """The losses c_t |x - b_t| in each coordinate from x = 0, against the best fixed point.

    A claim that assumes something of μ gets the penalty ‖x‖² as well, and the step 1/(2t).
    """

    def __init__(self, premises: Premises, random: np.random.Generator, d: int, box: float) -> None:
        rule, horizon = premises.method, int(random.integers(1, 5))
        self._setting, self._box, self._horizon = premises, box, horizon
        self._weights = random.choice([1.0, 1.0, 3.0, 100.0], (horizon + 1, d))
        self._kinks = random.choice([-1.0, 1.0], (1 if random.random() < 0.3 else horizon + 1, d))
        self._kinks = np.broadcast_to(self._kinks, self._weights.shape)
        self._u = np.where((self._weights * self._kinks)[:horizon].sum(0) < 0, -1.0, 1.0)[None]
        self._u = self._u.clip(-box, box)
        self._schedules, changed = {}, []
        self._mu = 2 if any(test.has(CONVEXITY) for test in premises.assumptions) else 0
        for name, default in rule.defaults.items():
            change = name == "alpha" or random.random() < 0.3
            formula = (
                _SCHEDULES[random.integers(3 if name == "alpha" else 0, 9) % 6]
                if change
                else default
            )
            formula = "0.5/t" if self._mu and name == "alpha" else formula
            self._schedules[name] = schedule = parse_number(formula, name, "t")
            if change:
                changed.append(f"{name} = {written(schedule)}")
        super().__init__({terms.T: horizon, op.DIMENSION: d})
        points = np.vstack([self._u, *(self._entry("x", k) for k in range(1, horizon + 1))])
        spans = {"D": np.linalg.norm(points - self._u, axis=1), "D_inf": np.ptp(points, axis=0)}
        self._known = {**self._known, **{op.BUILT_IN.named(k): v.max() for k, v in spans.items()}}
        domain = {"bounded": box < np.inf, "diameter": 2 * box * d**0.5, "non_negative": 1}
        self._known |= {op.BUILT_IN.named(name): value for name, value in domain.items()}
        self._known[CONVEXITY] = self._mu
        self.changes, self.ranges = len(changed), dict.fromkeys(terms.INDICES, range(horizon + 1))
        penalty = " + x²" if self._mu else ""
        losses = [
            f"{c:g}|x {'-' if b > 0 else '+'} 1|".removeprefix("1" if c == 1 else "") + penalty
            for c, b in zip(self._weights[:horizon, 0], self._kinks[:, 0], strict=False)
        ]
        self.summary = f"the losses {', '.join(losses)} from x = 0, with u = {self._u[0, 0]:g}, "
        self.summary += ", ".join(changed)

    def _entry(self, name: str, k: int) -> Any:
        return self(terms.entry(name, Shape.VECTOR, number(k)))

    def entry(self, name: str, *arguments: Any) -> Any:
        k = int(arguments[0]) if arguments else 1
        kind, _, own = name.partition(".")
        if name == "u":
            return self._u
        if kind == "parameter":
            return Evaluator({ROUND: k})(self._schedules[own])
        if name == "x" and 1 <= k <= self._horizon + 2:
            moved = self._entry("x", k - 1) + self._entry("step", k - 1) if k > 1 else 0 * self._u
            return moved.clip(-self._box, self._box)
        if not 1 <= k <= self._horizon + 1:
            return 0 * self._u[:, :1] if kind == "state" else np.float64(np.nan)
        if name == "step" or kind == "state":
            entry = self._setting.names[own] if own else self._setting.model.core[name]
            return self._value(_with(self._setting.model.equations[entry], (terms.t, k)))
        c, b, x = self._weights[k - 1], self._kinks[k - 1], self._entry("x", k)
        if name == "g":
            return np.where(x >= b, c, -c) + self._mu * x
        played, best = (c * abs(point - b) + self._mu / 2 * point**2 for point in (x, self._u))
        return (played - best if name == "excess" else played).sum(keepdims=True)


class FiniteSumRun(SmallRun):
    """Two rounds on four quadratics h_i/2 (w - b_i)² in each coordinate, over every draw."""

    def __init__(self, premises: Premises, random: np.random.Generator, d: int) -> None:
        n, self._model = _ROWS, premises.model
        h = random.choice([1.0, 2.0] if random.random() < 0.6 else [1.0], (n, d))
        b = random.integers(-2, 3, (1 if random.random() < 0.2 else n, d)) + np.zeros((n, d))
        self._h, self._b, self._u = h, b, ((h * b).sum(0) / h.sum(0))[None]
        sigma = np.sqrt(((h * (self._u - b)) ** 2).sum(1).mean())
        numbers = {"L": h.max(), "L_P": h.mean(0).max(), "mu": h.mean(0).min(), "sigma": sigma}
        numbers["mu_each"] = h.min()
        known = {op.BUILT_IN.named(name): value for name, value in (numbers | {"d": d}).items()}
        meanings, ordered = self._model.meanings, "in order" in self._model.properties
        parameters = [meanings[k] for k in meanings if k.op is op.PARAMETER]
        self.fits = False
        for _ in range(_SIZES_TO_TRY):
            values = {
                k: random.choice(range(1, n + 1) if k.op is terms.WHOLE else [0.1, 0.01])
                for k in in_order(parameters)
            }
            super().__init__(known | values | {meanings[op.ROWS]: n})
            sizes = [[self._size(k, s) for k in ("inner", "choices")] for s in (1, 2)]
            short = np.max(sizes) <= (n if ordered else _MOST_FREE_STEPS) and np.min(sizes) >= 1
            if short and all(np.all(self(fact.formula)) for fact in self._model.facts):
                break
        else:
            return
        rounds = [
            product(
                permutations(range(n)) if ordered else product(range(n), repeat=steps),
                range(1, choices + 1),
            )
            for steps, choices in sizes
        ]
        outcomes = list(product(*rounds))
        self._drawn = {
            s: [np.array(part) for part in zip(*draws, strict=True)]
            for s, draws in enumerate(zip(*outcomes, strict=True), 1)
        }
        self._start = np.full((1, d), float(random.integers(-1, 2)))
        self.fits, self.changes = True, list(values.values()).count(0.01)
        self.ranges = {terms.t: range(n + 1), terms.j: range(n + 1), terms.s: range(3)}
        losses = ", ".join(
            f"{c / 2:g}(w - {at:g})²" for c, at in zip(h[:, 0], b[:, 0], strict=True)
        )
        chosen = "".join(f"{name.label} = {value:g}, " for name, value in values.items())
        self.summary = (
            f"the losses {losses.replace('- -', '+ ')} from w = {self._start[0, 0]:g}, "
            f"with {chosen}over all {len(outcomes)} draws of two rounds"
        )

    def _size(self, name: str, s: int) -> int:
        return int(self(_with(self._model.core[name], (terms.s, s))))

    def _sequence(self, name: str, s: int, t: int) -> Any:
        if (name, t) == ("x", 1) and s in (1, 2, 3):
            if s == 1:
                return self._start
            ends = self._drawn[s - 1][1][:, None]
            return sum((ends == k) * self._value(self._kept(s - 1, k)) for k in np.unique(ends))
        if s in self._drawn and t >= 1:
            step, at = (terms.t, t) if name == "a" else (terms.t + 1, t - 1)
            for left, right in self._model.equations.items():
                if left.label == name and left.args[1] is (step if at else op.ONE):
                    return self._value(_with(right, (terms.s, s), (terms.t, at)))
        return np.float64(np.nan)

    def _kept(self, s: int, choice: int) -> Expr:
        return _with(self._model.core["kept"], (terms.s, s), (terms.t, int(choice)))

    def entry(self, name: str, *arguments: Any) -> Any:
        if name == "u":
            return self._u
        if name not in ("P", "grad_P", "f", "grad_f"):
            return self._sequence(name, *map(int, arguments))
        point, h, b = arguments[0], self._h[:, None], self._b[:, None]
        if when := arguments[1:]:
            s, t = map(int, when)
            if s not in self._drawn or not 1 <= t <= self._drawn[s][0].shape[1]:
                return np.float64(np.nan)
            h, b = (a[self._drawn[s][0][:, t - 1]][None] for a in (self._h, self._b))
        if name.startswith("grad"):
            return (h * (point - b)).mean(0)
        return (h * (point - b) ** 2 / 2).sum(-1, keepdims=True).mean(0)


def small_runs(
    premises: Premises, count: int, d: int = 1, box: float = np.inf, seed: int = 0
) -> Iterator[SmallRun]:
    """Those of so many random runs that meet the claim's assumptions."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        run: SmallRun
        with np.errstate(all="ignore"):
            if premises.claim.online:
                run = OnlineRun(premises, random, d, box)
                if any(run._schedules[name].has(ROUND) for name in premises.constant):
                    continue
            elif (
                not premises.statement.graph.loop
                or not (run := FiniteSumRun(premises, random, d)).fits
            ):
                continue
        if not any(any(run.breaks(known)) for known in premises.background):
            yield run


def witness(known: Known, runs: list[SmallRun]) -> str:
    """Numbers that break a statement, on the plainest of the runs that does, or nothing."""
    for run in sorted(runs, key=lambda run: (run.changes, len(run.summary))):
        for indices, instance in run.breaks(known):
            where = "".join(f"at {index.label} = {value}, " for index, value in indices.items())
            if instance.op not in terms.RELATIONS:
                return f"On {run.summary}: {where}it is false."
            sides = np.broadcast_arrays(*map(run, instance.args), run(instance))
            left, right, _ = (side.flat[np.argmin(sides[2])] for side in sides)
            sign = "≠" if instance.op is op.EQUAL else "is not at most"
            sign = "is not below" if instance.op is op.LESS else sign
            draw = "in one draw, " if terms.is_random(instance) else ""
            return f"On {run.summary}: {where}{draw}{left + 0:.7g} {sign} {right + 0:.7g}."
    return ""
