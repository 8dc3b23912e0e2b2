"""Penalised logistic regression: SAGA against scikit-learn's, and BSUG and SVRG against JAX."""

import warnings
from functools import cache, partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import optaudit
from benchmarks import jax_timing
from benchmarks.streams import sparse_rows, stream
from benchmarks.timing import Race, in_turns, timed
from online_convex.simulator.sampling import Sampler
from online_convex.simulator.sizes import Sizes
from online_convex.simulator.step_sizes import finite_sum_settings
from theory.methods.programs import PROGRAMS

L2, ROUNDS = 0.01, 40
LOOPS = [(method, name) for method in ("bsug", "svrg") for name in (123, 1000, "a9a")]


@cache
def problem(name):
    """A sparse set by its name, or 32 MB of dense rows by their dimension."""
    if isinstance(name, str):
        title, *data = sparse_rows(name)
    else:
        title, data = f"dense rows, d = {name:,}", stream(name, 4_000_000 // name)
    return title, optaudit.finite_sum(data=tuple(data), loss="logistic", l2=L2)


def step_of(task):
    return 0.1 / task.smoothness


def _settings(task):
    return {"step": step_of(task), "inner": task.n - 1, "snapshot": "last"}


def draws(method, task):
    """The rows that optaudit's first run takes, for JAX to take too."""
    found = PROGRAMS[method]
    settings = finite_sum_settings(found, _settings(task), task)
    sizes = Sizes(found.graph(settings.readings), settings, task.n, ROUNDS)
    sampler = Sampler(sizes, np.random.SeedSequence(0).spawn(1)[0])
    ((rows, _),) = sampler.draws(sampler.rounds(0, ROUNDS)).values()
    return rows


def _ours(method, task, rounds, parameters=None):
    return optaudit.converge(
        method, task, rounds=rounds, runs=1, parameters=parameters, progress=False
    )


def steps(method, task):
    """The call to time, and its number of steps."""
    return partial(_ours, method, task, ROUNDS, _settings(task)), ROUNDS * task.n


def _peer(name, passes):
    _, features, labels = sparse_rows(name)
    options = {"C": 1 / (L2 * len(labels)), "tol": 0, "max_iter": passes, "random_state": 0}
    return LogisticRegression(solver="saga", fit_intercept=False, **options).fit(features, labels)


def _saga(name):
    title, task = problem(name)
    works = partial(_ours, "saga", task, ROUNDS), partial(_peer, name, ROUNDS)
    (seconds, ours), (theirs, peer) = in_turns(*(partial(timed, work) for work in works))
    np.testing.assert_array_equal(peer.n_iter_, ROUNDS)
    np.testing.assert_allclose(ours.iterate, peer.coef_[0], atol=1e-5)
    return Race(f"SAGA on {title}, a step", "scikit-learn", seconds, theirs, count=ROUNDS * task.n)


def races():
    warnings.simplefilter("ignore", ConvergenceWarning)
    yield from map(_saga, ("a9a", "w8a"))
    with jax_timing.peer("benchmarks.jax_finite_sums") as peer:
        for method, name in LOOPS:
            title, task = problem(name)
            call, count = steps(method, task)
            timers = partial(timed, call), partial(peer, f"{method} {name}")
            (seconds, ours), (best, iterate) = in_turns(*timers)
            np.testing.assert_allclose(ours.iterate, iterate, atol=1e-9)
            yield Race(f"{method.upper()} on {title}, a step", "JAX", seconds, best, count=count)
