"""ARFF, Excel, Parquet and MATLAB files give what the same table gives as CSV."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from qpsvm import InputError, ReadOptions
from qpsvm.io.readers.read import read_table

FRAME = pd.DataFrame({"mass": [0.1, 1 / 3, 4.0], "legs": [4, 2, 4], "kind": ["cat", "émeu", "cat"]})
X = FRAME[["mass", "legs"]].to_numpy().tolist()
ARFF = "% pets\n@RELATION pets\n@attribute mass real\n@attribute legs numeric\n"
ARFF += "@attribute kind {cat, 'émeu'}\n@data\n"


def assert_same(table):
    assert (table.X.tolist(), table.labels.tolist()) == (X, FRAME.kind.tolist())
    assert (table.feature_names, table.label_name) == (("mass", "legs"), "kind")


def test_arff(saved):
    assert_same(
        read_table(saved(f"{ARFF}0.1,4,cat\n{1 / 3}, 2, 'émeu'\n{{0 4, 1 4}}\n%\n", "a.arff"))
    )
    with pytest.raises(InputError, match="line 8"):
        read_table(saved(f"{ARFF}0.1,4,cat\n1,2,dog\n", "a.arff"))
    with pytest.raises(InputError, match="missing at row 2, column 'legs'"):
        read_table(saved(f"{ARFF}0.1,4,cat\n1,?,cat\n", "a.arff"))


def test_declared_categories_are_one_hot(saved):
    text = "@relation r\n@attribute a {1,2,3}\n@attribute b {0,1}\n@attribute c {p,q}\n@data\n"
    table = read_table(saved(text + "1,0,p\n3,1,q\n", "a.arff"))
    assert (table.feature_names, table.X.tolist()) == (("a=1", "a=3", "b"), [[1, 0, 0], [0, 1, 1]])


def test_excel(tmp_path):
    path = tmp_path / "a.xlsx"
    FRAME.to_excel(path, startrow=2, startcol=1)
    assert_same(read_table(path))
    with pd.ExcelWriter(path) as book:
        FRAME.assign(mass=[1, "heavy", 2]).to_excel(book, sheet_name="draft", startrow=2)
        FRAME.to_excel(book, sheet_name="final", index=False)
    with pytest.raises(InputError, match="--sheet: 'draft', 'final'"):
        read_table(path)
    assert_same(read_table(path, ReadOptions(sheet="final")))
    with pytest.raises(InputError, match="line 5, column 'mass' has 'heavy'"):
        read_table(path, ReadOptions(sheet="draft"))


@pytest.mark.parametrize(
    "frame", [FRAME, FRAME.convert_dtypes(), FRAME.astype({"kind": "category"}).set_axis([7, 3, 5])]
)
def test_parquet(tmp_path, frame):
    frame.to_parquet(tmp_path / "a.parquet")
    assert_same(read_table(tmp_path / "a.parquet"))


def test_a_missing_library_names_its_extra(saved, monkeypatch):
    monkeypatch.setattr(pd, "read_parquet", lambda _: __import__("no_such_engine"))
    with pytest.raises(InputError, match=r"qpsvm\[parquet\]"):
        read_table(saved("", "a.parquet"))


@pytest.mark.parametrize("y", [[[0], [1], [0]], [0, 1, 0], np.array(["no", "yes", "no"], object)])
def test_mat(tmp_path, y):
    path = tmp_path / "a.mat"
    savemat(path, {"X": X, "y": y, "Xval": X})
    table = read_table(path)
    assert (table.X.tolist(), table.labels.tolist()) == (X, np.ravel(y).tolist())
    assert "'Xval'" in table.notes[0]
    savemat(path, {"X": sparse.csc_array(X), "Y": y})
    assert read_table(path).X.toarray().tolist() == X
    savemat(path, {"data": X})
    with pytest.raises(InputError, match="holds 'data', but needs X and y"):
        read_table(path)
