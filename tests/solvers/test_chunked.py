"""Dask data, with the sample and the band made small so that most rows are merged."""

import cvxpy as cp
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import qpsvm
from qpsvm import InputError, SoftMargin
from qpsvm.data import survey
from qpsvm.solvers.chunked import passes, sieve
from tests.support import assert_close, assert_witness, blobs, separable

X, Y = blobs(30_000, 4)


@pytest.fixture(autouse=True)
def _little_room(monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_CELLS", 8 * 2000)
    monkeypatch.setattr(passes, "BAND_CELLS", 8 * 1500)


def chunked(*arrays, size=7000):
    return [da.from_array(each, chunks=(size, *each.shape[1:])) for each in arrays]


def assert_as_in_memory(formulation, X, y, **options):
    lazy = {k: chunked(v)[0] if k == "sample_weight" else v for k, v in options.items()}
    found = qpsvm.solve(formulation, *chunked(X, y), **lazy)
    expected = qpsvm.solve(formulation, X, y, **options)
    assert (found.status, expected.status) == ("optimal", "optimal"), found
    assert_close(found.theta, expected.theta, 1e-7)
    for name in ("theta0", "objective", "hinge_risk"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), rel=1e-7, abs=1e-9)
    alpha, margins = dask.compute(found.alpha, found.margins)
    np.testing.assert_allclose(margins, expected.margins, atol=1e-6)
    assert found.support_count == np.count_nonzero(alpha)
    # The check in memory, on every row, is independent of the merging.
    options.pop("solver", None)
    answer = {"theta": found.theta, "theta0": found.theta0, "alpha": alpha}
    assert qpsvm.check(formulation, X, y, **answer, **options).ok
    return found, expected


class Group(qpsvm.Custom):
    def penalty(self, theta):
        return 50 * cp.norm(theta[:2]) + cp.sum_squares(theta)


FAMILY = [
    SoftMargin(),
    SoftMargin(100.0, offset=False),
    qpsvm.SoftMarginDual(0.01),
    qpsvm.RegularizedHinge(0.01),
    qpsvm.SquaredHinge(),
    qpsvm.HuberSVM(1.0, 0.5),
    qpsvm.HuberSVM(1.0, 0.001),
    qpsvm.PinballSVM(1.0, 0.3),
    qpsvm.LeastSquaresSVM(),
    qpsvm.L1SVM(0.01),
    qpsvm.ElasticNetSVM(),
    qpsvm.NuSVM(0.5),
    Group(),
]


@pytest.mark.parametrize("formulation", FAMILY, ids=repr)
def test_every_member_has_the_optimum_that_it_has_in_memory(formulation):
    found, expected = assert_as_in_memory(formulation, X, Y)
    assert found.zero_one_risk == pytest.approx(expected.zero_one_risk)


@pytest.mark.parametrize("formulation", FAMILY, ids=repr)
def test_check_accepts_the_optimum_in_any_parts_and_nothing_near_it(formulation):
    best, lazy = qpsvm.solve(formulation, X, Y), chunked(X, Y)
    theta, theta0, alpha = best.theta, best.theta0, chunked(best.alpha)[0]

    def verdict(**answer):
        return qpsvm.check(formulation, *lazy, **answer)

    assert verdict(theta=theta, theta0=theta0).ok
    assert verdict(theta=theta).ok
    assert verdict(theta=theta, theta0=theta0, alpha=alpha).ok
    assert not verdict(theta=theta, theta0=theta0, alpha=alpha[::-1]).ok
    wrong = {"theta": theta * [1, 1, 1, 1.01], "theta0": theta0}
    found, expected = verdict(**wrong), qpsvm.check(formulation, X, Y, **wrong)
    assert found.verdict == "not optimal"
    assert found.changed_predictions == expected.changed_predictions
    assert found.excess == pytest.approx(expected.excess, rel=1e-3)


