"""SAGA against scikit-learn's, per step, on penalised logistic regression."""

import os
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import optaudit
from benchmarks.timing import fastest, print_table

PASSES, L2 = 40, 0.01


def a9a():
    """The real file if OPTAUDIT_DATA has it, or else generated rows of the same shape."""
    path = Path(os.environ.get("OPTAUDIT_DATA", "data"), "libsvm", "a9a")
    if path.exists():
        return "a9a", path
    rng = np.random.default_rng(0)
    features = sparse.csr_array((rng.random((32_561, 123)) < 14 / 123) * 1.0)
    signal = features @ rng.standard_normal(123) + rng.standard_normal(32_561)
    return "generated, shaped like a9a", (features, np.sign(signal))


def main():
    name, data = a9a()
    problem = optaudit.finite_sum(data=data, loss="logistic", l2=L2)
    features, labels = problem.rows.features, problem.rows.labels
    features.indices, features.indptr = (
        a.astype(np.int32) for a in (features.indices, features.indptr)
    )
    peer = LogisticRegression(
        solver="saga",
        C=1 / (L2 * len(labels)),
        fit_intercept=False,
        tol=0,
        max_iter=PASSES,
        random_state=0,
    )
    warnings.simplefilter("ignore", ConvergenceWarning)
    theirs, _ = fastest(lambda: peer.fit(features, labels))
    seconds, ours = fastest(
        lambda: optaudit.converge("saga", problem, rounds=PASSES, runs=1, progress=False)
    )
    np.testing.assert_array_equal(peer.n_iter_, PASSES)
    np.testing.assert_allclose(ours.iterate, peer.coef_[0], atol=1e-6)
    cells = [f"{time / PASSES / len(labels) * 1e9:.0f}" for time in (seconds, theirs)]
    headers = ["SAGA on", "optaudit, ns a step", "scikit-learn, ns a step", "Ratio"]
    print_table(headers, [[name, *cells, f"{theirs / seconds:.1f}×"]])
