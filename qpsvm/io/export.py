"""A formulation as the matrices of a quadratic program, for solvers outside Python."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from scipy import sparse

from formulations.base import Array, Matrix
from formulations.errors import InputError
from formulations.formulation import Formulation
from qpsvm import text
from qpsvm.atomic import replacing
from qpsvm.core.inputs import DataOptions, prepare
from qpsvm.io.compiled_program import CompiledProgram, Variables

VERSION = 1
_MOST_DENSE_CELLS = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class QuadraticProgram(text.Printed):
    """min ½xᵀPx + qᵀx  subject to  l ≤ Ax ≤ u, in the attributes `P`, `q`, `A`, `l` and `u`.

    A dual is negated, to make it a minimization. The first rows of A are the constraints, named in
    `rows`. Each later one bounds one variable.
    """

    title: str
    variables: Variables
    rows: list[str]
    P: Matrix
    q: Array
    A: Matrix
    l: Array  # noqa: E741
    u: Array

    @property
    def constraints(self) -> int:
        return len(self.rows)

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
    formulation: Formulation,
    X: Any,
    y: Any = None,
    *,
    factor: bool = False,
    **options: Unpack[DataOptions],
) -> QuadraticProgram:
    """The formulation's declaration as matrices, in its own units, on the data as it stands.

    The keywords are those of `solve`. A constant in the objective is left out. With `factor`, a
    dual keeps Σαₜyₜxₜ as variables of their own, and so P is diagonal and not the Gram matrix.
    """
    formulation, data = prepare(formulation, X, y, options)
    compiled = CompiledProgram(formulation, data, factor)
    (P, q), (rows, A, low, high) = compiled.objective(), compiled.constraints()
    return QuadraticProgram(
        repr(formulation), compiled.variables, rows, _csc(P), q, _csc(A), low, high
    )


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
    used = np.flatnonzero(np.isfinite(program.l[:count]))
    rows = [program.rows[place] for place in used]
    yield from (f"* qpsvm export, version {VERSION}", "NAME qpsvm", "ROWS", " N cost")
    kinds = np.where(program.l[used] == program.u[used], "E", "G").tolist()
    yield from (f" {kind} {row}" for kind, row in zip(kinds, rows, strict=True))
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
    bounded = program.A[count:].tocsr().indices.tolist()
    pairs = zip(program.l[count:].tolist(), program.u[count:].tolist(), strict=True)
    ends = dict(zip(bounded, pairs, strict=True))
    for column, name in enumerate(names):
        yield from _bound_lines(name, *ends.get(column, (-math.inf, math.inf)))
    yield "QUADOBJ"
    for name, entries in zip(names, _columns(sparse.tril(program.P)), strict=True):
        yield from (f" {name} {names[row]} {value!r}" for row, value in entries)
    yield "ENDATA"


def _bound_lines(name: str, low: float, high: float) -> Iterator[str]:
    if low == high:
        yield f" FX bound {name} {low!r}"
        return
    if low == -math.inf:
        yield f" {'FR' if high == math.inf else 'MI'} bound {name}"
    elif low:
        yield f" LO bound {name} {low!r}"
    if high < math.inf:
        yield f" UP bound {name} {high!r}"


def _columns(matrix: Matrix) -> Iterator[Iterator[tuple[int, float]]]:
    matrix = _csc(matrix)
    for column in range(matrix.shape[1]):
        held = slice(matrix.indptr[column], matrix.indptr[column + 1])
        yield zip(matrix.indices[held].tolist(), matrix.data[held].tolist(), strict=True)
