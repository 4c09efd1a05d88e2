"""Any setting, any score, and groups, against scikit-learn."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.metrics import confusion_matrix, f1_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.svm import SVC, NuSVC

import qpsvm
from tests.support import blobs, run

X, Y = blobs(90, 3)
FOLDS = list(StratifiedKFold(3).split(X, Y))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("scoring", ["f1", "roc_auc"])
def test_a_grid_scores_as_grid_search_does(form, scoring):
    grid = {"C": [1, 10], "gamma": [0.1, 1, 3]}
    ours = qpsvm.tune(
        qpsvm.SoftMargin(kernel="rbf"), form(X), Y, grid=grid, scoring=scoring, folds=FOLDS
    )
    theirs = GridSearchCV(SVC(tol=1e-9), grid, scoring=scoring, cv=FOLDS).fit(X, Y)
    assert [each.params for each in ours.candidates] == theirs.cv_results_["params"]
    assert ours.table.validation_score.tolist() == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )
    assert ours.params == theirs.best_params_
    assert ours.confusion.counts.sum() == len(Y)
    cells = ours.plot(Figure().add_subplot()).collections[0].get_array()
    assert cells[2, 0] == ours.candidates[2].validation_score


def test_a_formulation_without_C():
    grid = {"nu": [0.81, 0.53, 0.63]}
    ours = qpsvm.tune(qpsvm.NuSVM(), X, Y, grid=grid, folds=FOLDS)
    theirs = GridSearchCV(NuSVC(kernel="linear", tol=1e-9), {"nu": [0.53, 0.63, 0.81]}, cv=FOLDS)
    accuracies = theirs.fit(X, Y).cv_results_["mean_test_score"]
    assert 1 - ours.table.validation_error.to_numpy() == pytest.approx(accuracies)
    assert ours.solution.formulation.nu == ours.params["nu"]
    assert ours.plot(Figure().add_subplot()).get_xlabel() == "ν"


def test_only_an_open_gamma_joins_the_default_grid():
    assert list(qpsvm.tune(qpsvm.SoftMargin(kernel="rbf"), X, Y).params) == ["C", "gamma"]
    assert list(qpsvm.tune(qpsvm.SoftMargin(kernel=qpsvm.RBF(1)), X, Y).params) == ["C"]


def test_the_test_part_has_its_score_and_confusion():
    labels = np.where(Y > 0, "ill", "well")
    tuning = qpsvm.tune(X, labels, [0.1, 1], scoring="f1", positive="ill")
    truth, said = labels[tuning.split.test], tuning.solution.predict(X[tuning.split.test])
    assert tuning.test_score == pytest.approx(f1_score(truth, said, pos_label="ill"))
    counts = confusion_matrix(truth, said, labels=["well", "ill"])
    assert tuning.confusion.counts.tolist() == counts.tolist()
    assert tuning.confusion.recall["ill"] == counts[1, 1] / counts[1].sum()


@pytest.mark.parametrize("folds", [None, 3])
def test_no_group_is_divided(folds):
    groups = np.array([f"patient {row // 6}" for row in range(len(Y))])
    split = qpsvm.tune(X, Y, [1], groups=groups, folds=folds).split
    assert len(split.test) == 18
    for parts in split.folds:
        names = [set(groups[part]) for part in (*parts, split.test)]
        assert sum(map(len, names)) == len(set.union(*names)) == 15


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"grid": {"gamma": [1]}}, "has no gamma"),
        ({"grid": {"C": 1}}, "must be a list"),
        ({"grid": {"C": [1]}, "Cs": [2]}, "not twice"),
        ({"scoring": "best"}, "scorer or its name"),
        ({"scoring": "neg_log_loss"}, "cannot score"),
        ({"groups": [1, 2]}, "a value for each row"),
        ({"groups": [None, *range(89)]}, "row 0 is missing"),
        ({"groups": np.zeros(90)}, "too few groups"),
        ({"groups": np.arange(90) % 9, "folds": FOLDS}, "those or groups"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(qpsvm.InputError, match=cause):
        qpsvm.tune(X, Y, **settings)


@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_a_splitter_that_ignores_groups_is_refused():
    with pytest.raises(qpsvm.InputError, match="divides a group"):
        qpsvm.tune(X, Y, groups=np.arange(90) % 9, folds=KFold(3))


def test_a_path_along_another_setting():
    path = qpsvm.path(qpsvm.SoftMargin(2, kernel="rbf"), X, Y, grid={"gamma": [3, 0.1]})
    cold = [qpsvm.solve(qpsvm.SoftMargin(2, kernel=qpsvm.RBF(g)), X, Y) for g in path.table.gamma]
    assert [each.objective for each in path] == pytest.approx([each.objective for each in cold])
    assert path.plot(Figure().add_subplot()).get_xlabel() == "γ"
    with pytest.raises(qpsvm.InputError, match="one setting"):
        qpsvm.path(qpsvm.HuberSVM(), X, Y, grid={"C": [1], "width": [1]})


def test_the_commands(tmp_path):
    iris = "iris", "--positive", "versicolor"
    lists = "--kernel", "rbf", "--gamma", "0.1,1", "--gamma", 3, "-C", "1,10", "--scoring", "f1"
    files = "--plot", tmp_path / "map.svg", "--save", tmp_path / "model"
    found = json.loads(run("tune", *iris, *lists, *files, "--json").stdout)
    assert (len(found["table"]), list(found["params"])) == (6, ["C", "gamma"])
    assert "<image" not in (tmp_path / "map.svg").read_text()
    predicted = json.loads(run("predict", tmp_path / "model", "iris", "--json").stdout)
    assert np.sum(predicted["confusion"]["counts"], axis=1).tolist() == [100, 50]
    assert np.trace(predicted["confusion"]["counts"]) == predicted["correct"]
    for command in ("tune", "path"):
        shown = run(command, *iris, "-f", "nu", "--set", "nu=0.55,0.6", "--json").stdout
        assert [row["nu"] for row in json.loads(shown)["table"]] == [0.55, 0.6]


def test_thousands_of_groups_stay_whole_in_even_folds():
    (X, y), groups = blobs(6000), np.arange(6000) // 3
    for training, validation in qpsvm.tune(X, y, [1], folds=4, groups=groups).split.folds:
        assert not set(groups[training]) & set(groups[validation])
        assert len(validation) == pytest.approx(1200, abs=60)
