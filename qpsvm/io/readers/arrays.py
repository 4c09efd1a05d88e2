"""Files that hold X and y as ready arrays: NumPy's .npz and MATLAB's .mat."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Matrix, as_dense
from formulations.errors import InputError
from qpsvm.data.labels import as_labels, listing
from qpsvm.data.matrix import as_matrix
from qpsvm.io.readers.source import damage_in
from qpsvm.io.readers.table import Table
from qpsvm.limits import require_memory, require_width

_CSR = ("data", "indices", "indptr", "shape")
_WANTED = {"X", "x", "y", "Y", "format", *_CSR}


def read_npz(path: Path) -> Table:
    with damage_in("an .npz archive"), zipfile.ZipFile(path) as archive:
        members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
        if not ({"X", "x"} & set(members) or set(_CSR) <= set(members)):
            raise InputError(
                f"it holds {listing(list(members)) or 'nothing'}, but needs X and y, or "
                f"{', '.join(_CSR)} and y"
            )
        wanted = {name: member for name, member in members.items() if name in _WANTED}
        size = sum(member.file_size for member in wanted.values())
        require_memory(size, "unpacking it", "use a memory-mapped .npy array from Python")
        arrays = {name: _array(archive, member) for name, member in wanted.items()}
    return _as_table(arrays)


def read_mat(path: Path) -> Table:
    from scipy.io import loadmat

    with damage_in("a MATLAB file of version 7 or below"):
        contents = loadmat(path, spmatrix=False)
    arrays = {name: each for name, each in contents.items() if not name.startswith("__")}
    if not {"X", "x"} & set(arrays):
        raise InputError(f"it holds {listing(list(arrays)) or 'nothing'}, but needs X and y")
    for name in {"y", "Y"} & set(arrays):
        y = as_dense(arrays[name])
        if y.dtype == object:  # a cell array
            y = np.array(["".join(map(str, np.ravel(cell))) for cell in y.ravel()])
        y = np.char.rstrip(y) if y.dtype.kind == "U" else y
        arrays[name] = y.ravel() if 1 in y.shape else y
    others = [name for name in arrays if name not in _WANTED]
    return _as_table(arrays, (f"only X and y were read, not {listing(others)}",) * bool(others))


def _as_table(arrays: dict[str, Any], notes: tuple[str, ...] = ()) -> Table:
    X = as_matrix(_matrix(arrays))
    y = arrays.get("y", arrays.get("Y"))
    if y is not None:
        y = as_labels(np.char.decode(y, "utf-8") if y.dtype.kind == "S" else y, X.shape[0])
    return Table(X, y, notes=notes)


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    try:
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InputError(
            f"{member.filename} holds Python objects, and pickles are never loaded: save it as "
            "numbers, or as text with .astype(str)"
        ) from None


def _matrix(arrays: dict[str, NDArray[Any]]) -> Matrix:
    dense = arrays.get("X", arrays.get("x"))
    if dense is not None:
        return dense
    from scipy import sparse

    if "format" in arrays and arrays["format"].astype(str).tolist() != "csr":
        raise InputError("its sparse matrix is not CSR: save X.tocsr()")
    data, indices, indptr, shape = (arrays[name] for name in _CSR)
    if shape.shape != (2,) or any(each.dtype.kind not in "iu" for each in (indices, indptr, shape)):
        raise InputError("indices, indptr and shape must be integers, and shape two of them")
    if data.dtype.kind not in "biuf" or indptr.ndim != 1 or (indptr[1:] < indptr[:-1]).any():
        raise InputError("its arrays do not make a CSR matrix: data is numbers, and indptr ascends")
    require_width(int(shape[1]), f"a matrix of {int(shape[1]):,} columns")
    try:
        X = sparse.csr_array((data, indices, indptr), shape=tuple(shape.tolist()))
        X.check_format(full_check=True)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"its arrays do not make a CSR matrix ({error})") from None
    return X
