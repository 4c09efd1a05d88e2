import importlib
from pathlib import Path

import numpy as np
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


def test_the_table_marks_losses_and_time_outs(script):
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
    section = tables.race_section("A", "", tables.Results(ours, peers, peers, ["won"], 0.25))
    assert "| all | lost, C = 1 | 3 | 2× | **0.667× loss** | 1 | 1 | 1.15× |" in section
    assert "| sparse text (won) | won, C = 1 | 1 | 2× | 2× | 0 | 0 |" in section
    assert "| > 3 | – | > 6× |" in section


def test_a_race_on_a_folder_writes_its_section(script, tmp_path, monkeypatch):
    races = script("races")
    monkeypatch.setattr(races, "SYNTHETIC", ())
    monkeypatch.setattr(races, "COSTS", (1.0,))
    (folder := tmp_path / "data").mkdir()
    X, y = blobs(30)
    np.savez(folder / "unit.npz", X=X / np.abs(X).max(), y=y)
    np.savez(folder / "offcentre.npz", X=X + 3, y=y)
    page = tmp_path / "page.md"
    races.main([str(folder), "--race=B", f"--store={tmp_path / 'rows'}", f"--page={page}"])
    lines = [line for line in page.read_text().splitlines() if "| 30 × 4 |" in line]
    assert [line.split(" | ")[0] for line in lines] == ["| offcentre", "| offcentre, std", "| unit"]
    assert not any("none" in line or "loss:" in line for line in lines)
