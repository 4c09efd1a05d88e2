"""A formulation as the matrices of a quadratic program, for solvers outside Python."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from formulations.base import Array, Formulation, Matrix, StandardFormulation
from formulations.errors import InputError
from formulations.hard_margin import DualFormulation
from qpsvm import text
from qpsvm.atomic import replacing
from qpsvm.core.inputs import kernel_data, rows_or_gram
from qpsvm.core.solve import require_formulation
from qpsvm.data.dataset import Dataset, as_dataset
from qpsvm.data.rows import Rows
from qpsvm.kernels.rows import KernelRows
from qpsvm.limits import require_memory

VERSION = 1
MOST_DUAL_ROWS = 5_000
_MOST_DENSE_CELLS = 1 << 22
_BYTES_PER_ENTRY = 60  # the copies made on the way to a stacked CSC matrix


@dataclass(frozen=True)
class Variables:
    """The parts of the vector x in order, with their lengths. A dual's x is `unit` times α."""

    lengths: dict[str, int]
    unit: float

    @classmethod
    def of(cls, formulation: Formulation, data: Dataset) -> "Variables":
        if not isinstance(formulation, StandardFormulation):
            raise InputError(
                "only hard, hard-dual, soft, soft-dual and hinge are exported, not "
                f"{formulation!r}: qpsvm.declare gives its cvxpy problem"
            )
        form = formulation.common_form(data.weights)
        if isinstance(formulation, DualFormulation):
            return cls({"alpha": data.n}, form.unit)
        slacks = 0 if np.isinf(form.costs).any() else data.n
        lengths = {"theta": data.d, "theta0": int(form.offset), "slack": slacks}
        return cls({part: length for part, length in lengths.items() if length}, form.unit)

    @property
    def size(self) -> int:
        return sum(self.lengths.values())

    @property
    def names(self) -> list[str]:
        return [
            part if part == "theta0" else f"{part}{place + 1}"
            for part, length in self.lengths.items()
            for place in range(length)
        ]

    def split(self, x: Any) -> dict[str, Array]:
        x = np.asarray(x, dtype=float).ravel()
        if len(x) != self.size:
            raise InputError(f"the vector has {len(x):,} values, and {self} make {self.size:,}")
        pieces = np.split(x, np.cumsum(list(self.lengths.values()))[:-1])
        parts = dict(zip(self.lengths, pieces, strict=True))
        return {"alpha": x / self.unit} if "alpha" in parts else parts

    def __str__(self) -> str:
        return ", ".join(f"{part} ({length:,})" for part, length in self.lengths.items())


