"""The penalty's part of the check: stationarity, R(θ) + R*(v) − θ·v, which is never negative."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from formulations.base import Array
from formulations.common_form import PLAIN
from formulations.errors import InputError
from formulations.penalties import Penalty
from qpsvm.core.report import Basis, Condition
from qpsvm.data.rows import Rows

if TYPE_CHECKING:
    from qpsvm.certify.conic.penalty import ConicPenalty


class PosedPenalty(Protocol):
    """A penalty on the columns of one data set."""

    @property
    def rests_on(self) -> Basis: ...

    @property
    def rules(self) -> Collection[str]:
        """The names of the constraints on θ."""

    def value(self, rows: Rows, theta: Array) -> float: ...

    def curved_part(self, rows: Rows, theta: Array) -> float | None:
        """The size of R's squares, beside which a gap must be small to pin θ; None without any."""

    def violations(self, theta: Array, tol: float) -> Sequence[Condition]:
        """How far θ is from each constraint on it."""

    def excess(self, v: Array) -> float:
        """What v must be divided by for R*(v) to be finite: 1 or more."""

    def stationarity(
        self, rows: Rows, theta: Array, v: Array, resolution: float, doubt: Array | None = None
    ) -> float:
        """A bound on it for any v within `doubt` of this one, sharp to well within `resolution`."""

    def theta_of(self, v: Array) -> Array:
        """The θ that goes with this v."""

    def as_conic(self, rows: Rows) -> "ConicPenalty": ...


@dataclass(frozen=True)
class ClosedPenalty:
    """l1·‖θ‖₁ + l2·½‖θ‖²."""

    penalty: Penalty = PLAIN
    _conic: list["ConicPenalty"] = field(default_factory=list)
    rests_on = Basis.PROOF
    rules = ()

    def value(self, rows: Rows, theta: Array) -> float:
        return self.penalty.value(theta) if self.penalty.l1 else rows.square(theta) / 2

    def curved_part(self, rows: Rows, theta: Array) -> float | None:
        return self.penalty.l2 * rows.square(theta) / 2 if self.penalty.l2 else None

    def violations(self, theta: Array, tol: float) -> Sequence[Condition]:
        return ()

    def excess(self, v: Array) -> float:
        return 1.0 if self.penalty.l2 else max(1.0, float(np.abs(v).max()) / self.penalty.l1)

    def stationarity(
        self, rows: Rows, theta: Array, v: Array, resolution: float, doubt: Array | None = None
    ) -> float:
        l1, l2 = self.penalty.l1, self.penalty.l2
        if not l1 and doubt is None:
            return rows.square(theta - v) / 2
        # The L1 term answers for as much of v as it can, and the square for the rest.
        within = v.clip(-l1, l1)
        rest = l2 * theta - (v - within)
        corners = float(np.abs(theta) @ (l1 - np.sign(theta) * within))
        if doubt is not None:
            corners += 0.0 if l2 else float(np.abs(theta) @ doubt)
            rest = np.abs(rest) + doubt * ((theta != 0) | (np.abs(v) + doubt > l1))
        return corners + (float(rest @ rest) / (2 * l2) if l2 else 0.0)

    def theta_of(self, v: Array) -> Array:
        l1, l2 = self.penalty.l1, self.penalty.l2
        if not l2:
            raise InputError("under this penalty α does not determine θ: give θ too")
        return (v - v.clip(-l1, l1)) / l2 if l1 else v

    def as_conic(self, rows: Rows) -> "ConicPenalty":
        from qpsvm.certify.conic.penalty import ConicPenalty  # it loads cvxpy

        if not self._conic:
            self._conic.append(ConicPenalty(self.penalty, rows.spreads(centred=True)))
        return self._conic[0]
