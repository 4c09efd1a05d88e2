import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qpsvm
from qpsvm.bench.row import Outcome, Row
from tests.support import blobs


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


def test_a_section_is_replaced_and_the_rest_kept(script, tmp_path):
    write_section, page = script("sections").write_section, tmp_path / "page.md"
    page.write_text("above\n<!-- a:start -->\nold\n<!-- a:end -->\nbelow\n")
    write_section("a", r"new \1", page)
    write_section("b", "more", page)
    assert page.read_text() == (
        "above\n<!-- a:start -->\nnew \\1\n<!-- a:end -->\nbelow\n"
        "\n<!-- b:start -->\nmore\n<!-- b:end -->\n"
    )
    page.write_text("<!-- a:start -->\nprose that must not be lost")
    with pytest.raises(qpsvm.InputError, match="a:end"):
        write_section("a", "new", page)


def test_the_table_shows_losses_and_charges_no_peer_the_limit(script):
    def result(*rows):
        shared = {"n": 9, "d": 2, "formulation": "1 soft", "accuracy": 1e-6, "time_limit": 3.0}
        shared |= {"threads": 1, "host": "", "cell": ""}
        made = (
            Row(data=data, solver=solver, outcome=Outcome(outcome), seconds=seconds, **shared)
            for data, solver, outcome, seconds in rows
        )
        return qpsvm.Benchmark(tuple(made), (), 0)

    tables = script("race_tables")
    ours = result(*((data, "native", "solved", 0.5) for data in ("won", "lost", "hard")))
    peers = result(
        ("won", "a", "solved", 2.5),
        ("won", "b", "solved", 1.0),
        ("lost", "a", "solved", 1 / 3),
        ("lost", "b", "outrun", 3.0),
        ("hard", "a", "limit", 3.0),
        ("hard", "b", "crashed", 3.0),
    )
    run = tables.heats("A", peers, ours, ours, [], ["won"])
    assert "| A | 2 | 1.2× | 0.67× | 1 | 2× | 1.2× | 1 |" in tables.summary(run)
    assert "| A | lost at 1 | a | 333 ms | 500 ms | 0.67× |" in tables.summary(run)


def test_a_race_on_a_folder_writes_its_page_and_rows(script, tmp_path, monkeypatch):
    races = script("races")
    monkeypatch.setitem(
        races.RACES, "squared", replace(races.RACES["squared"], peers=("liblinear",))
    )
    (folder := tmp_path / "data").mkdir()
    X, y = blobs(30)
    np.savez(folder / "offcentre.npz", X=X + 3, y=y)
    files = [f"--store={tmp_path / 'rows'}", f"--page={tmp_path / 'page.md'}"]
    races.main([str(folder), "--race=squared", "--only=offcentre", *files])
    assert "| Squared hinge | 2 |" in (tmp_path / "page.md").read_text()
    rows = pd.read_csv(tmp_path / "figures/races.csv")
    assert rows.data.tolist() == ["offcentre", "offcentre, std"]
    assert (rows.speedup > 0).all()


def test_each_peer_solves_what_it_can_pose():
    X, y = blobs(40)
    formulations = [qpsvm.SoftMargin(), qpsvm.NuSVM(0.6), qpsvm.SquaredHinge(offset=False)]
    peers = ["libsvm-gram", "piqp-gram", "liblinear-primal", "liblinear-bias"]
    rows = qpsvm.benchmark((X, y), formulations, peers, accuracy=1e-3, repeats=1).rows
    solved = [(row.solver, row.formulation[:2]) for row in rows if row.outcome == "solved"]
    assert solved == [
        *(("libsvm-gram", "So"), ("libsvm-gram", "Nu"), ("piqp-gram", "So")),
        *(("liblinear-primal", "Sq"), ("liblinear-bias", "So"), ("liblinear-bias", "Sq")),
    ]
