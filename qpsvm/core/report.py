"""What a check found, condition by condition."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from formulations.base import Array, Indices, OrNone
from formulations.common_form import CommonForm
from qpsvm import text

_WORST_ROWS = 3

# Of any convex problem, min f(x) subject to g(x) ≤ 0, with multipliers z.
_EQUATIONS = {
    "primal_feasibility": "g(x) ≤ 0",
    "feasibility": "g(x) ≤ 0",
    "distance": "‖x − x*‖ ≈ 0",
    "dual_feasibility": "z ≥ 0",
    "stationarity": "∇f + Σz∇g = 0",
    "complementarity": "z·g(x) = 0",
    "merged_rows": "their loss − their means' ≈ 0",
    "duality_gap": "primal − dual = 0",
    "theta_bound": "‖θ − θ*‖ ≈ 0",
    "rounding": "its effect on the gap ≈ 0",
}


class Basis(StrEnum):
    """What a verdict rests on."""

    PROOF = "a proof"
    BOX = "a bound within a box around the answer"
    KERNEL = "a proof, given that the kernel's values are right and semidefinite"
    SOLVER = "the solver's word"


@dataclass(frozen=True)
class Condition:
    """One condition: its relative residual, the most allowed, and the rows that add most to it."""

    name: str
    residual: float
    limit: float
    ok: bool
    worst_rows: tuple[int, ...] = ()
    subject: str = ""  # the constraint that it is on, where there are several
    equation: str = ""  # that it measures


@dataclass(frozen=True, eq=False, repr=False)
class Report(text.Printed):
    """What the check found, condition by condition.

    `report["stationarity"]` gives one condition, with its `residual`, `limit`, `ok` and
    `worst_rows`. Rows count from 0.

    Attributes:
        ok: Whether the answer is verified. `verdict` says that in a sentence.
        gap: The duality gap as it was measured, relative to the objective.
        absolute_gap: A true bound on the objective's error, rounding included.
        theta_bound: A true bound on ‖θ − θ*‖.
        rests_on: What the verdict rests on, such as a proof.
        by_rounding: Whether the answer is a proved optimum that was rounded to float64.
        undecided: The reason, when there is no verdict. Such a report is never `ok`.
        details: Every condition on every constraint.
    """

    ok: bool
    tol: float
    gap: float = math.inf
    measure: Callable[[], tuple[Condition, ...]] = tuple  # called only if they are asked for
    rests_on: Basis = Basis.PROOF
    scale: float = math.nan  # the size of the objective's terms
    objective: float = math.nan  # of the answer as it stands, feasible or not
    absolute_gap: float = math.inf
    terms: Mapping[str, float] = field(default_factory=dict)  # that `absolute_gap` is the sum of
    primal_infeasibility: float = 0.0
    dual_infeasibility: float = 0.0
    theta_bound: float = math.inf  # on ‖θ − θ*‖
    theta_norm: float | None = None  # of the point that was proved
    margins: Array | OrNone = None
    by_rounding: bool = False  # whether what is proved is a point within its rounding
    undecided: str | None = None
    wording: str = ""  # of the verdict, if not the usual one
    repaired: Array | OrNone = None  # the feasible α that the gap is for
    form: CommonForm | None = None  # of a member of the family

    @cached_property
    def details(self) -> tuple[Condition, ...]:
        """Each condition on each constraint."""
        equations = _EQUATIONS if self.form is None else _equations_of(self.form)
        return tuple(
            each
            if each.equation
            else replace(
                each, equation=(_EQUATIONS if each.subject else equations).get(each.name, "")
            )
            for each in self.measure()
        )

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """Each condition, on the constraint where it holds least."""
        ranked = sorted(self.details, key=lambda each: (not each.ok, each.residual))
        worst = {each.name: each for each in ranked}
        return tuple(worst[name] for name in dict.fromkeys(each.name for each in self.details))

    @property
    def failures(self) -> tuple[Condition, ...]:
        return tuple(each for each in self.details if not each.ok)

    @property
    def doubt(self) -> tuple[bool, float]:
        """Orders answers from best to worst."""
        return not self.ok, self.gap + self.primal_infeasibility + self.dual_infeasibility

    @property
    def verdict(self) -> str:
        if self.wording:
            return self.wording
        if self.undecided is not None:
            return f"undecided: {text.printable(self.undecided)}"
        if self.by_rounding:
            return "Optimal: it is a proved optimum, rounded to float64."
        if self.ok:
            return "Optimal: every condition holds."
        return f"Not verified: {names_of(self.failures)}."

    def __getitem__(self, name: str) -> Condition:
        return {condition.name: condition for condition in self.conditions}[name]

    def to_dict(self) -> dict[str, Any]:
        names = "ok gap verdict rests_on tol absolute_gap theta_bound by_rounding undecided"
        found = text.attributes(self, names)
        found["conditions"] = {each.name: asdict(each) for each in self.conditions}
        if any(each.subject for each in self.details):
            found["details"] = [asdict(each) for each in self.details]
        return found

    def __str__(self) -> str:
        rows = [
            (
                each.name.replace("_", " ") + (each.subject and f": {each.subject}"),
                each.equation,
                text.small(each.residual),
                text.small(each.limit),
                "ok" if each.ok else "FAILS",
                ", ".join(map(str, each.worst_rows)),
            )
            for each in self.details
        ]
        header = ("KKT condition", "equation", "residual", "limit", "", "worst rows")
        lines = [text.table([header, *rows])] if rows else []
        lines.append(self.verdict)
        if self.ok and self.rests_on is not Basis.PROOF:
            lines.append(f"This rests on {self.rests_on}.")
        return "\n".join(lines)


def _equations_of(form: CommonForm) -> dict[str, str]:
    """In the check's units, where α is as in a `Solution` and cₜ is the row's cost."""
    from formulations.statement import Statement

    return _EQUATIONS | Statement(form, cost="cₜ").checked


def names_of(conditions: tuple[Condition, ...]) -> str:
    return ", ".join(dict.fromkeys(each.name.replace("_", " ") for each in conditions))


def largest(values: Array, count: int) -> Indices:
    """Where the `count` largest values are, in no order."""
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(-values, count)[:count]


def worst_rows(
    terms: Array, above: float = 0.0, source_rows: Indices | None = None
) -> tuple[int, ...]:
    """The rows with the largest terms, worst first, numbered as the user numbers them."""
    rows = np.flatnonzero(terms > above)
    if len(rows) > _WORST_ROWS:  # of rows that tie, the first are named
        rows = rows[terms[rows] >= np.partition(terms[rows], -_WORST_ROWS)[-_WORST_ROWS]]
    rows = rows[np.argsort(-terms[rows], kind="stable")[:_WORST_ROWS]]
    return tuple((rows if source_rows is None else source_rows[rows]).tolist())
