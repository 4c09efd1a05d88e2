import json

import pytest

import qpsvm
from qpsvm.io.readers.read import read_dataset
from tests.support import run

IRIS = ("tune", "iris", "--positive", "virginica")


def test_gives_what_the_function_gives():
    flags = ("--folds", 3, "--seed", 4, "--test-size", 0.3, "--standardize", "--json")
    result = run(*IRIS, "-C", "0.1,1", "-C", 10, *flags)
    data = read_dataset("iris", positive="virginica")
    expected = qpsvm.tune(data, Cs=[0.1, 1, 10], folds=3, seed=4, test_size=0.3, standardize=True)
    found = json.loads(result.stdout)
    assert result.exit_code == 0
    assert (found["C"], found["test_error"]) == (expected.C, expected.test_error)
    assert found["solution"]["theta"] == pytest.approx(expected.solution.theta)
    assert found["test_rows"] == expected.split.test.tolist()
    assert len(found["table"]) == 3


def test_lam_implies_the_hinge_form():
    result = run(*IRIS, "--lam", "0.1,0.01", "--no-offset")
    assert "90 training, 30 validation, 30 test rows" in result.stdout
    assert "RegularizedHinge(lam=0." in result.stdout
    assert "offset=False" in result.stdout


def test_exits_1_when_solves_are_not_verified():
    result = run(*IRIS, "--time-limit", 1e-9)
    assert result.exit_code == 1
    assert "not verified" in result.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [(("-C", "1,x"), "'x'"), (("-f", "hard"), "no C to vary"), (("--folds", 99), "too few rows")],
)
def test_bad_input_exits_2(flags, words):
    result = run(*IRIS, *flags)
    assert result.exit_code == 2
    assert words in result.stderr


def test_groups_stay_together_and_are_no_feature(tmp_path):
    lines = [f"{t % 7 + t % 2},p{t // 6},{t % 2}" for t in range(60)]
    file = tmp_path / "visits.csv"
    file.write_text("\n".join(["dose,patient,ill", *lines]))
    found = json.loads(run("tune", file, "--groups", "patient", "--json").stdout)
    assert found["solution"]["feature_names"] == ["dose"]
    assert len(found["test_rows"]) == 6 * len({row // 6 for row in found["test_rows"]}) == 12
    file.write_text("\n".join(["dose,patient,ill", *lines, "1,,0"]))
    assert "missing at line 62" in run("tune", file, "--groups", "patient").stderr
