import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.svm import SVC

import qpsvm
from formulations.base import Answer
from qpsvm import jit
from qpsvm.certify.gap import check_answer
from qpsvm.certify.pose import pose
from qpsvm.kernels import gram
from qpsvm.kernels import rows as kernel_rows
from qpsvm.solvers.native.kernel import decomposition, strategy
from qpsvm.solvers.native.kernel.loops import KERNEL_LOOPS
from tests.support import CASES, SOLVABLE, assert_witness, blobs, case_data, case_formulations

RBF = qpsvm.RBF(0.5)


def dot(A, B):
    return A @ B.T


@pytest.fixture(params=["numpy", "compiled"])
def method(request, monkeypatch):
    """Each of the two native methods, with no second try through the factor."""
    compiled = request.param == "compiled"
    if compiled:
        KERNEL_LOOPS.load()
    monkeypatch.setattr(jit, "loaded", {"kernel"} if compiled else set())
    monkeypatch.setattr(KERNEL_LOOPS, "ready", lambda *_: compiled)
    monkeypatch.setattr(strategy, "_MOST_FACTORED", 0)


@pytest.mark.parametrize("solver", ["native", "osqp", "clarabel"])
@pytest.mark.parametrize(
    ("kernel", "theirs"),
    [
        (RBF, {"gamma": 0.5}),
        (qpsvm.Polynomial(2, 0.5), {"kernel": "poly", "degree": 2, "gamma": 0.5, "coef0": 1}),
        (dot, {"kernel": "linear"}),
        (qpsvm.FunctionKernel(np.dot, pairwise=True), {"kernel": "linear"}),
    ],
)
def test_the_classifier_is_libsvms(solver, kernel, theirs):
    (X, y), new = blobs(50), blobs(10, seed=1)[0]
    solution = qpsvm.solve(qpsvm.SoftMarginDual(3, kernel=kernel), X, y, solver=solver)
    reference = SVC(C=3, tol=1e-9, **theirs).fit(X, y)
    assert (solution.status, solution.solver, solution.theta) == ("optimal", solver, None)
    assert set(solution.support) == set(reference.support_)
    np.testing.assert_allclose(
        solution.decision_function(new), reference.decision_function(new), atol=1e-4
    )
    np.testing.assert_allclose(solution.points["margin"], y * solution.decision_function(X))


@pytest.mark.parametrize("name", SOLVABLE)
def test_a_linear_kernel_is_never_wrong_on_the_exact_cases(name):
    """A Gram matrix squares the conditioning, so the worst scaled cases may go unverified."""
    (X, y), case, plain = case_data(name), CASES[name], case_formulations(name)[1]
    solution = qpsvm.solve(type(plain)(**vars(plain) | {"kernel": dot}), X, y)
    if solution.status == "optimal":
        assert case["status"] != "infeasible"
        theta = (solution.alpha * y) @ (X - X[0] if case["offset"] else X)
        assert np.linalg.norm(theta - case["theta"]) <= 1e-3 * np.linalg.norm(case["theta"]) + 1e-9
    elif solution.status == "not_separable":
        assert case["status"] == "infeasible"
    else:
        assert any(word in name for word in ("shift", "mixed", "1e8", "1e-6", "barely"))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([1e-3, 1, 1e3, np.inf]), st.booleans(), st.booleans())
def test_weights_are_repeats(seed, C, offset, half):
    X, y = blobs(24, seed=seed)
    counts = np.r_[1, 1, np.random.default_rng(seed).integers(0, 4, 22)]
    formulation = qpsvm.SoftMarginDual(C, kernel="rbf", offset=offset, half=half)
    weighted = qpsvm.solve(formulation, X, y, sample_weight=counts)
    repeated = qpsvm.solve(formulation, X.repeat(counts, 0), y.repeat(counts))
    assert weighted.status == repeated.status == "optimal"
    assert not weighted.alpha[counts == 0].any()
    assert weighted.objective == pytest.approx(repeated.objective)
    np.testing.assert_allclose(
        weighted.decision_function(X), repeated.decision_function(X), atol=1e-5
    )


