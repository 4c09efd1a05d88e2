import bz2
import gzip
import lzma
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formulations.errors import InputError
from qpsvm.io.readers.read import ReadOptions, read_dataset, read_table

HEADER = "height,mass,kind\n"
ROWS = "1.5,-2.25,no\n0.5,1200.5,yes\n-3,4,no\n2.125,0.75,yes\n7,8.5,no\n"
CLEAN = HEADER + ROWS
X = [[1.5, -2.25], [0.5, 1200.5], [-3, 4], [2.125, 0.75], [7, 8.5]]
LABELS = ["no", "yes", "no", "yes", "no"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def cells(form, text=CLEAN, delimiter=","):
    rows = (delimiter.join(map(form.format, line.split(","))) for line in text.splitlines())
    return "\n".join(rows) + "\n"


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and thousands": EUROPEAN.replace("1200", "1.200"),
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": cells('"{}"').replace(".", ","),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", " "),
    "aligned": cells("{:>9}", delimiter=""),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr and blank lines": CLEAN.replace("\n", "\r\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "crlf and blank lines": "Survey\r\n\r\n" + CLEAN.replace("\n", "\r\n\r\n"),
    "no last newline": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "empty rows": ",,\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "padded empty rows": CLEAN.replace("\n", "\n , , \n\t\n"),
    "title": "Survey of 2024\n\n" + CLEAN,
    "title with commas": "Survey, spring, wave two, final\n" + CLEAN,
    "title that is a year": "2024\n" + CLEAN,
    "padded title": "Survey,,\nYear,2024,\n,,\n" + CLEAN,
    "title over spaces": "A small survey\n" + CLEAN.replace(",", " "),
    "title over tabs": "Survey, spring\n\n" + CLEAN.replace(",", "\t"),
    "sep line": "sep=;\n" + EUROPEAN,
    "comments": "# one, two, three\n# four\n" + CLEAN,
    "comments among rows": CLEAN.replace("-3,", "# so far, so good, and, on\n-3,") + "# end\n",
    "commented header": "# " + CLEAN,
    "commented header and spaces": "# " + CLEAN.replace(",", " "),
    "units": HEADER + "cm,kg,\n" + ROWS,
    "no units": HEADER + "-,-,\n" + ROWS,
    "quotes": cells('"{}"'),
    "stray spaces": cells(" {}  "),
    "spaces inside quotes": cells('" {} "'),
    "no-break spaces": cells("{}\u00a0"),
    "minus sign": CLEAN.replace("-", "−"),
    "ending delimiter": CLEAN.replace("\n", ",\n"),
    "ending delimiter in rows only": HEADER + ROWS.replace("\n", ",\n"),
    "margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "mixed case": CLEAN.replace("4,no", "4,NO"),
    "capital that would sort first": CLEAN.replace("yes", "Yes").replace("4,no", "4,No"),
    "row names": HEADER + "".join(f'"{i}",{row}\n' for i, row in enumerate(ROWS.split(), 1)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(saved, form):
    table = read_dataset(saved(FORMS[form]))
    assert table.X.tolist() == X
    assert table.classes.decode(table.y).tolist() == LABELS
    assert (table.feature_names, table.label_name) == (("height", "mass"), "kind")


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "\ufeff" + ROWS,
        "Survey\n" + ROWS,
        "#9.5,9,no\n" + ROWS,
        ROWS.replace(",", " "),
        ROWS.replace(",", ";").replace(".", ","),
        ROWS.replace("\n", ",\n"),
    ],
)
def test_without_a_header_no_row_is_lost(saved, text):
    table = read_table(saved(text))
    assert table.X.tolist() == X
    assert table.feature_names == ("column 1", "column 2")


@pytest.mark.parametrize("header", ["0,1,target", "400,410,class"])
def test_a_label_s_name_marks_a_header_of_numbers(saved, header):
    assert read_table(saved(f"{header}\n{ROWS}")).X.tolist() == X


@pytest.mark.parametrize("top", ["0,1,2", "2019,2020,2021", "400,410,kind", "<5,<1,1"])
def test_a_first_row_of_two_readings_gets_a_question(saved, top):
    rows = ROWS if top.endswith("kind") else ROWS.replace("no", "1").replace("yes", "2")
    path = saved(f"{top}\n{rows}")
    with pytest.raises(InputError, match="--header or --no-header"):
        read_table(path)
    assert read_table(path, ReadOptions(header=True)).X.tolist() == X


@pytest.mark.parametrize("above", ["", HEADER])
@pytest.mark.parametrize("first", ["NA,NA,yes", "?,?,no", "<5,<1,yes", "5.1,3.5", "5.1,yes", "7"])
def test_a_damaged_first_row_is_never_passed_over(saved, above, first):
    with pytest.raises(InputError, match=f"line {1 + bool(above)}"):
        read_table(saved(f"{above}{first}\n{ROWS}"))


@pytest.mark.parametrize("padding", [0, 30_000])
def test_a_heading_with_a_line_break(saved, padding):
    table = read_table(saved(CLEAN.replace("mass", '"mass\n(kg)"') + ROWS * padding))
    assert (table.X[:5].tolist(), table.feature_names[1]) == (X, "mass (kg)")
    assert len(table.X) == 5 + 5 * padding


@pytest.mark.parametrize("whole_rows", [0, 300])
def test_a_point_that_could_be_either_is_not_guessed(saved, whole_rows):
    path = saved("a;b;y\n" + "950;6;0\n" * whole_rows + "1.234;5;0\n12.500;7;1\n")
    with pytest.raises(InputError, match="--decimal"):
        read_table(path)
    assert read_table(path, ReadOptions(decimal=",")).X[-1, 0] == 12500


