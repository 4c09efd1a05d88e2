import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

import qpsvm
from qpsvm import limits
from qpsvm.solvers.cvxpy import family as declared
from qpsvm.solvers.cvxpy import quirks
from qpsvm.solvers.cvxpy.run import Run
from tests.support import assert_close, blobs, case_data

SOFT = qpsvm.SoftMargin()


def python(code, folder=None):
    root = str(Path(qpsvm.__file__).parents[1])
    program = f"import sys; sys.path.append({root!r})\n{code}"
    return subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True
    )


@pytest.mark.usefixtures("either_loops")
def test_raw_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    assert qpsvm.solve(SOFT, X, y).objective == pytest.approx(48.8757, abs=5e-5)
    for C in (1e-4, 0.01, 100, 1e4, np.inf):
        assert qpsvm.solve(qpsvm.SoftMargin(C), X, y).status == "optimal"


def test_osqp_reaches_the_thin_hard_margin_of_raw_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    solution = qpsvm.solve(qpsvm.HardMarginDual(), X, y, solver="osqp")
    assert (solution.status, solution.raw_kkt.ok) == ("optimal", False)


def test_the_polish_gives_exact_zeros_and_keeps_the_raw_check():
    X, y = blobs()
    raw = qpsvm.solve(SOFT, X, y, solver="clarabel", polish=False)
    polished = qpsvm.solve(SOFT, X, y, solver="Clarabel")
    assert len(raw.support) == 60 > len(polished.support)
    assert polished.kkt.gap < 1e-14 < polished.raw_kkt.gap == raw.raw_kkt.gap


@pytest.mark.parametrize("solver", ["osqp", "clarabel", "scs"])
def test_tol_reaches_the_solver(solver):
    loose, tight = (
        qpsvm.solve(SOFT, *blobs(100), solver=solver, tol=tol, polish=False) for tol in (1e-1, 1e-8)
    )
    assert tight.raw_kkt.gap < 1e-7 < loose.raw_kkt.gap


@pytest.mark.parametrize("solver", ["native", "osqp", "clarabel", "scs", "highs"])
def test_a_time_limit_is_a_status(solver):
    solution = qpsvm.solve(SOFT, *blobs(1500, 30), solver=solver, time_limit=1e-9)
    assert solution.status == "limit"
    assert "time limit" in solution.message


def test_a_solver_that_lies_is_not_believed(monkeypatch):
    def lie(problem, *_):
        for variable in problem.variables():
            variable.value = np.ones(variable.shape)
        return Run("optimal", list)

    monkeypatch.setattr(declared, "run_solver", lie)
    solution = qpsvm.solve(SOFT, *blobs(), solver="osqp", polish=False)
    assert (solution.status, solution.solver) == ("inaccurate", "osqp")
    monkeypatch.setattr(declared, "run_solver", lambda *_: Run("infeasible"))
    solution = qpsvm.solve(qpsvm.HardMargin(), *case_data("base_hard"), solver="osqp")
    assert solution.status == "inaccurate"
    assert solution.margin_bound >= qpsvm.solve(qpsvm.HardMargin(), *case_data("base_hard")).margin
    assert qpsvm.solve(SOFT, *blobs(), solver="osqp").status == "failed"


def test_a_ctrl_c_that_the_solver_swallowed_is_raised(monkeypatch):
    monkeypatch.setitem(quirks.QUIRKS, "OSQP", quirks.Quirks(interrupted=lambda raw: True))
    with pytest.raises(KeyboardInterrupt):
        qpsvm.solve(SOFT, *blobs(), solver="osqp")


def test_no_classifier_no_prediction():
    X, y = case_data("both_labels_hard")
    solution = qpsvm.solve(qpsvm.HardMargin(), X, y)
    assert solution.theta is None
    with pytest.raises(qpsvm.InputError, match="no classifier"):
        solution.predict(X)


