import csv
import json
import math
from contextlib import closing

import pandas as pd
import pytest

from qpsvm.bench.store import Store
from qpsvm.display.bench_plots import performance_ratios
from tests.support import run

MINE = """
import qpsvm
from beside_mine import CLAIM

def solve(X, y, C):
    print("chatter")
    found = qpsvm.solve(qpsvm.SoftMargin(C), X, y)
    return {"theta": found.theta, "theta0": found.theta0, "status": CLAIM}
"""


def test_the_command_writes_json_csv_and_a_page(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    name = r"=1+<b>$\x$.py"
    (tmp_path / name).write_text(MINE)
    (tmp_path / "beside_mine.py").write_text("CLAIM = 'optimal'")
    grid = "overlapping:30,60x3 -C 1 -C 5 --accuracy defaults --accuracy 1e-9 --solver native"
    outputs = "--json --csv rows.csv --html page.html"
    result = run("bench", *grid.split(), "--solver", f"{name}:solve", *outputs.split())
    assert result.exit_code == 0
    assert "chatter" not in capfd.readouterr().out
    table = json.loads(result.stdout)["table"]
    assert len(table) == 16
    assert {(row["outcome"], row["n"]) for row in table} == {("solved", 30), ("solved", 60)}
    assert {row["accuracy"] for row in table} == {None, 1e-9}

    with (tmp_path / "rows.csv").open() as file:
        written = list(csv.DictReader(file))
    assert [float(row["seconds"]) for row in written] == [row["seconds"] for row in table]
    assert {row["solver"] for row in written} == {"native", f"'{name}:solve"}

    page = (tmp_path / "page.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 4
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    assert "numpy" in page

    # A finished run leaves no row behind to be taken for a new measurement.
    with closing(Store(tmp_path / "qpsvm" / "unfinished-benchmarks.sqlite")) as store:
        assert not any(store.get(row["cell"]) for row in table)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("round:10x2", "no generator"),
        ("separable:10x2 --accuracy fine", "--accuracy"),
        ("separable:10x2 --html missing/page.html", "cannot write"),
        ("separable:10x2 --solver native -C 0", "C must be"),
    ],
)
def test_bad_input_exits_with_2(arguments, complaint, tmp_path):
    result = run("bench", *arguments.split(), "--store", tmp_path / "rows")
    assert result.exit_code == 2
    assert complaint in result.stderr


def test_a_profile_gives_no_credit_for_a_fast_wrong_answer():
    rows = [("p", "a", "solved", 2.0), ("p", "b", "solved", 6.0), ("p", "c", "missed", 0.1)]
    rows += [("q", "a", "limit", 9.0)]
    table = pd.DataFrame(rows, columns=["data", "solver", "outcome", "seconds"])
    ratios = performance_ratios(table.assign(formulation="soft"))
    assert ratios.to_numpy().tolist() == [[1, 3, math.inf], [math.inf] * 3]
