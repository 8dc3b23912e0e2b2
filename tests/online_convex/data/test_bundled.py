"""The copy of scikit-learn's data that is kept in the cache."""

import numpy as np
import pytest
from sklearn import datasets

from online_convex.data import bundled


@pytest.mark.parametrize("damage", [bytes, lambda kept: kept[:-900], lambda kept: kept[::-1]])
def test_a_kept_copy_is_the_data_even_if_it_was_damaged(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("OPTAUDIT_CACHE", str(tmp_path))
    bundled._as_shipped("load_diabetes")
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    shipped = datasets.load_diabetes(return_X_y=True)
    assert all(map(np.array_equal, bundled._as_shipped("load_diabetes"), shipped))
