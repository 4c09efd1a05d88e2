import pytest
from scipy import sparse

import qpsvm
from tests.support import run


@pytest.fixture(autouse=True)
def _one_gigabyte(monkeypatch):
    monkeypatch.setattr("qpsvm.limits.usable_memory", lambda: 10**9)


@pytest.mark.parametrize("width", [10**8, 10**12])
def test_a_sparse_matrix_too_wide_for_theta(width):
    X = sparse.csr_array(([1.0, 1.0], [0, width - 1], [0, 1, 2]), shape=(2, width))
    with pytest.raises(qpsvm.InputError, match=f"{width:,} columns.*GB.*renumber"):
        qpsvm.solve(qpsvm.SoftMargin(), X, [0, 1])


def test_a_libsvm_file_is_judged_by_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr("qpsvm.limits.fits_in_memory", lambda size: False)
    (tmp_path / "data").write_text("1 1:1 2:1\n0 1:2\n")
    assert "a matrix of about 3 values needs" in run("solve", tmp_path / "data").stderr