@pytest.mark.parametrize("offset", [True, False])
@pytest.mark.parametrize("C", [0.01, 1, 100, np.inf])
def test_parts_and_a_small_budget_give_the_whole_matrixs_answer(method, monkeypatch, C, offset):
    X, y = blobs(300, 5)
    formulation = qpsvm.SoftMarginDual(C, kernel=RBF, offset=offset)
    whole = qpsvm.solve(formulation, X, y)
    for name, size in [("_ALWAYS_WHOLE", 0), ("_WORKING_SET", 16), ("_WHOLE_PART", 40)]:
        monkeypatch.setattr(decomposition, name, size)
    monkeypatch.setattr(gram, "BUDGET", 8 * 300 * 60)
    monkeypatch.setattr(kernel_rows, "_quickest_form", lambda X, _: X)
    for rows in (X, sparse.csr_array(X)) if C == 1 else (X,):
        parts = qpsvm.solve(formulation, rows, y)
        assert whole.status == parts.status == "optimal"
        assert parts.objective == pytest.approx(whole.objective, rel=1e-7)
        np.testing.assert_allclose(parts.decision_function(X), y * whole.margins, atol=1e-4)


def test_many_rows_need_no_square_matrix(monkeypatch):
    X, y = blobs(20_000, 2, apart=3)
    KERNEL_LOOPS.load()
    monkeypatch.setattr(gram, "BUDGET", 8 << 20)
    tracemalloc.start()
    solution = qpsvm.solve(qpsvm.SoftMarginDual(kernel=RBF), X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.status == "optimal"
    assert peak < 64 << 20


def test_a_named_solver_refuses_a_gram_matrix_that_cannot_fit():
    X, y = blobs(400_000, 1)
    formulation = qpsvm.SoftMarginDual(kernel=RBF)
    with pytest.raises(qpsvm.InputError, match=r'400,000 × 400,000 .* GB .* solver="native"'):
        qpsvm.solve(formulation, X, y, solver="osqp")
    with pytest.raises(qpsvm.InputError, match="400,000 × 400,000"):
        qpsvm.declare(formulation, X, y)
    with pytest.raises(qpsvm.InputError, match="400,000 × 400,000"):
        qpsvm.solve(qpsvm.SoftMarginDual(kernel=np.broadcast_to(1.0, (400_000,) * 2)), None, y)


def test_a_time_limit_leaves_a_classifier_that_is_not_called_optimal():
    X, y = blobs(3000)
    solution = qpsvm.solve(qpsvm.SoftMarginDual(kernel=RBF), X, y, time_limit=1e-6)
    assert solution.status == "limit"
    assert solution.predict(X[:3]).shape == (3,)


def test_the_check_fails_what_is_not_optimal():
    (X, y), formulation = blobs(), qpsvm.SoftMarginDual(kernel=RBF)
    best = qpsvm.solve(formulation, X, y)
    problem = pose(best.formulation, best.data)
    K, u = RBF(X, X), y * best.alpha
    assert check_answer(problem, Answer(u, best.theta0, best.alpha), 1e-8).ok
    assert not check_answer(problem, Answer(u, best.theta0 + 1e-3, best.alpha), 1e-8).ok
    other = u + blobs(d=1, seed=1)[0].ravel() / 100
    report = check_answer(problem, Answer(other, best.theta0, best.alpha), 1e-8)
    primal = other @ K @ other / 2 + np.maximum(1 - y * (K @ other + best.theta0), 0).sum()
    assert not report.ok
    assert report.absolute_gap == pytest.approx(primal - (best.alpha.sum() - u @ K @ u / 2))


@pytest.mark.parametrize("solver", ["native", "clarabel"])
@pytest.mark.parametrize("offset", [True, False])
@pytest.mark.parametrize("as_function", [False, True])
def test_a_witness_holds_in_feature_space(solver, offset, as_function):
    (X, y), phi = blobs(80, 2, apart=0.3), qpsvm.PolynomialFeatures(2)
    kernel = qpsvm.FunctionKernel(phi.kernel) if as_function else phi.kernel
    hard = qpsvm.HardMarginDual(kernel=kernel, offset=offset)
    if (
        as_function
    ):  # rounded values prove only that the margin is thin, and whole numbers prove more
        thin = qpsvm.solve(hard, X, y, solver=solver)
        assert (thin.status, thin.margin_bound < 1e-5) == ("inaccurate", True)
        X = np.round(3 * X)
    solution = qpsvm.solve(hard, X, y, solver=solver)
    assert solution.status == "not_separable"
    assert_witness(solution.witness, phi(X), y, offset)


def test_only_a_row_with_both_labels_defeats_an_rbf_kernel(method):
    X, y = blobs(200, 1, apart=0.1)
    hard = qpsvm.HardMarginDual(kernel=RBF)
    # These rows are separable, by a margin that is far below rounding.
    for formulation in (hard, qpsvm.HardMarginDual(kernel=RBF(X, X))):
        assert qpsvm.solve(formulation, X, y).status in ("inaccurate", "limit")
    X[[7, 30, 100]] = X[0]
    assert_witness(qpsvm.solve(hard, X, y).witness, X, y)


def test_a_gram_matrix_needs_no_examples():
    (X, y), new = blobs(), blobs(5, seed=1)[0]
    K = RBF(X, X)
    expected = qpsvm.solve(qpsvm.SoftMarginDual(kernel=RBF), X, y).decision_function(new)
    for kernel, rows in [(K, None), (K, X), ("precomputed", K), (K.astype(np.float32), None)]:
        solution = qpsvm.solve(qpsvm.SoftMarginDual(kernel=kernel), rows, y)
        assert solution.status == "optimal"
        np.testing.assert_allclose(solution.decision_function(RBF(new, X)), expected, atol=1e-5)


def test_some_rows_of_a_gram_matrix_are_a_problem_too():
    (X, y), some = blobs(), np.arange(59, 10, -1)
    part = qpsvm.as_dataset(RBF(X, X), y).take(some)
    found = qpsvm.solve(qpsvm.SoftMarginDual(kernel="precomputed"), part)
    expected = qpsvm.solve(qpsvm.SoftMarginDual(kernel=RBF), X[some], y[some])
    np.testing.assert_allclose(found.decision_function(RBF(X, X)), expected.decision_function(X))


@pytest.mark.parametrize("solver", ["native", "clarabel"])
@pytest.mark.parametrize("dent", [0, 1e-12, 1e-9])
def test_a_singular_or_barely_negative_gram_matrix_works(solver, dent):
    X, y = blobs()
    formulation = qpsvm.SoftMarginDual(kernel=X @ X.T - dent * np.eye(60))
    solution = qpsvm.solve(formulation, None, y, solver=solver)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(qpsvm.solve(qpsvm.SoftMargin(), X, y).objective)


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda A, B: np.tanh(A @ B.T), "indefinite"),
        (qpsvm.Polynomial(2, coef0=-1), "indefinite"),
        (-np.eye(60), "indefinite"),
        (np.tril(np.ones((60, 60))), "not symmetric"),
        (np.eye(61), "61 × 61"),
        ("precomputed", "60 × 3"),
        (np.full((60, 60), np.nan), "NaN"),
        (lambda a, b: a @ b, "pairwise=True"),
        (lambda A, B: A @ B.T * np.inf, "finite"),
        (qpsvm.Polynomial(400), "overflows"),
    ],
)
def test_what_is_no_kernel_is_refused(kernel, words):
    with pytest.raises(qpsvm.InputError, match=words):
        qpsvm.solve(qpsvm.SoftMarginDual(kernel=kernel), *blobs())


