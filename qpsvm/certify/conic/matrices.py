"""A cvxpy problem as matrices: its natural sizes, and bounds on its minimum near a point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
from scipy import sparse

from formulations.base import Array, Indices, Matrix
from formulations.cvxpy_internals import (
    Compiled,
)

UNCOMPILABLE = (ValueError, NotImplementedError, cp.SolverError, cp.DCPError)
_LARGEST_SVD = 5_000_000  # cells
_RESOLVED = 1e-9
_SAMPLED_ROWS = 1000  # of A, for what only needs to be typical


@dataclass(frozen=True, eq=False)
class ConicForm:
    """min ½zᵀPz + cᵀz + constant  subject to  b − Az in a product of cones.

    z holds the problem's variables and the auxiliaries that stand for its atoms. The variables'
    entries, laid end to end, are `reader @ z`; each reads at most one entry of z.
    """

    P: Matrix
    c: Array
    constant: float
    A: Matrix
    b: Array
    reader: Matrix
    cones: list[Any]
    cone_of_row: Indices

    def lift(self, entries: Array) -> Array:
        """The z that holds these entries of the variables, with every auxiliary at 0."""
        weight = self.reader.multiply(self.reader).sum(axis=0)
        return sparse.diags_array(1 / np.where(weight > 0, weight, 1)) @ (self.reader.T @ entries)

    @property
    def is_variable(self) -> Any:
        return abs(self.reader).sum(axis=0) > 0

    @cached_property
    def natural_sizes(self) -> Array:
        """How large each entry of z must be to rival the constants beside it; 0 without any."""
        constants = self._largest_in_cone(np.abs(self.b))
        columns = (
            sparse.diags_array(np.divide(1, constants, where=constants > 0, out=0 * constants))
            @ self.A
        ).tocsc()
        columns.eliminate_zeros()
        counts = np.diff(columns.indptr)
        owners = np.repeat(np.arange(len(counts)), counts)
        used = np.arange(len(owners)) % np.maximum(counts // _SAMPLED_ROWS, 1)[owners] == 0
        sizes = _lower_medians(1 / np.abs(columns.data[used]), owners[used], len(self.c))
        curvature = self.P.diagonal()
        if not sizes.any() and self.c.any() and curvature.any():
            # With no constants, the only scale is where the squares overtake the linear terms.
            sizes = self._equilibrium()
            return sizes * (np.abs(self.c) @ sizes) / (curvature @ sizes**2)
        balance = np.abs(self.c) / np.where(curvature > 0, curvature, np.inf)
        return np.where(sizes > 0, sizes, balance)

    def with_auxiliaries(self, sizes: Array) -> Array:
        """These sizes of the variables, and for each auxiliary the size of what it stands for."""
        sizes = np.where(self.is_variable, sizes, 0.0)
        cells = self.A[:, np.flatnonzero(sizes == 0)].tocoo()
        columns, magnitudes = np.flatnonzero(sizes == 0)[cells.col], abs(self.A)
        while not sizes.all():
            rows = self._largest_in_cone(np.abs(self.b) + magnitudes @ sizes)
            found = np.zeros_like(sizes)
            np.maximum.at(found, columns, rows[cells.row] / np.abs(cells.data))
            if not found[sizes == 0].any():
                break
            sizes = np.where(sizes > 0, sizes, found)
        return np.where(sizes > 0, sizes, 1.0)

    def minimum_near(
        self, entries: Array, sizes: Array, moves: Array, scale: float
    ) -> tuple[float, float]:
        """Bounds, resolved at `scale`, on the minimum over the variables' `entries` changed by at
        most `sizes` and by at most each column of `moves`.

        Clarabel proposes a point and multipliers. The lower bound is then computed from the
        multipliers by weak duality, so it holds whatever Clarabel's status was.
        """
        centre, radii, flat = self.lift(entries), np.abs(self.lift(sizes)), self.lift(moves)
        flat /= np.sqrt(np.maximum(np.sum(flat * (self.P @ flat), axis=0) / (100 * scale), 1))
        units = self.with_auxiliaries(radii)
        # A steep square keeps its coordinate far inside the radius: resolve it there.
        curvature = self.P.diagonal()
        steep = (np.diff(self.P.indptr) == 1) & (curvature > 0)
        units[steep] = np.minimum(units[steep], 10 * np.sqrt(scale / curvature[steep]))
        free = np.flatnonzero(self.is_variable)
        basis = sparse.hstack([sparse.diags_array(units), sparse.csr_array(flat)], format="csr")
        boxed = np.append(free, len(units) + np.arange(flat.shape[1]))
        limits = np.append(radii[free] / units[free], np.ones(flat.shape[1]))
        box = sparse.diags_array(1 / limits) @ sparse.eye_array(basis.shape[1], format="csr")[boxed]

        A, b = self.A @ basis, self.b - self.A @ centre
        row_sizes = self._largest_in_cone(np.abs(b) + abs(A).sum(axis=1))
        shrink = 1 / np.where(row_sizes > 0, row_sizes, 1)
        A = sparse.vstack([sparse.diags_array(shrink) @ A, box, -box], format="csc")
        b = np.append(shrink * b, np.ones(2 * len(boxed)))
        P = basis.T @ self.P @ basis / scale
        c = basis.T @ (self.P @ centre + self.c) / scale
        cones = [*self.cones, clarabel.NonnegativeConeT(2 * len(boxed))]
        lower, upper = _bounds(P, c, A, b, cones)
        start = centre @ (self.P @ centre) / 2 + self.c @ centre + self.constant
        return float(start + scale * lower), float(start + scale * upper)

    def bound_from(self, point: Array, multipliers: Array, sizes: Array, moves: Array) -> float:
        """The lower bound that multipliers in the dual cone give, over the same kind of box."""
        radii = np.maximum(self.with_auxiliaries(np.abs(self.lift(sizes))), np.abs(point))
        pull, curvature = self.P @ point, self.P.diagonal()
        steep = (np.diff(self.P.indptr) == 1) & (curvature > 0)
        slope = pull + self.c + self.A.T @ multipliers
        falls = np.abs(slope) * radii
        falls[steep] = np.minimum(falls[steep], slope[steep] ** 2 / (2 * curvature[steep]))
        value = (
            point @ (pull / 2 + self.c) + self.constant - multipliers @ (self.b - self.A @ point)
        )
        return float(value - falls.sum() - np.abs(slope @ self.lift(moves)).sum())

    def in_units(self, sizes: Array) -> "ConicForm":
        """The same problem, with entries of these sizes in the variables and each row near 1."""
        units = sparse.diags_array(self.with_auxiliaries(np.abs(self.lift(sizes))))
        A = self.A @ units
        row_sizes = self._largest_in_cone(np.abs(self.b) + abs(A).sum(axis=1))
        shrink = 1 / np.where(row_sizes > 0, row_sizes, 1)
        A, b = (sparse.diags_array(shrink) @ A).tocsc(), shrink * self.b
        P, reader = units @ self.P @ units, self.reader @ units
        return replace(self, P=P, c=units @ self.c, A=A, b=b, reader=reader)

    def flat_directions(self, sizes: Array) -> Array:
        """Long moves along which the variables' columns nearly cancel, as θ and θ₀ do on rows far
        from the origin. A box would never reach a minimum that lies along one of them."""
        A, radii = self.A.tocsc(), np.abs(self.lift(sizes))
        shared = np.flatnonzero(self.is_variable & (np.diff(A.indptr) > 2))
        rows = min(len(self.b), max(2 * _SAMPLED_ROWS, 20 * len(shared))) + 1
        if not 1 < len(shared) <= _LARGEST_SVD / rows / (1 + len(shared) / 100):
            return np.zeros((len(sizes), 0))
        block = A[:, shared].tocsr()
        mixing = np.flatnonzero(np.diff(block.indptr) > 1)
        step = max(1, len(mixing) // max(_SAMPLED_ROWS, 10 * len(shared)))
        columns = block[mixing[::step]].toarray() * radii[shared]
        columns /= np.abs(columns).sum(axis=1, keepdims=True)
        _, strengths, directions = np.linalg.svd(columns, full_matrices=False)
        strengths /= strengths.max(initial=0.0)
        weak = (strengths < 1e-3) & (strengths > 1e-14)
        moves = np.zeros((len(radii), weak.sum()))
        moves[shared] = radii[shared, None] * directions[weak].T / strengths[weak]
        return self.reader @ moves

    def _equilibrium(self) -> Array:
        """Sizes for z at which the terms of each row are as alike as they can be."""
        cells = self.A.tocoo()
        rows, columns, logs = self.cone_of_row[cells.row], cells.col, np.log(np.abs(cells.data))
        sizes = np.zeros(len(self.c))
        in_row, in_column = np.bincount(rows), np.bincount(columns, minlength=len(sizes))
        for _ in range(100):
            levels = np.bincount(rows, logs + sizes[columns]) / np.maximum(in_row, 1)
            sizes = np.bincount(columns, levels[rows] - logs, len(sizes)) / np.maximum(in_column, 1)
        return np.exp(sizes)

    def _largest_in_cone(self, values: Array) -> Array:
        largest = np.zeros(len(values))
        np.maximum.at(largest, self.cone_of_row, values)
        return largest[self.cone_of_row]


def conic_form(
    objective: cp.Expression, constraints: Sequence[cp.Constraint], variables: Sequence[cp.Variable]
) -> ConicForm:
    """Compile the minimization of `objective`. No variable or multiplier changes its value."""
    # cvxpy stores symmetric and diagonal variables packed. The rows of this one extra
    # constraint show where each entry went, and are then taken out again.
    entries = cp.hstack([cp.vec(variable, order="F") for variable in variables])
    probe = cp.Variable(entries.size)
    problem = cp.Problem(cp.Minimize(objective), [*constraints, probe == entries])
    compiled = Compiled.of(problem, cp.CLARABEL, ignore_dpp=True)
    data, probed = compiled.data, np.asarray(compiled.columns_of(probe))
    A = sparse.csc_array(data["A"])
    A.eliminate_zeros()
    marks = A[:, probed]
    columns = np.delete(np.arange(A.shape[1]), probed)
    rows = np.delete(np.arange(A.shape[0]), marks.indices)
    A = A[:, columns].tocsr()
    P = sparse.csr_array(data.get("P", (len(data["c"]),) * 2))[columns][:, columns]
    kept = {"A": A[rows], "b": data["b"][rows], "c": data["c"][columns], "P": P}
    reader = sparse.diags_array(-1 / marks.data) @ A[marks.indices]
    return _assembled(compiled, data | kept, reader, probe.size)


def compiled_form(compiled: Compiled) -> ConicForm | None:
    """The form that cvxpy compiled for Clarabel; None if it stores a variable packed."""
    places = []
    for variable in compiled.problem.variables():
        columns = compiled.columns_of(variable)
        if columns is None or len(columns) != variable.size:
            return None
        places.append(columns)
    reader = sparse.eye_array(len(compiled.data["c"]), format="csr")[np.concatenate(places)]
    return _assembled(compiled, compiled.data, reader, 0)


def _assembled(compiled: Compiled, data: Any, reader: Matrix, dropped_equalities: int) -> ConicForm:
    dims, size = data["dims"], len(data["c"])
    equalities = dims.zero - dropped_equalities
    P = sparse.csr_array(data.get("P", (size, size)))
    P.eliminate_zeros()
    cones = compiled.clarabel_cones
    if dropped_equalities:
        cones[0] = clarabel.ZeroConeT(equalities)
    lengths = [
        *[1] * (equalities + dims.nonneg),
        *dims.soc,
        *(side * (side + 1) // 2 for side in dims.psd),
        *[3] * (dims.exp + len(dims.p3d)),
        *(len(powers) + 1 for powers in dims.pnd),
    ]
    A, absent = sparse.csr_array(data["A"]), np.isinf(data["b"])  # x ≤ ∞ becomes 0 ≤ 1
    A = sparse.diags_array(1.0 - absent) @ A if absent.any() else A
    A.eliminate_zeros()
    b = np.where(absent, 1.0, data["b"])
    cone_of_row = np.repeat(np.arange(len(lengths)), lengths)
    return ConicForm(P, data["c"], compiled.constant, A, b, reader, cones, cone_of_row)


def _lower_medians(values: Array, groups: Indices, count: int) -> Array:
    """The lower median of the values in each group; 0 for an empty group."""
    ordered = np.append(values[np.lexsort((values, groups))], 0.0)
    members = np.bincount(groups, minlength=count)
    return ordered[np.where(members > 0, np.cumsum(members) - members // 2 - 1, -1)]


def clarabel_settings(tol: float) -> Any:
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tol
    return settings


def _bounds(P: Matrix, c: Array, A: Matrix, b: Array, cones: list[Any]) -> tuple[float, float]:
    """Bounds on the minimum of a conic problem whose unknowns are of about size 1."""
    settings = clarabel_settings(1e-14)
    settings.tol_infeas_abs = settings.tol_infeas_rel = 1e-20
    found, curvature = [], P.diagonal()

    def fall(slope: Array, reach: Array | float) -> float:
        """An unknown that a steep square holds may go past 1, but only as far as that allows."""
        held = np.divide(slope**2, 2 * curvature, out=np.zeros(len(c)), where=curvature >= 50)
        return float(np.maximum(np.abs(slope) * reach, held).sum())

    for regularization, step_fraction in ((1e-11, 0.99), (1e-8, 0.9)):  # accurate, then cautious
        settings.static_regularization_constant = regularization
        settings.max_step_fraction = step_fraction
        result = clarabel.DefaultSolver(sparse.triu(P).tocsc(), c, A, b, cones, settings).solve()
        step, multipliers = np.array(result.x), np.array(result.z)
        square = step @ (P @ step) / 2
        unbalanced = fall(P @ step + c + A.T @ multipliers, np.maximum(np.abs(step), 1))
        lower, upper = -square - b @ multipliers - unbalanced, square + c @ step
        found.append((lower if np.isfinite(lower) else -np.inf, upper))
        if abs(upper - lower) <= _RESOLVED:
            break
    lower, upper = max(found)
    # Clarabel stalls on a level function, as the Lagrangian at an exact answer is. Multipliers of
    # zero settle that case.
    return max(lower, -fall(c, 1.0)), upper
