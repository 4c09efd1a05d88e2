"""What every formulation is, and the records it works with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import cvxpy as cp

    from formulations.kernels import Kernel

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Any  # a two-dimensional NumPy array or a SciPy CSR array


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows xₜ, labels yₜ = ±1 and weights wₜ."""

    X: Matrix
    y: Array
    weights: Array

    @property
    def n(self) -> int:
        return int(self.X.shape[0])

    @property
    def d(self) -> int:
        return int(self.X.shape[1])

    @property
    def row_numbers(self) -> Indices:
        return np.arange(self.n)


@dataclass(frozen=True, eq=False)
class CommonForm:
    """min ½‖θ‖² + Σ cₜ·max(0, 1 − mₜ), where cₜ = ∞ makes mₜ ≥ 1 a constraint.

    A formulation's own objective is `unit` times this one. With a kernel, xₜ stands for φ(xₜ).
    """

    costs: Array
    offset: bool
    unit: float
    kernel: Kernel | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """The values that a solved problem holds, with α scaled so that θ = Σαₜyₜxₜ.

    None stands for what the problem has no variable or multiplier for, or the solver left unset.
    """

    theta: Array | None
    theta0: float | None
    alpha: Array | None


@dataclass(frozen=True, eq=False)
class Declaration:
    """A formulation written out on data: the cvxpy problem, and how to read it once solved."""

    problem: cp.Problem
    variables: Mapping[str, cp.Variable]
    constraints: Mapping[str, cp.Constraint]
    read: Callable[[], Reading]


@dataclass(frozen=True, repr=False)
class Formulation(ABC):
    """A way to pose the search for a classifier. `offset=False` fixes θ₀ = 0."""

    name: ClassVar[str]
    offset: bool = field(default=True, kw_only=True)

    @abstractmethod
    def declare(self, data: Examples) -> Declaration:
        """Write the problem out in cvxpy."""

    def subject_to(self, **constraints: Callable[[Any], cp.Constraint]) -> Formulation:
        """This formulation with more constraints: `subject_to(rising=lambda m: m.theta >= 0)`."""
        from formulations.custom import Constrained

        return Constrained(self, tuple(constraints.items()))

    def __repr__(self) -> str:
        settings = (
            f"{each.name}={getattr(self, each.name)!r}"
            for each in sorted(fields(self), key=lambda each: each.kw_only is True)
            if not each.kw_only or each.default is MISSING
            or getattr(self, each.name) != each.default
        )  # fmt: skip
        return f"{type(self).__name__}({', '.join(settings)})"


@dataclass(frozen=True, repr=False)
class StandardFormulation(Formulation):
    """A formulation that is the common form in other words, so that one checker serves them all."""

    @abstractmethod
    def common_form(self, weights: Array) -> CommonForm:
        """The costs and units of this formulation on rows with these weights."""

    @abstractmethod
    def for_rows_divided_by(self, scale: float) -> Self:
        """The same problem on X / scale, whose θ is scale·θ and whose α is scale²·α."""