@dataclass(frozen=True, eq=False, repr=False)
class QuadraticProgram(text.Printed):
    """min ½xᵀPx + qᵀx  subject to  l ≤ Ax ≤ u.  A dual is negated, to make it a minimization.

    The first `constraints` rows of A are the constraints; each later one bounds one variable.
    """

    title: str
    variables: Variables
    P: Matrix
    q: Array
    A: Matrix
    l: Array  # noqa: E741
    u: Array
    constraints: int

    def split(self, x: Any) -> dict[str, Array]:
        """A solver's vector as the keywords that `qpsvm.check` takes."""
        return self.variables.split(x)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz or an .mps file, as the suffix says."""
        suffix = require_format(path)
        with replacing(path) as scratch:
            if suffix == ".mps":
                with scratch.open("w", encoding="ascii", newline="\n") as stream:
                    stream.writelines(f"{line}\n" for line in _mps_lines(self))
            else:
                with scratch.open("wb") as archive:
                    np.savez(archive, **_arrays(self))

    def to_dict(self) -> dict[str, Any]:
        sizes = {"variables": self.variables.lengths, "constraints": self.constraints}
        return {"formulation": self.title, **sizes, "bounds": len(self.l) - self.constraints}

    def __str__(self) -> str:
        facts = [
            ("variables", str(self.variables)),
            ("constraints", f"{self.constraints:,}, and {len(self.l) - self.constraints:,} bounds"),
            ("nonzeros", f"{self.P.nnz:,} in P, {self.A.nnz:,} in A"),
        ]
        return f"{self.title} as a quadratic program\n{text.table(facts)}"


def require_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".npz", ".mps"):
        raise InputError(f"cannot write {path}: the name must end in .npz or .mps")
    return suffix


def quadratic_program(
    formulation: Formulation, X: Any, y: Any = None, **labelling: Any
) -> QuadraticProgram:
    """The formulation in its textbook variables and its own units, on the data as it stands.

    The keywords are those of `as_dataset`. A row of no weight keeps its place and has no effect.
    """
    require_formulation(formulation)
    data = as_dataset(rows_or_gram(X, formulation), y, **labelling)
    formulation, data = kernel_data(formulation, data)
    variables = Variables.of(formulation, data)
    assert isinstance(formulation, StandardFormulation)
    build = _dual if "alpha" in variables.lengths else _primal
    return build(formulation, data, variables)


def _primal(
    formulation: StandardFormulation, data: Dataset, variables: Variables
) -> QuadraticProgram:
    form, n, d = formulation.common_form(data.weights), data.n, data.d
    what = f"the quadratic program on {n:,} × {d:,}"
    require_memory(_BYTES_PER_ENTRY * (data.X.size + 3 * n), what, "use fewer rows")
    slacks = variables.lengths.get("slack", 0)
    free = variables.size - slacks
    signed = sparse.diags_array(data.y) @ sparse.csr_array(data.X, dtype=float)
    columns = [
        signed,
        sparse.csr_array(data.y[:, None][:, : free - d]),
        sparse.eye_array(n, slacks),
    ]
    A = sparse.vstack([sparse.hstack(columns), sparse.eye_array(slacks, variables.size, k=free)])
    P = sparse.diags_array(form.unit * (np.arange(variables.size) < d))
    q = np.append(np.zeros(free), form.unit * form.costs[:slacks])
    low = np.append(np.where(data.weights > 0, 1.0, -np.inf), np.zeros(slacks))
    high = np.full(n + slacks, np.inf)
    return QuadraticProgram(repr(formulation), variables, _csc(P), q, _csc(A), low, high, n)


def _dual(
    formulation: StandardFormulation, data: Dataset, variables: Variables
) -> QuadraticProgram:
    form, n = formulation.common_form(data.weights), data.n
    what, instead = f"a dual's dense P on {n:,} rows", "export the primal, or use fewer rows"
    if n > MOST_DUAL_ROWS:
        raise InputError(f"{what} is past the limit of {MOST_DUAL_ROWS:,} rows: {instead}")
    require_memory(_BYTES_PER_ENTRY * n * n, what, instead)
    gram = (
        Rows(data.X).gram if form.kernel is None else KernelRows(data, form.kernel).matrix.dense()
    )
    P = gram * np.outer(data.y, data.y / form.unit)
    balance = int(form.offset)
    A = sparse.vstack([sparse.csr_array(data.y[None][:balance]), sparse.eye_array(n)])
    low, high = np.zeros(balance + n), np.append(np.zeros(balance), form.unit * form.costs)
    title = repr(formulation)
    return QuadraticProgram(title, variables, _csc(P), -np.ones(n), _csc(A), low, high, balance)


def _csc(matrix: Matrix) -> Matrix:
    compressed = sparse.csc_matrix(matrix)  # OSQP takes no sparse array
    compressed.eliminate_zeros()
    compressed.sort_indices()
    return compressed


def _arrays(program: QuadraticProgram) -> dict[str, Any]:
    arrays = {"version": VERSION, "formulation": program.title, "names": program.variables.names}
    arrays |= {"q": program.q, "l": program.l, "u": program.u}
    matrices = {"P": program.P, "A": program.A}
    small = all(math.prod(each.shape) <= _MOST_DENSE_CELLS for each in matrices.values())
    for name, matrix in matrices.items():
        for part in ("data", "indices", "indptr", "shape"):
            arrays[f"{name}_{part}"] = getattr(matrix, part)
        if small:
            arrays[name] = matrix.toarray()
    return arrays


def _mps_lines(program: QuadraticProgram) -> Iterator[str]:
    """Free-format MPS. QUADOBJ holds P's lower triangle; a variable is ≥ 0 unless it says FR."""
    names, count = program.variables.names, program.constraints
    is_dual = "alpha" in program.variables.lengths
    rows = ["balance"] if is_dual else [f"margin{place + 1}" for place in range(count)]
    used = np.flatnonzero(np.isfinite(program.l[:count]))
    rows = [rows[place] for place in used]
    yield from (f"* qpsvm export, version {VERSION}", "NAME qpsvm", "ROWS", " N cost")
    yield from (f" {'E' if is_dual else 'G'} {row}" for row in rows)
    yield "COLUMNS"
    for name, cost, entries in zip(
        names, program.q.tolist(), _columns(program.A[used]), strict=True
    ):
        yield f" {name} cost {cost!r}"
        yield from (f" {name} {rows[row]} {value!r}" for row, value in entries)
    yield "RHS"
    yield from (
        f" rhs {row} {side!r}" for row, side in zip(rows, program.l[used].tolist(), strict=True)
    )
    yield "BOUNDS"
    uppers = program.u[count:].tolist()
    free = len(names) - len(uppers)
    yield from (f" FR bound {name}" for name in names[:free])
    for name, upper in zip(names[free:], uppers, strict=True):
        if upper < math.inf:
            yield f" {'UP' if upper else 'FX'} bound {name} {upper!r}"
    yield "QUADOBJ"
    for name, entries in zip(names, _columns(sparse.tril(program.P)), strict=True):
        yield from (f" {name} {names[row]} {value!r}" for row, value in entries)
    yield "ENDATA"


def _columns(matrix: Matrix) -> Iterator[Iterator[tuple[int, float]]]:
    matrix = _csc(matrix)
    for column in range(matrix.shape[1]):
        held = slice(matrix.indptr[column], matrix.indptr[column + 1])
        yield zip(matrix.indices[held].tolist(), matrix.data[held].tolist(), strict=True)
