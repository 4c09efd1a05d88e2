"""The matrices that cvxpy makes of a declaration, in the variables and the rows that it names."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from formulations.base import Array, Matrix
from formulations.errors import InputError
from formulations.formulation import Formulation
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows
from qpsvm.limits import require_memory

MOST_DUAL_ROWS = 5_000
_BYTES_PER_ENTRY = 200  # the copies that cvxpy makes on the way
_BYTES_PER_DENSE_ENTRY = 60


@dataclass(frozen=True)
class Variables:
    """The parts of the vector x in order, with their lengths. A dual's α is `unit` times ours."""

    lengths: dict[str, int]
    unit: float
    judged: tuple[str, ...]  # the parts that `check` takes
    level: str | None = None  # the part that the others are to be divided by

    @property
    def size(self) -> int:
        return sum(self.lengths.values())

    @property
    def names(self) -> list[str]:
        return [name for part in self.lengths.items() for name in _numbered(*part)]

    def split(self, x: Any) -> dict[str, Array]:
        x = np.asarray(x, dtype=float).ravel()
        if len(x) != self.size:
            raise InputError(f"the vector has {len(x):,} values, and {self} make {self.size:,}")
        pieces = np.split(x, np.cumsum(list(self.lengths.values()))[:-1])
        parts = dict(zip(self.lengths, pieces, strict=True))
        level = self.level_at(x)
        units = {"alpha": self.unit}
        return {name: parts[name] / units.get(name, level) for name in self.judged if name in parts}

    def level_at(self, x: Array) -> float:
        if self.level is None:
            return 1.0
        before = sum(list(self.lengths.values())[: list(self.lengths).index(self.level)])
        return float(x[before]) or 1.0

    def __str__(self) -> str:
        return ", ".join(f"{part} ({length:,})" for part, length in self.lengths.items())


