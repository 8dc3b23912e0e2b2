"""The best fixed point in hindsight, against CVXPY with the faster of Clarabel and SCS.

Run as a module, it prints the gap and the CPU time of `regret` on wide rows like those of text.
"""

import time
import warnings
from functools import partial

import cvxpy as cp
import numpy as np
from scipy import sparse

import optaudit
from benchmarks.streams import public, sparse_rows
from benchmarks.timing import Race, fastest
from online_convex.comparator import best_point

ACCURACY, PATIENCE = 1e-8, 15
SOLVERS = {
    "Clarabel": {"tol_gap_rel": ACCURACY, "time_limit": PATIENCE},
    "SCS": {"eps": ACCURACY, "time_limit_secs": PATIENCE},
}


def _logistic(rows):
    u = cp.Variable(rows.dimension)
    losses = cp.logistic(-cp.multiply(rows.labels, rows.features @ u))
    return cp.Problem(cp.Minimize(cp.sum(losses)), [cp.norm(u) <= 1])


def _portfolio(rows):
    u = cp.Variable(rows.dimension, nonneg=True)
    return cp.Problem(cp.Minimize(-cp.sum(cp.log(rows.features @ u))), [cp.sum(u) == 1])


def _race(title, losses, model):
    rows = losses.rows
    seconds, ours = fastest(partial(best_point, rows, losses.loss, 0, losses.domain))
    assert ours.gap <= ACCURACY * abs(ours.loss)
    timings = []
    for solver, options in SOLVERS.items():
        start, problem = time.perf_counter(), model(rows)
        try:
            problem.solve(solver.upper(), **options)
        except cp.SolverError:
            continue
        if problem.value is not None and np.isclose(problem.value, ours.loss, rtol=1e-6):
            timings.append((time.perf_counter() - start, solver))
    theirs, solver = min(timings)
    return Race(f"The best point on {title}", f"CVXPY, {solver}", seconds, theirs)


def races():
    warnings.filterwarnings("ignore", "Solution may be inaccurate")
    title, *data = sparse_rows("a9a")
    yield _race(
        title, optaudit.loss_sequence(data=tuple(data), loss="logistic", radius=1), _logistic
    )
    path = public("portfolio", "nyse_o.csv")
    steps = np.random.default_rng(0).normal(5e-4, 0.02, (5651, 36))
    prices = optaudit.loss_sequence(data=path or np.exp(steps.cumsum(axis=0)), loss="portfolio")
    yield _race("NYSE" if path else "prices like NYSE's", prices, _portfolio)


def text_like(count=20_000, columns=47_000, words=78):
    """Unit rows of words whose frequencies follow Zipf's law, and a noisy linear score for each."""
    rng = np.random.default_rng(0)
    frequencies = 1 / (np.arange(columns) + 10.0)
    drawn = rng.choice(columns, count * words, p=frequencies / frequencies.sum())
    places = np.repeat(np.arange(count), words), drawn
    features = sparse.csr_array((rng.random(count * words), places), (count, columns))
    features = (features / sparse.linalg.norm(features, axis=1)[:, None]).tocsr()
    return features, features @ rng.standard_normal(columns) + 0.3 * rng.standard_normal(count)


def print_wide_gaps():
    features, scores = text_like()
    labels = dict.fromkeys(["hinge", "logistic"], np.sign(scores))
    labels |= dict.fromkeys(["squared", "absolute", "huber", "linear"], scores)
    labels["cross-entropy"] = 1 / (1 + np.exp(-scores))
    domains = [{}, {"l2": 1e-5}, {"radius": 30}, {"domain": "box"}, {"domain": "simplex"}]
    print("loss, domain, least regret, certified gap, CPU seconds")
    for domain in domains:
        for loss, column in labels.items():
            start = time.process_time()
            found = optaudit.regret(
                "ogd", data=(features, column), loss=loss, progress=False, **domain
            )
            figures = f"{found.regret_low:.6g}, {found.certified_gap:.1e}"
            print(f"{loss}, {domain}, {figures}, {time.process_time() - start:.1f}", flush=True)


if __name__ == "__main__":
    print_wide_gaps()
