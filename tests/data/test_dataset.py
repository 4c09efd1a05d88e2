import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import qpsvm
from qpsvm.data.rows import Rows, far_centre
from tests.support import assert_close, blobs

X, y = blobs(6, 2)


def holed(value):
    changed = X.copy()
    changed[4, 1] = value
    return changed


@pytest.mark.parametrize(
    ("rows", "labels", "options", "message"),
    [
        (holed(np.nan), y, {}, "NaN at row 4, column 1"),
        (holed(np.inf).astype("f4"), y, {}, "inf at row 4, column 1"),
        (holed(1e200), y, {}, "row 4, column 1"),
        (sparse.csc_array(holed(np.nan)), y, {}, "NaN at row 4, column 1"),
        (pd.DataFrame(holed(np.nan), columns=["a", "b"]), y, {}, "row 4, column 'b'"),
        (pd.DataFrame({"a": y, "b": list("12x456")}), y, {}, "'x' at row 2, column 'b'"),
        (np.ma.masked_invalid(holed(np.nan)), y, {}, "row 4, column 1"),
        (X * 1j, y, {}, "complex"),
        (X[:, 0], y, {}, "reshape"),
        (X[:0], y[:0], {}, "empty"),
        ([[1, 2], [3]], [0, 1], {}, "differ in length"),
        (X, y[:5], {}, "6 rows but y has 5"),
        (X, None, {}, "y is missing"),
        (X, [0, 1, 0, np.nan, 1, 1], {}, "missing label.*row 3"),
        (X, ["a", "b", None, "a", "b", "a"], {}, "missing label.*row 2"),
        (X, np.array([0, "b"] * 3, dtype=object), {}, "different types"),
        (X, np.ones(6), {}, "only one class"),
        (X, list("abcabc"), {}, "3 classes.*positive="),
        (X, list("abcabc"), {"positive": "d"}, "no class 'd'"),
        (X, list("abcabc"), {"classes": "aa"}, "two different"),
        (X, y, {"sample_weight": [1, 1]}, "lengths differ"),
        (X, y, {"sample_weight": [1, 1, -1, 1, 1, 1]}, "row 2"),
        (X, y, {"sample_weight": y > 0}, "class -1.0 has weight zero"),
        (X, y, {"class_weight": "even"}, "'balanced' or a dict"),
    ],
)
def test_bad_input_names_the_cause_and_the_place(rows, labels, options, message):
    with pytest.raises(qpsvm.InputError, match=message):
        qpsvm.as_dataset(rows, labels, **options)


def test_one_against_the_rest_and_pairs():
    rest = qpsvm.as_dataset(X, [0, 1, 2, 0, 1, 2], positive="1")
    assert rest.y.tolist() == [-1, 1, -1, -1, 1, -1]
    assert rest.classes.decode(np.array([1.0, -1.0])).tolist() == [1, "not 1"]
    pair = qpsvm.as_dataset(X, list("abcabc"), classes=("c", "a"))
    assert (pair.row_numbers.tolist(), pair.y.tolist()) == ([0, 2, 3, 5], [-1, 1, -1, 1])


def test_standardizing_is_weighted_and_spares_constant_columns():
    rows, weights = np.c_[X, np.full(6, 0.1), y > 0], np.array([1, 2, 3, 1, 1, 2])
    expected = rows.repeat(weights, axis=0).std(axis=0)
    expected[2] = 1
    for given in (rows, sparse.csr_array(rows)):
        data = qpsvm.as_dataset(given, y, sample_weight=weights).standardized()
        assert_close(data.standardizer.scale, expected, 1e-12)
        assert np.abs(weights @ data.X).max() < 1e-12


@pytest.mark.usefixtures("either_loops")
@pytest.mark.parametrize("kind", ["dense", "columns", "float32", "strided", "sparse", "mapped"])
def test_every_storage_gives_the_same_products(kind, tmp_path):
    rng = np.random.default_rng(0)
    whole = rng.integers(-3, 4, (60_000, 10)).astype(float)
    whole *= rng.random(whole.shape) < 0.1
    whole[:, 2] += 4096
    np.save(tmp_path / "X.npy", whole)
    stored = {
        "dense": whole,
        "columns": np.asfortranarray(whole),
        "float32": whole.astype("f4"),
        "strided": whole.repeat(2, axis=1)[:, ::2],
        "sparse": sparse.csr_array(whole),
        "mapped": np.asarray(np.load(tmp_path / "X.npy", mmap_mode="r")),
    }[kind]
    centre = far_centre(stored)
    assert np.flatnonzero(centre).tolist() == [2]
    theta, weights, index = rng.normal(size=10), rng.random(60_000), np.arange(5, 60_000, 7)
    for shift in (None, centre):
        rows, plain = Rows(stored, shift), whole if shift is None else whole - shift
        bordered = np.c_[plain, np.ones(60_000)][index]
        assert_close(rows.scores(theta), plain @ theta, 1e-12)
        assert_close(rows.combine(weights), weights @ plain, 1e-12)
        assert_close(
            rows.moments(weights[index], index), bordered.T * weights[index] @ bordered, 1e-12
        )
        assert_close(rows.take(index[:9]).gram, plain[index[:9]] @ plain[index[:9]].T, 1e-12)
