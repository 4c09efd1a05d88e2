"""Which solutions pose the same problem, whether they agree, and why groups differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from formulations.base import Array, Formulation, StandardFormulation
from formulations.kernels import Kernel
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset


@dataclass(frozen=True)
class Posing:
    """What makes a problem the one it is: the cost C in ½‖θ‖² + CΣξ, the offset and the kernel.

    A formulation outside the common form is a problem of its own, held in `other`.
    """

    C: float
    offset: bool
    unit: float = 1.0
    other: Formulation | None = None
    kernel: Kernel | None = None

    @classmethod
    def of(cls, formulation: Formulation, data: Dataset) -> "Posing":
        if not isinstance(formulation, StandardFormulation):
            return cls(math.nan, formulation.offset, other=formulation)
        form = formulation.common_form(data.weights)
        row = data.weights.argmax()
        C = float(form.costs[row] / data.weights[row])
        return cls(C, form.offset, form.unit, kernel=form.kernel)

    def same_as(self, other: "Posing") -> bool:
        if self.other is not None or other.other is not None:
            return self.other == other.other
        alike = self.offset == other.offset and self.kernel == other.kernel
        return alike and math.isclose(self.C, other.C, rel_tol=1e-12)

    def __str__(self) -> str:
        if self.other is not None:
            return repr(self.other)
        kind = "hard margin" if math.isinf(self.C) else f"soft margin, C = {self.C:.12g}"
        kind = kind if self.kernel is None else f"{kind}, kernel {self.kernel!r}"
        return kind if self.offset else f"{kind}, no offset"


@dataclass(frozen=True, eq=False)
class Group:
    """The solutions of one problem."""

    name: str
    posing: Posing
    solutions: tuple[Solution, ...]
    tol: float

    @cached_property
    def best(self) -> Solution | None:
        """The answer with the best check."""
        answered = [each for each in self.solutions if each.margins is not None]
        return min(answered, key=_doubt, default=None)

    @property
    def not_separable(self) -> bool:
        return any(each.status is Status.NOT_SEPARABLE for each in self.solutions)

    @cached_property
    def agree(self) -> bool:
        """All are verified with the same θ and θ₀ interval, or all are proved not separable."""
        statuses = {each.status for each in self.solutions}
        if statuses != {Status.OPTIMAL}:
            return statuses == {Status.NOT_SEPARABLE}
        return all(self.matches(each) for each in self.solutions)

    def distance(self, solution: Solution) -> float:
        """‖θ − θ_best‖ / ‖θ_best‖, or just the numerator where θ_best = 0."""
        best = self.best
        if best is not None and (apart := self._kernel_distance(best, solution)) is not None:
            return apart / (best.theta_norm or 1.0)
        if best is None or best.theta is None or solution.theta is None:
            return math.nan
        return float(np.linalg.norm(solution.theta - best.theta)) / (best.theta_norm or 1.0)

    @staticmethod
    def _kernel_distance(best: Solution, other: Solution) -> float | None:
        """‖θ − θ_best‖ from the scores: it is √(Δu·Δscores), where u = yα."""
        if best.expansion is None or other.expansion is None:
            return None
        (u, scores), (other_u, other_scores) = _coefficients(best), _coefficients(other)
        return math.sqrt(max(float((u - other_u) @ (scores - other_scores)), 0.0))

    def matches(self, solution: Solution) -> bool:
        """Whether it is the best answer, as far as two answers verified at `tol` can be told."""
        best, near = self.best, 20 * math.sqrt(self.tol)
        if best is None or best.margins is None or solution.margins is None:
            return False
        if self.posing.other is not None:  # such a problem may have many optimal θ
            return math.isclose(
                solution.objective or 0, best.objective or 0, rel_tol=near**2, abs_tol=self.tol
            )
        # The margins compare the intervals' midpoints, wherever the origin is.
        apart = np.abs(solution.margins - best.margins).max() / max(1, np.abs(best.margins).max())
        widths = [np.ptp(each.theta0_interval or 0.0) for each in (solution, best)]
        same_space = Posing.of(solution.formulation, solution.data).kernel == self.posing.kernel
        far = same_space and self.distance(solution) > near and not _is_flat(best)
        return not far and max(apart, abs(widths[0] - widths[1])) <= near

    @property
    def finding(self) -> str:
        if self.agree and self.not_separable:
            return "every row proves that the data is not separable"
        if self.agree:
            free = self.best is not None and self.best.alpha_unique is False
            return "agrees" + (" (α may not be unique, which is no disagreement)" if free else "")
        unverified = [
            f"{each.formulation.name} on {each.solver} is {each.status}"
            for each in self.solutions
            if each.status not in (Status.OPTIMAL, Status.NOT_SEPARABLE)
        ]
        return f"DOES NOT AGREE: {'; '.join(unverified) or 'the verified answers differ'}"


def group_solutions(solutions: Sequence[Solution], tol: float) -> tuple[Group, ...]:
    found: list[tuple[Posing, list[Solution]]] = []
    for solution in solutions:
        posing = Posing.of(solution.formulation, solution.data)
        members = next((each for known, each in found if known.same_as(posing)), None)
        if members is None:
            found.append((posing, [solution]))
        else:
            members.append(solution)
    return tuple(
        Group(_letters(number), posing, tuple(members), tol)
        for number, (posing, members) in enumerate(found)
    )


def explain(first: Group, other: Group) -> str:
    """Why `other` is not the problem that `first` is, and whether that shows in the answer."""
    ours, theirs = first.posing, other.posing
    reasons = []
    if ours.other is not None or theirs.other is not None:
        reasons.append("it is another formulation")
    elif not math.isclose(ours.C, theirs.C, rel_tol=1e-12):
        reasons.append(_explain_costs(first, other))
    if ours.kernel != theirs.kernel and ours.other is None and theirs.other is None:
        named = [each.kernel or "the plain inner product" for each in (theirs, ours)]
        reasons.append(f"it has another kernel, {named[0]} against {named[1]}")
    if ours.offset != theirs.offset:
        without = other if ours.offset else first
        reasons.append(
            f"{without.name} has no offset, so its boundary passes through the origin and its "
            "dual lacks Σαy = 0"
        )
    same = other.best is not None and ours.other is None and first.matches(other.best)
    outcome = " Here the answers coincide." if same and first.agree and other.agree else ""
    return f"{other.name} is a different problem from {first.name}: {'; '.join(reasons)}.{outcome}"


def _explain_costs(first: Group, other: Group) -> str:
    soft, stiff = sorted((first, other), key=lambda group: group.posing.C)
    if math.isfinite(stiff.posing.C):
        doubled = math.isclose(stiff.posing.C, 2 * soft.posing.C) and soft.posing.unit == 2
        hint = " (θ·θ + CΣξ needs twice the C of ½‖θ‖² + CΣξ)" if doubled else ""
        return f"it has another C, {other.posing.C:.12g} against {first.posing.C:.12g}{hint}"
    if stiff.not_separable:
        return "the data is not separable, so the hard margin has no answer and the soft one does"
    reason = "the soft margin lets rows enter the band at a price"
    best = stiff.best
    if best is None or best.alpha is None or best.status is not Status.OPTIMAL:
        return reason
    used = best.alpha > 0
    enough = (best.alpha[used] / best.data.weights[used]).max()
    return f"{reason}, and equals the hard one for any C ≥ {enough:.4g}"


def _coefficients(solution: Solution) -> tuple[Array, Array]:
    """u = yα, and the scores Ku."""
    assert solution.alpha is not None
    assert solution.margins is not None
    y = solution.data.y
    return y * solution.alpha, y * solution.margins - (solution.theta0 or 0.0)


def _is_flat(solution: Solution) -> bool:
    """Whether a kernel's θ is zero but for rounding, so that no distance is relative to it."""
    return solution.expansion is not None and np.abs(_coefficients(solution)[1]).max() < 1e-9


def _doubt(solution: Solution) -> tuple[bool, float]:
    return solution.status is not Status.OPTIMAL, solution.kkt.gap if solution.kkt else math.inf


def _letters(number: int) -> str:
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)
