"""How long a user waits, at the command line and in a Python session that is already running."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from unittest.mock import patch

import numpy as np
from sklearn.datasets import dump_svmlight_file

import optaudit
from benchmarks import own_method
from benchmarks.streams import documents, public
from benchmarks.timing import fastest, print_table

OWN = f"{own_method.__file__}:loopless_momentum"
LARGE = {"problem": "logistic", "size": 50_000, "dimension": 100, "rounds": 30}
JOBS = [
    ("regret", "sgdmnorm", {"losses": "three-cycle", "rounds": 1000}),
    ("regret", "sgdmnorm", {"losses": "three-cycle", "rounds": 10**7}),
    ("regret", "sgdmnorm", {"losses": "random", "rounds": 10**6}),
    ("regret", "sgdmnorm", {"losses": "random", "dimension": 1000, "rounds": 20_000}),
    ("converge", "bsug", {"problem": "ridge"}),
    ("converge", "saga", LARGE),
    ("converge", OWN, {"problem": "ridge"}),
    ("converge", OWN, LARGE),
]
FILES = [(("libsvm", "w8a"), "logistic"), (("portfolio", "nyse_o.csv"), "portfolio")]
ON_DOCUMENTS = [("regret", "sgdmnorm"), ("converge", "saga"), ("converge", "bsug")]


def at_the_command_line(words, folder):
    """The times of a first run, with an empty cache, and of a second."""
    for _ in range(2):
        start = time.perf_counter()
        command = [sys.executable, "-m", "optaudit", *words]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        yield f"{time.perf_counter() - start:.1f}"


def row(words, in_python=None, title=None):
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, OPTAUDIT_CACHE=folder):
        times = list(at_the_command_line(words, folder))
        again = f"{fastest(in_python, 1)[0]:.2f}" if in_python else ""
    return [title or f"`{' '.join(map(os.path.basename, words))}`", *times, again]


def job_row(command, method, options):
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    call = partial(getattr(optaudit, command), method, **options, progress=False)
    return row([command, method, *words], call)


def rows():
    yield row(["check"])
    yield row(["check", "ogd/rate"])
    with tempfile.TemporaryDirectory() as proofs:
        yield row(["prove", "--out", proofs], title="`prove`")
        yield row(["prove", "ogd/rate"])
        yield row(["recheck", proofs], title="`recheck`, on all of the ledger's files")
        yield row(["recheck", f"{proofs}/ogd-rate.json"], title="`recheck ogd-rate.json`")
    yield row(["analyze", "nesterov"])
    yield row(["analyze", "gd", "--on", "convex"], partial(optaudit.analyze, "gd", "convex"))
    yield row(["falsify", "adam"], partial(optaudit.falsify, "adam"))
    yield row(["falsify", "amsgrad"])
    for parts, loss in FILES:
        if path := public(*parts):
            yield job_row("regret", "ogd", {"data": path.resolve(), "loss": loss})
    yield from (job_row(*job) for job in JOBS)
    with tempfile.TemporaryDirectory() as folder:
        features, labels = documents()
        dump_svmlight_file(features, labels, path := f"{folder}/documents.svm")
        for job in ON_DOCUMENTS:
            yield job_row(*job, {"data": path, "loss": "logistic", "l2": 0.0001})


def compilations():
    """The extra time of a loop's first call, once the process has compiled another."""
    rng = np.random.default_rng(0)
    data = {"data": (rng.standard_normal((20, 3)), rng.standard_normal(20)), "loss": "squared"}
    optaudit.regret(_fresh(rng), **data, radius=1)
    grid = [{"alpha": 0.01 * k} for k in range(1, 9)]
    works = {
        "`simulate`": partial(optaudit.simulate, **data),
        "`simulate`, eight runs": partial(optaudit.simulate, **data, parameters=grid),
        "`regret`": partial(optaudit.regret, **data),
        "`converge`": partial(optaudit.converge, **data, runs=1),
    }
    for title, work in works.items():
        call, start = partial(work, _fresh(rng)), time.perf_counter()
        call()
        yield [title, f"{time.perf_counter() - start - fastest(call, 1)[0]:.1f}"]


def _fresh(rng):
    """Adam's recurrence with a constant of its own, so that no cache has its loop."""
    unique = 1 + (rng.random() + time.time() % 1) / 1000

    @optaudit.rule(alpha=0.01)
    def adaptive(g, state, alpha):
        state.m = 0.9 * state.m + 0.1 * g
        state.v = 0.99 * state.v + 0.01 * g * g
        return -alpha * state.m / (optaudit.sqrt(state.v) + unique)

    return adaptive


def main():
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, OPTAUDIT_CACHE=folder):
        print_table(["Compiling a new rule for", "Seconds"], compilations())
    print_table(["Command", "First time, s", "Afterwards, s", "From Python, s"], rows())
