"""The data on which optaudit and its peers are compared."""

import os
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

SIZES = {1: 1_000_000, 10: 500_000, 123: 200_000, 1000: 30_000, 20_000: 2000}
"""The rows of the dense stream in each dimension."""
PATTERN_LOSSES = {
    "a9a": (32_561, 123, 14),
    "w8a": (49_749, 300, 12),
    "d = 10⁶": (200_000, 10**6, 50),
}
"""Rows, columns and non-zeros a row."""


def first_steps(runs):
    """Run r has the step first_steps[r] / √t."""
    return np.linspace(0.05, 0.2, runs)


def _labelled(features, rng):
    signal = features @ rng.standard_normal(features.shape[1])
    return features, np.sign(signal + rng.standard_normal(len(signal)))


def stream(dimension, rows=None):
    rng = np.random.default_rng(dimension)
    shape = rows or SIZES[dimension], dimension
    return _labelled(rng.standard_normal(shape) / np.sqrt(dimension), rng)


def scattered(rows, columns, filled):
    rng = np.random.default_rng(columns)
    places = np.repeat(np.arange(rows), filled), rng.integers(columns, size=rows * filled)
    return _labelled(sparse.csr_array((np.ones(rows * filled), places), (rows, columns)), rng)


@cache
def documents(rows=20_000, words=47_000, length=79):
    """Rows like those of a text collection. Words follow Zipf's law, so a row has about 75
    different ones, and each row has length 1."""
    rng = np.random.default_rng(words)
    chances = 1 / np.arange(10, words + 10)
    drawn = rng.choice(rng.permutation(words), rows * length, p=chances / chances.sum())
    places = np.repeat(np.arange(rows), length), drawn
    counts = sparse.csr_array((np.ones(rows * length), places), (rows, words))
    lengths = sparse.linalg.norm(counts, axis=1)
    return _labelled(_with_short_indices(sparse.diags_array(1 / lengths) @ counts), rng)


def _with_short_indices(features):
    """scikit-learn takes no others."""
    features = sparse.csr_array(features)
    features.indices, features.indptr = (
        a.astype(np.int32) for a in (features.indices, features.indptr)
    )
    return features


def public(*parts):
    """A public file in the folder OPTAUDIT_DATA, or None."""
    path = Path(os.environ.get("OPTAUDIT_DATA", "data"), *parts)
    return path if path.exists() else None


@cache
def sparse_rows(name):
    """The set's title, features and labels. Without its file, generated rows of its shape."""
    from sklearn.datasets import load_svmlight_file

    path = public("libsvm", name)
    features, labels = load_svmlight_file(path) if path else scattered(*PATTERN_LOSSES[name])
    title = name if path or "=" in name else f"rows like {name}"
    return title, _with_short_indices(features), labels
