from fractions import Fraction

import numpy as np
import pytest
from sklearn.datasets import make_classification

import qpsvm
from qpsvm.certify.hidden_columns import hidden_columns
from tests.support import assert_witness, blobs


def test_it_is_the_rounding_error_of_a_sum():
    X = blobs(200)[0]
    total = X[:, 0] + X[:, 1]
    triples = zip(total, X[:, 0], X[:, 1], strict=True)
    errors = np.array([float(Fraction(s) - Fraction(a) - Fraction(b)) for s, a, b in triples])
    errors -= X @ np.linalg.lstsq(X, errors)[0]
    (found,) = hidden_columns(np.column_stack([X, total]), offset=False).T
    assert abs(found @ errors) == pytest.approx(np.linalg.norm(found) * np.linalg.norm(errors))


def test_independent_and_exactly_dependent_columns_hide_nothing():
    X, y = blobs(200)
    assert hidden_columns(X, offset=True).shape == (200, 0)
    dependent = np.column_stack([X, 2 * X[:, 0], y > 0, y < 0, 0 * y])
    assert hidden_columns(dependent, offset=True).shape == (200, 0)


@pytest.mark.parametrize("d", [12, 50])
@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_redundant_columns_do_not_stand_in_the_way_of_a_witness(d, solver):
    X, y = make_classification(20_000, d, n_informative=d // 2, flip_y=0.03, random_state=0)
    solution = qpsvm.solve(qpsvm.HardMargin(), X, y, solver=solver)
    assert solution.status == "not_separable"
    assert_witness(solution.witness, X, 2 * y - 1)


@pytest.mark.parametrize("n", [300, 5000])
def test_nor_of_an_optimum_with_no_direction(n):
    X, y = make_classification(n, 32, n_informative=16, n_classes=5, flip_y=0.5, random_state=9)
    solution = qpsvm.solve(qpsvm.SoftMargin(), X, y, multiclass="ovr")
    assert solution.status == "optimal"
    flat = [each for each in solution.parts.values() if each.theta_norm < 1e-12]
    assert flat
    for each in flat:  # θ₀ = −1, and each row of the class pays 2
        assert each.objective == pytest.approx(2 * np.sum(each.signs > 0))
