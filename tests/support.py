"""What several test files share: the exact cases, small seeded data, and the command."""

import json
import signal
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

import qpsvm
from qpsvm.certify.pose import pose
from qpsvm.core.inputs import prepare

CASES_FOLDER = Path(__file__).with_name("cases")
CASES = json.loads((CASES_FOLDER / "expected.json").read_text())
SOLVABLE = [name for name, case in CASES.items() if case["status"] != "refused"]


def case_data(name):
    table = np.loadtxt(CASES_FOLDER / CASES[name]["file"], delimiter=",", skiprows=1, ndmin=2)
    return table[:, :-1], table[:, -1]


def case_formulations(name):
    """Each formulation that poses the case's problem."""
    case = CASES[name]
    offset = case["offset"]
    if case["problem"] == "hard":
        return [qpsvm.HardMargin(offset=offset), qpsvm.HardMarginDual(offset=offset)]
    return [
        qpsvm.SoftMargin(case["C"], offset=offset),
        qpsvm.SoftMarginDual(case["C"], offset=offset),
        qpsvm.RegularizedHinge(qpsvm.lam_from_C(case["C"], case["n"]), offset=offset),
    ]


def assert_witness(weights, X, y, offset=True):
    assert (weights >= 0).all()
    for group in (y > 0, y < 0) if offset else (y != 0,):
        assert abs(weights[group].sum() - 1) < 1e-12
    centred = X - X.mean(axis=0) if offset else X
    assert (np.abs((weights * y) @ centred) <= 1e-13 * np.abs(centred).max(axis=0)).all()


def assert_solves_case(solution, name):
    case = CASES[name]
    if case["status"] == "infeasible":
        assert solution.status == "not_separable"
        assert_witness(solution.witness, *case_data(name), case["offset"])
        return
    assert solution.status == "optimal"
    assert np.linalg.norm(solution.theta - case["theta"]) <= 1e-6 * np.linalg.norm(case["theta"])
    low, high = case["theta0_interval"]
    slack = 1e-9 * max(1, abs(low))
    assert low - slack <= solution.theta0 <= high + slack
    np.testing.assert_allclose(solution.theta0_interval, (low, high), rtol=0, atol=slack)


def blobs(n=60, d=3, apart=1.0, seed=0):
    """Two Gaussian classes whose means are 2·apart from each other."""
    rng = np.random.default_rng(seed)
    y = np.where(np.arange(n) % 2, 1.0, -1.0)
    return rng.normal(size=(n, d)) + np.outer(y, np.full(d, apart / np.sqrt(d))), y


def separable(n=60, d=3, gap=0.2, seed=0):
    """Gaussian rows pushed `gap` away from a hyperplane through the origin, on each side."""
    rng = np.random.default_rng(seed)
    X, normal = rng.normal(size=(n, d)), np.full(d, 1 / np.sqrt(d))
    X[:2] = normal, -normal
    y = np.sign(X @ normal)
    return X + gap * np.outer(y, normal), y


def run(*arguments):
    """Run the command in this process; the result has exit_code, stdout and stderr."""
    from qpsvm.cli.app import app

    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def posed(formulation, X, y, **labelling):
    """The common form, as the checker and the solvers see it."""
    return pose(*prepare(formulation, X, y, labelling))


def reference_theta(formulation, X, y, **labelling):
    """θ from the declared cvxpy problem alone: no conditioning, polish or check of ours."""
    declaration = qpsvm.declare(formulation, X, y, **labelling)
    declaration.problem.solve("CLARABEL", tol_gap_abs=1e-14, tol_gap_rel=1e-13, tol_feas=1e-11)
    return declaration.variables["theta"].value


def assert_close(found, expected, tol=1e-6):
    assert np.linalg.norm(np.subtract(found, expected)) <= tol * np.linalg.norm(expected)


def hear_ctrl_c():
    """For a child process: one started from a background job inherits a deaf ear for SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def two_workers(folder):
    """A Dask cluster on this machine's loopback."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        local_directory=folder,
    )
