import json

import pytest

from tests.support import CASES_FOLDER, run

DATA = CASES_FOLDER / "base_soft.csv"
MINE = """
import cvxpy as cp
import qpsvm

class Elastic(qpsvm.Custom):
    mix: float
    C: float = 5.0

    def build(self, m):
        size = self.mix * cp.norm1(m.theta) + cp.sum_squares(m.theta)
        return size + self.C * m.weights @ cp.pos(1 - m.margins), {"cap": m.theta <= 0.5}

rising = qpsvm.SoftMargin(C=3).subject_to(rising=lambda m: m.theta >= 0)
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "broken.py").write_text("1 / 0")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("options", "built"),
    [
        ("-f l1 -C 2", "L1SVM(C=2.0)"),
        ("-f squared-hinge --no-offset", "SquaredHinge(C=1.0, offset=False)"),
        ("-f nu --set nu=0.7", "NuSVM(nu=0.7)"),
        ("-f mine.py:Elastic --set mix=0.5", "Elastic(mix=0.5, C=5.0)"),
        ("-f mine.py:Elastic --set mix=1 -C 2", "Elastic(mix=1, C=2.0)"),
        ("-f mine.py:rising", "SoftMargin(C=3.0).subject_to(rising)"),
        ("-f mine.py:rising -C 2", "SoftMargin(C=2.0).subject_to(rising)"),
    ],
)
def test_the_command_builds_what_is_named(options, built):
    result = run("solve", DATA, *options.split(), "--json")
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["formulation"]) == (0, built)
    assert set(printed["multipliers"]) & {"margin", "cap"}


def test_a_setting_goes_to_the_formulations_that_have_it():
    options = "-f soft -f mine.py:Elastic --set mix=0.5 --solver clarabel"
    result = run("compare", DATA, *options.split())
    assert result.exit_code == 0
    assert "Elastic(mix=0.5" in result.stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-f l3", "FILE.py:Name"),
        ("-f absent.py:A", "no such file"),
        ("-f mine.txt:A", "expected FILE.py:NAME"),
        ("-f mine.py:Absent", "nothing named 'Absent'"),
        ("-f mine.py:cp", "no formulation"),
        ("-f broken.py:A", "ZeroDivisionError"),
        ("-f mine.py:Elastic", "--set mix=VALUE"),
        ("-f nu --set mu=0.3", "no such parameter"),
        ("-f nu --set nu", "NAME=VALUE"),
        ("-f nu --set nu=many", "positive number"),
        ("-f l1 --no-half", "one convention"),
        ("-f hard -C 5", "-C has no effect on hard"),
        ("-f nu --lam 5", "--lam has no effect on nu"),
        ("-f mine.py:Elastic --set mix=1 --lam 5", "--lam has no effect"),
        ("-C 5 --lam 5", "not both"),
        ("-f hinge -C 0", "ignores the data"),
        ("-f hinge -C 5 --lam 5", "not both"),
        ("-f hinge --lam 5 --no-half", "--no-half has no effect"),
        ("--set offset=no", "an option of its own, --no-offset"),
    ],
)
def test_bad_names_and_settings(options, cause):
    result = run("solve", DATA, *options.split())
    assert result.exit_code == 2
    assert cause in result.stderr


def test_C_and_lam_together_go_each_to_its_own_formulation():
    options = "-f hard -f soft -f hinge -C 2 --lam 3 --solver native --json"
    table = json.loads(run("compare", DATA, *options.split()).stdout)["table"]
    built = [row["formulation"] for row in table]
    assert built == ["HardMargin()", "SoftMargin(C=2.0)", "RegularizedHinge(lam=3.0)"]
