"""The real data that scikit-learn ships, so that nothing need be downloaded."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from io import BytesIO

import numpy as np

from online_convex.data.rows import Array, Rows
from theory.errors import InputError
from theory.output_files import cache_folder, write_whole


@dataclass(frozen=True)
class Bundled:
    summary: str
    loader: str
    loss: str

    def rows(self) -> Rows:
        """Features are standardised and then divided by √d. Real targets are standardised."""
        return _load(self)


def _as_shipped(loader: str) -> tuple[Array, Array]:
    """A copy is kept in the cache, since importing scikit-learn takes longer than most runs."""
    path = cache_folder() / f"{loader}.npz"
    with suppress(Exception), np.load(path) as kept:  # A damaged archive fails in many ways.
        return kept["features"], kept["labels"]
    from sklearn import datasets

    features, labels = getattr(datasets, loader)(return_X_y=True)
    np.savez(archive := BytesIO(), features=features, labels=labels)
    with suppress(InputError):
        write_whole(path, archive.getvalue())
    return features, labels


@cache
def _load(data: Bundled) -> Rows:
    features, labels = _as_shipped(data.loader)
    features = (features - features.mean(0)) / (features.std(0) * np.sqrt(features.shape[1]))
    classes = data.loss == "logistic"
    labels = 2.0 * labels - 1 if classes else (labels - labels.mean()) / labels.std()
    return Rows.of(np.ascontiguousarray(features), labels)


BUNDLED = {
    "breast-cancer": Bundled(
        "Wisconsin breast cancer diagnoses, 569 × 30, standardised.",
        "load_breast_cancer",
        "logistic",
    ),
    "diabetes": Bundled(
        "Progression of diabetes, 442 × 10, standardised.", "load_diabetes", "squared"
    ),
}
