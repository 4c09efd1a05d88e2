import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import qpsvm
from qpsvm.solvers.native import homotopy
from tests.support import run


def blobs(n, d, apart=1.0, seed=0, share=0.4):
    rng = np.random.default_rng(seed)
    y = np.where(np.arange(n) < share * n, 1, -1)
    return rng.normal(size=(n, d)) + apart * y[:, None] / np.sqrt(d), y


def assert_is_the_path(path, X, y, **options):
    """Against solves from cold: the roles within each stretch, and no bend between breakpoints."""
    assert path.complete, path.message
    breaks = path.breakpoints
    assert (np.diff(breaks) > 0).all()
    edges = np.r_[breaks[0] / 10, breaks, breaks[-1] * 10] if len(breaks) else np.array([0.01, 100])
    total = path.data.weights.sum()
    for place in np.unique(np.linspace(0, len(edges) - 2, 8).astype(int)):
        Cs = np.linspace(edges[place], edges[place + 1], 3)
        cold = [qpsvm.solve(path.formulation.with_C(C, total), X, y, **options) for C in Cs]
        low, middle, high = (each.margins * y - each.theta0 for each in cold)
        assert middle == pytest.approx((low + high) / 2, abs=1e-5)
        found = path.at(Cs[1])
        assert found.status == "optimal"
        assert found.objective == pytest.approx(cold[1].objective, rel=1e-7)
        if place:
            norm = 1 / path.table.margin[place - 1]
            assert norm == pytest.approx(cold[0].theta_norm, rel=1e-5, abs=1e-6)
        if place and cold[1].alpha_unique and np.ptp(cold[1].theta0_interval or 0) < 1e-12:
            beyond = cold[1].margins - 1
            for row, _, role in path.changes[place - 1]:
                side = {"inside margin": -1, "on margin": 0, "outside margin": 1}[role]
                assert side * beyond[row] > -1e-7 if side else abs(beyond[row]) < 1e-6


def test_two_rows_in_closed_form():
    """At ±1, α = C until θ = 2C reaches 1."""
    path = qpsvm.path(qpsvm.SoftMargin(), [[1], [-1]], [1, -1])
    assert path.breakpoints == pytest.approx([0.5])
    assert path.changes == (((0, "inside margin", "on margin"), (1, "inside margin", "on margin")),)
    assert path.end == "hard margin"
    assert [path.at(C).theta[0] for C in (0.1, 0.5, 7, np.inf)] == pytest.approx([0.2, 1, 1, 1])


@pytest.mark.parametrize(
    "formulation",
    [
        qpsvm.SoftMargin(),
        qpsvm.SoftMargin(offset=False),
        qpsvm.SoftMarginDual(half=False),
        qpsvm.RegularizedHinge(1),
        qpsvm.SoftMargin(kernel="rbf"),
        qpsvm.SoftMargin(kernel=qpsvm.Polynomial(2, 1, 1)),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("n", "d", "share"), [(60, 3, 0.4), (40, 2, 0.5), (15, 50, 0.4)])
def test_it_is_what_solves_give(formulation, n, d, share, either_loops):
    X, y = blobs(n, d, share=share)
    assert_is_the_path(qpsvm.path(formulation, X, y), X, y)


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([None, "rbf"]))
def test_ties_duplicates_and_weights(seed, offset, kernel):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(4, 30), rng.integers(1, 4)
    X, y = rng.integers(0, 3, (n, d)), np.r_[1, -1, rng.choice([1, -1], n - 2)]
    weights = np.r_[1, 1, rng.integers(0, 3, n - 2)] if seed % 2 else None
    formulation = qpsvm.SoftMargin(offset=offset, kernel=kernel and qpsvm.RBF(1))
    path = qpsvm.path(formulation, X, y, sample_weight=weights)
    assert_is_the_path(path, X, y, sample_weight=weights)


def test_sparse_and_shifted_rows_have_the_same_breakpoints():
    X, y = blobs(80, 4)
    breaks = qpsvm.path(qpsvm.SoftMargin(), X, y).breakpoints
    for same in (sparse.csr_array(X), X + 1e6):
        assert qpsvm.path(qpsvm.SoftMargin(), same, y).breakpoints == pytest.approx(
            breaks, rel=1e-5
        )


def test_it_ends_at_the_hard_margin_only_if_there_is_one():
    X, y = blobs(50, 2, apart=4)
    path = qpsvm.path(qpsvm.SoftMargin(), X, y)
    assert path.end == "hard margin"
    assert path.breakpoints[-1] == pytest.approx(qpsvm.solve(qpsvm.HardMargin(), X, y).alpha.max())
    assert qpsvm.path(qpsvm.SoftMargin(), *blobs(50, 2)).end == "last change"


def test_a_budget_stops_it_and_it_says_where():
    X, y = blobs(200, 3)
    whole, part = (qpsvm.path(qpsvm.SoftMargin(), X, y, max_breakpoints=k) for k in (None, 7))
    assert (part.complete, part.end) == (False, "budget")
    assert part.breakpoints == pytest.approx(whole.breakpoints[:7])
    assert "max_breakpoints" in str(part)
    assert part.at(100).objective == pytest.approx(whole.at(100).objective)


def test_a_path_that_goes_astray_is_stopped(monkeypatch, numpy_only):
    follow = homotopy.follow

    def astray(*arguments):
        ending = follow(*arguments)
        state, theta = arguments[4:6]
        theta *= 1.01 if state[homotopy.C] > 0.1 else 1.0
        return ending

    monkeypatch.setattr(homotopy, "follow", astray)
    path = qpsvm.path(qpsvm.SoftMargin(), *blobs(60, 3))
    assert (path.complete, path.end) == (False, "rounding")
    assert path.breakpoints[-1] <= 0.1


@pytest.mark.parametrize(
    ("formulation", "options", "cause"),
    [
        (qpsvm.SquaredHinge(), {}, "only the hinge"),
        (qpsvm.SoftMargin(), {"solver": "osqp"}, "give Cs"),
        (qpsvm.SoftMargin(), {"max_breakpoints": 0}, "from 1 up"),
        (qpsvm.SoftMargin(), {"max_breakpoints": 5, "Cs": [1]}, "leave out"),
    ],
)
def test_what_it_cannot_follow_is_refused(formulation, options, cause):
    with pytest.raises(qpsvm.InputError, match=cause):
        qpsvm.path(formulation, *blobs(10, 2), **options)


def test_the_command(tmp_path):
    iris = "path", "iris", "--classes", "versicolor", "virginica"
    found = json.loads(run(*iris, "--json").stdout)
    assert len(found["breakpoints"]) == len(found["changes"]) > 50
    assert "rows that change" in run(*iris, "--plot", tmp_path / "path.svg").stdout
    assert (tmp_path / "path.svg").read_text().count('id="axes_') == 4
    assert run(*iris, "--max-breakpoints", 3).exit_code == 1
    assert len(json.loads(run(*iris, "-f", "l1", "-C", "1,2", "--json").stdout)["table"]) == 2
