"""A kernel classifier in an archive: its kernel, support vectors and coefficients."""

from typing import Any

import numpy as np

from formulations.base import Array, Matrix
from formulations.errors import InputError
from formulations.kernels import RBF, FunctionKernel, Kernel, Polynomial, Precomputed, as_kernel
from qpsvm.data.kernel_rows import Expansion
from qpsvm.data.matrix import is_sparse
from qpsvm.storage.archive import Arrays, Header, numbers

_KINDS: dict[str, type[Kernel]] = {"rbf": RBF, "polynomial": Polynomial, "precomputed": Precomputed}
_CSR = ("data", "indices", "indptr")
_PROBED_VECTORS = 8


def expansion_parts(expansion: Expansion) -> tuple[Header, Arrays]:
    kernel, vectors = expansion.kernel, expansion.vectors
    name = next((name for name, kind in _KINDS.items() if type(kernel) is kind), "function")
    arrays = {"support": expansion.rows, "coefficients": expansion.coefficients}
    if is_sparse(vectors):
        arrays |= {f"vectors_{part}": getattr(vectors, part) for part in _CSR}
    elif vectors is not None:
        arrays["vectors"] = vectors
    settings = vars(kernel) if name in ("rbf", "polynomial") else {}
    if name == "function":
        settings = {"pairwise": isinstance(kernel, FunctionKernel) and kernel.pairwise}
        arrays["probe"] = _probe(kernel, vectors)
    return {"name": name, "description": repr(kernel), "settings": settings}, arrays


def expansion_from(header: Header, arrays: Arrays, d: int, supplied: Any) -> Expansion:
    described, count = header["kernel"], len(arrays["support"])
    rows, coefficients = (numbers(arrays, name, count) for name in ("support", "coefficients"))
    vectors = None
    if described["name"] != "precomputed":
        vectors = _vectors(arrays, count, d)
    elif rows.dtype.kind != "i" or not ((rows >= 0) & (rows < d)).all():
        raise ValueError("support names rows that the Gram matrix lacks")
    if described["name"] == "function":
        kernel = _resupplied(described, supplied, vectors, arrays["probe"])
    else:
        kernel = _KINDS[described["name"]](**described["settings"])
    return Expansion(kernel, rows, vectors, coefficients, float(header["theta_norm"]))


def _vectors(arrays: Arrays, count: int, d: int) -> Matrix:
    if "vectors" in arrays:
        return numbers(arrays, "vectors", count, d)
    from scipy import sparse

    vectors = sparse.csr_array(tuple(arrays[f"vectors_{part}"] for part in _CSR), shape=(count, d))
    vectors.check_format(full_check=True)
    return vectors


def _resupplied(described: Header, supplied: Any, vectors: Matrix, probe: Array) -> Kernel:
    name = described["description"]
    if callable(supplied) and not isinstance(supplied, Kernel):
        supplied = FunctionKernel(supplied, described["settings"]["pairwise"])
    kernel = as_kernel(supplied)
    if kernel is None:
        raise InputError(
            f"its kernel is the function {name}, and a model holds no code: open it in Python with "
            "qpsvm.load(path, kernel=that_function)"
        )
    require_same_values(_probe(kernel, vectors), probe, f"the kernel {kernel!r}", name)
    return kernel


def require_same_values(found: Array, saved: Array, given: str, original: str) -> None:
    """Refuse a function that does not give what the model's own gave when it was saved."""
    size = np.abs(saved).max(initial=0)
    if found.shape != saved.shape or not np.allclose(found, saved, rtol=0, atol=1e-9 * size):
        raise InputError(f"{given} gives other values than {original} did when the model was saved")


def _probe(kernel: Kernel, vectors: Matrix) -> Array:
    few = vectors[:_PROBED_VECTORS]
    return kernel(few, few) if few.shape[0] else np.empty((0, 0))
