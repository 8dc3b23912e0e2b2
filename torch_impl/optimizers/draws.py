"""All that a round draws, and every size and schedule in it, settled before the round begins."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from theory.errors import InputError
from theory.expressions import Expr
from theory.expressions import operations as op
from theory.expressions.evaluation import Evaluator
from theory.methods.graph import Draw, Graph, Law
from theory.methods.parameters import Requirement
from torch_impl.optimizers.stages import Stages, rows_of


@dataclass(slots=True)
class Rows:
    indices: Tensor
    count: int
    seed: int
    """For dropout and the like. If the rows are taken in pieces, each has the next seed."""


@dataclass(frozen=True)
class Plan:
    fixed: dict[Expr, Any]
    """The parameters, the clocks and the draws, as they are outside the steps."""
    changing: dict[Expr, Sequence[Any]]
    """Those that have a value for each step."""
    matrices: dict[Expr, Rows]
    """The rows of all steps at once, for each draw that is always of one piece."""
    steps: int
    """The steps that are run."""
    length: int
    """The steps that count. Those after the one that a loop keeps are not run."""
    cost_not_run: int
    piece: int
    """The rows of a step's smallest gradient. Larger ones are computed in pieces of this size,
    which bounds the activations, and lets batch norm treat all alike."""


def plan_round(
    stages: Stages,
    known: Mapping[Expr, Any],
    requirements: Sequence[Requirement],
    random: np.random.Generator,
) -> Plan:
    """`known` has n, s, the round's first t, and each parameter as a number or a formula."""
    graph, first, n = stages.graph, Evaluator(known), int(known[op.ROWS])
    parameters = [variable for variable in known if variable.op is op.PARAMETER]
    _require(requirements, parameters, first)
    fixed = {v: first(v) for v in (*parameters, op.ROWS, op.OUTER_ROUND, op.ROUND)}
    drawn: dict[Expr, Any] = {}
    if stages.takes_all_rows:  # Shuffled, for batch norm.
        drawn[op.ALL_ROWS] = random.choice(n, n, replace=False)
    in_steps = [draw for draw in graph.draws if draw.in_loop or not graph.loop]
    for draw in graph.draws:
        if draw not in in_steps:
            (drawn[draw.variable],) = _sample(draw, _sizes(graph, draw, first, 1), n, random)
    numbers = {variable: value for variable, value in drawn.items() if not np.ndim(value)}
    length, steps = _steps(graph, first.given(numbers), n)

    counts = np.arange(1.0, length + 1)
    clocks = {op.ROUND: known[op.ROUND] + counts - 1, op.INNER_STEP: counts}
    each = first.given(clocks)
    if any(isinstance(known[p], Expr) for p in parameters):
        _require(requirements, parameters, each)
    changing = {v: each(v)[:steps] for v in (*clocks, *parameters) if np.ndim(each(v))}
    sizes = {draw.variable: _sizes(graph, draw, each, length) for draw in in_steps}
    samples = {d.variable: _sample(d, sizes[d.variable][:steps], n, random) for d in in_steps}

    costly = stages.costly
    costs = [each(graph.size_of(rows_of(node))) + np.zeros(length) for node in costly]
    largest = [
        1 if node in stages.apart or node.op is op.TABLE else int(cost.max(initial=1))
        for node, cost in zip(costly, costs, strict=True)
        if rows_of(node) is not op.ALL_ROWS
    ]
    piece = min(largest, default=1)

    seed, matrices = int(random.integers(2**31)), {}
    for variable, value in drawn.items():
        if variable in numbers:
            fixed[variable] = np.float64(value)
        else:
            fixed[variable] = Rows(torch.tensor(value), len(value), seed)
            seed += len(value)
    for draw in in_steps:
        variable, sample = draw.variable, samples[draw.variable]
        if not draw.of_rows:
            changing[variable] = np.array(sample, float)
            continue
        size = int(sizes[variable].max(initial=1))
        stride, counted = max(1, size // piece), sizes[variable][:steps].astype(int).tolist()
        flat = sample if isinstance(sample, np.ndarray) else np.concatenate([np.arange(0), *sample])
        indices = torch.tensor(flat).flatten()
        changing[variable] = [
            Rows(own, counted[k], seed + k * stride)
            for k, own in enumerate(indices.split(counted) if steps else ())
        ]
        if stride == 1 and len(indices) == steps * size:
            matrices[variable] = Rows(indices.view(steps, size), steps, seed)
        seed += steps * stride
    for row in stages.in_order:
        rows = fixed[row.args[0]]
        if steps > rows.count:
            graph.refuse((row.args[0],), no_such_row(rows, rows.count + 1))
        matrices[row] = Rows(rows.indices[:steps, None], steps, rows.seed)
        changing[row] = [Rows(i, 1, k) for k, i in enumerate(matrices[row].indices, rows.seed)]
    not_run = int(sum(cost[steps:].sum() for cost in costs))
    return Plan(fixed, changing, matrices, steps, length, not_run, piece)


def no_such_row(rows: Rows, number: float) -> str:
    return f"this draw has {rows.count} rows, and the method asks for row {number:.10g}"


def _steps(graph: Graph, first: Evaluator, n: int) -> tuple[int, int]:
    """The steps that count and those that are run. Without a loop, the first draw gives n rows."""
    if not graph.loop:
        sizes = [_sizes(graph, draw, first, 1)[0] for draw in graph.draws if draw.of_rows]
        return (math.ceil(n / sizes[0]) if sizes else 1,) * 2
    length, kept = float(first(graph.loop.length)), float(first(graph.loop.kept))
    if not (length.is_integer() and kept.is_integer() and 0 <= kept <= length):
        found = f"this loop has {length:.10g} steps and keeps step {kept:.10g}"
        graph.refuse((op.INNER,), f"{found}, but they must be whole, with 0 <= kept <= steps")
    return int(length), int(kept)


def _require(requirements: Sequence[Requirement], parameters: list[Expr], value: Evaluator) -> None:
    tests: list[tuple[Any, Any, Any]] = [
        (np.isfinite(value(p)), [p], "a finite number") for p in parameters
    ]
    tests += [(value(need.condition), need.condition.variables, need) for need in requirements]
    for holds, names, need in tests:
        if not holds.all():
            found = sorted(
                f"{v.label} is {np.broadcast_to(value(v), holds.shape).flat[holds.argmin()]:.10g}"
                for v in names
            )
            raise InputError(f"bad parameter: {' and '.join(found)}, but the method needs {need}")


def _sizes(graph: Graph, draw: Draw, value: Evaluator, count: int) -> np.ndarray:
    sizes = value(draw.size) + np.zeros(count)
    least, most = {
        Law.SUBSET: (1, value(op.ROWS)),
        Law.COIN: (0, 1),
        Law.GEOMETRIC: (0, math.inf),
    }.get(draw.law, (1, math.inf))
    fits = np.isfinite(sizes) & (least <= sizes) & (sizes <= most)
    if whole := draw.law not in (Law.COIN, Law.GEOMETRIC):
        fits &= sizes == np.floor(sizes)
    if not fits.all():
        wanted = f"a {'whole ' if whole else ''}number from {least} to {most:.10g}"
        graph.refuse((draw.variable,), f"this draw needs {wanted}, not {sizes[fits.argmin()]:.10g}")
    return sizes


def _sample(draw: Draw, sizes: np.ndarray, n: int, random: np.random.Generator) -> Any:
    """A value for each of the sizes."""
    if draw.law is Law.COIN:
        return random.random(len(sizes)) < sizes
    if draw.law is Law.UNIFORM:
        return random.integers(sizes.astype(int)) + 1
    if draw.law is Law.GEOMETRIC:
        return random.geometric(1 / (sizes + 1)) - 1
    if (sizes == 1).all():
        return random.integers(n, size=(len(sizes), 1))
    return [random.choice(n, int(size), replace=draw.law is Law.SAMPLE) for size in sizes]
