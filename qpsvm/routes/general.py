"""Convex formulations outside the common form, a user's own among them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Array, Formulation, Reading, StandardFormulation
from formulations.custom import Constrained
from formulations.errors import InputError
from qpsvm.certify.family import Problem
from qpsvm.certify.witness import find_witness
from qpsvm.core.attempt import Goal
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows, far_centre
from qpsvm.routes.conclusion import on_all_rows, unverified
from qpsvm.solvers.cvxpy.family import require_declarable
from qpsvm.solvers.cvxpy.quirks import installed_solvers

if TYPE_CHECKING:
    from qpsvm.solvers.cvxpy.conic import Attempt

_FEWER_ROWS = "use fewer rows, or a standard formulation with the native solver"


def suited_solvers(formulation: Formulation, data: Dataset) -> list[str]:
    """Two unlike solvers that can take the formulation, or the one that it has."""
    if isinstance(formulation, StandardFormulation):
        return ["osqp", "clarabel"]
    require_declarable(data, _FEWER_ROWS)
    problem = formulation.declare(data.weighted_rows()).problem
    # OSQP takes no cone, and seldom converges on a linear program.
    other = "scs" if not problem.is_qp() else "highs" if problem.objective.expr.is_pwl() else "osqp"
    return [other, "clarabel"] if other in installed_solvers() else ["clarabel"]


def solve_general(
    formulation: Formulation, data: Dataset, solver: str, goal: Goal, polishing: bool
) -> Solution:
    from qpsvm.solvers.cvxpy.conic import solve_custom

    if solver == "native":
        raise InputError(f"the native solver takes only the standard five, not {formulation!r}")
    solver = "clarabel" if solver == "auto" else solver
    require_declarable(data, _FEWER_ROWS)
    found = solve_custom(formulation, data.weighted_rows(), solver, goal, polishing)
    if not found.ok and (witness := _witness_against_base(formulation, data)) is not None:
        message = "No hyperplane separates the classes, even without the added constraints."
        return Solution(formulation, data, Status.NOT_SEPARABLE, solver, message, witness=witness)
    status, message = _verdict(found, solver, goal)
    if found.reading is None:
        return Solution(formulation, data, status, solver, message)

    centre = far_centre(data.X) if formulation.offset else None
    rows = Rows(data.X, centre)
    theta, theta0, alpha = _classifier(found.reading, rows, data)
    at_centre = theta0 if centre is None else theta0 + theta @ centre
    margins = data.y * (rows.scores(theta) + at_centre)
    if found.margins is not None:
        margins[data.weights > 0] = found.margins
    if found.ok and not theta.any():
        message = "The optimum has θ = 0, so every row gets the same score."
    own = {k: v for k, v in found.variables.items() if k not in ("theta", "theta0")}
    return Solution(
        formulation,
        data,
        status,
        solver,
        message,
        theta=theta,
        theta0=theta0,
        alpha=alpha,
        margins=margins,
        objective=found.objective,
        kkt=found.report,
        raw_kkt=found.raw,
        multipliers={name: _per_row(each, data) for name, each in found.multipliers.items()},
        variables={name: _per_row(each, data) for name, each in own.items()},
    )


def _classifier(reading: Reading, rows: Rows, data: Dataset) -> tuple[Array, float, Array | None]:
    """θ, θ₀, and α if it is one: the margin's multipliers need not give θ = Σαₜyₜxₜ."""
    theta, theta0 = reading.theta, reading.theta0 or 0.0
    alpha = None if reading.alpha is None else _per_row(reading.alpha, data)
    if alpha is None or alpha.shape != (data.n,):
        if theta is None:
            raise InputError("the formulation's `read` gives neither θ nor an α for each row")
        return theta, theta0, None
    v = rows.combine(alpha * data.y)
    if theta is None:
        return v, theta0, alpha
    holds = np.linalg.norm(theta - v) <= 1e-3 * np.linalg.norm(theta)
    return theta, theta0, alpha if holds else None


def _per_row(values: Array, data: Dataset) -> Array:
    """Values that go with the rows of some weight, for all the rows. Others stay as they are."""
    kept = np.flatnonzero(data.weights)
    return on_all_rows(values, kept, data.n) if values.shape == kept.shape else values


def _witness_against_base(formulation: Formulation, data: Dataset) -> Array | None:
    while isinstance(formulation, Constrained):
        formulation = formulation.base
    if not isinstance(formulation, StandardFormulation):
        return None
    problem = Problem.pose(data, formulation.common_form(data.weights))
    kept = np.flatnonzero(data.weights)
    witness = find_witness(problem.take(kept), np.ones(len(kept))) if problem.hard else None
    return _per_row(witness.weights, data) if witness and witness.proves else None


def _verdict(found: Attempt, solver: str, goal: Goal) -> tuple[Status, str]:
    if found.ok:
        return Status.OPTIMAL, ""
    other = "" if solver == "clarabel" else 'solver="clarabel", '
    advice = f"Try {other}standardized columns or a looser tol."
    if found.claim.startswith(("infeasible", "unbounded")):
        advice = "That claim is not verified: see whether the constraints can hold together and "
        advice += "keep the objective from falling without end."
    answered = found.report is not None
    return unverified(solver, found.claim, goal, advice, answered, found.claim == "user_limit")
