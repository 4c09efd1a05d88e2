"""The exact step on a face: the free x move, the others stay, and every free pull goes to zero."""

from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from formulations.base import Indices
from qpsvm.certify.exact.program import Program
from qpsvm.certify.exact.rationals import ONE, Rationals, as_flint, from_flint, product, zeros
from qpsvm.certify.exact.rows import TooLargeError

MOST_CELLS = 3e6  # of the free rows
_TIDY_ROWS = 40
_MOST_WORK = 4e11  # of one solve, which cannot be interrupted: some fifteen seconds


class Kind(Enum):
    NEWTON = auto()  # a whole step solves the face
    RAY = auto()  # x can move without end at no loss: some free rows are dependent
    SLIDE = auto()  # z must move until one more x comes free: too few are


@dataclass(frozen=True, eq=False)
class Step:
    kind: Kind
    dx: Rationals  # of the free x
    dz: Rationals


def face_step(
    program: Program, x: Rationals, z: Rationals, unmet: Rationals, free: Indices, tidy: bool
) -> Step:
    """`unmet` is Σαₜaₜ − g − h∘z − w. `tidy` follows any ray, so that few α stay free."""
    rows, corners = free[free < program.n], free[free >= program.n] - program.n
    whole, pulls = program.matrix(rows), program.exact_pulls(rows, z, x)
    columns = np.setdiff1d(np.arange(program.m), corners)  # at its corner an entry of z stays 0
    A, h, lack = whole[:, columns], program.h[columns], unmet[columns]
    ridge = program.ridge(rows)
    curved, dz = h != 0, zeros(program.m)

    if program.softness and program.rows.gram is None and len(rows) > len(columns):
        eased = A / ridge[:, None] if len(set(ridge.tolist())) > 1 else None
        system = product(A.T, A) / ridge[0] if eased is None else product(A.T, eased)
        system[np.diag_indices(len(h))] += h
        found, null = solved(system, lack + product(pulls / ridge, A))
        if found is None:
            dz[columns] = next(each for each in null if product(lack, each))
        else:
            dz[columns] = found
            dx = (pulls - product(A, found)) / ridge
    else:
        scaled, flat, size = A[:, curved] / h[curved], A[:, ~curved], len(rows)
        among = product(scaled, A[:, curved].T)
        among[np.diag_indices(size)] += ridge
        if program.rows.gram is not None:
            among += program.gram(rows, rows)
        system = np.block([[among, flat], [flat.T, zeros(flat.shape[1], flat.shape[1])]])
        right = np.append(pulls - product(scaled, lack[curved]), -lack[~curved])
        found, null = solved(system, right)
        rays = [(each[:size], product(pulls, each[:size])) for each in null if each[:size].any()]
        ray, gain = max(rays, key=lambda each: each[1] != 0, default=(None, 0))
        if ray is not None and (gain or (tidy and size <= _TIDY_ROWS)):
            ray = -ray if gain < 0 or (not gain and not (ray < 0).any()) else ray
            return Step(Kind.RAY, np.append(ray, product(ray, whole[:, corners])), dz)
        if found is None:
            slides = (each[size:] for each in null)
            dz[columns[~curved]] = next(each for each in slides if product(lack[~curved], each))
        else:
            dx, dz[columns[~curved]] = found[:size], found[size:]
            dz[columns[curved]] = lack[curved] / h[curved] + product(dx, scaled)
    if found is None:
        return Step(Kind.SLIDE, zeros(len(free)), dz if product(unmet, dz) > 0 else -dz)
    of_corners = unmet[corners] + product(dx, whole[:, corners])
    return Step(Kind.NEWTON, np.append(dx, of_corners), dz)


def solved(system: Rationals, right: Rationals) -> tuple[Rationals | None, list[Rationals]]:
    """A solution, or None if there is none, and a basis of the null space."""
    size = system.shape[1]
    bits = max((each.height_bits() for each in system.diagonal()), default=0)
    if size**3 * max(bits, 30) ** 1.5 > _MOST_WORK:
        raise TooLargeError(f"exact arithmetic would take too long on {size:,} unknowns")
    if len(right) == size:
        with suppress(ZeroDivisionError):
            return from_flint(as_flint(system).solve(as_flint(right[:, None])))[:, 0], []
    echelon, rank = as_flint(np.column_stack([system, right])).rref()
    reduced = from_flint(echelon)[:rank]
    pivots = (reduced != 0).argmax(axis=1)
    reduced, leading = reduced[pivots < size], pivots[pivots < size]

    def spread(values: Rationals) -> Rationals:
        vector = zeros(size)
        vector[leading] = values
        return vector

    null = []
    for column in np.setdiff1d(np.arange(size), leading):
        null.append(spread(-reduced[:, column]))
        null[-1][column] = ONE
    return spread(reduced[:, size]) if len(leading) == rank else None, null
