import json

import cvxpy as cp
import highspy
import numpy as np
import osqp
import pytest
from scipy import sparse

import qpsvm
from qpsvm import InputError
from tests.support import blobs, run, separable

FORMULATIONS = [
    qpsvm.HardMargin(),
    qpsvm.HardMarginDual(half=False),
    qpsvm.SoftMargin(0.7, half=False),
    qpsvm.SoftMargin(0.7, offset=False),
    qpsvm.SoftMargin(np.inf),
    qpsvm.SoftMarginDual(0.7),
    qpsvm.SoftMarginDual(0.7, offset=False, half=False),
    qpsvm.RegularizedHinge(0.05),
    qpsvm.SoftMarginDual(0.7, kernel=qpsvm.RBF(0.5)),
]
MEMBERS = [
    qpsvm.L1SVM(0.7),
    qpsvm.ElasticNetSVM(0.7),
    qpsvm.SquaredHinge(0.7),
    qpsvm.HuberSVM(0.7, offset=False),
    qpsvm.PinballSVM(0.7),
    qpsvm.LeastSquaresSVM(0.7),
    qpsvm.NuSVM(0.43),
]
FORMULATIONS += [*MEMBERS, *(each.dual() for each in MEMBERS)]
FORMULATIONS += [
    qpsvm.SoftMargin(0.7).subject_to(box=lambda m: m.theta <= 0.4),
    qpsvm.SoftMargin(0.7).subject_to(capped=lambda m: m.slack <= 0.5),
]


def with_osqp(path):
    with np.load(path, allow_pickle=False) as file:
        P, A = (
            sparse.csc_matrix(
                (file[f"{M}_data"], file[f"{M}_indices"], file[f"{M}_indptr"]), file[f"{M}_shape"]
            )
            for M in "PA"
        )
        assert np.array_equal(P.toarray(), file["P"])
        assert np.array_equal(A.toarray(), file["A"])
        solver = osqp.OSQP()
        settings = {"eps_abs": 1e-11, "eps_rel": 1e-11, "max_iter": 200_000, "verbose": False}
        solver.setup(P, file["q"], A, file["l"], file["u"], **settings)
    found = solver.solve(raise_error=True)
    return found.x, found.info.obj_val


def highs_on(path):
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("time_limit", 10.0)
    solver.setOptionValue("qp_regularization_value", 1e-11)
    assert solver.readModel(str(path)) == highspy.HighsStatus.kOk
    solver.run()
    return solver


def with_highs(path):
    solver = highs_on(path)
    return np.array(solver.getSolution().col_value), solver.getObjectiveValue()


@pytest.mark.parametrize(("name", "solve"), [("qp.npz", with_osqp), ("qp.mps", with_highs)])
@pytest.mark.parametrize("formulation", FORMULATIONS, ids=repr)
def test_other_solvers_find_the_optimum_in_the_file(tmp_path, formulation, name, solve):
    (X, y), weights = separable(24), np.arange(1, 25) % 3
    X[:, 1] *= X[:, 1] ** 2 > 0.01
    program = qpsvm.quadratic_program(formulation, sparse.csr_array(X), y, sample_weight=weights)
    program.save(tmp_path / name)
    x, objective = solve(tmp_path / name)
    best = qpsvm.solve(formulation, X, y, sample_weight=weights)
    sign = -1 if "dual" in formulation.name else 1
    assert sign * objective == pytest.approx(best.objective, rel=1e-8)
    assert qpsvm.check(formulation, X, y, sample_weight=weights, **program.split(x)).ok
    wrong = {name: 1.01 * part for name, part in program.split(x).items()}
    assert not qpsvm.check(formulation, X, y, sample_weight=weights, **wrong).ok


def test_a_wrong_slack_fails_beside_a_right_classifier():
    X, y = blobs()
    best = qpsvm.solve(qpsvm.SoftMargin(), X, y)
    answer = {"theta": best.theta, "theta0": best.theta0, "slack": best.slack + np.eye(60)[7]}
    report = qpsvm.check(qpsvm.SoftMargin(), X, y, **answer)
    assert not report.ok
    assert "slack of row 7" in report.diagnosis


@pytest.mark.parametrize("name", ["soft", "soft-dual", "hinge"])
def test_the_command_scores_what_comes_back(tmp_path, name):
    data, problem = tmp_path / "data.csv", ("-f", name, "-C", 2)
    np.savetxt(data, np.column_stack(blobs(20)), delimiter=",")
    files = ("-o", tmp_path / "qp.npz", "-o", tmp_path / "qp.mps")
    written = run("export", data, *problem, *files, "--json")
    x, _ = with_osqp(tmp_path / "qp.npz")
    assert sum(json.loads(written.stdout)["variables"].values()) == len(x)
    np.savetxt(tmp_path / "column.txt", x)
    np.savetxt(tmp_path / "row.csv", x[None], delimiter=",")
    np.save(tmp_path / "x.npy", x)
    highs_on(tmp_path / "qp.mps").writeSolution(str(tmp_path / "highs.sol"), 0)
    for answer in ("column.txt", "row.csv", "x.npy", "highs.sol"):
        assert run("check", data, tmp_path / answer, *problem).exit_code == 0
        assert run("check", data, tmp_path / answer, "-f", name, "-C", 0.3).exit_code == 1


def test_a_large_program_is_stored_sparse_only(tmp_path):
    qpsvm.quadratic_program(qpsvm.SoftMargin(), *blobs(3000)).save(tmp_path / "qp.npz")
    with np.load(tmp_path / "qp.npz") as file:
        assert "A" not in file
        assert file["A_shape"].tolist() == [6000, 3004]


def test_what_cannot_be_exported_is_refused(tmp_path):
    with pytest.raises(InputError, match="export the primal"):
        qpsvm.quadratic_program(qpsvm.SoftMarginDual(), *blobs(5001))
    ball = qpsvm.L1SVM().subject_to(ball=lambda m: cp.norm(m.theta) <= 1)
    with pytest.raises(InputError, match="no convex quadratic or linear program"):
        qpsvm.quadratic_program(ball, *blobs())
    with pytest.raises(InputError, match="has 3 values"):
        qpsvm.quadratic_program(qpsvm.SoftMargin(), *blobs()).split([1, 2, 3])
    result = run("export", "breast_cancer", "-o", tmp_path / "qp.npz", "-o", tmp_path / "qp.lp")
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])


def test_the_dual_of_a_formulation_with_a_unit_splits_into_its_alpha():
    X, y = qpsvm.generate("overlapping", 12, 2)
    dual = qpsvm.RegularizedHinge(0.1).dual()
    alpha, program = qpsvm.solve(dual, X, y).alpha, qpsvm.quadratic_program(dual, X, y)
    assert program.u[-1] == pytest.approx(alpha.max())
    assert program.split(alpha)["alpha"] == pytest.approx(alpha)
