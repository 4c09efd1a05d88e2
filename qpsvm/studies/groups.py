"""Which solutions pose the same problem, whether they agree, and why groups differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from formulations.base import Array
from formulations.common_form import CommonForm
from formulations.formulation import Formulation
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset

_LETTERS = "ABDEFGHIJKLMNOPQRSTUVWXYZ"  # C is the price of slack


@dataclass(frozen=True, eq=False)
class Task:
    """The problem that a formulation poses, whatever its words and its units."""

    formulation: Formulation  # of a member, the primal
    form: CommonForm | None

    @classmethod
    def of(cls, formulation: Formulation, data: Dataset) -> "Task":
        form = formulation.common_form(data)
        return cls(formulation.dual() if form and formulation.is_dual else formulation, form)

    @property
    def has_one_theta(self) -> bool:
        return self.form is not None and self.form.penalty.l2 > 0 and self.form.nu is None

    def same_as(self, other: "Task") -> bool:
        ours, theirs = self.form, other.form
        if ours is None or theirs is None or ours.penalty.general or theirs.penalty.general:
            return self.formulation == other.formulation
        alike = (
            replace(ours, price=theirs.price, unit=theirs.unit, mean_over=theirs.mean_over)
            == theirs
        )
        return alike and math.isclose(ours.C, theirs.C, rel_tol=1e-12)

    def __str__(self) -> str:
        form = self.form
        if form is None or not form.is_standard:
            return repr(self.formulation)
        kind = "hard margin" if math.isinf(form.C) else f"soft margin, C = {form.C:.12g}"
        kind = kind if form.kernel is None else f"{kind}, kernel {form.kernel!r}"
        return kind if form.offset else f"{kind}, no offset"


@dataclass(frozen=True, eq=False)
class Group:
    """The solutions of one problem."""

    name: str
    task: Task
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
    def disagrees(self) -> bool:
        """Whether verified answers contradict each other. One that is unfinished says nothing."""
        verified = [each for each in self.solutions if each.status is Status.OPTIMAL]
        return bool(verified and self.not_separable) or not all(map(self.matches, verified))

    @property
    def unsettled(self) -> list[Solution]:
        return [each for each in self.solutions if not each.status.is_settled]

    @property
    def agree(self) -> bool:
        """All are verified with the same θ and θ₀ interval, or all are proved not separable."""
        return not self.unsettled and not self.disagrees

    def distance(self, solution: Solution) -> float:
        """‖θ − θ_best‖ / ‖θ_best‖, or just the numerator where θ_best = 0."""
        best = self.best
        if best is None or solution.theta0 is None:
            return math.nan
        if best.theta is not None and solution.theta is not None:
            return float(np.linalg.norm(solution.theta - best.theta)) / (best.theta_norm or 1.0)
        if best.formulation.kernel != solution.formulation.kernel:
            return math.nan
        # With u = yα, the distance is √(Δu·Δscores).
        (u, scores), (other_u, other_scores) = _coefficients(best), _coefficients(solution)
        apart = math.sqrt(max(float((u - other_u) @ (scores - other_scores)), 0.0))
        return apart / (best.theta_norm or 1.0)

    def matches(self, solution: Solution) -> bool:
        """Whether it is the best answer, as far as two answers verified at `tol` can be told."""
        best, near = self.best, 20 * math.sqrt(self.tol)
        if best is None or solution.margins is None:
            return False
        if not self.task.has_one_theta:
            ours, theirs = common_objective(solution), common_objective(best)
            floor = self.tol * (best.kkt.scale if best.kkt else 0.0)
            return math.isclose(ours or 0, theirs or 0, rel_tol=near**2, abs_tol=floor)
        # The margins compare the intervals' midpoints, wherever the origin is.
        apart = np.abs(solution.margins - best.margins).max() / max(1, np.abs(best.margins).max())
        widths = [np.ptp(each.theta0_interval or 0.0) for each in (solution, best)]
        far = self.distance(solution) > near and not _is_flat(best)
        return not far and max(apart, abs(widths[0] - widths[1])) <= near

    @property
    def finding(self) -> str:
        if self.disagrees:
            return "DOES NOT AGREE: the verified answers differ"
        if self.unsettled:
            rows = "; ".join(
                f"{each.formulation.name} on {each.solver} is {shown_status(each)}"
                for each in self.unsettled
            )
            return rows + (
                "; the others agree" if len(self.solutions) > len(self.unsettled) + 1 else ""
            )
        if self.not_separable:
            return "every row proves that the data is not separable"
        free = self.best is not None and self.best.alpha_unique is False
        return "agrees" + (" (α may not be unique, which is no disagreement)" if free else "")


def group_names(tasks: Sequence[Task]) -> list[str]:
    """A letter for each task, shared by those that are the same."""
    firsts = [next(k for k, other in enumerate(tasks) if other.same_as(task)) for task in tasks]
    return [_letters(sorted(set(firsts)).index(first)) for first in firsts]


def group_solutions(solutions: Sequence[Solution], tol: float) -> tuple[Group, ...]:
    tasks = [Task.of(each.formulation, each.data) for each in solutions]
    names = group_names(tasks)
    return tuple(
        Group(
            name,
            tasks[names.index(name)],
            tuple(each for each, its in zip(solutions, names, strict=True) if its == name),
            tol,
        )
        for name in dict.fromkeys(names)
    )


def shown_status(solution: Solution) -> str:
    ran_out = solution.status is Status.LIMIT and not solution.is_baseline
    return "unfinished" if ran_out else str(solution.status)


def common_objective(solution: Solution) -> float | None:
    """The objective in the units that every formulation of its problem shares."""
    if solution.objective is None:
        return None
    form = solution.formulation.common_form(solution.data)
    return solution.objective / (1.0 if form is None else form.unit)


def angle(one: Solution | None, other: Solution | None) -> float:
    """Between two θ, in degrees. NaN if one is zero or missing, or they lie in different spaces."""
    if one is None or other is None or not one.theta_norm or not other.theta_norm:
        return math.nan
    if one.theta is not None and other.theta is not None:
        apart = float(np.linalg.norm(one.theta / one.theta_norm - other.theta / other.theta_norm))
    elif one.formulation.kernel == other.formulation.kernel:
        product = float(_coefficients(one)[0] @ _coefficients(other)[1])
        apart = math.sqrt(max(2 - 2 * product / (one.theta_norm * other.theta_norm), 0.0))
    else:
        return math.nan
    return math.degrees(2 * math.asin(min(apart / 2, 1.0)))


def difference(first: Group, other: Group) -> str:
    """Why `other` is not the problem that `first` is, and whether that shows in the answer."""
    ours, theirs = first.task.form, other.task.form
    reasons = []
    if ours is None or theirs is None:
        reasons.append("it is another formulation")
    else:
        parts = {"loss": "loss", "penalty": "penalty", "nu": "level for the margin"}
        if changed := [word for k, word in parts.items() if getattr(ours, k) != getattr(theirs, k)]:
            reasons.append(f"it has another {' and another '.join(changed)}")
        elif not math.isclose(ours.C, theirs.C, rel_tol=1e-12):
            reasons.append(_difference_in_costs((ours, first), (theirs, other)))
        if ours.kernel != theirs.kernel:
            named = [each.kernel or "the plain inner product" for each in (theirs, ours)]
            reasons.append(f"it has another kernel, {named[0]} against {named[1]}")
    if first.task.formulation.offset != other.task.formulation.offset:
        without = other if first.task.formulation.offset else first
        reasons.append(
            f"{without.name} has no offset, so its boundary passes through the origin and its "
            "dual lacks Σαy = 0"
        )
    same = other.best is not None and first.task.has_one_theta and first.matches(other.best)
    outcome = " Here the answers coincide." if same and first.agree and other.agree else ""
    return f"{other.name} is a different problem from {first.name}: {'; '.join(reasons)}.{outcome}"


def _difference_in_costs(first: tuple[CommonForm, Group], other: tuple[CommonForm, Group]) -> str:
    (soft, _), (stiff, stiff_group) = sorted((first, other), key=lambda each: each[0].C)
    if math.isfinite(stiff.C):
        doubled = math.isclose(stiff.C, 2 * soft.C) and soft.unit == 2
        hint = " (θ·θ + CΣξ needs twice the C of ½‖θ‖² + CΣξ)" if doubled else ""
        return f"it has another C, {other[0].C:.12g} against {first[0].C:.12g}{hint}"
    if stiff_group.not_separable:
        return "the data is not separable, so the hard margin has no answer and the soft one does"
    reason = "the soft margin lets rows inside the margin at a price"
    best = stiff_group.best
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
    higher, last = divmod(number, len(_LETTERS))
    return (_letters(higher - 1) if higher else "") + _LETTERS[last]
