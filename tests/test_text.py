import numpy as np

from qpsvm import text


def test_a_long_table_is_the_same_table():
    arrays = {
        "row": np.array([0, 1234567]),
        "score": np.array([-0.0, 1 / 3]),
        "gap": np.array([np.nan, np.inf]),
        "label": np.array(["100%s", "\x1b[0m"]),
        "true": np.array([True, False]),
    }
    rows = zip(*(each.tolist() for each in arrays.values()), strict=True)
    assert text.long_table(arrays) == text.table([list(arrays), *rows])


def test_a_wide_table_goes_on_below_with_its_keys(monkeypatch):
    monkeypatch.setattr(text, "screen_width", lambda: 10)
    assert text.table(["kabcd", "12345"], keys=1) == "k  a  b\n1  2  3\n\nk  c  d\n1  4  5"
