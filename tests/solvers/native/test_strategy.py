"""The native solver on each shape of data, held to the cvxpy declarations."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse

import qpsvm
from qpsvm.core import attempt as outcome
from qpsvm.solvers.native import strategy
from tests.support import assert_close, assert_witness, blobs, reference_theta, separable


def labelled(X, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    scores = X @ rng.normal(size=X.shape[1])
    scores = (scores - np.median(scores)) / scores.std() + noise * rng.normal(size=X.shape[0])
    return X, np.where(scores > 0, 1.0, -1.0)


def words(n, d, per_row=12):
    return labelled(
        sparse.random_array(
            (n, d), density=per_row / d, random_state=np.random.default_rng(0)
        ).tocsr()
    )


def unscaled():
    X, y = blobs(2500, 6)
    return X * [1e-3, 1, 1e3, 10, 1, 1] + [0, 0, 5e3, 0, 200, 0], y


SHAPES = {
    "tiny": lambda: blobs(8, 2),
    "tall": lambda: blobs(6000, 5),
    "wide": lambda: blobs(40, 400),
    "square": lambda: blobs(260, 200, apart=0.5),
    "sparse": lambda: words(3000, 40, 4),
    "sparse wide": lambda: words(200, 2000),
    "duplicates": lambda: labelled(np.random.default_rng(0).integers(0, 3, (5000, 4)) * 1.0),
    "unscaled": unscaled,
}


def native(formulation, X, y, **options):
    solution = qpsvm.solve(formulation, X, y, solver="native", **options)
    assert solution.status == "optimal"
    return solution


@pytest.mark.usefixtures("either_loops")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("C", "offset"), [(1e-4, True), (0.05, False), (1, True), (1e4, False)])
def test_matches_the_declaration(shape, C, offset):
    X, y = SHAPES[shape]()
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if C == 1 else None
    formulation = qpsvm.SoftMargin(C, offset=offset)
    solution = native(formulation, X, y, sample_weight=weights)
    assert_close(solution.theta, reference_theta(formulation, X, y, sample_weight=weights), 1e-4)
    assert_close(X.T @ (solution.alpha * y), solution.theta, 1e-4)


@pytest.mark.usefixtures("either_loops")
@pytest.mark.parametrize("offset", [True, False])
def test_the_hard_margin_on_tall_data(offset):
    X, y = separable(20_000, 6, gap=0.01)
    formulation = qpsvm.HardMargin(offset=offset)
    solution = native(formulation, X, y)
    near = solution.margins < 5
    assert_close(solution.theta, reference_theta(formulation, X[near], y[near]), 1e-5)
    y[solution.margins.argmax()] *= -1
    assert_witness(qpsvm.solve(formulation, X, y).witness, X, y, offset)


@pytest.mark.usefixtures("either_loops")
def test_a_rare_class_of_noise_gives_exactly_zero():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_000, 8)), np.where(rng.random(30_000) < 0.1, 1, -1)
    solution = native(qpsvm.SoftMargin(1), X, y)
    assert not solution.theta.any()
    assert (solution.theta0, solution.objective) == (-1, 2 * np.sum(y > 0))


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("offset", [True, False])
def test_large_both_ways(offset, monkeypatch):
    monkeypatch.setattr(strategy, "LARGEST_BASIS", 100)
    X, y = words(400, 1500)
    for rows in (X, X @ sparse.diags_array(np.logspace(-2, 2, 1500))):  # descent stalls on the last
        for C in (1, np.inf):
            formulation = qpsvm.SoftMargin(C, offset=offset)
            assert_close(
                native(formulation, rows, y).theta, reference_theta(formulation, rows, y), 1e-4
            )
    twice, opposed = sparse.vstack([X, X[[7]]]), np.append(y, -y[7])
    witness = qpsvm.solve(qpsvm.HardMargin(offset=offset), twice, opposed).witness
    assert np.flatnonzero(witness).tolist() == [7, 400]


@pytest.mark.usefixtures("either_loops")
@pytest.mark.parametrize("kind", ["float32", "mapped", "shifted"])
def test_large_data_is_not_copied(kind, tmp_path):
    X, y = blobs(200_000, 50)
    X = X.astype("f4")
    expected = native(qpsvm.SoftMargin(1), X.astype(float), y).theta
    np.save(tmp_path / "X.npy", X.astype(float) + (1024 if kind == "shifted" else 0))
    given_X = X if kind == "float32" else np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    found = native(qpsvm.SoftMargin(1), given_X, y).theta
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_close(found, expected)
    assert peak < 8 * X.size / 2


@pytest.mark.usefixtures("either_loops")
@pytest.mark.parametrize("shape", ["tall", "square", "sparse wide"])
@pytest.mark.parametrize("looks", [0, 2])
def test_out_of_time_gives_an_answer_with_its_true_gap(shape, looks, monkeypatch):
    X, y = SHAPES[shape]()
    best = native(qpsvm.SoftMargin(1), X, y)
    clock = iter(range(10**6))  # a second passes at each look
    monkeypatch.setattr(outcome, "perf_counter", lambda: next(clock))
    early = qpsvm.solve(qpsvm.SoftMargin(1), X, y, solver="native", time_limit=looks + 0.5)
    assert early.status == ("optimal" if early.kkt.ok else "limit")
    assert looks or early.status == "limit"
    loss = np.maximum(0, 1 - y * early.decision_function(X)).sum()
    assert early.objective == pytest.approx(early.theta @ early.theta / 2 + loss)
    assert early.objective - best.objective <= early.kkt.absolute_gap + 1e-9 * best.objective


@pytest.mark.usefixtures("either_loops")
@pytest.mark.parametrize("shape", ["tiny", "tall", "wide", "sparse", "unscaled"])
def test_a_path_is_the_single_solves(shape):
    X, y = SHAPES[shape]()
    Cs = [10, 1e-3, 0.1, 0.11, 3e-3, 0.02, 1, np.inf]
    found = qpsvm.path(qpsvm.SoftMargin(), X, y, Cs)
    assert found.table.C.tolist() == Cs
    for C, solution in zip(Cs, found, strict=True):
        alone = qpsvm.solve(qpsvm.SoftMargin(C), X, y)
        assert solution.status == alone.status
        if alone.status != "not_separable":
            assert_close(solution.theta, alone.theta)


def test_bad_paths_are_refused():
    X, y = blobs()
    with pytest.raises(qpsvm.InputError, match="at least one"):
        qpsvm.path(X, y, [])
    with pytest.raises(qpsvm.InputError, match="no C to vary"):
        qpsvm.path(qpsvm.HardMargin(), X, y, [1])
    with pytest.raises(qpsvm.InputError, match="other data"):
        qpsvm.solve(qpsvm.SoftMargin(), X[:9], y[:9], warm_start=qpsvm.path(X, y, [1])[0])


@pytest.mark.usefixtures("either_loops")
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([2, 5, 30, 900]),
    st.sampled_from([1, 3, 40]),
    st.sampled_from([1e-4, 1, 1e4, np.inf]),
    st.booleans(),
    st.integers(0, 2**16),
)
def test_degenerate_and_badly_scaled_data_is_settled(n, d, C, offset, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (n, d)) * 10.0 ** rng.integers(-2, 3, d)
    y = np.where(X[:, 0] + rng.choice([0, 1]) * rng.normal(size=n) > 0, 1, -1)
    y[:2] = 1, -1
    solution = qpsvm.solve(qpsvm.SoftMargin(C, offset=offset), X, y, solver="native")
    assert solution.status in ("optimal", "not_separable")
