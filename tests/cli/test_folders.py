import json
import os
import signal
from pathlib import Path

import dask.array as da
import distributed
import numpy as np
import pandas as pd
import pytest

import qpsvm
from qpsvm.data import survey
from qpsvm.solvers.chunked import passes
from tests.support import assert_close, blobs, run, two_workers

X, Y = blobs(9000)
FRAME = pd.DataFrame(X, columns=list("abc")).assign(kind=np.where(Y > 0, "yes", "no"))
FRAME.insert(0, "id", np.arange(len(Y)) + 100)
BEST = qpsvm.solve(qpsvm.SoftMargin(), X, Y)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(survey, "SAMPLE_CELLS", 8000)
    monkeypatch.setattr(passes, "BAND_CELLS", 8000)
    write(FRAME)


def write(frame):
    Path("rows").mkdir(exist_ok=True)
    for place, rows in enumerate([slice(0), slice(4000), slice(4000, 4001), slice(4001, None)]):
        frame[rows].to_parquet(f"rows/part-{place}.parquet", index=False)


def as_json(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_solve_check_and_predict():
    found = as_json("solve", "rows", "--save", "model")
    assert_close(found["theta"], BEST.theta)
    assert (found["feature_names"], found["alpha"]) == (list("abc"), None)
    assert as_json("check", "rows", "model")["ok"]
    np.savetxt("answer.csv", [[*BEST.theta * 1.01, BEST.theta0]], delimiter=",")
    assert "not optimal" in run("check", "rows", "answer.csv").stdout
    summary = as_json("predict", "model", "rows", "--id", "id", "-o", "out.csv")
    assert summary["accuracy"] == pytest.approx(1 - BEST.zero_one_risk)
    written = pd.read_csv("out.csv")
    assert (written.row + 100).tolist() == written.id.tolist() == FRAME.id.tolist()
    np.testing.assert_allclose(written.score, BEST.decision_function(X), atol=1e-9)
    assert "9,000" in run("predict", "model", "rows").stdout


def test_folders_named_for_the_classes():
    FRAME.to_parquet("by_kind", partition_cols=["kind"], index=False)
    assert_close(as_json("solve", "by_kind")["theta"], BEST.theta)


def test_a_missing_cell_is_named_or_its_row_is_counted():
    write(FRAME.assign(b=FRAME.b.where(FRAME.id != 5100)))
    assert "in chunk 3: a value is missing at row 1000, column 'b'" in run("solve", "rows").stderr
    assert "1 of 9,000 rows left out" in run("solve", "rows", "--missing", "drop-rows").stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("solve rows --kernel rbf", "with no kernel"),
        ("solve rows --points", "in one file"),
        ("solve rows --missing mean", "use drop-rows"),
        ("solve rows --save rows/part-1.parquet", "among the files"),
        ("solve iris --scheduler unused://", "for a folder"),
        ("solve empty", "no Parquet files"),
        ("solve broken", "damaged"),
        ("tune rows", "in memory"),
        ("compare rows", "in memory"),
        ("export rows -o out.npz", "in memory"),
        ("explain rows", "in memory"),
        ("bench rows --store rows.sqlite", "in memory"),
    ],
)
def test_refusals(arguments, said):
    for name in ("empty", "broken"):
        Path(name).mkdir()
    Path("broken/a.parquet").write_text("no")
    result = run(*arguments.split())
    assert (result.exit_code, said in result.stderr) == (2, True), result.stderr


def test_a_cluster_that_loses_a_worker_midway(tmp_path):
    def fatal_on_the_second_pass(block, block_id=None):
        marks = tmp_path / f"read-{block_id[0]}"
        marks.write_text(marks.read_text() + "|" if marks.exists() else "|")
        if block_id[0] == 3 and marks.read_text() == "||":
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    rows = da.from_array(X, chunks=(1500, 3)).map_blocks(fatal_on_the_second_pass, meta=X[:0])
    with two_workers(tmp_path) as cluster:
        before = {nanny.pid for nanny in cluster.workers.values()}
        with distributed.Client(cluster):
            found = qpsvm.solve(qpsvm.SoftMargin(), rows, Y)
            assert (found.predict(rows).compute() == BEST.predict(X)).all()
            np.testing.assert_allclose(found.alpha.compute(), BEST.alpha, atol=1e-6)
        assert len(before - {nanny.pid for nanny in cluster.workers.values()}) == 1
        assert found.status == "optimal"
        address = ("--scheduler", cluster.scheduler_address)
        assert_close(as_json("solve", "rows", "--save", "model", *address)["theta"], BEST.theta)
        assert as_json("predict", "model", "rows", *address)["scored"] == 9000
