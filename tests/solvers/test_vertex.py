"""Where α is not unique, every method gives the same one, with the fewest free multipliers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import qpsvm
from tests.support import blobs

FORMULATIONS = [
    qpsvm.SoftMargin(),
    qpsvm.SoftMargin(10, offset=False),
    qpsvm.PinballSVM(),
    qpsvm.NuSVM(0.4),
    qpsvm.SoftMarginDual(kernel=qpsvm.RBF(0.3)),
    qpsvm.SoftMarginDual(kernel=lambda A, B: A @ B.T),
]


def crowded(seed, n=60):
    """Few distinct values, so that many rows lie on the margin."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (n, 3)).astype(float)
    y = np.where(X[:, 0] + X[:, 1] + rng.integers(0, 2, n) > 2, 1, -1)
    y[:24] = [1, -1] * 12
    return X, y


@given(seed=st.integers(0, 999), formulation=st.sampled_from(FORMULATIONS))
def test_every_solver_gives_the_same_alpha(seed, formulation):
    X, y = crowded(seed)
    ours, other = (qpsvm.solve(formulation, X, y, solver=each) for each in ("native", "clarabel"))
    if ours.theta_norm:
        assert ours.support.tolist() == other.support.tolist()
        np.testing.assert_allclose(ours.alpha, other.alpha, atol=1e-6 * np.abs(ours.alpha).max())
    answer = {"theta": ours.theta, "theta0": ours.theta0, "alpha": ours.alpha}
    assert qpsvm.check(formulation, X, y, **answer).ok


@pytest.mark.usefixtures("either_loops")
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_the_free_rows_are_independent(stored):
    X, y = crowded(0, 900)
    found = qpsvm.solve(qpsvm.SoftMargin(), stored(X), y)
    free = (found.alpha > 0) & (found.alpha < 1)
    assert np.count_nonzero(np.abs(found.margins - 1) < 1e-9) > 50
    assert np.linalg.matrix_rank(np.c_[X, np.ones(900)][free]) == free.sum()
    assert found.alpha_unique is False
    assert "α may not be unique" in str(found)


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_of_equal_rows_the_first_is_the_support_vector(kernel):
    X, y = blobs(20, apart=4)
    once = qpsvm.solve(qpsvm.HardMargin(kernel=kernel), X, y)
    twice = qpsvm.solve(qpsvm.HardMargin(kernel=kernel), np.vstack([X, X]), np.tile(y, 2))
    assert (once.alpha_unique, twice.alpha_unique) == (True, False)
    assert twice.support.tolist() == once.support.tolist()
    assert kernel is None or twice.expansion.rows.tolist() == once.support.tolist()
