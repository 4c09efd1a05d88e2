"""The cases whose answers are proved in exact arithmetic."""

import pytest
from scipy import sparse

import qpsvm
from tests.support import CASES, SOLVABLE, assert_solves_case, case_data, case_formulations


@pytest.mark.usefixtures("either_loops")
@pytest.mark.parametrize("name", SOLVABLE)
def test_default_is_right_through_each_formulation(name):
    X, y = case_data(name)
    for formulation in case_formulations(name):
        for rows in (X, sparse.csr_array(X)):
            solution = qpsvm.solve(formulation, rows, y)
            assert_solves_case(solution, name)
            assert solution.solver == "native"
            if solution.status == "optimal":
                unit = getattr(formulation, "lam", 1.0)
                assert solution.objective == pytest.approx(
                    unit * CASES[name]["objective"], rel=1e-9
                )


MAY_GO_UNVERIFIED = {
    "clarabel": set(),
    "osqp": {"margin_1e-6 hard-dual"},
    "scs": {"margin_1e-6 hard-dual"},
    "piqp": {"margin_1e-6 hard-dual"},
    "highs": {"mixed_scales_soft soft-dual"},
}


@pytest.mark.parametrize("solver", MAY_GO_UNVERIFIED)
def test_named_solvers_are_never_wrong(solver):
    unverified = set()
    for name in SOLVABLE:
        for formulation in case_formulations(name):
            solution = qpsvm.solve(formulation, *case_data(name), solver=solver)
            assert solution.solver == solver
            if solution.status in ("optimal", "not_separable"):
                assert_solves_case(solution, name)
            else:
                assert "native" in solution.message
                unverified.add(f"{name} {formulation.name}")
    assert unverified <= MAY_GO_UNVERIFIED[solver]


def test_one_class_is_refused():
    with pytest.raises(qpsvm.InputError, match="only one class"):
        qpsvm.solve(qpsvm.SoftMargin(), *case_data("one_class"))


@pytest.mark.usefixtures("either_loops")
def test_support_has_no_cut_off():
    tiny_alpha = qpsvm.solve(qpsvm.HardMargin(), *case_data("huge_scale_hard"))
    assert tiny_alpha.support.tolist() == [11, 12]
    touching = qpsvm.solve(qpsvm.HardMargin(), *case_data("on_margin_alpha_zero"))
    assert touching.support.tolist() == [0, 1]
    assert touching.points.role[2] == "on margin"


def test_says_when_alpha_may_not_be_unique():
    assert qpsvm.solve(qpsvm.HardMargin(), *case_data("base_hard")).alpha_unique is True
    for name in ("many_sv", "duplicates_hard"):
        solution = qpsvm.solve(qpsvm.HardMargin(), *case_data(name))
        assert solution.alpha_unique is False
        assert "may not be unique" in str(solution)


@pytest.mark.usefixtures("either_loops")
@pytest.mark.parametrize("solver", ["native", "clarabel"])
def test_a_price_that_dwarfs_alpha_does_not_charge_for_rounding(solver):
    X, y = case_data("huge_scale_hard")
    solution = qpsvm.solve(qpsvm.SoftMargin(1e3), X, y, solver=solver)
    assert (y * solution.decision_function(X)).min() >= 1
    assert solution.objective == pytest.approx(
        CASES["huge_scale_hard"]["objective"], rel=1e-9, abs=0
    )
