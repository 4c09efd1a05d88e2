import json

import numpy as np
import pytest
from scipy import sparse

import qpsvm
from tests.support import blobs, run, separable


def textbook_counts(X, y, offset):
    alpha, theta, theta0 = np.zeros(len(y)), np.zeros(X.shape[1]), 0.0
    while (y * (X @ theta + theta0) <= 0).any():
        for t in range(len(y)):
            if y[t] * (X[t] @ theta + theta0) <= 0:
                alpha[t], theta, theta0 = alpha[t] + 1, theta + y[t] * X[t], theta0 + y[t] * offset
    return alpha


@pytest.mark.parametrize("offset", [True, False])
@pytest.mark.parametrize(
    ("form", "kernel"),
    [(np.asarray, None), (sparse.csr_array, None), (np.asarray, qpsvm.Polynomial(1, coef0=0))],
)
def test_alpha_counts_the_textbooks_mistakes(offset, form, kernel):
    X, y = separable(200, gap=0.02)
    found = qpsvm.solve(qpsvm.Perceptron(offset=offset, kernel=kernel), form(X), y)
    np.testing.assert_array_equal(found.alpha, textbook_counts(X, y, offset))
    theta = (found.alpha * y) @ X
    assert found.margin == pytest.approx(
        min(y * (X @ theta + found.theta0)) / np.hypot.reduce(theta)
    )
    assert (found.predict(X) == y).all()
    assert found.status != "optimal"


def test_it_stops_on_data_that_is_not_separable():
    found = qpsvm.solve(qpsvm.Perceptron(max_mistakes=500), *blobs(apart=0.1))
    assert (found.status, found.alpha.sum()) == ("limit", 500)
    assert found.margin < 0
    assert "misclassified" in found.message


def test_rows_of_no_weight_are_skipped():
    X, y = separable()
    y[5] *= -1
    found = qpsvm.solve(qpsvm.Perceptron(), X, y, sample_weight=np.arange(60) != 5)
    assert found.alpha[5] == 0
    assert found.margin > 0


def test_compare_sets_its_margin_beside_the_maximum():
    found = qpsvm.compare([qpsvm.HardMargin()], *separable(), baseline=True)
    assert found.agree
    assert list(found.table["name"]) == ["hard", "hard", "perceptron"]
    assert 0 < found.table["margin"][2] < found.table["margin"][0]
    assert "of the maximum" in found.notes[-1]


def test_a_failing_baseline_is_no_disagreement():
    formulations = [qpsvm.Perceptron(max_mistakes=50), qpsvm.SoftMargin()]
    assert qpsvm.compare(formulations, *blobs(apart=0.1)).agree
    with pytest.raises(qpsvm.InputError, match="baseline"):
        qpsvm.compare(formulations[:1], *blobs())


def test_the_command_adds_it_only_when_asked():
    for flags, count in [((), 0), (("--baseline",), 1), (("-f", "hard", "-f", "perceptron"), 1)]:
        result = run("compare", "--solver", "native", "--json", *flags)
        names = [row["name"] for row in json.loads(result.stdout)["table"]]
        assert (result.exit_code, names.count("perceptron")) == (0, count)
