import numpy as np
import pytest
from scipy import sparse

from formulations.errors import InputError
from qpsvm import as_dataset, read_dataset
from qpsvm.io.readers.read import ReadOptions, read_for_model, read_table

X = np.array([[1.0, 0, 2], [0, 3, 0]])
CSR = {"data": [1.0, 2, 3], "indices": [0, 2, 1], "indptr": [0, 2, 3], "shape": [2, 3]}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.npz"


def test_dense_and_sparse(path):
    np.savez(path, X=X, y=[b"a", b"b"])
    assert read_table(path).labels.tolist() == ["a", "b"]
    assert np.array_equal(read_table(path).X, X)
    np.savez_compressed(path, y=[1, -1], **CSR)
    assert np.array_equal(read_table(path).X.toarray(), X)
    sparse.save_npz(path, sparse.csr_array(X))
    assert read_for_model(path, as_dataset(X, [1, -1])).labels is None


def test_a_model_gets_its_columns(path):
    np.savez(path, X=X, y=[1, -1])
    trained = read_dataset(path, ReadOptions(drop=("2",)))
    assert read_for_model(path, trained).X.tolist() == [[1, 2], [0, 0]]
    with pytest.raises(InputError, match="takes 4 columns and it has 3"):
        read_for_model(path, as_dataset(np.eye(2, 4), [1, -1]))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": X}, "holds 'features', but needs X and y"),
        ({"X": X, "y": np.array([{}, {}])}, "pickles are never loaded"),
        ({"X": X, "y": [1, 2, 3]}, "lengths differ"),
        ({"X": X * np.nan}, "NaN at row 0, column 0"),
        (CSR | {"indices": [0, 7, 1]}, "do not make a CSR matrix"),
        (CSR | {"indptr": [0, 9, 3]}, "do not make a CSR matrix"),
        (CSR | {"indptr": [0, 9, 0]}, "do not make a CSR matrix"),
        (CSR | {"data": ["a", "b", "c"]}, "do not make a CSR matrix"),
        (CSR | {"indices": [0.5, 2, 1]}, "must be integers"),
        (CSR | {"shape": [2, 10**12]}, "1,000,000,000,000 columns"),
        (CSR | {"format": "csc"}, "not CSR"),
    ],
)
def test_faults_are_named(path, arrays, message):
    np.savez(path, **arrays)
    with pytest.raises(InputError, match=message):
        read_table(path)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damage_to_any_byte_is_refused_or_harmless(path, save):
    save(path, X=X, y=[1, -1])
    whole = path.read_bytes()
    refused = 0
    for place, byte in enumerate(whole):
        path.write_bytes(whole[:place] + bytes([byte ^ 0x55]) + whole[place + 1 :])
        try:
            assert np.array_equal(read_table(path).X, X)
        except InputError:
            refused += 1
    assert refused > len(whole) / 4
