"""An answer as its author gave it."""

import math
from typing import Any

import numpy as np

from formulations.base import Answer, Array, as_dense
from formulations.errors import InputError
from formulations.numbers import number
from qpsvm.data.chunks import is_chunked, measured
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import LARGEST_VALUE

_PER_ROW = "one per row of X, zero for rows that are no support vector"


def as_candidate(
    data: Dataset, theta: Any = None, theta0: Any = None, alpha: Any = None, slack: Any = None
) -> Answer:
    """Validate and copy the parts. A row or column matrix, such as `coef_`, counts as a vector."""
    if theta is None and alpha is None:
        raise InputError("there is no answer to check: give theta (with theta0), alpha, or both")
    if data.survey is not None and slack is not None:
        raise InputError("on Dask data the slack is not checked: it is max(0, 1 − mₜ)")
    if not is_chunked(alpha) or data.survey is None:
        alpha = _vector("alpha", alpha, data.total_rows, _PER_ROW)
    elif (alpha := measured(alpha)).shape != (data.total_rows,):
        raise InputError(
            f"alpha has shape {alpha.shape} and needs {data.total_rows:,} values: {_PER_ROW}"
        )
    offset = _vector("theta0", theta0, 1, "a single number")
    slacks = _vector("slack", slack, data.n, "one per row of X")
    return Answer(
        _vector("theta", theta, data.d, "one per column of X, with the offset apart in theta0"),
        None if offset is None else float(offset[0]),
        alpha,
        math.nan,  # the level is for the judge to find
        variables={} if slacks is None else {"slack": slacks},
    )


def _vector(name: str, given: Any, length: int, meaning: str) -> Array | None:
    if given is None:
        return None
    try:
        values = np.asarray(as_dense(given))
        if values.dtype.kind in "OU":  # fractions, or their text
            values = np.reshape([number(each) for each in values.ravel().tolist()], values.shape)
        values = values.astype(float, casting="same_kind" if values.dtype.kind == "c" else "unsafe")
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold real numbers") from None
    if values.size != max(values.shape, default=1):
        raise InputError(f"{name} must be a vector, but its shape is {values.shape}")
    if values.size != length:
        raise InputError(f"{name} has {values.size:,} values and needs {length:,}: {meaning}")
    values = values.ravel()
    if not -LARGEST_VALUE < values.min() <= values.max() < LARGEST_VALUE:
        place = int((np.abs(values) < LARGEST_VALUE).argmin())
        where = f" at index {place}" if length > 1 else ""
        raise InputError(
            f"{name} is {'NaN' if np.isnan(values[place]) else values[place]}{where}: an answer "
            f"must be finite and below {LARGEST_VALUE:g} in size"
        )
    return values
