"""NumPy archives: dense `X`, or CSR `data`, `indices`, `indptr` and `shape`; labels in `y`."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.base import Matrix
from formulations.errors import InputError
from qpsvm.data.labels import as_labels, listing
from qpsvm.data.matrix import as_matrix
from qpsvm.io.readers.matrices import feature_columns, without_dropped
from qpsvm.io.readers.options import ReadOptions
from qpsvm.io.readers.table import Table
from qpsvm.limits import require_memory, require_width

_CSR = ("data", "indices", "indptr", "shape")
_WANTED = {"X", "x", "y", "Y", "format", *_CSR}


def read_npz(path: Path, options: ReadOptions) -> Table:
    arrays = _load(path)
    X = as_matrix(_matrix(arrays))
    y = arrays.get("y", arrays.get("Y"))
    if y is not None:
        y = as_labels(np.char.decode(y, "utf-8") if y.dtype.kind == "S" else y, X.shape[0])
    return without_dropped(Table(X, y), options)


def read_npz_for_model(
    path: Path, options: ReadOptions, names: Sequence[str] | None, n_features: int
) -> Table:
    table = read_npz(path, options)
    width, columns = table.X.shape[1], feature_columns(names)
    if width != n_features:
        if columns is None or options.drop or max(columns) >= width:
            raise InputError(f"the model takes {n_features} columns and it has {width}")
        table = replace(table, X=table.X[:, columns])
    return replace(table, feature_names=tuple(names) if names else None)


def _load(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
            if not ({"X", "x"} & set(members) or set(_CSR) <= set(members)):
                raise InputError(
                    f"it holds {listing(list(members)) or 'nothing'}, but needs X and y, or "
                    f"{', '.join(_CSR)} and y"
                )
            wanted = {name: member for name, member in members.items() if name in _WANTED}
            size = sum(member.file_size for member in wanted.values())
            require_memory(size, "unpacking it", "use a memory-mapped .npy array from Python")
            return {name: _array(archive, member) for name, member in wanted.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"it is damaged, or is no .npz archive ({error})") from None


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    try:
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, SyntaxError, TokenError) as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{member.filename} holds Python objects, and pickles are never loaded: save it "
                "as numbers, or as text with .astype(str)"
            ) from None
        raise InputError(f"{member.filename} is damaged ({error})") from None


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
