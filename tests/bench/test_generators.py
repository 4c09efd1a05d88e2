import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import qpsvm

KINDS = ("separable", "overlapping", "sparse", "badly-scaled")


@given(st.sampled_from(KINDS), st.integers(2, 40), st.integers(1, 40), st.integers(0, 99))
def test_any_size_gives_valid_data_that_the_seed_fixes(kind, n, d, seed):
    (X, y), (again, _) = (qpsvm.generate(kind, n, d, seed=seed) for _ in range(2))
    assert qpsvm.as_dataset(X, y).X.shape == (n, d)
    assert abs(y.sum()) <= 1
    assert abs(X - again).max() == 0


def test_each_kind_is_what_it_says():
    assert qpsvm.solve(qpsvm.HardMargin(), *qpsvm.generate("separable", 300, 5)).margin >= 0.5
    X, y = qpsvm.generate("overlapping", 2000, 3)
    assert np.linalg.norm(X[y > 0].mean(0) - X[y < 0].mean(0)) == pytest.approx(2, abs=0.15)
    assert (qpsvm.generate("overlapping", 2000, 3, seed=1)[0] != X).all()
    spread = qpsvm.generate("badly-scaled", 300, 5)[0].std(axis=0)
    assert spread.max() / spread.min() > 1e5
    X, y = qpsvm.generate("sparse", 100, 10_000)
    assert X.nnz <= 4000
    np.testing.assert_allclose(sparse.linalg.norm(X, axis=1), 1)


@pytest.mark.parametrize(
    ("asked", "complaint"),
    [
        (("round", 5, 5), "choose from separable"),
        (("sparse", 1, 5), "n must be"),
        (("separable", 10**12, 50), "GB of memory"),
    ],
)
def test_bad_requests_are_refused(asked, complaint):
    with pytest.raises(qpsvm.InputError, match=complaint):
        qpsvm.generate(*asked)
