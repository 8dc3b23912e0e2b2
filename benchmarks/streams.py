"""The dense logistic streams on which optaudit and JAX are compared."""

import numpy as np

SIZES = {10: 1_000_000, 123: 200_000, 1000: 30_000}
"""The rounds played in each dimension."""
RUNS = (1, 16)
METHODS = ("sgdmnorm", "adam")


def stream(dimension):
    rng = np.random.default_rng(dimension)
    features = rng.standard_normal((SIZES[dimension], dimension)) / np.sqrt(dimension)
    signal = features @ rng.standard_normal(dimension) + rng.standard_normal(len(features))
    return features, np.sign(signal)


def first_steps(runs):
    """Run r has the step first_steps[r] / √t."""
    return np.linspace(0.05, 0.2, runs)
