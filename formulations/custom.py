"""Your own formulation, and a built-in one with more constraints."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import FrozenInstanceError, dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, dataclass_transform

from formulations.base import Declaration, Examples, Formulation
from formulations.errors import InputError
from formulations.parts import Classifier, classifier, declared, primal

if TYPE_CHECKING:
    import cvxpy as cp

Built: TypeAlias = "tuple[cp.Expression, Mapping[str, cp.Constraint]]"
Rule: TypeAlias = "Callable[[Any], cp.Constraint]"


@dataclass(frozen=True, eq=False)
class Model(Examples, Classifier):
    """What a formulation is written with.

    The data: `X`, `y` (±1), `weights`, `n` and `d`. The unknowns, as cvxpy expressions: `theta`,
    `theta0`, and `margins`, which are yₜ(θ·xₜ + θ₀).
    """

    @classmethod
    def on(cls, data: Examples, unknowns: Classifier) -> Model:
        return cls(unknowns.theta, unknowns.theta0, unknowns.margins, data.X, data.y, data.weights)


@dataclass_transform(frozen_default=True)
class Custom(Formulation):
    """Subclass this: annotate the parameters, as in a dataclass, and write `build`.

    class Elastic(qpsvm.Custom):
        C: float = 1.0

        def build(self, m):
            slack = cp.Variable(m.n, nonneg=True)
            size = cp.norm1(m.theta) + cp.sum_squares(m.theta)
            return size + self.C * m.weights @ slack, {"margin": m.margins >= 1 - slack}
    """

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__
        dataclass(frozen=True, repr=False)(cls)
        del cls.__setattr__, cls.__delattr__  # or a @dataclass line of the user's would clash

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    @abstractmethod
    def build(self, m: Model) -> Built:
        """The convex expression to minimize, and the constraints by name."""

    def declare(self, data: Examples) -> Declaration:
        import cvxpy as cp

        model = Model.on(data, classifier(data, self.offset))
        match _running(f"{self.name}.build", self.build, model):
            case (cp.Minimize() | cp.Maximize() as objective, Mapping() as constraints):
                pass
            case (cp.Expression() as cost, Mapping() as constraints) if cost.is_scalar():
                objective = cp.Minimize(cost)
            case _:
                raise InputError(
                    f"{self.name}.build must return a scalar cvxpy objective and a dict of named "
                    'constraints, as in: return cost, {"margin": m.margins >= 1}'
                )
        _require_constraints(self.name, constraints)
        declaration = primal(objective, constraints, model)
        used = {variable.id for variable in declaration.problem.variables()}
        if any(variable.id not in used for variable in model.margins.variables()):
            raise InputError(
                f"{self.name} leaves θ or θ₀ undetermined: use m.margins, or both m.theta and "
                "m.theta0 (offset=False fixes θ₀ at 0)"
            )
        return declaration


@dataclass(frozen=True, repr=False)
class Constrained(Formulation):
    """`base` with more constraints; `Formulation.subject_to` makes one."""

    base: Formulation
    rules: tuple[tuple[str, Rule], ...]

    def __post_init__(self) -> None:
        if getattr(self.base, "kernel", None) is not None:
            raise InputError("constraints cannot be added to a formulation with a kernel")
        for name, rule in self.rules:
            if not callable(rule):
                raise InputError(f"{name} must be a function, as in lambda m: m.theta >= 0")
        object.__setattr__(self, "offset", self.base.offset)
        object.__setattr__(self, "name", "+".join([self.base.name, *dict(self.rules)]))

    def declare(self, data: Examples) -> Declaration:
        model = Model.on(data, classifier(data, self.offset))
        base = self.base.declare(model)
        unknowns = {"theta": model.theta, "theta0": model.theta0, "margins": model.margins}
        known = {"X": data.X, "y": data.y, "weights": data.weights, "n": data.n, "d": data.d}
        # A dual has no θ to constrain, only its α.
        scope = {**base.variables, **known, **(unknowns if "theta" in base.variables else {})}
        added = {}
        for name, rule in self.rules:
            if name in base.constraints:
                raise InputError(f"{self.base!r} already has a constraint named {name!r}")
            where = f"the constraint {name!r}, which may use {', '.join(scope)},"
            added[name] = _running(where, rule, SimpleNamespace(**scope))
        _require_constraints(self.name, added)
        return declared(base.problem.objective, {**base.constraints, **added}, base.read)

    def __repr__(self) -> str:
        return f"{self.base!r}.subject_to({', '.join(dict(self.rules))})"


def _running(where: str, function: Callable[[Any], Any], argument: object) -> Any:
    try:
        return function(argument)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{where} raised {type(error).__name__}: {error}") from error


def _require_constraints(owner: str, constraints: Mapping[str, object]) -> None:
    import cvxpy as cp

    for name, constraint in constraints.items():
        if not isinstance(constraint, cp.Constraint):
            kind = type(constraint).__name__
            raise InputError(f"{name!r} of {owner} must be one cvxpy constraint, not a {kind}")
