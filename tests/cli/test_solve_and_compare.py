import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.support import CASES, CASES_FOLDER, assert_close, blobs, hear_ctrl_c, run

SOFT, HARD = CASES_FOLDER / "base_soft.csv", CASES_FOLDER / "base_hard.csv"


def as_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout, parse_constant=pytest.fail)


def test_the_default_is_the_soft_margin_at_one():
    found = as_json("solve", SOFT, "--points")
    assert (found["status"], found["kkt"]["ok"], len(found["points"])) == ("optimal", True, 40)
    assert_close(found["theta"], CASES["base_soft"]["theta"])


@pytest.mark.parametrize(
    "options",
    [
        ("-f", "hinge"),
        ("-f", "hinge", "--lam", 1 / 40),
        ("--lam", 1 / 40),
        ("-f", "soft-dual", "-C", 2, "--no-half", "--solver", "osqp"),
    ],
)
def test_one_problem_by_many_names(options):
    assert_close(as_json("solve", SOFT, *options)["theta"], CASES["base_soft"]["theta"])


def test_exit_codes():
    assert run("solve", HARD, "-f", "hard", "--points").exit_code == 0
    refuted = run("solve", SOFT, "-f", "hard", "--points")
    assert (refuted.exit_code, "convex hulls" in refuted.stdout) == (1, True)
    assert run("compare", SOFT).exit_code == 0
    assert run("compare", SOFT, "--time-limit", 1e-9).exit_code == 1


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_a_closed_pipe_keeps_the_exit_code_and_says_nothing():
    command = [sys.executable, "-m", "qpsvm", "solve", "breast_cancer", "--points"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_comparison_fits_a_narrow_terminal(monkeypatch):
    wide = run("compare", SOFT, "--solver", "native").stdout
    monkeypatch.setattr("qpsvm.text.screen_width", lambda: 80)
    narrow = run("compare", SOFT, "--solver", "native").stdout
    assert max(map(len, narrow.splitlines())) <= 80 < max(map(len, wide.splitlines()))
    assert max(map(len, wide.splitlines())) <= 100
    assert {"status", "objective", "gap"} <= set(narrow.splitlines()[2].split())


def test_json_has_no_infinity():
    assert as_json("solve", CASES_FOLDER / "theta_zero_xor.csv")["margin"] is None


def test_bundled_data():
    assert as_json("compare")["agree"]
    pair = as_json("solve", "digits", "--classes", 3, 5, "--standardize")
    assert (pair["status"], pair["positive"], len(pair["alpha"])) == ("optimal", 5, 365)
    assert set(pair["support"]) <= set(pair["rows"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("solve", "iris"), "3 classes"),
        (("solve", SOFT, "-C", 0), "C must be a positive number"),
        (("compare", SOFT, "-C", -1), "C must be a positive number"),
        (("solve", SOFT, "--solver", "best"), "unknown solver 'best'"),
        (("solve", SOFT, "-f", "firm"), "unknown formulation 'firm'"),
        (("solve", SOFT, "--label", "z"), "'z'"),
        (("solve", CASES_FOLDER / "one_class.csv"), "only one class"),
        (("solve", "nowhere.csv"), "nowhere.csv"),
        (("solve", "x" * 300), "xxx"),
        (("solve", SOFT, "--index-base", 0), "does not apply to a delimited file"),
        (("solve", "breast_cancer", "--no-header"), "does not apply to a bundled data set"),
        (("bench", "separable:10x2", "--positive", 1), "takes only --standardize"),
        (("check", SOFT, HARD, "--free-bias"), "LIBLINEAR model only"),
    ],
)
def test_bad_input_is_one_line(arguments, message):
    done = run(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGINT to send")
@pytest.mark.parametrize("solver", ["osqp", "clarabel", "scs"])
def test_long_work_shows_progress_and_ctrl_c_stops_it(solver, tmp_path):
    X, y = blobs(60_000, 60)
    np.savez(tmp_path / "long.npz", X=X * np.logspace(-3, 3, 60), y=y)
    command = [sys.executable, "-m", "qpsvm", "compare", tmp_path / "long.npz", "--solver", solver]
    command.append("--no-polish")  # so that the solver is given every row
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, encoding="utf-8", preexec_fn=hear_ctrl_c, **pipes) as process:
        assert any(f"on {solver}" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        complaints = process.communicate(timeout=120)[1]
    assert process.returncode == 130
    assert "Traceback" not in complaints