def test_check_takes_alpha_alone_and_names_a_slip():
    best, lazy = qpsvm.solve(SoftMargin(), X, Y), chunked(X, Y)
    assert qpsvm.check(SoftMargin(), *lazy, alpha=best.alpha).ok
    too_large = np.where(np.arange(len(Y)) == best.margins.argmin(), 1.001, best.alpha)
    assert not qpsvm.check(SoftMargin(), *lazy, theta=best.theta, alpha=too_large).ok
    assert "sign flipped" in str(
        qpsvm.check(SoftMargin(), *lazy, theta=-best.theta, theta0=-best.theta0)
    )
    assert qpsvm.audit(best, *lazy).ok


def test_a_sum_that_loses_a_row_is_no_proof_of_the_true_optimum(monkeypatch):
    best, real = qpsvm.solve(SoftMargin(), X, Y), sieve.Sieve.rounding
    answer = {"theta": best.theta, "theta0": best.theta0}
    monkeypatch.setattr(sieve.Sieve, "rounding", lambda *given: 1e9 * real(*given))
    assert qpsvm.check(SoftMargin(), *chunked(X, Y), **answer).kkt.undecided


def test_it_takes_few_passes_and_printing_takes_none():
    reads = []
    rows, labels = chunked(X, Y)
    rows = rows.map_blocks(lambda block: reads.append(len(block)) or block, meta=X[:0])
    found = qpsvm.solve(SoftMargin(), rows, labels)
    count = sum(reads)
    assert count <= 5 * len(X)
    assert "30,000 × 4" in str(found)
    lazy = found.predict(rows), found.support, found.slack, found.to_dict()
    assert sum(reads) == count
    assert (lazy[0].compute() == found.predict(X)).all()


def test_rows_sorted_by_class_and_by_score():
    order = np.lexsort([X.sum(axis=1), Y])
    assert_as_in_memory(SoftMargin(), X[order], Y[order])


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}])
@pytest.mark.parametrize("apart", [0.5, 2.0])
def test_a_rare_class(apart, options):
    """If it overlaps the other, θ = 0, and every other row is on the margin."""
    rows, y = blobs(60_000, 4, apart)
    kept = (y < 0) | (np.arange(len(y)) < 120)
    found, _ = assert_as_in_memory(SoftMargin(), rows[kept], y[kept], **options)
    assert found.theta.any() == (apart == 2 or bool(options))


@pytest.mark.parametrize("share", [1.0, 0.7])
@pytest.mark.parametrize(
    "formulation", [SoftMargin(), qpsvm.L1SVM(), qpsvm.SquaredHinge()], ids=repr
)
def test_few_distinct_rows_crowd_the_margin(formulation, share):
    is_rounded = np.random.default_rng(0).random(len(Y)) < share
    assert_as_in_memory(formulation, np.where(is_rounded[:, None], X.round().clip(-1, 1), X), Y)


def test_distinct_rows_crowd_the_margin_where_one_flag_decides():
    flag = np.where(np.random.default_rng(0).random(len(Y)) < 0.9, Y, -Y)
    rows = np.column_stack([flag, blobs(len(Y), 3, 0.2)[0]])
    found, _ = assert_as_in_memory(SoftMargin(), rows, Y)
    np.testing.assert_allclose(found.theta, [1, 0, 0, 0], atol=1e-9)


def test_the_hard_margin_and_its_witness():
    rows, y = separable(30_000, 4, 0.01)
    assert_as_in_memory(qpsvm.HardMargin(), rows, y)
    y[np.abs(rows.sum(axis=1)).argmin() - 1] *= -1
    found = qpsvm.solve(qpsvm.HardMargin(), *chunked(rows, y))
    assert found.status == "not_separable"
    assert "witness rows" in str(found)
    assert_witness(found.witness.compute(), rows, y)


