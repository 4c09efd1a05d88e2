import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import polynomial_kernel
from sklearn.svm import SVC

import qpsvm
from formulations.gram import gram_factor, semidefinite
from tests.support import blobs

XOR = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]), np.array([1, 1, -1, -1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 1e6), (1e5, 0)])
def test_rbf_keeps_its_digits_far_from_the_origin(form, scale, shift):
    X = blobs(20)[0] * scale + shift
    near = X + blobs(20, seed=1)[0] / 3
    expected = np.exp(-0.5 * cdist(X, near, "sqeuclidean"))
    np.testing.assert_allclose(qpsvm.RBF(0.5)(form(X), form(near)), expected, atol=1e-9)


@pytest.mark.parametrize("degree", [1, 2, 3, 5, 6])
def test_polynomial_is_scikit_learns(degree):
    A, B = blobs(7)[0], blobs(5, seed=1)[0]
    expected = polynomial_kernel(A, B, degree, 0.3, 2.0)
    for form in (np.asarray, sparse.csr_array):
        np.testing.assert_allclose(qpsvm.Polynomial(degree, 0.3, 2.0)(form(A), form(B)), expected)


def test_gamma_scale_is_scikit_learns_and_is_filled_in():
    X, y = blobs()
    for rows in (X, sparse.csr_array(X)):
        kernel = qpsvm.solve(qpsvm.SoftMarginDual(kernel="rbf"), rows, y).formulation.kernel
        assert kernel.gamma == pytest.approx(SVC().fit(X, y)._gamma)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 4), st.integers(1, 4), st.floats(0.1, 3), st.sampled_from([0, 0.5, 2]))
def test_polynomial_features_have_the_kernels_inner_products(d, degree, gamma, coef0):
    X, phi = blobs(6, d)[0], qpsvm.PolynomialFeatures(degree, gamma, coef0)
    assert phi(X).shape == (6, phi.width(d))
    np.testing.assert_allclose(phi(X) @ phi(X).T, phi.kernel(X, X), atol=1e-9)


def test_a_map_and_its_kernel_give_one_classifier():
    (X, y), new, phi = blobs(40, 5), blobs(9, 5, seed=1)[0], qpsvm.PolynomialFeatures(3, 0.5)
    primal = qpsvm.solve(qpsvm.SoftMargin(2), X, y, features=phi, standardize=True)
    dual = qpsvm.solve(qpsvm.SoftMarginDual(2, kernel=phi.kernel), X, y, standardize=True)
    assert primal.status == dual.status == "optimal"
    assert dual.theta is None
    assert dual.margin == pytest.approx(primal.margin)
    np.testing.assert_allclose(dual.alpha, primal.alpha, atol=1e-7)
    np.testing.assert_allclose(dual.decision_function(new), primal.decision_function(new))


def test_xor_becomes_separable():
    assert qpsvm.solve(qpsvm.HardMargin(), *XOR).status == "not_separable"
    dual = qpsvm.solve(qpsvm.HardMarginDual(kernel=qpsvm.Polynomial(2)), *XOR)
    np.testing.assert_allclose(dual.alpha, 1 / 8)
    assert dual.margin == pytest.approx(np.sqrt(2))
    product = qpsvm.solve(qpsvm.HardMargin(), *XOR, features=lambda X: X[:, :1] * X[:, 1:])
    for solution in (dual, product):
        assert solution.status == "optimal"
        assert solution.decision_function([[2, 3]]) == pytest.approx([6])


def test_bad_feature_maps_are_refused():
    for features, words in [(3, "a function"), (lambda X: X[:2], "2 rows"), (np.log, "NaN")]:
        with pytest.raises(qpsvm.InputError, match=words), np.errstate(invalid="ignore"):
            qpsvm.solve(qpsvm.SoftMargin(), *XOR, features=features)
    with pytest.raises(qpsvm.InputError, match="use a dual"):
        qpsvm.PolynomialFeatures(8)(np.ones((10, 100)))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: qpsvm.RBF(0), "gamma"),
        (lambda: qpsvm.RBF("wide"), "scale"),
        (lambda: qpsvm.Polynomial(1.5), "degree"),
        (lambda: qpsvm.Polynomial(coef0=np.nan), "coef0"),
        (lambda: qpsvm.PolynomialFeatures(coef0=-1), "no real features"),
        (lambda: qpsvm.SoftMarginDual(kernel="sigmoid"), "unknown kernel"),
        (lambda: qpsvm.HardMarginDual(kernel=qpsvm.RBF), "brackets"),
        (lambda: qpsvm.HardMarginDual(kernel=3), "kernel must be"),
    ],
)
def test_bad_settings_are_refused(build, words):
    with pytest.raises(qpsvm.InputError, match=words):
        build()


def test_the_factor_of_a_singular_matrix_has_its_rank():
    X = blobs(30, 4)[0]
    X[0] = 0
    factor = gram_factor(X @ X.T)
    assert factor.shape == (30, 4)
    np.testing.assert_allclose(factor @ factor.T, X @ X.T, atol=1e-13)


def test_rounding_is_no_indefiniteness():
    X = blobs(50)[0]
    semidefinite(X @ X.T - 1e-10 * np.eye(50), qpsvm.Precomputed(), False)
    semidefinite((X @ X.T).astype(np.float32).astype(float), qpsvm.Precomputed(), False)
    with pytest.raises(qpsvm.InputError, match=r"indefinite.*-0\.001"):
        semidefinite(X @ X.T - 1e-3 * np.eye(50), qpsvm.Precomputed(), False)


def test_a_kernels_dual_is_declared_in_cvxpy():
    (X, y), formulation = blobs(30), qpsvm.SoftMarginDual(2, kernel=qpsvm.RBF(0.5), half=False)
    value = qpsvm.declare(formulation, X, y).problem.solve("CLARABEL")
    assert value == pytest.approx(qpsvm.solve(formulation, X, y).objective)


@pytest.mark.parametrize("kernel", [qpsvm.RBF(1), qpsvm.Polynomial(2, 1, 1)], ids=repr)
def test_one_long_sparse_row_does_not_blur_the_others(kernel):
    short = sparse.eye_array(3, 5000, format="csr")
    rows = sparse.vstack([short, np.full((1, 5000), 0.01)], format="csr")
    steps, _ = kernel.doubts(kernel.prepare(rows, rows), np.ones(4))
    assert steps[:3].max() < 30 < 5000 < steps[3]
