"""Gradient descent on sparse logistic streams, against the faster of scikit-learn and river."""

from functools import partial

import numpy as np
from river import linear_model, optim
from sklearn.linear_model import SGDClassifier

import optaudit
from benchmarks.streams import PATTERN_LOSSES, sparse_rows
from benchmarks.timing import Race, fastest, in_turns, timed

STEP, ROUNDS, RIVER_ROUNDS = 0.1, 1_000_000, 20_000


def _scikit_learn(features, labels, passes):
    rate = {"learning_rate": "invscaling", "eta0": STEP, "power_t": 0.5}
    plain = {"penalty": None, "fit_intercept": False, "shuffle": False, "tol": None}
    return (
        SGDClassifier("log_loss", max_iter=passes, **rate, **plain).fit(features, labels).coef_[0]
    )


def _river(examples):
    descent = optim.SGD(optim.schedulers.InverseScaling(STEP, 0.5))
    model = linear_model.LogisticRegression(descent, intercept_lr=0)
    for row, label in examples:
        model.learn_one(row, label)
    return model.weights


def last_point(losses, rounds):
    grid = [{"alpha": f"{STEP}/sqrt(t)"}]
    return optaudit.simulate("ogd", losses, rounds=rounds, parameters=grid, progress=False)[
        0
    ].iterate


def races():
    for name in PATTERN_LOSSES:
        title, features, labels = sparse_rows(name)
        losses = optaudit.loss_sequence(data=(features, labels), loss="logistic")
        passes = ROUNDS // len(labels)
        rounds = passes * len(labels)
        works = (
            partial(last_point, losses, rounds),
            partial(_scikit_learn, features, labels, passes),
        )
        (seconds, ours), (theirs, weights) = in_turns(*(partial(timed, work) for work in works))
        np.testing.assert_allclose(ours, weights, atol=1e-8)

        # River is given a shorter run, with its dictionaries made beforehand.
        ends = features.indptr[1 : RIVER_ROUNDS + 1]
        parts = (np.split(array, ends)[:-1] for array in (features.indices, features.data))
        rows = [dict(zip(j.tolist(), a.tolist(), strict=True)) for j, a in zip(*parts, strict=True)]
        slower, weights = fastest(
            partial(_river, list(zip(rows, (labels > 0).tolist(), strict=False))), 2
        )
        np.testing.assert_allclose(
            last_point(losses, RIVER_ROUNDS)[list(weights)], list(weights.values()), atol=1e-8
        )
        best, peer = min((theirs, "scikit-learn"), (slower * rounds / RIVER_ROUNDS, "river"))
        yield Race(f"A sparse stream: {title}", peer, seconds, best, count=rounds)
