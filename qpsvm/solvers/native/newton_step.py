"""One step of Newton's method on a piecewise quadratic loss, under each kind of penalty.

About the current classifier the loss is a quadratic, with a stiffness for each row in its curved
zone. A step minimizes that quadratic plus the penalty itself.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from formulations.base import Array, Indices
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.report import largest
from qpsvm.data.rows import Rows
from qpsvm.solvers.system import Cholesky, factor_moments, solve_moments

LARGEST_HESSIAN = 600  # columns; past it (dense, twice it) steps are by conjugate gradients
_DAMPING = 1e-13  # of the diagonal: lets a singular Hessian give a direction
_FIRST_COLUMNS = 8
_TRACE = 1e-5
_WORTH_UPDATING = 1e6  # products in the moments


class Step(NamedTuple):
    """Along the step, the penalty rises by at most slope·t + curvature·t²/2."""

    theta: Array
    theta0: float
    slope: float
    curvature: float


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The loss's Hessian: Σ stiffnessₜ·[xₜ, 1][xₜ, 1]ᵀ over the `zone`."""

    problem: FamilyProblem
    zone: Indices
    stiffness: Array
    offset_stiffness: float  # their sum; where nothing holds θ₀, a guess
    earlier: tuple[Indices, Array, Array] | None = None  # a zone, its stiffness and its moments

    def step(self, theta: Array, v: Array, imbalance: float) -> Step:
        """The step from θ, where the loss falls at the rates v and, in θ₀, `imbalance`."""
        problem, penalty = self.problem, self.problem.form.penalty
        if penalty.is_plain:
            step, step0 = self.solve(None, v - theta, imbalance)
            return Step(step, step0, float(theta @ step), float(step @ step))
        if penalty.general is None:
            step, step0 = self._within_orthant(theta, v, imbalance)
        else:
            step, step0 = self._conic(theta, v, imbalance)
        before, after = (
            problem.penalty.value(problem.rows, each) for each in (theta, theta + step)
        )
        return Step(step, step0, after - before, 0.0)

    def times(self, factor: float) -> "Quadratic":
        stiffer = Quadratic(
            self.problem, self.zone, self.stiffness * factor, self.offset_stiffness * factor
        )
        vars(stiffer)["_moments"] = self._moments * factor
        return stiffer

    def solve(self, columns: Indices | None, right: Array, right0: float) -> tuple[Array, float]:
        """Against the Hessian with the penalty's square added, on these columns or on all."""
        problem, l2 = self.problem, self.problem.form.penalty.l2
        most = LARGEST_HESSIAN * (1 if problem.rows.sparse and problem.smooth else 2)
        if len(right) > most and (problem.smooth or problem.rows.sparse):
            return self._conjugate_gradients(columns, right, right0)
        if columns is None:
            return solve_moments(self._factor, right, right0 if problem.offset else None)
        moments = self._on(columns).moments(self.stiffness)
        moments[-1, -1] = self.offset_stiffness
        diagonal = moments.diagonal()
        np.fill_diagonal(moments, np.where(diagonal > 0, diagonal * (1 + _DAMPING), _DAMPING))
        factor = factor_moments(moments, problem.offset, l2)
        return solve_moments(factor, right, right0 if problem.offset else None)

    @cached_property
    def _moments(self) -> Array:
        moments = self._updated_moments()
        if moments is None:
            moments = self.problem.rows.moments(self.stiffness, self.zone)
        moments[-1, -1] = self.offset_stiffness
        return moments

    def _updated_moments(self) -> Array | None:
        """The earlier ones, less the rows that have left and with those that have come, if few."""
        rows = self.problem.rows
        if self.earlier is None or len(self.zone) * rows.d * rows.cells < _WORTH_UPDATING * rows.n:
            return None
        zone, stiffness, before = self.earlier
        come = np.isin(self.zone, zone, assume_unique=True, invert=True, kind="table")
        gone = np.isin(zone, self.zone, assume_unique=True, invert=True, kind="table")
        if 2 * (np.count_nonzero(come) + np.count_nonzero(gone)) > len(self.zone):
            return None
        moments = before + rows.moments(self.stiffness[come], self.zone[come])
        moments -= rows.moments(stiffness[gone], zone[gone])
        cancels = (moments.diagonal() + 1 < 1e-4 * before.diagonal()).any()
        return None if cancels else moments

    def then(self, zone: Indices, stiffness: Array, offset_stiffness: float) -> "Quadratic":
        """That of the next step, in which a row of both zones has the same stiffness."""
        is_known = "_moments" in vars(self) and len(self.zone)
        earlier = (self.zone, self.stiffness, self._moments) if is_known else None
        return Quadratic(self.problem, zone, stiffness, offset_stiffness, earlier)

    @cached_property
    def _factor(self) -> Cholesky:
        return factor_moments(self._moments.copy(), self.problem.offset)

    @cached_property
    def _rows(self) -> Rows:
        rows = self.problem.rows
        return rows if len(self.zone) == rows.n else rows.take(self.zone)

    def _on(self, columns: Indices | None) -> Rows:
        rows = self._rows
        if columns is None:
            return rows
        return Rows(rows.X[:, columns], None if rows.shift is None else rows.shift[columns])

    def _conjugate_gradients(
        self, columns: Indices | None, right: Array, right0: float
    ) -> tuple[Array, float]:
        from scipy.sparse.linalg import LinearOperator, cg

        rows, stiffness, l2 = self._on(columns), self.stiffness, self.problem.form.penalty.l2
        size = rows.d + self.problem.offset
        squares = Rows(rows.X.power(2) if rows.sparse else rows.dense() ** 2)
        diagonal = np.append(squares.combine(stiffness) + l2, self.offset_stiffness)[:size]
        diagonal[diagonal == 0] = 1.0
        unheld = self.offset_stiffness - stiffness.sum()
        own = np.append(np.full(rows.d, l2), unheld)[:size] + _DAMPING * diagonal

        def product(step: Array) -> Array:
            pull = stiffness * (rows.scores(step[: rows.d]) + step[rows.d :].sum())
            return np.append(rows.combine(pull), pull.sum())[:size] + own * step

        hessian = LinearOperator((size, size), product, dtype=float)
        scaling = LinearOperator((size, size), lambda r: r / diagonal, dtype=float)
        rtol = 0.1 if columns is None else 1e-3  # in an orthant, each entry's sign must be right
        found = cg(hessian, np.append(right, right0)[:size], rtol=rtol, maxiter=500, M=scaling)[0]
        return found[: rows.d], float(found[rows.d :].sum())

    def _within_orthant(self, theta: Array, v: Array, imbalance: float) -> tuple[Array, float]:
        """Under an L1 term, a step in one orthant, where that term is linear."""
        problem, penalty = self.problem, self.problem.form.penalty
        signs = np.sign(theta)
        entering = np.flatnonzero((theta == 0) & (np.abs(v) > penalty.l1))
        most = _FIRST_COLUMNS + int(np.count_nonzero(theta)) // 2
        entering = entering[largest(np.abs(v[entering]), most)]
        signs[entering] = np.sign(v[entering])
        while True:
            step, columns = np.zeros(problem.d), np.flatnonzero(signs)
            if not len(columns):
                return step, imbalance / self.offset_stiffness * problem.offset
            downhill = (v - penalty.l2 * theta - penalty.l1 * signs)[columns]
            step[columns], step0 = self.solve(columns, downhill, imbalance)
            backwards = (theta == 0) & (step * signs < 0)
            if not backwards.any():
                break
            signs[backwards] = 0.0

        # Stop at the first weight to reach zero, unless going on with such weights held is better.
        reach = np.divide(-theta, step, out=np.full(problem.d, np.inf), where=theta * step < 0)

        def at(length: float) -> tuple[Array, float]:
            return np.where(reach <= length, -theta, length * step), length * step0

        def model(move: Array, move0: float) -> float:
            curve = self.stiffness @ (self._rows.scores(move) + move0) ** 2 / 2
            return float(curve - v @ move - imbalance * move0 + penalty.value(theta + move))

        first, length = float(reach.min()), 1.0
        to_beat = model(*at(first)) if first < 1 else np.inf
        while length > first and model(*at(length)) >= to_beat:
            length = max(length / 4, first)
        return at(length)

    def _conic(self, theta: Array, v: Array, imbalance: float) -> tuple[Array, float]:
        """A problem in d variables for Clarabel, with θ₀ eliminated."""
        hessian, coupling = self._moments[:-1, :-1], self._moments[-1, :-1] / self.offset_stiffness
        if self.problem.offset:
            hessian = hessian - np.outer(coupling, self._moments[-1, :-1])
            v = v - imbalance * coupling
        conic = self.problem.penalty.as_conic(self.problem.rows)
        # A trace of a row's stiffness bounds the step in a direction that no row of the zone holds.
        trace = _TRACE * self.offset_stiffness / max(len(self.zone), 1)
        hessian = hessian + np.diag(trace / conic.sizes**2)
        step = conic.minimizer(theta, hessian, v) - theta
        return step, (
            imbalance / self.offset_stiffness - float(coupling @ step)
        ) * self.problem.offset
