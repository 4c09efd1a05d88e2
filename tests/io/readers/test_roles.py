import numpy as np
import pytest

from formulations.errors import InputError
from qpsvm import as_dataset
from qpsvm.io.readers.read import ReadOptions, read_dataset, read_for_model, read_table

PETS = "id,age,kind,coat,mass\n7,1,cat,red,4.5\n3,?,dog,blue,9\n9,5,cat,blue,3\n4,9,dog,blue,8\n"
PET_OPTIONS = {"label": "kind", "one_hot": ("coat",)}
RANDOM = np.random.default_rng(0)


def for_model(path, trained, **options):
    return read_for_model(path, trained, ReadOptions(**options))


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
        ({"label": "kind", "drop": "kind"}, "both --label and --drop"),
        ({"drop": "age", "keep": "age"}, "--keep has no effect on column 'age'"),
        ({"label": "kind", "one_hot": "kind"}, "--one-hot has no effect"),
        ({"sheet": "May"}, "--sheet does not apply"),
        ({}, r"2 things need a decision.*text: kind, coat\..*line 3, column 'age'"),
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
    ("name", "values", "role"),
    [
        ("id", [5, 5, 9], "id"),
        ("PassengerId", [5, 2, 9], "id"),
        ("customer_id", ["a1", "a7", "b2"], "id"),
        ("", [4, 0, 2], "id"),
        ("Unnamed: 0", [4, 0, 2], "id"),
        ("Sample code number", [4, 0, 2], "id"),
        ("", [0.5, 1.5, 2.5], "question"),
        ("index", range(12), "question"),
        (None, range(1, 13), "question"),
        (None, RANDOM.integers(10**6, 10**7, 30), "question"),
        (None, RANDOM.permutation(1000)[:30], "feature"),
        ("year", range(1990, 2020), "feature"),
        ("n", RANDOM.permutation(30), "feature"),
        ("NO", RANDOM.permutation(600)[:30], "feature"),
        ("hasID", [0, 1, 1, 0], "feature"),
        ("income", RANDOM.integers(10**6, 10**7, 30), "feature"),
        ("acid", [5, 2, 9], "feature"),
        ("ID", [0.5, 2, 9], "feature"),
    ],
)
def test_only_a_plain_id_is_left_out_unasked(saved, name, values, role):
    rows = "".join(f"{value},{i}.5,{i % 2}\n" for i, value in enumerate(values))
    path = saved(rows if name is None else f"{name},x,y\n{rows}")
    if role == "question":
        with pytest.raises(InputError, match=r"row id or a feature.*--drop .* or --keep"):
            read_table(path)
    else:
        assert read_table(path).X.shape == (len(values), 1 + (role == "feature"))
    if not isinstance(values[0], str):
        assert read_table(path, ReadOptions(keep=("1",))).X[:, 0].tolist() == list(values)


@pytest.mark.parametrize("header", ["Target,a,b", "a,class,b", "label,x,y", "x,y,colour"])
def test_a_label_s_name_elsewhere_gets_a_question(saved, header):
    path = saved(f"{header}\n0,1,1\n1,0,0\n")
    with pytest.raises(InputError, match="the label could be"):
        read_table(path)
    assert read_table(path, ReadOptions(label="3")).labels.tolist() == [1, 0]
    assert read_table(saved("x,y,label\n0,1,1\n1,0,0\n")).label_name == "label"


def test_case_tells_categories_apart(saved):
    path = saved("gene,y\nAA,0\nAa,1\naa,0\nAa,1\n")
    trained = read_dataset(path, ReadOptions(one_hot="gene"))
    assert trained.feature_names == ("gene=AA", "gene=Aa", "gene=aa")
    assert read_table(path, ReadOptions(one_hot="gene", ignore_case=True)).X.shape == (4, 1)
    assert for_model(saved("gene\naa\naA\n"), trained).X.tolist() == [[0, 0, 1], [0, 0, 0]]


def test_a_chosen_class_with_another_spelling_gets_a_question(saved):
    path = saved("x,y\n1,AA\n2,Aa\n3,bb\n4,bb\n")
    with pytest.raises(InputError, match="--no-ignore-case"):
        read_dataset(path, positive="Aa")
    for ignore_case, signs in [(False, [-1, 1, -1, -1]), (True, [1, 1, -1, -1])]:
        data = read_dataset(path, ReadOptions(ignore_case=ignore_case), positive="Aa")
        assert data.y.tolist() == signs
        assert (data.places_of(np.array(["AA"])) > 0) == ignore_case


def test_means_come_from_the_chosen_classes(saved):
    path = saved("x,y\n1,a\n?,a\n900,c\n3,b\n")
    data = read_dataset(path, ReadOptions(missing="mean"), classes=["a", "b"])
    assert data.X.ravel().tolist() == [1, 2, 3]


def test_new_rows_are_read_as_the_training_rows_were(saved):
    options = ReadOptions(one_hot="zip")
    trained = read_dataset(saved("pay;zip;y\n1,5;07;a\n2,5;x;b\n"), options)
    assert for_model(saved("pay;zip\n1.500;07\n"), trained).X.tolist() == [[1500, 1, 0]]


def test_the_only_feature_may_count(saved):
    table = read_table(saved("".join(f"{i},{i > 20}\n" for i in range(40))))
    assert table.X.ravel().tolist() == list(range(40))


def test_a_model_finds_its_columns_by_name(saved):
    trained = read_dataset(saved(PETS), ReadOptions(missing="mean", **PET_OPTIONS))
    table = for_model(saved("Mass,owner,coat,age\n2,x,red,3\n4,y,green,5\n"), trained)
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
    trained = read_dataset(saved("5,a,0.5,3\n8,b,1.5,4\n"), ReadOptions(label="2", drop=("1",)))
    table = for_model(saved(text), trained)
    assert table.X.tolist() == [[1, 2]]
    assert (table.labels is not None) == labelled


def test_names_match_whatever_their_case_and_underscores(saved):
    trained = read_dataset(saved("body_mass,age,y\n1,2,0\n3,4,1\n"))
    table = for_model(saved("Age,Body Mass\n1,2\n"), trained)
    assert table.X.tolist() == [[2, 1]]


def test_a_model_from_arrays_counts_columns(saved):
    path = saved("1,2,0\n3,5,1\n")
    models = {d: as_dataset(np.eye(2, d), [0, 1]) for d in (2, 3, 5)}
    assert for_model(path, models[2]).labels.tolist() == [0, 1]
    assert for_model(path, models[3]).labels is None
    with pytest.raises(InputError, match="takes 5 columns and it has 3"):
        for_model(path, models[5])
    with pytest.raises(InputError, match="one column more than the model takes"):
        for_model(saved("1,2,0.5\n2,5,7.5\n"), models[2])


def test_a_file_that_lacks_either_the_id_or_the_label_gets_a_question(saved):
    trained = read_dataset(saved("5,0.5,3,0\n8,1.5,4,1\n"), ReadOptions(drop="1"))
    assert for_model(saved("9,0.5,7\n"), trained).X.tolist() == [[0.5, 7]]
    with pytest.raises(InputError, match="one column more"):
        for_model(saved("0.5,7,1\n"), trained)
    assert for_model(saved("0.5,7,1\n"), trained, label="3").X.tolist() == [[0.5, 7]]