def test_the_header_option_settles_doubt(saved):
    rows = "1,2,1\n3,4,0\n5,6,1\n"
    with pytest.raises(InputError, match=r"line 1, 'x 2020 7'.* --header or --no-header"):
        read_table(saved("x,2020,7\n" + rows))
    assert len(read_table(saved("x,2020,7\n" + rows), ReadOptions(header=True)).X) == 3
    with pytest.raises(InputError, match="line 1, column 1 has 'height'"):
        read_table(saved(CLEAN), ReadOptions(header=False))


def test_what_is_passed_over_is_noted(saved):
    assert read_table(saved(CLEAN)).notes == ()
    assert "'Survey of 2024'" in read_table(saved(FORMS["title"])).notes[0]


def test_a_comma_that_could_be_either_is_not_guessed(saved):
    path = saved("a;b;y\n1,234;5;0\n2,500;7;1\n")
    with pytest.raises(InputError, match="--decimal"):
        read_table(path)
    assert read_table(path, ReadOptions(decimal=",")).X[0, 0] == 1.234
    assert read_table(path, ReadOptions(decimal=".")).X[0, 0] == 1234


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_asked_for(saved, encoding):
    path = saved(CLEAN.replace("height", "größe").replace("yes", "sí"), encoding=encoding)
    with pytest.raises(InputError, match="--encoding"):
        read_table(path)
    table = read_table(path, ReadOptions(encoding=encoding))
    assert (table.feature_names[0], table.labels[1]) == ("größe", "sí")


def test_undecodable_bytes_far_down(saved):
    with pytest.raises(InputError, match="--encoding"):
        read_table(saved(CLEAN + ROWS * 2000 + "1,2,é\n", encoding="cp1252"))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(tmp_path, suffix, module):
    path = tmp_path / f"data.csv.{suffix}"
    path.write_bytes(module.compress(CLEAN.encode()))
    assert read_table(path).X.tolist() == X
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        ("1\n2\n3\n", "label column and at least one feature"),
        (CLEAN + "1,2,no,4\n", "line 7 has 4 cells where others have 3"),
        (CLEAN + ROWS * 100 + "1,2,no,4\n", "line 507 has 4 cells"),
        (CLEAN + '1,2,"no\n3,4,yes\n', "quote on line 7"),
        (CLEAN + "1,2\n", r"label is missing at line 7"),
        (CLEAN + "\n,,\n1,abc,no\n", r"line 9, column 'mass' has 'abc'"),
        (CLEAN + "1,inf,no\n", "column 'mass' is inf"),
        (CLEAN + "1,1_0,no\n", "'1_0', which is not a number"),
        (CLEAN + "?,?,?\n", r"line 7"),
        (CLEAN.replace("1.5,", "abc,"), r"line 2, column 'height' has 'abc'"),
        (CLEAN.replace("1.5,-2.25", "a,b"), r"line 2, column 'height' has 'a'"),
        (CLEAN.replace("1.5,-2.25", ","), r"missing at line 2"),
        (ROWS.replace("1.5,", "#DIV/0!,"), "#DIV/0!"),
        (ROWS.replace("1.5,", "#N/A,"), "missing at line 1, column 1"),
    ],
    ids=range(16),
)
def test_faults_are_named_with_their_place(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(text))


def test_a_table_too_large_for_memory_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr("qpsvm.limits.fits_in_memory", lambda size: False)
    with pytest.raises(InputError, match="a table of about 6 × 3 needs"):
        read_table(saved(CLEAN))


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[2] / "cases").glob("*.csv")))
def test_the_hard_cases_are_read_to_the_last_bit(path):
    rows = np.array([[*map(float, line.split(","))] for line in path.read_text().split()[1:]])
    table = read_table(path)
    assert np.array_equal(table.X, rows[:, :-1])
    assert np.array_equal(table.labels, rows[:, -1])


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    values=st.lists(st.tuples(*[st.floats(-1e99, 1e99)] * 2), min_size=2, max_size=8),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", "|."]),
    header=st.booleans(),
)
def test_any_floats_come_back_exactly(tmp_path_factory, values, marks, header):
    delimiter, decimal = marks
    rows = [[repr(a), repr(b), str(i % 2)] for i, (a, b) in enumerate([*values, (0.5, 0.25)])]
    text = "\n".join(delimiter.join(row) for row in [["a", "b", "y"]] * header + rows)
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    path.write_text(text.replace(".", decimal))
    assert read_table(path).X.tolist() == [*map(list, values), [0.5, 0.25]]


def test_integers_beyond_int64_and_long_decimals(saved):
    texts = ["123456789012345678901234567", "18446744073709551615", "0." + "0" * 30 + "1234567"]
    table = read_table(saved("a,b,c,y\n" + ",".join(texts) + ",1\n1,2,3,0\n"))
    assert table.X[0].tolist() == [float(text) for text in texts]


@pytest.mark.parametrize("last", ["1,2,no\n", '1, "2", "no"\n , , \n'])
def test_padding_far_down_a_large_file(saved, last):
    table = read_table(saved(CLEAN + ROWS * 20_000 + last))
    assert (len(table.X), table.X[-1].tolist(), table.labels[-1]) == (100_006, [1, 2], "no")


@pytest.mark.filterwarnings("ignore:Columns")
def test_a_category_is_the_same_all_through_a_large_file(saved):
    path = saved("zip,y\n" + "07,0\n07,1\n" * 300_000 + "x,1\n")
    assert read_table(path, ReadOptions(one_hot="zip")).feature_names == ("zip=07", "zip=x")
