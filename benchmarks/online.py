"""Online runs against JAX's `jit`, `lax.scan` and `vmap`, in float64."""

from functools import partial
from statistics import geometric_mean

import numpy as np

import optaudit
from benchmarks import jax_timing
from benchmarks.streams import SIZES, first_steps, stream
from benchmarks.timing import Race, in_turns, timed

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


def _race(name, work, count, peers):
    timers = partial(timed, work), *(partial(peer, name) for peer in peers)
    (seconds, ours), *others = in_turns(*timers)
    best, theirs = min(others)
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)
    return Race(name, "JAX", seconds / count, best / count)


def races():
    wide = [name for name, (_, dimension, *_) in SWEEPS.items() if dimension >= 1000]
    start = partial(jax_timing.peer, "benchmarks.jax_online")
    with start() as whole_loops, start(flags="") as plain:
        for title, prepare, cases in (("`regret`", regret, REGRETS), ("many runs", sweep, SWEEPS)):
            ours, theirs = [], []
            for name, case in cases.items():
                race = _race(name, *prepare(*case), [whole_loops, *[plain] * (name in wide)])
                ours.append(race.ours)
                theirs.append(race.theirs)
                yield race
            yield Race(f"**Geometric mean, {title}**", "JAX", *map(geometric_mean, (ours, theirs)))
