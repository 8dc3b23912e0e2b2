"""The online runs in JAX, with Optax's Adam."""

from functools import partial

import jax
import jax.numpy as jnp
import optax

from benchmarks.jax_timing import every_setting, serve
from benchmarks.online import PASSES, REGRETS, STEP, SWEEPS, comparator, domain_of
from benchmarks.streams import first_steps, stream

norm = jnp.linalg.norm


def sgdmnorm():
    def init(x):
        return jnp.zeros_like(x), 0.0, 1.0, 1.0

    def update(g, state):
        m, e, _, t = state
        size = jnp.sqrt(g @ g)
        e = 0.95 * e + 0.05 * size
        scale = jnp.where(e > size, (e / (size + 1e-16)) ** (1 + 1 / t), 1.0)
        m = 0.9 * m + (0.1 * scale) * g
        return m, (m, e, scale, t + 1)

    return optax.GradientTransformation(init, update)


RULES = {"sgdmnorm": sgdmnorm(), "adam": optax.scale_by_adam()}
LOSSES = {
    "logistic": lambda z, y: (jax.nn.softplus(-y * z), -y * jax.nn.sigmoid(-y * z)),
    "linear": lambda z, y: (y * z, y),
}
PROJECTIONS = {
    "space": lambda x: x,
    "ball": lambda x: x / jnp.maximum(norm(x), 1),
    "box": lambda x: jnp.clip(x, -1, 1),
}


def total_losses(method, unroll):
    rule = RULES[method]

    def run(first_step, features, labels):
        def one_round(carry, row):
            (x, state, total), (a, y, t) = carry, row
            loss, slope = LOSSES["logistic"](a @ x, y)
            direction, state = rule.update(slope * a, state)
            return (x - first_step / jnp.sqrt(t) * direction, state, total + loss), None

        x = jnp.zeros(features.shape[1])
        rows = (features, labels, jnp.arange(1.0, len(labels) + 1))
        return jax.lax.scan(one_round, (x, rule.init(x), 0.0), rows, unroll=unroll)[0][2]

    return jax.vmap(run, (0, None, None))


def claimed(method, x, g, state, t):
    """What the method's claims sum over the rounds, and what they take the peak of.

    optaudit also keeps those of the schedules, and the sizes from which it judges rounding.
    """
    size = norm(g)
    sums, peaks = [size], [size, abs(g), x, -x, norm(x)]
    if method == "adam":
        return [*sums, g**2], [*peaks, state.nu / (1 - 0.999**t)]
    scale = state[2]
    sums += [(scale - 1) * size, scale * g, scale * (g @ x)]
    return sums, [*peaks, scale, scale * size]


def regret(method, loss, unroll):
    rule, domain = RULES[method], domain_of(method, loss)

    def run(features, labels, u):
        def one_round(carry, row):
            (x, state, t, total, sums, peaks), (a, y) = carry, row
            value, slope = LOSSES[loss](a @ x, y)
            direction, state = rule.update(slope * a, state)
            terms, heights = claimed(method, x, slope * a, state, t)
            kept = [*map(jnp.add, sums, terms)], [*map(jnp.maximum, peaks, heights)]
            x = PROJECTIONS[domain](x - STEP / jnp.sqrt(t) * direction)
            return (x, state, t + 1, total + value, *kept), None

        def one_pass(carry, _):
            return jax.lax.scan(one_round, carry, (features, labels), unroll=unroll)[0], None

        x = jnp.zeros_like(u)
        zeros = jax.tree.map(jnp.zeros_like, claimed(method, x, x, rule.init(x), 1.0))
        start = (x, rule.init(x), 1.0, 0.0, *zeros)
        *_, total, sums, peaks = jax.lax.scan(one_pass, start, length=PASSES)[0]
        if domain == "space":
            best = LOSSES[loss](features @ u, labels)[0].sum()
        else:
            best = -norm(labels @ features, 2 if domain == "ball" else 1)
        return total - PASSES * best, sums, peaks

    return run


def _regret(method, loss, dimension):
    data = map(jnp.array, (*stream(dimension), comparator(dimension)))
    return every_setting(partial(regret, method, loss), *data)


def _sweep(method, dimension, runs, rounds):
    data = map(jnp.array, (first_steps(runs), *stream(dimension, rounds)))
    return every_setting(partial(total_losses, method), *data)


if __name__ == "__main__":
    kinds = ((_regret, REGRETS), (_sweep, SWEEPS))
    serve({k: partial(work, *case) for work, cases in kinds for k, case in cases.items()})
