"""A user's solver, given as a plain function."""

import inspect
import math
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import numpy as np

from formulations.base import Answer, Array
from formulations.errors import InputError
from formulations.formulation import Formulation
from qpsvm.bench.identity import code_digest, pack
from qpsvm.bench.stopwatch import Stopwatch
from qpsvm.bench.timed_solver import DEFAULTS, CannotPose, Ladder, Reply, TimedSolver
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import is_sparse

OFFERED = ("X", "y", "C", "sample_weight", "costs", "offset", "tol", "formulation")
_RETURNS = "return (theta, theta0), (theta, theta0, alpha), or a dict or object with those names"
_unpack = cache(pickle.loads)


@dataclass(frozen=True)
class Function(TimedSolver):
    """Its parameters are filled by name, and say which problems it can pose."""

    packed: bytes = field(repr=False)
    digest: str
    parameters: tuple[tuple[str, str], ...]  # each one's name, and what of OFFERED it gets

    @classmethod
    def of(cls, name: str, function: Callable[..., Any]) -> Self:
        packed = pack(function, f"the solver {name}")
        return cls(name, packed, code_digest(function), _parameters(name, function))

    @property
    def build(self) -> str:
        return self.digest

    @property
    def _takes(self) -> set[str]:
        return {offer for _, offer in self.parameters}

    def ladder(self, accuracy: float) -> Ladder:
        return super().ladder(accuracy) if "tol" in self._takes else DEFAULTS

    def warm_up(self, formulation: Formulation) -> None:
        """Only load it: a user's function is never called on data that the user did not give."""
        _unpack(self.packed)

    def solve(
        self, formulation: Formulation, data: Dataset, tolerance: float | None, watch: Stopwatch
    ) -> Reply:
        function = _unpack(self.packed)
        signature = inspect.signature(function)
        offers = self._offers(formulation, data)
        call = signature.bind_partial()
        for name, offer in self.parameters:
            if offer != "tol":
                call.arguments[name] = offers[offer]
            elif tolerance or signature.parameters[name].default is inspect.Parameter.empty:
                call.arguments[name] = tolerance or 1e-6
        call.apply_defaults()
        with watch:
            returned = function(*call.args, **call.kwargs)
        return _reply(returned, formulation, data)

    def _offers(self, formulation: Formulation, data: Dataset) -> dict[str, Any]:
        """Copies, so that the function can neither spoil the data nor recognize it."""
        takes = self._takes
        offers = {
            "X": data.X.copy(),
            "y": data.y.copy(),
            "sample_weight": data.weights.copy(),
            "offset": formulation.offset,
            "formulation": formulation,
        }
        if (data.weights != 1).any() and not takes & {"sample_weight", "costs"}:
            raise CannotPose("the rows have weights, and it takes no sample_weight or costs")
        if not formulation.offset and not takes & {"offset", "formulation"}:
            raise CannotPose("it takes no offset, so it is taken to fit one always")
        if formulation.kernel is not None and "formulation" not in takes:
            raise CannotPose("it takes no formulation, so it cannot know the kernel")
        form = formulation.common_form(data)
        if form is not None and form.is_standard:
            return offers | {"costs": form.costs(data.weights), "C": form.C}
        if "formulation" not in takes or takes & {"C", "costs"}:
            raise CannotPose("it is written for the standard formulations")
        return offers


def _parameters(name: str, function: Callable[..., Any]) -> tuple[tuple[str, str], ...]:
    try:
        declared = inspect.signature(function).parameters
    except (TypeError, ValueError):
        raise InputError(f"the solver {name} is not a function with named parameters") from None
    unnamed = [offer for offer in ("X", "y") if offer not in declared]
    filled = []
    for parameter in declared.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.name in OFFERED:
            filled.append((parameter.name, parameter.name))
        elif parameter.default is parameter.empty:
            if not unnamed:
                raise InputError(
                    f"the solver {name} needs {parameter.name!r}, which a benchmark cannot give: "
                    f"its parameters are filled by name from {', '.join(OFFERED)}"
                )
            filled.append((parameter.name, unnamed.pop(0)))
    if unnamed:
        raise InputError(f"the solver {name} must take the data, as in solve(X, y, C)")
    return tuple(filled)


def _reply(returned: Any, formulation: Formulation, data: Dataset) -> Reply:
    names = ("theta", "theta0", "alpha", "status")
    if isinstance(returned, Mapping):
        parts = dict(returned)
    elif isinstance(returned, tuple | list) and len(returned) in (2, 3) and _is_vector(returned[0]):
        parts = dict(zip(names, returned, strict=False))
    elif hasattr(returned, "coef_"):
        parts = {"theta": returned.coef_, "theta0": getattr(returned, "intercept_", 0.0)}
    elif isinstance(returned, np.ndarray):
        parts = {"theta": returned}
    else:
        parts = {name: getattr(returned, name, None) for name in names}
    has_theta = formulation.kernel is None
    theta = _vector("theta", parts.get("theta"), data.d) if has_theta else None
    alpha = _vector("alpha", parts.get("alpha"), data.n)
    theta0 = _vector("theta0", parts.get("theta0"), 1)
    status = str(parts.get("status") or "optimal")
    missing = (theta is None and alpha is None) or (theta0 is None and formulation.offset)
    if status == "optimal" and missing:
        raise ValueError(f"it returned {type(returned).__name__}, and must {_RETURNS}")
    answer = Answer(theta, 0.0 if theta0 is None else float(theta0[0]), alpha, math.nan)
    return Reply(answer, status)


def _is_vector(value: Any) -> bool:
    return value is None or np.ndim(value) > 0


def _vector(name: str, value: Any, length: int) -> Array | None:
    if value is None:
        return None
    vector = np.array(value.toarray() if is_sparse(value) else value, dtype=float).ravel()
    if len(vector) != length:
        raise ValueError(f"it returned {len(vector)} numbers for {name}, which has {length}")
    return vector
