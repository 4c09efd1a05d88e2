import json
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import sparse

import qpsvm
from qpsvm.certify.exact import solution as exact_module
from tests.support import CASES, SOLVABLE, blobs, case_data, case_formulations, run

X, y = [[0, 0], [1, 0], [2, 2], [3, 1], [1, 2]], [-1, -1, -1, 1, 1]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, np.float32])
def test_numbers_are_read_as_they_print(form):
    exact = qpsvm.solve(qpsvm.HardMargin(), form([[0.1], [0.4], [0.7]]), [-1, 1, 1]).exact()
    assert (list(exact.theta), exact.theta0) == ([F(20, 3)], F(-5, 3))
    assert list(exact.alpha) == [F(200, 9), F(200, 9), 0]
    assert (exact.objective, exact.gap) == (F(200, 9), 0)


def test_fractions_are_read_as_themselves():
    exact = qpsvm.solve(qpsvm.SoftMargin(F(1, 3)), X, y).exact()
    assert (exact.objective, exact.theta0_interval) == (F(11, 9), (F(-4, 3), -1))
    assert qpsvm.solve(qpsvm.RegularizedHinge(F(3, 5)), X, y).exact().objective == F(11, 15)
    thirds = qpsvm.solve(qpsvm.HardMargin(), [[F(1, 3)], [F(2, 3)]], [-1, 1]).exact()
    assert (thirds.theta[0], thirds.theta0) == (6, -3)


@pytest.mark.parametrize("name", SOLVABLE)
def test_the_hard_cases(name):
    rows, labels = case_data(name)
    for formulation in case_formulations(name)[:2]:
        exact = qpsvm.solve(formulation, rows, labels).exact()
        if CASES[name]["status"] == "infeasible":
            decimals = np.vectorize(lambda value: F(str(value)))(rows)
            assert not ((exact.witness * labels.astype(int)) @ decimals).any()
        else:
            assert exact.gap == 0
            assert float(exact.objective) == pytest.approx(CASES[name]["objective"], rel=1e-6)


@pytest.mark.parametrize(
    "member",
    [
        qpsvm.SquaredHinge(0.3),
        qpsvm.HuberSVM(2, F(1, 3)),
        qpsvm.PinballSVM(2, F(1, 3)),
        qpsvm.LeastSquaresSVM(0.7).dual(),
        qpsvm.NuSVM(0.6),
        qpsvm.L1SVM(0.5),
        qpsvm.ElasticNetSVM(0.5),
        qpsvm.SoftMarginDual(0.1, kernel=qpsvm.Polynomial(2, 0.5)),
        qpsvm.SoftMarginDual(0.1, kernel=qpsvm.Polynomial(9, 0.1)),
    ],
    ids=repr,
)
def test_members_on_data_full_of_ties(member):
    rows, labels = blobs(90, 4)
    solution = qpsvm.solve(member, rows.round(), labels, sample_weight=np.arange(90) % 3)
    exact = solution.exact()
    assert exact.gap == 0
    assert exact.alpha @ labels.astype(int) == 0
    assert float(exact.objective) == pytest.approx(solution.objective, rel=1e-8)


def test_refusals(monkeypatch, tmp_path):
    with pytest.raises(qpsvm.InputError, match="no answer in fractions"):
        qpsvm.solve(qpsvm.SoftMargin(kernel="rbf"), X, y).exact()
    (solution := qpsvm.solve(qpsvm.SoftMargin(), *blobs())).save(tmp_path / "model")
    with pytest.raises(qpsvm.InputError, match="no training rows"):
        qpsvm.load(tmp_path / "model").exact()
    monkeypatch.setattr(exact_module, "MOST_UNKNOWNS", 1)
    with pytest.raises(qpsvm.InputError, match="unknowns, past the limit"):
        solution.exact()


def test_the_command_takes_and_gives_fractions(tmp_path):
    data, answer = tmp_path / "data.csv", tmp_path / "answer.csv"
    np.savetxt(data, np.column_stack([X, y]), "%d", ",", header="a,b,label", comments="")
    assert "[1/3, 1/3]" in run("solve", data, "-C", "1/3", "--exact").stdout
    printed = json.loads(run("solve", data, "-f", "hinge", "-C", "1/3", "--exact", "--json").stdout)
    assert printed["exact"]["objective"] == "11/15"
    for header in ("theta1,theta2,theta0\n", ""):
        for theta0, code in (("-4/3", 0), ("-5/3", 1)):
            answer.write_text(f"{header}1/3,1/3,{theta0}\n")
            assert run("check", data, answer, "-C", "1/3").exit_code == code
    assert run("solve", data, "-C", "1/0").exit_code == 2
