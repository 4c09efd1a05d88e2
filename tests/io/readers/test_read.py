import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from sklearn import datasets

from formulations.errors import InputError
from qpsvm.cli.reading import FileOptions
from qpsvm.io.readers.read import read_dataset, read_table


@pytest.mark.parametrize("name", ["iris", "breast_cancer", "breast-cancer", "digits"])
def test_bundled_data_is_scikit_learns(name):
    expected, table = getattr(datasets, f"load_{name.replace('-', '_')}")(), read_table(name)
    assert np.array_equal(table.X, expected.data)
    assert np.array_equal(table.labels, expected.target_names[expected.target])
    assert table.feature_names == tuple(expected.feature_names)


def test_bundled_data_loads_no_heavy_library():
    code = (
        "import sys; from qpsvm.io.readers.read import read_dataset; read_dataset('breast_cancer');"
        "sys.exit(bool({'sklearn', 'pandas', 'clevercsv'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_read_dataset_passes_its_choices_on():
    data = read_dataset("iris", positive="setosa", class_weight="balanced", standardize=True)
    assert (data.label_name, data.feature_names[0]) == ("species", "sepal length (cm)")
    assert data.weights[data.y > 0].sum() == pytest.approx(75)
    assert data.standardizer is not None
    with pytest.raises(InputError, match=r"3 classes.*--positive.*--label"):
        read_dataset("iris")


def test_what_is_not_a_data_file(tmp_path, saved):
    for source, message in [
        (tmp_path / "absent.csv", "no such file"),
        (Path(__file__).parent, "folder"),
        (saved("PK", "book.ods"), "save it as CSV"),
        *((saved("PK", f"a.{kind}"), "damaged") for kind in ("xlsx", "mat", "parquet", "arff")),
        (saved("\0\1\2"), "binary"),
        (saved("1,2\n", "text.npz"), "not an .npz archive"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(source)


def test_every_reading_option_is_a_command_option():
    given = {"label": "y", "missing": "mean", "delimiter": ";", "decimal": ",", "header": False}
    given |= {"drop": ("a",), "keep": ("b",), "one_hot": ("c",), "encoding": "cp1252"}
    given |= {"index_base": 0, "sheet": "May", "ignore_case": True}
    assert asdict(FileOptions(**given).read_options()) == given | {"precomputed": False}
