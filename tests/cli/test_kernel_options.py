import json

import pytest

from tests.support import run

IRIS = ("iris", "--positive", "versicolor")


def test_a_kernel_turns_a_margin_into_its_dual():
    options = ("--kernel", "poly", "--degree", 2, "--gamma", 0.5, "--coef0", 3)
    found = json.loads(run("solve", *IRIS, *options, "--json").stdout)
    kernel = "Polynomial(degree=2, gamma=0.5, coef0=3.0)"
    assert found["formulation"] == f"SoftMarginDual(C=1.0, kernel={kernel})"
    assert (found["status"], found["theta"]) == ("optimal", None)


def test_compare_with_a_kernel_takes_the_two_duals():
    result = run("compare", *IRIS, "--kernel", "rbf", "--gamma", 1, "--solver", "native", "--json")
    assert result.exit_code == 0
    assert [row["name"] for row in json.loads(result.stdout)["table"]] == ["hard-dual", "soft-dual"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--gamma", 1), "--gamma needs --kernel"),
        (("--kernel", "rbf", "--degree", 2), "--degree needs --kernel poly"),
        (("--kernel", "rbf", "--gamma", "wide"), "gamma must be a positive number"),
        (("--kernel", "rbf", "-f", "l1"), "l1 takes no kernel"),
        (("--kernel", "precomputed"), "150 × 4"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, words):
    result = run("solve", *IRIS, *options)
    assert result.exit_code == 2
    assert words in result.stderr
