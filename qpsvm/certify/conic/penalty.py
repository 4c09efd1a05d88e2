"""A penalty with no closed form, as a conic problem in θ alone: its size is d, whatever n is."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import clarabel
import cvxpy as cp
import numpy as np
from scipy import sparse

from formulations.base import Array
from formulations.cvxpy_internals import (
    store,
)
from formulations.errors import InputError
from formulations.parts import multiplier_of
from formulations.penalties import Penalty
from qpsvm.certify.conic.check import UndecidedError, cone_named, domain_conditions, feasibility
from qpsvm.certify.conic.matrices import UNCOMPILABLE, ConicForm, clarabel_settings, conic_form
from qpsvm.certify.conic.slacks import zero_idle_multipliers
from qpsvm.certify.conic.terms import solved_finely, squares_in
from qpsvm.core.problem import FINEST_GAP
from qpsvm.core.report import Basis, Condition
from qpsvm.data.rows import Rows

_SHRINKINGS = 4


class ConicPenalty:
    """R(θ), and the constraints on θ. `spreads` are the sizes of the data's columns."""

    rests_on = Basis.BOX

    def __init__(self, penalty: Penalty, spreads: Array) -> None:
        self._theta, self.sizes = cp.Variable(len(spreads), name="theta"), 1 / spreads
        self._value, constraints = penalty.write(self._theta)
        self._problem = cp.Problem(cp.Minimize(self._value), list(constraints.values()))
        try:
            self._cones = {name: cone_named(name, each) for name, each in constraints.items()}
            self.form = conic_form(self._value, self._problem.constraints, [self._theta])
        except (UndecidedError, *UNCOMPILABLE) as error:
            raise InputError(f"no answer under this penalty could be checked: {error}") from None
        self.rules, self._l2 = constraints, penalty.l2
        self._last: tuple[Array, Array, Array, float] | None = None

    def value(self, rows: Rows, theta: Array) -> float:
        store(self._theta, theta)
        with np.errstate(all="ignore"):
            value = float(np.asarray(self._value.value).item())
        return value if value == value else np.inf

    def curved_part(self, rows: Rows, theta: Array) -> float | None:
        store(self._theta, theta)
        return squares_in(self._value, self._theta)

    def violations(self, theta: Array, tol: float) -> Sequence[Condition]:
        store(self._theta, theta)
        # Where θ is tiny, so must a violation be.
        most = np.abs(theta).max() / math.sqrt(tol) or np.inf
        sizes = {self._theta.id: np.maximum(np.abs(theta), self.sizes.clip(None, most))}
        with np.errstate(all="ignore"):
            found = [feasibility(name, cone, sizes, tol) for name, cone in self._cones.items()]
            return [*found, *domain_conditions(self._problem, sizes, tol)]

    def excess(self, v: Array) -> float:
        return 1.0

    def stationarity(
        self, rows: Rows, theta: Array, v: Array, resolution: float, doubt: Array | None = None
    ) -> float:
        """How far R(θ) − v·θ can fall in a box where θ may double, vanish, or move a margin."""
        if doubt is not None:
            if self._last is None or not np.array_equal(theta, self._last[0]):
                self.stationarity(rows, theta, v, resolution)
            _, known, radii, bound = cast(tuple[Array, Array, Array, float], self._last)
            doubt = doubt + np.abs(v - known)
            if self._l2:  # R* is then smooth, and the term is its own distance from a minimum
                return (math.sqrt(bound) + math.sqrt(doubt @ doubt / (2 * self._l2))) ** 2
            return bound + float(doubt @ radii)
        if self._last is not None and np.array_equal(theta, self._last[0]):
            _, known, radii, bound = self._last
            if (bound := bound + float(np.abs(v - known) @ radii)) <= resolution / 10:
                return bound
        here = self.value(rows, theta)
        if not np.isfinite(here):
            return np.inf
        scale = max(abs(here), 1e8 * resolution) or 1.0
        tilted = replace(self.form, c=self.form.c - self.form.reader.T @ v)
        radii, no_moves = np.maximum(np.abs(theta), self.sizes), np.zeros((len(theta), 0))
        here -= float(v @ theta)
        lower, upper = tilted.minimum_near(theta, radii, no_moves, scale)
        if not here - lower <= resolution and not here - upper > resolution:
            radii = self._within_reach(rows, theta, radii, scale)
            lower, _ = tilted.minimum_near(theta, radii, no_moves, scale)
        bound = max(here - lower, 0.0) + self._trespass(theta, v)
        self._last = theta.copy(), v.copy(), radii, bound
        return bound

    def _trespass(self, theta: Array, v: Array) -> float:
        """What θ may have gained by breaking a constraint, which hides as much of its error."""
        broken = max((each.residual for each in self.violations(theta, 1e-8)), default=0.0)
        if broken <= 10 * FINEST_GAP:
            return 0.0
        sizes = np.maximum(np.abs(theta), self.sizes)
        return broken * float((np.abs(v - self._l2 * theta) * sizes).max())

    def multipliers(self, theta: Array, v: Array) -> dict[str, Array]:
        """Of the constraints on θ, at an optimum. A pull toward θ keeps the problem bounded."""
        units = np.maximum(np.abs(theta), self.sizes)
        scale = float(np.abs(v * theta).sum()) or float(np.abs(v) @ units) or 1.0
        pull = cp.sum_squares((self._theta - theta) / units) * 1e-3
        cost = (self._value - v @ self._theta) / scale + pull
        problem = cp.Problem(cp.Minimize(cost), self._problem.constraints)
        if not solved_finely(problem, 1e-12):
            return {}
        zero_idle_multipliers(problem)
        return {name: scale * np.asarray(multiplier_of(each)) for name, each in self.rules.items()}

    def as_conic(self, rows: Rows) -> "ConicPenalty":
        return self

    def minimizer(self, theta: Array, hessian: Array, v: Array) -> Array:
        """Of R(z) − v·(z − θ) + ½(z − θ)ᵀ·hessian·(z − θ); θ itself if Clarabel finds none."""
        form, reader, own = self._in_units
        # The unknown is the step, so that a stiff Hessian leaves the linear terms small.
        centre = self._lifting @ theta
        P = own + reader.T @ hessian @ reader
        c = form.c + own @ centre - v @ reader
        size = float(np.abs(c).max()) or 1.0
        program = sparse.csc_array(np.triu(P) / size), c / size, form.A, form.b - form.A @ centre
        result = clarabel.DefaultSolver(*program, form.cones, clarabel_settings(1e-12)).solve()
        found = theta + reader @ np.array(result.x)
        return (
            found if np.isfinite(found).all() and "Infeasible" not in str(result.status) else theta
        )

    @cached_property
    def _lifting(self) -> Array:
        reader = self._in_units[1]
        return (reader / (reader**2).sum(axis=1, keepdims=True)).T

    @cached_property
    def _in_units(self) -> tuple[ConicForm, Array, Array]:
        form = self.form.in_units(self.sizes.clip(None, 1e4 * np.median(self.sizes)))
        return form, form.reader.toarray(), form.P.toarray()

    def theta_of(self, v: Array) -> Array:
        raise InputError("under this penalty α does not determine θ: give θ too")

    def _within_reach(self, rows: Rows, theta: Array, radii: Array, scale: float) -> Array:
        """The radii, cut where the penalty alone would far outgrow the objective."""
        here, radii = self.value(rows, theta), radii.copy()
        for column, step in enumerate(np.eye(len(theta))):
            for _ in range(_SHRINKINGS):
                ends = (self.value(rows, theta + sign * radii[column] * step) for sign in (-1, 1))
                growth = (min(ends) - here) / (100 * scale)
                if not 4 < growth < np.inf:
                    break
                radii[column] /= np.sqrt(growth)
        return radii
