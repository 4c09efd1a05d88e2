"""The declarations, and the facts about cvxpy that reading them relies on."""

import dataclasses

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

import qpsvm
from tests.support import CASES, assert_close, blobs, case_data, separable


@pytest.mark.parametrize("half", [True, False])
@pytest.mark.parametrize(
    "kind", [qpsvm.HardMargin, qpsvm.HardMarginDual, qpsvm.SoftMargin, qpsvm.SoftMarginDual]
)
def test_multipliers_read_as_alpha_and_the_offset(kind, half):
    soft = hasattr(kind, "C")
    name, unit = "base_soft" if soft else "base_hard", 1 if half else 2
    declaration = qpsvm.declare(
        kind(unit, half=half) if soft else kind(half=half), *case_data(name)
    )
    value = declaration.problem.solve("CLARABEL")
    reading = declaration.read()
    assert value == pytest.approx(unit * CASES[name]["objective"])
    assert_close(reading.alpha, CASES[name]["one_optimal_alpha"], 1e-4)
    assert reading.theta0 == pytest.approx(CASES[name]["theta0"], abs=1e-4)


@pytest.mark.parametrize("solver", ["CLARABEL", "HIGHS", "PIQP"])
def test_the_hinge_is_declared_without_slack_and_reaches_every_solver_intact(solver):
    declaration = qpsvm.declare(qpsvm.RegularizedHinge(1 / 40), *case_data("base_soft"))
    assert not declaration.problem.constraints
    assert set(declaration.variables) == {"theta", "theta0"}
    with np.errstate(invalid="ignore"):
        value = declaration.problem.solve(solver)
    assert value == pytest.approx(CASES["base_soft"]["objective"] / 40, rel=1e-5)


def test_the_default_convention_and_class_weights_are_libsvms():
    X, y = blobs(90)
    y[:20] = 1
    for class_weight in (None, "balanced", {-1.0: 3.0}):
        theirs = SVC(kernel="linear", C=2, tol=1e-6, class_weight=class_weight).fit(X, y)
        ours = qpsvm.solve(qpsvm.SoftMargin(2), X, y, class_weight=class_weight)
        assert_close(ours.theta, theirs.coef_[0], 1e-5)
        assert set(ours.support) == set(theirs.support_)


@pytest.mark.parametrize("solver", ["osqp", "clarabel"])
@pytest.mark.parametrize("offset", [True, False])
def test_all_five_on_sparse_rows(solver, offset):
    X, y = separable()
    best = qpsvm.solve(qpsvm.HardMargin(offset=offset), X, y)
    for formulation in (
        qpsvm.HardMargin(offset=offset),
        qpsvm.HardMarginDual(offset=offset),
        qpsvm.SoftMargin(np.inf, offset=offset),
        qpsvm.SoftMarginDual(1e3, offset=offset, half=False),
        qpsvm.RegularizedHinge(1e-4, offset=offset),
    ):
        solution = qpsvm.solve(formulation, sparse.coo_matrix(X), y, solver=solver)
        assert_close(solution.theta, best.theta)
        assert_close(solution.alpha, best.alpha)
        assert offset or solution.theta0 == 0


def test_conversions():
    assert qpsvm.lam_from_C(2, 50) == 0.01
    assert qpsvm.C_from_lam(0.01, 50) == 2
    assert qpsvm.C_from_lam(0.01, 50, half=False) == 4


@pytest.mark.parametrize("value", [0, -1, float("nan"), "1", None])
def test_bad_prices_are_refused(value):
    with pytest.raises(qpsvm.InputError, match="C must be a positive number"):
        qpsvm.SoftMargin(value)
    with pytest.raises(qpsvm.InputError, match="lam must be a positive number"):
        qpsvm.RegularizedHinge(value)


def test_formulations_are_frozen_and_print_as_typed():
    formulation = qpsvm.SoftMarginDual(2, offset=False)
    assert repr(formulation) == "SoftMarginDual(C=2.0, offset=False)"
    with pytest.raises(dataclasses.FrozenInstanceError):
        formulation.C = 3
