"""The one loop of all finite-sum methods.

A gradient is slope·a + l2·w, so a stored gradient is one number. `total` is the sum of slope·a over
the stored rows. The penalty's gradient is known exactly, and is not stored.
"""

from functools import lru_cache

from online_convex.compiled.fusion import Place
from online_convex.compiled.rounds import Builder, Program
from theory import nodes
from theory.finite_sum import Recall
from theory.losses import Loss
from theory.tracing import Graph

_TEMPLATE = f"""
def loop(features, labels, stored_counts, step_counts, taken_counts, stored_rows, step_rows,
         recorded, record, table, kind, l2, recall, in_order, recompute, fixed_divisor, minibatch,
         memory, total, snapshot, fresh, x, scalars, tensors, vectors, parts, metric, edges):
    d, domain = len(x), 0
    stored_at = step_at = column = records = 0
    for s in range(len(stored_counts)):
        count = stored_counts[s]
        if count:
            for j in range(d):
                snapshot[j] = x[j]
                total[j] = 0.0
        for position in range(stored_at, stored_at + count):
            row = stored_rows[position]
            $at_x
            memory[row] = slope
            $add_to_total
        if in_order:
            step_at = stored_at
        stored_at += count
        if recall == {Recall.REPLACE:d}:
            count = len(labels)
        divisor = count

        for i in range(column, column + taken_counts[s]):
            loss = 0.0
            for position in range(step_at, step_at + minibatch):
                row = step_rows[position]
                if position + 4 < len(step_rows):
                    soon, later = step_rows[position + 2], step_rows[position + 4]
                    prefetch(labels, later)
                    prefetch(memory, later)
                    $fetch
                if recompute:
                    $at_snapshot
                    memory[row] = slope
                $at_x
                loss += value / minibatch
                change = slope - memory[row]
                if recall == {Recall.REPLACE:d}:
                    memory[row] = slope
                $add_to_fresh
            $penalty
            share = 1.0 / minibatch
            weight = 1.0 / divisor if divisor else 0.0
            # Where the divisor outnumbers the stored gradients, so much of l2·w̃ is missing.
            missing = l2 * (divisor - count) * weight
            $rule
            if recall == {Recall.REPLACE:d}:
                $absorb
            else:
                $clear
            if recall == {Recall.DELETE:d}:
                slope = -memory[row]
                $add_to_total
                count -= 1
                divisor -= not fixed_divisor
            step_at += minibatch
        column += step_counts[s]

        squares = 0.0
        for j in range(d):
            squares = accumulate(squares, x[j] * x[j])
        if not squares < inf or not finite(scalars, tensors, vectors):
            return s
        if recorded[s]:
            for j in range(d):
                record[records, j] = x[j]
            records += 1
    return len(stored_counts)
"""
_GRADIENT = "share * fresh[j] + weight * total[j] + l2 * x[j] - missing * snapshot[j]"
_FETCH_DENSE = """for j in range(0, min(d, 64), 8):
    prefetch(features, soon * d + j)"""
_FETCH_SPARSE = """prefetch(features[2], later)
for j in (0, 8, 16):
    prefetch(features[0], int64(features[2][soon]) + j)
    prefetch(features[1], int64(features[2][soon]) + j)"""
_PENALTY = """for j in range(d):
    loss = accumulate(loss, 0.5 * l2 * x[j] * x[j])"""


@lru_cache(maxsize=256)
def finite_sum_program(graph: Graph, losses: tuple[Loss, ...], sparse: bool) -> Program:
    """The loop for a rule. The scheme, its sizes and the choice among `losses` are its inputs."""
    builder = Builder()
    builder.inputs[nodes.GRADIENT] = Place(_GRADIENT, nodes.Level.VECTOR)
    needs_loss = any(e.has(nodes.LOSS) for e in (graph.step, *dict(graph.assigned).values()))

    def over_row(body: str) -> str:
        """A loop over the row's features `a`, at coordinates `j`."""
        if sparse:
            header = "for p in range(features[2][row], features[2][row + 1]):"
            return f"{header}\n    a, j = features[0][p], features[1][p]\n    {body}"
        return f"for j in range(d):\n    a = features[row, j]\n    {body}"

    def over_minibatch(body: str) -> str:
        """A loop over at least the coordinates that the step's rows touch."""
        if not sparse:
            return f"for j in range(d):\n    {body}"
        rows = "for position in range(step_at, step_at + minibatch):\n    row = step_rows[position]"
        return rows + f"\n{over_row(body)}".replace("\n", "\n    ")

    def slope_at(point: str) -> str:
        product = over_row(f"z = accumulate(z, a * {point}[j])")
        return f"z, y = 0.0, labels[row]\n{product}\n{builder.losses(losses, needs_loss)}"

    return builder.finish(
        _TEMPLATE,
        fetch=_FETCH_SPARSE if sparse else _FETCH_DENSE,
        at_x=slope_at("x"),
        at_snapshot=slope_at("snapshot"),
        add_to_total=over_row("total[j] += slope * a"),
        add_to_fresh=over_row("fresh[j] += change * a"),
        penalty=_PENALTY * needs_loss,
        rule=builder.block(builder.assignments(graph)),
        absorb=over_minibatch("total[j] += fresh[j]; fresh[j] = 0.0"),
        clear=over_minibatch("fresh[j] = 0.0"),
    )
