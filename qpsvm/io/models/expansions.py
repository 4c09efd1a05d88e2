"""A kernel classifier in an archive: its kernel, support vectors and coefficients."""

from typing import Any

import numpy as np

from formulations.base import Array, Matrix
from formulations.features import PolynomialFeatures
from formulations.kernels import RBF, FunctionKernel, Kernel, Polynomial, Precomputed
from qpsvm.io.models.archive import Arrays, Header
from qpsvm.io.models.parts import (
    matrix,
    matrix_parts,
    numbers,
    require_function,
    require_same_values,
)
from qpsvm.kernels.rows import Expansion

_KINDS: dict[str, type[Kernel]] = {"rbf": RBF, "polynomial": Polynomial, "precomputed": Precomputed}
_PROBED_VECTORS = 8


def expansion_parts(expansion: Expansion) -> tuple[Header, Arrays]:
    kernel, vectors = expansion.kernel, expansion.vectors
    name = next((name for name, kind in _KINDS.items() if type(kernel) is kind), "function")
    arrays: dict[str, Any] = {"support": expansion.rows, "coefficients": expansion.coefficients}
    arrays |= {"feature_theta": expansion.theta, "recentred": expansion.recentred}
    if vectors is not None:
        arrays |= matrix_parts("vectors", vectors)
    settings = vars(kernel) if name in ("rbf", "polynomial") else {}
    if kernel.nearest_semidefinite:
        settings = {"nearest_semidefinite": True}
    if name == "function":
        settings |= {"pairwise": isinstance(kernel, FunctionKernel) and kernel.pairwise}
        arrays["kernel_probe"] = _probe(kernel, vectors)
    return {"name": name, "description": repr(kernel), "settings": settings}, arrays


def expansion_from(header: Header, arrays: Arrays, d: int, supplied: Any) -> Expansion:
    described, count = header["kernel"], len(arrays["support"])
    rows, coefficients = (numbers(arrays, name, count) for name in ("support", "coefficients"))
    vectors = None
    if described["name"] != "precomputed":
        vectors = matrix(arrays, "vectors", count, d)
    elif rows.dtype.kind != "i" or not ((rows >= 0) & (rows < d)).all():
        raise ValueError("support names rows that the Gram matrix lacks")
    if described["name"] == "function":
        kernel = _resupplied(described, supplied, vectors, arrays["kernel_probe"])
    else:
        kernel = _KINDS[described["name"]](**described["settings"])
    theta = recentred = None
    if "feature_theta" in arrays:
        theta = numbers(arrays, "feature_theta", PolynomialFeatures(**vars(kernel)).width(d))
    if "recentred" in arrays:
        recentred = numbers(
            arrays, "recentred", PolynomialFeatures(vars(kernel)["degree"]).width(d)
        )
    return Expansion(
        kernel, rows, vectors, coefficients, float(header["theta_norm"]), theta, recentred
    )


def _resupplied(described: Header, supplied: Any, vectors: Matrix, probe: Array) -> Kernel:
    require_function(supplied, "kernel", described["description"])
    if not isinstance(supplied, Kernel):
        supplied = FunctionKernel(supplied, **described["settings"])
    require_same_values(_probe(supplied, vectors), probe, "kernel", described["description"])
    return supplied


def _probe(kernel: Kernel, vectors: Matrix) -> Array:
    few = vectors[:_PROBED_VECTORS]
    return kernel(few, few) if few.shape[0] else np.empty((0, 0))
