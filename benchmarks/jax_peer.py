"""The streams in JAX. It is a process of its own, since XLA reads its flags once."""

import json

import jax
import jax.numpy as jnp
import optax

from benchmarks.streams import METHODS, RUNS, SIZES, first_steps, stream
from benchmarks.timing import fastest

jax.config.update("jax_enable_x64", True)


def sgdmnorm():
    def init(x):
        return jnp.zeros_like(x), 0.0, 1.0

    def update(g, state):
        m, e, t = state
        size = jnp.sqrt(g @ g)
        e = 0.95 * e + 0.05 * size
        scale = jnp.where(e > size, (e / (size + 1e-16)) ** (1 + 1 / t), 1.0)
        m = 0.9 * m + (0.1 * scale) * g
        return m, (m, e, t + 1)

    return optax.GradientTransformation(init, update)


def total_loss(method, unroll):
    rule = sgdmnorm() if method == "sgdmnorm" else optax.scale_by_adam()

    def run(first_step, features, labels):
        def one_round(carry, row):
            (x, state, total), (a, y, t) = carry, row
            margin = y * (a @ x)
            direction, state = rule.update(-y * jax.nn.sigmoid(-margin) * a, state)
            x = x - first_step / jnp.sqrt(t) * direction
            return (x, state, total + jax.nn.softplus(-margin)), None

        x = jnp.zeros(features.shape[1])
        rows = (features, labels, jnp.arange(1.0, len(labels) + 1))
        return jax.lax.scan(one_round, (x, rule.init(x), 0.0), rows, unroll=unroll)[0][2]

    return run


def best_of_settings(method, runs, features, labels):
    """The fastest of two unrollings, each with XLA's usual vector width and with 512 bits."""
    steps, timings = jnp.array(first_steps(runs)), []
    for unroll in (1, 4):
        for options in ({}, {"xla_cpu_prefer_vector_width": 512}):
            run = total_loss(method, unroll)
            run = jax.jit(
                jax.vmap(run, (0, None, None)) if runs > 1 else run, compiler_options=options
            )
            arguments = (steps if runs > 1 else steps[0], features, labels)
            timings.append(fastest(lambda f=run, a=arguments: jnp.ravel(f(*a)).tolist(), 2))
    return min(timings)


if __name__ == "__main__":
    results = {}
    for dimension in SIZES:
        data = [jnp.array(part) for part in stream(dimension)]
        for method in METHODS:
            for runs in RUNS:
                results[f"{method} {dimension} {runs}"] = best_of_settings(method, runs, *data)
    print(json.dumps(results))