def test_a_function_tested_on_part_of_the_rows_says_so(monkeypatch):
    monkeypatch.setattr(kernel_rows, "TESTED_ROWS", 20)
    solution = qpsvm.solve(qpsvm.SoftMarginDual(kernel=dot), *blobs())
    assert "assumes a positive semidefinite kernel" in solution.message
    with pytest.raises(qpsvm.InputError, match="indefinite"):
        qpsvm.solve(qpsvm.SoftMarginDual(kernel=lambda A, B: np.tanh(A @ B.T)), *blobs())


def test_one_row_that_spoils_a_function_is_found_outside_the_sample(monkeypatch):
    def spoilt(A, B):
        return A[:, :-1] @ B[:, :-1].T - np.outer(A[:, -1], B[:, -1])

    monkeypatch.setattr(kernel_rows, "TESTED_ROWS", 20)
    monkeypatch.setattr(kernel_rows, "_TESTED_BLOCK", 10)
    X, y = blobs()
    X[1] = 10 * y[1]  # far beyond the margin, so no support vector either
    X = np.column_stack([X, 100.0 * (np.arange(len(y)) == 1)])
    with pytest.raises(qpsvm.InputError, match="indefinite"):
        qpsvm.solve(qpsvm.SoftMarginDual(kernel=spoilt), X, y)


