"""`Solution.exact`: the optimum in fractions."""

import math
import numbers
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from formulations.base import Answer, Indices
from formulations.errors import InputError
from formulations.kernels import Polynomial
from qpsvm import text
from qpsvm.certify.exact.optimum import Optimum
from qpsvm.certify.exact.rationals import ONE, ZERO, AsPrinted, Rationals, product
from qpsvm.certify.exact.rows import TooLargeError
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.pose import pose
from qpsvm.core.solution import Solution, Status

MOST_CELLS = 5_000_000
MOST_UNKNOWNS = 400  # the fewer of the columns and the free multipliers
_SECONDS = 60.0
_SHOWN_DIGITS = 40


class _Reduced(NamedTuple):
    """A ratio that `Fraction` takes as it is. Its own gcd is slow on thousands of digits."""

    numerator: int
    denominator: int


numbers.Rational.register(_Reduced)


@dataclass(frozen=True, eq=False, repr=False)
class ExactSolution(text.Printed):
    """The optimum as `Fraction`s, or the `witness` that there is none.

    It has `status`, `theta`, `theta0`, `theta0_interval`, `alpha`, `support`, `objective` and
    `gap`. Vectors are arrays of objects.
    """

    _solution: Solution
    _optimum: Optimum

    @property
    def status(self) -> Status:
        return Status.OPTIMAL if self._optimum.witness is None else Status.NOT_SEPARABLE

    @cached_property
    def witness(self) -> Rationals | None:
        return None if self._optimum.witness is None else _fractions(self._optimum.witness)

    @cached_property
    def theta(self) -> Rationals | None:
        """None with a kernel."""
        return None if self._solution.formulation.kernel else self._per_level(self._optimum.theta)

    @cached_property
    def theta0(self) -> Fraction | None:
        return self._per_level(self._optimum.theta0)

    @cached_property
    def theta0_interval(self) -> tuple[Fraction, Fraction] | None:
        room = self._per_level(self._optimum.room)
        return None if room is None else (self.theta0 - room, self.theta0 + room)

    @cached_property
    def alpha(self) -> Rationals | None:
        return self._per_level(self._optimum.alpha)

    @property
    def support(self) -> Indices | None:
        used = self._optimum.alpha != 0
        return None if self.witness is not None else self._solution.data.row_numbers[used]

    @cached_property
    def objective(self) -> Fraction | None:
        """In the formulation's own units."""
        return (
            None
            if self.witness is not None
            else _fraction(self._optimum.program.unit * self._optimum.objective)
        )

    @cached_property
    def gap(self) -> Fraction | None:
        """Primal minus dual, each worked out from its own formula."""
        return (
            None
            if self.witness is not None
            else _fraction(self._optimum.program.unit * (self._primal - self._optimum.objective))
        )

    def to_dict(self) -> dict[str, Any]:
        """Each fraction as text, such as "3/5"."""
        names = ["theta", "theta0", "theta0_interval", "alpha", "objective", "gap", "witness"]
        return {"status": self.status} | {name: _written(getattr(self, name)) for name in names}

    def __str__(self) -> str:
        numbered = self._solution.data.row_numbers
        if self.witness is not None:
            return text.table([("exact witness", _by_row(self.witness, numbered))])
        low, high = self.theta0_interval or (0, 0)
        interval = f", the middle of [{_shown(low)}, {_shown(high)}]" if low < high else ""
        facts = [("exact objective", _shown(self.objective)), ("exact gap", _shown(self.gap))]
        if self.theta is not None:
            facts.append(("exact θ", f"[{_listed([*map(_shown, self.theta[:13])])}]"))
        facts.append(("exact θ₀", _shown(self.theta0) + interval))
        return text.table([*facts, ("exact α", _by_row(self.alpha, numbered))])

    def _per_level(self, values: Any) -> Any:
        if self.witness is not None:
            return None
        level = self._optimum.level or ONE
        values = values if level == 1 else values / level
        return _fractions(values) if isinstance(values, np.ndarray) else _fraction(values)

    @cached_property
    def _primal(self) -> fmpq:
        best, program = self._optimum, self._optimum.program
        low, high = program.low[: program.n], program.high[: program.n]
        paying = np.flatnonzero((best.shortfalls > 0) | ((best.shortfalls < 0) & (low != 0)))
        shortfalls = program.exact_shortfalls(paying, best.point.z, best.point.x)
        # ℓ(u) is the most that a·u − q·a²/2 can be, within the bounds on a.
        ridge = program.ridge(paying)
        slopes = np.where(best.shortfalls[paying] > 0, high[paying], low[paying])
        if program.softness:
            wanted = zip(shortfalls / ridge, slopes, strict=True)
            slopes = np.array([a if end is None else min(a, end, key=abs) for a, end in wanted])
        loss = product(slopes, shortfalls - ridge * slopes / 2) if len(paying) else ZERO
        corners = product(np.abs(best.theta), program.high[program.n :][: len(best.theta)])
        return program.l2 * best.square / 2 + corners + loss + product(program.g, best.point.z)