class CompiledProgram:
    """The variables are known at once. The matrices cost more, so they wait until asked for."""

    def __init__(self, formulation: Formulation, data: Dataset, factor: bool = False) -> None:
        from formulations.cvxpy_internals import Compiled

        form = formulation.common_form(data)
        has_gram = form is not None and form.penalty.is_plain
        _require_room(formulation, data, has_gram and not (factor and formulation.kernel is None))
        rows = data.weighted_rows() if form is None else data
        self._declaration = declaration = formulation.declare(rows)
        problem = declaration.problem
        if problem.is_mixed_integer() or not problem.is_dcp() or not problem.is_qp():
            raise InputError(
                f"{formulation!r} is no convex quadratic or linear program, so it is not "
                "exported: qpsvm.declare gives its cvxpy problem"
            )
        self._compiled = Compiled.of(problem, "osqp")
        self._data = self._compiled.data
        self._A = sparse.vstack([sparse.csr_array(self._data[side]) for side in ("A", "F")])
        self._A.eliminate_zeros()
        is_on_gram = formulation.is_dual and not factor
        self._eliminated = self._defined_squares() if is_on_gram else np.zeros(0, np.intp)
        parts = self._parts(rows.n)
        self._columns = np.concatenate(list(parts.values()))
        judged = ("theta", "theta0", *(["slack"] if form else []))
        unit = 1.0 if form is None else form.unit
        if formulation.is_dual and "alpha" in parts:  # the unit may stand on Σα, and not in α
            unit /= abs(self._data["q"][parts["alpha"][0]]) or 1.0
        self.variables = Variables(
            {name: len(columns) for name, columns in parts.items()},
            unit,
            ("alpha",) if formulation.is_dual else judged,
            None if declaration.level is None else declaration.level.name(),
        )

    def objective(self) -> tuple[Matrix, Array]:
        """P and q. A square of a linear function is multiplied out, as a dual's is in print."""
        whole, kept, gone = sparse.csr_array(self._data["P"]), self._columns, self._eliminated
        P = whole[kept][:, kept]
        if len(gone):
            defining = self._A[:, gone].tocsc()
            factor = sparse.diags_array(np.sqrt(whole.diagonal()[gone]) / defining.data)
            roots = (factor @ self._A[defining.indices][:, kept]).T.tocsr()
            is_dense = 4 * roots.nnz > roots.shape[0] * roots.shape[1]
            P = P + sparse.csr_array(Rows(roots.toarray() if is_dense else roots).gram)
        return P, self._data["q"][kept]

    def constraints(self) -> tuple[list[str], Matrix, Array, Array]:
        """The rows' names, A, l and u. Rows that bound single variables come last, unnamed."""
        equalities, sides = len(self._data["b"]), np.append(self._data["b"], self._data["G"])
        named = {each.id: name for name, each in self._declaration.constraints.items()}
        defining = abs(self._A[:, self._eliminated]).sum(axis=1) > 0
        A = self._A[:, self._columns]
        low, high = np.full(A.shape[1], -np.inf), np.full(A.shape[1], np.inf)
        names: list[str] = []
        kept: list[Any] = []
        start = 0
        for constraint in self._compiled.constraints:
            rows, name = np.arange(start, start + constraint.size), named.get(constraint.id)
            start += constraint.size
            block = A[rows := rows[~defining[rows]]]
            if start > equalities and name != "margin" and (np.diff(block.indptr) == 1).all():
                ends, rising = sides[rows] / block.data, block.data < 0
                np.maximum.at(low, block.indices[rising], ends[rising] + 0.0)
                np.minimum.at(high, block.indices[~rising], ends[~rising])
            elif len(rows):
                names += _numbered(
                    _plain(name or f"row{len(kept) + 1}"), len(rows), name != "balance"
                )
                kept.append(rows)
        rows = np.concatenate([*kept, np.zeros(0, np.intp)])
        bounded = np.isfinite(low) | np.isfinite(high)
        # cvxpy writes Ax ≤ b, and the textbooks write margins as ≥.
        signs = np.where(rows < equalities, 1.0, -1.0)
        bounds = sparse.eye_array(A.shape[1], format="csr")[np.flatnonzero(bounded)]
        return (
            names,
            sparse.vstack([sparse.diags_array(signs) @ A[rows], bounds]),
            np.append(signs * sides[rows] + 0.0, low[bounded]),
            np.append(np.where(rows < equalities, sides[rows] + 0.0, np.inf), high[bounded]),
        )

    def _defined_squares(self) -> Any:
        """The columns that cvxpy added only to stand for a linear function that is squared."""
        by_column, equalities = self._A.tocsc(), len(self._data["b"])
        alone = np.diff(by_column.indptr) == 1
        alone &= (self._data["P"].diagonal() > 0) & (self._data["q"] == 0)
        for variable in self._declaration.variables.values():
            alone[self._compiled.columns_of(variable)] = False
        columns = np.flatnonzero(alone)
        rows = by_column.indices[by_column.indptr[columns]]
        homogeneous = np.append(self._data["b"], self._data["G"])[rows] == 0
        return columns[(rows < equalities) & homogeneous]

    def _parts(self, n: int) -> dict[str, Any]:
        """The columns of each variable: θ and θ₀ first, and last those that cvxpy added."""
        first = {"theta": 0, "theta0": 1, "alpha": 2}
        declared = sorted(
            self._declaration.variables.items(), key=lambda each: first.get(each[0], 3)
        )
        parts = {
            _plain(name): self._compiled.columns_of(variable)
            for name, variable in declared
            if not re.fullmatch(r"var\d+", name)  # cvxpy's own name, which differs from run to run
        }
        taken = np.concatenate([self._eliminated, *parts.values()])
        for variable in self._compiled.variables:
            own = np.asarray(self._compiled.columns_of(variable))
            if len(columns := np.setdiff1d(own, taken, assume_unique=True)):
                is_slack = len(columns) == n and not parts.keys() & {"slack", "alpha"}
                parts["slack" if is_slack else f"aux{len(parts)}"] = columns
        return parts


def _require_room(formulation: Formulation, data: Dataset, has_gram: bool) -> None:
    n = data.n
    if has_gram and (formulation.is_dual or formulation.kernel is not None):
        what, instead = (
            f"a dense matrix on {n:,} rows",
            "export the primal with no kernel, or use fewer rows",
        )
        if n > MOST_DUAL_ROWS:
            raise InputError(f"{what} is past the limit of {MOST_DUAL_ROWS:,} rows: {instead}")
        require_memory(_BYTES_PER_DENSE_ENTRY * n * n, what, instead)
    what = f"the quadratic program on {n:,} × {data.d:,}"
    require_memory(_BYTES_PER_ENTRY * (data.X.size + 3 * n), what, "use fewer rows")


def _plain(name: str) -> str:
    """A name as any solver's file format takes it."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _numbered(name: str, count: int, always: bool = True) -> list[str]:
    if name == "theta0" or (count == 1 and not always):
        return [name]
    stem = f"{name}_" if name[-1].isdigit() else name
    return [f"{stem}{place + 1}" for place in range(count)]
