"""A user's solver, given as a plain function of the data or of a quadratic program's matrices."""

import inspect
import math
import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice
from typing import Any, Self

import numpy as np

from formulations.base import Answer, Array, as_dense
from formulations.errors import InputError
from qpsvm.bench.identity import code_digest, pack
from qpsvm.bench.programs import Matrices, matrices
from qpsvm.bench.stopwatch import Stopwatch
from qpsvm.bench.timed_solver import (
    DEFAULTS,
    Call,
    CannotPose,
    Ladder,
    Reply,
    TimedSolver,
    claim_of,
)

_OF_DATA = ("X", "y", "C", "sample_weight", "costs", "offset", "formulation", "tol", "start")
_OF_PROGRAM = ("P", "q", "A", "l", "u", "tol", "start")
_RETURNS = "return (theta, theta0), (theta, theta0, alpha), or a dict or object with those names"
_BETWEEN_LOOKS = 0.02  # of the iterates so far: so many are taken before the next one is judged
_unpack = cache(pickle.loads)


@dataclass(frozen=True)
class Function(TimedSolver):
    """Its parameters are filled by name, and say which problems it can pose."""

    packed: bytes = field(repr=False)
    digest: str
    parameters: tuple[tuple[str, str], ...]  # each one's name, and what it is given
    on_factor: bool = False

    @classmethod
    def of(cls, name: str, function: Callable[..., Any], on_factor: bool) -> Self:
        packed, parameters = pack(function, f"the solver {name}"), _parameters(name, function)
        return cls(name, packed, code_digest(function), parameters, on_factor)

    @property
    def build(self) -> str:
        return self.digest + " on the factor" * (self.on_factor and "P" in self._takes)

    @property
    def starts_warm(self) -> bool:
        return "start" in self._takes

    @property
    def _takes(self) -> set[str]:
        return {offer for _, offer in self.parameters}

    def ladder(self, accuracy: float) -> Ladder:
        return super().ladder(accuracy) if "tol" in self._takes else DEFAULTS

    def warm_up(self, formulation: object) -> None:
        """Only load it: a user's function is never called on data that the user did not give."""
        _unpack(self.packed)

    def solve(self, call: Call) -> Reply | Iterator[Reply]:
        """It gets copies, so that it can neither spoil the data nor recognize it."""
        if "P" in self._takes:
            posed = matrices(call, self.on_factor)
            offers = {name: getattr(posed.program, name).copy() for name in _OF_PROGRAM[:5]}
            read = partial(_program_reply, call, posed)
        else:
            offers, read = self._data_offers(call), partial(_classifier_reply, call)
        function = _unpack(self.packed)
        signature = inspect.signature(function)
        bound, offers = (
            signature.bind_partial(),
            offers | {"start": call.start, "tol": call.tolerance},
        )
        for name, offer in self.parameters:
            if offers[offer] is not None:
                bound.arguments[name] = offers[offer]
            elif signature.parameters[name].default is inspect.Parameter.empty:
                bound.arguments[name] = 1e-6 if offer == "tol" else None
        bound.apply_defaults()
        with call.watch:
            returned = function(*bound.args, **bound.kwargs)
        if isinstance(returned, Iterator):
            return _iterates(returned, call.watch, read)
        return read(returned, "optimal")

    def _data_offers(self, call: Call) -> dict[str, Any]:
        formulation, data, takes = call.formulation, call.data, self._takes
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


def _iterates(
    steps: Iterator[Any], watch: Stopwatch, read: Callable[[Any, str], Reply]
) -> Iterator[Reply]:
    """The clock runs only between yields. To come to an end is to claim an optimum."""
    count, last, is_running = 0, None, True
    while is_running:
        goal = count + 1 + int(_BETWEEN_LOOKS * count)
        with watch:
            for last in islice(steps, goal - count):  # noqa: B007
                count += 1
        is_running = count == goal
        reply = read(last, "iterating" if is_running else "optimal")
        yield replace(reply, iterations=reply.iterations or count)