def exact_solution(solution: Solution) -> ExactSolution:
    formulation, data = solution.formulation, solution.data
    if data.X.shape[0] != data.n:
        raise InputError(
            "a saved model has no training rows to be exact on: solve on the data again"
        )
    form = formulation.common_form(data)
    if form is None or form.penalty.general or type(form.kernel) not in (type(None), Polynomial):
        raise InputError(
            f"{formulation!r} has no answer in fractions: that takes a loss with ½‖θ‖², ‖θ‖₁ or "
            "their mix, and a polynomial kernel or none"
        )
    if data.X.size > MOST_CELLS:
        raise InputError(
            f"{data.X.size:,} values are past the limit of {MOST_CELLS:,} for an exact answer"
        )
    if data.X.dtype == np.float32:  # 0.1 is to be read as it prints in single precision
        data = replace(data, X=data.X.astype(str).astype(float))
    problem = pose(formulation, data)
    assert isinstance(problem, FamilyProblem)
    start = _start(problem, solution)
    unknowns = min(
        int(np.count_nonzero(problem.at_level(start.level).is_free(start.alpha))), problem.d
    )
    if unknowns > MOST_UNKNOWNS:
        raise InputError(
            f"an exact answer would have {unknowns:,} unknowns, past the limit of {MOST_UNKNOWNS}: "
            "use fewer columns or rows"
        )
    try:
        best = Optimum.near(problem, data, AsPrinted(data.fractions), start, _SECONDS)
    except (TooLargeError, OverflowError) as reason:
        raise InputError(f"there is no exact answer here: {reason}") from None
    return ExactSolution(solution, best)


def _start(problem: FamilyProblem, solution: Solution) -> Answer:
    if solution.witness is not None:
        return replace(problem.origin(), alpha=solution.witness)
    if solution.alpha is None:
        return problem.origin()
    theta = problem.theta_in(solution)
    given = problem.centred(Answer(theta, solution.theta0, solution.alpha, math.nan))
    return problem.complete(given, solution.kkt.tol)


def _fraction(value: fmpq) -> Fraction:
    return Fraction(_Reduced(int(value.p), int(value.q)))  # type: ignore[call-overload]


def _fractions(values: Rationals) -> Rationals:
    return np.fromiter(map(_fraction, values), object, len(values))


def _written(values: Any) -> Any:
    """Through FLINT, since Python refuses to write out integers of over 4,300 digits."""
    if isinstance(values, Fraction):
        return str(fmpq(values.numerator) / values.denominator)
    return None if values is None else [*map(_written, values)]


def _shown(value: Any) -> str:
    digits = (value.numerator.bit_length() + value.denominator.bit_length()) * math.log10(2)
    return str(value) if digits <= _SHOWN_DIGITS else f"≈{float(value):.15g} ({digits:,.0f} digits)"


def _listed(items: list[str]) -> str:
    return ", ".join(items[:12] + ["…"] * (len(items) > 12))


def _by_row(values: Any, numbered: Indices) -> str:
    return _listed([f"row {numbered[t]}: {_shown(values[t])}" for t in np.flatnonzero(values)[:13]])
