import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qpsvm
from qpsvm.atomic import discard_unfinished, replacing
from tests.support import blobs, run


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = blobs(40, 2)
    frame = pd.DataFrame(X, columns=["<i>a</i>", "$b^$"])
    frame.assign(kind=np.where(y > 0, "<script>", "猫")).to_csv("data.csv", index=False)


def page():
    html = Path("page.html").read_text(encoding="utf-8")
    assert not re.search(r'<script|<i>|(src|href)="(?!data:)', html)
    assert "&lt;script&gt;" in html
    assert html.count("<img") == 1
    return html


@pytest.mark.filterwarnings("error::UserWarning")
def test_solve_writes_a_picture_and_a_report_and_still_prints_json():
    result = run("solve", "data.csv", "--plot", "p.PNG", "--report", "page.html", "--json")
    assert json.loads(result.stdout)["status"] == "optimal"
    assert Path("p.PNG").read_bytes().startswith(b"\x89PNG")
    assert "Optimal: every condition holds." in page()
    assert "&lt;i&gt;a&lt;/i&gt;" in page()


def test_a_report_of_no_separator_lists_the_witness():
    assert run("solve", "data.csv", "-f", "hard", "--report", "page.html").exit_code == 1
    assert "The witness" in page()


def test_compare_writes_a_picture_and_a_report():
    options = ("-f", "hard", "-f", "soft", "--solver", "native")
    result = run("compare", "data.csv", *options, "--plot", "p.svg", "--report", "page.html")
    assert result.exit_code == 0
    assert "<svg" in Path("p.svg").read_text(encoding="utf-8")
    assert "They agree" in page()
    assert page().count("<details>") == 2


def test_tune_keeps_the_chosen_model_and_draws_its_curve():
    result = run("tune", "data.csv", "-C", "0.1,1", "--save", "model", "--plot", "p.pdf", "--json")
    assert qpsvm.load("model").theta.tolist() == json.loads(result.stdout)["solution"]["theta"]
    assert Path("p.pdf").read_bytes().startswith(b"%PDF")
    qpsvm.tune(*blobs(), Cs=[3]).save("model")
    assert qpsvm.load("model").formulation == qpsvm.SoftMargin(3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("solve", "--plot", "p.txt"), "end its name with .png"),
        (("solve", "--plot", "p.png", "--save", "p.png"), "also another output"),
        (("compare", "--report", "no/page.html"), "there is no folder no"),
        (("tune", "--plot", "curve"), "end its name with .png"),
        (("tune", "--save", "."), "it is a folder"),
        (("bench", "data.csv", "--csv", "./data.csv"), "also an input"),
        (("bench", "--store", "rows", "--csv", "rows"), "also another output"),
        (("solve", "--save", "x" * 300), "cannot write"),
    ],
)
def test_a_bad_destination_is_refused_before_the_data_is_read(arguments, message):
    result = run(*arguments, "absent.csv")
    assert result.exit_code == 2
    assert message in result.stderr
    assert [each.name for each in Path().iterdir()] == ["data.csv"]


def test_a_file_that_is_replaced_keeps_its_permissions():
    Path("model").touch(0o600)
    before = Path("model").stat().st_mode
    assert run("solve", "data.csv", "--save", "model").exit_code == 0
    assert Path("model").stat().st_mode == before


def test_an_abrupt_exit_can_discard_what_is_half_written():
    with pytest.raises(qpsvm.InputError), replacing("model") as scratch:  # noqa: PT012
        discard_unfinished()
        assert not scratch.exists()


def test_a_read_only_file_is_left_alone():
    Path("model").touch(0o444)
    result = run("solve", "data.csv", "--save", "model")
    assert (result.exit_code, Path("model").read_bytes()) == (2, b"")
    assert "read-only" in result.stderr
