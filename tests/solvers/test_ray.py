import numpy as np
import pytest
from scipy import sparse

import qpsvm
from qpsvm.certify import witness
from qpsvm.core.attempt import Goal
from qpsvm.solvers import ray
from tests.support import assert_witness, posed, separable


@pytest.mark.parametrize("offset", [True, False])
def test_many_columns_need_no_search_among_the_rows(offset, monkeypatch):
    monkeypatch.setattr(ray, "find_witness", lambda *_: None)
    monkeypatch.setattr(witness, "_MOST_DENSE", 0)
    rng = np.random.default_rng(0)
    X, y = (rng.random((800, 220)) < 0.05) * 1.0, rng.choice([-1.0, 1.0], 800)
    X[y < 0, :5] = 0  # these columns separate some rows, whose weights must be exactly zero
    for rows in (X, sparse.csr_array(X)):
        solution = qpsvm.solve(qpsvm.HardMargin(offset=offset), rows, y, solver="native")
        assert_witness(solution.witness, X, y, offset)


def test_separable_data_has_no_witness(monkeypatch):
    monkeypatch.setattr(witness, "_MOST_DENSE", 0)
    X, y = separable(600, 210, gap=1e-3)
    found = ray.witness_from(
        posed(qpsvm.HardMargin(), sparse.csr_array(X), y), np.ones(600), Goal()
    )
    assert not found.proves
