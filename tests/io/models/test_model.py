import json
import pickle
import sys
import zipfile
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_iris

import qpsvm
from qpsvm.cli.output import plain
from qpsvm.io.readers.read import read_for_model
from tests.support import blobs, separable

VERSION_1 = Path(__file__).with_name("version-1.qpsvm")


def reloaded(solution, folder):
    solution.save(folder / "model")
    return qpsvm.load(folder / "model")


def altered(folder, members=(), **fields):
    """A copy of the version-1 file with other fields or members. None leaves a member out."""
    with zipfile.ZipFile(VERSION_1) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    contents["model.json"] = json.dumps(json.loads(contents["model.json"]) | fields)
    with zipfile.ZipFile(folder / "altered", "w") as archive:
        for name, content in (contents | dict(members)).items():
            if content is not None:
                archive.writestr(name, content)
    return folder / "altered"


def npy(values):
    stream = BytesIO()
    np.save(stream, values)
    return stream.getvalue()


@pytest.mark.parametrize(
    "formulation",
    [
        qpsvm.HardMargin(half=False),
        qpsvm.HardMarginDual(offset=False),
        qpsvm.SoftMargin(np.inf),
        qpsvm.SoftMarginDual(0.3),
        qpsvm.RegularizedHinge(0.01),
    ],
    ids=repr,
)
def test_a_loaded_solution_is_the_saved_one(formulation, tmp_path):
    X, y = separable()
    solution = qpsvm.solve(formulation, X, y, solver="clarabel")
    loaded = reloaded(solution, tmp_path)
    assert loaded.formulation == formulation
    assert loaded.status is qpsvm.Status.OPTIMAL
    assert np.array_equal(loaded.decision_function(X), solution.decision_function(X))
    assert plain(loaded) == plain(solution) | {"slack": None}
    assert str(loaded) == str(solution)
    assert loaded.kkt.theta_bound == solution.kkt.theta_bound
    assert loaded.kkt["stationarity"] == solution.kkt["stationarity"]
    assert [each.name for each in tmp_path.iterdir()] == ["model"]
    assert str(pickle.loads(pickle.dumps(reloaded(loaded, tmp_path)))) == str(solution)


@pytest.mark.parametrize(
    "pair",
    [
        (0, 1),
        (False, True),
        (0.5, np.inf),
        ("1", "2"),
        ("$float", "é\n<b>"),
        (b"a", b"\xff"),
        (date(2020, 1, 1), date(2021, 1, 1)),
        (datetime(2020, 1, 1, 5), datetime(2021, 1, 1)),
    ],
    ids=repr,
)
def test_labels_keep_their_types(pair, tmp_path):
    X, y = blobs()
    solution = qpsvm.solve(qpsvm.SoftMargin(), X, [pair[int(each > 0)] for each in y])
    predicted = reloaded(solution, tmp_path).predict(X)
    assert predicted.dtype == solution.predict(X).dtype
    assert repr(predicted.tolist()) == repr(solution.predict(X).tolist())


def test_names_standardizing_and_row_numbers_are_kept(tmp_path):
    X, _ = blobs(90)
    frame = pd.DataFrame(X * [1, 100, 1e-3] + 50, columns=["a", "b", "c"])
    data = qpsvm.as_dataset(frame, np.arange(90) % 3, classes=(0, 2))
    solution = qpsvm.solve(qpsvm.SoftMargin(), data, standardize=True)
    loaded = reloaded(solution, tmp_path)
    shuffled = frame[["c", "a", "b"]]
    assert np.array_equal(loaded.decision_function(shuffled), solution.decision_function(frame))
    assert np.array_equal(loaded.support, solution.support)
    with pytest.raises(qpsvm.InputError, match="lacks columns"):
        loaded.predict(frame[["a", "b"]])


@given(seed=st.integers(0, 99), d=st.integers(1, 5), thin=st.booleans(), scaled=st.booleans())
def test_scores_survive_to_the_last_bit(tmp_path_factory, seed, d, thin, scaled):
    X, y = blobs(20, d, seed=seed)
    X = sparse.csr_array(X) if thin else X
    solution = qpsvm.solve(qpsvm.SoftMargin(), X, y, standardize=scaled)
    loaded = reloaded(solution, tmp_path_factory.mktemp("model"))
    assert np.array_equal(loaded.decision_function(X), solution.decision_function(X))


