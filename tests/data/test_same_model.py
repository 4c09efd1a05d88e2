"""The model depends on the rows alone: not on their storage, their labels' type or what follows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.svm import SVC

import qpsvm
from qpsvm.data import dataset
from tests.support import assert_close, blobs

X, Y = blobs(60)
X = X * [1, 5, 10] + [1, 50, 300]


@pytest.mark.parametrize("most_centred", [0, 1 << 22])
@pytest.mark.parametrize("settings", [{}, {"offset": False}, {"kernel": "rbf"}, {"kernel": "poly"}])
def test_sparse_rows_are_standardized_as_dense_ones(monkeypatch, most_centred, settings):
    monkeypatch.setattr(dataset, "_MOST_CENTRED", most_centred)
    dense, thin = (
        qpsvm.solve(qpsvm.SoftMargin(**settings), each, Y, standardize=True)
        for each in (X, sparse.csr_array(X))
    )
    assert_close(thin.decision_function(sparse.csr_array(X)), dense.decision_function(X), 1e-6)
    needs_no_centre = settings in ({}, {"kernel": "rbf"}) and not most_centred
    assert sparse.issparse(thin.data.X) == needs_no_centre


@pytest.mark.parametrize("most_copied", [0, 1 << 17])
def test_a_solution_owns_its_numbers(monkeypatch, tmp_path, most_copied):
    monkeypatch.setattr(dataset, "_MOST_COPIED", most_copied)
    buffer = X.round(2)
    solution, means = qpsvm.solve(qpsvm.SoftMargin(), buffer, Y), buffer.mean(axis=0)
    assert solution.data.is_as_given
    buffer[:] = 7
    solution.save(tmp_path / "model")
    assert_close(qpsvm.load(tmp_path / "model").data.means, means, 1e-12)
    if most_copied:
        assert float(solution.exact().objective) == pytest.approx(solution.objective)
    else:
        with pytest.raises(qpsvm.InputError, match="X has been changed"):
            solution.exact()


def test_held_out_rows_fill_no_cell(tmp_path):
    split, found = qpsvm.tune(X, Y, [1.0]).split, []
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=Y)
    frame.loc[split.folds[0].training[:9], "a"] = np.nan
    for test_value, validation_value in [(0, 0), (500, 0), (0, 500)]:
        frame.loc[[split.test[0], split.folds[0].validation[0]], "a"] = test_value, validation_value
        frame.to_csv(tmp_path / "a.csv", index=False)
        data = qpsvm.read_dataset(tmp_path / "a.csv", qpsvm.ReadOptions(missing="mean"))
        found.append(qpsvm.tune(data, Cs=[1.0]))
    assert np.array_equal(found[0].solution.theta, found[1].solution.theta)
    assert found[0].table.training_error.iloc[0] == found[2].table.training_error.iloc[0]


@pytest.mark.parametrize(
    "settings",
    [{"gamma": "auto"}, {"class_weight": {-1: 10}}, {"class_weight": {-1: 1, 1: 3, 2: 10}}],
)
def test_settings_mean_what_they_do_in_svc(settings):
    ours, theirs = (
        kind(kernel="rbf", tol=1e-10, **settings).fit(X, Y) for kind in (qpsvm.SVMClassifier, SVC)
    )
    assert_close(ours.decision_function(X), theirs.decision_function(X), 1e-5)


def test_a_misspelt_class_is_refused_and_one_of_no_weight_is_left_out():
    with pytest.raises(qpsvm.InputError, match="no class 2"):
        qpsvm.SVMClassifier(class_weight={2: 10, 1: 3}).fit(X, Y)
    three = np.where(np.arange(60) < 10, 5, Y)
    model = qpsvm.SVMClassifier(class_weight={5: 0}).fit(X, three)
    assert_close(model.coef_, qpsvm.SVMClassifier().fit(X[10:], Y[10:]).coef_, 1e-7)


PAIRS = [
    np.array([0, 1], object),
    np.array([b"no", b"yes"]),
    np.array([0, 2**63], np.uint64),
    np.array([0.1, 0.7], np.float32),
    np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]"),
    np.array([1, 2], "timedelta64[D]"),
    pd.array([False, True], "boolean"),
    pd.Categorical(["a", "b"]),
]


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: str(pair.dtype))
def test_labels_of_any_type(pair, tmp_path):
    labels, expected = pair[(Y > 0) * 1], qpsvm.solve(qpsvm.SoftMargin(), X, Y).predict(X)
    expected = pair[(expected > 0) * 1]
    qpsvm.solve(qpsvm.SoftMargin(), X, labels).save(tmp_path / "model")
    for model in (qpsvm.load(tmp_path / "model"), qpsvm.SVMClassifier().fit(X, labels)):
        assert (model.predict(X) == expected).all()
