import numpy as np
import pytest

from formulations.errors import InputError
from qpsvm.io.readers.read import ReadOptions, read_dataset, read_for_model, read_table

PETS = "id,age,kind,coat,mass\n7,1,cat,red,4.5\n3,?,dog,Blue,9\n9,5,cat,blue,3\n4,9,dog,blue,8\n"
PET_OPTIONS = {"label": "kind", "one_hot": ("coat",)}
RANDOM = np.random.default_rng(0)


def for_model(path, trained, **options):
    names, width = trained.feature_names, trained.X.shape[1]
    return read_for_model(path, names, width, trained.label_name, ReadOptions(**options))


def test_label_and_drop_by_name_or_number(saved):
    for label, drop in [("kind", ("age", "coat")), ("3", ("2,4",)), ("KIND", ("age, coat",))]:
        table = read_table(saved(PETS), ReadOptions(label=label, drop=drop))
        assert (table.feature_names, table.label_name) == (("mass",), "kind")
    assert read_table(saved(PETS), ReadOptions(drop=("2,4,mass",), keep=("id",))).labels[0] == "cat"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "kin"}, "no column 'kin' for --label; the columns are 'id', 'age'"),
        ({"drop": ("0",)}, "numbered 1 to 5"),
        ({"label": "kind"}, r"line 2, column 'coat' has 'red'.*--one-hot coat"),
        (PET_OPTIONS, r"line 3, column 'age'.*--missing drop-rows"),
        ({"label": "kind", "drop": ("2,4,5",)}, "no feature is left.*--keep id"),
        ({"missing": "zero"}, "--missing is one of"),
        ({"delimiter": "::"}, "--delimiter"),
        ({"decimal": "'"}, "--decimal"),
        ({"encoding": "hex"}, "not a known text encoding"),
    ],
)
def test_messages_name_the_option(saved, options, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(PETS), ReadOptions(**options))


def test_mean_and_one_hot(saved):
    table = read_table(saved(PETS), ReadOptions(label="kind", one_hot=("all",), missing="mean"))
    assert table.feature_names == ("age", "coat=blue", "coat=red", "mass")
    assert table.X.tolist() == [[1, 0, 1, 4.5], [5, 1, 0, 9], [5, 1, 0, 3], [9, 1, 0, 8]]
    assert any("fills 1 missing cell" in note for note in table.notes)


def test_a_file_of_text_only(saved):
    rows = "x,s,p\nb,s,e\nx,y,e\nb,y,p\n"
    for text in (rows, "cap,skin,edible\n" + rows):
        table = read_table(saved(text), ReadOptions(one_hot=("all",)))
        assert table.X.tolist() == [[0, 1, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1], [1, 0, 0, 1]]


def test_rows_keep_their_place_in_the_file(saved):
    path = saved("x,y\n1,a\nNA,a\n3,c\n4,b\n5,\n9,a\n")
    data = read_dataset(path, ReadOptions(missing="drop-rows"), classes=["a", "b"])
    assert (data.X.ravel().tolist(), data.source_rows.tolist()) == ([1, 4, 9], [0, 3, 5])
    assert data.notes == ("2 of 6 rows left out for missing cells, the first on line 3",)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["+1", "-1", "1.0"], [1, -1, 1]),
        (["+", "-", "+"], ["+", "-", "+"]),
        (["a", "A", "a"], ["a", "A", "a"]),
        (["None", "some", "None"], ["None", "some", "None"]),
        (["TRUE", "false ", "True"], [True, False, True]),
    ],
)
def test_labels(saved, cells, expected):
    labels = read_table(saved("x,y\n" + "".join(f"0.5,{cell}\n" for cell in cells))).labels
    assert list(map(repr, labels.tolist())) == list(map(repr, expected))


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("id", [5, 5, 9], True),
        ("PassengerId", [5, 2, 9], True),
        ("customer_id", ["a1", "a7", "b2"], True),
        ("", [4, 0, 2], True),
        ("Unnamed: 0", [4, 0, 2], True),
        ("Sample code number", [4, 0, 2], True),
        ("n", RANDOM.permutation(30), True),
        ("who", [f"P{i}" for i in range(30)], True),
        (None, range(1, 13), True),
        (None, RANDOM.integers(10**6, 10**7, 30), True),
        (None, RANDOM.permutation(1000)[:30], False),
        ("income", RANDOM.integers(10**6, 10**7, 30), False),
        ("x1", [1, 2, 3, 4, 5, 6], False),
        ("acid", [5, 2, 9], False),
        ("index", [0.5, 2, 9], False),
        ("number", [1, 1, 2], False),
    ],
)
def test_row_ids_are_left_out_and_measurements_are_not(saved, name, values, is_id):
    rows = "".join(f"{value},{i}.5,{i % 2}\n" for i, value in enumerate(values))
    path = saved(rows if name is None else f"{name},x,y\n{rows}")
    table = read_table(path)
    assert table.X.shape == (len(values), 2 - is_id)
    assert any("--keep" in note for note in table.notes) == is_id
    if not isinstance(values[0], str):
        assert read_table(path, ReadOptions(keep=("1",))).X[:, 0].tolist() == list(values)


def test_the_only_feature_may_count(saved):
    table = read_table(saved("".join(f"{i},{i > 20}\n" for i in range(40))))
    assert table.X.ravel().tolist() == list(range(40))


def test_a_model_finds_its_columns_by_name(saved):
    trained = read_table(saved(PETS), ReadOptions(missing="mean", **PET_OPTIONS))
    table = for_model(saved("Mass,owner,coat,age\n2,x,RED,3\n4,y,green,5\n"), trained)
    assert (table.X.tolist(), table.labels) == ([[3, 0, 1, 2], [5, 0, 0, 4]], None)
    assert "'owner'" in table.notes[0]
    assert "'green'" in table.notes[1]
    assert for_model(saved("kind,mass,coat,age\ndog,2,red,3\n"), trained).labels.tolist() == ["dog"]
    assert for_model(saved("kind,mass,coat,age\n?,2,red,3\n"), trained).labels is None
    assert for_model(saved("3,red,2\n"), trained).X.tolist() == [[3, 0, 1, 2]]
    with pytest.raises(InputError, match=r"lacks columns that the model needs: 'coat'$"):
        for_model(saved("age,mass\n1,2\n"), trained)


@pytest.mark.parametrize(
    ("text", "labelled"),
    [("77,a,1,2\n", True), ("77,1,2\n", False), ("1,2\n", False), ("n,k,p,q\n77,a,1,2\n", True)],
)
def test_a_model_without_names_finds_its_columns_by_position(saved, text, labelled):
    trained = read_table(saved("5,a,0.5,3\n8,b,1.5,4\n"), ReadOptions(label="2", drop=("1",)))
    table = for_model(saved(text), trained)
    assert table.X.tolist() == [[1, 2]]
    assert (table.labels is not None) == labelled


def test_names_match_whatever_their_case_and_underscores(saved):
    table = read_for_model(saved("Age,Body Mass\n1,2\n"), ["body_mass", "age"], 2, None)
    assert table.X.tolist() == [[2, 1]]


def test_a_model_from_arrays_counts_columns(saved):
    path = saved("1,2,0\n3,5,1\n")
    assert read_for_model(path, None, 2, None).labels.tolist() == [0, 1]
    assert read_for_model(path, None, 3, None).labels is None
    with pytest.raises(InputError, match="takes 5 columns and it has 3"):
        read_for_model(path, None, 5, None)