def test_the_training_rows_are_not_kept(tmp_path):
    X, y = blobs(10_000, 10)
    loaded = reloaded(qpsvm.solve(qpsvm.SoftMargin(), X, y), tmp_path)
    assert (tmp_path / "model").stat().st_size < X.nbytes / 100
    with pytest.raises(qpsvm.InputError, match="no training rows"):
        _ = loaded.points
    with pytest.raises(qpsvm.InputError, match="no training rows"):
        loaded.plot()
    assert qpsvm.solve(qpsvm.SoftMargin(2), X, y, warm_start=loaded).status == "optimal"


def test_an_unverified_answer_stays_unverified(tmp_path):
    solution = qpsvm.solve(qpsvm.SoftMargin(), *blobs(), solver="native", time_limit=1e-9)
    loaded = reloaded(solution, tmp_path)
    assert loaded.status == solution.status != "optimal"
    assert not loaded.kkt.ok
    assert str(loaded.kkt) == str(solution.kkt)


def test_a_refused_save_leaves_the_old_file(tmp_path):
    X, y = blobs()
    (tmp_path / "model").write_text("old")
    with pytest.raises(qpsvm.InputError, match="no classifier to save"):
        qpsvm.solve(qpsvm.HardMargin(), X, y).save(tmp_path / "model")
    with pytest.raises(qpsvm.InputError, match="this is a Decimal"):
        qpsvm.solve(qpsvm.SoftMargin(), X, [Decimal(each) for each in y]).save(tmp_path / "model")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_formulation_of_the_users_is_kept_by_name_only(tmp_path):
    @dataclass(frozen=True, repr=False)
    class Mine(qpsvm.SoftMargin):
        pass

    X, y = blobs()
    solution = qpsvm.solve(Mine(2), X, y)
    loaded = reloaded(solution, tmp_path)
    assert repr(loaded.formulation) == "Mine(C=2.0)"
    assert np.array_equal(loaded.predict(X), solution.predict(X))
    with pytest.raises(qpsvm.InputError, match="only the name"):
        qpsvm.declare(loaded.formulation, X, y)


def test_a_module_named_in_the_file_is_not_imported(tmp_path):
    recipe = {"name": "this.s", "description": "this.s()", "offset": True, "settings": {}}
    assert repr(qpsvm.load(altered(tmp_path, formulation=recipe)).formulation) == "this.s()"
    assert "this" not in sys.modules


