"""Online runs against JAX's `jit`, `lax.scan` and `vmap`, in float64."""

from functools import partial
from statistics import geometric_mean

import numpy as np

import optaudit
from benchmarks import jax_timing
from benchmarks.streams import METHODS, SIZES, first_steps, stream, sweeps
from benchmarks.timing import Race, fastest


def races():
    peer, found = jax_timing.results("benchmarks.jax_online"), ([], [])
    for dimension in SIZES:
        losses = optaudit.loss_sequence(data=stream(dimension), loss="logistic")
        for method in METHODS:
            for races, (runs, rounds) in zip(found, sweeps(dimension), strict=True):
                grid = [{"alpha": f"{step}/sqrt(t)"} for step in first_steps(runs)]
                options = {"rounds": rounds, "parameters": grid, "progress": False}
                seconds, ours = fastest(partial(optaudit.simulate, method, losses, **options))
                best, plain, totals = peer[f"{method} {dimension} {runs}"]
                np.testing.assert_allclose([run.learner_loss for run in ours], totals, rtol=1e-9)
                work = f"{runs} run{'s' * (runs > 1)} of {method}, d = {dimension:,}"
                races.append(Race(work, "JAX", seconds, best, count=runs * rounds, untuned=plain))
    for races, name in zip(found, ("one run", "many runs"), strict=True):
        yield from races
        ours, best, plain = (
            geometric_mean(getattr(race, side) / race.count for race in races)
            for side in ("ours", "theirs", "untuned")
        )
        yield Race(f"**Geometric mean, {name}**", "JAX", ours, best, untuned=plain)
