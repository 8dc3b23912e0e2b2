"""Online runs against JAX's `jit`, `lax.scan` and `vmap`, in float64."""

from functools import partial
from statistics import geometric_mean

import numpy as np

import optaudit
from benchmarks import jax_timing
from benchmarks.streams import SIZES, first_steps, stream
from benchmarks.timing import Race, fastest

METHODS, STEP, PASSES = ("sgdmnorm", "adam"), 0.05, 4


def domain_of(method, loss):
    """Linear losses need a bounded one. Adam's theorem is stated for a box."""
    return "space" if loss == "logistic" else "box" if method == "adam" else "ball"


def comparator(dimension):
    """Regret on logistic losses is taken against this point, since JAX finds no best one."""
    return np.full(dimension, 0.01)


REGRETS = {
    f"`regret` of {method}, {loss}, d = {d:,}": (method, loss, d)
    for loss in ("logistic", "linear")
    for d in (10, 123, 1000)
    for method in METHODS
}
SWEEPS = {
    f"{runs} runs of {method}, d = {d:,}": (method, d, runs, rounds)
    for d, runs, rounds in [(1, 256, SIZES[1] // 10), *((d, 16, SIZES[d]) for d in SIZES if d > 1)]
    for method in METHODS
}


def regret(method, loss, dimension):
    """The call to time, and its number of rounds."""
    options = {"loss": loss, "domain": domain_of(method, loss)}
    options |= {"comparator": comparator(dimension)} if loss == "logistic" else {"radius": 1}
    losses = optaudit.loss_sequence(data=stream(dimension), **options)
    rounds, step = PASSES * SIZES[dimension], {"alpha": f"{STEP}/sqrt(t)"}
    play = partial(optaudit.regret, method, losses, rounds=rounds, parameters=step, progress=False)
    return lambda: play().regret, rounds


def sweep(method, dimension, runs, rounds):
    losses = optaudit.loss_sequence(data=stream(dimension, rounds), loss="logistic")
    grid = [{"alpha": f"{step}/sqrt(t)"} for step in first_steps(runs)]
    play = partial(optaudit.simulate, method, losses, parameters=grid, progress=False)
    return lambda: [run.learner_loss for run in play()], runs * rounds


def races():
    wide = [name for name, (_, dimension, *_) in SWEEPS.items() if dimension >= 1000]
    peer = jax_timing.results("benchmarks.jax_online", also_plain=wide)
    for title, prepare, cases in (("`regret`", regret, REGRETS), ("many runs", sweep, SWEEPS)):
        times = []
        for name, case in cases.items():
            work, count = prepare(*case)
            (seconds, ours), (best, theirs) = fastest(work, 3), peer[name]
            np.testing.assert_allclose(ours, theirs, rtol=1e-9)
            times.append((seconds / count, best / count))
            yield Race(name, "JAX", *times[-1])
        means = map(geometric_mean, zip(*times, strict=True))
        yield Race(f"**Geometric mean, {title}**", "JAX", *means)