def test_version_1_opens():
    """The file is never remade: it stands for the models that users already have."""
    model = qpsvm.load(VERSION_1)
    assert model.formulation == qpsvm.SoftMargin(1.0)
    assert (model.status, model.kkt.ok, len(model.support)) == ("optimal", True, 16)
    flowers = [[7.0, 3.2, 4.7, 1.4], [5.9, 3.0, 5.1, 1.8]]
    assert model.predict(flowers).tolist() == ["versicolor", "virginica"]
    assert model.decision_function(flowers)[1] == pytest.approx(1.14233, abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 4}, "version 4.*upgrade qpsvm"),
        ({"version": "one"}, "damaged"),
        ({"format": "other"}, "not a qpsvm model"),
        ({"status": "splendid"}, "damaged"),
        ({"theta0": {"$float": "nan"}}, "damaged"),
        ({"data": {}}, "damaged.*'columns' is missing"),
        ({"members": {"model.json": None}}, "not a qpsvm model"),
        ({"members": {"model.json": "{"}}, "damaged"),
        ({"members": {"scale.npy": None}}, "'scale' is missing"),
        ({"members": {"theta.npy": npy(np.ones(3))}}, "theta is not 4 finite numbers"),
        ({"members": {"theta.npy": npy(np.array([{}]))}}, "damaged.*pickle"),
    ],
)
def test_a_wrong_file_is_refused(changes, message, tmp_path):
    with pytest.raises(qpsvm.InputError, match=message):
        qpsvm.load(altered(tmp_path, **changes))


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps({"theta": [1.0]})])
def test_a_foreign_file_is_refused(content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(qpsvm.InputError, match="file: it is not a qpsvm model"):
        qpsvm.load(tmp_path / "file")


def test_no_cut_or_changed_byte_gives_another_model(tmp_path):
    whole, expected = VERSION_1.read_bytes(), plain(qpsvm.load(VERSION_1))
    for place in range(0, len(whole), 7):
        (tmp_path / "cut").write_bytes(whole[:place])
        with pytest.raises(qpsvm.InputError):
            qpsvm.load(tmp_path / "cut")
        changed = bytearray(whole)
        changed[place] ^= 0x55
        (tmp_path / "changed").write_bytes(changed)
        try:
            loaded = qpsvm.load(tmp_path / "changed")
        except qpsvm.InputError:
            continue
        assert plain(loaded) == expected


def laplace(A, B):
    return np.exp(-np.abs(A[:, None] - B[None]).sum(axis=2))


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("kernel", [qpsvm.RBF(), qpsvm.Polynomial(2, 0.5, 2)], ids=repr)
def test_a_kernel_model_keeps_only_its_support_vectors(kernel, form, tmp_path):
    X, y = blobs()
    solution = qpsvm.solve(qpsvm.SoftMarginDual(3, kernel=kernel), form(X), y, standardize=True)
    loaded = reloaded(solution, tmp_path)
    assert np.array_equal(loaded.decision_function(X + 1), solution.decision_function(X + 1))
    assert (loaded.formulation, str(loaded)) == (solution.formulation, str(solution))
    assert loaded.expansion.vectors.shape[0] == len(solution.support) < len(X)


def test_a_gram_matrix_is_not_kept(tmp_path):
    X, y = blobs(200)
    gram = laplace(X, X)
    solution = qpsvm.solve(qpsvm.SoftMarginDual(kernel=gram), None, y)
    loaded = reloaded(solution, tmp_path)
    assert np.array_equal(loaded.decision_function(gram), solution.decision_function(gram))
    assert (tmp_path / "model").stat().st_size < gram.nbytes / 50


def test_a_kernel_function_must_be_given_again(tmp_path):
    X, y = blobs()
    solution = qpsvm.solve(qpsvm.SoftMarginDual(kernel=laplace), X, y)
    with pytest.raises(qpsvm.InputError, match="function laplace, and a model holds no code"):
        reloaded(solution, tmp_path)
    with pytest.raises(qpsvm.InputError, match="other values than laplace"):
        qpsvm.load(tmp_path / "model", kernel=lambda A, B: laplace(A, B) ** 2)
    with pytest.raises(qpsvm.InputError, match="only for a model that was given a function"):
        qpsvm.load(VERSION_1, kernel=laplace)
    loaded = qpsvm.load(tmp_path / "model", kernel=laplace)
    assert np.array_equal(loaded.decision_function(X), solution.decision_function(X))


@pytest.mark.parametrize(
    "formulation",
    [
        qpsvm.L1SVM(),
        qpsvm.NuSVM(0.4),
        qpsvm.ZeroOne(),
        qpsvm.Perceptron(max_mistakes=50),
        qpsvm.SoftMargin().subject_to(positive=lambda m: m.theta >= 0),
    ],
    ids=repr,
)
def test_other_formulations_keep_their_own_kind_of_result(formulation, tmp_path):
    X, y = blobs(8, 2)
    solution = qpsvm.solve(formulation, X, y)
    loaded = reloaded(solution, tmp_path)
    assert plain(loaded) == plain(solution) | {"slack": None}
    assert np.array_equal(loaded.decision_function(X), solution.decision_function(X))


def test_a_version_1_kernel_model_opens():
    model = qpsvm.load(VERSION_1.with_name("version-1-kernel.qpsvm"))
    assert model.formulation == qpsvm.HardMarginDual(kernel=qpsvm.RBF(1.0))
    xor = [[0, 0], [1, 1], [0, 1], [1, 0]]
    assert model.decision_function(xor) == pytest.approx([-1, -1, 1, 1])
    assert model.predict(xor).tolist() == [False, False, True, True]


@pytest.mark.parametrize("kernel", [None, qpsvm.RBF()], ids=repr)
def test_a_polynomial_feature_map_is_kept(kernel, tmp_path):
    X, y = blobs()
    frame, features = pd.DataFrame(X, columns=list("abc")), qpsvm.PolynomialFeatures(2, 0.5)
    formulation = qpsvm.SoftMarginDual(kernel=kernel)
    solution = qpsvm.solve(formulation, frame, y, features=features, standardize=True)
    loaded = reloaded(solution, tmp_path)
    scores = loaded.decision_function(frame[list("cab")])
    assert np.array_equal(scores, solution.decision_function(frame))
    assert str(loaded) == str(solution)


def test_a_feature_function_must_be_given_again(tmp_path):
    X, y = blobs()
    solution = qpsvm.solve(qpsvm.SoftMargin(), X, y, features=np.tanh)
    with pytest.raises(qpsvm.InputError, match=r"function tanh.*features=that_function"):
        reloaded(solution, tmp_path)
    with pytest.raises(qpsvm.InputError, match="other values than tanh"):
        qpsvm.load(tmp_path / "model", features=np.sin)
    loaded = qpsvm.load(tmp_path / "model", features=np.tanh)
    loaded.save(tmp_path / "copy")
    copy = qpsvm.load(tmp_path / "copy", features=np.tanh)
    for each in (loaded, copy):
        assert np.array_equal(each.decision_function(X), solution.decision_function(X))


def test_version_2_opens():
    """The file is never remade."""
    model = qpsvm.load(VERSION_1.with_name("version-2.qpsvm"))
    assert model.formulation == qpsvm.HuberSVM(2.0, 0.25).dual()
    assert (model.status, model.solver, model.rows_seen) == ("optimal", "clarabel", 4)
    assert model.predict([[-1.0], [5.0]]).tolist() == ["no", "yes"]


@pytest.mark.parametrize("wrong", ["text", 1.5, [1], {"a": 1}, True, None])
def test_a_field_of_another_type_is_refused_or_harmless(wrong, tmp_path):
    def places(value, place=()):
        yield place, value
        for key, each in value.items() if isinstance(value, dict) else ():
            yield from places(each, (*place, key))

    data = qpsvm.read_dataset("iris", positive="setosa")
    qpsvm.solve(qpsvm.SoftMargin(kernel="rbf"), data).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for place, value in list(places(json.loads(members["model.json"])))[1:]:
        header = inner = json.loads(members["model.json"])
        for key in place[:-1]:
            inner = inner[key]
        inner[place[-1]] = wrong
        path = altered(tmp_path, members | {"model.json": json.dumps(header)})
        try:
            model = qpsvm.load(path)
        except qpsvm.InputError:
            continue
        assert None in (wrong, value) or type(wrong) is type(value) or "classes" in place, place
        assert str(model)
        assert len(model.predict(data.X)) == data.n


@pytest.mark.parametrize(
    ("names", "label", "new", "expected"),
    [
        ([f"index {i}" for i in (0, 2, 3, 4)], None, "1 1:5 2:7\n", [0, 7, 0, 0]),
        ([f"feature {i}" for i in (1, 3, 4, 5)], None, "1 1:5 3:7\n", [5, 7, 0, 0]),
        ([f"column {i}" for i in (2, 4, 5, 6)], "column 3", "9,5,a,7,1,1\n", [5, 7, 1, 1]),
        (["coat=blue", "coat=red", "a", "b"], "kind", "coat,b,a\nRED,1,2\n", [0, 1, 2, 1]),
    ],
)
def test_version_1_models_read_new_rows_by_their_names(names, label, new, expected, tmp_path):
    with zipfile.ZipFile(VERSION_1) as archive:
        data = json.loads(archive.read("model.json"))["data"]
    data |= {"feature_names": names, "label_name": label}
    (tmp_path / "new").write_text(new)
    table = read_for_model(tmp_path / "new", qpsvm.load(altered(tmp_path, data=data)).data)
    assert sparse.csr_array(table.X).toarray().tolist() == [expected]


def test_version_3_of_several_classes_opens():
    """The file is never remade."""
    model, (X, y) = qpsvm.load(VERSION_1.with_name("version-3.qpsvm")), load_iris(return_X_y=True)
    assert model.formulation == qpsvm.SoftMargin(2.0, kernel=qpsvm.RBF(0.5))
    assert model.predict(X[[0, 70, 149]]).tolist() == [0, 2, 2]
    assert qpsvm.audit(model, X, y).ok
