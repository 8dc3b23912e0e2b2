"""Online runs against JAX's `jit`, `lax.scan` and `vmap`, in float64."""

import json
import os
import subprocess
import sys

import numpy as np

import optaudit
from benchmarks.streams import METHODS, RUNS, SIZES, first_steps, stream
from benchmarks.timing import fastest, print_table

# XLA compiles a whole loop into one function only if it is tiny. This lifts that limit.
WHOLE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"


def jax_results(flags):
    command = [sys.executable, "-m", "benchmarks.jax_peer"]
    environment = os.environ | {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu"}
    return json.loads(subprocess.check_output(command, env=environment))


def rows():
    peers = [jax_results(""), jax_results(WHOLE_LOOPS)]
    for dimension, rounds in SIZES.items():
        losses = optaudit.loss_sequence(data=stream(dimension), loss="logistic")
        for method in METHODS:
            for runs in RUNS:
                grid = [{"alpha": f"{step}/sqrt(t)"} for step in first_steps(runs)]
                seconds, ours = fastest(
                    lambda m=method, s=losses, g=grid: optaudit.simulate(
                        m, s, parameters=g, progress=False
                    )
                )
                cells = [f"{seconds / rounds / runs * 1e9:.0f}"]
                for peer in peers:
                    theirs, totals = peer[f"{method} {dimension} {runs}"]
                    np.testing.assert_allclose(
                        [run.learner_loss for run in ours], totals, rtol=1e-9
                    )
                    cells += [f"{theirs / rounds / runs * 1e9:.0f}", f"{theirs / seconds:.1f}×"]
                yield [method, f"{dimension:,}", str(runs), *cells]


def main():
    headers = [
        "Rule",
        "d",
        "Runs",
        "optaudit, ns",
        "JAX, ns",
        "Ratio",
        "JAX with the flag, ns",
        "Ratio",
    ]
    print_table(headers, rows())
