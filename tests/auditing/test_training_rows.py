"""An audit that cannot see what a model was fitted on cannot tell."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC, LinearSVC

import qpsvm
from tests.support import blobs

X, y = blobs(90)
WEIGHTS = np.arange(90) % 3 + 0.5


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("seed", "verdict", "last"),
    [
        (0, "optimal", LinearSVC(tol=1e-11)),
        (0, "optimal", SVC(kernel="linear", tol=1e-9)),
        (None, "cannot tell", LinearSVC(tol=1e-11)),
    ],
)
def test_a_step_that_fits_on_other_rows(seed, verdict, last):
    codes = X.round().astype(int)
    model = make_pipeline(TargetEncoder(random_state=seed), last).fit(codes, y)
    assert qpsvm.audit(model, codes, y, tol=1e-6).verdict == verdict


def test_an_ordinary_pipeline_is_still_judged():
    model = make_pipeline(StandardScaler(), LinearSVC(tol=0.5)).fit(X, y)
    assert qpsvm.audit(model, X, y).verdict == "not optimal"


@pytest.mark.parametrize("model", [SVC(tol=1e-9), qpsvm.SVMClassifier()])
def test_forgotten_weights_show_in_alpha(model):
    model.fit(X, y, sample_weight=WEIGHTS)
    assert qpsvm.audit(model, X, y, tol=1e-6).verdict == "cannot tell"
    assert qpsvm.audit(model, X, y, tol=1e-6, sample_weight=WEIGHTS).ok


def test_a_saved_model_knows_its_rows_and_weights(tmp_path):
    qpsvm.solve(qpsvm.SoftMargin(), X, y, sample_weight=WEIGHTS).save(tmp_path / "model")
    model = qpsvm.load(tmp_path / "model")
    assert qpsvm.audit(model, X, y).ok
    for rows, labels in ((X[::-1], y[::-1]), (X.round(3), y)):
        verdict = qpsvm.audit(model, rows, labels)
        assert (verdict.verdict, verdict.excess) == ("cannot tell", None)
        assert "not the rows" in str(verdict)


def test_a_version_1_model_may_have_had_weights():
    model, iris = qpsvm.load(Path(__file__).parents[1] / "io/models/version-1.qpsvm"), load_iris()
    rows, labels = iris.data[50:], iris.target_names[iris.target[50:]]
    assert qpsvm.audit(model, rows, labels).ok
    assert qpsvm.audit(model, rows * 1.1, labels).verdict == "cannot tell"
