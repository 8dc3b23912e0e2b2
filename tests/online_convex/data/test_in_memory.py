import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from online_convex.data.readers import DataOptions, load_rows
from theory.errors import InputError

X = np.array([[1.0, 0, 0, 0], [0, 0, 2, 0], [0, 0, 5, 0]])
Y = np.array([1.0, -1, 1])


def dense(rows):
    return rows.features.toarray() if rows.sparse else rows.features


@pytest.mark.parametrize(
    "data",
    [
        (X.tolist(), ["spam", "ham", "spam"]),
        (np.asfortranarray(X).astype(int), Y[:, None]),
        (np.broadcast_to(X, X.shape), Y > 0),
        (sparse.coo_matrix(X), Y),
        (sparse.csc_array(X.astype(np.float32)), pd.Series([2, 1, 2], dtype="Int64")),
        (pd.DataFrame(X), pd.Series(["b", "a", "b"], dtype="category")),
        pd.DataFrame(X).astype("Float64").assign(y=Y),
        pd.DataFrame(X).assign(y=["b", "a", "b"], when=pd.date_range("2024", periods=3)),
    ],
)
def test_each_container_gives_the_same_rows(data):
    rows, _ = load_rows(data, "classes")
    assert np.array_equal(dense(rows), X)
    assert np.array_equal(rows.labels, Y)
    for array in (rows.features.data if rows.sparse else rows.features, rows.labels):
        assert array.dtype == np.float64
        assert array.flags.carray


def test_arrays_in_the_right_form_are_not_copied():
    assert load_rows((X, Y), "classes")[0].features is X
    matrix = sparse.csr_array(X)
    assert np.shares_memory(load_rows((matrix, Y), "numbers")[0].features.data, matrix.data)


def test_duplicates_are_summed_in_a_copy():
    matrix = sparse.csr_array(([1.0, 2, 3], [8, 0, 8], [0, 3]), shape=(1, 9))
    rows, _ = load_rows((matrix, [1]), "classes")
    assert (rows.features.indices.tolist(), rows.features.data.tolist()) == ([0, 8], [2, 4])
    assert matrix.indices.tolist() == [8, 0, 8]


def test_a_full_sparse_matrix_is_made_dense():
    assert not load_rows((sparse.csr_array(X + 1), Y), "classes")[0].sparse


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_standardize_then_intercept(form, scale):
    values = np.column_stack([X * scale, np.zeros((3, 3)), np.full(3, 0.1)])
    given = form(values)
    rows, _ = load_rows((given, Y), "numbers", DataOptions(standardize=True, intercept=True))
    varying = X[:, [0, 2]]
    centre = 0 if rows.sparse else varying.mean(axis=0)
    assert rows.sparse == (form is sparse.csr_array)
    np.testing.assert_allclose(dense(rows)[:, [0, 2]], (varying - centre) / varying.std(axis=0))
    assert dense(rows)[:, -3:].tolist() == [[0, 0.1, 1]] * 3
    assert (given != values).sum() == 0


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, np.ma.masked_invalid, pd.DataFrame])
def test_missing_cells_are_named_or_left_out(form):
    data = (form(np.where(X == 2, np.nan, X)), Y)
    with pytest.raises(InputError, match=r"row 1, column '?2.*--drop-missing"):
        load_rows(data, "classes")
    rows, notes = load_rows(data, "classes", DataOptions(drop_missing=True))
    assert np.array_equal(dense(rows), X[[0, 2]])
    assert "1 of 3 rows" in notes[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (X, "pair"),
        ((X, Y[:2]), "3 rows"),
        ((Y, Y), "rows and columns"),
        ((X[:0], Y[:0]), "no rows"),
        ((X * 1j, Y), "real numbers"),
        (([[1, 2], [3]], [1, -1]), "rectangular"),
        (([["a"]], [1]), "not all numbers"),
        ((X, ["a", None, "b"]), "row 1, the label.*missing"),
        ((sparse.coo_array((3, 10**12)), Y), "limit is 10,000,000"),
        ((pd.DataFrame(X), pd.Series(Y, index=[2, 1, 0])), "different indexes"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        load_rows(data, "classes")


def test_text_is_no_regression_target():
    with pytest.raises(InputError, match="row 1, the label: 'b' is not a number"):
        load_rows((X, ["1", "b", "2"]), "numbers")


def test_numpy_input_imports_no_slow_library():
    script = (
        "import sys; from online_convex.data.readers import load_rows;"
        "load_rows(([[1.0]], [1]), 'classes');"
        "print({'pandas', 'sklearn', 'scipy.sparse'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("cell", [[1, 2], np.ones(2), {"a": 1}])
def test_a_column_of_containers_is_named_and_can_be_dropped(cell):
    frame = pd.DataFrame(X).assign(tags=[cell, None, cell])
    with pytest.raises(InputError, match=r"column 'tags'.*--drop 5"):
        load_rows((frame, Y), "classes")
    assert (dense(load_rows((frame, Y), "classes", DataOptions(drop="tags"))[0]) == X).all()