def _parameters(name: str, function: Callable[..., Any]) -> tuple[tuple[str, str], ...]:
    try:
        declared = inspect.signature(function).parameters
    except (TypeError, ValueError):
        raise InputError(f"the solver {name} is not a function with named parameters") from None
    offered, needed = (_OF_PROGRAM, 5) if {"P", "q"} <= set(declared) else (_OF_DATA, 2)
    unnamed = [offer for offer in offered[:needed] if offer not in declared]
    filled = []
    for parameter in declared.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.name in offered:
            filled.append((parameter.name, parameter.name))
        elif parameter.default is parameter.empty:
            if not unnamed:
                raise InputError(
                    f"the solver {name} needs {parameter.name!r}, which a benchmark cannot give: "
                    f"its parameters are filled by name from {', '.join(offered)}"
                )
            filled.append((parameter.name, unnamed.pop(0)))
    if unnamed:
        raise InputError(
            f"the solver {name} must take the data, as in solve(X, y, C), or the matrices, as in "
            "solve(P, q, A, l, u)"
        )
    return tuple(filled)


def _parts(returned: Any, names: tuple[str, ...]) -> dict[str, Any]:
    """What was returned, by name, whether it was a vector, a tuple, a mapping or an object."""
    if isinstance(returned, Mapping):
        return dict(returned)
    if isinstance(returned, tuple | list) and returned and _is_vector(returned[0]):
        return dict(zip(names, returned, strict=False))
    if isinstance(returned, np.ndarray | list):
        return {names[0]: returned}
    info = getattr(returned, "info", None)  # where OSQP and PIQP keep these
    facts = {"status": getattr(info, "status", None), "iterations": getattr(info, "iter", None)}
    return {name: getattr(returned, name, facts.get(name)) for name in (*names, *facts)}


def _program_reply(call: Call, posed: Matrices, returned: Any, claim: str) -> Reply:
    parts, program = _parts(returned, ("x", "y")), posed.program
    x = _vector("x", parts.get("x"), len(program.q))
    status = claim_of(parts.get("status") or claim, call)
    if status == claim and x is None:
        raise ValueError(f"it returned {type(returned).__name__}, and must return x or (x, y)")
    answer = posed.answer(x, _vector("y", parts.get("y"), len(program.l)))
    return Reply(answer, status, parts.get("iterations"), returned)


def _classifier_reply(call: Call, returned: Any, claim: str) -> Reply:
    formulation, data = call.formulation, call.data
    parts = _parts(returned, ("theta", "theta0", "alpha"))
    if hasattr(returned, "coef_"):
        parts = {"theta": returned.coef_, "theta0": getattr(returned, "intercept_", 0.0)}
        parts["iterations"] = getattr(returned, "n_iter_", None)
    theta = _vector("theta", parts.get("theta"), data.d) if formulation.kernel is None else None
    alpha = _vector("alpha", parts.get("alpha"), data.n)
    theta0 = _vector("theta0", parts.get("theta0"), 1)
    status = claim_of(parts.get("status") or claim, call)
    missing = (theta is None and alpha is None) or (theta0 is None and formulation.offset)
    if status == claim and missing:
        raise ValueError(f"it returned {type(returned).__name__}, and must {_RETURNS}")
    answer = Answer(theta, 0.0 if theta0 is None else float(theta0[0]), alpha, math.nan)
    return Reply(answer, status, parts.get("iterations"), returned)


def _is_vector(value: Any) -> bool:
    return value is None or np.ndim(value) > 0


def _vector(name: str, value: Any, length: int) -> Array | None:
    if value is None:
        return None
    vector = np.array(as_dense(value), dtype=float).ravel()
    if len(vector) != length:
        raise ValueError(f"it returned {len(vector)} numbers for {name}, which has {length}")
    return vector
