"""Your own formulation."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import FrozenInstanceError, dataclass
from typing import TYPE_CHECKING, NoReturn, dataclass_transform

from formulations.base import Declaration, Examples
from formulations.common_form import HINGE, PLAIN, CommonForm
from formulations.errors import InputError, require_positive
from formulations.expressions import call_user, require_constraints, variable_ids
from formulations.formulation import Formulation
from formulations.losses import Loss
from formulations.model import Model
from formulations.numbers import number
from formulations.parts import primal, separation
from formulations.penalties import Penalty, Written

if TYPE_CHECKING:
    import cvxpy as cp


@dataclass_transform(frozen_default=True)
class Custom(Formulation):
    """Your own formulation: min R(θ) + C·Σ wₜ·ℓ(1 − mₜ).

    Subclass it, annotate the parameters as in a dataclass, and write `penalty`, `loss` or both.
    C is your parameter of that name, or 1. For any other convex problem, write `build`.
    """

    lists_by_name = True

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__
        dataclass(frozen=True, repr=False)(cls)
        del cls.__setattr__, cls.__delattr__  # or a @dataclass line of the user's would clash

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def penalty(self, theta: cp.Expression) -> cp.Expression:
        """R(θ): any convex cvxpy expression."""
        import cvxpy as cp

        return cp.sum_squares(theta) / 2

    def loss(self) -> Loss:
        """One of `qpsvm.losses`."""
        return HINGE

    def build(self, m: Model) -> Written:
        """The convex expression to minimize, and the constraints by name."""
        size, (C, loss) = self._written_penalty(m.theta), self._priced_loss()
        if math.isinf(C):
            return size, separation(m)
        cost, constraints = loss.write(m.margins, C * m.weights)
        return size + cost, constraints

    def common_form(self, data: Examples) -> CommonForm | None:
        if type(self).build is not Custom.build:
            return None
        penalty, (C, loss) = PLAIN, self._priced_loss()
        if type(self).penalty is not Custom.penalty:
            import cvxpy as cp

            theta = cp.Variable(data.d)
            size = self._written_penalty(theta)
            if variable_ids(size) - {theta.id} or not size.is_convex():
                return None
            penalty = Penalty.of(self._written_penalty, theta)
        if penalty.general is not None or penalty.l1:
            return CommonForm(C, self.offset, loss, penalty, kernel=self.kernel)
        return CommonForm(C, self.offset, loss, PLAIN, penalty.l2, self.kernel)

    def write(self, m: Model) -> Declaration:
        import cvxpy as cp

        match call_user(f"{self.name}.build", self.build, m):
            case (cp.Minimize() | cp.Maximize() as objective, Mapping() as constraints):
                pass
            case (cp.Expression() as cost, Mapping() as constraints) if cost.is_scalar():
                objective = cp.Minimize(cost)
            case _:
                raise InputError(
                    f"{self.name}.build must return a scalar cvxpy objective and a dict of named "
                    'constraints, as in: return cost, {"margin": m.margins >= 1}'
                )
        require_constraints(self.name, constraints)
        form = self.common_form(m.whole)
        declaration = primal(objective, constraints, m, 1.0 if form is None else form.unit)
        if variable_ids(m.theta_variable, m.offset_variable) - variable_ids(declaration.problem):
            raise InputError(
                f"{self.name} leaves θ or θ₀ undetermined: use m.margins, or both m.theta and "
                "m.theta0 (offset=False fixes θ₀ at 0)"
            )
        return declaration

    def _written_penalty(self, theta: cp.Expression) -> cp.Expression:
        import cvxpy as cp

        size = call_user(f"{self.name}.penalty", self.penalty, theta)
        if not isinstance(size, cp.Expression) or not size.is_scalar():
            raise InputError(
                f"{self.name}.penalty must return one scalar cvxpy expression, as in: "
                "return cp.norm1(theta)"
            )
        return size

    def _priced_loss(self) -> tuple[float, Loss]:
        """The parameter C, or 1 if there is none, and the loss."""
        C, loss = getattr(self, "C", 1.0), call_user(f"{self.name}.loss", self.loss)
        if not isinstance(loss, Loss):
            raise InputError(
                f"{self.name}.loss must return one of qpsvm.losses, as in: "
                "return qpsvm.losses.squared_hinge()"
            )
        require_positive("C", C, "C = 0 ignores the data", infinite=not loss.lo)
        return number(C), HINGE if math.isinf(C) else loss
