"""Every option is used or refused, and no output harms an input or the JSON."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import qpsvm
from tests.support import run

IRIS = ("iris", "--positive", "setosa")
CODE = "import os, qpsvm\nprint('banner'); os.write(1, b'more')\nclass M(qpsvm.L1SVM): pass\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "twice",
    [
        "-C 1 -C 2",
        "-f hard --formulation soft",
        "--offset --no-offset",
        "-f nu --set nu=0.1 --set nu=0.2",
        "--class-weight setosa=2 --class-weight setosa=3",
        "--class-weight setosa=2 --balanced",
    ],
)
def test_an_option_given_twice_is_refused(twice):
    assert run("solve", *IRIS, *twice.split()).exit_code == 2


def test_check_takes_only_options_that_fit_a_saved_model():
    weighted = ("--class-weight", "setosa=1/100", "--drop", "1")
    assert run("solve", *IRIS, *weighted, "--save", "model").exit_code == 0
    assert qpsvm.load("model").data.weights[[0, -1]].tolist() == [0.01, 1]
    assert run("check", *IRIS, "model", *weighted).exit_code == 0
    others = ["--standardize", "--positive virginica", "--classes setosa virginica", "--drop 3"]
    for other in [*others, "--one-hot 2", "--label 2", "--keep 1"]:
        result = run("check", "iris", "model", *other.split())
        assert (result.exit_code, other.split()[0] in result.stderr) == (2, True)


def test_code_is_never_overwritten():
    Path("mine.py").write_text(CODE)
    Path("link").symlink_to("mine.py")
    for target in ("mine.py", "link"):
        assert run("solve", *IRIS, "-f", "mine.py:M", "--save", target).exit_code == 2
    assert Path("mine.py").read_text() == CODE


def test_what_other_code_prints_stays_out_of_the_json():
    Path("mine.py").write_text(CODE)
    command = [sys.executable, "-m", "qpsvm", "solve", *IRIS, "-f", "mine.py:M", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout)["label_name"] == "species"
    assert "banner" in result.stderr


def test_predictions_carry_ids_as_written_and_count_a_zero_score_as_training_does():
    Path("a.csv").write_text("id,x,y\n007,-1,a\n=08,1,b\n09,?,b\n10,0,a\n11,0,b\n")
    result = run(
        "solve", "a.csv", "--missing", "drop-rows", "--no-offset", "--save", "model", "--json"
    )
    found = run("predict", "model", "a.csv", "--id", "id", "-o", "out.csv", "--json")
    assert pd.read_csv("out.csv", dtype=str).id.tolist() == ["007", "'=08", "10", "11"]
    assert json.loads(found.stdout)["scores"][2:] == [0, 0]
    assert json.loads(found.stdout)["accuracy"] == 0.5 == json.loads(result.stdout)["zero_one_risk"]
