"""Whole commands, from the start of Python to its end, against JAX's."""

import json
import subprocess
import sys
from functools import partial

import numpy as np

from benchmarks.timing import Race, fastest

RUN = """regret sgdmnorm --losses three-cycle --rounds 1000 --set alpha=0.5/sqrt(t) --json"""
SCRIPT = """
import jax, jax.numpy as jnp
jax.config.update("jax_enable_x64", True)

def one_round(carry, t):
    x, m, e, regret = carry
    weight, target = jnp.where(t % 3 == 1, 3.0, 1.0), jnp.where(t % 3 == 1, -1.0, 1.0)
    g = weight * jnp.where(x >= target, 1.0, -1.0)
    e = 0.95 * e + 0.05 * weight
    m = 0.9 * m + 0.1 * jnp.where(e > weight, (e / (weight + 1e-16)) ** (1 + 1 / t), 1.0) * g
    regret += weight * (jnp.abs(x - target) - jnp.abs(-1 - target))
    return (x - 0.5 / jnp.sqrt(t) * m, m, e, regret), None

print(jax.jit(lambda: jax.lax.scan(one_round, (0.0,) * 4, jnp.arange(1.0, 1001))[0][3])())
"""


def _timed(*words):
    return fastest(partial(subprocess.check_output, [sys.executable, *words]))


def races():
    ours, theirs = _timed("-m", "optaudit", "--help")[0], _timed("-c", "import jax")[0]
    yield Race("`optaudit --help`", "`import jax`", ours, theirs)
    (ours, printed), (theirs, regret) = _timed("-m", "optaudit", *RUN.split()), _timed("-c", SCRIPT)
    np.testing.assert_allclose(json.loads(printed)["regret"], float(regret), rtol=1e-9)
    yield Race("A small `regret`, with a warm cache", "A JAX script", ours, theirs)