def test_a_path_reaches_the_cold_answers(method):
    X, y = blobs()
    found = qpsvm.path(qpsvm.SoftMarginDual(kernel=RBF(X, X)), None, y, [0.1, 1, 10])
    for C, warm in zip(found.Cs, found, strict=True):
        cold = qpsvm.solve(qpsvm.SoftMarginDual(C, kernel=RBF), X, y, warm_start=found[-1])
        assert warm.status == cold.status == "optimal"
        assert warm.objective == pytest.approx(cold.objective)


def test_a_path_computes_the_kernel_once():
    calls = []
    counted = qpsvm.SoftMarginDual(kernel=lambda A, B: calls.append(1) or RBF(A, B))
    qpsvm.solve(counted, *blobs())
    once = len(calls)
    qpsvm.path(counted, *blobs(seed=1), [0.1, 1, 10])
    assert len(calls) == 2 * once


def test_repeated_rows_on_the_margin_make_alpha_not_unique():
    (X, y), formulation = blobs(30), qpsvm.HardMarginDual(kernel=RBF)
    assert qpsvm.solve(formulation, X, y).alpha_unique
    assert qpsvm.solve(formulation, X.repeat(2, 0), y.repeat(2)).alpha_unique is False


def test_compare_groups_by_kernel():
    kernels = [RBF, qpsvm.RBF(0.5), qpsvm.RBF(2), None, dot]
    found = qpsvm.compare([qpsvm.SoftMarginDual(kernel=each) for each in kernels], *blobs(30))
    assert found.agree
    assert "".join(found.table["group"]) == "AAAABBDDEE"
    assert "another kernel, RBF(gamma=2.0) against RBF(gamma=0.5)" in " ".join(found.notes)


def test_the_compiled_exp_is_right_to_rounding():
    from qpsvm.kernels.gram_loops import exp_in_place

    exponents = np.r_[np.linspace(-79, 1, 10_001), -1e3, -1e300]
    values = exponents.copy()
    exp_in_place(values)
    np.testing.assert_allclose(values, np.exp(exponents), rtol=5e-16)


def test_a_small_solve_loads_no_compiler():
    script = (
        "import sys, numpy, qpsvm; X = numpy.random.default_rng(0).normal(size=(300, 2));"
        "found = qpsvm.solve(qpsvm.SoftMarginDual(kernel='rbf'), X, X[:, 0] > X[:, 1] ** 2);"
        "print(found.status, {'numba', 'cvxpy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "optimal set()\n"


@pytest.mark.usefixtures("either_loops")
def test_sparse_rows_give_the_model_of_dense_ones():
    from scipy import sparse

    X = sparse.random_array((700, 400), density=0.02, rng=np.random.default_rng(0), format="csr")
    y = X @ np.linspace(-1, 1, 400) > 0
    formulation = qpsvm.SoftMarginDual(kernel=qpsvm.RBF(0.5))
    thin, dense = (qpsvm.solve(formulation, each, y) for each in (X, X.toarray()))
    assert thin.status == "optimal"
    np.testing.assert_allclose(thin.decision_function(X), dense.decision_function(X), atol=1e-5)


def test_a_gap_at_the_very_tolerance_leaves_room_for_the_proof():
    X, y = blobs(1500, 10)
    formulation = qpsvm.SoftMargin(kernel=qpsvm.RBF(2.0))
    first = qpsvm.solve(formulation, X, y, tol=1e-6)
    assert first.kkt.gap > 1e-10
    again = qpsvm.solve(formulation, X, y, tol=first.kkt.gap * (1 + 1e-7), warm_start=first)
    assert again.status == "optimal"
