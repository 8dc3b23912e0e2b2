"""BSUG and SVRG in JAX, as optaudit runs them: on the same rows, storing one number for each."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.finite_sums import L2, LOOPS, ROUNDS, draws, problem, step_of
from benchmarks.jax_timing import every_setting, serve


def _layouts(features):
    """A dense matrix. And unless they vary much in length, sparse rows padded to the longest."""
    if isinstance(features, np.ndarray):
        return [(jnp.array(features),)]
    lengths, dense = np.diff(features.indptr), _layouts(features.toarray())
    if lengths.max() > 4 * lengths.mean():
        return dense
    filled = np.arange(lengths.max()) < lengths[:, None]
    values, columns = np.zeros(filled.shape), np.zeros(filled.shape, dtype=np.int32)
    values[filled], columns[filled] = features.data, features.indices
    return [*dense, (jnp.array(values), jnp.array(columns))]


def descent(method, dimension, step, unroll):
    def dot(row, w):
        return row[0] @ w if len(row) == 1 else (row[0] * w[row[1]]).sum(-1)

    def added(w, factor, row):
        return (
            w + jnp.dot(factor, row[0])
            if len(row) == 1
            else w.at[row[1]].add(factor[..., None] * row[0])
        )

    def run(rows, labels, orders):
        def slope(row, y, w):
            return -y * jax.nn.sigmoid(-y * dot(row, w))

        def one_round(w, order):
            memory = slope(rows, labels, w)

            def one_step(carry, i):
                (w, total, count), row = carry, [part[i] for part in rows]
                change = slope(row, labels[i], w) - memory[i]
                w = added((1 - step * L2) * w - step / count * total, -step * change, row)
                if method == "bsug":
                    total, count = added(total, -memory[i], row), count - 1
                return (w, total, count), None

            start = (w, added(jnp.zeros_like(w), memory, rows), float(len(labels)))
            return jax.lax.scan(one_step, start, order, unroll=unroll)[0][0], None

        return jax.lax.scan(one_round, jnp.zeros(dimension), orders)[0]

    return run


def _ways(method, name):
    task = problem(name)[1]
    unrolled = partial(descent, method, task.rows.dimension, step_of(task))
    orders = jnp.array(draws(method, task).reshape(ROUNDS, -1)[:, : task.n - 1])
    labels, layouts = jnp.array(task.rows.labels), _layouts(task.rows.features)
    return [way for rows in layouts for way in every_setting(unrolled, rows, labels, orders)]


if __name__ == "__main__":
    serve({f"{method} {name}": partial(_ways, method, name) for method, name in LOOPS})
