import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from formulations.errors import InputError
from qpsvm import as_dataset
from qpsvm.io.readers.read import ReadOptions, read_dataset, read_for_model, read_table

CLEAN = "+1 1:0.5 3:-2\n-1 2:1e-3\n-1\n"
X = [[0.5, 0, -2], [0, 1e-3, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", " \r\n\r\n").replace(" ", "\t "),
        "# made, by: hand\n" + CLEAN.replace("\n", " # a: b\n"),
        "1 qid:1 1:.5 3:-2.\n-1 qid:1 2:1E-3\n-1 qid:2",
        "1.0 0:0.5 2:-2\n-1 1:0.001\n-1\n",
        "1 3:-2 1:0.5\n-1 2:0.001\n-1\n",
    ],
)
def test_every_form_gives_the_clean_result(saved, text):
    table = read_table(saved(text, "data"))
    assert (table.X.toarray().tolist(), table.labels.tolist()) == (X, [1, -1, -1])


@pytest.mark.parametrize("zero_based", [True, False])
def test_agrees_with_scikit_learn(tmp_path, monkeypatch, zero_based):
    monkeypatch.setattr("qpsvm.io.readers.libsvm._CHUNK_CHARACTERS", 500)
    path = str(tmp_path / "data")
    matrix = sparse.random(200, 30, density=0.1, random_state=0)
    dump_svmlight_file(matrix, np.arange(200) % 3, path, zero_based=zero_based, comment="note")
    (expected, labels), table = load_svmlight_file(path), read_table(path)
    assert np.array_equal(table.X.toarray(), expected.toarray())
    assert np.array_equal(table.labels, labels)


def test_times_of_day_do_not_make_a_table_libsvm(saved):
    for text in ("12:30,1.5,0\n13:45,2.5,1\n", "12:30 1.5 0\n13:45 2.5 1\n"):
        assert read_table(saved(text), ReadOptions(drop=("1",))).X.tolist() == [[1.5], [2.5]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 1000000000000:1", "index 1,000,000,000,000 on line 4 .* 8,000 GB.*renumber"),
        ("1 " + "9" * 25 + ":1", "on line 4"),
        ("1 2:1 2:3", "line 4 has index 2 twice"),
        ("1 1:1 2:abc", "line 4 has '2:abc'"),
        ("1 1:nan", "line 4 has '1:nan'"),
        ("1 1:1e999", "line 4 has a value"),
        ("1 -1:2", "line 4 has '-1:2'"),
        ("1 1:2 7", "line 4 has '7'"),
        ("1:2 3:4", "line 4 has no label"),
    ],
)
def test_faults_are_named_with_their_line(saved, line, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(CLEAN + line))


def test_a_width_beyond_memory_is_refused(saved, monkeypatch):
    monkeypatch.setattr("qpsvm.limits.usable_memory", lambda: 10**9)
    with pytest.raises(InputError, match="index 100,000,000 on line 1 needs about"):
        read_table(saved("1 100000000:1\n"))


def test_options_that_do_not_apply_are_refused(saved):
    with pytest.raises(InputError, match="--label does not apply to a LIBSVM file"):
        read_table(saved(CLEAN), ReadOptions(label="2"))
    with pytest.raises(InputError, match="line 1 has index 0"):
        read_table(saved("1 0:1\n"), ReadOptions(index_base=1))
    with pytest.raises(InputError, match="no labels"):
        read_dataset(saved("1:1\n2:1\n"))


@pytest.mark.parametrize(
    ("training", "options", "new", "base", "expected"),
    [
        (CLEAN, {}, "1 2:7\n", None, [0, 7, 0]),
        (CLEAN, {}, "2:7\n", None, [0, 7, 0]),
        (CLEAN, {}, "1 2:7 9:1\n", None, [0, 7, 0]),
        (CLEAN, {}, "1 0:5 1:7\n", 0, [5, 7, 0]),
        (CLEAN, {}, "1 0:5 1:7\n", 1, [7, 0, 0]),
        ("1 0:1 2:1\n-1 1:1\n", {}, "1 1:7\n", None, [0, 7, 0]),
        ("1 2:1\n-1 1:1\n", {"index_base": 0}, "1 1:7\n", None, [0, 7, 0]),
        (CLEAN, {"drop": ("2",)}, "1 1:5 2:6 3:7\n", None, [5, 7]),
        (CLEAN, {"drop": ("3",)}, "1 1:5\n", None, [5, 0]),
    ],
)
def test_a_model_gets_the_columns_it_was_trained_on(saved, training, options, new, base, expected):
    trained = read_dataset(saved(training), ReadOptions(**options))
    table = read_for_model(saved(new), trained, ReadOptions(index_base=base))
    assert table.X.toarray().tolist() == [expected]
    assert bool(table.notes) == ("9:" in new or base == 1)


def test_columns_never_shift_on_a_guess(saved):
    from_file, from_arrays = read_dataset(saved(CLEAN)), as_dataset(X, [1, -1, -1])
    for trained, new in [(from_file, "1 0:5 1:7\n"), (from_arrays, "1 1:7\n")]:
        with pytest.raises(InputError, match="--index-base 0 or --index-base 1"):
            read_for_model(saved(new), trained)
    for new in ("1 0:5 2:7\n", "1 1:5 3:7\n"):
        assert read_for_model(saved(new), from_arrays).X.toarray().tolist() == [[5, 0, 7]]


def test_kernel_files_are_read_by_their_serial_numbers(saved):
    rows = "1 0:3 1:1 2:2 3:9\n-1 0:1 1:5 2:3 3:1\n"
    trained = read_dataset(saved(rows), ReadOptions(precomputed=True))
    assert trained.X.tolist() == [[9, 1], [1, 5]]
    assert read_for_model(saved("1 0:? 1:4 2:8 3:6\n"), trained).X.toarray().tolist() == [[6, 4]]
    plain = read_dataset(saved("1 0:2 1:1\n-1 0:1 1:2\n"), ReadOptions(precomputed=True))
    assert plain.X.toarray().tolist() == [[2, 1], [1, 2]]