def test_rows_of_no_weight_keep_their_numbers():
    X, y = case_data("both_labels_hard")
    weights = np.ones(len(y))
    weights[[1, 30]] = 0
    for solver in ("native", "clarabel"):
        solution = qpsvm.solve(qpsvm.HardMargin(), X, y, sample_weight=weights, solver=solver)
        assert solution.support.tolist() == [11, 12]
        assert solution.points.role[30] == "no weight"


def test_answers_in_the_users_terms():
    X, y = blobs(apart=4)
    frame, labels = pd.DataFrame(X, columns=list("abc")), np.where(y > 0, "yes", "no")
    solution = qpsvm.solve(SOFT, frame, labels, standardize=True)
    assert (solution.predict(frame[["c", "a", "b"]]) == labels).all()
    assert_close(solution.decision_function(X) * y, solution.margins)
    assert_close(solution.points.distance, solution.margins / np.linalg.norm(solution.theta))
    assert_close(
        qpsvm.solve(SOFT, X, labels, positive="no").theta, -qpsvm.solve(SOFT, X, y > 0).theta
    )
    with pytest.raises(qpsvm.InputError, match="'b'"):
        solution.predict(frame[["a", "c"]])
    with pytest.raises(qpsvm.InputError, match="2 columns but the model has 3"):
        solution.predict(X[:, :2])


def test_a_score_of_zero_is_a_mistake():
    solution = qpsvm.solve(SOFT, *case_data("theta_zero_xor"))
    assert (solution.zero_one_risk, solution.hinge_risk, solution.margin) == (1, 1, np.inf)


def test_labels_stay_text_in_a_notebook_and_a_terminal():
    X, y = blobs()
    solution = qpsvm.solve(SOFT, X, np.where(y > 0, "<script>", "\x1b[2J"))
    assert "<script>" not in solution._repr_html_()
    assert "\x1b" not in str(solution)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "osqpp"}, "unknown solver 'osqpp'.*clarabel"),
        ({"tol": 0}, "tol must be a positive"),
        ({"tol": 2}, "below 1"),
        ({"time_limit": -1}, "time_limit must be a positive"),
        ({"solver": "scipy"}, "scipy cannot solve"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(qpsvm.InputError, match=message):
        qpsvm.solve(SOFT, *blobs(), **options)


def test_a_class_is_not_a_formulation():
    with pytest.raises(qpsvm.InputError, match=r"HardMargin\(\), with the brackets"):
        qpsvm.solve(qpsvm.HardMargin, *blobs())


def test_too_much_for_cvxpy_is_refused(monkeypatch):
    with pytest.raises(qpsvm.InputError, match=r"1,000,000 × 1 is past the limit.*native"):
        qpsvm.solve(SOFT, *blobs(1_000_000, 1), solver="osqp", polish=False)
    monkeypatch.setattr(limits, "usable_memory", lambda: 10**8)
    with pytest.raises(qpsvm.InputError, match=r"GB of memory.*native"):
        qpsvm.solve(SOFT, *blobs(20_000, 50), solver="osqp", polish=False)


def test_a_small_solve_loads_nothing_heavy():
    done = python(
        "import qpsvm\n"
        "print(qpsvm.solve(qpsvm.SoftMargin(), [[0], [1], [3]], [0, 1, 1]).status)\n"
        "print({'cvxpy', 'numba', 'pandas', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert done.stdout.split() == ["optimal", "set()"]


def test_a_users_own_formulations_file_gets_a_clear_error(tmp_path):
    (tmp_path / "formulations.py").write_text("")
    assert "formulations.py hides qpsvm's own package" in python("import qpsvm", tmp_path).stderr


def test_every_export_exists_and_is_typed():
    source = Path(qpsvm.__file__).with_suffix(".pyi").read_text(encoding="utf-8")
    for name in qpsvm.__all__:
        assert getattr(qpsvm, name) is not None
        assert f"import {name} as {name}" in source