@pytest.mark.parametrize(
    "options",
    [
        {"standardize": True},
        {"standardize": True, "features": qpsvm.PolynomialFeatures(2)},
        {"sample_weight": np.random.default_rng(0).integers(0, 4, len(Y)) / 3},
        {"class_weight": {1: 0.3}},
        {"solver": "clarabel"},
    ],
    ids=str,
)
def test_the_options_of_solve(options):
    assert_as_in_memory(SoftMargin(), X * [1, 1e3, 1e-2, 1] + [0, 0, 0, 1e4], Y, **options)


def test_several_classes_and_a_pair_of_them(tmp_path):
    labels = np.where(Y > 0, "a", np.where(X[:, 0] + X[::-1, 1] > 0, "b", "c"))
    found, expected = assert_as_in_memory(SoftMargin(), X, labels, classes=("a", "c"))
    assert found.support.compute().tolist() == expected.support.tolist()
    for multiclass in ("ovo", "ovr"):
        options = {"multiclass": multiclass, "class_weight": "balanced"}
        qpsvm.solve(SoftMargin(), *chunked(X, labels), **options).save(tmp_path / "model")
        loaded, expected = (
            qpsvm.load(tmp_path / "model"),
            qpsvm.solve(SoftMargin(), X, labels, **options),
        )
        assert loaded.status == "optimal"
        assert (loaded.predict(chunked(X)[0]).compute() == expected.predict(X)).all()


def test_any_layout_of_chunks():
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcd")).assign(y=Y), npartitions=5)
    with_empty = frame[frame.index.to_series() >= 7000]
    layouts = [
        (frame[list("abcd")], frame.y),
        (frame[list("abcd")], Y),
        (frame[list("abcd")].to_dask_array(), frame.y.repartition(npartitions=2)),
        (da.from_array(X, chunks=(9000, 3)), da.from_array(Y, chunks=4000)),
        (chunked(X)[0].map_blocks(sparse.csr_array), Y[:, None]),
    ]
    expected = qpsvm.solve(SoftMargin(), X, Y)
    for rows, labels in layouts:
        found = qpsvm.solve(SoftMargin(), rows, labels)
        assert_close(found.theta, expected.theta)
        assert_close(found.decision_function(rows).compute(), expected.decision_function(X))
    found = qpsvm.solve(SoftMargin(), with_empty[list("abcd")], with_empty.y)
    assert_close(found.theta, qpsvm.solve(SoftMargin(), X[7000:], Y[7000:]).theta)
    assert (found.predict(with_empty[list("dcba")]).compute() == found.predict(X[7000:])).all()


def test_a_few_rows_get_the_exact_stage():
    rows, y = np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), np.array([1, 1, -1, -1])
    found = qpsvm.solve(SoftMargin(), *chunked(rows, y, size=1))
    assert found.message.startswith("θ = 0") or found.message.startswith("The optimum has θ = 0")
    assert found.alpha.compute().tolist() == [1] * 4


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda X, y: qpsvm.solve(SoftMargin(kernel="rbf"), X, y), "with no kernel"),
        (lambda X, y: qpsvm.solve(qpsvm.Perceptron(), X, y), "a loss and a penalty"),
        (lambda X, y: qpsvm.solve(SoftMargin(), X, y[1:]), "lengths differ"),
        (lambda X, y: qpsvm.solve(SoftMargin(), X, X[:, 0]), "no classes"),
        (
            lambda X, y: qpsvm.solve(SoftMargin(), da.where(X[7001, 2] == X, np.nan, X), y),
            "in chunk 1: X has NaN at row 1, column 2",
        ),
        (lambda X, y: qpsvm.solve(SoftMargin(), X, y).predict(X[:, :2]), "has 2 columns"),
        (lambda X, y: qpsvm.solve(SoftMargin(), X, y).points, "in memory"),
        (qpsvm.compare, "in memory"),
        (qpsvm.tune, "in memory"),
        (qpsvm.SVMClassifier().fit, "in memory"),
    ],
)
def test_refusals(call, said):
    with pytest.raises(InputError, match=said):
        call(*chunked(X, Y))
