import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import qpsvm
from tests.support import blobs, run


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    """Three classes, also written to data.csv in the working folder."""
    monkeypatch.chdir(tmp_path)
    X, y = blobs(90, apart=1.5)
    table = pd.DataFrame(X * [1, 10, 100], columns=["a", "b", "c"])
    table["kind"] = np.where(y > 0, "=up", np.where(np.arange(90) % 4, "down", "low"))
    table.to_csv("data.csv", index=False)
    return table


def trained(*options):
    result = run("solve", "data.csv", "--standardize", "--save", "model", "--json", *options)
    assert result.exit_code == 0
    return json.loads(result.stdout)


def predicted(file, *options):
    result = run("predict", "model", file, "--json", *options)
    assert result.exit_code == 0
    return json.loads(result.stdout), result.stderr


def test_columns_are_matched_by_name(frame):
    solved = trained("--positive", "=up")
    frame.assign(extra=1)[["kind", "c", "extra", "a", "b"]].to_csv("new.csv", index=False)
    found, notes = predicted("new.csv")
    assert found == predicted("data.csv")[0]
    assert found["scored"] == 90
    assert found["accuracy"] == pytest.approx(1 - solved["zero_one_risk"])
    assert set(found["predictions"]) == {"=up", "not =up"}
    assert "'extra'" in notes


def test_rows_outside_the_pair_are_predicted_and_not_scored(frame):
    solved = trained("--classes", "down", "=up")
    found, notes = predicted("data.csv")
    assert len(found["predictions"]) == 90
    assert found["scored"] == (frame.kind != "low").sum()
    assert found["accuracy"] == pytest.approx(1 - solved["zero_one_risk"])
    assert "23 rows are predicted but not scored: they are 'low'" in notes


def test_labels_are_optional(frame):
    trained("--positive", "=up")
    frame.drop(columns="kind").to_csv("new.csv", index=False)
    assert predicted("new.csv")[0]["accuracy"] is None
    lines = run("predict", "model", "new.csv").stdout.splitlines()
    assert lines[0].split() == ["row", "prediction", "score"]
    assert len(lines) == 94


@pytest.mark.parametrize(
    ("pair", "written"),
    [(("-1", "+1"), (-1, 1)), (("No", "Yes"), ("no", "yes")), ((False, True), (0, 1))],
)
def test_a_model_from_python_knows_its_labels_in_a_file(frame, pair, written):
    X, up = frame[["a", "b", "c"]], frame.kind == "=up"
    solution = qpsvm.solve(qpsvm.SoftMargin(), X, up.map({False: pair[0], True: pair[1]}))
    solution.save("model")
    X.assign(kind=np.where(up, written[1], written[0])).to_csv("new.csv", index=False)
    assert predicted("new.csv")[0]["accuracy"] == pytest.approx(1 - solution.zero_one_risk)


def test_predictions_are_written_with_no_formulas():
    trained("--positive", "=up")
    result = run("predict", "model", "data.csv", "-o", "out.csv")
    written = pd.read_csv("out.csv", converters={"score": float})
    assert "accuracy" in result.stdout
    assert len(result.stdout.splitlines()) == 7
    assert set(written.prediction) == {"'=up", "not =up"}
    assert set(written.label) == {"'=up", "down", "low"}
    assert written.score.tolist() == predicted("data.csv")[0]["scores"]


def test_bad_input_is_named(frame):
    trained("--positive", "=up")
    frame.drop(columns="b").to_csv("new.csv", index=False)
    for arguments, message in [
        (("model", "new.csv"), "lacks columns that the model needs: 'b'"),
        (("data.csv", "model"), "not a qpsvm model"),
        (("absent", "data.csv"), "absent: it cannot be read"),
        (("model", "data.csv", "-o", "data.csv"), "it is also an input"),
    ]:
        result = run("predict", *arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr


@pytest.mark.parametrize(("path", "message"), [("no/model", "no folder no"), (".", "a folder")])
def test_the_destination_is_checked_before_the_data_is_read(path, message):
    result = run("solve", "absent.csv", "--save", path)
    assert result.exit_code == 2
    assert message in result.stderr


def test_no_classifier_means_no_file(tmp_path):
    result = run("solve", "data.csv", "--positive", "low", "-f", "hard", "--save", "model")
    assert result.exit_code == 1
    assert "model was not written" in result.stderr
    assert not (tmp_path / "model").exists()


def test_an_unverified_model_says_so():
    qpsvm.solve(qpsvm.SoftMargin(), *blobs(), solver="native", time_limit=1e-9).save("model")
    result = run("predict", "model", "data.csv")
    assert result.exit_code == 1
    assert "not a verified optimum" in result.stderr


@pytest.mark.parametrize("options", [(), ("--standardize",), ("--kernel", "rbf")])
def test_missing_cells_get_the_training_means(frame, options):
    frame.loc[::7, "b"] = np.nan
    frame.to_csv("data.csv", index=False)
    run("solve", "data.csv", "--positive", "=up", "--missing", "mean", "--save", "model", *options)
    qpsvm.load("model").save("model")
    new = pd.DataFrame({"a": [np.nan, 50.0], "b": np.nan, "c": 1.0})
    new.to_csv("new.csv", index=False)
    found, notes = predicted("new.csv", "--missing", "mean")
    filled = new.fillna(frame[["a", "b"]].mean())
    assert found["scores"] == pytest.approx(qpsvm.load("model").decision_function(filled))
    assert "its mean in the training rows" in notes
    assert predicted("new.csv")[0] == found
    assert "line 2, column 'a'" in run("predict", "model", "new.csv", "--missing", "error").stderr


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_libsvm_index_that_training_never_had_counts_as_zero_there(kernel, classes):
    X, y = blobs(60, 4)[0], np.arange(60) % classes
    X[:45, 3] = 0
    dump_svmlight_file(X[:40, :3], y[:40], "train.txt", zero_based=False)
    dump_svmlight_file(X[40:], y[40:], "new.txt", zero_based=False)
    several = ("--multiclass", "ovr") * (classes > 2)
    run("solve", "train.txt", "--kernel", kernel, "--gamma", 0.5, "--save", "model", *several)
    formulation = qpsvm.SoftMargin(kernel=kernel).with_params(gamma=0.5)
    wide = qpsvm.solve(formulation, X[:40], y[:40], multiclass="ovr" if several else None)
    scores = wide.decision_function(X[40:]).reshape(20, -1).max(axis=1)
    found = json.loads(run("predict", "model", "new.txt", "--json").stdout)
    np.testing.assert_allclose(found["scores"], scores, atol=1e-5)
